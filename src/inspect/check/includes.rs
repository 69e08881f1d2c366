//! The tasks behind an include whose name only a run can tell.

use std::collections::HashSet;
use std::path::PathBuf;

use walkdir::WalkDir;

use crate::playbook::{Call, IncludeKind, Play, Task};
use crate::project::Loader;
use crate::value::Map;

/// Visits `task`, and if it is an include with a templated name, the tasks of all that it could name.
pub(super) fn with_possible_tasks(
    play: &Play,
    task: &Task,
    loader: &Loader,
    followed: &mut HashSet<PathBuf>,
    visit: &mut dyn FnMut(&Task),
) {
    visit(task);
    let Some(include) = task.include().filter(|include| !include.is_static) else { return };
    let mut args: Map = task.call.args.cloned().filter(|(_, value)| !value.is_pending()).collect();
    let is_name =
        |key: &str| matches!(key, "file" | "name" | "role" | "tasks_from" | Call::FREE_FORM);
    let untold = task
        .call
        .args
        .iter()
        .find(|(key, value)| value.is_pending() && key.as_str().is_some_and(is_name));
    let Some((key, written)) = untold else { return };
    let (folders, depth) = match include.kind {
        IncludeKind::Role if include.target.is_pending() => (
            [vec![play.folder().join("roles")], loader.config().paths("DEFAULT_ROLES_PATH")]
                .concat(),
            1,
        ),
        IncludeKind::Role => (
            Vec::from_iter(
                play.include(task, &args, None, loader).map(|role| role.path.join("tasks")),
            ),
            3,
        ),
        IncludeKind::Tasks => (
            task.frame.search_path().into_iter().flat_map(|top| [top.join("tasks"), top]).collect(),
            3,
        ),
    };
    let ending =
        written.as_written().and_then(|name| name.rsplit(['}', '/']).next()).unwrap_or_default();
    let folders = folders.iter().filter(|folder| loader.permit_read(folder).is_ok());
    for entry in
        folders.flat_map(|folder| WalkDir::new(folder).min_depth(1).max_depth(depth)).flatten()
    {
        let choice = entry.path().to_string_lossy();
        let fits = choice.ends_with(ending)
            && (depth == 1 || choice.ends_with(".yml") || choice.ends_with(".yaml"));
        if !fits || !followed.insert(entry.path().to_owned()) {
            continue;
        }
        args.insert(key, choice);
        // What merely fits the name may be no file of tasks at all.
        let Ok(included) = play.include(task, &args, None, loader) else { continue };
        for nodes in [&included.nodes].into_iter().chain(&included.handlers) {
            let mut literal = HashSet::new();
            let _ = play.walk(nodes, loader, &mut literal, &mut |task| {
                with_possible_tasks(play, task, loader, followed, visit);
                Ok(())
            });
        }
    }
}
