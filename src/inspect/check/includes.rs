//! The tasks behind an include whose name only a run can tell.

use std::collections::HashSet;
use std::path::PathBuf;

use super::names::parts_of;
use crate::playbook::{Call, IncludeKind, Play, Task, resolve};
use crate::project::Loader;
use crate::template::Part;
use crate::value::{Map, Value};

/// The arguments that say what is included.
const NAME_ARGUMENTS: [&str; 5] = ["file", "name", "role", "tasks_from", Call::FREE_FORM];
/// How deep under `tasks` a file is looked for.
const DEEPEST_FILE: usize = 3;

/// Visits `task`, and if it is an include with a templated name, the tasks of all that it could
/// name. `followed` holds the files and roles that were visited so.
pub(super) fn with_possible_tasks(
    play: &Play,
    task: &Task,
    loader: &Loader,
    followed: &mut HashSet<PathBuf>,
    visit: &mut dyn FnMut(&Task),
) {
    visit(task);
    let is_templated_name = |(key, value): &(&Value, &Value)| {
        value.is_pending() && key.as_str().is_some_and(|key| NAME_ARGUMENTS.contains(&key))
    };
    let Some((key, name)) = task.call.args.iter().find(is_templated_name) else { return };
    let mut args: Map = task.call.args.cloned().filter(|(_, value)| !value.is_pending()).collect();
    for candidate in candidates(play, task, &args, &known_ending(name, loader), loader) {
        if !followed.insert(candidate.clone()) {
            continue;
        }
        args.insert(key, candidate.to_string_lossy());
        // What merely fits the name may be no file of tasks at all.
        let Ok(included) = play.include(task, &args, None, loader) else { continue };
        for nodes in included.sections() {
            let _not_tasks = play.walk(nodes, loader, &mut HashSet::new(), &mut |task| {
                with_possible_tasks(play, task, loader, followed, visit);
                Ok(())
            });
        }
    }
}

/// The end of a file's name that follows the last gap in `name`.
fn known_ending(name: &Value, loader: &Loader) -> String {
    match parts_of(name, loader).last() {
        Some(Part::Text(text)) => text.rsplit('/').next().unwrap_or_default().to_owned(),
        _ => String::new(),
    }
}

/// The roles or files that a dynamic include could name. `args` are those that need no run.
fn candidates(play: &Play, task: &Task, args: &Map, ending: &str, loader: &Loader) -> Vec<PathBuf> {
    let Some(include) = task.include().filter(|include| !include.is_static) else {
        return Vec::new();
    };
    let names_role = matches!(include.kind, IncludeKind::Role) && include.target.is_pending();
    let mut folders = Vec::new();
    match include.kind {
        IncludeKind::Role if names_role => {
            folders.push(play.folder().join("roles"));
            folders.extend_from_slice(&loader.config().roles_path);
        }
        IncludeKind::Role => {
            if let Ok(role) = play.include(task, args, None, loader) {
                folders.push(role.path.join("tasks"));
            }
        }
        IncludeKind::Tasks => folders = resolve::folders(play, task, loader),
    }

    let depth = if names_role { 1 } else { DEEPEST_FILE };
    let mut found = Vec::new();
    for folder in folders {
        // A folder that can't be read has nothing for a run either.
        let Ok(entries) = loader.walk(folder, depth, |_| true) else { continue };
        for entry in entries {
            let name = entry.name().to_string_lossy();
            let is_yaml = name.ends_with(".yml") || name.ends_with(".yaml");
            if name.ends_with(ending) && (names_role || is_yaml) {
                found.push(entry.path);
            }
        }
    }
    found
}
