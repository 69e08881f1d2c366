//! Carrying a store's unsaved merges over to a later revision.

use std::sync::Arc;

use super::change::step_to;
use super::seal::needs_password;
use crate::error::Result;
use crate::inventory::HostId;
use crate::store::{Draft, HostLayers, Snapshot};
use crate::value::{MASK, Map, Value, VarPath};

/// A value that a store had merged, and that a write didn't store. What was stored there stays.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LeftOut {
    /// `None` for the global result.
    pub host: Option<String>,
    /// The variable, or the part of it.
    pub path: VarPath,
    /// Why.
    pub reason: Reason,
}

/// Why a value was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reason {
    /// Another writer changed it after the store was attached.
    WrittenMeanwhile,
    /// It holds a secret, and there is no vault password to encrypt it with.
    NoPassword,
    /// Its name is a secret, and names are stored in the clear.
    SecretName,
    /// Its host's name is a secret. This stands for all of that host's variables.
    SecretHost,
}

/// What a store has changed since it was attached.
pub(super) struct Unsaved {
    hosts: Vec<UnsavedHost>,
    base_result: Value,
    result: Value,
}

struct UnsavedHost {
    id: HostId,
    name: String,
    has_secret_name: bool,
    /// As they were stored when the store was attached.
    base: HostLayers,
    ours: HostLayers,
}

/// Collects what is left out of one host, or of the result.
struct Report<'a> {
    host: Option<&'a str>,
    left_out: &'a mut Vec<LeftOut>,
}

impl Unsaved {
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        let mut hosts = Vec::new();
        for id in snapshot.changed_hosts() {
            let name = snapshot.inventory().name(id);
            hosts.push(UnsavedHost {
                id,
                name: name.to_string(),
                has_secret_name: snapshot.inventory().is_secret_name(name),
                base: snapshot.stored_layers(id)?.unwrap_or_default(),
                ours: snapshot.layers(id)?,
            });
        }
        let base_result = match snapshot.stored() {
            Some(stored) => stored.result()?,
            None => Map::new().into(),
        };
        Ok(Self { hosts, base_result, result: snapshot.result().clone() })
    }

    /// Forgets the changes that could be stored only by giving a secret away.
    pub fn leave_out_secrets(&mut self, has_password: bool) -> Vec<LeftOut> {
        let mut left_out = Vec::new();
        for host in &self.hosts {
            if host.has_secret_name {
                let mut report = Report { host: Some(MASK), left_out: &mut left_out };
                report.add(VarPath::variable("hostvars"), Reason::SecretHost);
            }
        }
        self.hosts.retain(|host| !host.has_secret_name);
        for UnsavedHost { name, base, ours, .. } in &mut self.hosts {
            let mut report = Report { host: Some(name), left_out: &mut left_out };
            for name in report.secrets(&[&ours.remote], has_password) {
                copy_key(Arc::make_mut(&mut ours.remote), &base.remote, &name);
            }
            for name in report.secrets(&[&ours.included], has_password) {
                copy_key(Arc::make_mut(&mut ours.included), &base.included, &name);
            }
            for name in report.secrets(&[&ours.replacing, &ours.merging], has_password) {
                revert_runtime(ours, base, &name);
            }
        }
        if let (Some(base), Some(ours)) = (self.base_result.as_map(), self.result.as_map()) {
            let mut report = Report { host: None, left_out: &mut left_out };
            let mut rest = ours.clone();
            for name in report.secrets(&[ours], has_password) {
                copy_key(&mut rest, base, &name);
            }
            self.result = Value::from(rest).secret_if(self.result.is_secret());
        }
        left_out
    }

    /// Makes the same changes in `draft`, except where that would undo what others wrote meanwhile.
    pub fn replay(&self, draft: &mut Draft) -> Result<Vec<LeftOut>> {
        let mut left_out = Vec::new();
        for host in &self.hosts {
            let mut report = Report { host: Some(&host.name), left_out: &mut left_out };
            let layers = host.rebased_on(&draft.layers(host.id)?, &mut report);
            draft.set_layers(host.id, layers);
        }
        if !is_same(Some(&self.base_result), Some(&self.result)) {
            let result = match [&self.base_result, &self.result, draft.result()].map(Value::as_map)
            {
                [Some(base), Some(ours), Some(theirs)] if !self.result.is_secret() => {
                    let mut report = Report { host: None, left_out: &mut left_out };
                    report.rebase(Sides { base, ours, theirs }, Depth::Keys, None).into()
                }
                _ => self.result.clone(),
            };
            draft.set_result(result);
        }
        Ok(left_out)
    }
}

