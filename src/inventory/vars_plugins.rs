//! Which vars plugins run at which stage, and the variables of those that run in Python.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arcstr::ArcStr;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::tree::{GroupId, HostId, Tree};
use crate::error::{Error, Result};
use crate::layer::{Layer, Rank};
use crate::project::Loader;
use crate::project::sidecar::{Request, gives_secrets, no_calls, written_at};
use crate::template::builtin_name;
use crate::value::{Map, Value, python};

const BUILTIN: &str = "host_group_vars";

/// When a plugin runs: once with the inventory, or for each task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    Inventory,
    Task,
}

#[derive(Debug)]
pub(super) enum VarsPlugin {
    /// It reads `group_vars` and `host_vars`, which kkvars does itself.
    Builtin,
    Python(PythonVars),
}

/// The plugins of each stage, from the lowest precedence to the highest.
#[derive(Debug, Default)]
pub(super) struct Stages {
    pub inventory: Vec<VarsPlugin>,
    pub task: Vec<VarsPlugin>,
}

/// What a plugin is asked about.
#[derive(Clone, Copy)]
pub(super) enum Entities<'a> {
    Groups(&'a [GroupId]),
    Host(HostId),
}

#[derive(Debug)]
pub(super) struct PythonVars {
    name: String,
    file: PathBuf,
    /// It stays so once it has opened a vault, since it may keep what it read.
    is_secret: AtomicBool,
    answers: Mutex<HashMap<Question, Result<Arc<Map>>>>,
}

/// The folder, whether it is about a host, and the names.
type Question = (PathBuf, bool, ArcStr);

impl Stages {
    /// For a project whose only vars plugin is the built-in one.
    pub fn without_python(loader: &Loader) -> Self {
        let config = loader.config();
        let mut stages = Self::default();
        if !config.vars_plugins_enabled.value.iter().any(|name| builtin_name(name) == BUILTIN) {
            return stages;
        }
        let own = config.setting(&["ANSIBLE_VARS_PLUGIN_STAGE"], "vars_host_group_vars", "stage");
        let general = config.setting(&["ANSIBLE_RUN_VARS_PLUGINS"], "defaults", "run_vars_plugins");
        let stage = match (own.as_deref(), general.as_deref()) {
            (Some(stage), _) => stage,
            (None, Some("start")) => "inventory",
            (None, _) => "task",
        };
        if matches!(stage, "inventory" | "all") {
            stages.inventory.push(VarsPlugin::Builtin);
        }
        if stage != "inventory" {
            stages.task.push(VarsPlugin::Builtin);
        }
        stages
    }

    /// Whether the settings name a plugin that runs in Python.
    pub fn are_enabled_in_python(loader: &Loader) -> bool {
        let enabled = &loader.config().vars_plugins_enabled.value;
        enabled.iter().any(|name| !name.is_empty() && builtin_name(name) != BUILTIN)
    }

    /// The plugins that the user's Ansible would run.
    pub fn from_python(loader: &Loader) -> Result<Self> {
        let mut names = loader.vars_plugin_names();
        for name in &loader.config().vars_plugins_enabled.value {
            if builtin_name(name) != BUILTIN && !names.contains(name) {
                names.push(name.clone());
            }
        }
        let subject = format!("the vars plugin '{}'", names.join("' or '"));
        let request = Request::new("inventory.vars_plugins", subject)
            .with("found", Value::from_iter(loader.vars_plugin_names()))
            .repeatable();
        let answer = loader.ask_python(request, &no_calls)?;
        let plugins = |stage| {
            let listed = answer.get(stage).into_iter().flat_map(Value::children);
            listed.map(VarsPlugin::described).collect()
        };
        Ok(Self { inventory: plugins("inventory"), task: plugins("task") })
    }

    pub fn of(&self, stage: Stage) -> &[VarsPlugin] {
        match stage {
            Stage::Inventory => &self.inventory,
            Stage::Task => &self.task,
        }
    }

