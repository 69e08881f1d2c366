//! The name, environment variable, keys and default of each setting that kkvars knows.

use super::AnsibleVersion;
use super::read::{Reader, row};
use super::{Config, Gathering, HashBehaviour, Reaction, VarsRoot, Written};

const MISMATCH: [(&str, Reaction); 3] =
    [("error", Reaction::Error), ("ignore", Reaction::Ignore), ("warning", Reaction::Warn)];
const DUPLICATE: [(&str, Reaction); 3] =
    [("error", Reaction::Error), ("ignore", Reaction::Ignore), ("warn", Reaction::Warn)];
const GROUP_NAMES: [(&str, bool); 4] =
    [("always", true), ("ignore", false), ("never", false), ("silently", true)];
const HASH_BEHAVIOUR: [(&str, HashBehaviour); 2] =
    [("merge", HashBehaviour::Merge), ("replace", HashBehaviour::Replace)];
const GATHERING: [(&str, Gathering); 3] = [
    ("explicit", Gathering::Explicit),
    ("implicit", Gathering::Implicit),
    ("smart", Gathering::Smart),
];
const VARS_ROOT: [(&str, VarsRoot); 3] =
    [("all", VarsRoot::All), ("bottom", VarsRoot::Bottom), ("top", VarsRoot::Top)];

