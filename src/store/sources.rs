//! Reads a project's files into its first snapshot.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Snapshot;
use super::facts::FactsFolder;
use super::play::{PlayContexts, play_named};
use super::snapshot::Setup;
use crate::error::{Cause, Error, Result};
use crate::format;
use crate::inventory::{self, Inventory};
use crate::layer::{Dialect, Layer, Rank};
use crate::merge::{self, Rules};
use crate::playbook::Playbook;
use crate::project::Loader;
use crate::value::{Map, Source, Value};

/// Where a project's variables come from. Relative paths start at the [`Loader`]'s root.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sources {
    /// Files, folders, scripts or `a,b,` host lists. With none, Ansible's settings or else
    /// `./inventory` apply.
    pub inventories: Vec<String>,
    /// Extra variables, each as `k=v`, as inline YAML or JSON, or as `@file`.
    pub extra_vars: Vec<String>,
    /// A KubeKey `kind: Config`.
    pub kubekey_config: Option<PathBuf>,
    /// A playbook: its file, or the full name of one in an installed collection.
    pub playbook: Option<PathBuf>,
    /// Only this play, counted from 1. Without one, a [`Project`](crate::Project) answers for the
    /// whole playbook, and a [`Resolver`](super::Resolver) for the start of a host's first play.
    pub play: Option<usize>,
    /// That play, by its name.
    pub play_name: Option<String>,
    /// Where the playbook's `group_vars` and `host_vars` are. The default is its folder, or else
    /// the root.
    pub playbook_dir: Option<PathBuf>,
    /// A folder with one JSON file of facts per host. The default is Ansible's fact cache.
    pub facts: Option<PathBuf>,
    /// Another state of the project, whose fact cache stands in for this one's if it has any.
    #[doc(hidden)]
    pub fact_cache_of: Option<Arc<Loader>>,
    /// The merge rules. The default is `kkvars.yml`, if it exists.
    pub rules: Option<PathBuf>,
    /// The pattern that narrows a play's hosts.
    pub limit: Option<String>,
    /// The dialect of playbooks, in place of the inventory's. With [`Dialect::KubeKey`], the
    /// templates of merges and of `eval` and `render` are Go's too.
    pub dialect: Option<Dialect>,
}

impl Sources {
    pub(super) fn read(&self, loader: Arc<Loader>) -> Result<Snapshot> {
        let mut project = Setup::new(loader.clone());
        project.dialect = self.dialect;
        if let Some(file) = self.rules_file(&loader) {
            project.settings = loader.load_vars(&file)?.into();
            project.rules = Rules::parse(&project.settings)?;
        }
        project.extra_layers = self.extra_layers(&loader)?;
        project.extra_vars = Arc::new(flattened(&project));
        project.facts = self.facts_folder(&loader)?;
        let file = self.playbook.as_ref().map(|name| Playbook::find(name, &loader)).transpose()?;
        let inventory = Inventory::load_with_extra_vars(
            &self.inventories,
            &self.playbook_folder(file.as_deref(), &loader)?,
            &project.extra_vars,
            &loader,
        )?;
        if let Some(file) = file {
            let playbook = project.load_playbook(&file, &inventory)?;
            let play = match &self.play_name {
                Some(name) => Some(play_named(&playbook, name)?),
                None => self.play,
            };
            project.plays = Some(PlayContexts::new(playbook, play, self.limit.clone())?);
        }
        Ok(Snapshot::new(inventory, project))
    }

    fn facts_folder(&self, loader: &Arc<Loader>) -> Result<Option<FactsFolder>> {
        if let Some(folder) = &self.facts {
            return FactsFolder::named(folder, loader).map(Some);
        }
        if let Some(other) = &self.fact_cache_of
            && let Some(cache) = FactsFolder::cache(other)?
        {
            return Ok(Some(cache));
        }
        FactsFolder::cache(loader)
    }

    fn rules_file(&self, loader: &Loader) -> Option<PathBuf> {
        match &self.rules {
            Some(file) => Some(file.clone()),
            None if loader.exists("kkvars.yml") => Some("kkvars.yml".into()),
            None => None,
        }
    }

    fn extra_layers(&self, loader: &Loader) -> Result<Vec<Layer>> {
        let mut layers = Vec::new();
        if let Some(file) = &self.kubekey_config {
            let config = inventory::load_kubekey_config(file, loader)?;
            layers.push(Layer::new(Rank::Extra, "Config", config));
        }
        for argument in &self.extra_vars {
            layers.push(Layer::new(Rank::Extra, "", extra_vars(argument, loader)?));
        }
        Ok(layers)
    }

    fn playbook_folder(&self, playbook: Option<&Path>, loader: &Loader) -> Result<PathBuf> {
        if let Some(folder) = &self.playbook_dir {
            if !loader.is_dir(folder) {
                return Err(Error::io(folder, "there is no such folder"));
            }
            return Ok(loader.absolute(folder));
        }
        if let Some(folder) = playbook.and_then(Path::parent) {
            return Ok(folder.to_owned());
        }
        Ok(loader.absolute(loader.config().playbook_dir.clone().unwrap_or_default()))
    }
}

fn extra_vars(argument: &str, loader: &Loader) -> Result<Arc<Map>> {
    if let Some(file) = argument.strip_prefix('@') {
        // Most likely whatever should have filled it has failed.
        if loader.load(file).is_ok_and(|document| document.is_null()) {
            let error = Error::invalid("this file of extra variables is empty");
            return Err(error.at(loader.source(file).line(0)).with_cause(Cause::WrongOption));
        }
        return loader.load_vars(file);
    }
    let source = Source::named("--extra-vars");
    let wrong = |what: &str| Error::invalid(what).at(source.line(0)).with_cause(Cause::WrongOption);
    if argument.trim_start().starts_with(['{', '[']) {
        let document = format::parse_data(argument, source, loader.limits())?;
        return document
            .as_shared_map()
            .cloned()
            .ok_or_else(|| wrong("extra variables must be a map"));
    }
    let parsed = format::parse_key_values(argument).map_err(|error| error.at(source.line(0)))?;
    if !parsed.free_form.trim().is_empty() {
        // The text isn't quoted back, since it may be half of a password.
        return Err(wrong("an extra variable has no '='")
            .with_hint("write NAME=VALUE, quote a value with spaces, or put @ before a file"));
    }
    let placed =
        |(name, value): (Value, Value)| (name.at(source.line(0)), value.at(source.line(0)));
    Ok(Arc::new(parsed.pairs.cloned().map(placed).collect()))
}

/// The extra variables as one map, for what is rendered before there is a host.
fn flattened(project: &Setup) -> Map {
    let mut vars = Map::new();
    for (name, later) in project.extra_layers.iter().flat_map(|layer| layer.vars.iter()) {
        let value = match vars.get_key(name) {
            Some(earlier) if project.merges_maps => merge::deep(earlier, later),
            _ => later.clone(),
        };
        vars.insert(name, value);
    }
    vars
}
