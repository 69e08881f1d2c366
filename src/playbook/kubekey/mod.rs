//! Reads a KubeKey project into the same plays, roles and tasks as an Ansible one.
//!
//! Everything is read before the run, and an include is replaced by its tasks. Variables have no
//! scope, so each `vars` and each role's defaults becomes a step of its own, at the place where
//! KubeKey writes them: a task that [`defines`](Task::defines) them and calls no module.

pub(crate) mod documents;
mod keywords;
mod roles;
mod tasks;

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use self::documents::{as_text, not_found, variables};
use self::keywords::{IMPORT, PLAY, inner_frame, is_on};
use super::syntax::{as_list, as_map, cycle, folder_of, wrong_type};
use super::{Body, Frame, Import, Keyword, Play, Playbook, Task};
use crate::error::{Error, Result};
use crate::layer::{Dialect, Layer, Rank};
use crate::limits::Limit;
use crate::project::{Loader, normalized};
use crate::template;
use crate::value::{Map, Value};

/// What reading one task or role counts for under the work limit. Each use of an include or of a
/// dependency is read anew, so a few small files could make millions.
const WORK_OF_TASK: usize = 200;

impl Playbook {
    /// Reads a KubeKey playbook with all its roles. `config` is the Config's `spec`.
    pub(crate) fn load_kubekey(path: &Path, loader: &Loader, config: &Map) -> Result<Self> {
        let file = loader.absolute(path);
        let mut reader = Reader {
            loader,
            config,
            root: project_root(&file).to_owned(),
            playbook: Self { path: file.clone(), ..Self::default() },
            documents: HashMap::default(),
            idle_keywords: Vec::new(),
            work: 0,
        };
        let entries = reader.entries(&file)?;
        for entry in reader.with_additions(entries)? {
            reader.entry(&entry, std::slice::from_ref(&file))?;
        }
        let Reader { mut playbook, mut idle_keywords, .. } = reader;
        let mut seen = HashSet::default();
        idle_keywords.retain(|idle| seen.insert((idle.origin(), idle.message().to_owned())));
        playbook.idle_keywords = idle_keywords;
        playbook.dialect = Dialect::KubeKey;
        Ok(playbook)
    }
}

impl Play {
    /// The task that gathers facts before a KubeKey play's own, if it asks for them.
    pub fn kubekey_gathering_task(&self) -> Option<Task> {
        self.option("gather_facts")?;
        Some(tasks::gathering(self.origin, &self.frame))
    }
}

impl Frame {
    /// The folder of the task's role, or else of its playbook. It has the only `files`, `templates`
    /// and `vars` that a KubeKey task looks in.
    pub fn kubekey_home(&self) -> &Path {
        match (self.role(), self.files.first()) {
            (Some(role), _) => &role.path,
            (None, Some(playbook)) => folder_of(playbook),
            (None, None) => Path::new(""),
        }
    }
}

/// The playbook's folder, or the one above if that is named `playbooks`.
pub(crate) fn project_root(playbook: &Path) -> &Path {
    let folder = folder_of(playbook);
    if folder.ends_with("playbooks") { folder_of(folder) } else { folder }
}

pub(crate) fn is_yaml_name(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
}

/// `name` in `folder`, even if it starts with a slash.
fn under(folder: &Path, name: &Value) -> PathBuf {
    normalized(&folder.join(name.text().trim_start_matches('/')))
}

struct Reader<'a> {
    loader: &'a Loader,
    config: &'a Map,
    root: PathBuf,
    playbook: Playbook,
    documents: HashMap<PathBuf, Value>,
    idle_keywords: Vec<Error>,
    work: usize,
}

