//! Playbooks with their inventories.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use kkvars::vault::Keyring;

use crate::common::{KKVARS, Project, tool};
use crate::{assert_copied_exactly, contents, localize, project, remove, run_in, write};

const HOSTS: (&str, &str) = (
    "inventory/hosts.ini",
    "[web]\nweb1 flavour=blue\nweb2 flavour=green\n[web:vars]\nansible_connection=local\nansible_python_interpreter=/usr/bin/python3\n",
);

const SITE: &str = r#"# The whole site.
- import_playbook: ./plays/../plays/prepare.yml  # comes first
- hosts: web
  gather_facts: false
  vars_files:
    - '@SOURCE/vars/common.yml'
    - ["vars/{{ flavour }}.yml", vars/fallback.yml]
  roles: [app]
  tasks:
    - include_tasks: "tasks/{{ flavour }}.yml"
    - import_tasks: tasks/static.yml
    - include_role: {name: tools, tasks_from: extra}
    - include_vars: {dir: more}
    - copy: src=@SOURCE/files/motd dest={{ here }}/motd
    - copy: {src: "@SOURCE/colours/{{ flavour }}.txt", dest: "{{ here }}/colour"}
    - copy: {src: ./tree/, dest: "{{ here }}/tree"}
    - copy: {src: "{{ here }}/motd", dest: "{{ here }}/motd2", remote_src: true}
    - copy: {src: "{{ item }}", dest: "{{ here }}/"}
      with_fileglob: ["globbed/*.conf"]
    - unarchive: {src: bundle.tar, dest: "{{ here }}"}
    - script: scripts/mark.sh {{ here }}/marked
    - copy:
        content: "{{ [shared, size, more, key, token, hidden, lookup('ini', 'port', section='db', file='db.ini')] | join(' ') }}"
        dest: "{{ here }}/values"
"#;

const ROLE_TASKS: &str = r#"
- include_vars: "{{ flavour }}.yml"
- template: {src: app.conf.j2, dest: "{{ here }}/app.conf"}
  notify: note
- copy: {src: "{{ item }}", dest: "{{ here }}/first"}
  with_first_found: ["{{ inventory_hostname }}.txt", default.txt]
"#;

