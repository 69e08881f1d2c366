//! One play.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arcstr::ArcStr;

use super::keywords::{self, Keyword, Shape};
use super::role::{Request, Role, RoleReader};
use super::task::{Frame, Node, Task};
use super::tasks::{Included, TaskReader};
use super::{Importer, as_list, as_map, find, folder_of, one_or_many, path_value, variables};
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
pub struct Play {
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
pub struct Body {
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
    /// Each list of tasks in the order that they run, then each list of handlers.
    pub fn sections(&self) -> impl Iterator<Item = &[Node]> {
        [&self.pre_tasks, &self.tasks, &self.post_tasks]
            .into_iter()
            .chain(&self.handlers)
            .map(Vec::as_slice)
    }
}

impl Play {
    pub(super) fn parse(
        written: &Value,
        file: &Path,
        importer: &Importer,
        loader: &Loader,
        extra: &Map,
    ) -> Result<Self> {
        let fields = as_map(written, "a play")?;
        let field = |name| fields.get(name).unwrap_or(&Value::NULL);
        let mut frame = Frame {
            keywords: importer.keywords.clone(),
            files: vec![file.to_owned()],
            ..Frame::default()
        };
        frame.keywords.add(Keyword::Collections, &find::collection_of(file).into())?;
        for (key, value) in fields.iter() {
            use Keyword::{DelegateFacts, DelegateTo, Notify, When};
            match (key.as_str().unwrap_or_default(), Keyword::from_key(key)) {
                (name @ ("gather_facts" | "force_handlers"), _) => {
                    keywords::check(value, name, Shape::Flag)?
                }
                (name @ "gather_timeout", _) => keywords::check(value, name, Shape::Number)?,
                (name, _) if PLAY_KEYWORDS.contains(&name) => {}
                ("user", _) => frame.keywords.add(Keyword::RemoteUser, value)?,
                (_, None | Some(DelegateFacts | DelegateTo | Notify | When)) => {
                    return Err(keywords::unknown(key, "a play", PLAY_KEYWORDS));
                }
                (_, Some(keyword)) => frame.keywords.add(keyword, value)?,
            }
        }
        let patterns = one_or_many(field("hosts"));
        if patterns.is_empty()
            || !patterns.iter().all(|pattern| pattern.as_map().is_none() && python::truthy(pattern))
        {
            let error = Error::syntax("a play needs 'hosts': a pattern or a list of patterns");
            return Err(error.at(field("hosts").origin()).at(written.origin()));
        }
        let imported_vars = importer.vars.iter().filter_map(Value::as_shared_map).cloned();
        let mut play = Self {
            origin: written.origin(),
            written: written.clone(),
            file: file.to_owned(),
            hosts: field("hosts").clone(),
            vars: [variables(field("vars"))?].into_iter().chain(imported_vars).collect(),
            vars_files: one_or_many(field("vars_files")).to_vec(),
            prompts: one_or_many(field("vars_prompt")).to_vec(),
            roles: Vec::new(),
            frame,
            extra_vars: Arc::new(extra.clone()),
            body: OnceLock::new(),
        };
        let known = || play.static_vars(&[], Vec::new(), loader);
        let reader = RoleReader { loader, playbook_dir: play.folder(), known: &known };
        let collections = play.frame.collections();
        let read = |item| reader.read(Request::parse(item)?, &collections, None);
        play.roles = as_list(field("roles"), "'roles'")?.iter().map(read).collect::<Result<_>>()?;
        Ok(play)
    }

