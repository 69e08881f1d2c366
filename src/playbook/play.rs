//! One play.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arcstr::ArcStr;

use super::frame::Frame;
use super::include::Included;
use super::keywords::{self, Keyword, Shape};
use super::node::Node;
use super::role::Role;
use super::role_reader::{RoleReader, RoleRequest};
use super::syntax::{as_list, as_map, folder_of, variables};
use super::task::Task;
use super::task_reader::TaskReader;
use super::{Importer, find};
use crate::error::{Error, Result};
use crate::layer::{Dialect, Layer, Rank};
use crate::project::Loader;
use crate::template;
use crate::value::{Map, Origin, Value, python};

const PLAY_KEYWORDS: &[&str] = &[
    "name",
    "hosts",
    "vars",
    "vars_files",
    "vars_prompt",
    "roles",
    "pre_tasks",
    "tasks",
    "post_tasks",
    "handlers",
    "gather_facts",
    "gather_subset",
    "gather_timeout",
    "fact_path",
    "force_handlers",
    "max_fail_percentage",
    "serial",
    "strategy",
    "order",
];

/// A play: which hosts, with which variables, roles and tasks.
#[derive(Debug)]
pub(crate) struct Play {
    /// Where it starts.
    pub origin: Origin,
    /// The whole play as written.
    pub written: Value,
    /// The playbook file that holds it.
    pub file: PathBuf,
    /// Its pattern, or a list of patterns.
    pub hosts: Value,
    /// Its `vars`, then those of each `import_playbook` that led to it.
    pub vars: Vec<Arc<Map>>,
    /// Its `vars_files`. Each is a name, or a list of which the first that exists counts.
    pub vars_files: Vec<Value>,
    /// The maps under `vars_prompt`.
    pub prompts: Vec<Value>,
    /// The roles under `roles`.
    pub roles: Vec<Arc<Role>>,
    /// What its tasks inherit.
    pub frame: Frame,
    extra_vars: Arc<Map>,
    body: OnceLock<Result<Body>>,
}

/// A play's tasks, with every import read.
#[derive(Debug)]
pub(crate) struct Body {
    /// Its `pre_tasks`.
    pub pre_tasks: Vec<Node>,
    /// The tasks of its roles, then its `tasks`.
    pub tasks: Vec<Node>,
    /// Its `post_tasks`.
    pub post_tasks: Vec<Node>,
    /// The handlers in the order that they run, one list for each role or play that has some.
    pub handlers: Vec<Vec<Node>>,
    /// The roles that are listed, then those that are imported.
    pub roles: Vec<Arc<Role>>,
}

impl Body {
    /// Each list of tasks, in the order that they run.
    pub fn task_sections(&self) -> impl Iterator<Item = &[Node]> {
        [&self.pre_tasks, &self.tasks, &self.post_tasks].into_iter().map(Vec::as_slice)
    }

    /// Each list of tasks, then each list of handlers.
    pub fn sections(&self) -> impl Iterator<Item = &[Node]> {
        self.task_sections().chain(self.handlers.iter().map(Vec::as_slice))
    }
}

impl Play {
    pub(super) fn parse(
        written: &Value,
        file: &Path,
        importer: &Importer,
        loader: &Loader,
        extra_vars: &Arc<Map>,
    ) -> Result<Self> {
        let fields = as_map(written, "a play")?;
        let field = |name| fields.get(name).unwrap_or(&Value::NULL);
        let frame = play_frame(fields, file, importer)?;
        check_hosts(field("hosts")).map_err(|error| error.at(written.origin()))?;
        let mut vars = vec![variables(field("vars"))?];
        vars.extend_from_slice(&importer.vars);
        let mut play = Self {
            origin: written.origin(),
            written: written.clone(),
            file: file.to_owned(),
            hosts: field("hosts").clone(),
            vars,
            vars_files: field("vars_files").one_or_many().to_vec(),
            prompts: field("vars_prompt").one_or_many().to_vec(),
            roles: Vec::new(),
            frame,
            extra_vars: extra_vars.clone(),
            body: OnceLock::new(),
        };
        play.roles = play.read_roles(field("roles"), loader)?;
        Ok(play)
    }

