//! Bad input. [`localize`] checks each time that nothing is left behind.

use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;

use crate::common::KKVARS;
use crate::playbook::with_tasks;
use crate::{localize, project, run_in};

#[test]
fn a_bad_task_is_named_with_its_line() {
    let files = [
        ("../outside", ""),
        ("again.yml", "- include_tasks: again.yml\n"),
        ("self.j2", "{% include 'self.j2' %}"),
    ];
    for (task, words) in [
        ("copy: {src: ../outside, dest: x}", ["site.yml:3", "outside the scope"]),
        ("copy: {src: link, dest: x}", ["site.yml:3", "outside the scope"]),
        ("debug: msg={{ lookup('file', '../outside') }}", ["site.yml:3", "outside the scope"]),
        ("copy: {src: absent, dest: x}", ["site.yml:3", "'absent' was not found"]),
        ("template: {src: '{{ flavour }}.j2', dest: x}", ["site.yml:3", "'blue.j2' was not found"]),
        ("debug: msg={{ lookup('file', 'absent') }}", ["site.yml:3", "absent"]),
        ("include_tasks: absent.yml", ["site.yml:3", "absent.yml"]),
        ("include_role: name=absent", ["site.yml:3", "the role 'absent'"]),
        ("include_tasks: again.yml", ["again.yml:1", "cycle"]),
        ("template: {src: self.j2, dest: x}", ["self.j2:1", "limit"]),
        ("copy: {src: {a: b}, dest: x}", ["site.yml:3", "not a map"]),
        ("copy: {src: '{{ dict(a=1) }}', dest: x}", ["site.yml:3", "not a map"]),
        (
            "copy: {src: 'none/{{ ansible_hostname }}', dest: x}",
            ["site.yml:3", "no folder that it could name"],
        ),
        (
            "{copy: {src: '{{ file }}', dest: x}, vars: {file: '@SOURCE/self.j2'}}",
            ["site.yml:3", "not work alone"],
        ),
    ] {
        let project = with_tasks(&format!("  - {task}\n"), &files);
        symlink("../outside", project.root().join("source/link")).unwrap();
        localize(&project, "site.yml", "").fails_with(&words);
    }
}

#[test]
fn a_bad_kustomization_is_named_with_its_line() {
    for (field, words) in [
        ("resources: [../outside]", ["kustomization.yaml:2", "outside the scope"]),
        ("resources: [absent.yaml]", ["kustomization.yaml:2", "absent.yaml does not exist"]),
        ("resources: [base]", ["base/kustomization.yaml:1", "cycle"]),
        ("resources: [empty]", ["kustomization.yaml:2", "no kustomization.yaml"]),
        ("resources: [{a: b}]", ["kustomization.yaml:2", "not a map"]),
        ("crds: [empty]", ["kustomization.yaml:2", "is a folder"]),
        (
            "helmGlobals: {chartHome: absent}\nhelmCharts: [name: a]",
            ["kustomization.yaml:2", "absent does not exist"],
        ),
        ("transformers: [plugin.yaml]", ["plugin.yaml:3", "not a map"]),
    ] {
        let project = project(&[
            ("kustomization.yaml", &format!("namePrefix: a-\n{field}\n")),
            ("base/kustomization.yaml", "resources: [..]\n"),
            ("plugin.yaml", "apiVersion: builtin\nkind: PatchTransformer\npath: {a: b}\n"),
            ("empty/file", ""),
            ("../outside", ""),
        ]);
        localize(&project, ".", "").fails_with(&words);
    }
}

#[test]
fn a_destination_that_exists_is_left_alone() {
    let project = with_tasks("  - debug:\n", &[("../copy/mine", "kept")]);
    run_in(&project, "source", KKVARS, "localize site.yml ../copy").fails_with(&["already exists"]);
    assert_eq!(project.read("copy/mine"), "kept");
}

#[test]
fn a_variable_that_differs_in_the_copy_fails_verification() {
    let vars = "has_marker: \"{{ (playbook_dir ~ '/marker') is file }}\"\nnoise: '{{ 1000000 | random }}'\n";
    let project = with_tasks("  - debug:\n", &[("group_vars/all.yml", vars), ("marker", "")]);
    localize(&project, "site.yml", "").fails_with(&[
        "group_vars/all.yml:1",
        "has_marker",
        "another value",
    ]);
    assert!(localize(&project, "site.yml", "--no-verify").success().contains("not verified"));
}

#[test]
fn a_misspelt_spec_is_refused() {
    let project =
        with_tasks("  - debug:\n", &[("kkvars.yml", "localize:\n  - {module: a, paht: b}\n")]);
    localize(&project, "site.yml", "").fails_with(&["kkvars.yml:2", "did you mean 'path'"]);
}

#[test]
fn an_ignored_place_is_only_a_warning() {
    let tasks = "  - copy: {src: kept, dest: '{{ key }}'}\n  - copy: {src: 'made/{{ ansible_hostname }}', dest: x}\n";
    let vars = "key: \"{{ lookup('file', '/etc/passwd') }}\"\n";
    let project = with_tasks(tasks, &[("group_vars/all.yml", vars), ("kept", "")]);
    localize(&project, "site.yml", "--ignore site.yml:4")
        .fails_with(&["group_vars/all.yml:1", "outside the scope"]);
    localize(&project, "site.yml", "--ignore site.yml:3 --ignore group_vars")
        .fails_with(&["site.yml:4"]);
    assert!(
        localize(&project, "site.yml", "--ignore site.yml:4 --ignore group_vars")
            .stderr
            .contains("ignored: ")
    );
    crate::assert_copied_exactly(&project);
}

#[test]
fn links_that_form_a_cycle_are_refused() {
    let project = with_tasks("  - copy: {src: tree, dest: x}\n", &[("tree/deep/leaf", "")]);
    symlink("..", project.root().join("source/tree/deep/up")).unwrap();
    localize(&project, "site.yml", "").fails_with(&["site.yml:3", "cycle"]);
}

#[test]
fn a_signal_leaves_no_copy_behind() {
    for (name, number) in [("INT", 2), ("TERM", 15)] {
        // The copy's script runs when the copy is verified. It waits until kkvars is gone.
        let script = format!(
            "#!/bin/sh\ncase $0 in */copy/*)\n  kill -{name} $PPID\n  \
             while kill -0 $PPID; do sleep 0.1; done\nesac 2>/dev/null\necho '{{\"web\": [\"web1\"]}}'\n"
        );
        let project = with_tasks("  - debug:\n", &[("cloud.sh", &script), ("../out/.keep", "")]);
        let mut command = project.command(KKVARS);
        command.current_dir(project.root().join("source"));
        let status =
            command.args(["localize", "site.yml", "../out/new", "-i", "cloud.sh"]).status();
        assert_eq!(status.unwrap().signal(), Some(number));
        assert_eq!(project.root().join("out").read_dir().unwrap().count(), 1);
    }
}