impl UnsavedHost {
    fn rebased_on(&self, theirs: &HostLayers, report: &mut Report) -> HostLayers {
        let (base, mut ours) = (&self.base, self.ours.clone());
        // A runtime variable either replaces or merges. If one side did each, the two maps would
        // show no conflict of their own.
        for name in self.ours.replacing.keys().chain(self.ours.merging.keys()) {
            let replaces = |side: &HostLayers| differ(&side.replacing, &base.replacing, name);
            let merges = |side: &HostLayers| differ(&side.merging, &base.merging, name);
            let cross = (replaces(&ours) && merges(theirs)) || (merges(&ours) && replaces(theirs));
            let disagree = differ(&ours.replacing, &theirs.replacing, name)
                || differ(&ours.merging, &theirs.merging, name);
            if cross && disagree {
                report.add(path_to(None, name), Reason::WrittenMeanwhile);
                revert_runtime(&mut ours, base, name);
            }
        }
        let mut rebase = |part: fn(&HostLayers) -> &Map, depth| {
            let sides = Sides { base: part(base), ours: part(&ours), theirs: part(theirs) };
            Arc::new(report.rebase(sides, depth, None))
        };
        HostLayers {
            remote: rebase(|layers| &layers.remote, Depth::Variables),
            included: rebase(|layers| &layers.included, Depth::Variables),
            replacing: rebase(|layers| &layers.replacing, Depth::Variables),
            merging: rebase(|layers| &layers.merging, Depth::Keys),
        }
    }
}

#[derive(Clone, Copy)]
struct Sides<'a> {
    base: &'a Map,
    ours: &'a Map,
    theirs: &'a Map,
}

/// The smallest thing that one side can win.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Variables,
    Keys,
}

impl Report<'_> {
    fn add(&mut self, path: VarPath, reason: Reason) {
        self.left_out.push(LeftOut { host: self.host.map(str::to_owned), path, reason });
    }

    /// Reports and returns the variables that can't be stored safely.
    fn secrets(&mut self, maps: &[&Map], has_password: bool) -> Vec<Value> {
        let mut names = Vec::new();
        for (name, value) in maps.iter().flat_map(|map| map.iter()) {
            let reason = if name.holds_secret() {
                Reason::SecretName
            } else if !has_password && needs_password(value) {
                Reason::NoPassword
            } else {
                continue;
            };
            self.add(path_to(None, name), reason);
            names.push(name.clone());
        }
        names
    }

    /// Their map with our changes, except where they changed the same thing.
    fn rebase(&mut self, sides: Sides, depth: Depth, parent: Option<&VarPath>) -> Map {
        if sides.base == sides.theirs {
            return sides.ours.clone();
        }
        let mut merged = sides.theirs.clone();
        let removed = sides.base.keys().filter(|key| sides.ours.get_key(key).is_none());
        for key in sides.ours.keys().chain(removed) {
            let [base, ours, theirs] =
                [sides.base, sides.ours, sides.theirs].map(|map| map.get_key(key));
            if is_same(ours, base) || is_same(ours, theirs) {
                continue;
            }
            if is_same(theirs, base) {
                copy_key(&mut merged, sides.ours, key);
            } else if let (Depth::Keys, Some(ours), Some(theirs)) =
                (depth, open_map(ours), open_map(theirs))
            {
                let empty = Map::new();
                let inner = Sides { base: open_map(base).unwrap_or(&empty), ours, theirs };
                merged.insert(key, self.rebase(inner, depth, Some(&path_to(parent, key))));
            } else {
                self.add(path_to(parent, key), Reason::WrittenMeanwhile);
            }
        }
        merged
    }
}

/// A map that may be taken apart, which a secret may not.
fn open_map(value: Option<&Value>) -> Option<&Map> {
    let value = value?;
    if value.is_secret() { None } else { value.as_map() }
}

fn is_same(a: Option<&Value>, b: Option<&Value>) -> bool {
    a == b && a.map(Value::holds_secret) == b.map(Value::holds_secret)
}

fn differ(a: &Map, b: &Map, key: &Value) -> bool {
    !is_same(a.get_key(key), b.get_key(key))
}

/// Makes `key` in `map` what it is in `model`.
fn copy_key(map: &mut Map, model: &Map, key: &Value) {
    match model.get_key(key) {
        Some(value) => map.insert(key, value),
        None => map.remove_key(key),
    };
}

fn revert_runtime(layers: &mut HostLayers, base: &HostLayers, name: &Value) {
    copy_key(Arc::make_mut(&mut layers.replacing), &base.replacing, name);
    copy_key(Arc::make_mut(&mut layers.merging), &base.merging, name);
}

fn path_to(parent: Option<&VarPath>, key: &Value) -> VarPath {
    match parent {
        Some(parent) => parent.join(step_to(key)),
        None => VarPath::variable(key.shown()),
    }
}
