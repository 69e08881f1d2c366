//! Tells a variable that is broken from one that only waits for a run.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::plugins::is_unknown_to_ansible;
use super::runtime_names::RuntimeNames;
use super::{Code, Findings};
use crate::error::{Cause, Error, ErrorKind};
use crate::inventory::HostId;
use crate::store::{KnownAdvice, Resolver, Scope, Snapshot};
use crate::value::{Origin, Step, VarPath};

pub(super) struct Failures<'s> {
    snapshot: &'s Snapshot,
    resolver: Resolver<'s>,
    runtime_names: &'s RuntimeNames,
    /// Whether the failure with this place and message waits for a run. Tracing it again for each
    /// host would be slow.
    waits: HashMap<(Origin, String), bool>,
    advice: KnownAdvice,
    /// What can't be checked, once for each place, though its cause may name the host.
    pub unchecked: IndexMap<(Origin, String), Error>,
}

impl<'s> Failures<'s> {
    pub fn new(snapshot: &'s Snapshot, runtime_names: &'s RuntimeNames) -> Self {
        Self {
            snapshot,
            resolver: snapshot.resolver(),
            runtime_names,
            waits: HashMap::default(),
            advice: KnownAdvice::default(),
            unchecked: IndexMap::new(),
        }
    }

    pub fn report(&mut self, host: HostId, error: Error, findings: &mut Findings) {
        let Some(code) = self.code_of(&error) else { return };
        let names_plugin = matches!(error.cause(), Some(Cause::UnknownPlugin { .. }));
        if names_plugin || !self.waits_for_a_run(host, &error) {
            findings.add(code, self.with_advice(host, error), &[host]);
        }
    }

    /// The kind of finding that `error` is. One that kkvars can't judge is noted as unchecked.
    pub fn code_of(&mut self, error: &Error) -> Option<Code> {
        if is_unknown_to_ansible(error, self.snapshot.loader()) {
            return Some(Code::TemplateError);
        }
        match error.kind() {
            ErrorKind::Vault | ErrorKind::Refused | ErrorKind::Unsupported => {
                self.note_unchecked(error);
                None
            }
            ErrorKind::Unknown => None,
            ErrorKind::Undefined => Some(Code::Undefined),
            ErrorKind::Cycle => Some(Code::Cycle),
            ErrorKind::Merge => Some(Code::MergeError),
            _ => Some(Code::TemplateError),
        }
    }

    pub fn note_unchecked(&mut self, error: &Error) {
        let cause = if error.origin().is_known() { "" } else { error.message() };
        self.unchecked.entry((error.origin(), cause.to_owned())).or_insert_with(|| {
            let message = format!("not checked: {}", error.message());
            Error::new(error.kind(), message).at(error.origin())
        });
    }

    fn with_advice(&self, host: HostId, error: Error) -> Error {
        let error = self.advice.add_to(error, |error| match self.resolver.scope(host) {
            Ok(scope) => scope.explained(error),
            Err(_) => error,
        });
        let is_bare = error.missing_variable().is_some() && error.hint().is_none();
        if is_bare && self.snapshot.playbook().is_none() {
            return error.with_hint("if a role or a task sets it, pass --playbook");
        }
        error
    }

    fn waits_for_a_run(&mut self, host: HostId, error: &Error) -> bool {
        let names = self.runtime_names;
        match error.cause() {
            Some(Cause::MissingVariable(name)) => {
                return names.has_variable(name) || names.is_optional_input(name, error.origin());
            }
            Some(Cause::MissingHost(_)) if names.changes_inventory() => return true,
            _ => {}
        }
        if matches!(error.kind(), ErrorKind::Cycle | ErrorKind::Syntax | ErrorKind::Limit) {
            return false;
        }
        let failure = (error.origin(), error.message().to_owned());
        if let Some(waits) = self.waits.get(&failure) {
            return *waits;
        }
        let reads = self.reads_of_failing_template(host, error);
        let waits = reads.iter().any(|read| self.is_set_by_a_run(read, error));
        self.waits.insert(failure, waits);
        waits
    }

    /// Follows the reads that fail in the same way down to the template at fault.
    fn reads_of_failing_template(&self, host: HostId, error: &Error) -> Vec<HostPath<'_>> {
        let (Some(name), Ok(scope)) = (error.variable(), self.resolver.scope(host)) else {
            return Vec::new();
        };
        let is_same =
            |cause: Error| cause.origin() == error.origin() && cause.message() == error.message();
        let mut current = HostPath { scope, path: VarPath::variable(name) };
        let mut seen = HashSet::default();
        while seen.insert((current.scope.host(), current.path.clone())) {
            let mut reads = current.reads();
            match reads.iter().position(|read| read.scope.get(&read.path).is_err_and(is_same)) {
                Some(at) => current = reads.swap_remove(at),
                None => return reads,
            }
        }
        Vec::new()
    }

    fn is_set_by_a_run(&self, HostPath { scope, path }: &HostPath, error: &Error) -> bool {
        match (path.name().as_str(), path.steps()) {
            ("groups", [Step::Key(group), ..]) => self.runtime_names.has_group(group),
            ("groups", _) => self.runtime_names.changes_inventory(),
            ("ansible_facts" | "ansible_local", _) => match scope.get(path) {
                // The template took a map of facts, and may have missed a key in it.
                Ok(facts) => facts
                    .as_map()
                    .is_some_and(|facts| facts.is_empty() || error.kind() == ErrorKind::Undefined),
                Err(_) => true,
            },
            // Other facts are what they will be, once they are there.
            (name, _) if name.starts_with("ansible_") => scope.get(path).is_err(),
            (name, _) => self.runtime_names.has_variable(name),
        }
    }
}

/// A variable, or a part of one, on some host.
struct HostPath<'r> {
    scope: Scope<'r>,
    path: VarPath,
}

impl HostPath<'_> {
    /// What its templates read. A host that can't be read is left out.
    fn reads(&self) -> Vec<Self> {
        let mut reads = Vec::new();
        for read in self.scope.trace(&self.path).reads {
            let scope = match read.host {
                Some(host) => self.scope.through_hostvars(host),
                None => Ok(self.scope.clone()),
            };
            if let Ok(scope) = scope {
                reads.push(Self { scope, path: read.path });
            }
        }
        reads
    }
}
