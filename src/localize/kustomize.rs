//! Follows the references of a kustomization.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::plan::{Plan, Tree, real, relative, shown};
use super::remote::{Fetcher, GitRoot, web_file};
use super::rewrite::{self, Edit, Place};
use super::specs::{Field, Reference, Specs};
use crate::error::{Error, ErrorKind, Result};
use crate::format::parse_yaml_documents;
use crate::limits::Limit;
use crate::project::{Loader, normalized};
use crate::value::{Source, Value};

pub(super) const FILE_NAMES: [&str; 3] =
    ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// A folder that references are relative to.
pub(super) struct Root {
    tree: Tree,
    folder: PathBuf,
    pub place: PathBuf,
}

impl Root {
    /// As in kustomize, a linked folder's references start from where it really is.
    pub fn new(tree: Tree, folder: &Path) -> Result<Self> {
        let folder = real(folder).or_else(|missing| tree.place_of(folder).and(Err(missing)))?;
        Ok(Self { place: tree.place_of(&folder)?, tree, folder })
    }
}

pub(super) struct Walker<'a, 'p> {
    pub loader: &'a Loader,
    pub specs: &'a Specs,
    pub plan: &'p mut Plan<'a>,
    pub fetcher: Fetcher<'a>,
    /// The roots that led here.
    pub chain: Vec<PathBuf>,
    pub done: HashSet<PathBuf>,
}

impl Walker<'_, '_> {
    /// If the root's resources configure plugins, `user` is the root that runs them.
    pub fn root(&mut self, root: &Root, user: Option<&Root>) -> Result<()> {
        if self.chain.contains(&root.folder) {
            let names: Vec<_> =
                self.chain.iter().chain([&root.folder]).map(|folder| shown(folder)).collect();
            return Err(Error::new(
                ErrorKind::Cycle,
                format!("these roots form a cycle: {}", names.join(" -> ")),
            ));
        }
        self.loader.limits().check(Limit::Nesting, self.chain.len())?;
        if user.is_none() && !self.done.insert(root.place.clone()) {
            return Ok(());
        }
        let files = Vec::from_iter(
            FILE_NAMES.iter().map(|name| root.folder.join(name)).filter(|file| file.is_file()),
        );
        let [file] = files.as_slice() else {
            let count = if files.is_empty() { "no" } else { "more than one" };
            return Err(Error::invalid(format!(
                "{} has {count} kustomization.yaml",
                shown(&root.folder)
            )));
        };
        let place = self.plan.add(&root.tree, file)?;
        self.chain.push(root.folder.clone());
        for document in self.documents(file)?.iter().filter(|document| !document.is_null()) {
            if document.as_map().is_none() {
                return Err(Error::syntax("a kustomization must be a map").at(document.origin()));
            }
            for edit in self.follow_all("Kustomization", document, root, user)? {
                self.plan.edit(place.clone(), edit);
            }
        }
        self.chain.pop();
        Ok(())
    }

    fn documents(&self, file: &Path) -> Result<Vec<Value>> {
        parse_yaml_documents(
            &self.loader.read_text(file)?.data,
            Source::named(file),
            self.loader.limits(),
        )
    }

    fn follow_all(
        &mut self,
        kind: &str,
        document: &Value,
        root: &Root,
        user: Option<&Root>,
    ) -> Result<Vec<Edit>> {
        let fields = self.specs.of_kind(kind, document)?;
        let mut edits = Vec::new();
        for field in fields {
            let (old, origin) = (field.text(), field.value.origin());
            let new = self
                .follow(&field, document, root, user)
                .map_err(|error| error.at(origin).at(document.origin()))?;
            if new != old && !field.value.is_null() {
                edits.push(Edit {
                    origin,
                    place: Place::Field(field.key.into()),
                    old,
                    new,
                    is_needed: true,
                });
            }
        }
        Ok(edits)
    }

