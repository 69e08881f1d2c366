//! What doesn't exist until a playbook runs: facts, and whatever its tasks set.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;

use super::includes::with_possible_tasks;
use crate::error::Error;
use crate::layer::Dialect;
use crate::playbook::{Call, Keyword, Play, Task};
use crate::project::Loader;
use crate::store::Snapshot;
use crate::value::{Map, Value, python};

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

static TESTED: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?:^|[^.\w])(\w+)\s+is\s+(?:not\s+)?(?:un)?defined").ok());

/// Names, and the starts of names that a template completes.
#[derive(Default)]
struct Names {
    whole: HashSet<String>,
    starts: Vec<String>,
}

impl Names {
    fn add(&mut self, written: &str) {
        match written.split_once('{') {
            Some((start, _)) => self.starts.push(start.to_owned()),
            None => drop(self.whole.insert(written.to_owned())),
        }
    }

    fn has(&self, name: &str) -> bool {
        self.whole.contains(name) || self.starts.iter().any(|start| name.starts_with(start))
    }
}

#[derive(Default)]
pub(super) struct Later {
    variables: Names,
    groups: Names,
    hosts: Names,
    /// The variables that a role declares optional, or that a condition tests with `defined`.
    optional: HashSet<String>,
    /// The folders of the roles.
    roles: HashSet<PathBuf>,
}

impl Later {
    pub fn find(snapshot: &Snapshot) -> Self {
        let (mut later, loader) = (Self::default(), snapshot.loader());
        later.variables.starts.extend(FACT_PREFIXES.map(String::from));
        later.variables.whole.extend(SET_BY_A_RUN.map(String::from));
        if snapshot.inventory().dialect() == Dialect::KubeKey {
            later.variables.whole.extend(KUBEKEY_FACTS.map(String::from));
        }
        let Some(playbook) = snapshot.playbook() else { return later };
        for play in playbook.plays() {
            play.prompts
                .iter()
                .filter_map(|prompt| prompt.get("name"))
                .for_each(|name| later.add_variable(name));
            // A host is checked in its first play, and a later one may define more.
            if playbook.plays().len() > 1 {
                play.vars.iter().for_each(|vars| later.add_variables(vars));
                let files = play
                    .vars_files
                    .iter()
                    .filter_map(|name| play.find_vars_file(name.as_str()?, loader).ok());
                files.for_each(|file| later.add_files(&file, loader));
            }
        }
        let mut followed = std::collections::HashSet::new();
        let walked = playbook.walk(loader, |play, task| {
            with_possible_tasks(play, task, loader, &mut followed, &mut |task| {
                later.add_task(play, task, playbook.plays().len() > 1, loader);
            });
            Ok(())
        });
        if let Err(error) = walked {
            loader.warn(error.context(
                "some tasks can't be read, so what they set may be reported as undefined",
            ));
        }
        later
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.has(name)
    }

    /// Whether a role's variable fails for want of an input that the role can do without.
    pub fn lacks_optional_input(&self, error: &Error) -> bool {
        let is_in_role = |file: &Path| file.ancestors().any(|folder| self.roles.contains(folder));
        error.missing_variable().is_some_and(|name| self.optional.contains(name))
            && error.origin().source().name().is_some_and(|file| is_in_role(&file))
    }

    pub fn has_group(&self, name: &str) -> bool {
        self.groups.has(name)
    }

    pub fn has_host(&self, name: &str) -> bool {
        self.hosts.has(name)
    }

    /// Whether tasks add hosts or groups.
    pub fn changes_inventory(&self) -> bool {
        [&self.groups, &self.hosts]
            .iter()
            .any(|names| !names.whole.is_empty() || !names.starts.is_empty())
    }

    fn add_variable(&mut self, name: &Value) {
        // A name that is wholly a template could be any, which would silence every real mistake.
        if let Some(name) = name.as_written().filter(|name| !name.starts_with('{')) {
            self.variables.add(name);
        }
    }

    fn add_variables(&mut self, vars: &Map) {
        vars.keys().for_each(|name| self.add_variable(name));
    }

