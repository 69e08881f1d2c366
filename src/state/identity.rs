//! Which inventory stored layers belong to.

use std::path::Path;
use std::sync::Arc;

use super::backend::failure;
use super::catalog::SHARED_NAME;
use super::paths::ProjectPaths;
use crate::error::{Error, Result};
use crate::inventory;
use crate::project::Loader;
use crate::store::Snapshot;
use crate::value::{Map, Value};

const SETTINGS_FILE: &str = "kkvars.yml";

/// The key there that names inventories.
const NAMES_KEY: &str = "inventory_names";

/// Joins the sources of an inventory that has several.
const AND: &str = " + ";

/// An inventory, as far as the state has to know it to find its layers.
///
/// Its name is the one that [`named`](Self::named) or `kkvars.yml` gives it, or else the path of
/// its sources in the project. One with no sources and no name stands for the only inventory that
/// has layers.
#[derive(Clone, Debug)]
pub struct Identity {
    sources: Vec<String>,
    name: Option<String>,
    listed: Vec<ListedSource>,
    pub(super) loader: Arc<Loader>,
}

/// A source that `kkvars.yml` lists under a name.
#[derive(Clone, Debug)]
struct ListedSource {
    name: String,
    source: String,
}

/// The names that one source may have been stored under. The first is the one it would get now.
type Spellings = Vec<String>;

impl Identity {
    /// The inventory that `sources` make up, which are not read.
    pub fn new(sources: &[String], loader: Arc<Loader>) -> Result<Self> {
        // Not the file of `--rules`, since other rules must not lead to other layers.
        let mut listed = Vec::new();
        if loader.exists(SETTINGS_FILE) {
            listed = listed_sources(&*loader.load_vars(SETTINGS_FILE)?)?;
        }
        Ok(Self { sources: sources.to_vec(), name: None, listed, loader })
    }

    /// The inventory of a store.
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        Self::new(snapshot.inventory().sources(), snapshot.loader().clone())
    }

    /// The same inventory under exactly this name.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Another inventory of the same project, if all its sources are there.
    pub(super) fn sibling(&self, sources: Vec<String>) -> Option<Self> {
        let is_there =
            |source: &String| source.contains(',') || self.loader.absolute(source).exists();
        if sources.is_empty() || !sources.iter().all(is_there) {
            return None;
        }
        Some(Self { sources, name: None, ..self.clone() })
    }

    /// The name among `stored` that is this inventory's, or else the one that it would get.
    pub(super) fn name_among(&self, stored: &[String], paths: &ProjectPaths) -> String {
        let mut sources = Vec::new();
        for source in &self.sources {
            if source.contains(',') && !self.loader.absolute(source).exists() {
                let hosts = source.split(',').map(str::trim).filter(|host| !host.is_empty());
                sources.extend(hosts.map(|host| vec![format!("{host},")]));
            } else {
                sources.push(self.spellings(source, paths));
            }
        }
        let mut parts: Vec<&str> = sources.iter().map(|spellings| spellings[0].as_str()).collect();
        parts.sort_unstable();
        parts.dedup();
        let name = parts.join(AND);
        if stored.contains(&name) {
            return name;
        }
        stored.iter().find(|other| is_made_of(other, &sources)).cloned().unwrap_or(name)
    }

    fn spellings(&self, source: &str, paths: &ProjectPaths) -> Spellings {
        let locate = |source: &str| paths.of_source(&self.loader.absolute(source));
        let path = locate(source);
        let mut spellings = Vec::new();
        let around = self.listed.iter().filter(|listed| path.starts_with(locate(&listed.source)));
        let nearest = around.max_by_key(|listed| locate(&listed.source).components().count());
        if let Some(ListedSource { name, .. }) = nearest {
            spellings.push(name.clone());
            // Layers from before it was named, or moved, are under one of its paths.
            for listed in self.listed.iter().filter(|listed| listed.name == *name) {
                spellings.push(paths.name(&locate(&listed.source)));
            }
        }
        spellings.extend([paths.name(&path), paths.relative(&path), path.display().to_string()]);

        // A folder and the only source in it are the same.
        let is_folder = path.is_dir();
        let folder = if is_folder { &path } else { path.parent().unwrap_or(&path) };
        if let Ok([only]) = inventory::sources_in(folder, &self.loader).as_deref() {
            if is_folder {
                spellings.push(paths.name(only));
            } else if *only == path {
                spellings.push(paths.name(folder));
            }
        }
        spellings
    }

    /// Says so if the layers that the user expects may be under another name.
    fn warn_of_near_misses(&self, name: &str, stored: &[String], paths: &ProjectPaths) {
        let by_sources = self.name_among(&[], paths);
        let is_gone = |part: &str| {
            let is_listed = self.listed.iter().any(|listed| listed.name == part);
            !is_listed && !part.ends_with(',') && !paths.top.join(part).exists()
        };
        for other in stored {
            let may_have_moved = self.name.is_none() && other.split(AND).any(is_gone);
            if may_have_moved || overlap(other, &by_sources) {
                let message = format!(
                    "the layers stored for the inventory '{other}' don't apply to '{name}', \
                     which has none yet"
                );
                self.loader.warn(failure(message).with_hint(format!(
                    "if they are the same, list both under one name in kkvars.yml's {NAMES_KEY}"
                )));
            }
        }
    }
}

