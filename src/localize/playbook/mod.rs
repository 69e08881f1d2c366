//! Follows the references of a playbook and its inventory.
//!
//! Each host's tasks are walked in order, with what `set_fact` and `include_vars` give it on the way. The
//! loader notes every file that is read meanwhile, so the search for a file is the same as in a run.

mod guess;
mod includes;
mod jinja;
mod lookups;
mod loops;
mod paths;
mod project;
mod tasks;
mod verify;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::plan::{Plan, Tree, file_of};
use super::specs::Specs;
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::Play;
use crate::project::Loader;
use crate::store::play::{
    PlayVariables, host_names, hosts_layer, play_hosts, prompt_defaults, scope_of,
};
use crate::store::{Context, Resolver, Scope, Snapshot, Sources, Store};
use crate::value::{Map, Origin, Value, python};
pub(super) use verify::verify;

/// The facts that paths are made from. Until they are gathered, a `default` must not stand in for them.
const FACTS: [&str; 15] = [
    "facts",
    "architecture",
    "distribution",
    "distribution_file_variety",
    "distribution_major_version",
    "distribution_release",
    "distribution_version",
    "fqdn",
    "hostname",
    "machine",
    "os_family",
    "pkg_mgr",
    "service_mgr",
    "system",
    "virtualization_type",
];

/// Adds all that the playbook of `sources` needs to the plan.
pub(super) fn follow(
    sources: &Sources,
    loader: &Arc<Loader>,
    tree: &Tree,
    ignored: &[Origin],
    plan: &mut Plan,
) -> Result<Arc<Snapshot>> {
    loader.note_reads();
    let snapshot = Store::open(sources, loader.clone())?.snapshot();
    let (specs, resolver) =
        (Specs::new(snapshot.settings())?, snapshot.resolver().without_sharing());
    let mut walker = Walker {
        loader,
        specs: &specs,
        tree,
        ignored,
        plan,
        resolver: &resolver,
        notes: Notes::default(),
    };
    let playbook = snapshot.playbook().ok_or_else(|| Error::invalid("there is no playbook"))?;
    walker.project(sources, playbook)?;
    let mut facts = HashMap::new();
    playbook.plays().iter().try_for_each(|play| walker.play(play, &mut facts))?;
    // Other hosts' variables can be read through hostvars.
    for host in snapshot.inventory().hosts() {
        let context = Context {
            search_path: vec![snapshot.inventory().playbook_dir().into()],
            ..Context::default()
        };
        walker.variables(&Site::new(
            resolver.scope_in(host, &context)?,
            &context,
            Certainty::Sure,
        ))?;
    }
    walker.finish()?;
    Ok(snapshot.clone())
}

/// `sources` with each of its paths changed by `moved`.
pub(super) fn relocated(
    sources: &Sources,
    loader: &Loader,
    moved: impl Fn(&Path) -> PathBuf,
) -> Sources {
    let moved_text = |name: &str| moved(name.as_ref()).to_string_lossy().into_owned();
    let inventory = |name: &String| {
        if loader.absolute(name).exists() { moved_text(name) } else { name.clone() }
    };
    let extra = |vars: &String| {
        vars.strip_prefix('@').map_or(vars.clone(), |file| format!("@{}", moved_text(file)))
    };
    Sources {
        inventories: sources.inventories.iter().map(inventory).collect(),
        extra_vars: sources.extra_vars.iter().map(extra).collect(),
        kubekey_config: sources.kubekey_config.as_deref().map(&moved),
        playbook: sources.playbook.as_deref().map(&moved),
        playbook_dir: sources.playbook_dir.as_deref().map(&moved),
        facts: sources.facts.as_deref().map(&moved),
        rules: sources.rules.as_deref().map(&moved),
        ..Sources::default()
    }
}

/// Whether a run will get somewhere. A file may be missing where it won't.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    Unlikely,
    Possible,
    Sure,
}

/// One host's view from one place in the playbook.
#[derive(Clone)]
struct Site<'r> {
    scope: Scope<'r>,
    search_path: Vec<PathBuf>,
    certainty: Certainty,
    /// The folder that the task's module looks in first.
    under: String,
}

impl<'r> Site<'r> {
    fn new(scope: Scope<'r>, context: &Context, certainty: Certainty) -> Self {
        Self { scope, search_path: context.search_path.clone(), certainty, under: "files".into() }
    }

    /// The folders that a name is looked for in, each with `under` first.
    fn folders(&self, under: &str) -> Vec<PathBuf> {
        self.search_path.iter().flat_map(|folder| [folder.join(under), folder.clone()]).collect()
    }
}

/// One host's way through one play.
struct Visit<'p> {
    play: &'p Play,
    host: Option<HostId>,
    context: Context,
    /// What its tasks have set so far.
    facts: Map,
    /// The dynamic includes that led here, and whether each came with no condition.
    including: Vec<(PathBuf, bool)>,
}

struct Walker<'a, 'p> {
    loader: &'a Loader,
    specs: &'a Specs,
    tree: &'a Tree,
    ignored: &'a [Origin],
    plan: &'a mut Plan<'p>,
    resolver: &'a Resolver<'a>,
    notes: Notes,
}

/// What the walk has learnt so far.
#[derive(Default)]
struct Notes {
    /// The files that were read but can't be copied, with the error of each place that read them.
    strays: IndexMap<PathBuf, IndexMap<Origin, Error>>,
    /// Variables whose file was not found. That is no error if it is found from elsewhere, such as a role.
    unread: IndexMap<Origin, Error>,
    read: HashSet<Origin>,
    /// The files among which the current task's `first_found` will choose.
    shortlist: IndexSet<PathBuf>,
    /// The folders of the roles whose tasks have been followed.
    roles: HashSet<PathBuf>,
    /// The names of the collections that are copied.
    collections: HashSet<String>,
}

