//! The names of the facts that modules bring.

use crate::layer::{Dialect, Rank};
use crate::store::Scope;
use crate::value::Value;

/// The facts that modules set under names that don't start with `ansible_`.
const OF_MODULES: [(&str, &[&str]); 4] = [
    ("package_facts", &["packages"]),
    ("service_facts", &["services"]),
    ("mount_facts", &["mount_points", "aggregate_mounts"]),
    ("listen_ports_facts", &["tcp_listen", "udp_listen"]),
];

/// How the names of the facts of `setup` go on after `ansible_`.
const OF_SETUP: &str = "\
    all_ipv4_addresses all_ipv6_addresses apparmor architecture bios_ board_ chassis_ cmdline \
    date_time default_ipv4 default_ipv6 device_links devices distribution distribution_ dns \
    domain effective_group_id effective_user_id env fips form_factor fqdn hostname interfaces \
    is_chroot kernel kernel_version lo loadavg local lsb lvm machine machine_id memfree_mb \
    memory_mb memtotal_mb mounts nodename os_family pkg_mgr proc_cmdline processor processor_ \
    product_ python python_version real_group_id real_user_id selinux service_mgr \
    ssh_host_key_ecdsa_public ssh_host_key_ed25519_public ssh_host_key_rsa_public swapfree_mb \
    swaptotal_mb system system_capabilities system_vendor systemd uptime_seconds user_dir \
    user_gecos user_gid user_id user_shell user_uid userspace_ virtualization_";

/// The facts of one of Ansible's `*_facts` modules.
pub(super) fn of_module(module: &str) -> Option<&'static [&'static str]> {
    OF_MODULES.iter().find(|(known, _)| *known == module).map(|(_, facts)| *facts)
}

/// The variables in `scope` that the facts of `setup` will hide, but for the facts that are given.
pub(super) fn hidden_by_setup(scope: &Scope) -> Vec<Value> {
    let is_given = |name: &str| {
        scope.layers().any(|layer| layer.rank == Rank::Remote && layer.vars.contains(name))
    };
    let mut hidden = Vec::new();
    if is_given("module_setup") {
        return hidden;
    }
    let facts_height = Dialect::Ansible.height(Rank::Remote);
    for layer in scope.layers().filter(|layer| Dialect::Ansible.height(layer.rank) < facts_height) {
        for name in layer.vars.keys() {
            if name.as_str().is_some_and(|name| is_of_setup(name) && !is_given(name)) {
                hidden.push(name.clone());
            }
        }
    }
    hidden
}

/// A name in the list that ends in `_` stands for all that start with it.
fn is_of_setup(name: &str) -> bool {
    let Some(name) = name.strip_prefix("ansible_") else { return false };
    OF_SETUP.split(' ').any(|fact| name == fact || (fact.ends_with('_') && name.starts_with(fact)))
}
