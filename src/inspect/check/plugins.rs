//! Tells a misspelt filter, test or lookup from one that only Ansible has.

use crate::error::{Cause, Error, PluginKind};
use crate::project::Loader;
use crate::template::{FILTERS, LOOKUPS, TESTS};

/// The short names that Ansible still passes on to a collection.
const MOVED_FILTERS: &str = "cidr_merge comp_type5 gcp_kms_decrypt gcp_kms_encrypt hash_salt \
    hwaddr ip4_hex k8s_config_resource_name parse_cli parse_cli_textfsm parse_xml random_mac slaac \
    type5_pw vlan_parser";
const MOVED_LOOKUPS: &str = "avi aws_account_attribute aws_secret aws_service_ip_ranges aws_ssm \
    cartesian chef_databag conjur_variable consul_kv cpm_metering cpm_status credstash \
    cyberarkpassword dig dnstxt etcd filetree gcp_storage_file grafana_dashboard hashi_vault hiera \
    k8s keyring laps_password lastpass lmdb_kv manifold mongodb nios nios_next_ip \
    nios_next_network onepassword onepassword_raw openshift passwordstore rabbitmq redis \
    shelvefile skydive";

/// Whether `error` names a plugin that Ansible wouldn't find either.
pub(super) fn is_unknown_to_ansible(error: &Error, loader: &Loader) -> bool {
    let Some(Cause::UnknownPlugin { kind, name }) = error.cause() else { return false };
    let is_among =
        |names: &str| names.split(' ').any(|moved| name.rsplit('.').next() == Some(moved));
    match kind {
        PluginKind::Filter => !FILTERS.may_be_python(name, loader) && !is_among(MOVED_FILTERS),
        PluginKind::Lookup => !LOOKUPS.may_be_python(name, loader) && !is_among(MOVED_LOOKUPS),
        PluginKind::Test => !TESTS.may_be_python(name, loader),
    }
}
