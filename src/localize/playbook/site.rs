//! Where the walk is, and what it knows there.

use std::path::PathBuf;

use crate::error::Error;
use crate::inventory::HostId;
use crate::playbook::Play;
use crate::store::{Context, Scope};
use crate::value::{Map, Value, python};

/// The facts that paths are made from. Until they are gathered, a `default` must not stand in for
/// them.
const FACTS: [&str; 15] = [
    "ansible_facts",
    "ansible_architecture",
    "ansible_distribution",
    "ansible_distribution_file_variety",
    "ansible_distribution_major_version",
    "ansible_distribution_release",
    "ansible_distribution_version",
    "ansible_fqdn",
    "ansible_hostname",
    "ansible_machine",
    "ansible_os_family",
    "ansible_pkg_mgr",
    "ansible_service_mgr",
    "ansible_system",
    "ansible_virtualization_type",
];

/// Whether a run will get somewhere. A file may be missing where it won't.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    Unlikely,
    Possible,
    Sure,
}

/// One host's view from one place in the playbook.
#[derive(Clone)]
pub(super) struct Site<'r> {
    pub scope: Scope<'r>,
    pub search_path: Vec<PathBuf>,
    pub certainty: Certainty,
    /// The folder that the task's module looks in first.
    pub under: String,
}

impl<'r> Site<'r> {
    pub fn new(scope: Scope<'r>, context: &Context, certainty: Certainty) -> Self {
        Self { scope, search_path: context.search_path.clone(), certainty, under: "files".into() }
    }

    /// The same place, for what a run may well not do there.
    pub fn unlikely(&self) -> Self {
        Self { certainty: Certainty::Unlikely, ..self.clone() }
    }

    /// The folders that a name is looked for in, each with `under` first.
    pub fn folders(&self, under: &str) -> Vec<PathBuf> {
        self.search_path.iter().flat_map(|folder| [folder.join(under), folder.clone()]).collect()
    }

    /// `written` rendered, with only the parts that fail left unknown.
    pub fn as_far_as_known(&self, written: &Value) -> Value {
        match self.scope.render(written) {
            Ok(value) => value,
            Err(_) if written.children().next().is_none() => unknown(),
            Err(_) => written.map_children(|part| self.as_far_as_known(part)),
        }
    }
}

/// One host's way through one play.
pub(super) struct Visit<'p> {
    pub play: &'p Play,
    pub host: Option<HostId>,
    pub context: Context,
    /// What its tasks have set so far.
    pub facts: Map,
    /// The dynamic includes that led here.
    pub including: Vec<Inclusion>,
}

pub(super) struct Inclusion {
    pub path: PathBuf,
    /// Whether it has no condition, no loop and no template in its name.
    pub is_unconditional: bool,
}

/// The answers to the play's prompts, and the facts that it will gather.
pub(super) fn unknown_at_start(play: &Play, scope: &Scope) -> Map {
    let is_missing = |name: &str| match scope.variable(name) {
        Ok(Some(value)) => !python::truthy(&value),
        Ok(None) => true,
        Err(_) => false,
    };
    let mut unknowns = Map::new();
    let gathers = play.option("gather_facts").and_then(python::boolean) != Some(false);
    if gathers && is_missing("ansible_facts") {
        for name in FACTS.into_iter().filter(|name| is_missing(name)) {
            unknowns.insert(name, Value::failed(Error::unsupported("it depends on facts")));
        }
    }
    for name in play.prompts.iter().filter_map(|prompt| prompt.get("name")) {
        unknowns.insert(name, unknown());
    }
    unknowns
}

/// Stands for a value that only a run can tell. Unlike an undefined one, `default` doesn't replace
/// it.
pub(super) fn unknown() -> Value {
    Value::failed(Error::unsupported("it depends on a task or a prompt"))
}
