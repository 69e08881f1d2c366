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
