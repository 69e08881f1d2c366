//! Copying a folder from the controller.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Copier, Folders, describe};
use crate::error::{Error, Result};
use crate::project::{FileKind, Loader};
use crate::remote::modules::support::shell::Steps;
use crate::remote::modules::support::status::{FOLDER, Node};
use crate::remote::modules::support::words::{expanded, operand};
use crate::remote::modules::support::write::link_steps;
use crate::remote::modules::support::{Outcome, failure, map};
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
        steps.add(format!("k_d={}", expanded(&self.dest)));
        steps.must("k_node \"${k_d%/}/\"; k_missing \"$k_p\"");
        for entry in &entries {
            let path = format!("\"${{k_d%/}}\"/{}", quote(&entry.name));
            if entry.kind == EntryKind::File {
                describe(&path, &mut steps);
            } else {
                steps.must(format!("k_node {path}"));
            }
        }
        let reply = steps.run(self.task)?;
        self.attributes.learn(&reply)?;
        let (dest, nodes) = (Node::first(&reply)?, Node::all(&reply)?);
        // The first node is `dest`, and the others are in the order of the entries.
        let placed: Vec<_> = entries.iter().zip(nodes.iter().skip(1)).collect();

        let structure = self.structure(&dest, &placed)?;
        let mut changed = !structure.is_empty();
        if changed && !self.task.settings.check {
            structure.run(self.task)?;
        }
        let mut results = Vec::new();
        for (entry, node) in placed {
            if entry.kind == EntryKind::File {
                let item = self.item(&entry.path, &entry.name)?;
                let result = self.place(&item, node, None, Folders::Made)?;
                changed |= result.get("changed").and_then(Value::as_bool) == Some(true);
                results.push(result);
            }
        }
        let mut result = match results.as_slice() {
            // As in Ansible, a folder with one file gives that file's result.
            [only] => only.clone(),
            _ => {
                let slash = if content_only { "/" } else { "" };
                let src = format!("{}{slash}", root.components().as_path().display());
                map! {"dest": &dest.path, "src": src}
            }
        };
        result.insert("changed", changed);
        Ok(result)
    }

    /// What to copy, in order of name, each folder before its content.
    fn walk(&self, root: &Path, content_only: bool) -> Result<Vec<Entry>> {
        let mut walk = Walk {
            loader: self.task.loader,
            follows_links: self.options.flag("local_follow", true)?,
            above: Vec::new(),
            entries: Vec::new(),
        };
        if content_only || root.file_name().is_none() {
            walk.enter(root, "")?;
        } else {
            walk.add_folder(root, name_of(root)?)?;
        }
        Ok(walk.entries)
    }

    /// The steps that make the folders and links.
    fn structure(&self, dest: &Node, entries: &[(&Entry, &Node)]) -> Outcome<Steps> {
        // In check mode, an earlier task may have yet to add the owner.
        if self.task.settings.check && dest.status.is_none() {
            return Ok(Steps::placeholder());
        }
        let attributes = self.folder_attributes();
        let fresh = attributes.fresh(FOLDER);
        let mut folders = Vec::new();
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

struct Walk<'a> {
    loader: &'a Loader,
    follows_links: bool,
    /// The real paths of the folders that it is in.
    above: Vec<PathBuf>,
    entries: Vec<Entry>,
}

impl Walk<'_> {
    fn add_folder(&mut self, path: &Path, name: &str) -> Result<()> {
        let kind = EntryKind::Folder;
        self.entries.push(Entry { path: path.to_owned(), name: name.to_owned(), kind });
        self.enter(path, &format!("{name}/"))
    }

    /// Adds what is in `folder`, with `prefix` before each name.
    fn enter(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        self.above.push(self.loader.real_path(folder)?);
        let mut listing = self.loader.list(folder)?;
        listing.sort_by(|a, b| a.name().cmp(b.name()));
        for found in listing {
            let name = format!("{prefix}{}", name_of(&found.path)?);
            let path = found.path;
            if found.is_link
                && !self.follows(&path, found.kind)?
                && let Some(target) = self.loader.read_link(&path)?
            {
                self.entries.push(Entry { path, name, kind: EntryKind::Link(target) });
            } else if found.kind == FileKind::Folder {
                self.add_folder(&path, &name)?;
            } else if found.kind == FileKind::File {
                self.entries.push(Entry { path, name, kind: EntryKind::File });
            } else {
                return Err(Error::io(path, "copy takes only files, folders and links"));
            }
        }
        self.above.pop();
        Ok(())
    }

    /// A link that leads nowhere, or back up the tree, stays a link.
    fn follows(&self, link: &Path, leads_to: FileKind) -> Result<bool> {
        Ok(match leads_to {
            _ if !self.follows_links => false,
            FileKind::File => true,
            FileKind::Folder => !self.above.contains(&self.loader.real_path(link)?),
            FileKind::Link | FileKind::Other => false,
        })
    }
}

fn name_of(path: &Path) -> Result<&str> {
    let name = path.file_name().unwrap_or_default();
    name.to_str().ok_or_else(|| Error::io(path, "the name is not UTF-8"))
}
