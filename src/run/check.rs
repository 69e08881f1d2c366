//! Finding what can't run before any task does.

use std::path::PathBuf;

use indexmap::IndexSet;

use super::play::Strategy;
use super::{Runner, meta, modules};
use crate::error::{Error, ErrorKind, Result};
use crate::playbook::{Keyword, Node, Play, Playbook, Task};
use crate::template::LOOKUPS;
use crate::value::Value;

impl Runner<'_> {
    /// Reads every task that a playbook holds or imports, and refuses a module or a keyword that can't run.
    pub fn check(&self, playbook: &Playbook) -> Result<()> {
        let checked = playbook.plays().iter().try_for_each(|play| {
            if play.option("strategy").is_none_or(|name| !name.is_pending()) {
                Strategy::named(play.option("strategy"), self.loader.config())?;
            }
            let body = play.body(&self.loader)?;
            let folders = library_folders(play, body.sections());
            body.sections().try_for_each(|nodes| self.check_nodes(play, nodes, &folders))?;
            [&body.pre_tasks, &body.tasks, &body.post_tasks]
                .iter()
                .try_for_each(|nodes| self.check_includes(play, nodes, &folders))
        });
        self.show_warnings();
        checked
    }

    pub(super) fn check_nodes(
        &self,
        play: &Play,
        nodes: &[Node],
        folders: &[PathBuf],
    ) -> Result<()> {
        let mut check = |task: &std::sync::Arc<Task>| match self.check_task(play, task, folders) {
            // Roles often hold tasks for other systems, such as Windows, behind a condition.
            Err(lack)
                if lack.kind() == ErrorKind::Unsupported
                    && !self.is_sure(task)
                    && self.pool.has_ansible() =>
            {
                self.warn(&Error::unsupported(format!(
                    "{}; a task that needs it fails unless it is skipped",
                    lack.message()
                )));
                Ok(())
            }
            checked => checked.map_err(|error| error.at(task.origin)),
        };
        nodes.iter().try_for_each(|node| node.each_task(&mut check))
    }

    /// Whether no condition or tag can keep the run from a task that it reaches.
    fn is_sure(&self, task: &Task) -> bool {
        let is_selected = |tags| task.is_handler || super::tags::selects(&self.options, &tags);
        task.frame.keywords.get(Keyword::When).is_none()
            && super::tags::of(&task.frame, |_| Ok("never".into())).is_ok_and(is_selected)
    }

    fn check_task(&self, play: &Play, task: &Task, folders: &[PathBuf]) -> Result<()> {
        let keywords = &task.frame.keywords;
        if let Some(debugger) =
            keywords.get(Keyword::Debugger).filter(|when| when.as_str() != Some("never"))
        {
            return Err(
                Error::syntax("the keyword 'debugger' is not supported").at(debugger.origin())
            );
        }
        for name in keywords
            .all(Keyword::ModuleDefaults)
            .filter_map(Value::as_map)
            .flat_map(|defaults| defaults.keys())
        {
            if let Some(group) = name.as_str().and_then(|name| name.strip_prefix("group/")) {
                play.action_group(group, &self.loader).map_err(|error| error.at(name.origin()))?;
            }
        }
        if let Some(lookup) = task.repeat.as_ref().and_then(|repeat| repeat.lookup.as_ref()) {
            LOOKUPS
                .find(lookup, &self.loader)
                .map_err(|error| error.context(format_args!("'with_{lookup}'")))?;
        }
        match task.call.name() {
            "meta" => meta::check(task),
            name if task.include().is_some()
                || modules::find(name).is_some()
                || task.call.module.is_pending() =>
            {
                Ok(())
            }
            _ => self.pool.check(&task.call.module.to_string(), folders, &task.frame.collections()),
        }
    }

    /// Looks into the includes that are sure to be reached. Only what kkvars lacks is refused this early, since
    /// Ansible meets any other fault in them when it gets there.
    fn check_includes(&self, play: &Play, nodes: &[Node], folders: &[PathBuf]) -> Result<()> {
        nodes.iter().try_for_each(|node| match node {
            Node::Block(block) => [&block.body, &block.always]
                .iter()
                .try_for_each(|nodes| self.check_includes(play, nodes, folders)),
            Node::Import(_, nodes) | Node::Role(_, nodes) => {
                self.check_includes(play, nodes, folders)
            }
            Node::Task(task) => {
                let is_sure = task.include().is_some()
                    && task.repeat.is_none()
                    && self.is_sure(task)
                    && !task.call.args.values().any(Value::is_pending)
                    && task.frame.files.iter().collect::<IndexSet<_>>().len()
                        == task.frame.files.len();
                let Some(Ok(included)) =
                    is_sure.then(|| play.include(task, &task.call.args, None, &self.loader))
                else {
                    return Ok(());
                };
                let folders =
                    [folders, &library_folders(play, [included.nodes.as_slice()])].concat();
                match self.check_nodes(play, &included.nodes, &folders) {
                    Err(error) if error.kind() == ErrorKind::Unsupported => Err(error),
                    _ => self.check_includes(play, &included.nodes, &folders),
                }
            }
        })
    }
}

/// The folders of the play and of the roles among `sections`, which may hold modules.
pub(super) fn library_folders<'n>(
    play: &Play,
    sections: impl IntoIterator<Item = &'n [Node]>,
) -> Vec<PathBuf> {
    let mut folders = IndexSet::from([play.folder().to_owned()]);
    let mut waiting: Vec<&Node> = sections.into_iter().flatten().collect();
    while let Some(node) = waiting.pop() {
        if let Node::Role(role, _) = node {
            folders.insert(role.path.clone());
        }
        waiting.extend(node.children());
    }
    folders.into_iter().collect()
}
