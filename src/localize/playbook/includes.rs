//! Follows `include_tasks` and `include_role`, which a run reads only when it gets there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::Walker;
use super::guess::Guess;
use super::paths::path_text;
use super::pattern::Pattern;
use super::site::{Inclusion, Site, Visit};
use crate::error::{Error, ErrorKind, Result};
use crate::localize::tree::shown;
use crate::playbook::{Call, Include, IncludeKind, Keyword, Task, resolve};
use crate::value::{Map, Value};

/// One include, for one item of its loop.
struct IncludeCall<'a> {
    task: &'a Task,
    include: &'a Include,
    item: &'a Map,
    /// The arguments that are known, rendered.
    args: Map,
}

/// An argument that only a run can tell.
struct UnknownArgument<'a> {
    key: &'a Value,
    written: &'a Value,
    cause: Error,
}

impl Walker<'_, '_> {
    pub(super) fn include(
        &mut self,
        visit: &mut Visit,
        task: &Task,
        include: &Include,
        item: &Map,
        site: &Site,
    ) -> Result<()> {
        let mut call = IncludeCall { task, include, item, args: Map::new() };
        let mut unknown = None;
        for (key, written) in task.call.args.iter().filter(|(key, _)| key.text() != "apply") {
            match site.scope.render(written) {
                Ok(value) => {
                    call.args.insert(key, path_text(&value, written)?);
                }
                Err(cause) => unknown = Some(UnknownArgument { key, written, cause }),
            }
        }
        let Some(unknown) = unknown else { return self.enter(visit, &call, site) };
        for choice in self.choices(visit, &call, &unknown, site)? {
            call.args.insert(unknown.key, choice.to_string_lossy());
            // What merely fits the name may be no file of tasks at all.
            if visit.play.include(task, &call.args, None, self.loader).is_ok() {
                self.enter(visit, &call, &site.unlikely())?;
            }
        }
        Ok(())
    }

    /// Copies all that the argument could name, and gives those files, or the folders of those
    /// roles.
    fn choices(
        &mut self,
        visit: &Visit,
        call: &IncludeCall,
        unknown: &UnknownArgument,
        site: &Site,
    ) -> Result<IndexSet<PathBuf>> {
        let UnknownArgument { key, written, cause } = unknown;
        let is_role_name =
            call.include.kind == IncludeKind::Role && **written == call.include.target;
        let folders = match call.include.kind {
            IncludeKind::Tasks => resolve::folders(visit.play, call.task, self.loader),
            IncludeKind::Role if is_role_name => {
                let mut folders = vec![visit.play.folder().join("roles")];
                folders.extend(self.loader.config().roles_path.iter().cloned());
                folders.retain(|folder| self.tree.contains(folder));
                folders
            }
            IncludeKind::Role => {
                let role = visit.play.include(call.task, &call.args, None, self.loader)?.path;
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

    fn enter(&mut self, visit: &mut Visit, call: &IncludeCall, site: &Site) -> Result<()> {
        let IncludeCall { task, include, item, args } = call;
        let item = Some(Arc::new(Map::clone(item)));
        let included = match visit.play.include(task, args, item, self.loader) {
            Err(error) if error.kind() == ErrorKind::Io => {
                return self.missing(error, site, &include.target);
            }
            included => included?,
        };
        if include.kind == IncludeKind::Tasks {
            let key = if task.call.args.contains("file") { "file" } else { Call::FREE_FORM };
            let folders = resolve::folders(visit.play, task, self.loader);
            self.found(&include.target, key, &included.path, &folders)?;
        }
        let inclusion = Inclusion {
            path: match args.get("tasks_from") {
                Some(file) => included.path.join(&*file.text()),
                None => included.path.clone(),
            },
            is_unconditional: task.repeat.is_none()
                && task.frame.keywords.all(Keyword::When).next().is_none()
                && !include.target.is_pending(),
        };
        if let Some(first) = visit.including.iter().position(|outer| outer.path == inclusion.path) {
            return check_cycle(&visit.including[first..], &inclusion);
        }
        for role in &included.roles {
            role.export(&mut visit.context.layers);
        }
        visit.including.push(inclusion);
        for nodes in included.sections() {
            self.nodes(visit, nodes, site.certainty)?;
        }
        visit.including.pop();
        Ok(())
    }
}

/// `last` includes the first of `chain` again. With a condition on the way, a run may well come
/// out.
fn check_cycle(chain: &[Inclusion], last: &Inclusion) -> Result<()> {
    let cycle = || chain.iter().chain([last]);
    if cycle().skip(1).all(|step| step.is_unconditional) {
        let names = Vec::from_iter(cycle().map(|step| shown(&step.path))).join(" -> ");
        return Err(Error::new(ErrorKind::Cycle, format!("these includes form a cycle: {names}")));
    }
    Ok(())
}

fn role_that_holds(file: &Path, roles_folders: &[PathBuf]) -> Option<PathBuf> {
    let folder = roles_folders.iter().find(|folder| file.starts_with(folder))?;
    file.ancestors().find(|role| role.parent() == Some(folder)).map(Path::to_owned)
}
