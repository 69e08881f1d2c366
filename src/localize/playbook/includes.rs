//! The files and roles that imports and includes name.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::Collector;
use super::guess::Guess;
use super::paths::path_text;
use super::pattern::Pattern;
use super::site::Site;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::Step;
use crate::playbook::{Block, Call, Include, IncludeKind, Included, Node, Play, resolve, tasks_in};
use crate::value::{Map, Value};

/// An argument that only a run can tell.
struct UnknownArgument<'a> {
    key: &'a Value,
    written: &'a Value,
    cause: Error,
}

impl Collector<'_, '_> {
    /// Adds the roles and the imported files among `nodes`, which are the same for every host.
    pub(super) fn imports(&mut self, play: &Play, nodes: &[Node]) -> Result<()> {
        for node in Node::traverse(nodes, Block::WHOLE) {
            match node {
                Node::Role(role, nodes) => {
                    self.role(role, play)?;
                    if !tasks_in(nodes).is_empty() {
                        self.notes.roles.insert(role.path.clone());
                    }
                }
                // The imported file is the one that its tasks have come through after the
                // importer's.
                Node::Import(task, nodes) => {
                    if let Some(import) = task.include()
                        && import.kind == IncludeKind::Tasks
                        && let Some(first) = tasks_in(nodes).first()
                        && let Some(file) = first.frame.files.get(task.frame.files.len())
                    {
                        let folders = resolve::folders(play, task, self.loader);
                        self.found(&import.target, "", file, &folders)?;
                    }
                }
                Node::Task(_) | Node::Block(_) => {}
            }
        }
        Ok(())
    }

    /// Adds what a dynamic include names, if all of its arguments are known.
    pub(super) fn known_include(
        &mut self,
        step: &Step,
        include: &Include,
        site: &Site,
    ) -> Result<()> {
        let mut args = Map::new();
        for (key, written) in step.task.call.args.iter().filter(|(key, _)| key.text() != "apply") {
            let Ok(value) = site.scope.render(written) else { return Ok(()) };
            args.insert(key, path_text(&value, written)?);
        }
        match step.play.include(step.task, &args, None, self.loader) {
            Err(error) if error.kind() == ErrorKind::Io => {
                self.missing(error, site, &include.target)
            }
            // The walk meets it next, and names the includes that go round.
            Err(error) if error.kind() == ErrorKind::Limit => Ok(()),
            included => self.add_included(step, include, &included?),
        }
    }

    /// Adds all that an include with an unknown among its `args` could name, and gives the
    /// arguments for each.
    pub(super) fn possible_includes(
        &mut self,
        step: &Step,
        args: &Map,
        site: &Site,
    ) -> Result<Vec<Map>> {
        let mut known = Map::new();
        let mut unknown = None;
        for (key, value) in args.iter() {
            let written = step.task.call.args.get_key(key).unwrap_or(value);
            match site.scope.render(written) {
                Ok(value) => {
                    known.insert(key, value);
                }
                Err(cause) => unknown = Some(UnknownArgument { key, written, cause }),
            }
        }
        let mut possible = Vec::new();
        let (Some(include), Some(unknown)) = (step.task.include(), unknown) else {
            return Ok(possible);
        };
        for choice in self.choices(step, include, &known, &unknown, site)? {
            let mut args = known.clone();
            args.insert(unknown.key, choice.as_path());
            let frame = &step.task.frame;
            let has_led_here =
                frame.files.contains(&choice) || frame.roles.iter().any(|role| role.path == choice);
            // What merely fits the name may be no file of tasks at all.
            if !has_led_here
                && let Ok(included) = step.play.include(step.task, &args, None, self.loader)
            {
                self.add_included(step, include, &included)?;
                self.notes.guessed.insert(choice);
                possible.push(args);
            }
        }
        Ok(possible)
    }

    /// Copies all that the argument could name, and gives those files, or the folders of those
    /// roles.
    fn choices(
        &mut self,
        step: &Step,
        include: &Include,
        known: &Map,
        unknown: &UnknownArgument,
        site: &Site,
    ) -> Result<IndexSet<PathBuf>> {
        let UnknownArgument { key, written, cause } = unknown;
        let is_role_name = include.kind == IncludeKind::Role && **written == include.target;
        let folders = match include.kind {
            IncludeKind::Tasks => resolve::folders(step.play, step.task, self.loader),
            IncludeKind::Role if is_role_name => {
                let mut folders = vec![step.play.folder().join("roles")];
                folders.extend(self.loader.config().roles_path.iter().cloned());
                folders.retain(|folder| self.tree.contains(folder));
                folders
            }
            IncludeKind::Role => {
                let role = step.play.include(step.task, known, None, self.loader)?.path;
                vec![role.join(key.text().trim_end_matches("_from"))]
            }
        };
        let pattern = Pattern::of_template(written, &site.scope);
        let guess = Guess { pattern, starts: &folders, cause, origin: written.origin() };
        let files = self.guess(&guess, &Site { under: "tasks".into(), ..site.clone() })?;
        if is_role_name {
            return Ok(files.iter().filter_map(|file| role_that_holds(file, &folders)).collect());
        }
        Ok(files.into_iter().collect())
    }

    fn add_included(&mut self, step: &Step, include: &Include, included: &Included) -> Result<()> {
        if include.kind == IncludeKind::Tasks {
            let key = if step.task.call.args.contains("file") { "file" } else { Call::FREE_FORM };
            let folders = resolve::folders(step.play, step.task, self.loader);
            self.found(&include.target, key, &included.path, &folders)?;
        }
        for nodes in included.sections() {
            self.imports(step.play, nodes)?;
        }
        Ok(())
    }
}

fn role_that_holds(file: &Path, roles_folders: &[PathBuf]) -> Option<PathBuf> {
    let folder = roles_folders.iter().find(|folder| file.starts_with(folder))?;
    file.ancestors().find(|role| role.parent() == Some(folder)).map(Path::to_owned)
}