    /// A play whose tasks have been read, and which keeps its variables among them.
    pub(super) fn with_body(
        written: Value,
        file: &Path,
        hosts: Value,
        frame: Frame,
        body: Body,
    ) -> Self {
        Self {
            origin: written.origin(),
            written,
            file: file.to_owned(),
            hosts,
            vars: Vec::new(),
            vars_files: Vec::new(),
            prompts: Vec::new(),
            roles: body.roles.clone(),
            frame,
            extra_vars: Arc::default(),
            body: OnceLock::from(Ok(body)),
        }
    }

    fn read_roles(&self, written: &Value, loader: &Loader) -> Result<Vec<Arc<Role>>> {
        let static_vars = &|| self.static_vars(&[], Vec::new(), loader);
        let reader = RoleReader { loader, playbook_dir: self.folder(), static_vars };
        let collections = self.frame.collections();
        let mut roles = Vec::new();
        for item in as_list(written, "'roles'")? {
            roles.push(reader.read(RoleRequest::parse(item)?, &collections, None)?);
        }
        Ok(roles)
    }

    /// Its `name` as written, or else its hosts.
    pub fn name(&self) -> Value {
        if let Some(name) = self.option("name") {
            return name.clone();
        }
        let Some(patterns) = self.hosts.as_list() else { return self.hosts.clone() };
        let patterns: Vec<_> = patterns.iter().map(Value::text).collect();
        Value::template(patterns.join(",")).secret_if(self.hosts.holds_secret())
    }

    /// The folder of its file, which is its `playbook_dir`.
    pub fn folder(&self) -> &Path {
        folder_of(&self.file)
    }

    /// One of the keywords that only a play has, such as `serial`, as written.
    pub fn option(&self, name: &str) -> Option<&Value> {
        self.written.get(name).filter(|value| !value.is_null())
    }

    /// The file that a rendered name in `vars_files` means.
    pub fn find_vars_file(&self, name: impl Into<Value>, loader: &Loader) -> Result<PathBuf> {
        let folders = [self.folder().join("vars"), self.folder().to_owned()];
        find::file("vars file", &name.into(), &folders, loader)
    }

    /// Its tasks, which are read on the first call.
    pub fn body(&self, loader: &Loader) -> Result<&Body> {
        self.body.get_or_init(|| self.read_body(loader)).as_ref().map_err(Clone::clone)
    }

    fn read_body(&self, loader: &Loader) -> Result<Body> {
        let field = |name| self.option(name).unwrap_or(&Value::NULL);
        let mut reader = TaskReader::new(self, loader);
        let mut tasks = Vec::new();
        for role in &self.roles {
            tasks.extend(reader.role(role, &self.frame)?);
        }
        let own_handlers = reader.list(field("handlers"), &self.frame, true)?;
        reader.handlers.push(own_handlers);
        let pre_tasks = reader.list(field("pre_tasks"), &self.frame, false)?;
        let post_tasks = reader.list(field("post_tasks"), &self.frame, false)?;
        tasks.extend(reader.list(field("tasks"), &self.frame, false)?);
        let roles = [self.roles.as_slice(), &reader.roles].concat();
        Ok(Body { pre_tasks, tasks, post_tasks, handlers: reader.handlers, roles })
    }

    /// Reads what a dynamic include names. `args` are the task's arguments, rendered, and
    /// `loop_vars` the variables of the current item of its loop.
    pub fn include(
        &self,
        task: &Task,
        args: &Map,
        loop_vars: Option<Arc<Map>>,
        loader: &Loader,
    ) -> Result<Included> {
        let Some(include) = task.include() else {
            return Err(Error::invalid("this task is not an include").at(task.origin));
        };
        let mut reader = TaskReader::new(self, loader);
        let included = reader.include(task, include, args, loop_vars)?;
        Ok(Included { handlers: reader.handlers, roles: reader.roles, ..included })
    }

    /// The task that gathers facts before the play's own.
    pub fn gathering_task(&self) -> Result<Task> {
        let mut args = Map::new();
        for name in ["gather_subset", "gather_timeout", "fact_path"] {
            if let Some(value) = self.option(name) {
                args.insert(name, value);
            }
        }
        let mut task = Map::new();
        task.insert("name", "Gathering Facts");
        task.insert("gather_facts", args);
        if self.frame.keywords.get(Keyword::Tags).is_none() {
            task.insert("tags", "always");
        }
        let mut frame = self.frame.clone();
        frame.keywords.remove(Keyword::RunOnce);
        Task::parse(&Value::from(task).at(self.origin), &frame, false)
    }