const TEMPLATE: &str =
    "{% extends 'base.j2' %}{% block body %}{% from 'macros.j2' import loud %}{{ loud(shade) }}
{% if false %}{% include 'untaken.j2' %}{% endif %}{# {% include 'unused.j2' %} #}
{% include 'parts/' ~ flavour ~ '.j2' %}{{ lookup('template', 'inner.j2') }}{% endblock %}";

fn encrypted(text: &str) -> String {
    let mut keyring = Keyring::default();
    keyring.add_password("default", b"example-passphrase".to_vec());
    keyring.encrypt(text.as_bytes()).unwrap()
}

/// A project with every kind of reference, whose tasks write under `out`.
fn whole_project() -> Project {
    let project = project(&[
        HOSTS,
        ("site.yml", SITE),
        (
            "ansible.cfg",
            "[defaults]\n# Ours.\ninventory = inventory\nroles_path = @SOURCE/shared\n",
        ),
        ("kkvars.yml", "rules: [{path: users, merge: append}]\n"),
        ("inventory/group_vars/all.yml", "here: '{{ out }}/{{ inventory_hostname }}'\n"),
        ("inventory/host_vars/web1.yml", "key: \"{{ lookup('file', 'keys/web1.pub') }}\"\n"),
        (
            "group_vars/web/plain.yml",
            "key: none\ntoken: \"{{ lookup('password', 'credentials/token') }}\"\n",
        ),
        ("group_vars/web/vault.yml", &encrypted("hidden: treasure\n")),
        ("keys/web1.pub", "public\n"),
        ("keys/unused.pub", ""),
        ("credentials/token", "made-up\n"),
        ("db.ini", "[db]\nport = 5432\n"),
        (
            "plays/prepare.yml",
            "- {hosts: web, gather_facts: false, tasks: [file: 'path={{ here }} state=directory']}",
        ),
        ("plays/unused.yml", ""),
        ("vars/common.yml", "shared: common\n"),
        ("vars/blue.yml", "size: 1\n"),
        ("vars/fallback.yml", "size: 2\n"),
        ("vars/unused.yml", ""),
        ("more/a.yml", "more: plenty\n"),
        ("tasks/blue.yml", "- copy: {src: blue.bin, dest: '{{ here }}/bin'}\n"),
        ("tasks/green.yml", "- debug: {msg: green}\n"),
        ("tasks/static.yml", "- copy: {src: sealed, dest: '{{ here }}/sealed'}\n"),
        ("tasks/unused.yml", ""),
        ("files/blue.bin", "blue"),
        ("files/motd", "welcome"),
        ("files/sealed", &encrypted("opened")),
        ("files/tree/deep/leaf", "leaf"),
        ("files/globbed/a.conf", "a"),
        ("files/globbed/unused.txt", ""),
        ("colours/blue.txt", "b"),
        ("colours/green.txt", "g"),
        ("colours/unused.txt", ""),
        ("scripts/mark.sh", "#!/bin/sh\necho marked > \"$1\"\n"),
        ("roles/app/meta/main.yml", "dependencies: [base]\n"),
        ("roles/app/tasks/main.yml", ROLE_TASKS),
        (
            "roles/app/handlers/main.yml",
            "- {name: note, copy: {src: note, dest: '{{ here }}/note'}}\n",
        ),
        ("roles/app/vars/blue.yml", "shade: navy\n"),
        (
            "roles/app/vars/green.yml",
            "shade: \"{{ lookup('file', lookup('first_found', ['files/shade'])) }}\"\n",
        ),
        ("roles/app/files/shade", "olive"),
        ("roles/app/files/note", "note"),
        ("roles/app/files/web1.txt", "own"),
        ("roles/app/files/default.txt", "default"),
        ("roles/app/files/unused", ""),
        ("roles/app/templates/app.conf.j2", TEMPLATE),
        ("roles/app/templates/base.j2", "<{% block body %}{% endblock %}>"),
        ("roles/app/templates/macros.j2", "{% macro loud(text) %}{{ text | upper }}{% endmacro %}"),
        ("roles/app/templates/untaken.j2", ""),
        ("roles/app/templates/unused.j2", ""),
        ("roles/app/templates/inner.j2", "inner"),
        ("roles/app/templates/parts/blue.j2", "B"),
        ("roles/app/templates/parts/green.j2", "G"),
        ("roles/app/library/own_module.py", ""),
        ("roles/unused/tasks/main.yml", ""),
        ("shared/base/defaults/main.yml", "shade: grey\n"),
        ("shared/tools/tasks/extra.yml", "- copy: {src: tool, dest: '{{ here }}/tool'}\n"),
        ("shared/tools/files/tool", "tool"),
        ("unused-password", "example-passphrase\n"),
    ]);
    run_in(&project, "source", "tar", "-cf files/bundle.tar db.ini").success();
    project.write("password", "example-passphrase\n");
    project
}

/// The copy, once the original is gone, must leave the files that the original leaves under kkvars.
fn runs_alone(program: &std::path::Path, command: &str) {
    let project = whole_project();
    let flags = |out: &str| {
        format!(
            "site.yml --vault-password-file ../password -e out={}/{out}",
            project.root().display()
        )
    };
    run_in(&project, "source", KKVARS, &format!("run {}", flags("wanted"))).success();
    let outcome = localize(&project, "site.yml", "--vault-password-file unused-password");
    assert_eq!(outcome.stderr, "");
    assert!(outcome.success().contains(", verified"));
    assert_copied_exactly(&project);
    remove(&project, "source");
    run_in(&project, "copy", program, &format!("{command} {}", flags("got"))).success();
    assert_eq!(project.read("got/web1/values"), "common 1 plenty public made-up treasure 5432");
    assert_eq!(contents(&project, "got"), contents(&project, "wanted"));
}

#[test]
fn kkvars_runs_the_copy_alone() {
    runs_alone(KKVARS.as_ref(), "run");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn ansible_runs_the_copy_alone() {
    let ansible = tool("ansible-playbook");
    runs_alone(&ansible, "");
}

#[test]
fn only_the_references_change() {
    let project = whole_project();
    write(&project, "site.yml", &format!("\u{feff}{}", SITE.replace('\n', "\r\n")));
    localize(&project, "site.yml", "--vault-password-file ../password").success();
    let site = SITE.replace("./plays/../", "").replace("@SOURCE/", "").replace("./tree/", "tree/");
    assert_eq!(project.read("copy/site.yml"), format!("\u{feff}{}", site.replace('\n', "\r\n")));
    assert_eq!(
        project.read("copy/ansible.cfg"),
        "[defaults]\n# Ours.\ninventory = inventory\nroles_path = ./shared\n"
    );
    let source = contents(&project, "source");
    let changed = contents(&project, "copy")
        .into_iter()
        .filter(|(name, text)| source.get(name) != Some(text));
    assert_eq!(
        Vec::from_iter(changed.map(|(name, _)| name)),
        ["SHA256SUMS", "ansible.cfg", "site.yml"]
    );
}

/// A project whose one play has these tasks.
pub fn with_tasks(tasks: &str, files: &[(&str, &str)]) -> Project {
    project(&[&[HOSTS, ("site.yml", &format!("- hosts: web\n  tasks:\n{tasks}"))], files].concat())
}

#[test]
fn modes_survive_and_links_become_files() {
    let tasks =
        "  - copy: {src: link, dest: x}\n  - copy: {src: linked, dest: x}\n  - script: run.sh\n";
    let project = with_tasks(tasks, &[("real/a \\ b", "content"), ("run.sh", "#!/bin/sh\n")]);
    let path = |name: &str| project.root().join(name);
    fs::set_permissions(path("source/real/a \\ b"), Permissions::from_mode(0o640)).unwrap();
    symlink("real/a \\ b", path("source/link")).unwrap();
    symlink("real", path("source/linked")).unwrap();
    localize(&project, "site.yml", "").success();
    let mode = |name: &str| path(name).symlink_metadata().unwrap().permissions().mode();
    assert_eq!(
        ["copy/link", "copy/linked/a \\ b", "copy/run.sh"].map(mode),
        [0o100_640, 0o100_640, 0o100_755]
    );
    assert!(!path("copy/linked").is_symlink() && !path("copy/real").exists());
}

#[test]
fn a_path_that_only_a_run_can_tell_takes_its_folder() {
    let tasks = "  - {command: hostname, register: said}
  - copy: {src: \"certs/{{ said.stdout | default('a') }}.pem\", dest: x}
  - include_tasks: \"os/{{ ansible_os_family | default('Debian') }}.yml\"
  - include_vars: '{{ item }}'
    with_first_found: [{files: ['{{ ansible_distribution }}.yml', other.yml], paths: [settings]}]
";
    let project = with_tasks(
        tasks,
        &[
            ("certs/a.pem", ""),
            ("certs/b.pem", ""),
            ("os/Debian.yml", "- debug:\n"),
            ("os/RedHat.yml", "- template: {src: repo.j2, dest: x}\n"),
            ("templates/repo.j2", ""),
            ("templates/unused.j2", ""),
            ("settings/Rocky.yml", "key: \"{{ lookup('file', 'rocky.key') }}\"\n"),
            ("settings/other.yml", ""),
            ("rocky.key", ""),
        ],
    );
    let outcome = localize(&project, "site.yml", "");
    for warning in [
        "site.yml:4",
        "all of certs/ is copied",
        "site.yml:5",
        "all of os/ is",
        "all of settings/ is",
    ] {
        assert!(outcome.stderr.contains(warning), "no {warning:?} in {}", outcome.stderr);
    }
    outcome.success();
    assert_copied_exactly(&project);
}

#[test]
fn facts_and_set_fact_settle_a_path() {
    let tasks = "  - set_fact: {kind: '{{ ansible_os_family | lower }}'}\n  - copy: {src: '{{ kind }}', dest: x}\n";
    let facts = [
        ("facts/web1", r#"{"ansible_os_family": "Debian"}"#),
        ("facts/web2", r#"{"ansible_os_family": "Suse"}"#),
    ];
    let project = with_tasks(
        tasks,
        &[facts[0], facts[1], ("files/debian", ""), ("files/suse", ""), ("files/unused", "")],
    );
    assert_eq!(localize(&project, "site.yml", "--facts facts").stderr, "");
    assert_copied_exactly(&project);
}

#[test]
fn a_password_file_is_left_out_of_a_copied_folder() {
    let project = with_tasks(
        "  - copy: {src: keys, dest: x}\n",
        &[
            (
                "ansible.cfg",
                "[defaults]\nvault_password_file = keys/unused-1\nvault_identity_list = b@keys/unused-2\n",
            ),
            ("keys/unused-1", "one"),
            ("keys/unused-2", "two"),
            ("keys/unused-3", "three"),
            ("keys/public", ""),
        ],
    );
    assert!(
        localize(&project, "site.yml", "--vault-id c@keys/unused-3")
            .stderr
            .contains("holds a vault password")
    );
    assert_copied_exactly(&project);
}

#[test]
fn a_spec_in_the_settings_covers_another_module() {
    let settings =
        "localize:\n  - {module: acme.web.site, path: 'pages[].source', reference: template}\n";
    let project = with_tasks(
        "  - acme.web.site: {pages: [{source: a.j2}, {source: [b.j2]}]}\n",
        &[
            ("kkvars.yml", settings),
            ("templates/a.j2", "{% include 'c.j2' %}"),
            ("b.j2", ""),
            ("templates/c.j2", ""),
        ],
    );
    assert!(
        localize(&project, "site.yml", "")
            .stderr
            .contains("the collection acme.web is not in the scope")
    );
    assert_copied_exactly(&project);
}

#[test]
fn the_scope_may_be_above_the_current_folder_and_behind_a_link() {
    let site = "- {hosts: web, roles: ['../../roles/common']}\n";
    let project = project(&[
        HOSTS,
        ("sites/a/site.yml", site),
        ("roles/common/tasks/main.yml", "- debug:\n"),
    ]);
    symlink("source", project.root().join("link")).unwrap();
    let line = "localize ../link/sites/a/site.yml ../copy -i ../link/inventory --scope ../link";
    project.write("elsewhere/empty", "");
    run_in(&project, "elsewhere", KKVARS, line).success();
    assert_copied_exactly(&project);
}

#[test]
fn fragments_are_copied_only_if_they_are_local() {
    let tasks = "  - assemble: {src: parts, dest: x, remote_src: no}\n  - assemble: {src: unused, dest: x}\n  \
        - debug: {msg: \"{{ lookup('pipe', 'cat files/unused/a') }}\"}\n";
    let project = with_tasks(tasks, &[("files/parts/a", ""), ("files/unused/a", "")]);
    assert!(
        localize(&project, "site.yml", "")
            .stderr
            .contains("the pipe lookup's command reads is not copied")
    );
    assert_copied_exactly(&project);
}

#[test]
fn only_real_lookups_and_includes_are_followed() {
    let page = r#"Call lookup('file', 'unused') here. {{ "{% include 'unused' %}" }}
{% if false %}{{ lookup('file', 'it\'s (a), b') }}{% include ['absent', '100%.j2'] %}{% endif %}"#;
    let tasks = "  - template: {src: page.j2, dest: x}
  - template: {src: own.j2, dest: x, variable_start_string: '[[', variable_end_string: ']]'}
  - {debug: , when: \"false and lookup('file', 'switch') == '}}'\"}
";
    let own = "{{ .Go }}{% if false %}[[ lookup('file', 'untaken') ]]{% endif %}";
    let mut files = vec![("page.j2", page), ("own.j2", own)];
    files.extend(["unused", "it's (a), b", "100%.j2", "switch", "untaken"].map(|name| (name, "")));
    let project = with_tasks(tasks, &files);
    assert_eq!(localize(&project, "site.yml", "").stderr, "");
    assert_copied_exactly(&project);
}

#[test]
fn chance_and_commands_do_not_fail_verification() {
    // The first is the same however often it is tried, save once in a million.
    let vars = "rare: '{{ playbook_dir | hash if 1000000 | random else 0 }}'\n\
        through: '{{ rare }}'\nprocess: \"{{ lookup('pipe', 'echo $$') }}\"\n";
    let project = with_tasks("  - debug:\n", &[("group_vars/all.yml", vars)]);
    assert!(localize(&project, "site.yml", "--allow-exec").success().contains(", verified"));
}

#[test_with::executable(git)]
#[test]
fn an_untrusted_project_is_copied_into_its_own_repository() {
    let project = with_tasks("  - copy: {src: kept, dest: x}\n", &[("kept", "")]);
    for line in ["init -q", "add -A"] {
        run_in(&project, ".", "git", line).success();
    }
    assert!(localize(&project, "site.yml", "--untrusted").success().contains(", verified"));
    assert_copied_exactly(&project);
}

#[test]
fn paths_follow_the_groups_and_hosts_that_tasks_make() {
    let tasks = "  - group_by: {key: 'is_{{ flavour }}'}
  - add_host: {name: extra, groups: added, page: added.txt}
  - copy: {src: '{{ page | default(\"plain.txt\") }}', dest: x}
- hosts: added
  tasks:
  - copy: {src: '{{ page }}', dest: x}
";
    let mut files = vec![("group_vars/is_blue.yml", "page: blue.txt")];
    files.extend(["unused", "blue.txt", "plain.txt", "added.txt"].map(|name| (name, "")));
    let project = with_tasks(tasks, &files);
    assert_eq!(localize(&project, "site.yml", "").stderr, "");
    assert_copied_exactly(&project);
}

#[test]
fn what_this_run_would_not_reach_is_copied() {
    let tasks = "  - {include_tasks: skipped.yml, when: false}
  - {copy: {src: tagged, dest: x}, tags: never}
  - fail:
  - meta: end_play
  - copy: {src: after, dest: x}
  handlers:
  - {name: idle, copy: {src: handled, dest: x}}
- hosts: nobody
  tasks:
  - copy: {src: hostless, dest: x}
";
    let mut files = vec![("skipped.yml", "- {copy: {src: '{{ item }}', dest: x}, loop: [item]}")];
    files.extend(
        ["unused", "item", "tagged", "after", "handled", "hostless"].map(|name| (name, "")),
    );
    let project = with_tasks(tasks, &files);
    assert_eq!(localize(&project, "site.yml", "").stderr, "");
    assert_copied_exactly(&project);
}