impl<'a> Walker<'a, '_> {
    fn add(&mut self, path: &Path, origin: Origin) -> Result<()> {
        self.plan.add(self.tree, path).map(drop).or_else(|error| self.excuse(error.at(origin)))
    }

    /// Adds the files that have been read since the last call, for the reference at `origin`.
    fn take_reads(&mut self, origin: Origin) {
        for file in self.loader.take_reads() {
            if let Err(error) = self.plan.add(self.tree, &file) {
                self.notes.strays.entry(file).or_default().insert(origin, error.at(origin));
            }
        }
    }

    /// Turns an error into a warning, if the user said to ignore its place.
    fn excuse(&self, error: Error) -> Result<()> {
        let covers = |place: &Origin| match (file_of(*place), file_of(error.origin())) {
            (Some(ignored), Some(file)) if place.line().is_none() => file.starts_with(ignored),
            _ => *place == error.origin(),
        };
        if !self.ignored.iter().any(covers) {
            return Err(error);
        }
        self.warn(format!("ignored: {}", error.message()), error.origin());
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.take_reads(Origin::default());
        for errors in self.notes.strays.values() {
            // A task reads a variable's file too, but the variable, which is followed later, is what names it.
            if !errors.values().any(|error| self.excuse(error.clone()).is_ok()) {
                errors
                    .values()
                    .rfind(|error| error.origin().is_known())
                    .or(errors.values().next())
                    .cloned()
                    .map_or(Ok(()), Err)?;
            }
        }
        let never_read =
            self.notes.unread.iter().find(|(origin, _)| !self.notes.read.contains(origin));
        never_read.map_or(Ok(()), |(_, missing)| Err(missing.clone()))
    }

    fn warn(&self, message: String, origin: Origin) {
        self.loader.warn(Error::invalid(message).at(origin));
    }

    fn play(&mut self, play: &Play, facts: &mut HashMap<Option<HostId>, Map>) -> Result<()> {
        let body = play.body(self.loader)?;
        let variables = PlayVariables::new(play, &body.roles, prompt_defaults(play), self.loader)?;
        let mut inventory = self.resolver.snapshot().inventory().clone();
        inventory.set_playbook_dir(play.folder());
        self.beside_play(play, &inventory)?;
        let hostless = variables.context(self.resolver, None, Context::default())?;
        let hosts =
            match play_hosts(play, &self.resolver.scope_without_host(&hostless)?, &inventory) {
                Err(error) if error.missing_variable().is_some() => inventory.hosts().collect(),
                hosts => hosts?,
            };
        let names = host_names(&inventory, hosts.iter().copied());
        let layers = vec![hosts_layer(names.clone(), names.clone(), names)];
        let base = Context { layers, inventory: Some(Arc::new(inventory)), ..Context::default() };
        // A play that has no hosts yet may get some from add_host or group_by.
        for host in hosts.iter().copied().map(Some).chain(hosts.is_empty().then_some(None)) {
            let context = variables.context(self.resolver, host, base.clone())?;
            let mut facts_so_far = facts.remove(&host).unwrap_or_default();
            facts_so_far
                .extend(unknown_at_start(play, &scope_of(self.resolver, host, &context)?).cloned());
            let mut visit =
                Visit { play, host, context, facts: facts_so_far, including: Vec::new() };
            let certainty = if host.is_some() { Certainty::Sure } else { Certainty::Possible };
            let site = self.site(&visit, Vec::new(), Vec::new(), certainty)?;
            self.vars_files(&mut visit, &site)?;
            body.sections().try_for_each(|nodes| self.nodes(&mut visit, nodes, certainty))?;
            self.variables(&site)?;
            facts.insert(host, visit.facts);
        }
        self.take_reads(play.origin);
        Ok(())
    }

    fn site(
        &self,
        visit: &Visit,
        layers: Vec<Layer>,
        search_path: Vec<PathBuf>,
        certainty: Certainty,
    ) -> Result<Site<'a>> {
        let mut context = visit.context.clone();
        context.layers.push(Layer::new(Rank::Runtime, "", visit.facts.clone()));
        context.layers.extend(layers);
        context.search_path.splice(..0, search_path);
        Ok(Site::new(scope_of(self.resolver, visit.host, &context)?, &context, certainty))
    }
}

/// The answers to the play's prompts, and the facts that it will gather.
fn unknown_at_start(play: &Play, scope: &Scope) -> Map {
    let gathers = play.option("gather_facts").and_then(python::boolean) != Some(false);
    let is_missing = |name: &String| {
        scope.variable(name).is_ok_and(|value| !value.is_some_and(|value| python::truthy(&value)))
    };
    let awaits_facts = gathers && is_missing(&"ansible_facts".into());
    let facts = FACTS
        .iter()
        .filter(|_| awaits_facts)
        .map(|name| format!("ansible_{name}"))
        .filter(is_missing);
    let ungathered = || Value::failed(Error::unsupported("it depends on facts"));
    let prompts = play
        .prompts
        .iter()
        .filter_map(|prompt| prompt.get("name"))
        .map(|name| (name.clone(), unknown()));
    facts.map(|name| (name.into(), ungathered())).chain(prompts).collect()
}

/// Stands for a value that only a run can tell. Unlike an undefined one, `default` doesn't replace it.
fn unknown() -> Value {
    Value::failed(Error::unsupported("it depends on a task or a prompt"))
}