/// The name that an inventory's layers are under, or will be. `stored` are the names in use.
pub(super) fn stored_name(
    identity: Option<&Identity>,
    stored: &[String],
    state_file: Option<&Path>,
) -> Result<String> {
    let identity = match identity {
        Some(identity) if identity.name.is_some() || !identity.sources.is_empty() => identity,
        _ => return only_name(stored),
    };
    let paths = ProjectPaths::new(identity.loader.root(), state_file);
    let name = match &identity.name {
        Some(name) => name.clone(),
        None => identity.name_among(stored, &paths),
    };
    if !stored.contains(&name) && name != SHARED_NAME {
        identity.warn_of_near_misses(&name, stored, &paths);
    }
    Ok(name)
}

fn only_name(stored: &[String]) -> Result<String> {
    match stored {
        [] => Ok(SHARED_NAME.to_owned()),
        [only] => Ok(only.clone()),
        several => {
            let message = format!("several inventories have layers: '{}'", several.join("', '"));
            Err(failure(message).with_hint("choose one with -i or --inventory-name"))
        }
    }
}

/// Whether `name` has each of `sources` and nothing else.
fn is_made_of(name: &str, sources: &[Spellings]) -> bool {
    let spells = |spellings: &Spellings, part: &str| spellings.iter().any(|known| known == part);
    name.split(AND).all(|part| sources.iter().any(|spellings| spells(spellings, part)))
        && sources.iter().all(|spellings| name.split(AND).any(|part| spells(spellings, part)))
}

/// Whether one of two inventories is part of the other. Sharing a source is not enough, since
/// environments often have one in common.
pub(super) fn overlap(first: &str, second: &str) -> bool {
    let is_within = |inner: &str, outer: &str| {
        let mut parts = inner.split(AND).map(Path::new);
        parts.all(|part| outer.split(AND).any(|other| part.starts_with(other)))
    };
    is_within(first, second) || is_within(second, first)
}

fn listed_sources(settings: &Map) -> Result<Vec<ListedSource>> {
    let wrong = |value: &Value| {
        Error::invalid(format!("{NAMES_KEY} must map each name to a source or a list of them"))
            .at(value.origin())
            .with_hint("for example, production: [inventories/production, cloud.yml]")
    };
    let names = match settings.get(NAMES_KEY) {
        Some(names) if !names.is_null() => names.as_map().ok_or_else(|| wrong(names))?,
        _ => return Ok(Vec::new()),
    };
    let mut listed: Vec<ListedSource> = Vec::new();
    for (name, sources) in names.iter() {
        let name = name.as_str().ok_or_else(|| wrong(sources))?;
        for item in sources.as_list().unwrap_or(std::slice::from_ref(sources)) {
            let source = item.as_str().ok_or_else(|| wrong(item))?;
            let is_rival = |other: &&ListedSource| other.source == source && other.name != name;
            if let Some(other) = listed.iter().find(is_rival) {
                let message = format!("{source} is named both '{}' and '{name}'", other.name);
                return Err(Error::invalid(message).at(item.origin()));
            }
            listed.push(ListedSource { name: name.to_owned(), source: source.to_owned() });
        }
    }
    Ok(listed)
}