    /// The full names of the modules that `group/NAME` stands for in `module_defaults`.
    pub fn action_group(&self, name: &str, loader: &Loader) -> Result<Vec<String>> {
        find::action_group(name, self.folder(), loader)
    }

    /// The name to which ansible-core, or the module's collection, redirects a module.
    pub(crate) fn module_redirect(&self, name: &str, loader: &Loader) -> Result<Option<String>> {
        find::module_redirect(name, self.folder(), loader)
    }

    /// Its `vars` as layers.
    pub fn var_layers(&self) -> impl Iterator<Item = Layer> {
        let owner = ArcStr::from(self.name().shown());
        let filled = self.vars.iter().filter(|vars| !vars.is_empty());
        filled.map(move |vars| Layer::new(Rank::PlayVars, &owner, vars.clone()))
    }

    /// The variables that are known before any host is, for the names of imports and roles.
    pub(super) fn static_vars(
        &self,
        imported_roles: &[Arc<Role>],
        task_layers: Vec<Layer>,
        loader: &Loader,
    ) -> Map {
        let magic = Map::from_iter([("playbook_dir", Value::from(self.folder()))]);
        let mut layers: Vec<_> = self.var_layers().collect();
        layers.push(Layer::new(Rank::Extra, "", self.extra_vars.clone()));
        layers.push(Layer::new(Rank::Magic, "", magic));
        for role in self.roles.iter().chain(imported_roles) {
            role.export(&mut layers);
        }
        for entry in &self.vars_files {
            // A name that needs a host, and any fault in the file, are left for the run to report.
            let found = self.static_vars_file(entry, &flattened(&layers), loader);
            for vars in found.unwrap_or_default() {
                layers.push(Layer::new(Rank::VarsFiles, "", vars));
            }
        }
        layers.extend(task_layers);
        flattened(&layers)
    }

    fn static_vars_file(
        &self,
        entry: &Value,
        known: &Map,
        loader: &Loader,
    ) -> Result<Vec<Arc<Map>>> {
        for name in template::render(loader, known, entry)?.one_or_many() {
            if let Ok(file) = self.find_vars_file(name, loader) {
                return loader.load_play_vars(&file);
            }
        }
        Ok(Vec::new())
    }
}

/// What the tasks of a play with these `fields` inherit.
fn play_frame(fields: &Map, file: &Path, importer: &Importer) -> Result<Frame> {
    use Keyword::{DelegateFacts, DelegateTo, Notify, When};

    let mut frame = Frame::default();
    frame.files.push(file.to_owned());
    frame.keywords.extend(&importer.keywords);
    for (key, value) in fields.iter() {
        let name = key.as_str().unwrap_or_default();
        match (name, Keyword::from_key(key)) {
            ("gather_facts" | "force_handlers", _) => keywords::check(value, name, Shape::Flag)?,
            ("gather_timeout", _) => keywords::check(value, name, Shape::Number)?,
            ("user", _) if fields.contains("remote_user") => {
                let error = Error::syntax("a play takes 'user' or 'remote_user', but not both");
                return Err(error.at(key.origin()));
            }
            ("user", _) => frame.keywords.add(Keyword::RemoteUser, value)?,
            _ if PLAY_KEYWORDS.contains(&name) => {}
            (_, None | Some(DelegateFacts | DelegateTo | Notify | When)) => {
                return Err(keywords::unknown(key, "a play", PLAY_KEYWORDS));
            }
            (_, Some(keyword)) => frame.keywords.add(keyword, value)?,
        }
    }
    Ok(frame)
}

fn check_hosts(hosts: &Value) -> Result<()> {
    let patterns = hosts.one_or_many();
    let is_pattern = |pattern: &Value| pattern.as_map().is_none() && python::truthy(pattern);
    if !patterns.is_empty() && patterns.iter().all(is_pattern) {
        return Ok(());
    }
    Err(Error::syntax("a play needs 'hosts': a pattern or a list of patterns").at(hosts.origin()))
}

/// The winning definition of each variable in `layers`.
fn flattened(layers: &[Layer]) -> Map {
    let mut layers: Vec<_> = layers.iter().collect();
    layers.sort_by_key(|layer| Dialect::Ansible.height(layer.rank));
    layers.iter().flat_map(|layer| layer.vars.cloned()).collect()
}
