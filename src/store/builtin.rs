//! The variables that kkvars sets itself.

use arcstr::literal;

use super::Scope;
use crate::inventory::MAGIC_NAMES;
use crate::layer::{Dialect, Rank};
use crate::project::Loader;
use crate::template::{self, Variables};
use crate::value::{Map, Value};

pub(super) fn constants(loader: &Loader) -> Map {
    let [major, minor, revision] = loader.ansible_version().version.numbers().map(i64::from);
    let version = Value::from(format!("{major}.{minor}.{revision}"));
    let version = [
        ("string", version.clone()),
        ("full", version),
        ("major", major.into()),
        ("minor", minor.into()),
        ("revision", revision.into()),
    ];
    Map::from_iter([
        ("ansible_version", Map::from_iter(version).into()),
        ("ansible_check_mode", false.into()),
        ("ansible_diff_mode", false.into()),
        ("ansible_verbosity", 0.into()),
        ("ansible_forks", loader.config().forks.into()),
        ("ansible_run_tags", Value::from_iter(["all"])),
        ("ansible_skip_tags", Vec::new().into()),
        ("ansible_config_file", loader.config().file().map(|file| file.to_string_lossy()).into()),
        ("ansible_playbook_python", "python3".into()),
        ("vars", template::own_vars()),
    ])
}

impl Scope<'_> {
    /// Whether [`builtin`](Self::builtin) answers to this name on any host.
    pub(super) fn may_be_builtin(&self, name: &str) -> bool {
        match name {
            "groups" | "hostvars" | "kkvars_result" | "playbook_dir" | "hostname" | "vars" => true,
            "ansible_inventory_sources" | "ansible_facts" => true,
            _ if name.starts_with("ansible_") => {
                let snapshot = self.snapshot();
                snapshot.project.constants.contains(name) || snapshot.run_variables.contains(name)
            }
            _ => MAGIC_NAMES.contains(&name),
        }
    }

    /// A built-in variable, and the highest rank that it overrides.
    pub(super) fn builtin(&self, name: &str) -> Option<(Rank, Value)> {
        let (snapshot, inventory) = (self.snapshot(), self.inventory());
        let above_all = match name {
            "groups" => inventory.groups_value(),
            "hostvars" if !self.vars.is_peer => self.peers.hostvars(snapshot),
            "kkvars_result" => snapshot.result().clone(),
            "playbook_dir" => inventory.playbook_dir().to_string_lossy().into(),
            "ansible_inventory_sources" => inventory.sources().iter().collect(),
            "ansible_facts" => return Some((Rank::Remote, self.namespaced_facts())),
            "hostname" if inventory.precedence() == Dialect::KubeKey => self.kubekey_hostname()?,
            // A variable may be named `vars`.
            "vars" => {
                return Some((Rank::RoleDefaults, snapshot.project.constants.get(name)?.clone()));
            }
            _ if name.starts_with("ansible_") => {
                snapshot.run_variables.get(name).or(snapshot.project.constants.get(name))?.clone()
            }
            _ => {
                let rank = if inventory.precedence() == Dialect::KubeKey {
                    Rank::Extra
                } else {
                    Rank::InventoryHost
                };
                return Some((rank, inventory.magic(self.vars.host?, name)?));
            }
        };
        Some((Rank::Extra, above_all))
    }

    /// The name that the host reports, or else its name in the inventory, unless a layer has one.
    fn kubekey_hostname(&self) -> Option<Value> {
        if let Some(os) = self.lookup(None, &literal!("os"))
            && let Some(reported) =
                if os.unknown().is_some() { Some(&os) } else { os.get("hostname") }
        {
            return Some(reported.clone());
        }
        if self.layers().any(|layer| layer.vars.contains("hostname")) {
            return None;
        }
        Some(self.inventory().name(self.vars.host?).into())
    }

    /// The built-in variables that count among the host's own. The rest are the same everywhere, or
    /// bulky.
    pub(super) fn builtin_names(&self) -> impl Iterator<Item = &'static str> {
        let of_dialect: &[_] = match self.inventory().precedence() {
            Dialect::KubeKey => &["hostname"],
            Dialect::Ansible => &["ansible_facts", "playbook_dir"],
        };
        let of_host = match self.vars.host {
            Some(host) => self.inventory().magic_names(host),
            None => &[],
        };
        of_host.iter().chain(of_dialect).copied()
    }
}
