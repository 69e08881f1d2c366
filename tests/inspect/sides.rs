//! How `diff` finds and reads its two sides.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use serde_json::json;

use crate::ALL;
use crate::common::{KKVARS, Outcome, Project};

fn git(project: &Project, line: &str) -> String {
    let mut git = project.command("git");
    git.args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.net",
        "-c",
        "protocol.file.allow=always",
    ]);
    Outcome::from(git.args(shlex::split(line).unwrap()).output().unwrap()).success()
}

/// A repository in the folder `repo`, with `files` committed.
fn repository(files: &[(&str, &str)]) -> Project {
    let project = Project::new(&[]);
    for (name, text) in files {
        project.write(&format!("repo/{name}"), text);
    }
    git(&project, "init -q -b main repo");
    commit(&project, "repo");
    project
}

fn commit(project: &Project, folder: &str) {
    git(project, &format!("-C {folder} add -A"));
    git(project, &format!("-C {folder} commit -qm change"));
}

/// `kkvars diff` in `folder`. `$TOP` in `flags` is the folder that holds `repo`.
fn diff_in(project: &Project, folder: &str, flags: &str) -> Command {
    let flags = flags.replace("$TOP", project.root().to_str().unwrap());
    let mut diff = project.command(KKVARS);
    diff.current_dir(project.root().join(folder)).args(["diff", "-o", "json"]);
    diff.args(flags.split(' '));
    diff
}

fn diff(project: &Project, flags: &str) -> Outcome {
    diff_in(project, "repo", flags).output().unwrap().into()
}

/// Each row as `path: before -> after`.
#[track_caller]
fn rows(outcome: impl Into<Outcome>) -> Vec<String> {
    let rows = outcome.into().json();
    let describe = |row: &serde_json::Value| {
        format!("{}: {} -> {}", row["path"].as_str().unwrap(), row["before"], row["after"])
    };
    rows.as_array().unwrap().iter().map(describe).collect()
}

const WEB1: (&str, &str) = ("inventory/hosts", "web1\n");
const PORT_CHANGED: [&str; 1] = ["port: 80 -> 81"];

#[test_with::executable(git)]
#[test]
fn revisions_are_read_without_touching_the_working_tree_or_the_index() {
    let project = Project::new(&[
        (".gitignore", "installed/\n"),
        (".gitattributes", "* export-ignore\n"),
        ("ops/inventory/hosts", "web1\n"),
        ("ops/installed/motd", "hello"),
    ]);
    let write = |port| {
        project.write(
            &format!("ops/{ALL}"),
            format!("port: {port}\nmotd: \"{{{{ lookup('file', 'installed/motd') }}}}\"\n"),
        )
    };
    git(&project, "init -q");
    for port in [1, 2] {
        write(port);
        git(&project, "add -A");
        git(&project, "commit -qm change");
    }
    write(3);
    git(&project, "add -A");
    write(4);
    let index = std::fs::read(project.root().join(".git/index")).unwrap();
    let diff = |flags: &str| -> Outcome {
        let mut command = project.command(KKVARS);
        command
            .current_dir(project.root().join("ops"))
            .args(["diff", "-o", "json"])
            .args(flags.split(' '));
        command.output().unwrap().into()
    };
    let row = |before, after| json!([{"path": "port", "before": before, "after": after, "hosts": ["web1"]}]);
    assert_eq!(diff("--from HEAD~1 --to HEAD").json(), row(1, 2));
    assert_eq!(diff("--from HEAD").json(), row(2, 4));
    assert_eq!(
        diff(&format!("--from HEAD -i {}/ops/inventory", project.root().display())).json(),
        row(2, 4)
    );
    diff("--from=--help").fails_with(&["neither a folder nor a git revision"]);
    assert_eq!(std::fs::read(project.root().join(".git/index")).unwrap(), index);
    assert_eq!(git(&project, "status --short"), format!("MM ops/{ALL}\n"));
    assert_eq!(project.read("ops/installed/motd"), "hello");

    project.write(&format!("ops/{ALL}"), "port: a: b\n");
    git(&project, "commit -qam break");
    diff("--from HEAD~1 --to HEAD").fails_with(&["HEAD:inventory/group_vars/all.yml:1"]);
}

