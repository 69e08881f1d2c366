//! The contexts that `--playbook` gives to commands that only read.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::hosts::{batches, host_names, hosts_layer, play_hosts};
use super::{Files, PlayVariables, SharedLayers, prompt_defaults};
use crate::error::{Error, Result};
use crate::inventory::{HostId, Inventory};
use crate::layer::Layer;
use crate::playbook::{Play, Playbook};
use crate::store::{Context, Resolver, Scope, Snapshot};
use crate::value::{Source, Value};

pub(crate) struct PlayContexts {
    playbook: Playbook,
    /// The position of the play that `--play` picks.
    chosen: Option<usize>,
    limit: Option<String>,
    /// For each play, worked out when a host first needs them.
    targets: Vec<OnceLock<Result<Targets>>>,
    layers: Vec<OnceLock<Result<PlayLayers>>>,
}

/// Whom one play runs on.
struct Targets {
    /// Each host's batch, among `batches`. A host that `--limit` leaves out counts as in the first.
    batch_of: HashMap<HostId, usize>,
    /// The lists of hosts that each batch sees.
    batches: Vec<Layer>,
}

struct PlayLayers {
    shared: Arc<SharedLayers>,
    files: Arc<Files>,
    /// The inventory with the `group_vars` and `host_vars` beside the play's own file, if that is
    /// not beside the top playbook.
    inventory: Option<Arc<Inventory>>,
}

impl Snapshot {
    /// The play that was chosen by number or by name, counted from 1.
    pub(crate) fn chosen_play(&self) -> Option<usize> {
        Some(self.project.plays.as_ref()?.chosen? + 1)
    }
}

/// The number of the one play with this name.
pub(crate) fn play_named(playbook: &Playbook, name: &str) -> Result<usize> {
    let names: Vec<_> = playbook.plays().iter().map(Play::name).collect();
    let is_named = |number: &usize| names[number - 1].text().trim() == name.trim();
    let numbers: Vec<_> = (1..=names.len()).filter(is_named).collect();
    let error = match numbers[..] {
        [number] => return Ok(number),
        [] => Error::invalid(format!("no play is named '{name}'"))
            .suggesting(name, names.iter().map(Value::shown)),
        _ => {
            let place = |n: &usize| format!("{n} ({})", playbook.plays()[n - 1].origin);
            let places: Vec<_> = numbers.iter().map(place).collect();
            Error::invalid(format!("several plays are named '{name}': {}", places.join(", ")))
                .with_hint("choose one by its number")
        }
    };
    Err(error.at(Source::named(playbook.path()).line(0)))
}

impl PlayContexts {
    /// `number` picks a play, counting from 1.
    pub fn new(playbook: Playbook, number: Option<usize>, limit: Option<String>) -> Result<Self> {
        let count = playbook.plays().len();
        if let Some(number) = number
            && !(1..=count).contains(&number)
        {
            let message =
                format!("there is no play {number}: the plays are numbered from 1 to {count}");
            return Err(Error::invalid(message).at(Source::named(playbook.path()).line(0)));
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
        // A KubeKey play adds nothing until its steps write it.
        if self.playbook.is_kubekey() {
            return Ok(None);
        }
        if self.chosen.is_some() {
            return Ok(self.chosen);
        }
        for index in 0..self.targets.len() {
            if self.targets(resolver, index)?.batch_of.contains_key(&host) {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// What that play adds for `host`; nothing if there is none.
    pub fn context(&self, resolver: &Resolver, host: HostId) -> Result<Context> {
        let Some(index) = self.play_of(resolver, host)? else { return Ok(Context::default()) };
        let play = &self.playbook.plays()[index];
        let targets = self.targets(resolver, index)?;
        let layers = self.layers[index].get_or_init(|| self.read_layers(resolver, play));
        let layers = layers.as_ref().map_err(Error::clone)?;

        let mut base = Context { inventory: layers.inventory.clone(), ..Context::default() };
        base.layers.reserve(layers.shared.layers.len() + layers.files.layers.len() + 1);
        let batch = targets.batch_of.get(&host).copied().unwrap_or(0);
        base.layers.extend(targets.batches.get(batch).cloned());
        let (shared, files) = (layers.shared.clone(), layers.files.clone());
        PlayVariables { play, shared, files }.context(resolver, Some(host), base)
    }

    fn targets(&self, resolver: &Resolver, index: usize) -> Result<&Targets> {
        let play = &self.playbook.plays()[index];
        let targets = self.targets[index].get_or_init(|| self.find_targets(resolver, play));
        targets.as_ref().map_err(Error::clone)
    }

    fn find_targets(&self, resolver: &Resolver, play: &Play) -> Result<Targets> {
        let inventory = resolver.snapshot().inventory();
        let scope = pattern_scope(resolver, play)?;
        let mut hosts = play_hosts(play, &scope, inventory)?;
        let batch_of = hosts.iter().map(|host| (*host, 0)).collect();
        if let Some(limit) = &self.limit {
            hosts = inventory.limit(hosts, limit)?;
        }
        let all = host_names(inventory, hosts.iter().copied());
        let mut targets = Targets { batch_of, batches: Vec::new() };
        let split = batches(play, &scope, &hosts)?;
        if split.len() <= 1 {
            targets.batches.push(hosts_layer(all.clone(), all.clone(), all));
            return Ok(targets);
        }
        for (position, batch) in split.into_iter().enumerate() {
            targets.batch_of.extend(batch.iter().map(|host| (*host, position)));
            let names = host_names(inventory, batch.iter().copied());
            targets.batches.push(hosts_layer(all.clone(), all.clone(), names));
        }
        Ok(targets)
    }

    fn read_layers(&self, resolver: &Resolver, play: &Play) -> Result<PlayLayers> {
        let snapshot = resolver.snapshot();
        let loader = snapshot.loader();
        let roles = match play.body(loader) {
            Ok(body) => &body.roles,
            // Tasks matter only for the roles that they import, so their fault needn't hide every
            // variable.
            Err(error) => {
                loader.warn(error.context(
                    "the play's tasks can't be read, so the roles that they import are left out",
                ));
                &play.roles
            }
        };
        let mut inventory = None;
        if self.playbook.path().parent() != Some(play.folder()) {
            let mut own = snapshot.inventory().clone();
            own.set_playbook_dir(play.folder());
            inventory = Some(Arc::new(own));
        }
        let variables = PlayVariables::new(play, roles, prompt_defaults(play), loader)?;
        Ok(PlayLayers { shared: variables.shared, files: variables.files, inventory })
    }
}

/// The scope of `hosts`, `serial` and `order`. A play may not concern the host that is asked about,
/// so its files are read only if one of those is a template.
fn pattern_scope<'r>(resolver: &'r Resolver, play: &Play) -> Result<Scope<'r>> {
    let is_template = |name: &&str| play.option(name).is_some_and(Value::is_pending);
    if !["hosts", "serial", "order"].iter().any(is_template) {
        return resolver.scope_without_host(&Context::default());
    }
    let loader = resolver.snapshot().loader();
    let variables = PlayVariables::new(play, &play.roles, prompt_defaults(play), loader)?;
    variables.without_host(resolver, Context::default())
}
