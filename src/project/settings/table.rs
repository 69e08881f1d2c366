//! The names, types and defaults of the settings that kkvars knows.

#[derive(Clone, Copy, Debug)]
pub(super) enum Type {
    Text,
    /// Text that must be one of these.
    Choice(&'static [&'static str]),
    Flag,
    Integer,
    /// Items between commas.
    List,
    Path,
    /// Paths between colons.
    SearchPath,
    /// Paths between commas.
    PathList,
}

pub(super) struct Setting {
    pub name: &'static str,
    pub kind: Type,
    /// Empty if no environment variable sets it.
    pub env: &'static str,
    /// Each is `section.key`, or a bare key of `[defaults]`. The last one present wins.
    pub keys: &'static [&'static str],
    /// Written as in the file. A leading `@` stands for `ANSIBLE_HOME`, if the type is a search path.
    pub default: Option<&'static str>,
}

const fn row(
    name: &'static str,
    kind: Type,
    env: &'static str,
    keys: &'static [&'static str],
    default: Option<&'static str>,
) -> Setting {
    Setting { name, kind, env, keys, default }
}

use Type::{Choice, Flag, Integer, List, Path, PathList, SearchPath, Text};

/// `ANSIBLE_HOME` comes first, since other defaults build on it.
#[rustfmt::skip]
pub(super) const SETTINGS: &[Setting] = &[
    row("ANSIBLE_HOME", Path, "ANSIBLE_HOME", &["home"], Some("~/.ansible")),
    row("ALLOW_BROKEN_CONDITIONALS", Flag, "ANSIBLE_ALLOW_BROKEN_CONDITIONALS", &["allow_broken_conditionals"], Some("false")),
    row("ALLOW_EMBEDDED_TEMPLATES", Flag, "ANSIBLE_ALLOW_EMBEDDED_TEMPLATES", &["allow_embedded_templates"], Some("true")),
    row("ANSIBLE_PIPELINING", Flag, "ANSIBLE_PIPELINING", &["pipelining", "connection.pipelining"], Some("false")),
    row("ANY_ERRORS_FATAL", Flag, "ANSIBLE_ANY_ERRORS_FATAL", &["any_errors_fatal"], Some("false")),
    row("BECOME_ALLOW_SAME_USER", Flag, "ANSIBLE_BECOME_ALLOW_SAME_USER", &["privilege_escalation.become_allow_same_user"], Some("false")),
    row("BECOME_PASSWORD_FILE", Path, "ANSIBLE_BECOME_PASSWORD_FILE", &["become_password_file"], None),
    row("CACHE_PLUGIN", Text, "ANSIBLE_CACHE_PLUGIN", &["fact_caching"], Some("memory")),
    row("CACHE_PLUGIN_CONNECTION", Text, "ANSIBLE_CACHE_PLUGIN_CONNECTION", &["fact_caching_connection"], None),
    row("CACHE_PLUGIN_PREFIX", Text, "ANSIBLE_CACHE_PLUGIN_PREFIX", &["fact_caching_prefix"], Some("ansible_facts")),
    row("CACHE_PLUGIN_TIMEOUT", Integer, "ANSIBLE_CACHE_PLUGIN_TIMEOUT", &["fact_caching_timeout"], Some("86400")),
    row("COLLECTIONS_PATHS", SearchPath, "ANSIBLE_COLLECTIONS_PATH", &["collections_path"], Some("@/collections:/usr/share/ansible/collections")),
    row("COLLECTIONS_SCAN_SYS_PATH", Flag, "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH", &["collections_scan_sys_path"], Some("true")),
    row("CONNECTION_PASSWORD_FILE", Path, "ANSIBLE_CONNECTION_PASSWORD_FILE", &["connection_password_file"], None),
    row("DEFAULT_ACTION_PLUGIN_PATH", SearchPath, "ANSIBLE_ACTION_PLUGINS", &["action_plugins"], Some("@/plugins/action:/usr/share/ansible/plugins/action")),
    row("DEFAULT_ALLOW_UNSAFE_LOOKUPS", Flag, "", &["allow_unsafe_lookups"], Some("false")),
    row("DEFAULT_ASK_PASS", Flag, "ANSIBLE_ASK_PASS", &["ask_pass"], Some("false")),
    row("DEFAULT_ASK_VAULT_PASS", Flag, "ANSIBLE_ASK_VAULT_PASS", &["ask_vault_pass"], Some("false")),
    row("DEFAULT_BECOME", Flag, "ANSIBLE_BECOME", &["privilege_escalation.become"], Some("false")),
    row("DEFAULT_BECOME_ASK_PASS", Flag, "ANSIBLE_BECOME_ASK_PASS", &["privilege_escalation.become_ask_pass"], Some("false")),
    row("DEFAULT_BECOME_EXE", Text, "ANSIBLE_BECOME_EXE", &["privilege_escalation.become_exe"], None),
    row("DEFAULT_BECOME_FLAGS", Text, "ANSIBLE_BECOME_FLAGS", &["privilege_escalation.become_flags"], Some("")),
    row("DEFAULT_BECOME_METHOD", Text, "ANSIBLE_BECOME_METHOD", &["privilege_escalation.become_method"], Some("sudo")),
    row("DEFAULT_BECOME_USER", Text, "ANSIBLE_BECOME_USER", &["privilege_escalation.become_user"], Some("root")),
    row("DEFAULT_EXECUTABLE", Text, "ANSIBLE_EXECUTABLE", &["executable"], Some("/bin/sh")),
    row("DEFAULT_FILTER_PLUGIN_PATH", SearchPath, "ANSIBLE_FILTER_PLUGINS", &["filter_plugins"], Some("@/plugins/filter:/usr/share/ansible/plugins/filter")),
    row("DEFAULT_FORCE_HANDLERS", Flag, "ANSIBLE_FORCE_HANDLERS", &["force_handlers"], Some("false")),
    row("DEFAULT_FORKS", Integer, "ANSIBLE_FORKS", &["forks"], Some("5")),
    row("DEFAULT_GATHERING", Choice(&["explicit", "implicit", "smart"]), "ANSIBLE_GATHERING", &["gathering"], Some("implicit")),
    row("DEFAULT_HASH_BEHAVIOUR", Choice(&["merge", "replace"]), "ANSIBLE_HASH_BEHAVIOUR", &["hash_behaviour"], Some("replace")),
    row("DEFAULT_HOST_LIST", PathList, "ANSIBLE_INVENTORY", &["inventory"], Some("/etc/ansible/hosts")),
    row("DEFAULT_INVENTORY_PLUGIN_PATH", SearchPath, "ANSIBLE_INVENTORY_PLUGINS", &["inventory_plugins"], Some("@/plugins/inventory:/usr/share/ansible/plugins/inventory")),
    row("DEFAULT_JINJA2_EXTENSIONS", List, "ANSIBLE_JINJA2_EXTENSIONS", &["jinja2_extensions"], Some("")),
    row("DEFAULT_JINJA2_NATIVE", Flag, "ANSIBLE_JINJA2_NATIVE", &["jinja2_native"], Some("true")),
    row("DEFAULT_KEEP_REMOTE_FILES", Flag, "ANSIBLE_KEEP_REMOTE_FILES", &["keep_remote_files"], Some("false")),
    row("DEFAULT_LOOKUP_PLUGIN_PATH", SearchPath, "ANSIBLE_LOOKUP_PLUGINS", &["lookup_plugins"], Some("@/plugins/lookup:/usr/share/ansible/plugins/lookup")),
    row("DEFAULT_MANAGED_STR", Text, "", &["ansible_managed"], Some("Ansible managed")),
    row("DEFAULT_MODULE_PATH", SearchPath, "ANSIBLE_LIBRARY", &["library"], Some("@/plugins/modules:/usr/share/ansible/plugins/modules")),
    row("DEFAULT_MODULE_UTILS_PATH", SearchPath, "ANSIBLE_MODULE_UTILS", &["module_utils"], Some("@/plugins/module_utils:/usr/share/ansible/plugins/module_utils")),
    row("DEFAULT_NO_LOG", Flag, "ANSIBLE_NO_LOG", &["no_log"], Some("false")),
    row("DEFAULT_POLL_INTERVAL", Integer, "ANSIBLE_POLL_INTERVAL", &["poll_interval"], Some("15")),
    row("DEFAULT_PRIVATE_KEY_FILE", Path, "ANSIBLE_PRIVATE_KEY_FILE", &["private_key_file"], None),
    row("DEFAULT_PRIVATE_ROLE_VARS", Flag, "ANSIBLE_PRIVATE_ROLE_VARS", &["private_role_vars"], Some("false")),
    row("DEFAULT_REMOTE_PORT", Integer, "ANSIBLE_REMOTE_PORT", &["remote_port"], None),
    row("DEFAULT_REMOTE_USER", Text, "ANSIBLE_REMOTE_USER", &["remote_user"], None),
    row("DEFAULT_ROLES_PATH", SearchPath, "ANSIBLE_ROLES_PATH", &["roles_path"], Some("@/roles:/usr/share/ansible/roles:/etc/ansible/roles")),
    row("DEFAULT_STDOUT_CALLBACK", Text, "ANSIBLE_STDOUT_CALLBACK", &["stdout_callback"], Some("default")),
    row("DEFAULT_STRATEGY", Text, "ANSIBLE_STRATEGY", &["strategy"], Some("linear")),
    row("DEFAULT_TEST_PLUGIN_PATH", SearchPath, "ANSIBLE_TEST_PLUGINS", &["test_plugins"], Some("@/plugins/test:/usr/share/ansible/plugins/test")),
    row("DEFAULT_TIMEOUT", Integer, "ANSIBLE_TIMEOUT", &["timeout"], Some("10")),
    row("DEFAULT_TRANSPORT", Text, "ANSIBLE_TRANSPORT", &["transport"], Some("ssh")),
    row("DEFAULT_UNDEFINED_VAR_BEHAVIOR", Flag, "ANSIBLE_ERROR_ON_UNDEFINED_VARS", &["error_on_undefined_vars"], Some("true")),
    row("DEFAULT_VARS_PLUGIN_PATH", SearchPath, "ANSIBLE_VARS_PLUGINS", &["vars_plugins"], Some("@/plugins/vars:/usr/share/ansible/plugins/vars")),
    row("DEFAULT_VAULT_ENCRYPT_IDENTITY", Text, "ANSIBLE_VAULT_ENCRYPT_IDENTITY", &["vault_encrypt_identity"], None),
    row("DEFAULT_VAULT_IDENTITY", Text, "ANSIBLE_VAULT_IDENTITY", &["vault_identity"], Some("default")),
    row("DEFAULT_VAULT_IDENTITY_LIST", List, "ANSIBLE_VAULT_IDENTITY_LIST", &["vault_identity_list"], Some("")),
    row("DEFAULT_VAULT_ID_MATCH", Flag, "ANSIBLE_VAULT_ID_MATCH", &["vault_id_match"], Some("false")),
    row("DEFAULT_VAULT_PASSWORD_FILE", Path, "ANSIBLE_VAULT_PASSWORD_FILE", &["vault_password_file"], None),
    row("DEFAULT_VERBOSITY", Integer, "ANSIBLE_VERBOSITY", &["verbosity"], Some("0")),
    row("DIFF_ALWAYS", Flag, "ANSIBLE_DIFF_ALWAYS", &["diff.always"], Some("false")),
    row("DIFF_CONTEXT", Integer, "ANSIBLE_DIFF_CONTEXT", &["diff.context"], Some("3")),
    row("DISPLAY_SKIPPED_HOSTS", Flag, "ANSIBLE_DISPLAY_SKIPPED_HOSTS", &["display_skipped_hosts"], Some("true")),
    row("DUPLICATE_YAML_DICT_KEY", Choice(&["error", "ignore", "warn"]), "ANSIBLE_DUPLICATE_YAML_DICT_KEY", &["duplicate_dict_key"], Some("warn")),
    row("ERROR_ON_MISSING_HANDLER", Flag, "ANSIBLE_ERROR_ON_MISSING_HANDLER", &["error_on_missing_handler"], Some("true")),
    row("HOST_KEY_CHECKING", Flag, "ANSIBLE_HOST_KEY_CHECKING", &["host_key_checking"], Some("true")),
    row("HOST_PATTERN_MISMATCH", Choice(&["error", "ignore", "warning"]), "ANSIBLE_HOST_PATTERN_MISMATCH", &["inventory.host_pattern_mismatch"], Some("warning")),
    row("INJECT_FACTS_AS_VARS", Flag, "ANSIBLE_INJECT_FACT_VARS", &["inject_facts_as_vars"], Some("true")),
    row("INTERPRETER_PYTHON", Text, "ANSIBLE_PYTHON_INTERPRETER", &["interpreter_python"], Some("auto")),
    row("INTERPRETER_PYTHON_FALLBACK", List, "", &[], Some("python3.13,python3.12,python3.11,python3.10,python3.9,python3.8,/usr/bin/python3,python3")),
    row("INVALID_TASK_ATTRIBUTE_FAILED", Flag, "ANSIBLE_INVALID_TASK_ATTRIBUTE_FAILED", &["invalid_task_attribute_failed"], Some("true")),
    row("INVENTORY_ANY_UNPARSED_IS_FAILED", Flag, "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", &["inventory.any_unparsed_is_failed"], Some("false")),
    row("INVENTORY_ENABLED", List, "ANSIBLE_INVENTORY_ENABLED", &["inventory.enable_plugins"], Some("host_list,script,auto,yaml,ini,toml")),
    row("INVENTORY_IGNORE_EXTS", List, "ANSIBLE_INVENTORY_IGNORE", &["inventory_ignore_extensions", "inventory.ignore_extensions"], Some(".pyc,.pyo,.swp,.bak,~,.rpm,.md,.txt,.rst,.orig,.cfg,.retry")),
    row("INVENTORY_IGNORE_PATTERNS", List, "ANSIBLE_INVENTORY_IGNORE_REGEX", &["inventory_ignore_patterns", "inventory.ignore_patterns"], Some("")),
    row("INVENTORY_UNPARSED_IS_FAILED", Flag, "ANSIBLE_INVENTORY_UNPARSED_FAILED", &["inventory.unparsed_is_failed"], Some("false")),
    row("PLAYBOOK_DIR", Path, "ANSIBLE_PLAYBOOK_DIR", &["playbook_dir"], None),
    row("PLAYBOOK_VARS_ROOT", Choice(&["all", "bottom", "top"]), "ANSIBLE_PLAYBOOK_VARS_ROOT", &["playbook_vars_root"], Some("top")),
    row("TAGS_RUN", List, "ANSIBLE_RUN_TAGS", &["tags.run"], Some("")),
    row("TAGS_SKIP", List, "ANSIBLE_SKIP_TAGS", &["tags.skip"], Some("")),
    row("TASK_TIMEOUT", Integer, "ANSIBLE_TASK_TIMEOUT", &["task_timeout"], Some("0")),
    row("TRANSFORM_INVALID_GROUP_CHARS", Choice(&["always", "ignore", "never", "silently"]), "ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS", &["force_valid_group_names"], Some("never")),
    row("VARIABLE_PLUGINS_ENABLED", List, "ANSIBLE_VARS_ENABLED", &["vars_plugins_enabled"], Some("host_group_vars")),
    row("VARIABLE_PRECEDENCE", List, "ANSIBLE_PRECEDENCE", &["precedence"], Some("all_inventory,groups_inventory,all_plugins_inventory,all_plugins_play,groups_plugins_inventory,groups_plugins_play")),
    row("VAULT_ENCRYPT_SALT", Text, "ANSIBLE_VAULT_ENCRYPT_SALT", &["vault_encrypt_salt"], None),
    row("YAML_FILENAME_EXTENSIONS", List, "ANSIBLE_YAML_FILENAME_EXT", &["yaml_valid_extensions"], Some(".yml,.yaml,.json")),
];