    /// Its `name` as written, or else its hosts.
    pub fn name(&self) -> Value {
        self.option("name").cloned().unwrap_or_else(|| match self.hosts.as_list() {
            Some(patterns) => {
                Value::template(patterns.iter().map(Value::to_string).collect::<Vec<_>>().join(","))
            }
            None => self.hosts.clone(),
        })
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
    pub fn find_vars_file(&self, name: &str, loader: &Loader) -> Result<PathBuf> {
        find::file(
            "vars file",
            name,
            &[self.folder().join("vars"), self.folder().to_owned()],
            loader,
        )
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

    /// Reads what a dynamic include names. `args` are the task's arguments, rendered, and `loop_vars` the
    /// variables of the current turn of its loop.
    pub fn include(
        &self,
        task: &Task,
        args: &Map,
        loop_vars: Option<Arc<Map>>,
        loader: &Loader,
    ) -> Result<Included> {
        let include = task
            .include()
            .ok_or_else(|| Error::invalid("this task is not an include").at(task.origin))?;
        let mut reader = TaskReader::new(self, loader);
        let (path, nodes) = reader.include(task, include, args, loop_vars)?;
        Ok(Included { path, nodes, handlers: reader.handlers, roles: reader.roles })
    }

    /// Calls `visit` with each task of `nodes`, and follows each include that needs no rendering once.
    /// `followed` holds the places of those includes. A target that doesn't exist is passed over, as the
    /// run may never reach it.
    pub fn walk(
        &self,
        nodes: &[Node],
        loader: &Loader,
        followed: &mut HashSet<(Origin, Value)>,
        visit: &mut dyn FnMut(&Task) -> Result<()>,
    ) -> Result<()> {
        let mut step = |task: &Arc<Task>| {
            visit(task)?;
            let Some(include) = task.include().filter(|include| !include.is_static) else {
                return Ok(());
            };
            let is_literal = task
                .call
                .args
                .iter()
                .all(|(name, value)| !value.is_pending() || name.as_str() == Some("apply"));
            if !is_literal || !followed.insert((task.origin, include.target.clone())) {
                return Ok(());
            }
            match self.include(task, &task.call.args, None, loader) {
                Ok(included) => [&included.nodes]
                    .into_iter()
                    .chain(&included.handlers)
                    .try_for_each(|nodes| self.walk(nodes, loader, followed, visit)),
                Err(error) if error.kind() == crate::ErrorKind::Io => Ok(()),
                Err(error) => Err(error),
            }
        };
        nodes.iter().try_for_each(|node| node.each_task(&mut step))
    }

    /// The task that gathers facts before the play's own.
    #[cfg(feature = "run")]
    pub(crate) fn gathering_task(&self) -> Result<Task> {
        let options = ["gather_subset", "gather_timeout", "fact_path"];
        let args: Map =
            options.iter().filter_map(|name| Some((*name, self.option(name)?))).collect();
        let mut task = Map::from_iter([
            ("name", Value::from("Gathering Facts")),
            ("gather_facts", args.into()),
        ]);
        task.extend(self.frame.keywords.get(Keyword::Tags).is_none().then_some(("tags", "always")));
        let mut frame = self.frame.clone();
        frame.keywords.remove(Keyword::RunOnce);
        Task::parse(&Value::from(task).at(self.origin), &frame, false)
    }

    /// The full names of the modules that `group/NAME` stands for in `module_defaults`.
    #[cfg(feature = "run")]
    pub(crate) fn action_group(&self, name: &str, loader: &Loader) -> Result<Vec<String>> {
        find::action_group(name, self.folder(), loader)
    }

    /// Its `vars` as layers.
    pub(crate) fn var_layers(&self) -> impl Iterator<Item = Layer> {
        let owner = ArcStr::from(self.name().to_string());
        let filled = self.vars.iter().filter(|vars| !vars.is_empty());
        filled.map(move |vars| Layer::new(Rank::PlayVars, &owner, vars.clone()))
    }

    /// The variables that are known before any host is, for the names of imports and roles.
    pub(super) fn static_vars(
        &self,
        imported: &[Arc<Role>],
        task_layers: Vec<Layer>,
        loader: &Loader,
    ) -> Map {
        let flatten = |layers: &[Layer]| -> Map {
            let mut layers = layers.to_vec();
            layers.sort_by_key(|layer| Dialect::Ansible.height(layer.rank));
            layers.iter().flat_map(|layer| layer.vars.cloned()).collect()
        };
        let mut layers: Vec<_> = self.var_layers().collect();
        layers.push(Layer::new(Rank::Extra, "", self.extra_vars.clone()));
        layers.push(Layer::new(
            Rank::Magic,
            "",
            Map::from_iter([("playbook_dir", path_value(self.folder()))]),
        ));
        self.roles.iter().chain(imported).for_each(|role| role.export(&mut layers));
        for entry in &self.vars_files {
            // A name that needs a host, and any fault in the file, are left for the run to report.
            let names = template::render(loader, &flatten(&layers), entry).unwrap_or_default();
            let file = one_or_many(&names)
                .iter()
                .find_map(|name| self.find_vars_file(name.as_str()?, loader).ok());
            let vars = file.and_then(|file| loader.load_vars(&file).ok());
            layers.extend(vars.map(|vars| Layer::new(Rank::VarsFiles, "", vars)));
        }
        layers.extend(task_layers);
        flatten(&layers)
    }
}
