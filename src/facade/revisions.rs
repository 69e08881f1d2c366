//! Finds the revision that wrote each part of a stored variable.
//!
//! The variable itself names only the revision that last wrote any of it.

use crate::error::Result;
use crate::inspect::Explanation;
use crate::layer::Rank;
use crate::state::{Part, Revision, State};
use crate::value::{Origin, Source, Step, VarPath};

/// Narrows the revisions in `explanation` and in what it read.
pub(super) fn narrowed(mut explanation: Explanation, state: &State) -> Result<Explanation> {
    let mut waiting = vec![&mut explanation];
    while let Some(Explanation { host, path, definitions, parts, reads, .. }) = waiting.pop() {
        for definition in definitions {
            let (Rank::Runtime, Some(latest)) = (definition.rank, definition.revision()) else {
                continue;
            };
            let variable = VarPath::variable(path.name());
            let history = state.host_history(host, Some(&variable), Some(latest))?;
            for (path, part) in parts.iter_mut() {
                if part.origin() == definition.origin
                    && let Some(origin) = last_write(&history, path)
                {
                    *part = part.clone().at(origin);
                }
            }
            if let Some(origin) = last_write(&history, path) {
                definition.origin = origin;
            }
        }
        waiting.extend(reads);
    }
    Ok(explanation)
}

/// `history` starts with the newest revision.
fn last_write(history: &[Revision], path: &VarPath) -> Option<Origin> {
    let revision = history.iter().find(|revision| writes(revision, path))?;
    Some(Source::named(format!("revision {}", revision.number)).line(0))
}

/// Whether a revision edits `path`, something above it or something in it.
fn writes(revision: &Revision, path: &VarPath) -> bool {
    revision.edits.iter().any(|edit| {
        // A rule may move a list's elements, so a list counts as one part.
        let keys = path.steps().iter().take_while(|step| matches!(step, Step::Key(_)));
        let overlaps = edit.path.steps().iter().zip(keys).all(|(edited, wanted)| edited == wanted);
        overlaps && matches!(edit.part, Part::Merging | Part::Replacing)
    })
}