/// The settings that kkvars applies.
#[rustfmt::skip]
pub(super) fn applied(read: &mut Reader, version: AnsibleVersion) -> Config {
    let native_by_default = if version.has_older_templates() { "false" } else { "true" };
    // Other defaults build on it.
    read.ansible_home = read.path(row("ANSIBLE_HOME", "ANSIBLE_HOME", &["home"]).or("~/.ansible"));
    Config {
        inventory: read.placed(row("DEFAULT_HOST_LIST", "ANSIBLE_INVENTORY", &["inventory"]).or("/etc/ansible/hosts"), Reader::path_list),
        enable_plugins: read.list(row("INVENTORY_ENABLED", "ANSIBLE_INVENTORY_ENABLED", &["inventory.enable_plugins"]).or("host_list,script,auto,yaml,ini,toml")),
        inventory_ignore_extensions: read.list(row("INVENTORY_IGNORE_EXTS", "ANSIBLE_INVENTORY_IGNORE", &["inventory_ignore_extensions", "inventory.ignore_extensions"]).or(".pyc,.pyo,.swp,.bak,~,.rpm,.md,.txt,.rst,.orig,.cfg,.retry")),
        inventory_ignore_patterns: read.placed(row("INVENTORY_IGNORE_PATTERNS", "ANSIBLE_INVENTORY_IGNORE_REGEX", &["inventory_ignore_patterns", "inventory.ignore_patterns"]).or(""), Reader::list),
        host_pattern_mismatch: read.choice(row("HOST_PATTERN_MISMATCH", "ANSIBLE_HOST_PATTERN_MISMATCH", &["inventory.host_pattern_mismatch"]).or("warning"), MISMATCH),
        force_valid_group_names: read.choice(row("TRANSFORM_INVALID_GROUP_CHARS", "ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS", &["force_valid_group_names"]).or("never"), GROUP_NAMES),
        unparsed_is_failed: read.placed(row("INVENTORY_UNPARSED_IS_FAILED", "ANSIBLE_INVENTORY_UNPARSED_FAILED", &["inventory.unparsed_is_failed"]).or("false"), Reader::flag),
        inventory_yaml_extensions: read.list(row("INVENTORY_YAML_EXTENSIONS", "ANSIBLE_INVENTORY_PLUGIN_EXTS", &["inventory_plugin_yaml.yaml_valid_extensions"]).or("")),

        hash_behaviour: read.choice(row("DEFAULT_HASH_BEHAVIOUR", "ANSIBLE_HASH_BEHAVIOUR", &["hash_behaviour"]).or("replace"), HASH_BEHAVIOUR),
        precedence: read.list(row("VARIABLE_PRECEDENCE", "ANSIBLE_PRECEDENCE", &["precedence"]).or("all_inventory,groups_inventory,all_plugins_inventory,all_plugins_play,groups_plugins_inventory,groups_plugins_play")),
        vars_plugins_enabled: read.placed(row("VARIABLE_PLUGINS_ENABLED", "ANSIBLE_VARS_ENABLED", &["vars_plugins_enabled"]).or("host_group_vars"), Reader::list),
        yaml_valid_extensions: read.list(row("YAML_FILENAME_EXTENSIONS", "ANSIBLE_YAML_FILENAME_EXT", &["yaml_valid_extensions"]).or(".yml,.yaml,.json")),
        duplicate_dict_key: read.choice(row("DUPLICATE_YAML_DICT_KEY", "ANSIBLE_DUPLICATE_YAML_DICT_KEY", &["duplicate_dict_key"]).or("warn"), DUPLICATE),
        playbook_dir: read.path(row("PLAYBOOK_DIR", "ANSIBLE_PLAYBOOK_DIR", &["playbook_dir"])),
        private_role_vars: read.placed(row("DEFAULT_PRIVATE_ROLE_VARS", "ANSIBLE_PRIVATE_ROLE_VARS", &["private_role_vars"]).or("false"), Reader::flag),
        inject_facts_as_vars: read.flag(row("INJECT_FACTS_AS_VARS", "ANSIBLE_INJECT_FACT_VARS", &["inject_facts_as_vars"]).or("true")),
        playbook_vars_root: read.choice(row("PLAYBOOK_VARS_ROOT", "ANSIBLE_PLAYBOOK_VARS_ROOT", &["playbook_vars_root"]).or("top"), VARS_ROOT),

        fact_caching: read.placed(row("CACHE_PLUGIN", "ANSIBLE_CACHE_PLUGIN", &["fact_caching"]).or("memory"), Reader::text),
        fact_caching_connection: read.path(row("CACHE_PLUGIN_CONNECTION", "ANSIBLE_CACHE_PLUGIN_CONNECTION", &["fact_caching_connection"])),
        fact_caching_prefix: read.placed(row("CACHE_PLUGIN_PREFIX", "ANSIBLE_CACHE_PLUGIN_PREFIX", &["fact_caching_prefix"]).or("ansible_facts"), Reader::text),
        fact_caching_timeout: read.integer(row("CACHE_PLUGIN_TIMEOUT", "ANSIBLE_CACHE_PLUGIN_TIMEOUT", &["fact_caching_timeout"]).or("86400")),

        allow_broken_conditionals: read.flag(row("ALLOW_BROKEN_CONDITIONALS", "ANSIBLE_ALLOW_BROKEN_CONDITIONALS", &["allow_broken_conditionals"]).or("false")),
        jinja2_native: read.flag(row("DEFAULT_JINJA2_NATIVE", "ANSIBLE_JINJA2_NATIVE", &["jinja2_native"]).or(native_by_default)),
        allow_embedded_templates: read.flag(row("ALLOW_EMBEDDED_TEMPLATES", "ANSIBLE_ALLOW_EMBEDDED_TEMPLATES", &["allow_embedded_templates"]).or("true")),
        jinja2_extensions: read.list(row("DEFAULT_JINJA2_EXTENSIONS", "ANSIBLE_JINJA2_EXTENSIONS", &["jinja2_extensions"]).or("")),
        ansible_managed: read.text(row("DEFAULT_MANAGED_STR", "", &["ansible_managed"]).or("Ansible managed")),

        ask_vault_pass: read.flag(row("DEFAULT_ASK_VAULT_PASS", "ANSIBLE_ASK_VAULT_PASS", &["ask_vault_pass"]).or("false")),
        vault_password_file: read.path(row("DEFAULT_VAULT_PASSWORD_FILE", "ANSIBLE_VAULT_PASSWORD_FILE", &["vault_password_file"])),
        vault_identity: read.text(row("DEFAULT_VAULT_IDENTITY", "ANSIBLE_VAULT_IDENTITY", &["vault_identity"]).or("default")),
        vault_identity_list: read.list(row("DEFAULT_VAULT_IDENTITY_LIST", "ANSIBLE_VAULT_IDENTITY_LIST", &["vault_identity_list"]).or("")),
        vault_encrypt_identity: read.optional_text(row("DEFAULT_VAULT_ENCRYPT_IDENTITY", "ANSIBLE_VAULT_ENCRYPT_IDENTITY", &["vault_encrypt_identity"])),
        vault_id_match: read.flag(row("DEFAULT_VAULT_ID_MATCH", "ANSIBLE_VAULT_ID_MATCH", &["vault_id_match"]).or("false")),
        vault_encrypt_salt: read.optional_text(row("VAULT_ENCRYPT_SALT", "ANSIBLE_VAULT_ENCRYPT_SALT", &["vault_encrypt_salt"])),

        roles_path: read.search_path(row("DEFAULT_ROLES_PATH", "ANSIBLE_ROLES_PATH", &["roles_path"]).or("@/roles:/usr/share/ansible/roles:/etc/ansible/roles")),
        collections_path: read.search_path(row("COLLECTIONS_PATHS", "ANSIBLE_COLLECTIONS_PATH", &["collections_path"]).or("@/collections:/usr/share/ansible/collections")),
        collections_scan_sys_path: read.flag(row("COLLECTIONS_SCAN_SYS_PATH", "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH", &["collections_scan_sys_path"]).or("true")),
        collections_on_ansible_version_mismatch: read.choice(row("COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH", "ANSIBLE_COLLECTIONS_ON_ANSIBLE_VERSION_MISMATCH", &["collections_on_ansible_version_mismatch"]).or("warning"), MISMATCH),
        library: read.search_path(row("DEFAULT_MODULE_PATH", "ANSIBLE_LIBRARY", &["library"]).or("@/plugins/modules:/usr/share/ansible/plugins/modules")),
        module_utils: read.search_path(row("DEFAULT_MODULE_UTILS_PATH", "ANSIBLE_MODULE_UTILS", &["module_utils"]).or("@/plugins/module_utils:/usr/share/ansible/plugins/module_utils")),
        action_plugins: read.search_path(row("DEFAULT_ACTION_PLUGIN_PATH", "ANSIBLE_ACTION_PLUGINS", &["action_plugins"]).or("@/plugins/action:/usr/share/ansible/plugins/action")),
        stdout_callback: read.text(row("DEFAULT_STDOUT_CALLBACK", "ANSIBLE_STDOUT_CALLBACK", &["stdout_callback"]).or("default")),
        callbacks_enabled: read.list(row("CALLBACKS_ENABLED", "ANSIBLE_CALLBACKS_ENABLED", &["callbacks_enabled"]).or("")),
        callback_plugins: read.search_path(row("DEFAULT_CALLBACK_PLUGIN_PATH", "ANSIBLE_CALLBACK_PLUGINS", &["callback_plugins"]).or("@/plugins/callback:/usr/share/ansible/plugins/callback")),
        filter_plugins: read.search_path(row("DEFAULT_FILTER_PLUGIN_PATH", "ANSIBLE_FILTER_PLUGINS", &["filter_plugins"]).or("@/plugins/filter:/usr/share/ansible/plugins/filter")),
        inventory_plugins: read.search_path(row("DEFAULT_INVENTORY_PLUGIN_PATH", "ANSIBLE_INVENTORY_PLUGINS", &["inventory_plugins"]).or("@/plugins/inventory:/usr/share/ansible/plugins/inventory")),
        lookup_plugins: read.search_path(row("DEFAULT_LOOKUP_PLUGIN_PATH", "ANSIBLE_LOOKUP_PLUGINS", &["lookup_plugins"]).or("@/plugins/lookup:/usr/share/ansible/plugins/lookup")),
        test_plugins: read.search_path(row("DEFAULT_TEST_PLUGIN_PATH", "ANSIBLE_TEST_PLUGINS", &["test_plugins"]).or("@/plugins/test:/usr/share/ansible/plugins/test")),
        vars_plugins: read.search_path(row("DEFAULT_VARS_PLUGIN_PATH", "ANSIBLE_VARS_PLUGINS", &["vars_plugins"]).or("@/plugins/vars:/usr/share/ansible/plugins/vars")),

        forks: read.integer(row("DEFAULT_FORKS", "ANSIBLE_FORKS", &["forks"]).or("5")),
        strategy: read.text(row("DEFAULT_STRATEGY", "ANSIBLE_STRATEGY", &["strategy"]).or("linear")),
        gathering: read.choice(row("DEFAULT_GATHERING", "ANSIBLE_GATHERING", &["gathering"]).or("implicit"), GATHERING),
        facts_modules: read.list(row("FACTS_MODULES", "ANSIBLE_FACTS_MODULES", &["facts_modules"]).or("smart")),
        invalid_task_attribute_failed: read.flag(row("INVALID_TASK_ATTRIBUTE_FAILED", "ANSIBLE_INVALID_TASK_ATTRIBUTE_FAILED", &["invalid_task_attribute_failed"]).or("true")),
        enable_task_debugger: read.placed(row("ENABLE_TASK_DEBUGGER", "ANSIBLE_ENABLE_TASK_DEBUGGER", &["enable_task_debugger"]).or("false"), Reader::flag),
        keep_remote_files: read.placed(row("DEFAULT_KEEP_REMOTE_FILES", "ANSIBLE_KEEP_REMOTE_FILES", &["keep_remote_files"]).or("false"), Reader::flag),
        plugin_filters_cfg: read.path(row("PLUGIN_FILTERS_CFG", "", &["plugin_filters_cfg"])),
        retry_files_enabled: read.flag(row("RETRY_FILES_ENABLED", "ANSIBLE_RETRY_FILES_ENABLED", &["retry_files_enabled"]).or("false")),
        retry_files_save_path: read.path(row("RETRY_FILES_SAVE_PATH", "ANSIBLE_RETRY_FILES_SAVE_PATH", &["retry_files_save_path"])),
        log_path: read.path(row("DEFAULT_LOG_PATH", "ANSIBLE_LOG_PATH", &["log_path"])),
        run_tags: read.list(row("TAGS_RUN", "ANSIBLE_RUN_TAGS", &["tags.run"]).or("")),
        skip_tags: read.list(row("TAGS_SKIP", "ANSIBLE_SKIP_TAGS", &["tags.skip"]).or("")),
        any_errors_fatal: read.flag(row("ANY_ERRORS_FATAL", "ANSIBLE_ANY_ERRORS_FATAL", &["any_errors_fatal"]).or("false")),
        force_handlers: read.flag(row("DEFAULT_FORCE_HANDLERS", "ANSIBLE_FORCE_HANDLERS", &["force_handlers"]).or("false")),
        error_on_missing_handler: read.flag(row("ERROR_ON_MISSING_HANDLER", "ANSIBLE_ERROR_ON_MISSING_HANDLER", &["error_on_missing_handler"]).or("true")),
        task_timeout: read.integer(row("TASK_TIMEOUT", "ANSIBLE_TASK_TIMEOUT", &["task_timeout"]).or("0")),
        poll_interval: read.integer(row("DEFAULT_POLL_INTERVAL", "ANSIBLE_POLL_INTERVAL", &["poll_interval"]).or("15")),
        no_log: read.flag(row("DEFAULT_NO_LOG", "ANSIBLE_NO_LOG", &["no_log"]).or("false")),
        verbosity: read.integer(row("DEFAULT_VERBOSITY", "ANSIBLE_VERBOSITY", &["verbosity"]).or("0")),
        diff_always: read.flag(row("DIFF_ALWAYS", "ANSIBLE_DIFF_ALWAYS", &["diff.always"]).or("false")),
        diff_context: read.integer(row("DIFF_CONTEXT", "ANSIBLE_DIFF_CONTEXT", &["diff.context"]).or("3")),
        display_skipped_hosts: read.flag(row("DISPLAY_SKIPPED_HOSTS", "ANSIBLE_DISPLAY_SKIPPED_HOSTS", &["display_skipped_hosts"]).or("true")),

        transport: read.text(row("DEFAULT_TRANSPORT", "ANSIBLE_TRANSPORT", &["transport"]).or("ssh")),
        remote_user: read.optional_text(row("DEFAULT_REMOTE_USER", "ANSIBLE_REMOTE_USER", &["remote_user"])),
        remote_port: read.optional_integer(row("DEFAULT_REMOTE_PORT", "ANSIBLE_REMOTE_PORT", &["remote_port"])),
        private_key_file: read.path(row("DEFAULT_PRIVATE_KEY_FILE", "ANSIBLE_PRIVATE_KEY_FILE", &["private_key_file"])),
        timeout: read.integer(row("DEFAULT_TIMEOUT", "ANSIBLE_TIMEOUT", &["timeout"]).or("10")),
        executable: read.text(row("DEFAULT_EXECUTABLE", "ANSIBLE_EXECUTABLE", &["executable"]).or("/bin/sh")),
        paramiko_host_key_auto_add: read.placed(row("PARAMIKO_HOST_KEY_AUTO_ADD", "ANSIBLE_PARAMIKO_HOST_KEY_AUTO_ADD", &["paramiko_connection.host_key_auto_add"]).or("false"), Reader::flag),
        paramiko_look_for_keys: read.placed(row("PARAMIKO_LOOK_FOR_KEYS", "ANSIBLE_PARAMIKO_LOOK_FOR_KEYS", &["paramiko_connection.look_for_keys"]).or("true"), Reader::flag),
        interpreter_python: read.text(row("INTERPRETER_PYTHON", "ANSIBLE_PYTHON_INTERPRETER", &["interpreter_python"]).or("auto")),
        interpreter_python_fallback: read.list(row("INTERPRETER_PYTHON_FALLBACK", "", &[]).or("python3.13,python3.12,python3.11,python3.10,python3.9,python3.8,/usr/bin/python3,python3")),
        ask_pass: read.flag(row("DEFAULT_ASK_PASS", "ANSIBLE_ASK_PASS", &["ask_pass"]).or("false")),
        connection_password_file: read.path(row("CONNECTION_PASSWORD_FILE", "ANSIBLE_CONNECTION_PASSWORD_FILE", &["connection_password_file"])),

        becomes: read.flag(row("DEFAULT_BECOME", "ANSIBLE_BECOME", &["privilege_escalation.become"]).or("false")),
        become_method: read.text(row("DEFAULT_BECOME_METHOD", "ANSIBLE_BECOME_METHOD", &["privilege_escalation.become_method"]).or("sudo")),
        become_allow_same_user: read.flag(row("BECOME_ALLOW_SAME_USER", "ANSIBLE_BECOME_ALLOW_SAME_USER", &["privilege_escalation.become_allow_same_user"]).or("false")),
        become_ask_pass: read.flag(row("DEFAULT_BECOME_ASK_PASS", "ANSIBLE_BECOME_ASK_PASS", &["privilege_escalation.become_ask_pass"]).or("false")),
        become_password_file: read.path(row("BECOME_PASSWORD_FILE", "ANSIBLE_BECOME_PASSWORD_FILE", &["become_password_file"])),

        written: Written::default(),
    }
}

