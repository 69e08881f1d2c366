//! Findings as you type.

use crate::neovim::Neovim;
use crate::{TASKS, TEMPLATE, shop};

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn findings_come_from_unsaved_text_and_go_again() {
    let project = shop();
    let mut editor = Neovim::start(&project);
    editor.replace(TEMPLATE, 1, "😀é {{ mode }} {{ prot }} {{ site }}");
    editor.expect_findings(&["roles/app/templates/app.conf.j2:1 error[undefined] prot"]);
    editor.replace(TEMPLATE, 1, "\n😀é {{ mode }} {{ prot }} {{ site }}");
    editor.expect_findings(&["roles/app/templates/app.conf.j2:2 error[undefined] prot"]);
    editor.replace(TEMPLATE, 2, "{{ mode }} {{ site }}");
    editor.expect_findings(&[]);

    // An edit shows in the files that read it, open or not.
    editor.replace("roles/app/defaults/main.yml", 2, "");
    editor.expect_findings(&["roles/app/tasks/main.yml:6 error[undefined] workers"]);
    project.write("group_vars/web.yml", "port: 81\nworkers: 3\n");
    editor.expect_findings(&[]);
    assert!(project.read(TEMPLATE).starts_with("# port"));
}

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn a_broken_file_costs_only_its_own_answers() {
    let project = shop();
    let mut editor = Neovim::start(&project);
    editor.replace(TEMPLATE, 2, "{{ prot }}");
    editor.replace("roles/app/defaults/main.yml", 2, "workers: {{ 2 }}");
    editor.replace("hosts.ini", 4, "web3 oops");
    editor.expect_findings(&[
        "hosts.ini:4 error[unreadable] web3 oops",
        "roles/app/defaults/main.yml:2 error[unreadable] }}",
        "roles/app/templates/app.conf.j2:2 error[undefined] prot",
    ]);
    let hover = editor.hover(TASKS, "when: ¦port");
    for piece in ["port: 8080", "# web2\n", "# without hosts.ini:4", "defaults/main.yml:2"] {
        assert!(hover.contains(piece), "{hover}");
    }
    assert_eq!(editor.list("definition", TASKS, "when: ¦port").len(), 4);

    editor.replace("hosts.ini", 4, "web3");
    editor.replace("roles/app/defaults/main.yml", 2, "workers: 2");
    editor.expect_findings(&["roles/app/templates/app.conf.j2:2 error[undefined] prot"]);
    assert!(!editor.hover(TASKS, "when: ¦port").contains("without"));
}
