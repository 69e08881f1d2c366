//! No setting of Ansible's is passed over in silence.

use crate::common::{KKVARS, Outcome, Project, tool};
use crate::play;

/// The settings that kkvars need not know. A `*` stands for the rest of a name.
const HARMLESS: &[&str] = &[
    // Ansible's own workings and tests, and settings that no longer have an effect.
    "_* COVERAGE_* WORKER_SHUTDOWN_* DEFAULT_INTERNAL_POLL_INTERVAL DEFAULT_LOCAL_TMP
     DEFAULT_MODULE_COMPRESSION DOC_FRAGMENT_PLUGIN_PATH OLD_PLUGIN_CACHE_CLEARING DEFAULT_SU
     DEFAULT_NULL_REPRESENTATION STRING_TYPE_FILTERS",
    // Other commands than ansible-playbook.
    "GALAXY_* EDITOR PAGER INVENTORY_EXPORT DEFAULT_MODULE_ARGS DEFAULT_MODULE_NAME
     DEFAULT_LOAD_CALLBACK_PLUGINS",
    // Only how the output looks.
    "COLOR_* ANSIBLE_COW_* ANSIBLE_NOCOWS ANSIBLE_NOCOLOR ANSIBLE_FORCE_COLOR ACTION_WARNINGS
     AGNOSTIC_BECOME_PROMPT DEFAULT_DEBUG DEFAULT_LOG_FILTER LOG_VERBOSITY DEPRECATION_WARNINGS
     DEVEL_WARNING DISPLAY_ARGS_TO_STDOUT DISPLAY_TRACEBACK DOCSITE_ROOT_URL SHOW_CUSTOM_STATS
     INVENTORY_UNPARSED_WARNING LOCALHOST_WARNING MAX_FILE_SIZE_FOR_DIFF SYSTEM_WARNINGS
     VALIDATE_ACTION_GROUP_METADATA VERBOSE_TO_STDERR",
    // They serve connections, plugins and a debugger that are refused where they are asked for.
    "PERSISTENT_* ANSIBLE_CONNECTION_PATH CONNECTION_FACTS_MODULES NETCONF_SSH_CONFIG
     NETWORK_GROUP_MODULES USE_PERSISTENT_CONNECTIONS WIN_ASYNC_STARTUP_TIMEOUT
     DEFAULT_LIBVIRT_LXC_NOSECLABEL DEFAULT_CLICONF_PLUGIN_PATH DEFAULT_HTTPAPI_PLUGIN_PATH
     DEFAULT_NETCONF_PLUGIN_PATH DEFAULT_TERMINAL_PLUGIN_PATH DEFAULT_CONNECTION_PLUGIN_PATH
     BECOME_PLUGIN_PATH DEFAULT_STRATEGY_PLUGIN_PATH DEFAULT_CACHE_PLUGIN_PATH
     TASK_DEBUGGER_IGNORE_ERRORS",
    // An agent only holds a key that kkvars hands to ssh itself.
    "SSH_AGENT*",
];

/// The settings that are read where they are used, as a plugin's options are, and so have no row.
const READ_IN_PLACE: &str = "MODULE_IGNORE_EXTS MODULE_STRICT_UTF8_RESPONSE TARGET_LOG_INFO
    PYTHON_MODULE_RLIMIT_NOFILE DEFAULT_NO_TARGET_SYSLOG DEFAULT_SYSLOG_FACILITY
    DEFAULT_SELINUX_SPECIAL_FS RUN_VARS_PLUGINS";

fn is_harmless(name: &str) -> bool {
    let mut patterns = HARMLESS.iter().flat_map(|group| group.split_whitespace());
    patterns.any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    })
}

/// Where it finds no Ansible to ask, the `config` lookup knows only the settings in kkvars's table.
#[test_with::executable(target/tools/bin/ansible-config)]
#[test]
fn every_setting_is_known_or_harmless() {
    let project = play("");
    let mut ansible = project.command(tool("ansible-config"));
    let listed = Outcome::from(ansible.args(["list", "--format", "json"]).output().unwrap()).json();
    let mut names: Vec<_> = listed.as_object().unwrap().keys().collect();
    names.retain(|name| !is_harmless(name));
    names.retain(|name| !READ_IN_PLACE.split_whitespace().any(|known| known == *name));
    assert!(names.len() > 80, "{names:?}");

    let mut unknown = Vec::new();
    for name in names {
        let mut kkvars = project.command(KKVARS);
        kkvars.env("PATH", "/missing").args(["eval", "n1", &format!("query('config', '{name}')")]);
        if !kkvars.output().unwrap().status.success() {
            unknown.push(name);
        }
    }
    assert!(unknown.is_empty(), "kkvars would pass over {unknown:?}");
}

fn touching(settings: &str) -> Project {
    let project = play("\n  tasks: [{raw: 'touch {{ playbook_dir }}/ran'}]");
    project.write("ansible.cfg", format!("[defaults]\n{settings}\n"));
    project
}

#[track_caller]
fn assert_refused(project: &Project, word: &str) {
    let outcome = project.kkvars("run site.yml");
    assert!(outcome.code != Some(0) && outcome.stderr.contains(word), "{outcome:?}");
    assert!(!project.root().join("ran").exists());
    // It says nothing about values.
    project.kkvars("get n1 --playbook site.yml").success();
}

#[test]
fn aids_to_debugging_are_refused_only_in_a_run() {
    assert_refused(&touching("keep_remote_files = true"), "keep_remote_files");
    assert_refused(&touching("enable_task_debugger = true"), "enable_task_debugger");
}

#[test]
fn a_forbidden_module_stops_the_run_before_it_starts() {
    let project = touching("plugin_filters_cfg = filters.yml");
    assert_refused(&project, "plugin_filters_cfg");
    project.write("filters.yml", "filter_version: '1.0'\nmodule_rejectlist: [shell, raw]\n");
    assert_refused(&project, "forbids the module 'raw'");
    project.write("filters.yml", "filter_version: '1.0'\nmodule_rejectlist: [shell]\n");
    project.kkvars("run site.yml").success();
}

#[test]
fn each_run_is_appended_to_the_log_as_plain_text() {
    let project = touching("log_path = runs.log");
    project.kkvars("run site.yml").success();
    project.kkvars("run site.yml -o json").success();
    let log = project.read("runs.log");
    for line in ["INFO| TASK [raw]", "INFO| changed: [n2]", "INFO| PLAY RECAP"] {
        assert_eq!(log.matches(line).count(), 2, "{log}");
    }
    assert!(!log.contains('\x1b'));
}

#[test]
fn a_log_that_cannot_be_written_is_a_warning() {
    let outcome = touching("log_path = missing/runs.log").kkvars("run site.yml");
    assert!(outcome.code == Some(0) && outcome.stderr.contains("log_path"), "{outcome:?}");
}

#[test]
fn the_retry_file_feeds_limit() {
    let project = play("\n  tasks: [{assert: {that: \"inventory_hostname == 'n2' or fixed\"}}]");
    let settings = "[defaults]\nretry_files_enabled = true\nretry_files_save_path = again\n";
    project.write("ansible.cfg", settings);
    assert_eq!(project.kkvars("run site.yml -e '{fixed: false}'").code, Some(2));
    assert_eq!(project.read("again/site.retry"), "n1\nn3\n");
    let again = project.kkvars("run site.yml -e '{fixed: true}' -l @again/site.retry").success();
    assert!(again.contains("n3") && !again.contains("n2"), "{again}");
}
