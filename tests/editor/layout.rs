//! Which inventory, playbooks and dialect answer.

use crate::common::Project;
use crate::neovim::Neovim;

const TASKS: &str = "deploy/roles/app/tasks/main.yml";

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn the_inventories_and_playbooks_are_found_or_named() {
    let project = Project::new(&[
        (".git/HEAD", ""),
        ("deploy/inventories/production/hosts.ini", "live size=9\n"),
        ("deploy/inventories/staging/hosts.ini", "trial\n"),
        ("deploy/inventories/staging/group_vars/all.yml", "size: 1\n"),
        ("deploy/backup.yml", "- hosts: all\n"),
        ("deploy/playbooks/app.yml", "- hosts: all\n  roles: [../roles/app]\n"),
        (TASKS, "- debug: var=size\n"),
        ("deploy/roles/spare/defaults/main.yml", "twice: '{{ size * 2 }}'\n"),
    ]);
    let mut editor = Neovim::start(&project);
    let hover = editor.hover(TASKS, "¦size");
    assert!(hover.contains("size: 9") && hover.contains("in deploy/playbooks/app.yml"), "{hover}");
    let staging = "deploy/inventories/staging/group_vars/all.yml";
    assert!(editor.hover(staging, "¦size").starts_with("# trial\n"));
    assert!(editor.hover("deploy/roles/spare/defaults/main.yml", "¦twice").contains("twice: 18"));
    assert_eq!(editor.rename(staging, "¦size", "count"), None);
    assert_eq!(project.read("deploy/inventories/production/hosts.ini"), "live count=9\n");

    project.write("deploy/other.yml", "- hosts: all\n  roles: [{role: app, count: 5}]\n");
    project.write(
        "deploy/kkvars.yml",
        "project: {inventory: inventories/staging, playbooks: other.yml}",
    );
    let hover = editor.hover(TASKS, "¦count");
    assert!(hover.starts_with("# trial\n") && hover.contains("count: 5"), "{hover}");
    editor.replace("deploy/kkvars.yml", 1, "project: {playbok: other.yml}");
    editor.expect_findings(&["deploy/kkvars.yml:1 error[unreadable] playbok: other.yml}"]);
}
