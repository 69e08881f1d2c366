//! What a play adds to a host's variables before any task has run.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use rand::seq::SliceRandom;

use super::{Context, Resolver, Scope};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::{HostId, Inventory};
use crate::layer::{Layer, Rank};
use crate::playbook::{Play, Playbook, Role, one_or_many, path_value};
use crate::project::Loader;
use crate::value::{Map, Value, python};

/// A play's variables, with all that doesn't depend on the host worked out once.
#[derive(Clone)]
pub(crate) struct PlayVariables<'p> {
    play: &'p Play,
    shared: Arc<SharedLayers>,
}

struct SharedLayers {
    layers: Vec<Layer>,
    /// How many of the play's `vars_files` are among `layers`: those before the first templated name.
    files_read: usize,
}

impl<'p> PlayVariables<'p> {
    /// `roles` are all that the play has brought in so far, and `answers` are those to its `vars_prompt`.
    pub fn new(play: &'p Play, roles: &[Arc<Role>], answers: Map, loader: &Loader) -> Result<Self> {
        let mut layers = Vec::new();
        roles.iter().for_each(|role| role.export(&mut layers));
        layers.extend(play.var_layers());
        layers.extend(
            (!answers.is_empty()).then(|| Layer::new(Rank::PlayVars, "vars_prompt", answers)),
        );
        layers.push(Layer::new(Rank::Magic, "", play_magic(play, roles)));
        let files_read = play.vars_files.iter().take_while(|entry| !entry.is_pending()).count();
        for entry in play.vars_files.iter().take(files_read) {
            layers.extend(vars_file(play, entry, loader, |name| Ok(name.clone()))?);
        }
        Ok(Self { play, shared: Arc::new(SharedLayers { layers, files_read }) })
    }

