//! Copying a folder from the controller.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::super::support::shell::Steps;
use super::super::support::status::{FOLDER, Node};
use super::super::support::words::{expanded, operand};
use super::super::support::write::link_steps;
use super::super::support::{Outcome, failure, map};
use super::{Copier, describe};
use crate::error::{Error, Result};
use crate::remote::quote;
use crate::value::Value;

struct Entry {
    path: PathBuf,
    /// Its path below `dest`.
    name: String,
    kind: EntryKind,
}

#[derive(PartialEq)]
enum EntryKind {
    Folder,
    File,
    Link(PathBuf),
}

impl Copier<'_> {
    /// Copies `root` into `dest`, or only what is in it.
    pub(super) fn folder(mut self, root: &Path, content_only: bool) -> Outcome {
        let entries = self.walk(root, content_only)?;
        let mut steps = self.attributes.query();
        steps
            .add(format!("k_d={}", expanded(&self.dest)))
            .must("k_node \"${k_d%/}/\"; k_missing \"$k_p\"");
        for entry in &entries {
            let path = format!("\"${{k_d%/}}\"/{}", quote(&entry.name));
            match entry.kind {
                EntryKind::File => describe(&path, &mut steps),
                _ => drop(steps.must(format!("k_node {path}"))),
            }
        }
        let reply = steps.run(self.task)?;
        self.attributes.learn(&reply)?;
        let (dest, nodes) = (Node::first(&reply)?, Node::all(&reply)?);
        let placed = || entries.iter().zip(nodes.iter().skip(1));

        let mut changed = self.perform(&self.structure(&dest, placed())?)?;
        let mut results = Vec::new();
        for (entry, node) in placed().filter(|(entry, _)| entry.kind == EntryKind::File) {
            let item = self.item(&entry.path, &entry.name)?;
            let result = self.place(&item, node, None, super::Folders::Made)?;
            changed |= result.get("changed").and_then(Value::as_bool).unwrap_or_default();
            results.push(result);
        }
        // As in Ansible, a folder with one file gives that file's result.
        let mut result = results.pop().filter(|_| results.is_empty()).unwrap_or_else(|| {
            let slash = if content_only { "/" } else { "" };
            map! {"dest": &dest.path, "src": format!("{}{slash}", root.components().as_path().display())}
        });
        result.insert("changed", changed);
        Ok(result)
    }

    /// Runs steps unless in check mode, and says whether there were any.
    pub(super) fn perform(&self, steps: &Steps) -> Result<bool> {
        if !steps.is_empty() && !self.task.settings.check {
            steps.run(self.task)?;
        }
        Ok(!steps.is_empty())
    }

    fn walk(&self, root: &Path, content_only: bool) -> Result<Vec<Entry>> {
        self.task.loader.permit_read(root)?;
        let base = root.parent().filter(|_| !content_only).unwrap_or(root);
        let walk = WalkDir::new(root)
            .follow_links(self.options.flag("local_follow", true)?)
            .sort_by_file_name();
        let mut entries = Vec::new();
        for entry in walk.min_depth(content_only.into()) {
            let path = match &entry {
                Ok(entry) => entry.path(),
                // A link that leads nowhere, or back up the tree, stays a link.
                Err(error) => error
                    .path()
                    .filter(|path| path.is_symlink())
                    .ok_or_else(|| Error::io(root, error))?,
            };
            let kind = match entry.as_ref().map(|entry| entry.file_type()) {
                Ok(kind) if kind.is_dir() => EntryKind::Folder,
                Ok(kind) if kind.is_file() => EntryKind::File,
                _ if path.is_symlink() => {
                    EntryKind::Link(path.read_link().map_err(|cause| Error::io(path, cause))?)
                }
                _ => return Err(Error::io(path, "copy takes only files, folders and links")),
            };
            let name = path.strip_prefix(base).ok().and_then(Path::to_str);
            let name = name.ok_or_else(|| Error::io(path, "the name is not UTF-8"))?.to_owned();
            entries.push(Entry { path: path.to_owned(), name, kind });
        }
        Ok(entries)
    }

    /// The steps that make the folders and links.
    fn structure<'e>(
        &self,
        dest: &Node,
        entries: impl Iterator<Item = (&'e Entry, &'e Node)>,
    ) -> Outcome<Steps> {
        // In check mode, an earlier task may have yet to add the owner.
        if self.task.settings.check && dest.status.is_none() {
            return Ok(Steps::new().add(":").clone());
        }
        let attributes = self.folder_attributes();
        let (fresh, mut folders) = (attributes.fresh(FOLDER), Vec::new());
        let mut steps = attributes.make_folders(&dest.records)?;
        for (entry, node) in entries {
            match (&entry.kind, node.resolved(true)) {
                (EntryKind::File, _) => {}
                (EntryKind::Folder, (path, Some(old))) if old.is_folder() => {
                    folders.push((path.into(), old))
                }
                (EntryKind::Folder, (path, Some(_))) => {
                    return Err(failure(format!("{path} exists, and is no folder")));
                }
                (EntryKind::Folder, (path, None)) => {
                    steps.must(format!("mkdir -p {}", operand(path)));
                    folders.push((path.into(), &fresh));
                }
                (EntryKind::Link(target), _) => {
                    if node.link.as_ref().is_none_or(|link| Path::new(&link.target) != target) {
                        let (target, path) = (target.as_os_str().as_bytes(), node.path.as_bytes());
                        steps.append(&link_steps("-s", target, path, node.status.is_some()));
                        attributes.and_mode(None).change(&fresh)?.apply(&operand(path), &mut steps);
                    }
                }
            }
        }
        steps.append(&attributes.apply_all(folders)?);
        Ok(steps)
    }
}
