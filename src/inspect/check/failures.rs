//! Tells a variable that is broken from one that only waits for a run.

use foldhash::{HashMap, HashSet};

use super::later::Later;
use super::plugins::is_unknown_to_ansible;
use super::{Code, Findings};
use crate::error::{Error, ErrorKind};
use crate::inventory::HostId;
use crate::store::{Read, Resolver, Scope, Snapshot};
use crate::value::{Map, Origin, Step, VarPath};

pub(super) struct Failures<'s> {
    snapshot: &'s Snapshot,
    resolver: Resolver<'s>,
    later: &'s Later,
    /// Whether the failure with this place and message waits for a run. Tracing each host's again would be slow.
    verdicts: HashMap<(Origin, String), bool>,
    /// The advice for each missing variable.
    hints: HashMap<String, Option<String>>,
    /// The places that can't be checked. One warning for each is enough, though its cause may name the host.
    unchecked: HashSet<Origin>,
}

impl<'s> Failures<'s> {
    pub fn new(snapshot: &'s Snapshot, later: &'s Later) -> Self {
        let (verdicts, hints, unchecked) = Default::default();
        Self { snapshot, resolver: snapshot.resolver(), later, verdicts, hints, unchecked }
    }

    pub fn report(&mut self, host: HostId, error: Error, findings: &mut Findings) {
        let code = match error.kind() {
            ErrorKind::Unsupported if is_unknown_to_ansible(&error, self.snapshot.loader()) => {
                return findings.add(Code::TemplateError, error, [host]);
            }
            ErrorKind::Vault | ErrorKind::Refused | ErrorKind::Unsupported => {
                if self.unchecked.insert(error.origin()) || !error.origin().is_known() {
                    let unchecked =
                        Error::new(error.kind(), format!("not checked: {}", error.message()));
                    self.snapshot.loader().warn(unchecked.at(error.origin()));
                }
                return;
            }
            ErrorKind::Undefined => Code::Undefined,
            ErrorKind::Cycle => Code::Cycle,
            ErrorKind::Merge => Code::MergeError,
            _ => Code::TemplateError,
        };
        if !self.waits_for_a_run(host, &error) {
            findings.add(code, self.advised(host, error), [host]);
        }
    }

    fn advised(&mut self, host: HostId, error: Error) -> Error {
        let Some(missing) = error.missing_variable() else { return error };
        let hint = self.hints.entry(missing.to_owned()).or_insert_with(|| {
            let near_names =
                self.resolver.scope(host).ok()?.explained(error.clone()).hint().map(String::from);
            near_names.or_else(|| {
                self.snapshot
                    .playbook()
                    .is_none()
                    .then(|| "if a role or a task sets it, pass --playbook".into())
            })
        });
        hint.iter().fold(error, Error::with_hint)
    }

    fn waits_for_a_run(&mut self, host: HostId, error: &Error) -> bool {
        if let Some(missing) = error.missing_variable() {
            return self.later.has_variable(missing) || self.later.lacks_optional_input(error);
        }
        if error.message().starts_with("hostvars has no host") && self.later.changes_inventory() {
            return true;
        }
        if matches!(error.kind(), ErrorKind::Cycle | ErrorKind::Syntax | ErrorKind::Limit) {
            return false;
        }
        let (resolver, later) = (&self.resolver, self.later);
        *self.verdicts.entry((error.origin(), error.message().to_owned())).or_insert_with(|| {
            let start = error.variable().map(VarPath::variable).zip(resolver.scope(host).ok());
            start.is_some_and(|(path, scope)| reads_something_later(scope, path, error, later))
        })
    }
}

/// Follows the failing reads down to the template at fault, and looks at what that one read.
fn reads_something_later(
    mut scope: Scope,
    mut path: VarPath,
    error: &Error,
    later: &Later,
) -> bool {
    let mut seen = HashSet::default();
    while seen.insert((scope.host(), path.clone())) {
        let owner = |read: &Read| {
            read.host.map_or(Ok(scope.clone()), |host| scope.through_hostvars(host)).ok()
        };
        let mut reads: Vec<_> = scope
            .trace(&path)
            .reads
            .into_iter()
            .filter_map(|read| Some((owner(&read)?, read.path)))
            .collect();
        let is_same =
            |cause: Error| cause.origin() == error.origin() && cause.message() == error.message();
        match reads.iter().position(|(owner, read)| owner.get(read).is_err_and(is_same)) {
            Some(at) => (scope, path) = reads.swap_remove(at),
            None => return reads.iter().any(|(owner, read)| is_later(owner, read, error, later)),
        }
    }
    false
}

fn is_later(owner: &Scope, read: &VarPath, error: &Error, later: &Later) -> bool {
    let lacks_fact = |facts: &Map| facts.is_empty() || error.kind() == ErrorKind::Undefined;
    let names_missing_fact =
        || owner.get(read).is_ok_and(|facts| facts.as_map().is_some_and(lacks_fact));
    match (read.name().as_str(), read.steps()) {
        ("groups", [Step::Key(group), ..]) => later.has_group(group),
        ("groups", _) => later.changes_inventory(),
        ("ansible_facts" | "ansible_local", _) => names_missing_fact() || owner.get(read).is_err(),
        // Other facts are what they will be, once they are there.
        (name, _) if name.starts_with("ansible_") => owner.get(read).is_err(),
        (name, _) => later.has_variable(name),
    }
}
