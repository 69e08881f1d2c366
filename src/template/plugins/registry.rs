//! How a name finds its filter, test or lookup.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::{
    FilterFn, LookupFn, Plugin, PythonPlugin, TestFn, ansible, collections, data, jinja, lookups,
};
use crate::error::{Cause, Error, PluginKind, Result};
use crate::project::Loader;

pub(crate) static FILTERS: LazyLock<Registry<FilterFn>> = LazyLock::new(|| {
    Registry::of(
        PluginKind::Filter,
        &[jinja::FILTERS, ansible::FILTERS, data::FILTERS, collections::FILTERS],
    )
});
pub(crate) static TESTS: LazyLock<Registry<TestFn>> = LazyLock::new(|| {
    Registry::of(PluginKind::Test, &[jinja::TESTS, ansible::TESTS, data::TESTS, collections::TESTS])
});
pub(crate) static LOOKUPS: LazyLock<Registry<LookupFn>> =
    LazyLock::new(|| Registry::of(PluginKind::Lookup, &[lookups::LOOKUPS]));

/// The short names that Ansible still passes on to a collection.
const MOVED_FILTERS: &str = "cidr_merge comp_type5 gcp_kms_decrypt gcp_kms_encrypt hash_salt \
    hwaddr ip4_hex ipaddr ipmath ipsubnet ipv4 ipv6 ipwrap k8s_config_resource_name \
    network_in_network network_in_usable next_nth_usable nthhost parse_cli parse_cli_textfsm \
    parse_xml previous_nth_usable random_mac reduce_on_network slaac type5_pw vlan_parser";
const MOVED_LOOKUPS: &str = "avi aws_account_attribute aws_secret aws_service_ip_ranges aws_ssm \
    cartesian chef_databag conjur_variable consul_kv cpm_metering cpm_status credstash \
    cyberarkpassword dig dnstxt etcd filetree gcp_storage_file grafana_dashboard hashi_vault hiera \
    k8s keyring laps_password lastpass lmdb_kv manifold mongodb nios nios_next_ip \
    nios_next_network onepassword onepassword_raw openshift passwordstore rabbitmq redis \
    shelvefile skydive";

/// What a name stands for in one project.
pub(crate) enum Found<F: 'static> {
    Native(&'static Plugin<F>),
    Python(PythonPlugin),
}

/// The plugins of one kind, by name.
pub(crate) struct Registry<F: 'static> {
    kind: PluginKind,
    by_name: HashMap<&'static str, &'static Plugin<F>>,
}

impl<F> Registry<F> {
    /// A later family's plugin hides an earlier one's, as Ansible's `unique` hides Jinja's.
    fn of(kind: PluginKind, families: &[&[&'static [Plugin<F>]]]) -> Self {
        let mut by_name = HashMap::default();
        for plugin in families.iter().copied().flatten().copied().flatten() {
            by_name.insert(plugin.name, plugin);
            if plugin.short_name_works
                && let Some((_, short)) = plugin.name.rsplit_once('.')
            {
                by_name.insert(short, plugin);
            }
        }
        Self { kind, by_name }
    }

    /// The plugin that Ansible would use. The project's own hides a built-in, unless that is named
    /// in full. Python doesn't start for this, so a collection's plugin may turn out to be missing.
    pub fn find(&self, name: &str, loader: &Loader) -> Result<Found<F>> {
        let own_name = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        let file = loader.python_plugin(self.kind, own_name);
        if file.is_none() {
            if let Some(plugin) = self.by_name.get(builtin_name(name)) {
                if !loader.follows_at_least(plugin.since) {
                    let hint = format!("it came with ansible-core 2.{}", plugin.since);
                    return Err(self.unknown(name).with_hint(hint));
                }
                if name != plugin.name && loader.has_older_templates() && self.is_jinjas(plugin) {
                    let hint = format!("before ansible-core 2.19, write it as '{}'", plugin.name);
                    return Err(self.unknown(name).with_hint(hint));
                }
                return Ok(Found::Native(plugin));
            }
            if !self.may_be_python(name, loader) {
                return Err(self.unknown(name));
            }
        }
        Ok(Found::Python(PythonPlugin { kind: self.kind, name: name.into(), file }))
    }

    /// Whether it comes with Jinja, and Ansible has none of its own in its place.
    fn is_jinjas(&self, plugin: &Plugin<F>) -> bool {
        let name = plugin.name;
        match self.kind {
            PluginKind::Filter => name == "tojson" || has_name(jinja::FILTERS, name),
            PluginKind::Test => has_name(jinja::TESTS, name),
            PluginKind::Lookup => false,
        }
    }

    /// Whether a plugin of this name would be one of Python's.
    pub fn runs_in_python(&self, name: &str, loader: &Loader) -> bool {
        let own_name = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        loader.python_plugin(self.kind, own_name).is_some()
            || (!self.by_name.contains_key(builtin_name(name)) && self.may_be_python(name, loader))
    }

    fn may_be_python(&self, name: &str, loader: &Loader) -> bool {
        let moved = match self.kind {
            PluginKind::Filter => MOVED_FILTERS,
            PluginKind::Lookup => MOVED_LOOKUPS,
            PluginKind::Test => "",
        };
        let name = builtin_name(name);
        name.matches('.').count() > 1
            || moved.split_whitespace().any(|moved| moved == name)
            || loader.has_opaque_python_plugins(self.kind)
    }

    fn unknown(&self, name: &str) -> Error {
        Error::unsupported(format!("there is no {} named '{name}'", self.kind))
            .with_cause(Cause::UnknownPlugin { kind: self.kind, name: name.to_owned() })
            .suggesting(name, self.by_name.keys())
    }

    /// Whether Ansible has a plugin of this name.
    pub fn exists(&self, name: &str, loader: &Loader) -> Result<bool> {
        match self.find(name, loader) {
            Ok(Found::Native(_)) => Ok(true),
            Ok(Found::Python(plugin)) => plugin.exists(loader),
            Err(_) => Ok(false),
        }
    }
}

fn has_name<F>(family: &[&[Plugin<F>]], name: &str) -> bool {
    family.iter().copied().flatten().any(|plugin| plugin.name == name)
}

/// The name of a module or plugin without `ansible.builtin.` or `ansible.legacy.`.
pub(crate) fn builtin_name(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.")
        .or_else(|| name.strip_prefix("ansible.legacy."))
        .unwrap_or(name)
}
