//! Follows the references of a playbook and its inventory.
//!
//! It is a visitor of [`flow::walk`], in every branch. The loader notes every file that is read
//! meanwhile, so the search for a file is the same as in a run.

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
use crate::flow::{self, Certainty, WalkOptions};
use crate::inventory::HostId;
use crate::playbook::Role;
use crate::project::Loader;
use crate::store::{Context, Snapshot, Sources, Store};
use crate::template::{Form, References};
use crate::value::{Map, Origin};
use site::Site;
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
    let mut collector =
        Collector { loader, specs: &specs, tree, ignored, plan, notes: Notes::default() };

    let playbook = snapshot.playbook().ok_or_else(|| Error::invalid("there is no playbook"))?;
    if playbook.is_kubekey() {
        let error = Error::unsupported("localize doesn't copy playbooks in KubeKey's dialect");
        return Err(error.with_hint("for an Ansible playbook, add --dialect ansible"));
    }
    collector.project(sources, snapshot.inventory(), playbook)?;
    for play in playbook.plays() {
        collector.play(play, snapshot.inventory())?;
    }
    let options = WalkOptions {
        tags: vec!["all".into(), "never".into()],
        every_branch: true,
        for_copy: true,
        ..WalkOptions::default()
    };
    flow::walk(&snapshot, playbook, &options, &mut collector)?;

    // Other hosts' variables can be read through hostvars. A result that one host takes from
    // another reads no file.
    let resolver = snapshot.resolver().without_sharing();
    let search_path = vec![snapshot.inventory().playbook_dir().into()];
    let context = Context { search_path, ..Context::default() };
    for host in snapshot.inventory().hosts() {
        collector.variables(&Site::new(resolver.scope_in(host, &context)?, Certainty::Will))?;
    }
    collector.finish()?;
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
        dialect: sources.dialect,
        ..Sources::default()
    }
}

/// Each file of this module adds the methods for one kind of reference.
struct Collector<'a, 'p> {
    loader: &'a Loader,
    specs: &'a Specs,
    tree: &'a Tree,
    ignored: &'a [Origin],
    plan: &'a mut Plan<'p>,
    notes: Notes,
}

/// What has been learnt so far.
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
    /// By a host and a role's address. Holding the role keeps that address its own.
    entered_roles: HashMap<(HostId, usize), Arc<Role>>,
    /// The files and roles that merely fit the name of an include.
    guessed: HashSet<PathBuf>,
    /// The hosts that have just run `include_vars`, with that task's search path.
    included_vars: HashMap<HostId, Vec<PathBuf>>,
    /// The names of the collections that are copied.
    collections: HashSet<String>,
    /// The variables of each layer that may read files, by the address of the map that it holds.
    readers: HashMap<usize, (Arc<Map>, Vec<ArcStr>)>,
    /// Every host meets the same templates, so each is parsed once.
    parsed: HashMap<(ArcStr, Form), Rc<References>>,
}
