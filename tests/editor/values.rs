//! Hover, navigation and completion.

use crate::common::{Project, checkout};
use crate::neovim::{Neovim, block_of_manual};
use crate::{TASKS, TEMPLATE, shop};

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn the_manual_shows_a_real_hover() {
    let project = Project::new(&[]);
    let names = ["inventory", "playbooks", "kkvars.yml"].map(|name| checkout().join(name));
    assert!(project.command("cp").arg("-R").args(names).arg(".").status().unwrap().success());
    let template = "playbooks/roles/node/templates/node.yml.j2";
    assert_eq!(Neovim::start(&project).hover(template, "{{ ¦max_pods"), block_of_manual("yaml"));
}

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn a_hover_groups_the_hosts_that_come_to_the_place() {
    let project = shop();
    let mut editor = Neovim::start(&project);
    assert_eq!(
        editor.hover(TEMPLATE, "}} {{ ¦port"),
        "# web1\n# from hosts.ini:2 (inventory host)\nport: 8080\n\n\
         # web2, web3\n# from group_vars/web.yml:1 (inventory group_vars)\nport: 81\n\n\
         # at the task that writes this, in site.yml"
    );
    assert!(editor.hover(TEMPLATE, "{{ mod¦e").contains("mode: \"fast\""));
    assert!(editor.hover(TEMPLATE, "site.tls.on_¦port").contains("site.tls.on_port: 443"));
    assert!(editor.hover(TEMPLATE, "['¦port']").contains("# db1\n"));
    assert_eq!(editor.hover(TEMPLATE, "%}{{ ¦port"), "");
    assert_eq!(editor.hover(TEMPLATE, "# p¦ort"), "");

    let definition = editor.hover("group_vars/web.yml", "¦port");
    assert!(definition.contains("# overrides group_vars/web.yml:1"), "{definition}");
    assert!(!definition.contains("db1"), "{definition}");
    assert!(editor.hover("group_vars/all.yml", "{¦on_port").contains("site.tls.on_port: 443"));
    assert!(editor.hover("group_vars/all.yml", "site.name }}:{{ por¦t").contains("port: 80"));
}

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn a_task_sees_what_earlier_ones_wrote() {
    let project = shop();
    let mut editor = Neovim::start(&project);
    assert!(editor.hover(TASKS, "{{ ¦workers * 2").contains("workers: 2\n"));
    assert!(editor.hover(TASKS, "¦workers: ").contains("workers: 4\n"));
    assert!(editor.hover(TASKS, "}} {{ ¦workers").contains("workers: 4\n"));
    let items = editor.hover(TASKS, "{{ ¦item");
    assert!(items.contains("item: \"a\"") && items.contains("item: \"b\""), "{items}");
    for at in ["ñ {{ ¦load", "register: ¦load"] {
        let unknown = editor.hover(TASKS, at);
        assert!(unknown.contains("load is unknown") && unknown.contains("Probe"), "{unknown}");
    }

    editor.replace("roles/app/defaults/main.yml", 2, "workers: 5");
    assert!(editor.hover(TASKS, "}} {{ ¦workers").contains("workers: 10\n"));
    project.write("host_vars/web2.yml", "workers: 7\n");
    assert!(editor.hover(TASKS, "}} {{ ¦workers").contains("workers: 14\n"));
}

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn the_winning_definition_comes_first() {
    let project = shop();
    let mut editor = Neovim::start(&project);
    assert_eq!(
        editor.list("definition", TASKS, "when: ¦port"),
        [
            "group_vars/web.yml:1 port",
            "hosts.ini:2 port",
            "group_vars/all.yml:1 port",
            "roles/app/defaults/main.yml:1 port"
        ]
    );
    assert_eq!(editor.list("definition", TEMPLATE, "tls.¦on"), ["group_vars/all.yml:4 on_port"]);
    assert_eq!(
        editor.list("references", "hosts.ini", " ¦port="),
        [
            "group_vars/all.yml:5 port",
            "roles/app/tasks/main.yml:13 port",
            "roles/app/templates/app.conf.j2:1 port",
            "roles/app/templates/app.conf.j2:2 port"
        ]
    );
    assert_eq!(
        editor.list("references", "group_vars/all.yml", "  ¦name"),
        ["group_vars/all.yml:5 site"]
    );
    assert_eq!(
        editor.symbols("WRKRS"),
        ["roles/app/defaults/main.yml:2 workers", "roles/app/tasks/main.yml:6 workers"]
    );
}

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn names_and_keys_are_completed_in_half_written_text() {
    let project = shop();
    let mut editor = Neovim::start(&project);
    let mut complete = |file, line, text: &str| {
        editor.replace(file, line, &text.replace('¦', ""));
        editor.list("completion", file, text)
    };
    assert_eq!(complete(TASKS, 6, "    x: \"😀 {{ site.¦"), ["name", "tls"]);
    assert_eq!(complete(TASKS, 6, "    x: \"{{ hostvars[groups.db[0]].site.tls['¦"), ["on_port"]);
    assert!(complete(TASKS, 13, "  when: wor¦").contains(&"workers".to_owned()));
    assert!(complete(TASKS, 13, "  whe¦").is_empty());
    assert!(complete(TEMPLATE, 1, "{{ groups.¦").contains(&"web".to_owned()));
    assert!(complete(TEMPLATE, 1, "{{ port | ¦").is_empty());
    assert!(complete("group_vars/web.yml", 1, "wor¦").contains(&"workers".to_owned()));
}
