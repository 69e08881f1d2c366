//! Which entries of `module_defaults` are for a module.

use super::keywords::mismatch;
use crate::error::Result;
use crate::playbook::{Keyword, Play, Task};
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

    let module = &present_name(scope, play, module)?;
    let collections = task.frame.collections();
    let gathers_with = |name: &str| name == "setup" && module == "gather_facts";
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
                if is_same_module(&member, module, &collections) || gathers_with(&member) {
                    of_groups.push(args.clone());
                    break;
                }
            }
        } else if gathers_with(&name) {
            // What is given for the action itself wins.
            own.insert(0, args.clone());
        } else if is_same_module(&name, module, &collections) {
            own.push(args.clone());
        }
    }
    Ok([of_groups, own].concat())
}

/// A module's name after the redirects of its collections.
fn present_name(scope: &Scope, play: &Play, name: &str) -> Result<String> {
    // Redirects that go in a circle are reported where the module is looked for.
    const MOST_REDIRECTS: usize = 20;
    let loader = scope.snapshot().loader();
    let mut name = builtin_name(name).to_owned();
    for _ in 0..MOST_REDIRECTS {
        let [namespace, collection, module] = name.splitn(3, '.').collect::<Vec<_>>()[..] else {
            break;
        };
        if name.starts_with("group/") {
            break;
        }
        let root = loader.collection(namespace, collection, &[play.folder().to_owned()])?;
        let runtime = match root.map(|root| root.join("meta/runtime.yml")) {
            Some(path) if loader.is_file(&path) => loader.load(path)?,
            _ => break,
        };
        let route = || runtime.get("plugin_routing")?.get("modules")?.get(module)?.get("redirect");
        let Some(target) = route() else { break };
        name = builtin_name(&target.text()).to_owned();
    }
    Ok(name)
}

/// Either name may leave out its collection. A name of ansible-core's own stands for a collection's
/// module only if the task searches that collection.
fn is_same_module(entry: &str, module: &str, collections: &[String]) -> bool {
    let is_short_for = |short: &str, full: &str| match full.rsplit_once('.') {
        Some((collection, last)) if last == short => {
            collections.iter().any(|searched| searched == collection)
                || !CORE_MODULES.split(' ').any(|name| name == short)
        }
        _ => false,
    };
    entry == module || is_short_for(module, entry) || is_short_for(entry, module)
}