impl Reader<'_> {
    fn load(&mut self, file: &Path) -> Result<Value> {
        if let Some(known) = self.documents.get(file) {
            return Ok(known.clone());
        }
        let document = documents::load(file, self.loader)?;
        self.documents.insert(file.to_owned(), document.clone());
        Ok(document)
    }

    fn first_file(&self, paths: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
        paths.into_iter().find(|path| self.loader.is_file(path))
    }

    fn count(&mut self, written: &Value) -> Result<()> {
        self.work += WORK_OF_TASK;
        self.loader.limits().check(Limit::Work, self.work).map_err(|past| past.at(written.origin()))
    }

    /// A name that is needed before any host is known.
    fn rendered_from_config(&self, written: &Value, what: &str) -> Result<Value> {
        template::print_go(self.loader, self.config, &as_text(written, what)?)
            .map_err(|error| error.with_hint(format!("{what} sees only the Config")))
    }

    fn entries(&mut self, file: &Path) -> Result<Vec<Value>> {
        Ok(as_list(&self.load(file)?, "a playbook")?.to_vec())
    }

    /// The top playbook's entries, among the imports that the Config's `playbooks` adds.
    fn with_additions(&self, entries: Vec<Value>) -> Result<Vec<Value>> {
        let mut ordered = Vec::new();
        let additions = self.config.get("playbooks").unwrap_or(&Value::NULL);
        for addition in as_list(additions, "the Config's 'playbooks'")? {
            let fields = as_map(addition, "an item of the Config's 'playbooks'")?;
            let order: f64 = match fields.get("order") {
                Some(order) => {
                    order.text().parse().map_err(|_| wrong_type(order, "'order'", "a number"))?
                }
                None => 0.0,
            };
            if let Some(path) = fields.get("path").filter(|path| !path.is_null()) {
                let path = Value::template(path.text().as_ref()).at(path.origin());
                ordered.push((order, Value::from(Map::from_iter([("import_playbook", path)]))));
            }
        }
        ordered.extend((1_u32..).map(f64::from).zip(entries));
        // The sort is stable, so an addition comes before an entry of equal order.
        ordered.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        Ok(ordered.into_iter().map(|(_, entry)| entry).collect())
    }

    /// Reads an entry of the last of `files`, which the others import.
    fn entry(&mut self, entry: &Value, files: &[PathBuf]) -> Result<()> {
        self.count(entry)?;
        let fields = as_map(entry, "a play")?;
        let file = &files[files.len() - 1];
        let Some(written) = fields.get("import_playbook") else {
            let play = self.play(entry, fields, file)?;
            self.playbook.plays.push(play);
            return Ok(());
        };
        IMPORT.effective(fields, &mut self.idle_keywords);
        let name = self.rendered_from_config(written, "import_playbook")?;
        if name.text().trim().is_empty() {
            return Ok(());
        }
        let beside = folder_of(file);
        let folders = [beside.to_owned(), beside.join("playbooks"), self.root.join("playbooks")];
        let Some(path) = self.first_file(folders.iter().map(|folder| under(folder, &name))) else {
            return Err(not_found("playbook", &name, "beside this one, or in 'playbooks'"));
        };
        if files.contains(&path) {
            return Err(cycle("playbooks", files, &path).at(written.origin()));
        }
        self.playbook.imports.push(Import { name: written.clone(), path: path.clone() });
        let chain = [files, std::slice::from_ref(&path)].concat();
        for entry in self.entries(&path)? {
            stacker::maybe_grow(256 << 10, 2 << 20, || self.entry(&entry, &chain))?;
        }
        Ok(())
    }

    fn play(&mut self, entry: &Value, written: &Map, file: &Path) -> Result<Play> {
        let mut fields = PLAY.effective(written, &mut self.idle_keywords);
        if !is_on(&fields, "gather_facts")? {
            fields.remove("gather_facts");
        }
        if let Some(name) = fields.get("name") {
            fields.insert("name", as_text(name, "'name'")?.into_plain());
        }
        let top =
            Frame { files: vec![file.to_owned()], dialect: Dialect::KubeKey, ..Frame::default() };
        let play_frame = inner_frame(&top, &fields)?;
        // A play's `run_once` chooses its hosts, and is nothing to its tasks.
        let mut frame = play_frame.clone();
        frame.keywords.remove(Keyword::RunOnce);

        let layers = self.play_variables(&fields, file)?;
        let mut pre_tasks =
            Vec::from_iter(tasks::definitions("the play's vars", entry.origin(), &frame, layers));
        pre_tasks.extend(self.list(fields.get("pre_tasks"), &frame)?);
        let (mut roles, mut tasks) = (Vec::new(), Vec::new());
        for entry in as_list(fields.get("roles").unwrap_or(&Value::NULL), "'roles'")? {
            let (role, node) = self.role(entry, &frame, &[])?;
            roles.push(role);
            tasks.push(node);
        }
        tasks.extend(self.list(fields.get("tasks"), &frame)?);
        let post_tasks = self.list(fields.get("post_tasks"), &frame)?;

        let hosts = self.hosts(fields.get("hosts").unwrap_or(&Value::NULL));
        let hosts = hosts.map_err(|error| error.at(entry.origin()))?;
        let body = Body { pre_tasks, tasks, post_tasks, handlers: Vec::new(), roles };
        Ok(Play::with_body(Value::from(fields).at(entry.origin()), file, hosts, play_frame, body))
    }

    fn hosts(&self, written: &Value) -> Result<Value> {
        if written.one_or_many().is_empty() {
            return Err(Error::syntax("a play needs 'hosts': a name or a list of names"));
        }
        let names = written.one_or_many().iter();
        let names = names.map(|name| self.rendered_from_config(name, "'hosts'"));
        Ok(names.collect::<Result<Value>>()?.at(written.origin()))
    }

    fn play_variables(&mut self, fields: &Map, file: &Path) -> Result<Vec<Layer>> {
        let field = |name| fields.get(name).unwrap_or(&Value::NULL);
        let mut layers = vec![Layer::new(Rank::PlayVars, "", variables(field("vars"))?)];
        for written in as_list(field("vars_files"), "'vars_files'")? {
            let name = self.rendered_from_config(written, "an item of 'vars_files'")?;
            let Some(path) = self.first_file([under(folder_of(file), &name)]) else {
                return Err(not_found("file of variables", &name, "beside the playbook"));
            };
            layers.push(Layer::new(Rank::VarsFiles, name.shown(), variables(&self.load(&path)?)?));
        }
        Ok(layers)
    }
}
