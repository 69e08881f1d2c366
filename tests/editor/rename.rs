//! Renaming, and its refusals.

use crate::neovim::Neovim;
use crate::trust::encrypted;
use crate::{TASKS, TEMPLATE, shop};

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn a_rename_changes_every_definition_and_use_and_nothing_else() {
    let project = shop();
    project.write("roles/spare/tasks/main.yml", "- set_fact: export=1 port=2 # port\n");
    project.write("hosts.ini", "[web]\nweb1 port_a=\"{{ port }}\" b=\"{{ port }}\" port=1\n");
    project.write("release.yml", "port: 9\n");
    let (all, tasks) = (project.read("group_vars/all.yml"), project.read(TASKS));
    let mut editor = Neovim::start(&project);
    editor.replace("group_vars/web.yml", 1, "# port\nport: 82");
    assert_eq!(editor.rename(TASKS, "when: po¦rt", "http_port"), None);

    let all = all.replacen("port: 80", "http_port: 80", 1).replace("{{ port", "{{ http_port");
    for (file, expected) in [
        ("group_vars/all.yml", all.as_str()),
        ("group_vars/web.yml", "# port\nhttp_port: 82\n"),
        ("hosts.ini", "[web]\nweb1 port_a=\"{{ http_port }}\" b=\"{{ http_port }}\" http_port=1\n"),
        ("roles/app/defaults/main.yml", "http_port: 1\nworkers: 2\n"),
        ("roles/spare/tasks/main.yml", "- set_fact: export=1 http_port=2 # port\n"),
        ("release.yml", "port: 9\n"),
        (TASKS, &tasks.replace("when: port", "when: http_port")),
        (
            TEMPLATE,
            "# port 😀 {{ mode }} {{ http_port }} {{ site.tls.on_port }}\r\n\
             {% for port in [1] %}{{ port }}{% endfor %} {{ hostvars['db1']['http_port'] }}\r\n",
        ),
    ] {
        assert_eq!(project.read(file), expected);
    }
    assert!(editor.messages().contains("release.yml:1"));
}

#[test_with::executable(target/tools/bin/nvim)]
#[test]
fn a_rename_is_refused_where_a_use_could_hide() {
    let project = shop();
    let mut editor = Neovim::start(&project);
    let locked = encrypted("other: 1");
    for (file, text, refusal) in [
        ("templates/a.j2", "\n{{ vars[mode] }}", "a.j2:2: this computed name could be 'port'"),
        ("templates/a.j2", "{{ lookup('vars', 'p' ~ mode) }}", "a.j2:1: this computed name"),
        ("templates/a.j2", "{{ listen }}", "a.j2:1: 'listen' is taken"),
        (
            "templates/a.j2",
            "{% for listen in [1] %}{{ port }}{% endfor %}",
            "a.j2:1: 'listen' would",
        ),
        ("templates/a.j2", "{% if mode %}{% set port = 1 %}{% endif %}{{ port }}", "of its own"),
        ("templates/a.j2", "{% set h = hostvars.db1 %}\n{{ h.port }}", "a.j2:2: this 'port' could"),
        ("templates/a.j2", "\n\n{{ port }} {% if", "a.j2:3: 'port' stands in text"),
        ("vars/a.yml", "a: [\nport: 1", "a.yml:2: 'port' stands in text"),
        ("vars/a.yml", &locked, "vars/a.yml: this encrypted file could hide"),
        ("filter_plugins/a.py", "x = variables['port']", "a.py:1: 'port' stands in text"),
    ] {
        project.write(file, text);
        let message = editor.rename(TASKS, "when: ¦port", "listen").unwrap_or_default();
        assert!(message.contains(refusal), "{text}: {message}");
        project.write(file, "");
    }
    for (at, name, refusal) in [
        ("{{ ¦mode", "workers", "'workers' is taken"),
        ("{{ ¦mode", "a-b", "not a valid variable name"),
        ("{{ ¦mode", "groups", "a meaning of its own"),
        ("{{ ¦mode", "yes", "would mean something else"),
        ("site.¦tls", "ssl", "only a whole variable"),
    ] {
        let message = editor.rename(TEMPLATE, at, name).unwrap_or_default();
        assert!(message.contains(refusal), "{name}: {message}");
    }
    // A computed name that can't be this one is no hindrance.
    project.write("templates/a.j2", "{{ vars['size_' ~ mode] }}");
    assert_eq!(editor.rename(TASKS, "when: ¦port", "listen"), None);
}
