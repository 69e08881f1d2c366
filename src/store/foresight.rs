//! What a walk of a playbook knows that it doesn't know.
//!
//! Most unknowns stand in a layer, in the place of a value. These are the ones that can't: those
//! whose names are unknown too.

use std::sync::Arc;

use super::{Context, KnownAdvice, Scope, Snapshot, facts};
use crate::error::{Cause, Error, Result};
use crate::inventory::HostId;
use crate::layer::{Dialect, Layer, Rank};
use crate::template::Runtime;
use crate::template::go::MadeFiles;
use crate::value::Value;

/// The starts of Ansible's own variables, which no host reports.
const NOT_FACTS: [&str; 12] = [
    "ansible_collection_name",
    "ansible_failed_",
    "ansible_group_priority",
    "ansible_index_var",
    "ansible_limit",
    "ansible_loop",
    "ansible_managed",
    "ansible_parent_role_",
    "ansible_play_",
    "ansible_role_",
    "ansible_search_path",
    "ansible_sudo",
];

/// The two names of each setting of a connection.
const ALIASES: [[&str; 2]; 6] = [
    ["ansible_host", "ansible_ssh_host"],
    ["ansible_port", "ansible_ssh_port"],
    ["ansible_user", "ansible_ssh_user"],
    ["ansible_password", "ansible_ssh_pass"],
    ["ansible_private_key_file", "ansible_ssh_private_key_file"],
    ["ansible_timeout", "ansible_ssh_timeout"],
];

#[derive(Clone, Default)]
pub(crate) struct Foresight {
    /// Whether chance, the clock and lookups with effects are unknown, and not called.
    pub holds_back_effects: bool,
    /// The variable `groups`, if the members of some are unknown.
    pub groups: Option<Layer>,
    pub made_files: MadeFiles,
    pub(super) advice: Arc<KnownAdvice>,
    hosts: imbl::OrdMap<HostId, HostForesight>,
}

#[derive(Clone, Default)]
pub(crate) struct HostForesight {
    /// Whether a run would have gathered facts by now.
    pub has_gathered: bool,
    /// Why a variable of any name may have been set.
    pub any_variable: Option<Error>,
    /// The variables of the groups that the host may be in, each unknown.
    pub layers: Vec<Layer>,
}

impl Foresight {
    pub fn host_mut(&mut self, host: HostId) -> &mut HostForesight {
        self.hosts.entry(host).or_default()
    }

    /// The layers that it adds to a host's.
    pub(super) fn layers(&self, host: Option<HostId>) -> impl Iterator<Item = &Layer> {
        let of_host = host.and_then(|host| self.hosts.get(&host));
        self.groups.iter().chain(of_host.into_iter().flat_map(|host| &host.layers))
    }
}

impl Snapshot {
    /// The same store, in which chance and lookups with effects are no longer unknown.
    pub(crate) fn with_effects(&self) -> Result<Self> {
        self.edited(|draft| {
            if self.foresight.is_some() {
                draft.foresight_mut().holds_back_effects = false;
            }
            Ok(())
        })
    }
}

impl Scope<'_> {
    /// What a play and a task have added to this scope, from which it can be made again.
    pub(crate) fn context(&self) -> Context {
        use Rank::{Magic, Parameters, PlayVars, RoleDefaults, RoleVars, TaskVars, VarsFiles};
        let is_added = |layer: &&Layer| {
            [RoleDefaults, PlayVars, VarsFiles, RoleVars, TaskVars, Parameters, Magic]
                .contains(&layer.rank)
                // What a KubeKey loop has written so far has no owner yet.
                || (layer.rank == Rank::Runtime && layer.owner.is_empty())
        };
        Context {
            layers: self.joined_layers().filter(is_added).cloned().collect(),
            search_path: self.vars.search_path.clone(),
            inventory: self.peers.variant.as_ref().map(|variant| variant.inventory.clone()),
            ..Context::default()
        }
    }

    fn host_foresight(&self) -> Option<&HostForesight> {
        self.snapshot().foresight.as_ref()?.hosts.get(&self.vars.host?)
    }

    /// Whether a run would have facts that weren't given. All that `setup` returned counts as
    /// everything.
    fn lacks_facts(&self) -> bool {
        self.host_foresight().is_some_and(|host| host.has_gathered)
            && !self.vars.facts.iter().any(|facts| facts.contains("module_setup"))
    }

    /// The variable `ansible_facts`.
    pub(super) fn namespaced_facts(&self) -> Value {
        let given = facts::namespaced(&self.vars.facts);
        if !self.lacks_facts() {
            return given;
        }
        given.with_unknown_rest(Error::unknown(Cause::WaitsForFact("ansible_facts".to_owned())))
    }

    /// What a task of a run would find under a name that nothing defines.
    pub(super) fn foreseen(&self, name: &str) -> Option<Value> {
        self.snapshot().foresight.as_ref()?;
        if let Some(implied) = self.implied(name) {
            return Some(implied);
        }
        let is_ungathered =
            is_fact(name) && self.lacks_facts() && self.snapshot().project.injects_facts;
        // Any module may discover a Python, where none is chosen.
        let is_undiscovered = name == "discovered_interpreter_python"
            && self.definitions("ansible_python_interpreter").is_empty();
        // The walk doesn't follow `delegate_to`.
        if is_ungathered || is_undiscovered || name == "ansible_delegated_vars" {
            return Some(Value::failed(Error::unknown(Cause::WaitsForFact(name.to_owned()))));
        }
        if Runtime::is_global(name) {
            return None;
        }
        self.host_foresight()?.any_variable.clone().map(Value::failed)
    }

    /// A connection variable that a task can read although nothing defines it.
    fn implied(&self, name: &str) -> Option<Value> {
        let (host, inventory) = (self.vars.host?, self.inventory());
        if self.vars.is_peer || inventory.dialect() != Dialect::Ansible {
            return None;
        }
        let mut setting = name;
        if let Some(aliases) = ALIASES.iter().find(|aliases| aliases.contains(&name)) {
            setting = aliases[0];
            if let Some(other) =
                aliases.iter().find_map(|alias| self.definitions(alias).into_iter().next())
            {
                return Some(other.value);
            }
        }
        let config = self.snapshot().loader().config();
        match setting {
            "ansible_host" if inventory.is_implicit(host) => Some("127.0.0.1".into()),
            "ansible_host" => Some(inventory.host_value(host)),
            "ansible_port" => config.remote_port.map(Value::from),
            "ansible_user" => config.remote_user.as_ref().map(Value::from),
            "ansible_private_key_file" => config.private_key_file.as_deref().map(Value::from),
            "ansible_timeout" => Some(config.timeout.into()),
            "ansible_connection" => Some(Value::from(&config.transport)),
            "ansible_shell_executable" => Some(Value::from(&config.executable)),
            _ => None,
        }
    }
}

/// Whether gathering facts could define a variable of this name.
fn is_fact(name: &str) -> bool {
    if !name.starts_with("ansible_") {
        return name.starts_with("facter_")
            || name.starts_with("ohai_")
            || ["discovered_interpreter_python", "gather_subset", "module_setup"].contains(&name);
    }
    !facts::steers_the_controller(name) && !NOT_FACTS.iter().any(|start| name.starts_with(start))
}
