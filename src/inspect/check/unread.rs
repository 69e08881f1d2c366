//! Files in `group_vars` and `host_vars` that nothing reads.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use walkdir::WalkDir;

use super::later::Later;
use super::{Code, Findings};
use crate::error::{Error, Result};
use crate::store::Snapshot;
use crate::value::Source;

/// Files that nobody expects Ansible to read.
const NOTE_ENDINGS: [&str; 6] = [".example", ".sample", ".dist", ".disabled", ".j2", ".license"];

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Group,
    Host,
}

struct Folder<'s> {
    snapshot: &'s Snapshot,
    later: &'s Later,
    path: &'s Path,
    owner: Owner,
    extensions: &'s [String],
}

pub(super) fn files(snapshot: &Snapshot, later: &Later, findings: &mut Findings) -> Result<()> {
    let (inventory, config) = (snapshot.inventory(), snapshot.loader().config());
    let (extensions, backups) =
        (config.list("YAML_FILENAME_EXTENSIONS"), config.list("INVENTORY_IGNORE_EXTS"));
    let of_groups = inventory.group_vars_folders().map(|path| (path, Owner::Group));
    for (path, owner) in
        of_groups.chain(inventory.host_vars_folders().map(|path| (path, Owner::Host)))
    {
        snapshot.loader().permit_read(path)?;
        let folder = Folder { snapshot, later, path, owner, extensions: &extensions };
        for (name, files) in folder.files_by_owner(&backups) {
            folder
                .problems(&name, &files)?
                .into_iter()
                .for_each(|problem| findings.add(Code::UnreadFile, problem, []));
        }
    }
    Ok(())
}

impl Folder<'_> {
    fn knows(&self, name: &str, owner: Owner) -> bool {
        let inventory = self.snapshot.inventory();
        match owner {
            Owner::Group => inventory.group(name).is_some() || self.later.has_group(name),
            Owner::Host => inventory.host(name).is_some() || self.later.has_host(name),
        }
    }

    fn stem<'n>(&self, file: &'n str) -> Option<&'n str> {
        self.extensions.iter().find_map(|extension| file.strip_suffix(extension.as_str()))
    }

    /// The files that look like variables, under the group or host that they seem to be for.
    fn files_by_owner(&self, backups: &[String]) -> IndexMap<String, Vec<PathBuf>> {
        let mut owners: IndexMap<String, Vec<PathBuf>> = IndexMap::new();
        let follows_links = !self.snapshot.loader().permissions().untrusted;
        let walk = WalkDir::new(self.path)
            .min_depth(1)
            .follow_links(follows_links)
            .sort_by_file_name()
            .into_iter();
        let is_tool_folder = |entry: &walkdir::DirEntry| {
            entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in walk
            .filter_entry(|entry| !is_tool_folder(entry))
            .flatten()
            .filter(|entry| !entry.file_type().is_dir())
        {
            let file = entry.file_name().to_string_lossy();
            let relative =
                entry.path().strip_prefix(self.path).unwrap_or(entry.path()).to_string_lossy();
            let is_note = backups
                .iter()
                .map(String::as_str)
                .chain(NOTE_ENDINGS)
                .any(|ending| file.ends_with(ending))
                || file.starts_with("README")
                || (file.starts_with('.')
                    && (self.stem(&file).is_none()
                        || file.starts_with(".#")
                        || file.starts_with("._")));
            let top = relative.split('/').next().unwrap_or_default();
            let stem = self.stem(top);
            let guesses = [
                stem,
                Some(top),
                self.stem(&relative),
                top.rsplit_once('.')
                    .filter(|_| stem.is_none() && self.owner == Owner::Group)
                    .map(|(stem, _)| stem),
            ];
            let known = guesses.into_iter().flatten().find(|name| self.knows(name, self.owner));
            if !is_note {
                owners
                    .entry(known.or(stem).unwrap_or(top).to_owned())
                    .or_default()
                    .push(entry.path().to_owned());
            }
        }
        owners
    }

    fn problems(&self, name: &str, files: &[PathBuf]) -> Result<Vec<Error>> {
        let at = |file: &Path| Source::named(file).line(0);
        if !self.knows(name, self.owner) {
            let problem = self.unknown(name);
            return Ok(files.iter().map(|file| problem.clone().at(at(file))).collect());
        }
        let read = self.snapshot.loader().vars_files(self.path, name)?;
        let top = |file: &Path| {
            file.strip_prefix(self.path)
                .ok()?
                .iter()
                .next()
                .map(|top| top.to_string_lossy().into_owned())
        };
        let problem = |file: &PathBuf| {
            let own = top(file).filter(|own| own == name || self.stem(own) == Some(name));
            let message = match read.first().and_then(|first| top(first)) {
                Some(other) if own.is_some_and(|own| own != other) => {
                    format!("'{other}' beside it is read instead")
                }
                _ if file
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) =>
                {
                    "its name starts with a dot".into()
                }
                _ => format!(
                    "a file must end in {} or have no extension, and a subfolder must have none",
                    self.extensions.join(", ")
                ),
            };
            Error::invalid(format!("this file is never read: {message}")).at(at(file))
        };
        Ok(files.iter().filter(|file| !read.contains(file)).map(problem).collect())
    }

    fn unknown(&self, name: &str) -> Error {
        let inventory = self.snapshot.inventory();
        let unknown =
            |kind| Error::invalid(format!("this file is never read: there is no {kind} '{name}'"));
        match self.owner {
            Owner::Group if inventory.host(name).is_some() => {
                unknown("group").with_hint("a host's file goes in host_vars")
            }
            Owner::Host if inventory.group(name).is_some() => {
                unknown("host").with_hint("a group's file goes in group_vars")
            }
            Owner::Group => {
                unknown("group").suggesting(name, inventory.groups().map(|group| group.name()))
            }
            Owner::Host => {
                let names = || inventory.hosts().map(|host| inventory.name(host));
                match names()
                    .find(|full| full.strip_prefix(name).is_some_and(|rest| rest.starts_with('.')))
                {
                    Some(full) => unknown("host").with_hint(format!("did you mean '{full}'?")),
                    None => unknown("host").suggesting(name, names()),
                }
            }
        }
    }
}
