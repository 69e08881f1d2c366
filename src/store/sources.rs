//! Reads a project's files into its first snapshot.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Snapshot;
use super::facts::FactsFolder;
use super::play::PlayContexts;
use super::snapshot::Setup;
use crate::error::{Error, Result};
use crate::format;
use crate::inventory::{self, Inventory};
use crate::layer::{Layer, Rank};
use crate::merge::{self, Rules};
use crate::playbook::Playbook;
use crate::project::Loader;
use crate::value::{Map, Source, Value};

/// Where a project's variables come from. Relative paths start at the [`Loader`]'s root.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sources {
    /// Files, folders, scripts or `a,b,` host lists. With none, Ansible's settings or else `./inventory` apply.
    pub inventories: Vec<String>,
    /// Extra variables, each as `k=v`, as inline YAML or JSON, or as `@file`.
    pub extra_vars: Vec<String>,
    /// A KubeKey `kind: Config`.
    pub kubekey_config: Option<PathBuf>,
    /// A playbook, so that hosts resolve as a task of one of its plays would.
    pub playbook: Option<PathBuf>,
    /// That play, counted from 1. The default is the first that targets the host.
    pub play: Option<usize>,
    /// Where the playbook's `group_vars` and `host_vars` are. The default is its folder, or else the root.
    pub playbook_dir: Option<PathBuf>,
    /// A folder with one JSON file of facts per host.
    pub facts: Option<PathBuf>,
    /// The merge rules. The default is `kkvars.yml`, if it exists.
    pub rules: Option<PathBuf>,
    /// The pattern that narrows a play's hosts.
    pub limit: Option<String>,
}

impl Sources {
    pub(super) fn read(&self, loader: Arc<Loader>) -> Result<Snapshot> {
        let mut project = Setup::new(loader.clone());
        if let Some(file) = self
            .rules
            .clone()
            .or_else(|| Some(loader.absolute("kkvars.yml")).filter(|file| file.exists()))
        {
            project.settings = loader.load_vars(&file)?.into();
            project.rules = Rules::parse(&project.settings)?;
        }
        if let Some(file) = &self.kubekey_config {
            project.extra_layers.push(Layer::new(
                Rank::Extra,
                "Config",
                inventory::load_kubekey_config(file, &loader)?,
            ));
        }
        for argument in &self.extra_vars {
            project.extra_layers.push(Layer::new(Rank::Extra, "", extra_vars(argument, &loader)?));
        }
        project.extra_vars = Arc::new(flattened(&project));
        project.facts =
            self.facts.as_ref().map(|folder| FactsFolder::list(folder, &loader)).transpose()?;

        let playbook = self.playbook.as_ref().map(|file| loader.absolute(file));
        let playbook_dir = match &self.playbook_dir {
            Some(folder) if !loader.absolute(folder).is_dir() => {
                return Err(Error::io(folder, "there is no such folder"));
            }
            Some(folder) => loader.absolute(folder),
            None => match playbook.as_deref().and_then(Path::parent) {
                Some(folder) => folder.to_owned(),
                None => {
                    loader.absolute(loader.config().paths("PLAYBOOK_DIR").pop().unwrap_or_default())
                }
            },
        };
        let inventory = Inventory::load_with_extra_vars(
            &self.inventories,
            &playbook_dir,
            &project.extra_vars,
            &loader,
        )?;
        if let Some(file) = playbook {
            let playbook = Playbook::load(&file, &loader, &project.extra_vars)?;
            project.plays = Some(PlayContexts::new(playbook, self.play, self.limit.clone())?);
        }
        Ok(Snapshot::new(inventory, project))
    }
}

fn extra_vars(argument: &str, loader: &Loader) -> Result<Arc<Map>> {
    if let Some(file) = argument.strip_prefix('@') {
        return loader.load_vars(file);
    }
    let source = Source::named("--extra-vars");
    let wrong = |what: &str| Error::invalid(what).at(source.line(0));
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
    for (name, value) in project.extra_layers.iter().flat_map(|layer| layer.vars.iter()) {
        let earlier = vars.get_key(name).filter(|_| project.merges_maps);
        vars.insert(
            name,
            earlier.map_or_else(|| value.clone(), |earlier| merge::deep(earlier, value)),
        );
    }
    vars
}
