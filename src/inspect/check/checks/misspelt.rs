//! Names that look like typing errors, where no render would fail on them: in the branches that the
//! checked hosts don't take, behind a `default`, or where they are set.
//!
//! A slip is made once. So each search is for a name that the project has nowhere else, and that is
//! one letter off one that it has.

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::inspect::check::playbook::CheckedPlaybook;
use crate::inspect::check::runtime_names::SET_BY_A_RUN;
use crate::inspect::check::slips::{Dictionary, is_slip_for, meant_by, with_guess};
use crate::inspect::check::{CheckedProject, Code, Findings, known};
use crate::inspect::refs::{Holder, Reference, Term, TermKind};
use crate::template::Guard;

/// Shorter names are often one letter apart by chance. That doesn't matter in a read that would
/// fail anyway.
const SHORTEST_NAME: usize = 4;

struct Search<'a> {
    project: &'a CheckedProject<'a>,
    playbook: &'a CheckedPlaybook<'a>,
    /// The variables that the project or Ansible defines.
    variables: HashSet<&'a str>,
    /// The keys that the project writes or reads more than once, or that Ansible gives.
    keys: HashSet<&'a str>,
    /// How many of the project's variables have each word between their underscores.
    words: HashMap<&'a str, usize>,
    near_variables: Dictionary<'a>,
    near_keys: Dictionary<'a>,
}

pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    let Some(playbook) = &project.playbook else { return Ok(()) };
    let search = Search::new(project, playbook);
    for reference @ Reference { name, origin, .. } in &playbook.index.references {
        let problem = match reference.is_definition {
            true => search.unread(reference),
            false => search.undefined(reference),
        };
        if let Some(problem) = problem
            && playbook.walked.reaches(*origin)
            && !findings.names(name, origin.source())
        {
            findings.add(Code::Misspelt, problem.at(*origin).in_variable(name), &[]);
        }
    }
    let mut reported_groups = HashSet::default();
    for Term { kind, text, origin } in &playbook.index.terms {
        let problem = match kind {
            TermKind::Key { variable } => search.unknown_key(text, variable),
            TermKind::Group => search.unknown_group(text),
            TermKind::Plugin(_) => None,
        };
        if let Some(problem) = problem
            && playbook.walked.reaches(*origin)
            && !findings.names(text, origin.source())
            && (*kind != TermKind::Group || reported_groups.insert(text))
        {
            findings.add(Code::Misspelt, problem.at(*origin), &[]);
        }
    }
    Ok(())
}

impl<'a> Search<'a> {
    fn new(project: &'a CheckedProject, playbook: &'a CheckedPlaybook) -> Self {
        let mut variables = playbook.names.defined.clone();
        for name in known::variables().chain(SET_BY_A_RUN) {
            variables.insert(name);
        }
        let mut keys: HashSet<&str> = playbook.index.keys.iter().map(String::as_str).collect();
        for key in known::keys() {
            keys.insert(key);
        }
        let read = playbook.names.keys.iter();
        keys.extend(read.filter(|(_, count)| **count > 1).map(|(key, _)| *key));
        let mut words = HashMap::default();
        let only_read = playbook.names.uses.keys().filter(|name| !variables.contains(*name));
        for name in variables.iter().chain(only_read) {
            for word in name.split('_') {
                *words.entry(word).or_default() += 1;
            }
        }
        let near_variables = Dictionary::new(variables.iter().copied());
        let near_keys = Dictionary::new(keys.iter().copied());
        Self { project, playbook, variables, keys, words, near_variables, near_keys }
    }

    /// Whether `name` differs from `meant` in a word that no other name has. Otherwise both may be
    /// meant, as `ssh_port` is beside `sshd_port`.
    fn is_odd_beside(&self, name: &str, meant: &str) -> bool {
        // A doubled underscore is a style only if other names start in the same way.
        if let Some(at @ 1..) = name.find("__")
            && !meant.contains("__")
        {
            let start = &name[..at + 2];
            return !self.variables.iter().any(|other| *other != name && other.starts_with(start));
        }
        let mut own_words = name.split('_').filter(|word| !meant.split('_').any(|it| it == *word));
        own_words.any(|word| self.words.get(word).is_none_or(|count| *count == 1))
    }

