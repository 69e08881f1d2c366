//! A value with its definitions, and the tree of what it read.

mod candidates;
mod kubekey;

use arcstr::ArcStr;
use foldhash::HashSet;

pub use candidates::{Candidate, Role};

use super::{is_open, place_entries, step_to};
use crate::error::Result;
use crate::flow::Setter;
use crate::inventory::HostId;
use crate::layer::Rank;
use crate::project::settings::VersionChoice;
use crate::store::{Read, Scope, Snapshot};
use crate::value::{Map, Step, Value, VarPath};

/// One value of one host, and where it comes from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The host whose variable it is.
    pub host: ArcStr,
    /// Whether it was read through `hostvars`, which doesn't see the play's variables.
    pub through_hostvars: bool,
    /// The variable, or a part of it.
    pub path: VarPath,
    /// The resolved value, or why there is none.
    pub value: Result<Value>,
    /// Its definitions, the highest first. A magic variable has none.
    pub definitions: Vec<Candidate>,
    /// The tasks of the playbook that set the variable, or may, in the order of a run.
    pub tasks: Vec<Setter>,
    /// If several definitions merge, each leaf of the value. A leaf knows its origin.
    pub parts: Vec<(VarPath, Value)>,
    /// What its templates read, in order.
    pub reads: Vec<Explanation>,
    /// Whether it appears earlier in the tree. Its `reads` are listed only there.
    pub repeated: bool,
    /// The ansible-core that is followed and why, where that bears on the value: for
    /// `ansible_version`, and at the top of the tree for templates under the rules before 2.19.
    pub ansible_version: Option<VersionChoice>,
}

/// Explains a host's value at `path`. A value that fails is explained too, as far as it got.
pub fn explain(snapshot: &Snapshot, host: HostId, path: &VarPath) -> Result<Explanation> {
    Explanation::in_scope(&snapshot.resolver().scope(host)?, path)
}

#[derive(Default)]
struct Explainer {
    /// By host, whether it was read through `hostvars`, and path.
    seen: HashSet<(HostId, bool, VarPath)>,
}

impl Explainer {
    fn explain(
        &mut self,
        scope: &Scope,
        through_hostvars: bool,
        path: &VarPath,
    ) -> Result<Explanation> {
        let is_top = self.seen.is_empty();
        let repeated = !self.seen.insert((scope.host(), through_hostvars, path.clone()));
        let (value, direct_reads) = if repeated {
            (scope.get(path), Vec::new())
        } else {
            let trace = scope.trace(path);
            (trace.value, trace.reads)
        };
        let definitions = candidates::find(scope, path, value.as_ref().ok());
        let mut parts = Vec::new();
        if let Ok(value) = &value
            && definitions.iter().any(|definition| definition.role == Role::Merges)
        {
            collect_leaves(path.clone(), value, &mut parts);
        }
        let mut reads = Vec::new();
        for read in direct_reads.iter().filter(|read| !is_of_all_variables(read, scope)) {
            // A chain of variables may be longer than the stack has room for.
            reads.push(stacker::maybe_grow(128 << 10, 2 << 20, || match read.host {
                Some(host) => self.explain(&scope.through_hostvars(host)?, true, &read.path),
                None => self.explain(scope, through_hostvars, &read.path),
            })?);
        }
        if definitions.iter().any(Candidate::makes_a_password) {
            hide(&mut reads);
        }
        let loader = scope.snapshot().loader();
        let has_template = definitions.iter().flat_map(|found| &found.raw).any(Value::is_pending);
        let depends_on_version = path.name() == "ansible_version"
            || (is_top && has_template && loader.has_older_templates());
        let ansible_version =
            if depends_on_version { Some(loader.ansible_version().clone()) } else { None };
        Ok(Explanation {
            ansible_version,
            host: scope.snapshot().inventory().name(scope.host()).clone(),
            through_hostvars,
            path: path.clone(),
            value,
            definitions,
            tasks: Vec::new(),
            parts,
            reads,
            repeated,
        })
    }
}

/// Whether it is the built-in `hostvars` or `vars`. What is taken out of them is a read too.
fn is_of_all_variables(read: &Read, scope: &Scope) -> bool {
    let name = read.path.name();
    read.host.is_none()
        && matches!(name.as_str(), "hostvars" | "vars")
        && scope.definitions(name).iter().all(|found| found.layer.rank == Rank::Magic)
}

