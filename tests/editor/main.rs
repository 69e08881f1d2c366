//! `kkvars lsp`, driven from a real editor.

#[path = "../common/mod.rs"]
mod common;
mod findings;
mod layout;
mod neovim;
mod rename;
mod trust;
mod values;

use common::Project;

const TASKS: &str = "roles/app/tasks/main.yml";
const TEMPLATE: &str = "roles/app/templates/app.conf.j2";

/// Some files have text of several bytes and units before a name, CRLF or a byte order mark.
fn shop() -> Project {
    Project::new(&[
        ("ansible.cfg", "[defaults]\ninventory = hosts.ini\n"),
        ("hosts.ini", "[web]\nweb1 ansible_port=22 port=8080\nweb2\nweb3\n[db]\ndb1\n"),
        (
            "group_vars/all.yml",
            "\u{feff}port: 80\r\nsite:\r\n  name: shop\r\n  tls: {on_port: 443}\r\n\
             url: \"é😀 {{ site.name }}:{{ port }}\"\r\n",
        ),
        ("group_vars/web.yml", "port: 81\n"),
        ("site.yml", "- hosts: web\n  roles: [app]\n- hosts: db\n  tasks:\n    - debug: var=url\n"),
        ("roles/app/defaults/main.yml", "port: 1\nworkers: 2\n"),
        (
            TASKS,
            "- name: Probe\r\n  command: uptime\r\n  register: load\r\n\
             - name: Double\r\n  set_fact:\r\n    workers: \"{{ workers * 2 }}\"\r\n\
             - name: Tell\r\n  debug:\r\n    msg: >-\r\n      😀😀 ñ {{ load.stdout }}\r\n\
             \x20     {{ item }} {{ workers }}\r\n  loop: [a, b]\r\n  when: port > 80\r\n\
             - template: {src: app.conf.j2, dest: /tmp/app.conf}\r\n  vars: {mode: fast}\r\n",
        ),
        (
            TEMPLATE,
            "# port 😀 {{ mode }} {{ port }} {{ site.tls.on_port }}\r\n\
             {% for port in [1] %}{{ port }}{% endfor %} {{ hostvars['db1']['port'] }}\r\n",
        ),
    ])
}
