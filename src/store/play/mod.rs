//! What a play adds to a host's variables before any task has run.

mod contexts;
mod hosts;
pub(crate) mod possible;
mod results;
mod role_names;

use std::sync::Arc;

pub(crate) use contexts::{PlayContexts, play_named};
pub(crate) use hosts::{
    batches, host_names, host_pattern, hosts_layer, in_order, named_hosts, play_hosts,
};
pub(crate) use results::SharedResults;
use role_names::RoleNames;

use super::{Context, Resolver, Scope};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::{Play, Role};
use crate::project::Loader;
use crate::value::{Map, Value};

/// A play's variables, with all that doesn't depend on the host worked out once.
#[derive(Clone)]
pub(crate) struct PlayVariables<'p> {
    play: &'p Play,
    shared: Arc<SharedLayers>,
    files: Arc<Files>,
}

struct SharedLayers {
    layers: Vec<Layer>,
    role_names: RoleNames,
}

impl SharedLayers {
    fn new(play: &Play, roles: &[Arc<Role>], mut role_names: RoleNames, answers: Map) -> Self {
        role_names.catch_up(roles);
        let mut layers = exported_by(roles);
        layers.extend(play.var_layers());
        if !answers.is_empty() {
            layers.push(Layer::new(Rank::PlayVars, "vars_prompt", answers));
        }
        layers.push(Layer::new(Rank::Magic, "", play_magic(play, &role_names)));
        Self { layers, role_names }
    }
}

/// The play's `vars_files` before the first templated name, which are the same for all hosts.
#[derive(Default)]
struct Files {
    layers: Vec<Layer>,
    count: usize,
}

impl Files {
    fn read(play: &Play, loader: &Loader) -> Result<Self> {
        let mut files = Self::default();
        for entry in play.vars_files.iter().take_while(|entry| !entry.is_pending()) {
            files.layers.extend(vars_file(play, entry, loader, |name| Ok(name.clone()))?);
            files.count += 1;
        }
        Ok(files)
    }
}

impl<'p> PlayVariables<'p> {
    /// `roles` are all that the play has brought in so far, and `answers` are those to its
    /// `vars_prompt`.
    pub fn new(play: &'p Play, roles: &[Arc<Role>], answers: Map, loader: &Loader) -> Result<Self> {
        let shared = Arc::new(SharedLayers::new(play, roles, RoleNames::default(), answers));
        Ok(Self { play, shared, files: Arc::new(Files::read(play, loader)?) })
    }

    /// The same with `vars_files` as they are now, since Ansible reads them for every task.
    #[cfg(feature = "run")]
    pub fn with_present_files(&self, loader: &Loader) -> Self {
        // After a fault each host reads the files itself, and reports it.
        let files = Files::read(self.play, loader).unwrap_or_default();
        Self { files: Arc::new(files), ..self.clone() }
    }

    /// Takes in the roles that an include has added to the end of `roles`.
    pub fn catch_up(&mut self, roles: &[Arc<Role>], answers: Map) {
        let known = self.shared.role_names.clone();
        self.shared = Arc::new(SharedLayers::new(self.play, roles, known, answers));
    }

    /// The context of a task of the play, before the task's own layers. `base` holds further magic
    /// variables.
    pub fn context(
        &self,
        resolver: &Resolver,
        host: Option<HostId>,
        base: Context,
    ) -> Result<Context> {
        let loader = resolver.snapshot().loader();
        let mut context = base;
        context.layers.extend_from_slice(&self.shared.layers);
        context.layers.extend_from_slice(&self.files.layers);
        context.search_path.push(self.play.folder().to_owned());
        for entry in &self.play.vars_files[self.files.count..] {
            let render = |name: &Value| vars_file_name(name, resolver, host, &context);
            match vars_file(self.play, entry, loader, render) {
                Ok(layer) => context.layers.extend(layer),
                Err(why) if why.is_unknown() => {
                    let scope = scope_of(resolver, host, &context)?;
                    context.layers.push(possible::vars_files_layer(&scope, self.play, entry, &why));
                }
                Err(error) if error.kind() != ErrorKind::Undefined => return Err(error),
                // The name may need a host, or a fact that is yet to be gathered.
                Err(_) if host.is_none() => {}
                Err(error) => {
                    let message =
                        format!("this item of vars_files is skipped while {}", error.message());
                    loader.warn(Error::new(ErrorKind::Undefined, message).at(entry.origin()));
                }
            }
        }
        Ok(context)
    }

