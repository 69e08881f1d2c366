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

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn a_kubekey_project_is_answered_in_its_own_dialect() {
    let (defaults, template) = ("roles/lb/defaults/main.yaml", "roles/lb/templates/lb.cfg.j2");
    let header = "apiVersion: kubekey.kubesphere.io/v1\nkind:";
    let project = Project::new(&[
        ("kkvars.yml", ""),
        (
            "nodes.yaml",
            &format!(
                "{header} Inventory\nspec:\n  hosts:\n    a: {{}}\n    b:\n      lb: {{size: 5}}\n"
            ),
        ),
        ("config.yaml", &format!("{header} Config\nspec:\n  lb: {{port: 8443}}\n")),
        ("site.yaml", "- hosts: [a, b]\n  roles: [lb]\n"),
        (defaults, "lb:\n  port: 1\n  size: 2\n  address: \"é:{{ .lb.port }}\"\nspare: 1\n"),
        (
            "roles/lb/tasks/main.yaml",
            "- template: {src: lb.cfg.j2, dest: /tmp/lb}\n  when: .lb.size | lt 0\n",
        ),
        (template, "😀 {{ .lb.size }}\r\n{{ $.lb.address }}\r\n"),
    ]);
    let mut editor = Neovim::start(&project);
    let hover = editor.hover(template, ".lb.¦size");
    assert!(hover.contains("lb.size: 2") && hover.contains("lb.size: 5"), "{hover}");
    assert!(hover.contains("at the task that writes this"), "{hover}");
    assert!(editor.hover(defaults, "¦address").contains("lb.address: \"é:8443\""));
    assert_eq!(editor.list("definition", defaults, ".lb.¦port")[0], "config.yaml:4 port");
    assert_eq!(editor.list("completion", template, "$.lb.¦").len(), 3);

    editor.replace(defaults, 5, "spare: [");
    assert!(editor.hover(template, "$.lb.¦address").contains("é:8443"));
    editor.replace(defaults, 5, "spare: 1");
    assert_eq!(editor.rename(template, "{{ .¦lb", "proxy"), None);
    assert_eq!(project.read(template), "😀 {{ .proxy.size }}\r\n{{ $.proxy.address }}\r\n");
    assert!(project.read("config.yaml").ends_with("  proxy: {port: 8443}\n"));
    assert!(project.read("roles/lb/tasks/main.yaml").contains("when: .proxy.size"));
    editor.replace(template, 1, "{{ .proxy.size | nosuch }}");
    editor.expect_findings(&[
        "roles/lb/templates/lb.cfg.j2:1 error[template-error] {{ .proxy.size | nosuch }}",
    ]);
}