    fn add_task(&mut self, play: &Play, task: &Task, has_other_plays: bool, loader: &Loader) {
        let loop_names =
            [&task.loop_control.loop_var, &task.loop_control.index_var, &task.register];
        loop_names.into_iter().flatten().for_each(|name| self.add_variable(name));
        task.frame.vars.iter().for_each(|vars| self.add_variables(vars));
        for condition in task.frame.keywords.all(Keyword::When).filter_map(Value::as_written) {
            self.optional.extend(
                TESTED
                    .iter()
                    .flat_map(|test| test.captures_iter(condition))
                    .map(|found| found[1].to_owned()),
            );
        }
        for role in &task.frame.roles {
            if self.roles.insert(role.path.clone()) {
                let options =
                    role.argument_spec.as_ref().and_then(|spec| spec.get("options")?.as_map());
                let is_optional =
                    |option: &Value| option.get("required").and_then(python::boolean) != Some(true);
                let optional = options
                    .into_iter()
                    .flat_map(Map::iter)
                    .filter(|(_, option)| is_optional(option));
                self.optional.extend(optional.map(|(name, _)| name.to_string()));
            }
            let is_shared =
                !has_other_plays && play.roles.iter().any(|listed| listed.path == role.path);
            let own = role.defaults.iter().chain(&role.vars).filter(|_| !is_shared);
            own.chain([&role.parameters, &role.entry_vars])
                .for_each(|vars| self.add_variables(vars));
        }
        let args = &task.call.args;
        let texts = |keys: &[&str]| -> Vec<String> {
            let values =
                keys.iter().filter_map(|key| args.get(key)).flat_map(crate::playbook::one_or_many);
            values
                .flat_map(|value| {
                    value
                        .to_string()
                        .split(',')
                        .map(|name| name.trim().to_owned())
                        .collect::<Vec<_>>()
                })
                .collect()
        };
        match task.call.name() {
            "set_fact" => self.add_variables(args),
            "service_facts" => self.variables.add("services"),
            "package_facts" => self.variables.add("packages"),
            "group_by" => texts(&["key", "parents"])
                .iter()
                .for_each(|name| self.groups.add(&name.replace(' ', "-"))),
            "add_host" => {
                texts(&["groups", "group", "groupname"])
                    .iter()
                    .for_each(|name| self.groups.add(name));
                texts(&["name", "host", "hostname"]).iter().for_each(|name| self.hosts.add(name));
                self.add_variables(args);
            }
            "include_vars" => match args.get("name") {
                Some(name) => self.add_variable(name),
                None => self.add_included(play, task, loader),
            },
            _ => {}
        }
    }

    /// A file's name may depend on facts, so then every file that it could be counts.
    fn add_included(&mut self, play: &Play, task: &Task, loader: &Loader) {
        let target =
            ["file", "dir", Call::FREE_FORM].into_iter().find_map(|key| task.call.args.get(key));
        let Some(written) = target.and_then(Value::as_written) else { return };
        let written = written
            .strip_prefix("{{ playbook_dir }}/")
            .or(written.strip_prefix("{{ role_path }}/"))
            .unwrap_or(written);
        let fixed_folder = written
            .split_once('{')
            .map(|(start, _)| start.rsplit_once('/').map_or("", |(folder, _)| folder));
        for base in task.frame.search_path().into_iter().chain([play.folder().to_owned()]) {
            let name = fixed_folder.unwrap_or(written);
            self.add_files(&base.join("vars").join(name), loader);
            if !name.is_empty() {
                self.add_files(&base.join(name), loader);
            }
        }
    }

    fn add_files(&mut self, file_or_folder: &Path, loader: &Loader) {
        let place =
            file_or_folder.parent().zip(file_or_folder.file_name().and_then(|name| name.to_str()));
        let files = place
            .and_then(|(folder, name)| loader.vars_files(folder, name).ok())
            .unwrap_or_default();
        // The run reports a file that is broken.
        files
            .iter()
            .filter_map(|file| loader.load_vars(file).ok())
            .for_each(|vars| self.add_variables(&vars));
    }
}
