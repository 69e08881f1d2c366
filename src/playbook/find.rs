//! Where roles, playbooks and what collections hold are.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::value::{Source, Value};

/// The collection that is ansible-core itself.
const BUILTIN: &str = "ansible.builtin";

/// A role's folder and the names that it goes by.
pub(super) struct FoundRole {
    pub name: String,
    pub path: PathBuf,
    pub collection: Option<String>,
}

/// Looks in `collections`, beside the playbook, along `roles_path`, and in the folder `beside`.
pub(super) fn role(
    name: &Value,
    collections: &[String],
    playbook_dir: &Path,
    beside: Option<&Path>,
    loader: &Loader,
) -> Result<FoundRole> {
    let text = &*name.text();
    if let Some(found) = role_in_collections(text, collections, playbook_dir, loader)? {
        return Ok(found);
    }
    let mut folders = vec![playbook_dir.join("roles")];
    folders.extend_from_slice(&loader.config().roles_path);
    folders.extend(beside.map(Path::to_owned));
    folders.push(playbook_dir.to_owned());
    let expanded = loader.expand_vars(text)?;
    for folder in &folders {
        let path = loader.absolute(folder.join(&expanded));
        if loader.is_dir(&path) {
            return Ok(FoundRole { name: text.to_owned(), path, collection: None });
        }
    }
    // It may be a path from the current folder.
    let path = loader.absolute(expanded);
    if loader.is_dir(&path) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        return Ok(FoundRole { name, path, collection: None });
    }
    Err(not_found("role", name, &folders).suggesting(&name.shown(), role_names(&folders, loader)))
}

fn role_in_collections(
    name: &str,
    collections: &[String],
    playbook_dir: &Path,
    loader: &Loader,
) -> Result<Option<FoundRole>> {
    if name.contains('/') {
        return Ok(None);
    }
    let short_names = collections.iter().map(|collection| (collection.as_str(), name));
    for (collection, role) in split_qualified(name).into_iter().chain(short_names) {
        let Some(root) = collection_root(collection, playbook_dir, loader)? else { continue };
        let path = root.join("roles").join(role.replace('.', "/"));
        if loader.is_dir(&path) {
            let collection = Some(collection.to_owned());
            return Ok(Some(FoundRole { name: role.to_owned(), path, collection }));
        }
    }
    Ok(None)
}

/// What a misspelt role's name may have meant. Most of `folders` need not exist.
fn role_names(folders: &[PathBuf], loader: &Loader) -> Vec<String> {
    let mut names = Vec::new();
    for folder in folders {
        let Ok(entries) = loader.list(folder) else { continue };
        for entry in entries {
            if entry.is_dir() {
                names.push(entry.name().to_string_lossy().into_owned());
            }
        }
    }
    names
}

/// The playbook that `import_playbook` names from `folder`.
pub(super) fn playbook(name: &Value, folder: &Path, loader: &Loader) -> Result<PathBuf> {
    match installed_playbook(name.text().trim(), folder, loader)? {
        Some(path) => Ok(path),
        None => file("playbook", name, &[folder.to_owned()], loader),
    }
}

/// The playbook with this full name in an installed collection.
pub(super) fn installed_playbook(
    name: &str,
    folder: &Path,
    loader: &Loader,
) -> Result<Option<PathBuf>> {
    let Some((collection, playbook)) = split_qualified(name) else { return Ok(None) };
    let Some(root) = collection_root(collection, folder, loader)? else { return Ok(None) };
    let path = |name: &str| root.join("playbooks").join(name.replace('.', "/"));
    let files = match playbook.rsplit_once('.') {
        Some((stem, ending @ ("yml" | "yaml"))) => vec![path(stem).with_extension(ending)],
        _ => vec![path(playbook).with_extension("yml"), path(playbook).with_extension("yaml")],
    };
    Ok(files.into_iter().find(|file| loader.is_file(file)))
}

/// The file `name` in the first of `folders` that holds it. `what` is for the error.
pub(super) fn file(
    what: &str,
    name: &Value,
    folders: &[PathBuf],
    loader: &Loader,
) -> Result<PathBuf> {
    let text = &loader.expand_vars(name.text().trim())?;
    for folder in folders {
        let path = if text.starts_with('~') { PathBuf::from(text) } else { folder.join(text) };
        let path = loader.absolute(path);
        if loader.is_file(&path) {
            if name.holds_secret() {
                loader.source(&path).hide_name();
            }
            return Ok(path);
        }
    }
    Err(not_found(what, name, folders))
}