#[test_with::executable(git)]
#[test]
fn a_revision_shows_the_paths_of_the_working_tree() {
    let vars = |file| {
        format!("top: '{{{{ playbook_dir | dirname }}}}'\nkey: '{{{{ playbook_dir }}}}/{file}'\n")
    };
    let project =
        Project::new(&[("ops/inventory/hosts", "web1\n"), (&format!("ops/{ALL}"), &vars("a"))]);
    git(&project, "init -q");
    commit(&project, ".");
    project.write(&format!("ops/{ALL}"), vars("b"));
    let ops = project.root().canonicalize().unwrap().join("ops");
    let mut command = project.command(KKVARS);
    command.current_dir(&ops).args(["diff", "--from", "HEAD", "-o", "json"]);
    assert_eq!(
        Outcome::from(command.output().unwrap()).json(),
        json!([{"path": "key", "before": ops.join("a"), "after": ops.join("b"), "hosts": ["web1"]}])
    );
}

#[test_with::executable(git)]
#[test]
fn a_revision_includes_its_submodules() {
    let shared = Project::new(&[("all.yml", "port: 1\n")]);
    let project = Project::new(&[("inventory/hosts", "web1\n")]);
    let add = format!("submodule add -q {} inventory/group_vars", shared.root().display());
    for (repository, fill) in [(&shared, "add -A"), (&project, &add)] {
        git(repository, "init -q");
        git(repository, fill);
        commit(repository, ".");
    }
    project.write(ALL, "port: 2\n");
    assert_eq!(project.kkvars("diff --from HEAD -o json").json()[0]["before"], 1);
}

#[test_with::executable(git)]
#[test]
fn absolute_paths_lead_into_each_side() {
    let config = ("ansible.cfg", "[defaults]\ninventory = inventory\n");
    let files = [config, WEB1, (ALL, "port: 80\n"), ("vars/release.yml", "release: 1\n")];
    let project = repository(&files);
    git(&project, "-C repo worktree add -q --detach ../previous");
    symlink("repo", project.root().join("current")).unwrap();
    project.write(&format!("repo/{ALL}"), "port: 81\n");
    project.write("repo/vars/release.yml", "release: 2\n");
    for from in ["HEAD", "../previous"] {
        let flags = format!("--from {from} -e @$TOP/current/vars/release.yml");
        for (name, path) in [("ANSIBLE_CONFIG", "ansible.cfg"), ("ANSIBLE_INVENTORY", "inventory")]
        {
            let mut diff = diff_in(&project, "repo", &flags);
            let output = diff.env(name, project.root().join("repo").join(path)).output().unwrap();
            assert_eq!(rows(output), ["port: 80 -> 81", "release: 1 -> 2"], "{from} {name}");
        }
    }
}

#[test_with::executable(git)]
#[test]
fn links_lead_where_they_would_after_a_checkout() {
    let files = [WEB1, ("common/port.yml", "port: 80\n"), (".gitignore", "local.yml\n")];
    let project = repository(&files);
    project.write("beside/ntp.yml", "ntp: time.example.net\n");
    project.write("repo/common/size.yml", "size: 1\n");
    let (repo, all) = (project.root().join("repo"), project.root().join("repo/group_vars/all"));
    fs::create_dir_all(&all).unwrap();
    symlink(repo.join("common/port.yml"), all.join("absolute.yml")).unwrap();
    symlink("../../../beside/ntp.yml", all.join("outside.yml")).unwrap();
    symlink("../../common/size.yml", all.join("local.yml")).unwrap();
    commit(&project, "repo");
    project.write("repo/common/port.yml", "port: 81\n");
    project.write("repo/common/size.yml", "size: 2\n");
    assert_eq!(rows(diff(&project, "--from HEAD")), ["port: 80 -> 81", "size: 1 -> 2"]);
}

