//! Which entries of `module_defaults` are for a module.

use super::keywords::mismatch;
use crate::error::Result;
use crate::playbook::{Keyword, Play, Task, core_runtime};
use crate::store::Scope;
use crate::template::builtin_name;
use crate::value::{Map, Value};

const CORE_MODULES: &str = "add_host apt apt_key apt_repository assemble assert async_status \
    blockinfile command copy cron deb822_repository debconf debug dnf dnf5 dpkg_selections expect \
    fail fetch file find gather_facts get_url getent git group group_by hostname import_playbook \
    import_role import_tasks include_role include_tasks include_vars iptables known_hosts \
    lineinfile meta mount_facts package package_facts pause ping pip raw reboot replace rpm_key \
    script service service_facts set_fact set_stats setup shell slurp stat subversion systemd \
    systemd_service sysvinit tempfile template unarchive uri user validate_argument_spec wait_for \
    wait_for_connection yum_repository";

/// The entries of `module_defaults` for `module`: those of its groups, then its own.
pub(super) fn written_defaults(
    scope: &Scope,
    play: &Play,
    task: &Task,
    module: &str,
) -> Result<Vec<Value>> {
    // An inner entry replaces an outer one whole.
    let mut entries = Map::new();
    for written in task.frame.keywords.all(Keyword::ModuleDefaults) {
        let Some(by_module) = written.as_map() else {
            return Err(mismatch(written, "module_defaults", "a map that is written out"));
        };
        for (name, args) in by_module.iter() {
            entries.insert(present_name(scope, play, &name.text())?, args);
        }
    }

    if entries.is_empty() {
        return Ok(Vec::new());
    }

    let present = present_name(scope, play, module)?;
    let search = Search {
        collections: task.frame.collections(),
        // Its own modules need none, which spares looking for ansible-core.
        knows_redirects: is_core(&present) || core_runtime(scope.snapshot().loader())?.is_some(),
    };
    // The task's `collections` come before any redirect, so the written name counts too.
    let names_it = |name: &str| search.is_same(name, &present) || search.is_same(name, module);
    let gathers_with = |name: &str| name == "setup" && present == "gather_facts";
    let mut of_groups = Vec::new();
    let mut own = Vec::new();
    for (name, args) in entries.iter() {
        let name = name.text();
        if let Some(group) = name.strip_prefix("group/") {
            let members = play
                .action_group(group, scope.snapshot().loader())
                .map_err(|error| error.at(args.origin()))?;
            for member in members.iter() {
                let member = present_name(scope, play, member)?;
                if names_it(&member) || gathers_with(&member) {
                    of_groups.push(args.clone());
                    break;
                }
            }
        } else if gathers_with(&name) {
            // What is given for the action itself wins.
            own.insert(0, args.clone());
        } else if names_it(&name) {
            own.push(args.clone());
        }
    }
    Ok([of_groups, own].concat())
}

/// A module's name after the redirects of ansible-core and of its collections.
fn present_name(scope: &Scope, play: &Play, name: &str) -> Result<String> {
    // Redirects that go in a circle are reported where the module is looked for.
    const MOST_REDIRECTS: usize = 20;
    let loader = scope.snapshot().loader();
    let mut name = name.to_owned();
    for _ in 0..MOST_REDIRECTS {
        let short = builtin_name(&name);
        if name.starts_with("group/") || is_core(short) {
            return Ok(short.to_owned());
        }
        match play.module_redirect(short, loader)? {
            Some(target) => name = target,
            None => break,
        }
    }
    // `ansible.builtin.NAME` keeps its collection here, since it is never a module of `library/`.
    Ok(name.strip_prefix("ansible.legacy.").unwrap_or(&name).to_owned())
}

fn is_core(short_name: &str) -> bool {
    CORE_MODULES.split(' ').any(|name| name == short_name)
}

/// How a task's short names are looked up.
struct Search {
    collections: Vec<String>,
    /// Without ansible-core's redirects, a name that isn't its own may be any collection's.
    knows_redirects: bool,
}

impl Search {
    /// Either name may leave out its collection.
    fn is_same(&self, entry: &str, module: &str) -> bool {
        entry == module || self.is_short_for(module, entry) || self.is_short_for(entry, module)
    }

    fn is_short_for(&self, short: &str, full: &str) -> bool {
        match full.rsplit_once('.') {
            Some((collection, last)) if last == short => {
                self.collections.iter().any(|searched| searched == collection)
                    || !(self.knows_redirects || is_core(short))
            }
            _ => false,
        }
    }
}
