//! A stored variable names the revision that last wrote any of it. Its history tells which one wrote each part.

use kkvars::inspect::Explanation;
use kkvars::state::{Part, Revision, State};
use kkvars::value::{Origin, Source, Step};
use kkvars::{Rank, Result, VarPath};

/// Narrows the revisions in `explanation` and in what it read.
pub fn narrow(explanation: &mut Explanation, state: &State) -> Result<()> {
    let mut waiting = vec![explanation];
    while let Some(Explanation { host, path, definitions, parts, reads, .. }) = waiting.pop() {
        for definition in definitions.iter_mut().filter(|it| it.rank == Rank::Runtime) {
            let Some(latest) = definition.revision() else { continue };
            let history =
                state.host_history(host, Some(&VarPath::variable(path.name())), Some(latest))?;
            for (path, part) in
                parts.iter_mut().filter(|(_, part)| part.origin() == definition.origin)
            {
                *part = part.clone().at(last_write(&history, path).unwrap_or(definition.origin));
            }
            definition.origin = last_write(&history, path).unwrap_or(definition.origin);
        }
        waiting.extend(reads);
    }
    Ok(())
}

fn last_write(history: &[Revision], path: &VarPath) -> Option<Origin> {
    // A rule may move a list's elements, so a list counts as one part.
    let keys = || path.steps().iter().take_while(|step| matches!(step, Step::Key(_)));
    let writes = |revision: &&Revision| {
        let mut edits = revision
            .edits
            .iter()
            .filter(|edit| matches!(edit.part, Part::Merging | Part::Replacing));
        edits.any(|edit| {
            edit.path.steps().iter().zip(keys()).all(|(edited, wanted)| edited == wanted)
        })
    };
    history
        .iter()
        .find(writes)
        .map(|revision| Source::named(format!("revision {}", revision.number)).line(0))
}