#[test]
fn a_folder_may_link_to_its_neighbour() {
    let project = Project::new(&[
        ("prod/inventory/hosts", "web1 port=81\n"),
        ("prod/inventory/group_vars/all.yml", "size: 1\n"),
        ("staging/inventory/hosts", "web1 port=80\n"),
    ]);
    let link = project.root().join("staging/inventory/group_vars");
    symlink("../../prod/inventory/group_vars", link).unwrap();
    assert_eq!(
        rows(diff_in(&project, "prod", "--from ../staging").output().unwrap()),
        PORT_CHANGED
    );
}

#[test_with::executable(git)]
#[test]
fn another_checkouts_own_path_is_no_change() {
    let vars = ("ops/group_vars/all.yml", "top: '{{ playbook_dir | dirname }}/certs'\n");
    let project = repository(&[("ops/inventory", "web1 port=80\n"), vars]);
    git(&project, "-C repo worktree add -q --detach ../previous");
    project.write("repo/ops/inventory", "web1 port=81\n");
    commit(&project, "repo");
    let mut diff = diff_in(&project, "repo/ops", "--from $TOP/previous/ops --to main");
    assert_eq!(rows(diff.output().unwrap()), PORT_CHANGED);
}

#[test_with::executable(git)]
#[test]
fn settings_that_ansible_ignores_are_ignored_on_both_sides() {
    let project = repository(&[
        ("ansible.cfg", "[defaults]\nhash_behaviour = merge\n"),
        ("inventory/hosts", "web1 port=80\n"),
        (ALL, "app: {user: www}\n"),
        ("inventory/host_vars/web1.yml", "app: {size: 1}\n"),
    ]);
    fs::set_permissions(project.root().join("repo"), fs::Permissions::from_mode(0o777)).unwrap();
    project.write("repo/inventory/hosts", "web1 port=81\n");
    assert_eq!(rows(diff(&project, "--from HEAD")), PORT_CHANGED);
}

#[test_with::executable(git)]
#[test]
fn three_dots_start_where_the_branch_did() {
    let project = repository(&[WEB1, (ALL, "port: 80\nsize: 1\n")]);
    git(&project, "-C repo branch topic");
    project.write(&format!("repo/{ALL}"), "port: 80\nsize: 2\n");
    commit(&project, "repo");
    git(&project, "-C repo checkout -q topic");
    project.write(&format!("repo/{ALL}"), "port: 81\nsize: 1\n");
    commit(&project, "repo");
    assert_eq!(rows(diff(&project, "--from main...topic")), PORT_CHANGED);
    assert_eq!(rows(diff(&project, "--from main...")), PORT_CHANGED);
    assert_eq!(rows(diff(&project, "--from main..topic")), ["port: 80 -> 81", "size: 2 -> 1"]);
    diff(&project, "--from main...topic --to main").fails_with(&["both sides"]);
    diff(&project, "--from main...tpoic").fails_with(&["'main...tpoic' is neither"]);
    git(&project, "-C repo checkout -q --orphan apart");
    commit(&project, "repo");
    diff(&project, "--from main...apart").fails_with(&["common commit"]);
}

#[test_with::executable(git)]
#[test]
fn a_name_of_both_a_folder_and_a_branch_is_refused() {
    let project = repository(&[("inventory/hosts", "web1 port=80\n")]);
    git(&project, "-C repo branch inventory");
    project.write("repo/inventory/hosts", "web1 port=81\n");
    diff(&project, "--from inventory").fails_with(&["both", "./inventory", "inventory~0"]);
    assert_eq!(rows(diff(&project, "--from inventory~0")), PORT_CHANGED);
}

#[test_with::executable(git)]
#[test]
fn a_hooks_variables_do_not_mislead_it() {
    let project = repository(&[("ops/inventory", "web1 port=80\n")]);
    project.write("repo/ops/inventory", "web1 port=81\n");
    let mut diff = diff_in(&project, "repo/ops", "--from HEAD");
    diff.env("GIT_DIR", project.root().join("repo/.git")).env("GIT_INDEX_FILE", ".git/index");
    assert_eq!(rows(diff.output().unwrap()), PORT_CHANGED);
}

