//! Follows the references of a kustomization.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use url::Url;

use super::git::GitRoot;
use super::plan::Plan;
use super::remote::{Fetcher, fetched_place, web_url};
use super::rewrite::{self, Edit, EditTarget};
use super::specs::{Field, Reference, Specs};
use super::tree::{Tree, real, relative, shown};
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
        let folder = real(&tree.loader, folder)?;
        Ok(Self { place: tree.place_of(&folder)?, tree, folder })
    }

    fn path_of(&self, reference: &str) -> PathBuf {
        normalized(&self.folder.join(reference))
    }
}

/// Each step that takes a reference adds what it names to the plan, and gives its text in the copy.
///
/// Where resources configure plugins, `plugin_user` is the root that runs those: their own
/// references start from it.
pub(super) struct Walker<'a, 'p> {
    loader: &'a Arc<Loader>,
    specs: &'a Specs,
    plan: &'p mut Plan<'a>,
    fetcher: Fetcher<'a>,
    /// The folders of the roots that led here.
    chain: Vec<PathBuf>,
    /// The places of the roots that have been followed.
    done: HashSet<PathBuf>,
}

impl<'a, 'p> Walker<'a, 'p> {
    pub fn new(
        loader: &'a Arc<Loader>,
        specs: &'a Specs,
        plan: &'p mut Plan<'a>,
        fetcher: Fetcher<'a>,
    ) -> Self {
        Self { loader, specs, plan, fetcher, chain: Vec::new(), done: HashSet::new() }
    }

    pub fn root(&mut self, root: &Root, plugin_user: Option<&Root>) -> Result<()> {
        if self.chain.contains(&root.folder) {
            let cycle = self.chain.iter().chain([&root.folder]);
            let names = Vec::from_iter(cycle.map(|folder| shown(folder))).join(" -> ");
            return Err(Error::new(ErrorKind::Cycle, format!("these roots form a cycle: {names}")));
        }
        self.loader.limits().check(Limit::Nesting, self.chain.len())?;
        if plugin_user.is_none() && !self.done.insert(root.place.clone()) {
            return Ok(());
        }
        let file = self.kustomization_in(&root.folder)?;
        let place = self.plan.add(&root.tree, &file)?;
        self.chain.push(root.folder.clone());
        for document in self.documents(&file)?.iter().filter(|document| !document.is_null()) {
            if document.as_map().is_none() {
                return Err(Error::syntax("a kustomization must be a map").at(document.origin()));
            }
            for edit in self.fields("Kustomization", document, root, plugin_user)? {
                self.plan.edit(place.clone(), edit);
            }
        }
        self.chain.pop();
        Ok(())
    }

    fn kustomization_in(&self, folder: &Path) -> Result<PathBuf> {
        let names = FILE_NAMES.map(|name| folder.join(name));
        let mut files = names.into_iter().filter(|file| self.loader.is_file(file));
        let count = match (files.next(), files.next()) {
            (Some(file), None) => return Ok(file),
            (Some(_), Some(_)) => "more than one",
            (None, _) => "no",
        };
        Err(Error::invalid(format!("{} has {count} kustomization.yaml", shown(folder))))
    }

    fn documents(&self, file: &Path) -> Result<Vec<Value>> {
        let text = self.loader.read_text(file)?.data;
        parse_yaml_documents(&text, Source::named(file), self.loader.limits())
    }

    /// The documents in a field that holds YAML in place of a path.
    fn inline_documents(&self, text: &str) -> Option<Vec<Value>> {
        let documents = parse_yaml_documents(text, Source::default(), self.loader.limits()).ok()?;
        let has_map = documents.iter().any(|document| document.as_map().is_some());
        if has_map { Some(documents) } else { None }
    }