    fn plugins(&mut self, documents: &[Value], root: &Root) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for document in documents {
            edits.extend(match document.get("kind").and_then(Value::as_str) {
                Some("List") => self.plugins(
                    document.get("items").and_then(Value::as_list).unwrap_or_default(),
                    root,
                )?,
                Some(kind) => self.follow_all(kind, document, root, None)?,
                None => Vec::new(),
            });
        }
        Ok(edits)
    }

    /// Adds what a field of `document` names to the plan, and gives the text that names it in the copy.
    fn follow(
        &mut self,
        field: &Field,
        document: &Value,
        root: &Root,
        user: Option<&Root>,
    ) -> Result<String> {
        let text = &field.text();
        let inline = || {
            let documents =
                parse_yaml_documents(text, Source::default(), self.loader.limits()).ok();
            documents
                .filter(|documents| documents.iter().any(|document| document.as_map().is_some()))
        };
        match field.spec.reference {
            Reference::KeyedFile => match text.split_once('=').filter(|_| web_file(text).is_none())
            {
                Some((key, path)) => Ok(format!("{key}={}", self.file(path, root, None)?)),
                None => self.file(text, root, None),
            },
            Reference::FileOrInline if inline().is_some() => Ok(text.into()),
            Reference::Plugins => match inline() {
                Some(documents) => rewrite::apply(text, &self.plugins(&documents, root)?),
                None => self.file_or_root(text, root, Some(root)),
            },
            Reference::Root => self.file_or_root(text, root, user),
            Reference::Folder => {
                self.folder(text, root, field.value.is_null() || names_a_repository(document))
            }
            _ => self.file(text, root, None),
        }
    }

    fn file_or_root(&mut self, text: &str, root: &Root, user: Option<&Root>) -> Result<String> {
        let local = normalized(&root.folder.join(text));
        let other = match GitRoot::parse(text).filter(|_| !local.exists()) {
            Some(git) if GitRoot::is_meant_by(text) => self.repository(&git, &root.place)?,
            Some(git) => match web_file(text).map(|(url, _)| self.fetcher.download(&url)) {
                Some(Err(not_a_file)) => {
                    self.repository(&git, &root.place).map_err(|_| not_a_file)?
                }
                _ => return self.file(text, root, user),
            },
            None if local.is_dir() => Root::new(root.tree.clone(), &local)?,
            None => return self.file(text, root, user),
        };
        self.root(&other, user)?;
        let way = relative(&root.place, &other.place);
        // kustomize would fetch a folder that is named like a repository.
        Ok(if GitRoot::parse(&way).is_some() { format!("./{way}") } else { way })
    }

    pub fn repository(&mut self, git: &GitRoot, beside: &Path) -> Result<Root> {
        let source = self.fetcher.check_out(git)?;
        let folder = normalized(&source.join(&git.folder));
        if !folder.is_dir() {
            return Err(Error::new(
                ErrorKind::Io,
                format!("the repository has no folder '{}'", git.folder),
            ));
        }
        Root::new(Tree { source, place: beside.join(&git.place) }, &folder)
    }

    fn file(&mut self, text: &str, root: &Root, user: Option<&Root>) -> Result<String> {
        let (file, place) = match web_file(text) {
            Some((url, place)) => {
                let (file, place) = (self.fetcher.download(&url)?, root.place.join(place));
                self.plan.put(place.clone(), &file)?;
                (file, place)
            }
            None => {
                let file = normalized(&root.folder.join(text));
                if file.is_dir() {
                    return Err(Error::invalid(format!(
                        "'{text}' is a folder, where a file belongs"
                    )));
                }
                (file.clone(), self.plan.add(&root.tree, &file)?)
            }
        };
        if let Some(user) = user {
            for edit in self.plugins(&self.documents(&file)?, user)? {
                self.plan.edit(place.clone(), edit);
            }
        }
        Ok(relative(&root.place, &place))
    }

    fn folder(&mut self, text: &str, root: &Root, may_be_missing: bool) -> Result<String> {
        let folder = normalized(&root.folder.join(text));
        if may_be_missing && !folder.exists() {
            let message = format!(
                "there is no folder {}, so the copy may still need the network",
                shown(&folder)
            );
            self.loader.warn(Error::invalid(message));
            return Ok(text.into());
        }
        if folder.is_file() {
            return Err(Error::invalid(format!("'{text}' is a file, where a folder belongs")));
        }
        Ok(relative(&root.place, &self.plan.add(&root.tree, &folder)?))
    }
}

/// Helm makes the chart home when it pulls a chart.
fn names_a_repository(document: &Value) -> bool {
    ["repo", "chartRepoUrl"].iter().any(|key| document.get(key).is_some())
        || document.children().any(names_a_repository)
}

/// Compares what `kustomize build` makes of the two. False means that it could not be asked.
pub(super) fn verify(original: &Path, copy: &Path, loader: &Loader) -> Result<bool> {
    // Helm stays off: it would download charts into the original.
    let build = |root: &Path| {
        let mut command = loader.command("kustomize")?;
        command
            .args(["build", "--load-restrictor=LoadRestrictionsNone", "--"])
            .arg(root)
            .stdin(Stdio::null());
        match command.output() {
            Ok(output) if output.status.success() => Ok(output.stdout),
            Ok(output) => Err(Error::invalid(String::from_utf8_lossy(&output.stderr).trim())),
            Err(cause) => {
                Err(Error::new(ErrorKind::Io, format!("kustomize can't be run: {cause}")))
            }
        }
    };
    match build(original) {
        Ok(wanted)
            if wanted
                == build(copy)
                    .map_err(|error| error.context("kustomize can't build the copy"))? =>
        {
            Ok(true)
        }
        Ok(_) => Err(Error::invalid("kustomize builds something else from the copy")
            .with_hint("--no-verify keeps it")),
        Err(cause) => {
            loader.warn(cause.context("the copy is not verified"));
            Ok(false)
        }
    }
}