/// A project whose `group_vars/all` is a submodule.
fn with_submodule() -> Project {
    let project = repository(&[("inventory", "[web]\nweb1 port=80\n")]);
    project.write("shared/ntp.yml", "ntp: old\n");
    project.write("shared/.gitignore", "local.yml\n");
    git(&project, "init -q shared");
    commit(&project, "shared");
    git(&project, "-C repo submodule add -q ../shared group_vars/all");
    commit(&project, "repo");
    project
}

#[test_with::executable(git)]
#[test]
fn a_submodule_is_read_after_it_is_moved_or_removed() {
    let project = with_submodule();
    project.write("repo/group_vars/all/local.yml", "site: lab\n");
    project.write("repo/inventory", "[web]\nweb1 port=81\n");
    assert_eq!(rows(diff(&project, "--from HEAD")), PORT_CHANGED);
    git(&project, "-C repo mv group_vars/all group_vars/web");
    commit(&project, "repo");
    assert_eq!(rows(diff(&project, "--from HEAD~1")), PORT_CHANGED);
    git(&project, "-C repo rm -qf group_vars/web");
    assert_eq!(rows(diff(&project, "--from HEAD")), ["ntp: \"old\" -> null"]);
}

#[test_with::executable(git)]
#[test]
fn a_submodule_that_is_not_here_is_an_error_only_if_it_is_needed() {
    let project = with_submodule();
    project.write("repo/group_vars/all/ntp.yml", "ntp: new\n");
    commit(&project, "repo/group_vars/all");
    commit(&project, "repo");
    git(&project, "clone -q repo clone");
    let diff = |flags| Outcome::from(diff_in(&project, "clone", flags).output().unwrap());
    assert_eq!(rows(diff("--from HEAD")), [""; 0]);
    diff("--from HEAD~1").fails_with(&["group_vars/all", "git submodule update"]);
    assert_eq!(rows(diff("--from HEAD~1 -i web1, --playbook-dir $TOP/shared")), [""; 0]);
}

const SCRIPT: &str = "#!/bin/sh\n. lib/hosts.sh\n\
    echo \"{\\\"web\\\": [\\\"web1\\\"], \\\"_meta\\\": {\\\"hostvars\\\": {\\\"web1\\\": $(cat data)}}}\"\n";

#[test_with::executable(git)]
#[test]
fn a_script_that_both_sides_have_reads_each_sides_data() {
    let data = ("data", "{\"port\": 80}");
    let project = repository(&[("inventory", SCRIPT), ("lib/hosts.sh", ":"), data]);
    project.write("repo/data", "{\"port\": 81}");
    assert_eq!(rows(diff(&project, "--from HEAD")), PORT_CHANGED);
}

#[test_with::executable(git)]
#[test]
fn code_that_only_another_revision_has_runs_only_if_allowed() {
    let files = [("inventory", SCRIPT), ("lib/hosts.sh", ":"), ("data", "{}")];
    for (file, text) in [("inventory", SCRIPT), ("lib/hosts.sh", ":\n")] {
        let project = repository(&files);
        let marker = project.root().join("ran");
        git(&project, "-C repo checkout -qb other");
        project.write(&format!("repo/{file}"), format!("{text}touch {}\n", marker.display()));
        commit(&project, "repo");
        git(&project, "-C repo checkout -q main");
        for sides in ["--from other", "--from HEAD --to other"] {
            diff(&project, sides).fails_with(&[file, "--allow-exec"]);
        }
        assert!(!marker.exists());
        diff(&project, "--from other --allow-exec").success();
        assert!(marker.exists());
    }
}