    /// Follows each field of a document, and gives the edits that its copy needs.
    fn fields(
        &mut self,
        kind: &str,
        document: &Value,
        root: &Root,
        plugin_user: Option<&Root>,
    ) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for field in self.specs.of_kind(kind, document)? {
            let (old, origin) = (field.text(), field.value.origin());
            let new = self
                .field(&field, document, root, plugin_user)
                .map_err(|error| error.at(origin).at(document.origin()))?;
            if new != old && !field.value.is_null() {
                let target = EditTarget::Field(field.key.into());
                edits.push(Edit { origin, target, old, new, is_needed: true });
            }
        }
        Ok(edits)
    }

    fn plugins(&mut self, documents: &[Value], root: &Root) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for document in documents {
            match document.get("kind").and_then(Value::as_str) {
                Some("List") => {
                    let items = document.get("items").and_then(Value::as_list).unwrap_or_default();
                    edits.extend(self.plugins(items, root)?);
                }
                Some(kind) => edits.extend(self.fields(kind, document, root, None)?),
                None => {}
            }
        }
        Ok(edits)
    }

    fn field(
        &mut self,
        field: &Field,
        document: &Value,
        root: &Root,
        plugin_user: Option<&Root>,
    ) -> Result<String> {
        let text = &field.text();
        match field.spec.reference {
            Reference::KeyedFile => match text.split_once('=') {
                // The `=` in a URL's query ends no key.
                Some((key, path)) if web_url(text).is_none() => {
                    Ok(format!("{key}={}", self.file(path, root, None)?))
                }
                _ => self.file(text, root, None),
            },
            Reference::FileOrInline if self.inline_documents(text).is_some() => Ok(text.into()),
            Reference::Plugins => match self.inline_documents(text) {
                Some(documents) => rewrite::apply(text, &self.plugins(&documents, root)?),
                None => self.file_or_root(text, root, Some(root)),
            },
            Reference::Root => self.file_or_root(text, root, plugin_user),
            Reference::Folder => self.folder(field, document, root),
            _ => self.file(text, root, None),
        }
    }

    fn file_or_root(
        &mut self,
        text: &str,
        root: &Root,
        plugin_user: Option<&Root>,
    ) -> Result<String> {
        let Some(other) = self.named_root(text, root)? else {
            return self.file(text, root, plugin_user);
        };
        self.root(&other, plugin_user)?;
        let way = relative(&root.place, &other.place);
        // kustomize would fetch a folder that is named like a repository.
        Ok(if GitRoot::parse(&way).is_some() { format!("./{way}") } else { way })
    }

    /// The root that `text` names, or `None` if it names a file.
    fn named_root(&mut self, text: &str, root: &Root) -> Result<Option<Root>> {
        let local = root.path_of(text);
        if self.loader.is_dir(&local) {
            return Root::new(root.tree.clone(), &local).map(Some);
        }
        let git = match GitRoot::parse(text) {
            Some(git) if !self.loader.exists(&local) => git,
            _ => return Ok(None),
        };
        let place = root.place.join(&git.place);
        let Some(url) = web_url(text) else { return self.repository(&git, place).map(Some) };
        // A URL doesn't tell which it is. Like kustomize, try it as a file first.
        let Err(no_file) = self.download_resources(&url) else { return Ok(None) };
        match self.repository(&git, place) {
            Ok(other) => Ok(Some(other)),
            Err(error) if error.kind() == ErrorKind::Refused => Err(error),
            Err(error) => Err(no_file.with_hint(format!("as a repository: {}", error.message()))),
        }
    }

    /// Fails unless there are Kubernetes objects at `url`. A forge has a web page for a repository.
    fn download_resources(&mut self, url: &Url) -> Result<()> {
        let file = self.fetcher.download(url)?;
        let is_object = |document: &Value| document.is_null() || document.get("kind").is_some();
        let holds_objects = match self.documents(&file) {
            Ok(documents) => documents.iter().all(is_object),
            Err(error) if error.kind() == ErrorKind::Limit => true,
            // Go reads some YAML that Python doesn't, so only markup is ruled out.
            Err(_) => !self.loader.read_text(&file)?.data.trim_start().starts_with('<'),
        };
        if !holds_objects {
            return Err(Error::invalid("this URL gives no Kubernetes objects"));
        }
        Ok(())
    }

    /// Fetches a repository, whose top goes to `place`.
    pub fn repository(&mut self, git: &GitRoot, place: PathBuf) -> Result<Root> {
        let source = self.fetcher.check_out(git)?;
        let folder = normalized(&source.join(&git.folder));
        if !self.loader.is_dir(&folder) {
            let message = format!("the repository has no folder '{}'", git.folder);
            return Err(Error::new(ErrorKind::Io, message));
        }
        Root::new(Tree { loader: self.loader.clone(), source, place }, &folder)
    }

    fn file(&mut self, text: &str, root: &Root, plugin_user: Option<&Root>) -> Result<String> {
        let (file, place);
        if let Some(url) = web_url(text) {
            file = self.fetcher.download(&url)?;
            place =
                root.place.join(fetched_place([url.host_str().unwrap_or_default(), url.path()]));
            self.plan.put(place.clone(), &file)?;
        } else {
            file = root.path_of(text);
            self.loader.permit_read(&file)?;
            if self.loader.is_dir(&file) {
                return Err(Error::invalid(format!("'{text}' is a folder, where a file belongs")));
            }
            place = self.plan.add(&root.tree, &file)?;
        }
        if let Some(user) = plugin_user {
            for edit in self.plugins(&self.documents(&file)?, user)? {
                self.plan.edit(place.clone(), edit);
            }
        }
        Ok(relative(&root.place, &place))
    }

    fn folder(&mut self, field: &Field, document: &Value, root: &Root) -> Result<String> {
        let text = field.text();
        let folder = root.path_of(&text);
        self.loader.permit_read(&folder)?;
        if self.loader.is_file(&folder) {
            return Err(Error::invalid(format!("'{text}' is a file, where a folder belongs")));
        }
        let is_missing = !self.loader.exists(&folder);
        if is_missing && !field.is_used {
            return Ok(text);
        }
        if is_missing && (field.value.is_null() || names_a_chart_repository(document)) {
            let name = shown(&folder);
            let message =
                format!("there is no folder {name}, so the copy may still need the network");
            self.loader.warn(Error::invalid(message));
            return Ok(text);
        }
        Ok(relative(&root.place, &self.plan.add(&root.tree, &folder)?))
    }
}

