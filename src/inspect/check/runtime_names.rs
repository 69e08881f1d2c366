//! What doesn't exist until a playbook runs: facts, and whatever its tasks set.

use std::path::{Path, PathBuf};

use arcstr::ArcStr;
use foldhash::HashSet;

use super::includes::with_possible_tasks;
use super::names::{Name, Names, parts_of};
use crate::layer::Dialect;
use crate::playbook::{Call, Keyword, Play, Role, Task};
use crate::project::Loader;
use crate::store::Snapshot;
use crate::template::{Form, Guard, Part, Template};
use crate::value::{Map, Origin, Value, python};

const FACT_PREFIXES: [&str; 5] =
    ["ansible_", "facter_", "ohai_", "getent_", "discovered_interpreter_"];
const KUBEKEY_FACTS: [&str; 3] = ["os", "process", "network"];
const SET_BY_A_RUN: [&str; 10] = [
    "item",
    "role_name",
    "role_names",
    "role_path",
    "role_uuid",
    "play_hosts",
    "environment",
    "gather_subset",
    "module_setup",
    "kkvars_result",
];

#[derive(Default)]
pub(super) struct RuntimeNames {
    variables: Names,
    groups: Names,
    hosts: Names,
    /// The variables that a role declares optional, or that a condition tests with `defined`.
    optional: HashSet<String>,
    role_folders: HashSet<PathBuf>,
}

impl RuntimeNames {
    pub fn find(snapshot: &Snapshot) -> Self {
        let mut names = Self::default();
        names.variables.starts.extend(FACT_PREFIXES.map(String::from));
        names.variables.whole.extend(SET_BY_A_RUN.map(String::from));
        if snapshot.inventory().dialect() == Dialect::KubeKey {
            names.variables.whole.extend(KUBEKEY_FACTS.map(String::from));
        }
        let Some(playbook) = snapshot.playbook() else { return names };

        let loader = snapshot.loader();
        let has_other_plays = playbook.plays().len() > 1;
        let mut finder = Finder { names, loader, has_other_plays, conditions: HashSet::default() };
        for play in playbook.plays() {
            finder.add_play(play);
        }
        let mut followed = std::collections::HashSet::new();
        let walked = playbook.walk(loader, |play, task| {
            let mut add = |task: &Task| finder.add_task(play, task);
            with_possible_tasks(play, task, loader, &mut followed, &mut add);
            Ok(())
        });
        if let Err(error) = walked {
            let risk = "some tasks can't be read, so what they set may be reported as undefined";
            loader.warn(error.context(risk));
        }
        finder.names
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.has(name)
    }

    pub fn has_group(&self, name: &str) -> bool {
        self.groups.has(name)
    }

    pub fn has_host(&self, name: &str) -> bool {
        self.hosts.has(name)
    }

    /// Whether tasks add hosts or groups.
    pub fn changes_inventory(&self) -> bool {
        !self.groups.is_empty() || !self.hosts.is_empty()
    }

    /// Whether `name` is read inside a role, and is an input that a role can do without.
    pub fn is_optional_input(&self, name: &str, read_at: Origin) -> bool {
        let Some(file) = read_at.source().name() else { return false };
        self.optional.contains(name)
            && file.ancestors().any(|folder| self.role_folders.contains(folder))
    }
}

/// Gathers the names from plays and tasks.
struct Finder<'a> {
    names: RuntimeNames,
    loader: &'a Loader,
    has_other_plays: bool,
    /// The conditions seen so far. A block's or a role's comes up with each of its tasks.
    conditions: HashSet<ArcStr>,
}

