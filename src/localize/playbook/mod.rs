//! Follows the references of a playbook and its inventory.
//!
//! Each host's tasks are walked in order, with what `set_fact` and `include_vars` give it on the
//! way. The loader notes every file that is read meanwhile, so the search for a file is the same as
//! in a run.

mod findings;
mod guess;
mod includes;
mod lookups;
mod loops;
mod modules;
mod paths;
mod pattern;
mod project;
mod site;
mod tasks;
mod templates;
mod verify;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use arcstr::ArcStr;
use indexmap::{IndexMap, IndexSet};

use super::plan::Plan;
use super::specs::Specs;
use super::tree::Tree;
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::Play;
use crate::project::Loader;
use crate::store::play::{
    PlayVariables, host_names, hosts_layer, play_hosts, prompt_defaults, scope_of,
};
use crate::store::{Context, Resolver, Snapshot, Sources, Store};
use crate::template::{Form, References};
use crate::value::{Map, Origin};
use site::{Certainty, Site, Visit, unknown_at_start};
pub(super) use verify::verify;

/// Adds all that the playbook of `sources` needs to the plan.
pub(super) fn follow(
    sources: &Sources,
    tree: &Tree,
    ignored: &[Origin],
    plan: &mut Plan,
) -> Result<Arc<Snapshot>> {
    let loader = &tree.loader;
    loader.note_reads();
    let snapshot = Store::open(sources, loader.clone())?.snapshot();
    let specs = Specs::new(snapshot.settings())?;
    // A result that one host takes from another reads no file.
    let resolver = snapshot.resolver().without_sharing();
    let notes = Notes::default();
    let mut walker =
        Walker { loader, specs: &specs, tree, ignored, plan, resolver: &resolver, notes };

    let playbook = snapshot.playbook().ok_or_else(|| Error::invalid("there is no playbook"))?;
    walker.project(sources, playbook)?;
    let mut facts = HashMap::new();
    for play in playbook.plays() {
        walker.play(play, &mut facts)?;
    }
    // Other hosts' variables can be read through hostvars.
    let search_path = vec![snapshot.inventory().playbook_dir().into()];
    let context = Context { search_path, ..Context::default() };
    for host in snapshot.inventory().hosts() {
        let scope = resolver.scope_in(host, &context)?;
        walker.variables(&Site::new(scope, &context, Certainty::Sure))?;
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
    // An inventory may also be a list of hosts.
    let inventory =
        |name: &String| if loader.exists(name) { moved_text(name) } else { name.clone() };
    let extra = |vars: &String| match vars.strip_prefix('@') {
        Some(file) => format!("@{}", moved_text(file)),
        None => vars.clone(),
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

/// Each file of this module adds the methods for one kind of reference.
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
    uncopyable: IndexMap<PathBuf, IndexMap<Origin, Error>>,
    /// Variables whose file was not found. That is no error if it is found from elsewhere, such as
    /// a role.
    unread: IndexMap<Origin, Error>,
    /// Variables whose files were all found.
    read: HashSet<Origin>,
    /// The files among which the current task's `first_found` will choose.
    shortlist: IndexSet<PathBuf>,
    /// The folders of the roles whose tasks have been followed.
    roles: HashSet<PathBuf>,
    /// The names of the collections that are copied.
    collections: HashSet<String>,
    /// Every host meets the same templates, so each is parsed once.
    parsed: HashMap<(ArcStr, Form), Rc<References>>,
}

impl<'a> Walker<'a, '_> {
    /// `facts` has what earlier plays have set on each host.
    fn play(&mut self, play: &Play, facts: &mut HashMap<Option<HostId>, Map>) -> Result<()> {
        let body = play.body(self.loader)?;
        let variables = PlayVariables::new(play, &body.roles, prompt_defaults(play), self.loader)?;
        let mut inventory = self.resolver.snapshot().inventory().clone();
        inventory.set_playbook_dir(play.folder());
        self.beside_play(play, &inventory)?;

        let hostless = variables.context(self.resolver, None, Context::default())?;
        let hostless = self.resolver.scope_without_host(&hostless)?;
        let hosts = match play_hosts(play, &hostless, &inventory) {
            // The pattern is given when the playbook is run, so it may name anyone.
            Err(error) if error.missing_variable().is_some() => inventory.hosts().collect(),
            hosts => hosts?,
        };
        let names = host_names(&inventory, hosts.iter().copied());
        let layers = vec![hosts_layer(names.clone(), names.clone(), names)];
        let base = Context { layers, inventory: Some(Arc::new(inventory)), ..Context::default() };
        // A play that has no hosts yet may get some from add_host or group_by.
        let (hosts, certainty) = if hosts.is_empty() {
            (vec![None], Certainty::Possible)
        } else {
            (hosts.into_iter().map(Some).collect(), Certainty::Sure)
        };

        for host in hosts {
            let context = variables.context(self.resolver, host, base.clone())?;
            let mut known = facts.remove(&host).unwrap_or_default();
            known
                .extend(unknown_at_start(play, &scope_of(self.resolver, host, &context)?).cloned());
            let mut visit = Visit { play, host, context, facts: known, including: Vec::new() };
            let site = self.site(&visit, Vec::new(), Vec::new(), certainty)?;
            self.vars_files(&mut visit, &site)?;
            for nodes in body.sections() {
                self.nodes(&mut visit, nodes, certainty)?;
            }
            self.variables(&site)?;
            facts.insert(host, visit.facts);
        }
        self.add_reads(play.origin);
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