#[test_with::executable(git)]
#[test]
fn another_revisions_settings_run_no_password_script_of_its_own() {
    let project = repository(&[WEB1]);
    let marker = project.root().join("ran");
    git(&project, "-C repo checkout -qb other");
    crate::write_encrypted(&project, &format!("repo/{ALL}"), "token: walnut\n");
    project.write("repo/ansible.cfg", "[defaults]\nvault_password_file = unlock\n");
    let script = format!("#!/bin/sh\ntouch {}\necho example-passphrase\n", marker.display());
    project.write("repo/unlock", script);
    commit(&project, "repo");
    git(&project, "-C repo checkout -q main");
    diff(&project, "--from other").fails_with(&["unlock", "--allow-exec"]);
    assert!(!marker.exists());
    assert_eq!(rows(diff(&project, "--from other --allow-exec")), ["token: \"********\" -> null"]);
}

#[test_with::executable(git)]
#[test]
fn an_untrusted_revision_reads_only_its_own_files() {
    let vars = "key: \"{{ lookup('file', 'private') }}\"\n";
    let project = repository(&[WEB1, (ALL, vars), (".gitignore", "private\n")]);
    project.write("repo/private", "walnut");
    project.write(&format!("repo/{ALL}"), "key: none\n");
    assert!(diff(&project, "--from HEAD").success().contains("walnut"));
    assert!(!diff(&project, "--from HEAD --untrusted").success().contains("walnut"));
}

#[test_with::executable(git)]
#[test]
fn stored_layers_and_facts_are_the_same_on_both_sides() {
    let vars = |port| format!("url: '{{{{ ansible_fqdn }}}}/{{{{ site }}}}'\nport: {port}\n");
    let project = repository(&[WEB1, (ALL, &vars(80))]);
    git(&project, "clone -q repo previous");
    project.write("repo/facts/web1", r#"{"ansible_fqdn": "web1.example.net"}"#);
    project.write(&format!("repo/{ALL}"), vars(81));
    let mut set = project.command(KKVARS);
    set.current_dir(project.root().join("repo")).args(["set", "web1", "site=lab"]);
    Outcome::from(set.output().unwrap()).success();
    for from in ["HEAD", "../previous"] {
        assert_eq!(rows(diff(&project, &format!("--from {from} --facts facts"))), PORT_CHANGED);
    }
}

#[test_with::executable(git)]
#[test]
fn an_interrupted_diff_leaves_no_copy() {
    let script =
        "#!/bin/sh\ncase $PWD in \"$TMPDIR\"/*) kill -TERM $PPID; sleep 1;; esac\necho {}\n";
    let project = repository(&[("inventory", script)]);
    let temporary = project.root().canonicalize().unwrap().join("tmp");
    fs::create_dir(&temporary).unwrap();
    let output =
        diff_in(&project, "repo", "--from HEAD").env("TMPDIR", &temporary).output().unwrap();
    assert_eq!(output.status.code(), None);
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
}

#[test_with::executable(git)]
#[test]
fn an_inventory_plugins_file_counts_as_code() {
    let source = |command: &str| {
        format!(
            "plugin: generator\nhosts: {{name: \"web{{{{ lookup('pipe', '{command}') }}}}\"}}\n"
        )
    };
    let project = repository(&[("inventory/hosts.yml", &source("touch $HOME/ran"))]);
    project.write("repo/inventory/hosts.yml", "all: {hosts: {web1: }}\n");
    diff(&project, "--from HEAD").fails_with(&["hosts.yml in HEAD", "--allow-exec"]);
    assert!(!project.root().join("ran").exists());
}

#[test_with::executable(git)]
#[test]
fn an_error_quotes_the_line_of_the_side_that_has_it() {
    let project = repository(&[WEB1, (ALL, "port: 80\n")]);
    project.write(&format!("repo/{ALL}"), "port: a: b\n");
    diff(&project, "--from HEAD").fails_with(&["port: a: b"]);
    commit(&project, "repo");
    project.write(&format!("repo/{ALL}"), "port: 81\n");
    let message = diff(&project, "--from HEAD").fails_with(&[&format!("HEAD:{ALL}:1")]);
    assert!(!message.contains("81"), "{message}");
}
