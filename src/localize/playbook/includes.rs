//! Follows `include_tasks` and `include_role`, which a run reads only when it gets there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::guess::Pattern;
use super::{Certainty, Site, Visit, Walker};
use crate::error::{Error, ErrorKind, Result};
use crate::localize::plan::shown;
use crate::playbook::{Call, Include, IncludeKind, Keyword, Task};
use crate::value::Map;

impl Walker<'_, '_> {
    pub(super) fn include(
        &mut self,
        visit: &mut Visit,
        task: &Task,
        include: &Include,
        item: &Map,
        site: &Site,
    ) -> Result<()> {
        let (mut args, mut untold) = (Map::new(), None);
        for (key, written) in task.call.args.iter().filter(|(key, _)| key.as_str() != Some("apply"))
        {
            match site.scope.render(written) {
                Ok(value) => drop(args.insert(key, super::paths::text(&value, written)?)),
                Err(cause) => untold = Some((key, written, cause)),
            }
        }
        let Some((key, written, cause)) = untold else {
            return self.enter(visit, task, include, &args, item, site);
        };
        let is_role_name = include.kind == IncludeKind::Role && written == &include.target;
        let folders = match include.kind {
            IncludeKind::Tasks => task_folders(task, visit),
            IncludeKind::Role if is_role_name => {
                let configured = self.loader.config().paths("DEFAULT_ROLES_PATH");
                let all = [visit.play.folder().join("roles")].into_iter().chain(configured);
                all.filter(|folder| folder.starts_with(&self.tree.source)).collect()
            }
            IncludeKind::Role => {
                let part = key.to_string().replace("_from", "");
                vec![visit.play.include(task, &args, None, self.loader)?.path.join(part)]
            }
        };
        let unlikely = Site { certainty: Certainty::Unlikely, ..site.clone() };
        let seeking = Site { under: "tasks".into(), ..site.clone() };
        let files = self.guess(
            &Pattern::of_template(written, &site.scope),
            &folders,
            &cause,
            &seeking,
            written.origin(),
        )?;
        let choice = |file: &Path| match is_role_name {
            true => folders.iter().find_map(|folder| {
                Some(folder.join(file.strip_prefix(folder).ok()?.iter().next()?))
            }),
            false => Some(file.to_owned()),
        };
        for choice in
            files.iter().filter_map(|file| choice(file)).collect::<indexmap::IndexSet<_>>()
        {
            args.insert(key, choice.to_string_lossy());
            // What merely fits the name may be no file of tasks at all.
            if visit.play.include(task, &args, None, self.loader).is_ok() {
                self.enter(visit, task, include, &args, item, &unlikely)?;
            }
        }
        Ok(())
    }

    fn enter(
        &mut self,
        visit: &mut Visit,
        task: &Task,
        include: &Include,
        args: &Map,
        item: &Map,
        site: &Site,
    ) -> Result<()> {
        let included =
            match visit.play.include(task, args, Some(Arc::new(item.clone())), self.loader) {
                Err(error) if error.kind() == ErrorKind::Io => {
                    return self.missing(error, site, &include.target);
                }
                included => included?,
            };
        if include.kind == IncludeKind::Tasks {
            let key = if task.call.args.contains("file") { "file" } else { Call::FREE_FORM };
            self.found(&include.target, key, &included.path, &task_folders(task, visit))?;
        }
        let entry = args
            .get("tasks_from")
            .map_or(included.path.clone(), |from| included.path.join(from.to_string()));
        let is_bare = task.repeat.is_none()
            && task.frame.keywords.all(Keyword::When).next().is_none()
            && !include.target.is_pending();
        if let Some(first) = visit.including.iter().position(|(path, _)| *path == entry) {
            // With a condition on the way, a run may well come out again.
            if is_bare && visit.including.iter().skip(first + 1).all(|(_, is_bare)| *is_bare) {
                let chain =
                    visit.including.iter().skip(first).map(|(path, _)| path).chain([&entry]);
                let names = Vec::from_iter(chain.map(|path| shown(path))).join(" -> ");
                return Err(Error::new(
                    ErrorKind::Cycle,
                    format!("these includes form a cycle: {names}"),
                ));
            }
            return Ok(());
        }
        included.roles.iter().for_each(|role| role.export(&mut visit.context.layers));
        visit.including.push((entry, is_bare));
        [&included.nodes]
            .into_iter()
            .chain(&included.handlers)
            .try_for_each(|nodes| self.nodes(visit, nodes, site.certainty))?;
        visit.including.pop();
        Ok(())
    }
}

/// Where a file of tasks is looked for, the nearest first.
pub(super) fn task_folders(task: &Task, visit: &Visit) -> Vec<PathBuf> {
    let own = task.frame.files.last().and_then(|file| file.parent()).map(Path::to_owned);
    let home = task.frame.role().map_or(visit.play.folder(), |role| &role.path);
    own.into_iter().chain([home.join("tasks"), home.to_owned()]).collect()
}
