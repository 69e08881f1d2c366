//! `ansible_group_priority` in a place where it has no effect.

use crate::error::{Error, Result};
use crate::inspect::check::{CheckedProject, Code, Findings, UsedLayer};
use crate::inspect::origin_of;
use crate::inventory::PRIORITY;

/// Where a priority counts, the inventory takes it out of the variables. One that is left doesn't.
pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    for UsedLayer { layer, hosts } in project.layers {
        let Some((key, value)) = layer.vars.entry(PRIORITY) else { continue };
        let problem = Error::invalid(format!("{PRIORITY} has no effect in {}", layer.rank.name()))
            .with_hint("only an Ansible inventory source can set it, among a group's own variables")
            .at(origin_of(key, value))
            .in_variable(PRIORITY);
        findings.add(Code::PriorityIgnored, problem, hosts);
    }
    Ok(())
}