/// Makes secrets of what a password is put together from, which would otherwise spell it out.
fn hide(reads: &mut [Explanation]) {
    let mut waiting: Vec<&mut Explanation> = reads.iter_mut().collect();
    while let Some(read) = waiting.pop() {
        let raws = read.definitions.iter_mut().filter_map(|found| found.raw.as_mut());
        let parts = read.parts.iter_mut().map(|(_, part)| part);
        for value in read.value.iter_mut().chain(raws).chain(parts) {
            *value = value.with_secret_leaves();
        }
        waiting.extend(&mut read.reads);
    }
}

fn collect_leaves(path: VarPath, value: &Value, leaves: &mut Vec<(VarPath, Value)>) {
    if !is_open(value) || value.children().next().is_none() {
        leaves.push((path, value.clone()));
        return;
    }
    let steps: Vec<Step> = match value.as_map() {
        Some(map) => map.keys().map(step_to).collect(),
        None => (0..).take(value.children().count()).map(Step::Index).collect(),
    };
    for (step, child) in steps.into_iter().zip(value.children()) {
        // What a template computed comes from where that template is.
        let origin = if child.origin().is_known() { child.origin() } else { value.origin() };
        collect_leaves(path.join(step), &child.clone().at(origin), leaves);
    }
}

impl Explanation {
    pub(crate) fn in_scope(scope: &Scope, path: &VarPath) -> Result<Self> {
        let mut explainer = Explainer::default();
        if let ("hostvars", [Step::Key(other), Step::Key(name), rest @ ..]) =
            (path.name().as_str(), path.steps())
            && let Some(other) = scope.snapshot().inventory().host(other)
        {
            let mut path = VarPath::variable(name);
            for step in rest {
                path = path.join(step.clone());
            }
            return explainer.explain(&scope.through_hostvars(other)?, true, &path);
        }
        explainer.explain(scope, false, path)
    }

    /// The value and its definitions, without what it read.
    pub(super) fn alone(scope: &Scope, path: &VarPath) -> Self {
        let value = scope.get(path);
        Self {
            host: scope.snapshot().inventory().host_value(scope.host()).shown().into(),
            through_hostvars: false,
            path: path.clone(),
            definitions: candidates::find(scope, path, value.as_ref().ok()),
            value,
            tasks: Vec::new(),
            parts: Vec::new(),
            reads: Vec::new(),
            repeated: false,
            ansible_version: None,
        }
    }

    /// Its path as a template would write it.
    pub fn label(&self) -> String {
        if self.through_hostvars {
            format!("hostvars['{}'].{}", self.host, self.path)
        } else {
            self.path.to_string()
        }
    }

    /// The JSON form. A value that fails has `error` in place of `value`.
    pub fn to_value(&self) -> Value {
        let mut fields = Map::from_iter([("host", &self.host)]);
        fields.insert("path", self.path.to_string());
        match &self.value {
            Ok(value) => fields.insert("value", value),
            Err(error) => fields.insert("error", error.to_string()),
        };
        let definitions: Value = self.definitions.iter().map(Candidate::to_value).collect();
        fields.insert("definitions", definitions);
        if !self.tasks.is_empty() {
            fields.insert("tasks", self.tasks.iter().map(setter_to_map).collect::<Value>());
        }
        if !self.parts.is_empty() {
            fields.insert("parts", self.parts.iter().map(part_to_map).collect::<Value>());
        }
        fields.insert("reads", self.reads.iter().map(Self::to_value).collect::<Value>());
        if let Some(VersionChoice { version, reason }) = &self.ansible_version {
            let choice = [("version", version.to_string()), ("reason", reason.clone())];
            fields.insert("ansible_version", Map::from_iter(choice));
        }
        if self.repeated {
            fields.insert("repeated", true);
        }
        fields.into()
    }
}

fn part_to_map((path, value): &(VarPath, Value)) -> Map {
    let mut fields = Map::from_iter([("path", path.to_string())]);
    fields.insert("value", value);
    fields.extend(place_entries(value.origin()));
    fields
}

fn setter_to_map(setter: &Setter) -> Map {
    let mut fields = Map::from_iter([("name", setter.name.as_str())]);
    fields.extend(place_entries(setter.origin));
    fields.insert("certain", setter.doubt.is_none());
    if let Some(why) = &setter.doubt {
        fields.insert("waits_for", why.message());
    }
    fields
}
