//! Finding what can't run before any task does.
//!
//! It reads no host's variables. What is read once is kept, and a task may yet write the
//! `host_vars` of a later play.

use std::collections::HashSet;
use std::path::PathBuf;

use indexmap::IndexSet;

use super::Runner;
use super::meta::Meta;
use super::play::Strategy;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::Tags;
use crate::flow::actions::Action;
use crate::playbook::{Block, Keyword, Node, Play, Playbook, Task, tasks_in};
use crate::template::LOOKUPS;
use crate::value::Value;

impl Runner<'_> {
    /// Reads every task that a playbook holds or imports, and refuses a module or a keyword that
    /// can't run.
    pub fn check(&self, playbook: &Playbook) -> Result<()> {
        if playbook.is_kubekey() {
            return self.check_kubekey(playbook);
        }
        let checked = playbook.plays().iter().try_for_each(|play| self.check_play(play));
        self.show_warnings();
        checked.map_err(|error| self.masker().error(error))
    }

    fn check_play(&self, play: &Play) -> Result<()> {
        let strategy = play.option("strategy");
        if !strategy.is_some_and(Value::is_pending) {
            Strategy::named(strategy, &self.loader)?;
        }
        let body = play.body(&self.loader)?;
        let folders = library_folders(play, body.sections());
        for nodes in body.sections() {
            self.check_nodes(play, nodes, &folders)?;
        }
        for nodes in body.task_sections() {
            self.check_includes(play, nodes, &folders)?;
        }
        Ok(())
    }

    /// Checks each task of `nodes`, but not what they include. `folders` may hold modules.
    pub(super) fn check_nodes(
        &self,
        play: &Play,
        nodes: &[Node],
        folders: &[PathBuf],
    ) -> Result<()> {
        for task in tasks_in(nodes) {
            self.secrets.add_names_in(&task.frame);
            let Err(error) = self.check_task(play, task, folders) else { continue };
            // Roles often hold tasks for other systems, such as Windows, behind a condition.
            let may_be_harmless = error.kind() == ErrorKind::Unsupported
                && !self.is_sure_to_run(task)
                && self.pool.has_ansible();
            if !may_be_harmless {
                return Err(error.at(task.origin));
            }
            self.warn(Error::unsupported(format!(
                "{}; a task that needs it fails unless it is skipped",
                error.message()
            )));
        }
        Ok(())
    }

    fn check_task(&self, play: &Play, task: &Task, folders: &[PathBuf]) -> Result<()> {
        let keywords = &task.frame.keywords;
        if let Some(debugger) = keywords.get(Keyword::Debugger)
            && !debugger.is_null()
            && debugger.as_str() != Some("never")
        {
            let error = Error::syntax("the keyword 'debugger' is not supported");
            return Err(error.at(debugger.origin()));
        }
        for defaults in keywords.all(Keyword::ModuleDefaults).filter_map(Value::as_map) {
            for name in defaults.keys() {
                if let Some(group) = name.text().strip_prefix("group/") {
                    play.action_group(group, &self.loader)
                        .map_err(|error| error.at(name.origin()))?;
                }
            }
        }
        if let Some(repeat) = &task.repeat
            && let Some(lookup) = &repeat.lookup
        {
            LOOKUPS
                .find(lookup, &self.loader)
                .map_err(|error| error.context(format_args!("'with_{lookup}'")))?;
        }

        self.rejected_modules()?.check(&task.call.module.text())?;
        let module = task.call.name();
        if module == "meta" {
            Meta::of(task)?;
            return Ok(());
        }
        let runs_on_controller = task.include().is_some() || Action::named(module).is_some();
        if runs_on_controller {
            return self.refuse_own_action_plugin(&task.call.module.text());
        }
        if task.call.module.is_pending() {
            return Ok(());
        }
        self.pool.check(&task.call.module.text(), folders, &task.frame.collections())
    }

    /// kkvars runs `debug`, `set_fact` and their kin itself, so a plugin can't take their place.
    fn refuse_own_action_plugin(&self, module: &str) -> Result<()> {
        let file = format!("{}.py", module.trim_start_matches("ansible.legacy."));
        let mut folders = self.loader.config().action_plugins.clone();
        for owner in self.loader.folders_with_plugins() {
            folders.push(owner.join("action_plugins"));
        }
        if folders.iter().any(|folder| self.loader.is_file(folder.join(&file))) {
            let message = format!("an action plugin can't replace the built-in '{module}'");
            return Err(Error::unsupported(message));
        }
        Ok(())
    }

    /// Whether no condition or tag can keep the run from a task that it reaches.
    fn is_sure_to_run(&self, task: &Task) -> bool {
        if task.frame.keywords.get(Keyword::When).is_some() {
            return false;
        }
        // A tag that is a template could turn out to be `never`.
        let tags = Tags::of(&task.frame, |_| Ok("never".into()));
        task.is_handler || tags.is_ok_and(|tags| self.options.tag_filter().selects(&tags))
    }

    /// Looks into the includes that are sure to be reached. Only what kkvars lacks is refused this
    /// early, since Ansible meets any other fault in them when it gets there.
    fn check_includes(&self, play: &Play, nodes: &[Node], folders: &[PathBuf]) -> Result<()> {
        for node in Node::traverse(nodes, Block::WITHOUT_RESCUE) {
            if let Node::Task(task) = node
                && self.is_sure_include(task)
                && let Ok(included) = play.include(task, &task.call.args, None, &self.loader)
            {
                let own_folders = library_folders(play, [included.nodes.as_slice()]);
                let folders = [folders, &own_folders].concat();
                if let Err(error) = self.check_nodes(play, &included.nodes, &folders)
                    && error.kind() == ErrorKind::Unsupported
                {
                    return Err(error);
                }
                self.check_includes(play, &included.nodes, &folders)?;
            }
        }
        Ok(())
    }

    /// Whether a task is an include that runs once, with a target that is known now.
    fn is_sure_include(&self, task: &Task) -> bool {
        if task.include().is_none() || task.repeat.is_some() {
            return false;
        }
        let files = &task.frame.files;
        let is_recursive = files.iter().collect::<HashSet<_>>().len() < files.len();
        !is_recursive
            && self.is_sure_to_run(task)
            && !task.call.args.values().any(Value::is_pending)
    }
}

/// The folders of the play and of the roles among `sections`, which may hold modules.
pub(super) fn library_folders<'n>(
    play: &Play,
    sections: impl IntoIterator<Item = &'n [Node]>,
) -> Vec<PathBuf> {
    let mut folders = IndexSet::from([play.folder().to_owned()]);
    // The first role's module wins.
    for node in sections.into_iter().flat_map(|nodes| Node::traverse(nodes, Block::WHOLE)) {
        if let Node::Role(role, _) = node {
            folders.insert(role.path.clone());
        }
    }
    folders.into_iter().collect()
}