    /// The scope in which the play's own keywords are rendered.
    pub fn without_host<'r>(&self, resolver: &'r Resolver, base: Context) -> Result<Scope<'r>> {
        resolver.scope_without_host(&self.context(resolver, None, base)?)
    }
}

/// The defaults and vars that `roles` share with their whole play.
fn exported_by(roles: &[Arc<Role>]) -> Vec<Layer> {
    const FEW_LAYERS: usize = 6;
    let mut layers = Vec::new();
    for role in roles {
        role.export(&mut layers);
    }
    if layers.len() <= FEW_LAYERS {
        return layers;
    }
    let (defaults, vars) = layers.into_iter().partition(|layer| layer.rank == Rank::RoleDefaults);
    vec![Layer::join(Rank::RoleDefaults, defaults), Layer::join(Rank::RoleVars, vars)]
}

/// A host's scope, or with no host the scope in which a play's own keywords are rendered.
pub(crate) fn scope_of<'r>(
    resolver: &'r Resolver,
    host: Option<HostId>,
    context: &Context,
) -> Result<Scope<'r>> {
    match host {
        Some(host) => resolver.scope_in(host, context),
        None => resolver.scope_without_host(context),
    }
}

/// What `vars_prompt` gives when nobody is asked.
pub(crate) fn prompt_defaults(play: &Play) -> Map {
    let mut defaults = Map::new();
    for prompt in &play.prompts {
        if let (Some(name), Some(default)) = (prompt.get("name"), prompt.get("default"))
            && prompt.get("encrypt").is_none()
        {
            defaults.insert(name, default);
        }
    }
    defaults
}

fn vars_file_name(
    written: &Value,
    resolver: &Resolver,
    host: Option<HostId>,
    context: &Context,
) -> Result<Value> {
    if !written.is_pending() {
        return Ok(written.clone());
    }
    // Roles' vars and what tasks set rank above these files, so a name can't depend on them.
    let mut below = Context { hides_runtime: true, ..context.clone() };
    below.layers.retain(|layer| layer.rank != Rank::RoleVars);
    scope_of(resolver, host, &below)?.render(written)
}

/// The first file of one item of `vars_files` that exists. Ansible goes on without a missing one.
fn vars_file(
    play: &Play,
    entry: &Value,
    loader: &Loader,
    render: impl Fn(&Value) -> Result<Value>,
) -> Result<Vec<Layer>> {
    let mut not_found = None;
    for written in entry.one_or_many() {
        let name = render(written)?;
        if name.as_str().is_none() {
            let error = Error::invalid("an item of vars_files must be a file's name");
            return Err(error.at(written.origin()));
        }
        match play.find_vars_file(&name, loader) {
            Ok(file) => {
                let layer = |vars| Layer::new(Rank::VarsFiles, name.shown(), vars);
                return Ok(loader.load_play_vars(&file)?.into_iter().map(layer).collect());
            }
            Err(error) => not_found = Some(error),
        }
    }
    if let Some(error) = not_found {
        loader.warn(error.at(entry.origin()));
    }
    Ok(Vec::new())
}

fn play_magic(play: &Play, role_names: &RoleNames) -> Map {
    let own = role_names.own();
    Map::from_iter([
        ("playbook_dir", Value::from(play.folder())),
        ("ansible_play_name", play.name()),
        ("role_names", own.clone()),
        ("ansible_play_role_names", own),
        ("ansible_dependent_role_names", role_names.dependencies()),
        ("ansible_role_names", role_names.all()),
    ])
}
