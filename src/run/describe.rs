//! A run's flags, plays and tasks as Python plugins are told of them, through `playbooks.py`.
//! Everything here is masked.

use std::path::Path;

use super::Runner;
use super::task_run::{TaskRun, shown_name};
use crate::playbook::{IncludeKind, Keyword, Play, Task};
use crate::value::{Map, Origin, Value, python};

/// The keywords that a plugin sees as they are written, if the task has them.
const WRITTEN_KEYWORDS: [Keyword; 7] = [
    Keyword::Become,
    Keyword::BecomeUser,
    Keyword::Connection,
    Keyword::DelegateFacts,
    Keyword::DelegateTo,
    Keyword::IgnoreErrors,
    Keyword::RunOnce,
];

/// A play or a task. `keywords` become the attributes of Ansible's object.
pub(super) struct Description {
    fields: Map,
    pub keywords: Map,
}

impl From<Description> for Value {
    fn from(Description { mut fields, keywords }: Description) -> Self {
        fields.insert("keywords", keywords);
        fields.into()
    }
}

impl Runner<'_> {
    /// The command line, under the names that Ansible's parser gives it.
    pub(super) fn describe_flags(&self) -> Value {
        let options = &self.options;
        let all = if options.tags.is_empty() { Some("all") } else { None };
        let tags = options.tags.iter().map(String::as_str).chain(all);
        Value::from(Map::from_iter([
            ("check", options.check.into()),
            ("diff", options.diff.into()),
            ("forks", options.forks.into()),
            ("verbosity", options.verbosity.into()),
            ("tags", tags.collect::<Value>()),
            ("skip_tags", options.skip_tags.iter().collect()),
            ("subset", options.limit.as_deref().into()),
            ("start_at_task", options.start_at_task.as_deref().into()),
            ("step", options.step.into()),
            ("force_handlers", options.force_handlers.into()),
            ("become", options.connection.escalate.into()),
            ("remote_user", options.connection.user.as_deref().into()),
        ]))
    }

    /// `name` is as it is shown.
    pub(super) fn describe_play(&self, play: &Play, name: &str) -> Description {
        let written = |value: &Value| self.masker().value(&value.clone().into_plain());
        let strategy = play.option("strategy").map(written);
        let check_mode = play.frame.keywords.get(Keyword::CheckMode).and_then(python::boolean);
        let fields = Map::from_iter([
            ("id", self.describe_place(play.origin)),
            ("title", name.into()),
            ("path", self.describe_place(play.origin)),
            ("folder", self.describe_path(play.folder())),
        ]);
        let keywords = Map::from_iter([
            ("name", name.into()),
            ("hosts", play.hosts.one_or_many().iter().map(written).collect()),
            ("strategy", strategy.unwrap_or_else(|| Value::from(&self.loader.config().strategy))),
            ("check_mode", check_mode.unwrap_or(self.options.check).into()),
        ]);
        Description { fields, keywords }
    }

    /// `title` is its full name as it is shown, and `id` tells it from every other task.
    pub(super) fn describe_task(&self, task: &Task, title: &str, id: String) -> Description {
        let masker = self.masker();
        let written = |value: &Value| masker.value(&value.clone().into_plain());
        let action = masker.name(&task.call.module);
        let search_path = task.frame.search_path();
        let fields = Map::from_iter([
            ("id", id.into()),
            ("kind", kind_of(task).into()),
            ("title", title.into()),
            ("path", self.describe_place(task.origin)),
            ("search_path", search_path.iter().map(|path| self.describe_path(path)).collect()),
            ("role", self.describe_role(task)),
        ]);

        let inherited = &task.frame.keywords;
        let flag = |keyword| inherited.get(keyword).map(python::boolean);
        // A template may turn out to be true.
        let no_log =
            flag(Keyword::NoLog).map_or(self.loader.config().no_log, |given| given != Some(false));
        let given = self.options.connection.connection.as_ref();
        let connection = given.unwrap_or(&self.loader.config().transport);
        let args = if no_log { Map::new() } else { task.call.args.clone() };
        let role_prefix =
            task.frame.role().map(|role| format!("{} : ", masker.name(&role.full_name_value())));
        let own_name = title.strip_prefix(&role_prefix.unwrap_or_default()).unwrap_or(title);
        let mut keywords = Map::from_iter([
            ("name", Value::from(if python::truthy(&task.name) { own_name } else { "" })),
            ("action", action.into()),
            ("args", written(&args.into())),
            ("no_log", no_log.into()),
            ("connection", connection.into()),
            ("check_mode", flag(Keyword::CheckMode).flatten().unwrap_or(self.options.check).into()),
            ("diff", flag(Keyword::Diff).flatten().unwrap_or(self.options.diff).into()),
            ("tags", inherited.all(Keyword::Tags).map(written).collect()),
            ("when", inherited.all(Keyword::When).map(written).collect()),
            ("collections", searched_collections(task).iter().collect()),
            ("register", task.register.as_ref().map(written).into()),
        ]);
        for keyword in WRITTEN_KEYWORDS {
            if let Some(value) = inherited.get(keyword) {
                keywords.insert(keyword.name(), written(value));
            }
        }
        if let Some(repeat) = &task.repeat {
            keywords
                .insert("loop", if no_log { "(hidden)".into() } else { written(&repeat.items) });
        }
        Description { fields, keywords }
    }

    /// A handler that is notified, and isn't running yet.
    pub(super) fn describe_handler(&self, handler: &Task) -> Description {
        let title = shown_name(handler, &handler.name, &self.masker());
        self.describe_task(handler, &title, title.clone())
    }

    fn describe_role(&self, task: &Task) -> Value {
        let Some(role) = task.frame.role() else { return Value::NULL };
        let name = Value::from(role.name.clone()).secret_if(role.has_secret_name);
        Value::from(Map::from_iter([
            ("name", self.masker().value(&name)),
            ("path", self.describe_path(&role.path)),
            ("collection", role.collection.clone().into()),
        ]))
    }

    pub(super) fn describe_path(&self, path: &Path) -> Value {
        self.masker().text(&self.loader.on_disk(path).to_string_lossy()).into()
    }

    /// `FILE:LINE`.
    fn describe_place(&self, origin: Origin) -> Value {
        let Some(file) = origin.source().name() else { return "".into() };
        format!("{}:{}", self.describe_path(&file).text(), origin.line().unwrap_or(1)).into()
    }
}

impl TaskRun<'_, '_> {
    pub fn description(&self) -> Description {
        self.batch.runner.describe_task(self.task, &self.title.name, self.number.to_string())
    }
}

fn kind_of(task: &Task) -> &'static str {
    match task.include() {
        Some(include) if include.kind == IncludeKind::Role => "include_role",
        Some(_) => "include_tasks",
        None if task.is_handler => "handler",
        None => "task",
    }
}

/// A plugin that looks up a name along a task's `collections` must find Ansible's own there too.
fn searched_collections(task: &Task) -> Vec<String> {
    let mut names = task.frame.collections();
    let is_ansibles = |name: &String| name == "ansible.builtin" || name == "ansible.legacy";
    if !names.is_empty() && !names.iter().any(is_ansibles) {
        names.push("ansible.legacy".to_owned());
    }
    names
}