impl Finder<'_> {
    fn add_play(&mut self, play: &Play) {
        for name in play.prompts.iter().filter_map(|prompt| prompt.get("name")) {
            self.add_variable(name);
        }
        // A host is checked in its first play, and a later one may define more.
        if !self.has_other_plays {
            return;
        }
        for vars in &play.vars {
            self.add_variables(vars);
        }
        for name in play.vars_files.iter().filter_map(Value::as_str) {
            if let Ok(file) = play.find_vars_file(name, self.loader) {
                self.add_files(&file);
            }
        }
    }

    fn add_task(&mut self, play: &Play, task: &Task) {
        let control = &task.loop_control;
        for name in [&control.loop_var, &control.index_var, &task.register].into_iter().flatten() {
            self.add_variable(name);
        }
        for vars in &task.frame.vars {
            self.add_variables(vars);
        }
        for condition in task.frame.keywords.all(Keyword::When).filter_map(Value::as_written) {
            self.add_tested_variables(condition);
        }
        for role in &task.frame.roles {
            self.add_role(play, role);
        }

        let args = &task.call.args;
        match task.call.name() {
            "set_fact" => self.add_variables(args),
            "service_facts" => self.add_variable(&"services".into()),
            "package_facts" => self.add_variable(&"packages".into()),
            "group_by" => {
                for name in self.names_in(args, &["key", "parents"]) {
                    self.names.groups.add(Name { start: name.start.replace(' ', "-"), ..name });
                }
            }
            "add_host" => {
                for name in self.names_in(args, &["groups", "group", "groupname"]) {
                    self.names.groups.add(name);
                }
                for name in self.names_in(args, &["name", "host", "hostname"]) {
                    self.names.hosts.add(name);
                }
                self.add_variables(args);
            }
            "include_vars" => match args.get("name") {
                Some(name) => self.add_variable(name),
                None => self.add_included_vars(play, task),
            },
            _ => {}
        }
    }

    fn names_in(&self, args: &Map, keys: &[&str]) -> Vec<Name> {
        let values = keys.iter().filter_map(|key| args.get(key)).flat_map(Value::one_or_many);
        values.flat_map(|value| Name::list(&parts_of(value, self.loader))).collect()
    }

    fn add_tested_variables(&mut self, condition: &ArcStr) {
        if !self.conditions.insert(condition.clone()) {
            return;
        }
        // The run reports a condition that doesn't parse.
        let Ok(references) = Template::references(condition, Form::Condition, self.loader) else {
            return;
        };
        for read in &references.variables {
            if read.guard == Some(Guard::Test)
                && read.keys.is_empty()
                && !read.through_hostvars
                && let Some(name) = read.name.text()
            {
                self.names.optional.insert(name.to_owned());
            }
        }
    }

    fn add_role(&mut self, play: &Play, role: &Role) {
        if self.names.role_folders.insert(role.path.clone())
            && let Some(spec) = &role.argument_spec
            && let Some(options) = spec.get("options").and_then(Value::as_map)
        {
            for (name, option) in options.iter() {
                if option.get("required").and_then(python::boolean) != Some(true) {
                    self.names.optional.insert(name.text().into_owned());
                }
            }
        }
        // The roles of the only play are among every host's layers already.
        let is_listed = play.roles.iter().any(|listed| listed.path == role.path);
        if self.has_other_plays || !is_listed {
            for vars in role.defaults.iter().chain(&role.vars) {
                self.add_variables(vars);
            }
        }
        self.add_variables(&role.parameters);
        self.add_variables(&role.entry_vars);
    }

    /// A file's name may depend on facts, so then every file of its folder counts.
    fn add_included_vars(&mut self, play: &Play, task: &Task) {
        let keys = ["file", "dir", Call::FREE_FORM];
        let Some(target) = keys.into_iter().find_map(|key| task.call.args.get(key)) else { return };
        let parts = parts_of(target, self.loader);
        let name = match parts.as_slice() {
            // Both folders are searched anyway.
            [Part::Expression(folder), rest @ ..]
                if matches!(folder.trim(), "playbook_dir" | "role_path") =>
            {
                let name = Name::of(rest);
                Name { start: name.start.trim_start_matches('/').to_owned(), ..name }
            }
            parts => Name::of(parts),
        };
        let path = match name.start.rsplit_once('/') {
            _ if !name.has_gap => &name.start,
            Some((folder, _)) => folder,
            None => "",
        };
        for base in task.frame.search_path().into_iter().chain([play.folder().to_owned()]) {
            self.add_files(&base.join("vars").join(path));
            if !path.is_empty() {
                self.add_files(&base.join(path));
            }
        }
    }

    /// The run reports a file that is missing or broken.
    fn add_files(&mut self, file_or_folder: &Path) {
        if let (Some(folder), Some(name)) = (file_or_folder.parent(), file_or_folder.file_name())
            && let Ok(files) = self.loader.vars_files(folder, &name.to_string_lossy())
        {
            for file in files {
                if let Ok(vars) = self.loader.load_vars(file) {
                    self.add_variables(&vars);
                }
            }
        }
    }

    fn add_variables(&mut self, vars: &Map) {
        for name in vars.keys() {
            self.add_variable(name);
        }
    }

    fn add_variable(&mut self, name: &Value) {
        let Some(written) = name.as_written() else { return };
        // A key is loaded as plain text, though `set_fact` renders it.
        let name = Name::of(&parts_of(&Value::template(written.clone()), self.loader));
        // A name that is wholly a template could be any, which would silence every real mistake.
        if !name.start.is_empty() {
            self.names.variables.add(name);
        }
    }
}
