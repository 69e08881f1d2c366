//! Names that look like typing errors, in the branches that the checked hosts don't take.

use crate::error::{Error, Result};
use crate::inspect::check::{CheckedProject, Code, Findings};
use crate::inventory::MAGIC_NAMES;

/// Shorter names are often one letter apart by chance.
const SHORTEST_NAME: usize = 5;
/// The variables that no file defines, beside those of the inventory and of a run.
const BUILT_IN: [&str; 3] = ["groups", "hostvars", "playbook_dir"];

pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    let Some(playbook) = &project.playbook else { return Ok(()) };
    let names = playbook.names;
    let mut defined = names.defined.clone();
    defined.extend(BUILT_IN.into_iter().chain(MAGIC_NAMES));
    for used in
        playbook.index.references.iter().filter(|it| !it.is_definition && it.guard.is_none())
    {
        let name = used.name.as_str();
        if name.len() < SHORTEST_NAME
            || defined.contains(name)
            || names.may_be_provided(name)
            || project.runtime_names.has_variable(name)
            || !playbook.walked.reaches(used.origin)
            || findings.has_undefined(name, used.origin.source())
        {
            continue;
        }
        let known = defined.iter().filter(|known| is_slip_for(name, known));
        if let Some(meant) = known.min() {
            let problem = Error::invalid(format!("nothing in the project defines '{name}'"))
                .with_hint(format!("did you mean '{meant}'?"));
            findings.add(Code::Misspelt, problem.at(used.origin).in_variable(name), &[]);
        }
    }
    Ok(())
}

/// One letter is wrong, missing, extra or out of turn. Names that differ in a digit are a series.
pub(super) fn is_slip_for(written: &str, meant: &str) -> bool {
    let letters = |name: &'_ str| name.replace(|letter: char| letter.is_ascii_digit(), "");
    let same_start = written.bytes().zip(meant.bytes()).take_while(|(a, b)| a == b).count();
    let same_end =
        written.bytes().rev().zip(meant.bytes().rev()).take_while(|(a, b)| a == b).count();
    // The distance is slow to work out, and a project has thousands of names.
    same_start + same_end + 2 >= written.len().max(meant.len())
        && strsim::osa_distance(written, meant) == 1
        && letters(written) != letters(meant)
}
