//! What has no effect in a KubeKey project: keywords, and settings that nothing reads.

use foldhash::HashSet;

use crate::error::{Error, Result};
use crate::inspect::check::{CheckedProject, Code, Findings, UsedLayer};
use crate::inspect::origin_of;
use crate::value::Map;

/// What KubeKey and its modules read without a template.
const READ_BY_KUBEKEY: [&str; 5] =
    ["binary_dir", "connector", "fact_caching", "playbooks", "work_dir"];

pub(super) fn idle_keywords(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    for idle in project.snapshot.playbook().into_iter().flat_map(|it| it.idle_keywords()) {
        findings.add(Code::NoEffect, idle.clone(), &[]);
    }
    Ok(())
}

/// The keys of the Inventory and the Config, at any depth, that no template reads and no role has.
pub(super) fn unread_settings(project: &CheckedProject, findings: &mut Findings) {
    let Some(playbook) = &project.playbook else { return };
    let mut paths = Paths { read: READ_BY_KUBEKEY.into_iter().collect(), ..Paths::default() };
    for reference in playbook.index.paths.iter().chain(&playbook.index.references) {
        if reference.is_definition && playbook.walked.reaches(reference.origin) {
            paths.add_known(&reference.name);
        }
    }
    for used in playbook.index.paths.iter().filter(|reference| !reference.is_definition) {
        paths.read.insert(&used.name);
        paths.add_known(&used.name);
    }
    // A name that is computed could be any.
    if paths.read.contains("*") {
        return;
    }
    for UsedLayer { layer, hosts } in project.layers {
        let mut unread = Vec::new();
        paths.find_unread("", &layer.vars, &mut unread);
        for problem in unread {
            findings.add(Code::Unused, problem, hosts);
        }
    }
}

#[derive(Default)]
struct Paths<'p> {
    /// Those that are read with all that is in them.
    read: HashSet<&'p str>,
    /// Those that the playbook reads or defines, and those that lead to them.
    known: HashSet<&'p str>,
}

impl<'p> Paths<'p> {
    fn add_known(&mut self, path: &'p str) {
        self.known.extend(path.match_indices('.').map(|(dot, _)| &path[..dot]));
        self.known.insert(path);
    }

    fn find_unread(&self, prefix: &str, vars: &Map, unread: &mut Vec<Error>) {
        for (key, value) in vars.iter() {
            let (path, origin) = (format!("{prefix}{}", key.text()), origin_of(key, value));
            if self.read.contains(path.as_str()) || key.is_secret() || origin.line().is_none() {
                continue;
            }
            if !self.known.contains(path.as_str()) {
                let problem = Error::invalid(format!("nothing reads '{path}'")).at(origin);
                let siblings = self.known.iter().filter_map(|known| known.strip_prefix(prefix));
                unread.push(problem.suggesting(&key.text(), siblings).in_variable(path));
            } else if let (Some(inner), false) = (value.as_map(), value.is_secret()) {
                self.find_unread(&format!("{path}."), inner, unread);
            }
        }
    }
}