fn not_found(what: &str, name: &Value, folders: &[PathBuf]) -> Error {
    let mut places = IndexSet::new();
    for folder in folders {
        match Source::named(folder).short_name() {
            Some(place) if !place.is_empty() => places.insert(place),
            _ => places.insert(".".to_owned()),
        };
    }
    let places = Vec::from_iter(places).join(", ");
    Error::new(ErrorKind::Io, format!("the {what} '{}' was not found in {places}", name.shown()))
}

/// The members of a group under `action_groups` in a collection's `meta/runtime.yml`, and of those
/// that it extends.
pub(super) fn action_group(
    name: &str,
    playbook_dir: &Path,
    loader: &Loader,
) -> Result<Vec<String>> {
    // The commonest of ansible-core's own groups are known without it.
    let name = match name {
        "aws" | "docker" | "k8s" if core_runtime(loader)?.is_some() => name,
        "aws" => "amazon.aws.aws",
        "docker" => "community.docker.docker",
        "k8s" => "kubernetes.core.k8s",
        name => name,
    };
    let mut members = Vec::new();
    // It grows while it is read, and holds each group once, so a cycle ends.
    let mut groups = IndexSet::from([qualified(BUILTIN, name)]);
    let mut next = 0;
    while let Some(group) = groups.get_index(next).cloned() {
        next += 1;
        let (collection, short_name) = split_qualified(&group).unwrap_or_default();
        let runtime = runtime_of(collection, playbook_dir, loader)?;
        let Some(entries) = runtime.get("action_groups").and_then(|all| all.get(short_name)) else {
            // A group may extend those of collections that aren't installed.
            if next > 1 {
                continue;
            }
            let message = format!("no installed collection has the group of modules '{name}'");
            return Err(Error::syntax(message));
        };
        for entry in entries.children() {
            if let Some(module) = entry.as_str() {
                members.push(qualified(collection, module));
            } else if let Some(metadata) = entry.get("metadata")
                && let Some(extended) = metadata.get("extend_group")
            {
                for other in extended.one_or_many() {
                    groups.insert(qualified(collection, &other.text()));
                }
            }
        }
    }
    Ok(members)
}

/// A name without a collection is ansible-core's.
pub(super) fn module_redirect(
    name: &str,
    playbook_dir: &Path,
    loader: &Loader,
) -> Result<Option<String>> {
    let (collection, module) = split_qualified(name).unwrap_or((BUILTIN, name));
    let runtime = runtime_of(collection, playbook_dir, loader)?;
    let route = || runtime.get("plugin_routing")?.get("modules")?.get(module)?.get("redirect");
    Ok(route().map(|target| target.text().into_owned()))
}

/// A collection's `meta/runtime.yml`, or null if it has none.
fn runtime_of(collection: &str, playbook_dir: &Path, loader: &Loader) -> Result<Value> {
    let runtime = if collection == BUILTIN {
        core_runtime(loader)?
    } else {
        collection_root(collection, playbook_dir, loader)?.map(|root| root.join("meta/runtime.yml"))
    };
    match runtime {
        Some(file) if loader.is_file(&file) => loader.load(file),
        _ => Ok(Value::NULL),
    }
}

/// The file that is to ansible-core what `meta/runtime.yml` is to a collection.
pub(crate) fn core_runtime(loader: &Loader) -> Result<Option<PathBuf>> {
    if loader.permissions().untrusted {
        return Ok(None);
    }
    let install = loader.ansible_install()?;
    Ok(install.map(|install| install.package.join("config/ansible_builtin_runtime.yml")))
}

/// The collection that a playbook ships in, whose roles and modules it may call by their short
/// names.
pub(super) fn collection_of(playbook: &Path) -> Option<String> {
    let root = playbook.ancestors().find(|folder| folder.ends_with("ansible_collections"))?;
    let parts: Vec<_> = playbook.strip_prefix(root).ok()?.to_str()?.split('/').collect();
    match parts[..] {
        [namespace, name, _, ..] => Some(format!("{namespace}.{name}")),
        _ => None,
    }
}

/// `namespace.collection` and the rest of a fully qualified name.
fn split_qualified(name: &str) -> Option<(&str, &str)> {
    if name.contains('/') {
        return None;
    }
    let (second_dot, _) = name.match_indices('.').nth(1)?;
    Some((&name[..second_dot], &name[second_dot + 1..]))
}

fn qualified(collection: &str, name: &str) -> String {
    match split_qualified(name) {
        Some(_) => name.to_owned(),
        None => format!("{collection}.{name}"),
    }
}

fn collection_root(
    collection: &str,
    playbook_dir: &Path,
    loader: &Loader,
) -> Result<Option<PathBuf>> {
    let Some((namespace, name)) = collection.split_once('.') else { return Ok(None) };
    loader.collection(namespace, name, &[playbook_dir.to_owned()])
}
