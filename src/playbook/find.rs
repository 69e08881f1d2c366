//! Where roles and imported playbooks are.

use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::value::Source;

/// A role's folder and the names that it goes by.
pub(super) struct FoundRole {
    pub name: String,
    pub path: PathBuf,
    pub collection: Option<String>,
}

/// Looks in `collections`, then beside the playbook, along `roles_path`, and beside the role that needs it.
pub(super) fn role(
    name: &str,
    collections: &[String],
    playbook_dir: &Path,
    beside: Option<&Path>,
    loader: &Loader,
) -> Result<FoundRole> {
    let qualified = split_qualified(name).into_iter();
    for (collection, role) in
        qualified.chain(collections.iter().map(|collection| (collection.as_str(), name)))
    {
        let path = in_collection(collection, playbook_dir, loader)
            .map(|root| root.join("roles").join(role.replace('.', "/")));
        if let Some(path) = path.filter(|path| path.is_dir() && !name.contains('/')) {
            return Ok(FoundRole {
                name: role.to_owned(),
                path,
                collection: Some(collection.to_owned()),
            });
        }
    }
    let mut folders = vec![playbook_dir.join("roles")];
    folders.extend(loader.config().paths("DEFAULT_ROLES_PATH"));
    folders.extend(beside.map(Path::to_owned));
    folders.push(playbook_dir.to_owned());
    if let Some(path) =
        folders.iter().map(|folder| loader.absolute(folder.join(name))).find(|path| path.is_dir())
    {
        return Ok(FoundRole { name: name.to_owned(), path, collection: None });
    }
    let path = loader.absolute(name);
    if path.is_dir() {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        return Ok(FoundRole { name, path, collection: None });
    }
    let entries = folders.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let known = entries
        .filter(|entry| entry.path().is_dir())
        .filter_map(|entry| entry.file_name().into_string().ok());
    Err(not_found("role", name, &folders).suggesting(name, known))
}

pub(super) fn playbook(name: &str, folder: &Path, loader: &Loader) -> Result<PathBuf> {
    let installed = split_qualified(name).and_then(|(collection, playbook)| {
        let stem = in_collection(collection, folder, loader)?
            .join("playbooks")
            .join(playbook.replace('.', "/"));
        ["yml", "yaml"]
            .iter()
            .map(|extension| stem.with_extension(extension))
            .find(|file| file.is_file())
    });
    installed.map_or_else(|| file("playbook", name, &[folder.to_owned()], loader), Ok)
}

/// The members of a group under `action_groups` in a collection's `meta/runtime.yml`, and of those it extends.
#[cfg(feature = "run")]
pub(super) fn action_group(
    name: &str,
    playbook_dir: &Path,
    loader: &Loader,
) -> Result<Vec<String>> {
    let full_name = match name {
        "aws" => "amazon.aws.aws",
        "docker" => "community.docker.docker",
        "k8s" => "kubernetes.core.k8s",
        name => name,
    };
    let mut groups = indexmap::IndexSet::from([full_name.to_owned()]);
    let (mut members, mut read) = (Vec::new(), 0);
    while let Some(group) = groups.get_index(read).cloned() {
        read += 1;
        let unknown =
            || Error::syntax(format!("no installed collection has the group of modules '{group}'"));
        let (collection, short) = split_qualified(&group).ok_or_else(unknown)?;
        let root = in_collection(collection, playbook_dir, loader).ok_or_else(unknown)?;
        let runtime = loader.load(root.join("meta/runtime.yml"))?;
        let entries = runtime
            .get("action_groups")
            .and_then(|groups| groups.get(short))
            .ok_or_else(unknown)?;
        let qualified = |name: &str| {
            split_qualified(name).map_or_else(|| format!("{collection}.{name}"), |_| name.into())
        };
        for entry in entries.children() {
            members.extend(entry.as_str().map(qualified));
            let extended = entry.get("metadata").and_then(|metadata| metadata.get("extend_group"));
            groups.extend(
                extended
                    .into_iter()
                    .flat_map(super::one_or_many)
                    .filter_map(|name| name.as_str().map(qualified)),
            );
        }
    }
    Ok(members)
}

/// The first of `folders` that holds the file `name`.
pub(super) fn file(
    what: &str,
    name: &str,
    folders: &[PathBuf],
    loader: &Loader,
) -> Result<PathBuf> {
    let place = |folder: &PathBuf| {
        loader.absolute(if name.starts_with('~') { name.into() } else { folder.join(name) })
    };
    folders
        .iter()
        .map(place)
        .find(|file| file.is_file())
        .ok_or_else(|| not_found(what, name, folders))
}

fn not_found(what: &str, name: &str, folders: &[PathBuf]) -> Error {
    let mut places = indexmap::IndexSet::new();
    places.extend(folders.iter().filter_map(|folder| Source::named(folder).short_name()));
    let places: Vec<_> =
        places.iter().map(|place| if place.is_empty() { "." } else { place }).collect();
    Error::new(ErrorKind::Io, format!("the {what} '{name}' was not found in {}", places.join(", ")))
}

/// The collection that a playbook ships in, whose roles and modules it may call by their short names.
pub(super) fn collection_of(playbook: &Path) -> Option<String> {
    let root = playbook.ancestors().find(|folder| folder.ends_with("ansible_collections"))?;
    match playbook.strip_prefix(root).ok()?.to_str()?.split('/').collect::<Vec<_>>()[..] {
        [namespace, name, _, ..] => Some(format!("{namespace}.{name}")),
        _ => None,
    }
}

/// `namespace.collection` and the rest of a fully qualified name.
fn split_qualified(name: &str) -> Option<(&str, &str)> {
    let (at, _) = name.match_indices('.').nth(1).filter(|_| !name.contains('/'))?;
    Some((name.get(..at)?, name.get(at + 1..)?))
}

fn in_collection(collection: &str, playbook_dir: &Path, loader: &Loader) -> Option<PathBuf> {
    let (namespace, name) = collection.split_once('.')?;
    loader.collection(namespace, name, &[playbook_dir.to_owned()]).ok().flatten()
}