/// Helm makes the chart home when it pulls a chart.
fn names_a_chart_repository(document: &Value) -> bool {
    ["repo", "chartRepoUrl"].iter().any(|key| document.get(key).is_some())
        || document.children().any(names_a_chart_repository)
}

/// Compares what `kustomize build` makes of the two. False means that it could not be asked.
pub(super) fn verify(original: &Path, copy: &Path, loader: &Loader) -> Result<bool> {
    let wanted = match build(original, loader) {
        Ok(objects) => objects,
        Err(cause) => {
            loader.warn(cause.context("the copy is not verified"));
            return Ok(false);
        }
    };
    let got =
        build(copy, loader).map_err(|error| error.context("kustomize can't build the copy"))?;
    if got != wanted {
        let error = Error::invalid("kustomize builds something else from the copy");
        return Err(error.with_hint("--no-verify keeps it"));
    }
    Ok(true)
}

fn build(root: &Path, loader: &Loader) -> Result<Vec<u8>> {
    let mut command = loader.command("kustomize")?;
    // Helm stays off: it would download charts into the original.
    command.args(["build", "--load-restrictor=LoadRestrictionsNone", "--"]).arg(root);
    match command.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(Error::invalid(String::from_utf8_lossy(&output.stderr).trim())),
        Err(cause) => Err(Error::new(ErrorKind::Io, format!("kustomize can't be run: {cause}"))),
    }
}