    /// A read of a variable that nothing defines.
    fn undefined(&self, read: &Reference) -> Option<Error> {
        let (name, names) = (read.name.as_str(), self.playbook.names);
        if self.variables.contains(name) || names.is_set_on_the_way(name) {
            return None;
        }
        let uses = names.uses.get(name)?;
        // An optional input is defined nowhere either.
        let is_optional = uses.guarded > 0;
        if is_optional && (uses.count > 1 || name.len() < SHORTEST_NAME || self.keys.contains(name))
        {
            return None;
        }
        let problem = || Error::invalid(format!("nothing in the project defines '{name}'"));
        if let Some(meant) = meant_among_ansibles(name) {
            return Some(with_guess(problem(), &meant));
        }
        if self.project.runtime_names.has_variable(name) {
            return None;
        }
        let is_input = |other: &&str| {
            let others = &names.uses[other];
            others.count > uses.count || (others.guarded > 0) != is_optional
        };
        let input = || names.near_uses.near(name).into_iter().find(is_input);
        let meant = self.near_variables.meant_by(name).or_else(input)?;
        if is_optional && !self.is_odd_beside(name, meant) && !self.guards_read_of(read, meant) {
            return None;
        }
        Some(with_guess(problem(), meant))
    }

    /// Whether `test` is an `is defined` just before a read of `meant` that needs one.
    fn guards_read_of(&self, test: &Reference, meant: &str) -> bool {
        let line = test.origin.line().unwrap_or(0);
        let mut nearby = (line..=line + 1).map(|line| test.origin.source().line(line));
        test.guard == Some(Guard::Test)
            && nearby.any(|place| self.playbook.names.is_needed_at(meant, place))
    }

    /// A definition that nothing reads. `unused` looks after those of the inventory.
    fn unread(&self, definition: &Reference) -> Option<Error> {
        let (name, names) = (definition.name.as_str(), self.playbook.names);
        if definition.holder == Holder::Inventory
            || name.len() < SHORTEST_NAME
            || name.starts_with("ansible_")
            || names.is_used(name)
            || self.playbook.index.words.contains(name)
        {
            return None;
        }
        let meant = names.near_uses.meant_by(name)?;
        if !self.is_odd_beside(name, meant) {
            return None;
        }
        // Then the read is reported, as one of a name that nothing defines.
        let uses = &names.uses[meant];
        if !self.variables.contains(meant) && (uses.guarded == 0 || uses.count == 1) {
            return None;
        }
        Some(with_guess(Error::invalid(format!("nothing reads '{name}'")), meant))
    }

    fn unknown_key(&self, key: &str, variable: &str) -> Option<Error> {
        if key.len() < SHORTEST_NAME
            || self.keys.contains(key)
            || self.variables.contains(key)
            || self.playbook.index.words.contains(key)
        {
            return None;
        }
        let names = self.playbook.names;
        let is_written = variable == "item"
            || (names.defined.contains(variable) && !names.is_set_on_the_way(variable));
        let mut near = self.near_keys.near(key);
        // What a module returns has keys of its own, which are often near one of the project's.
        if !is_written {
            near.retain(|it| {
                names.reads_key(variable, it) || known::keys().any(|known| known == *it)
            });
        }
        let meant = near.into_iter().min()?;
        Some(with_guess(
            Error::invalid(format!("nothing else in the project has the key '{key}'")),
            meant,
        ))
    }

    fn unknown_group(&self, name: &str) -> Option<Error> {
        let (inventory, at_run) = (self.project.snapshot.inventory(), self.project.runtime_names);
        if inventory.group(name).is_some()
            || inventory.host(name).is_some()
            || at_run.names_group(name)
        {
            return None;
        }
        let named = &self.playbook.names.groups;
        let existing = inventory.groups().map(|group| group.name().as_str());
        let meant = if named[name] <= 2 {
            let common =
                named.iter().filter(|(_, count)| **count > named[name]).map(|(name, _)| *name);
            meant_by(name, existing.chain(common))?
        } else {
            // Then the slip is the inventory's.
            meant_by(name, existing.filter(|group| !named.contains_key(group)))?
        };
        Some(with_guess(Error::invalid(format!("there is no group '{name}'")), meant))
    }
}

/// The fact or other variable of Ansible's that `name` is a slip for.
fn meant_among_ansibles(name: &str) -> Option<String> {
    const PREFIX: &str = "ansible_";
    let Some(rest) = name.strip_prefix(PREFIX) else {
        let is_meant =
            |rest: &&str| name.ends_with(rest) && is_slip_for(name, &format!("{PREFIX}{rest}"));
        return known::after_prefix().find(is_meant).map(|rest| format!("{PREFIX}{rest}"));
    };
    // Each network interface has a fact too, such as `ansible_en0`.
    if rest.len() < SHORTEST_NAME || known::after_prefix().any(|known| known == rest) {
        return None;
    }
    Some(format!("{PREFIX}{}", meant_by(rest, known::after_prefix())?))
}