    /// The context of a task of the play, before the task's own layers. `base` holds further magic variables.
    pub fn context(
        &self,
        resolver: &Resolver,
        host: Option<HostId>,
        base: Context,
    ) -> Result<Context> {
        let mut context = base;
        context.layers.extend_from_slice(&self.shared.layers);
        context.search_path.push(self.play.folder().to_owned());
        for entry in self.play.vars_files.iter().skip(self.shared.files_read) {
            let render = |name: &Value| {
                if !name.is_pending() {
                    return Ok(name.clone());
                }
                // Roles' vars and what tasks set rank above these files, so a file's name can't depend on them.
                let mut below = Context { hides_runtime: true, ..context.clone() };
                below.layers.retain(|layer| layer.rank != Rank::RoleVars);
                scope_of(resolver, host, &below)?.render(name)
            };
            let loader = resolver.snapshot().loader();
            match vars_file(self.play, entry, loader, render) {
                Err(error) if error.kind() == ErrorKind::Undefined && host.is_none() => {}
                Err(error) if error.kind() == ErrorKind::Undefined => {
                    let message =
                        format!("this item of vars_files is skipped while {}", error.message());
                    loader.warn(Error::new(ErrorKind::Undefined, message).at(entry.origin()));
                }
                layer => context.layers.extend(layer?),
            }
        }
        Ok(context)
    }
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

/// The first file of one item of `vars_files` that exists. Ansible goes on without a missing one.
fn vars_file(
    play: &Play,
    entry: &Value,
    loader: &Loader,
    render: impl Fn(&Value) -> Result<Value>,
) -> Result<Option<Layer>> {
    let mut missing = None;
    for written in one_or_many(entry) {
        let name = render(written)?;
        let not_text =
            || Error::invalid("an item of vars_files must be a file's name").at(written.origin());
        match play.find_vars_file(name.as_str().ok_or_else(not_text)?, loader) {
            Ok(file) => {
                return Ok(Some(Layer::new(
                    Rank::VarsFiles,
                    name.to_string(),
                    loader.load_vars(&file)?,
                )));
            }
            Err(error) if name.is_secret() => {
                missing = Some(error.reworded("this vars file was not found"))
            }
            Err(error) => missing = Some(error),
        }
    }
    if let Some(error) = missing {
        loader.warn(error.at(entry.origin()));
    }
    Ok(None)
}

fn play_magic(play: &Play, roles: &[Arc<Role>]) -> Map {
    let own: Value = roles.iter().map(|role| role.full_name()).collect();
    let dependent: IndexSet<_> = roles
        .iter()
        .flat_map(|role| role.all_dependencies())
        .map(|role| role.full_name())
        .collect();
    let all: IndexSet<_> =
        roles.iter().map(|role| role.full_name()).chain(dependent.iter().cloned()).collect();
    Map::from_iter([
        ("playbook_dir", path_value(play.folder())),
        ("ansible_play_name", play.name()),
        ("role_names", own.clone()),
        ("ansible_play_role_names", own),
        ("ansible_dependent_role_names", dependent.into_iter().collect()),
        ("ansible_role_names", all.into_iter().collect()),
    ])
}

/// The hosts that a play's pattern names, in the play's `order`. `scope` has no host.
pub(crate) fn play_hosts(play: &Play, scope: &Scope, inventory: &Inventory) -> Result<Vec<HostId>> {
    in_order(named_hosts(play, scope, inventory)?, play, scope, inventory)
}

/// The same hosts in the pattern's order, which `ansible_play_hosts` keeps.
pub(crate) fn named_hosts(
    play: &Play,
    scope: &Scope,
    inventory: &Inventory,
) -> Result<Vec<HostId>> {
    let patterns = scope
        .render(&play.hosts)
        .map_err(|error| error.context("in 'hosts'").at(play.hosts.origin()))?;
    let patterns: Vec<_> =
        one_or_many(&patterns).iter().flat_map(one_or_many).map(python::text).collect();
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    inventory.select(&patterns.join(",")).map_err(|error| error.at(play.hosts.origin()))
}

pub(crate) fn in_order(
    mut hosts: Vec<HostId>,
    play: &Play,
    scope: &Scope,
    inventory: &Inventory,
) -> Result<Vec<HostId>> {
    let Some(order) = play.option("order") else { return Ok(hosts) };
    match scope.render(order)?.to_string().as_str() {
        "inventory" => {}
        "reverse_inventory" => hosts.reverse(),
        "sorted" => hosts.sort_by_key(|host| inventory.name(*host)),
        "reverse_sorted" => hosts.sort_by_key(|host| std::cmp::Reverse(inventory.name(*host))),
        "shuffle" => hosts.shuffle(&mut rand::rng()),
        other => {
            let error =
                Error::invalid(format!("'{other}' is not an order of hosts")).at(order.origin());
            return Err(error
                .with_hint("use inventory, reverse_inventory, sorted, reverse_sorted or shuffle"));
        }
    }
    Ok(hosts)
}

/// Splits a play's hosts as its `serial` says. The last size repeats.
pub(crate) fn batches<'h>(
    play: &Play,
    scope: &Scope,
    hosts: &'h [HostId],
) -> Result<Vec<&'h [HostId]>> {
    let written = play.option("serial").unwrap_or(&Value::NULL);
    let sizes = scope.render(written)?;
    let sizes = one_or_many(&sizes);
    let (mut batches, mut rest) = (Vec::new(), hosts);
    while !rest.is_empty() {
        let text = sizes.get(batches.len()).or(sizes.last()).map_or("0".into(), Value::to_string);
        let size = match text.trim().strip_suffix('%') {
            Some(share) => {
                share.parse().map(|share: f64| (share / 100.0 * hosts.len() as f64).max(1.0))
            }
            None => text.trim().parse(),
        };
        let not_a_size = |_| {
            Error::invalid(format!("'serial' takes counts or percentages, not '{text}'"))
                .at(written.origin())
        };
        let size = size.map_err(not_a_size)? as usize;
        let (batch, later) =
            rest.split_at_checked(size).filter(|_| size > 0).unwrap_or((rest, &[]));
        batches.push(batch);
        rest = later;
    }
    Ok(batches)
}

pub(crate) fn host_names(inventory: &Inventory, hosts: impl IntoIterator<Item = HostId>) -> Value {
    hosts.into_iter().map(|host| inventory.name(host)).collect()
}

/// The magic variables that list a play's hosts: all of them, those that haven't failed, and of those the batch.
pub(crate) fn hosts_layer(all: Value, alive: Value, batch: Value) -> Layer {
    let lists = [
        ("ansible_play_hosts_all", all),
        ("ansible_play_hosts", alive),
        ("ansible_play_batch", batch.clone()),
        ("play_hosts", batch),
    ];
    Layer::new(Rank::Magic, "", Map::from_iter(lists))
}

/// The contexts that `--playbook` gives to commands that only read.
pub(crate) struct PlayContexts {
    playbook: Playbook,
    chosen: Option<usize>,
    limit: Option<String>,
    targets: Vec<OnceLock<Result<Targets>>>,
    layers: Vec<OnceLock<Result<Prepared>>>,
}

/// Whom one play runs on.
struct Targets {
    /// Each host's batch, among `batches`. A host that `--limit` leaves out counts as in the first.
    batch_of: HashMap<HostId, usize, foldhash::fast::RandomState>,
    batches: Vec<Layer>,
}

struct Prepared {
    shared: Arc<SharedLayers>,
    /// The inventory with the `group_vars` and `host_vars` beside the play's own file, if that is elsewhere.
    inventory: Option<Arc<Inventory>>,
}

