//! The names that Ansible knows, and that no file of a project has to define.

use std::sync::LazyLock;

use foldhash::HashSet;

use crate::inventory::MAGIC_NAMES;

/// What Ansible and its own plugins read, each without `ansible_`.
const SETTINGS: &str = "admin_users async_dir become become_exe become_flags become_method \
    become_pass become_password become_user common_remote_group connection control_path \
    control_path_dir deprecation_warnings doas_exe doas_flags doas_pass doas_user docker_host \
    docker_user facts_modules group_priority host host_key_checking interpreter_python_fallback \
    lxc_host lxd_host managed module_compression network_os no_target_syslog password pipelining \
    port private_key private_key_file private_key_passphrase python_interpreter remote_tmp \
    runas_flags runas_pass runas_user scp_executable scp_extra_args scp_if_ssh sftp_batch_mode \
    sftp_executable sftp_extra_args shell_allow_world_readable_temp shell_executable shell_type \
    ssh_args ssh_common_args ssh_executable ssh_extra_args ssh_host ssh_host_key_checking ssh_pass \
    ssh_password ssh_password_mechanism ssh_pipelining ssh_pkcs11_provider ssh_port \
    ssh_private_key ssh_private_key_file ssh_private_key_passphrase ssh_retries ssh_timeout \
    ssh_transfer_method ssh_use_tty ssh_user ssh_verbosity sshpass_prompt su_exe su_flags su_pass \
    su_prompt_l10n su_user sudo_chdir sudo_exe sudo_flags sudo_pass sudo_user syslog_facility \
    system_tmpdirs target_log_info timeout user winrm_host winrm_pass winrm_password winrm_path \
    winrm_port winrm_scheme winrm_transport winrm_user";

/// The common facts, each without `ansible_`.
const FACTS: &str = "all_ipv4_addresses all_ipv6_addresses apparmor architecture bios_date \
    bios_vendor bios_version board_name board_serial board_vendor chassis_serial chassis_vendor \
    cmdline date_time default_ipv4 default_ipv6 device_links devices distribution \
    distribution_file_path distribution_file_variety distribution_major_version \
    distribution_minor_version distribution_release distribution_version dns domain \
    effective_group_id effective_user_id env fips form_factor fqdn hostname hostnqn interfaces \
    is_chroot iscsi_iqn kernel kernel_version loadavg local lsb lvm machine machine_id memfree_mb \
    memory_mb memtotal_mb mounts nodename os_family packages pkg_mgr proc_cmdline processor \
    processor_cores processor_count processor_nproc processor_threads_per_core processor_vcpus \
    product_name product_serial product_uuid product_version python python_version real_group_id \
    real_user_id selinux service_mgr services swapfree_mb swaptotal_mb system system_capabilities \
    system_vendor systemd uptime_seconds user_dir user_gecos user_gid user_id user_shell user_uid \
    userspace_architecture userspace_bits virtualization_role virtualization_type";

/// The variables that describe a run, each without `ansible_`.
const OF_A_RUN: &str = "check_mode collection_name config_file dependent_role_names diff_mode \
    facts failed_result failed_task forks index_var inventory_sources limit loop loop_var \
    parent_role_names parent_role_paths play_batch play_hosts play_hosts_all play_name \
    play_role_names playbook_python role_name role_names run_tags search_path skip_tags verbosity \
    version";

/// The keys in common modules' results, in facts and in the items of `with_dict`, and the everyday
/// words that are one letter off those.
const KEYS: &str = "address alias atime attempts changed checksum code codename content count \
    ctime data date dest device epoch exists failed file files fstype gateway group hour interface \
    ipv4 ipv6 isblk ischr isdir isfifo isgid islnk iso8601 isreg issock isuid item json key line \
    macaddress main major mask matched minor minute mode model month mount mtime name netmask \
    network node nodes note owner path port ports release result results rgrp role roth route rusr \
    second site size skipped start stat state states stats status stderr stderr_lines stdout \
    stdout_lines tier time type types unreachable user value values version wgrp woth wusr xgrp \
    xoth xusr year";

const BUILT_IN: [&str; 6] = ["groups", "hostname", "hostvars", "omit", "playbook_dir", "vars"];

pub(super) fn settings() -> impl Iterator<Item = &'static str> {
    SETTINGS.split(' ')
}

pub(super) fn is_setting(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| settings().collect());
    NAMES.contains(name)
}

/// What commonly follows `ansible_` in a name.
pub(super) fn after_prefix() -> impl Iterator<Item = &'static str> {
    [SETTINGS, FACTS, OF_A_RUN].into_iter().flat_map(|names| names.split(' '))
}

pub(super) fn keys() -> impl Iterator<Item = &'static str> {
    [KEYS, FACTS].into_iter().flat_map(|names| names.split(' '))
}

/// The variables that every host has, apart from those that start with `ansible_`.
pub(super) fn variables() -> impl Iterator<Item = &'static str> {
    BUILT_IN.into_iter().chain(MAGIC_NAMES)
}

/// Whether kkvars itself may give a variable of this name.
pub(super) fn is_built_in(name: &str) -> bool {
    match name.strip_prefix("ansible_") {
        Some(rest) => !is_setting(rest),
        None => variables().any(|known| known == name),
    }
}
