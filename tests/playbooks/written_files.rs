//! Files of variables that a run's own tasks write. A plan can't foresee them, so this is no case.

use crate::common::Project;

const PLAYBOOK: &str = r#"
- hosts: admin
  gather_facts: false
  vars_files: [listed.yml, later.yml]
  tasks:
    - include_vars: included.yml
    - set_fact: {before: "{{ [included, listed, own, hostvars.web1.of_group] }}"}
    - copy: {dest: "{{ playbook_dir }}/{{ item.value }}", content: "{{ item.key }}: new"}
      loop: "{{ files | dict2items }}"
      vars:
        files:
          included: included.yml
          listed: listed.yml
          later: later.yml
          own: host_vars/admin.yml
          of_host: host_vars/web1.yml
          of_group: group_vars/web.yml
    - include_vars: included.yml
    - set_fact: {after: "{{ [included, listed, later] }}"}
- hosts: web1
  gather_facts: false
  tasks:
    - set_fact: {seen: "{{ [of_host, of_group] }}"}
- hosts: admin
  gather_facts: false
  tasks:
    - meta: refresh_inventory
    - copy:
        dest: "{{ playbook_dir }}/out.txt"
        content: "{{ before | join(' ') }}, {{ after | join(' ') }}, {{ hostvars.web1.seen | join(' ') }}, {{ own }}\n"
"#;

/// The answer is that of ansible-core 2.19.15.
#[test]
fn a_file_is_read_as_it_is_now_but_a_hosts_own_only_until_its_first_play() {
    let project = Project::new(&[
        ("site.yml", PLAYBOOK),
        ("hosts.ini", "admin ansible_connection=local\n[web]\nweb1 ansible_connection=local\n"),
        ("host_vars/admin.yml", "own: old\n"),
        ("group_vars/web.yml", "of_group: old\n"),
        ("included.yml", "included: old\n"),
        ("listed.yml", "listed: old\n"),
    ]);
    project.kkvars("run site.yml -i hosts.ini").success();
    assert_eq!(project.read("out.txt"), "old old old old, new new new, new new, old\n");
}

/// The answer is that of ansible-core 2.19.15.
#[test]
fn a_host_that_has_had_no_task_follows_its_files() {
    let playbook = r#"
- hosts: n1:n2
  gather_facts: false
  serial: 1
  vars:
    seen: "{{ word }} {{ hostvars.edited.word }} {{ hostvars.created.word | default('none') }} {{ hostvars.created.shared }}"
  tasks:
    - shell: echo {{ seen }} >> out.txt
    - shell: 'echo "word: edit" > host_vars/edited.yml; echo "word: lost" > host_vars/{{ inventory_hostname }}.yml'
    - shell: echo {{ seen }} >> out.txt
    - shell: 'echo "shared: new" > group_vars/others/more.yml'
    - shell: echo {{ seen }} >> out.txt
    - shell: 'for name in created n2; do echo "word: made" > host_vars/$name.yml; done'
    - shell: echo {{ seen }} >> out.txt
"#;
    let project = Project::new(&[
        ("site.yml", playbook),
        ("hosts.ini", "n1\nn2\n[others]\nedited\ncreated\n[all:vars]\nansible_connection=local\n"),
        ("host_vars/n1.yml", "word: own\n"),
        ("host_vars/edited.yml", "word: old\n"),
        ("group_vars/others/main.yml", "shared: old\n"),
    ]);
    project.kkvars("run site.yml -i hosts.ini").success();
    let written = project.read("out.txt");
    let seen: Vec<_> = written.lines().collect();
    assert_eq!(
        seen[..4],
        ["own old none old", "own edit none old", "own edit none new", "own edit made new"]
    );
    assert_eq!(seen[4..], ["made edit made new"; 4]);
}

/// The answer is that of ansible-core 2.19.15.
#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_vars_plugin_is_asked_again_after_a_module() {
    let plugin = r#"
"""Gives each host the release that a file names."""
from pathlib import Path

from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities):
        return {"release": Path(path, "release.txt").read_text().strip()}
"#;
    let playbook = r#"
- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {before: "{{ release }}"}
    - {shell: echo new > release.txt, changed_when: false}
    - copy: {dest: out.txt, content: "{{ before }} {{ release }}\n"}
"#;
    let project = Project::new(&[
        ("site.yml", playbook),
        ("vars_plugins/release.py", plugin),
        ("release.txt", "old\n"),
        ("hosts.ini", "n1 ansible_connection=local\n"),
    ]);
    project.kkvars("run site.yml -i hosts.ini").success();
    assert_eq!(project.read("out.txt"), "old new\n");
}