/// The settings that have no field. They are checked, and the `config` lookup can read them.
#[rustfmt::skip]
pub(super) fn others(read: &mut Reader) {
    // The connection and become plugins read these among their own options.
    read.flag(row("HOST_KEY_CHECKING", "ANSIBLE_HOST_KEY_CHECKING", &["host_key_checking"]).or("true"));
    read.optional_text(row("DEFAULT_BECOME_EXE", "ANSIBLE_BECOME_EXE", &["privilege_escalation.become_exe"]));
    read.text(row("DEFAULT_BECOME_FLAGS", "ANSIBLE_BECOME_FLAGS", &["privilege_escalation.become_flags"]).or(""));
    read.text(row("DEFAULT_BECOME_USER", "ANSIBLE_BECOME_USER", &["privilege_escalation.become_user"]).or("root"));

    // These change no value and no run.
    read.flag(row("DEFAULT_ALLOW_UNSAFE_LOOKUPS", "", &["allow_unsafe_lookups"]).or("false"));
    read.flag(row("ANSIBLE_PIPELINING", "ANSIBLE_PIPELINING", &["pipelining", "connection.pipelining"]).or("false"));
    read.flag(row("DEFAULT_UNDEFINED_VAR_BEHAVIOR", "ANSIBLE_ERROR_ON_UNDEFINED_VARS", &["error_on_undefined_vars"]).or("true"));
    read.flag(row("INVENTORY_ANY_UNPARSED_IS_FAILED", "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", &["inventory.any_unparsed_is_failed"]).or("false"));
}
