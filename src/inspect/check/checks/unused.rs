//! Inventory variables that nothing in the project can read.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::inspect::check::project_names::ProjectNames;
use crate::inspect::check::slips::{is_slip_for, meant_by, with_guess};
use crate::inspect::check::{CheckedProject, Code, Findings, UsedLayer, known};
use crate::inspect::refs::{Holder, Index, Known, Reference};
use crate::inspect::{is_of_group, is_of_host, origin_of};
use crate::layer::Dialect;

/// A search for names that are up to three letters off goes through every name. Past this many,
/// only a slip of one letter is looked for.
const MOST_WIDE_SEARCHES: usize = 100;

pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    if project.snapshot.dialect() == Dialect::KubeKey {
        super::kubekey::unread_settings(project, findings);
        return Ok(());
    }
    if project.snapshot.inventory().dialect() != Dialect::Ansible {
        return Ok(());
    }
    let Some(playbook) = &project.playbook else { return misspelt_settings(project, findings) };
    let (index, names) = (playbook.index, playbook.names);
    // Where any name could be read, only a likely typing error is worth a warning.
    let is_open = playbook.has_gaps
        || index
            .references
            .iter()
            .any(|it| !it.is_definition && it.is_any_name() && playbook.walked.reaches(it.origin));
    let mut wide_searches = 0;
    report_each(project, findings, |name| {
        if names.is_used(name) || index.words.contains(name) {
            return None;
        }
        let problem = Error::invalid(format!("nothing reads '{name}'"));
        if let Some(meant) = setting_meant_by(name) {
            return Some(with_guess(problem, &meant));
        }
        if name.starts_with("ansible_") {
            // A collection's plugin may read it.
            return None;
        }
        if !is_open && wide_searches < MOST_WIDE_SEARCHES {
            wide_searches += 1;
            return Some(problem.suggesting(name, names.uses.keys()));
        }
        match names.near_uses.meant_by(name) {
            Some(meant) => Some(with_guess(problem, meant)),
            None if is_open => None,
            None => Some(problem),
        }
    });
    Ok(())
}

/// Without a playbook the project's files are read only if there is a suspect.
fn misspelt_settings(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    let mut names = project.layers.iter().flat_map(|used| used.layer.vars.names());
    if !names.any(|name| setting_meant_by(name).is_some()) {
        return Ok(());
    }
    let index = Index::build(project.snapshot, &Known::default())?;
    let names = ProjectNames::new(&index);
    report_each(project, findings, |name| {
        let meant = setting_meant_by(name)?;
        if names.is_used(name) {
            return None;
        }
        let problem = Error::invalid(format!("nothing reads '{name}'"));
        Some(with_guess(problem, &meant))
    });
    Ok(())
}

/// Asks `problem_of` once for each name that the inventory sets.
fn report_each(
    project: &CheckedProject,
    findings: &mut Findings,
    mut problem_of: impl FnMut(&str) -> Option<Error>,
) {
    let mut problems = HashMap::default();
    for UsedLayer { layer, hosts } in project.layers {
        if !is_of_group(layer.rank) && !is_of_host(layer.rank) {
            continue;
        }
        for (key, value) in layer.vars.iter() {
            let origin = origin_of(key, value);
            if let Some(name) = key.as_str()
                && origin.line().is_some()
                && !key.is_secret()
                && let Some(problem) = problems.entry(name).or_insert_with(|| problem_of(name))
            {
                findings.add(Code::Unused, problem.clone().at(origin).in_variable(name), hosts);
            }
        }
    }
    for Reference { name, origin, .. } in of_possible_groups(project) {
        if let Some(problem) = problems.entry(name).or_insert_with(|| problem_of(name)) {
            findings.add(Code::Unused, problem.clone().at(*origin).in_variable(name), &[]);
        }
    }
}

/// The definitions in the `group_vars` of groups that only a run can put a host in.
fn of_possible_groups<'p>(project: &CheckedProject<'p>) -> Vec<&'p Reference> {
    let Some(playbook) = &project.playbook else { return Vec::new() };
    let read: HashSet<_> = project.files.iter().map(|file| file.source).collect();
    let is_of_possible_group = |definition: &&Reference| {
        let Some(file) = definition.origin.source().name() else { return false };
        let mut folders = project.snapshot.inventory().group_vars_folders();
        let group = folders.find_map(|folder| file.strip_prefix(folder).ok()?.iter().next());
        let group = group.and_then(|name| Path::new(name).file_stem()?.to_str());
        group.is_some_and(|group| project.runtime_names.has_group(group))
    };
    let references = playbook.index.references.iter();
    references
        .filter(|it| it.is_definition && it.holder == Holder::Inventory && it.span.is_some())
        .filter(|it| !read.contains(&it.origin.source()))
        .filter(is_of_possible_group)
        .collect()
}

/// The connection variable that `name` is a slip for.
fn setting_meant_by(name: &str) -> Option<String> {
    let (prefix, rest) = name.split_once('_')?;
    if prefix != "ansible" {
        let is_slip = is_slip_for(prefix, "ansible") && known::is_setting(rest);
        return if is_slip { Some(format!("ansible_{rest}")) } else { None };
    }
    if known::is_setting(rest) {
        return None;
    }
    // Other plugins have options that are named like these, as `ansible_psrp_port` is.
    let meant = meant_by(rest, known::settings())?;
    Some(format!("ansible_{meant}"))
}