impl PlayContexts {
    /// `number` picks a play, counting from 1.
    pub fn new(playbook: Playbook, number: Option<usize>, limit: Option<String>) -> Result<Self> {
        let count = playbook.plays().len();
        if let Some(number) = number.filter(|number| !(1..=count).contains(number)) {
            let error = Error::invalid(format!(
                "there is no play {number}: the plays are numbered from 1 to {count}"
            ));
            return Err(error.at(crate::value::Source::named(playbook.path()).line(0)));
        }
        Ok(Self {
            playbook,
            chosen: number.map(|number| number - 1),
            limit,
            targets: (0..count).map(|_| OnceLock::new()).collect(),
            layers: (0..count).map(|_| OnceLock::new()).collect(),
        })
    }

    pub fn playbook(&self) -> &Playbook {
        &self.playbook
    }

    /// The position of the chosen play, or else of the first that targets `host`.
    pub fn play_of(&self, resolver: &Resolver, host: HostId) -> Result<Option<usize>> {
        for index in (0..self.targets.len()).filter(|_| self.chosen.is_none()) {
            if self.targets(resolver, index)?.batch_of.contains_key(&host) {
                return Ok(Some(index));
            }
        }
        Ok(self.chosen)
    }

    /// What that play adds for `host`; nothing if there is none.
    pub fn context(&self, resolver: &Resolver, host: HostId) -> Result<Context> {
        let Some(index) = self.play_of(resolver, host)? else { return Ok(Context::default()) };
        let play = &self.playbook.plays()[index];
        let targets = self.targets(resolver, index)?;
        let prepared = self.layers[index]
            .get_or_init(|| self.prepare(resolver, play))
            .as_ref()
            .map_err(Clone::clone)?;
        let mut base = Context { inventory: prepared.inventory.clone(), ..Context::default() };
        base.layers.reserve(prepared.shared.layers.len() + 1);
        base.layers.extend(
            targets.batches.get(targets.batch_of.get(&host).copied().unwrap_or(0)).cloned(),
        );
        PlayVariables { play, shared: prepared.shared.clone() }.context(resolver, Some(host), base)
    }

    fn targets(&self, resolver: &Resolver, index: usize) -> Result<&Targets> {
        let find = || {
            let (play, snapshot) = (&self.playbook.plays()[index], resolver.snapshot());
            let (loader, inventory) = (snapshot.loader(), snapshot.inventory());
            // The files of a play that doesn't concern the host are read only if its pattern may need them.
            let mut context = Context::default();
            if ["hosts", "serial", "order"]
                .iter()
                .filter_map(|name| play.option(name))
                .any(Value::is_pending)
            {
                let variables =
                    PlayVariables::new(play, &play.roles, prompt_defaults(play), loader)?;
                context = variables.context(resolver, None, context)?;
            }
            let scope = resolver.scope_without_host(&context)?;
            let named = play_hosts(play, &scope, inventory)?;
            let mut batch_of: HashMap<_, _, _> = named.iter().map(|host| (*host, 0)).collect();
            let hosts = match &self.limit {
                Some(limit) => inventory.limit(named, limit)?,
                None => named,
            };
            let all = host_names(inventory, hosts.iter().copied());
            let layer = |batch| hosts_layer(all.clone(), all.clone(), batch);
            let split = batches(play, &scope, &hosts)?;
            if split.len() <= 1 {
                return Ok(Targets { batch_of, batches: vec![layer(all.clone())] });
            }
            for (at, batch) in split.iter().enumerate() {
                batch_of.extend(batch.iter().map(|host| (*host, at)));
            }
            let batches = split
                .iter()
                .map(|batch| layer(host_names(inventory, batch.iter().copied())))
                .collect();
            Ok(Targets { batch_of, batches })
        };
        self.targets[index].get_or_init(find).as_ref().map_err(Clone::clone)
    }

    fn prepare(&self, resolver: &Resolver, play: &Play) -> Result<Prepared> {
        let snapshot = resolver.snapshot();
        let loader = snapshot.loader();
        // The tasks matter only for the roles that they import, so a fault in them needn't hide every variable.
        let roles = play.body(loader).map(|body| body.roles.as_slice()).unwrap_or_else(|error| {
            loader.warn(error.context(
                "the play's tasks can't be read, so the roles that they import are left out",
            ));
            &play.roles
        });
        let is_elsewhere = self.playbook.path().parent() != Some(play.folder());
        let inventory = is_elsewhere.then(|| {
            let mut inventory = snapshot.inventory().clone();
            inventory.set_playbook_dir(play.folder());
            Arc::new(inventory)
        });
        Ok(Prepared {
            shared: PlayVariables::new(play, roles, prompt_defaults(play), loader)?.shared,
            inventory,
        })
    }
}

/// What `vars_prompt` gives when nobody is asked.
pub(crate) fn prompt_defaults(play: &Play) -> Map {
    let plain = play.prompts.iter().filter(|prompt| prompt.get("encrypt").is_none());
    plain.filter_map(|prompt| Some((prompt.get("name")?, prompt.get("default")?))).collect()
}