    pub fn have_builtin(&self) -> bool {
        self.inventory.iter().chain(&self.task).any(|plugin| matches!(plugin, VarsPlugin::Builtin))
    }
}

impl VarsPlugin {
    fn described(description: &Value) -> Self {
        let text = |key| description.get(key).map(Value::text).unwrap_or_default().into_owned();
        let (name, file) = (text("name"), PathBuf::from(text("file")));
        if file.ends_with("ansible/plugins/vars/host_group_vars.py") {
            return Self::Builtin;
        }
        let is_secret = gives_secrets(&name).into();
        Self::Python(PythonVars { name, file, is_secret, answers: Mutex::default() })
    }
}

impl PythonVars {
    /// What it gives for `entities` in `folder`. It is asked once, however many hosts need that.
    pub fn layer(
        &self,
        folder: &Path,
        entities: Entities,
        rank: Rank,
        tree: &Tree,
        loader: &Loader,
    ) -> Result<Option<Layer>> {
        let owner = match entities {
            Entities::Groups([]) => return Ok(None),
            Entities::Groups(groups) => {
                let names: Vec<_> =
                    groups.iter().map(|id| tree.groups[*id].name.as_str()).collect();
                ArcStr::from(names.join(", "))
            }
            Entities::Host(host) => tree.host(host).name.clone(),
        };
        let question = (folder.to_owned(), matches!(entities, Entities::Host(_)), owner.clone());
        let mut answers = self.answers.lock();
        let ask = || self.ask(folder, described(entities, tree), loader);
        let vars = answers.entry(question).or_insert_with(ask).clone()?;
        Ok(if vars.is_empty() { None } else { Some(Layer::new(rank, &owner, vars)) })
    }

    #[cfg(feature = "run")]
    pub fn forget_answers(&self) {
        self.answers.lock().clear();
    }

    fn ask(&self, folder: &Path, entities: Value, loader: &Loader) -> Result<Arc<Map>> {
        let subject = format!("the vars plugin '{}'", self.name);
        let request = Request::new("inventory.plugin_vars", &subject)
            .for_plugin(&self.name)
            .with("file", &*self.file)
            .with("folder", &*loader.on_disk(folder))
            .with("entities", entities)
            .repeatable();
        let origin = loader.source(&self.file).line(0);
        let answer = loader.ask_python(&request, &no_calls).map_err(|error| error.at(origin))?;
        self.is_secret.fetch_or(request.opened_vault(), Ordering::Relaxed);
        let mut vars = written_at(&loader.limits().admit(answer)?, origin);
        if self.is_secret.load(Ordering::Relaxed) {
            vars = vars.with_secret_leaves();
        }
        match vars.as_shared_map() {
            Some(vars) => Ok(vars.clone()),
            None => {
                let found = python::type_name(&vars);
                Err(Error::invalid(format!("{subject} must give a dict, not {found}")).at(origin))
            }
        }
    }
}

/// What Python makes Ansible's `Host` and `Group` objects of.
fn described(entities: Entities, tree: &Tree) -> Value {
    let describe = |name: &ArcStr, vars: Map, (relation, names): (&str, Value)| {
        Map::from_iter([("name", name.into()), ("vars", vars.into()), (relation, names)])
    };
    match entities {
        Entities::Host(id) => {
            let host = tree.host(id);
            let vars = host.layers().flat_map(|layer| layer.vars.cloned()).collect();
            let groups = tree.groups_of(id).into_iter().map(|id| &tree.groups[id].name).collect();
            Value::from_iter([describe(&host.name, vars, ("groups", groups))])
        }
        Entities::Groups(groups) => {
            let describe_group = |id: &GroupId| {
                let group = &tree.groups[*id];
                let vars = group.layers.iter().flat_map(|layer| layer.vars.cloned()).collect();
                let hosts = tree.members(*id).iter().map(|id| &tree.host(*id).name).collect();
                describe(&group.name, vars, ("hosts", hosts))
            };
            groups.iter().map(describe_group).collect()
        }
    }
}
