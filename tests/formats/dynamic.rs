//! kkvars as Ansible's inventory.

use serde_json::json;

use crate::common::{KKVARS, Outcome, Project, tool};
use crate::{PASSWORD, encrypted, inline_secret};

const HOSTS: &str =
    "lone\n[web]\nweb2 port=81\nweb1\n[empty]\n[prod:children]\nweb\n[all:vars]\nport=80\n";

fn project(vars: &str) -> Project {
    Project::new(&[
        ("inventory/hosts", HOSTS),
        ("inventory/group_vars/all.yml", vars),
        ("password", PASSWORD),
    ])
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_real_playbook_gets_secrets_facts_and_text_that_is_no_template() {
    let playbook = tool("ansible-playbook");
    let vars = inline_secret("token", "t0ken {{ 1 }}")
        + "url: 'https://{{ token }}@{{ inventory_hostname }}:{{ port + 1 }}'\n\
           literal: [!unsafe '{{ 1 + 1 }}', \"{{ '{' }}{{ '% x' }}\"]\n\
           later: '{{ from_play }}-{{ port }}'\n";
    let project = project(&vars);
    project.write("facts/web2", r#"{"motd": "{{ 2 + 2 }}"}"#);
    project.write(
        "kkvars.sh",
        format!(
            "#!/bin/sh\nexec '{KKVARS}' -i inventory --facts facts --vault-id password \"$@\"\n"
        ),
    );
    project.write(
        "site.yml",
        "- hosts: prod[0]\n  gather_facts: false\n  vars: {from_play: p}\n  tasks:\n  - copy:\n      dest: ./seen.json\n      \
         content: '{{ [token, url, literal, later, motd, group_names, groups] | to_json }}'\n",
    );
    let arguments = ["-i", "kkvars.sh", "-c", "local", "--vault-id", "password", "site.yml"];
    let mut command = project.command(playbook);
    command.env("ANSIBLE_PYTHON_INTERPRETER", tool("ansible-python"));
    Outcome::from(command.args(arguments).output().unwrap()).success();
    let groups = json!({
        "all": ["lone", "web2", "web1"], "ungrouped": ["lone"], "web": ["web2", "web1"], "empty": [], "prod": ["web2", "web1"],
    });
    let url = "https://t0ken {{ 1 }}@web2:82";
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&project.read("seen.json")).unwrap(),
        json!([
            "t0ken {{ 1 }}",
            url,
            ["{{ 1 + 1 }}", "{% x"],
            "p-81",
            "{{ 2 + 2 }}",
            ["prod", "web"],
            groups
        ])
    );
}

/// What a play prints for `report` on each host, on the inventory that `-i` names.
fn seen_by_play(project: &Project, inventory: &str, playbook: &str) -> Vec<String> {
    let mut command = project.command(tool("ansible-playbook"));
    let printed = Outcome::from(command.args(["-i", inventory, playbook]).output().unwrap());
    let printed = printed.success();
    let mut lines: Vec<_> =
        printed.lines().filter(|line| line.contains("SEEN")).map(str::to_owned).collect();
    assert!(!lines.is_empty(), "{printed}");
    lines.sort();
    lines
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_play_sees_what_it_sees_on_the_inventory_itself() {
    let hosts = "[web]\nweb1\nweb2 workers=16\n[web:vars]\ninline=web\nranked=web\n\
                 [blue]\nweb1\n[blue:vars]\nranked=blue\nansible_group_priority=5\n";
    let all = "inline: all-file\nworkers: 2\nzone: inventory\n\
               name: \"{{ from_fact | default('none') }}-{{ from_role | default('') }}\"\n\
               keys_in: '{{ inventory_dir }}/keys'\nports: {80: http}\nday: 2024-02-03\n\
               odd: {__ansible_type: x}\nmode: '{{ absent | default(omit) }}'\n";
    let report = "SEEN {{ [inventory_hostname, inline, ranked, workers, zone, name, keys_in, \
                  ports[80], day.year, odd, made, mode | default('omitted')] }}";
    let playbook = format!(
        "- hosts: web\n  gather_facts: false\n  roles: [app]\n  tasks:\n  \
         - set_fact: {{from_fact: fact}}\n  - group_by: {{key: later}}\n  \
         - debug: {{msg: \"{report}\"}}\n"
    );
    let wrapper = format!("#!/bin/sh\nexec '{KKVARS}' -i inventory --playbook-dir plays \"$@\"\n");
    let project = Project::new(&[
        ("inventory/hosts", hosts),
        ("inventory/group_vars/all.yml", all),
        ("inventory/group_vars/web.yml", "zone: web"),
        ("inventory/group_vars/later.yml", "made: by group_by"),
        ("plays/group_vars/all.yml", "zone: playbook"),
        ("plays/group_vars/web.yml", "workers: 8"),
        ("plays/roles/app/defaults/main.yml", "from_role: role"),
        ("plays/site.yml", &playbook),
        ("kkvars.sh", &wrapper),
    ]);
    assert_eq!(
        seen_by_play(&project, "kkvars.sh", "plays/site.yml"),
        seen_by_play(&project, "inventory", "plays/site.yml")
    );
}

/// A host's listed variables, without the two that every host has.
fn listed_for(project: &Project, host: &str) -> serde_json::Value {
    let mut listed = project.kkvars(&format!("--host {host}")).json();
    for name in ["inventory_dir", "inventory_file"] {
        listed.as_object_mut().unwrap().remove(name).unwrap();
    }
    listed
}

#[test]
fn hosts_get_only_their_own_variables_and_what_kkvars_adds() {
    let project = project("packages: [git, '{{ editor }}']\ntools: '{{ [1] }}'\nurl: '{{ port }}'");
    project.write("inventory/group_vars/web.yml", "packages: [nginx]\ntools: [2]");
    project.write(
        "kkvars.yml",
        "rules: [{path: packages, merge: append}, {path: tools, merge: append}]",
    );
    project.kkvars("set web1 release=7").success();
    assert_eq!(listed_for(&project, "lone"), json!({}));
    assert_eq!(
        listed_for(&project, "web1"),
        json!({"packages": ["git", "{{ editor }}", "nginx"], "tools": [1, 2], "release": 7})
    );
    assert_eq!(listed_for(&project, "web2")["port"], 81);
    assert_eq!(project.kkvars("--list").json()["all"]["vars"]["url"], "{{ port }}");

    project.write("inventory/group_vars/all.yml", "tools: '{{ from_a_role }}'");
    project.kkvars("--host web1").fails_with(&["tools", "from_a_role", "before the play"]);
}

#[test]
fn secrets_are_neither_clear_nor_masked() {
    let project = project(&(inline_secret("token", "t0ken") + "ansible_password: t0ken2"));
    let printed = project.kkvars("--list --vault-id password").success();
    assert!(!printed.contains("t0ken") && !printed.contains("****"), "{printed}");
    assert_eq!(printed.matches("__ansible_vault").count(), 2);
    project.kkvars("--list").fails_with(&["ansible_password", "--show-secrets"]);
    let shown = project.kkvars("--list --show-secrets").json();
    assert_eq!(shown["all"]["vars"]["ansible_password"], "t0ken2");
}

#[test]
fn a_password_that_only_names_another_variable_stays_as_written() {
    let listed = project("ansible_become_pass: '{{ vault.root }}'").kkvars("--list").json();
    assert_eq!(listed["all"]["vars"]["ansible_become_pass"], "{{ vault.root }}");
}

#[test]
fn a_secret_that_is_not_text_needs_show_secrets() {
    for (vars, shown) in
        [("pin: 4711", json!(4711)), ("pin: '{{ 4711 + later }}'", json!("{{ 4711 + later }}"))]
    {
        let project = project(&encrypted(vars));
        let outcome = project.kkvars("--list --vault-id password");
        assert!(
            !outcome.stdout.contains("4711") && !outcome.stderr.contains("4711"),
            "{outcome:?}"
        );
        outcome.fails_with(&["pin", "--show-secrets"]);
        let listed = project.kkvars("--list --vault-id password --show-secrets").json();
        assert_eq!(listed["all"]["vars"]["pin"], shown);
    }
}

#[test]
fn a_limit_narrows_groups_and_hosts() {
    let listed = project("").kkvars("--list --limit web1").json();
    assert_eq!(Vec::from_iter(listed["_meta"]["hostvars"].as_object().unwrap().keys()), ["web1"]);
    assert_eq!(listed["web"], json!({"hosts": ["web1"], "children": []}));
    assert_eq!(listed["prod"], json!({"hosts": [], "children": ["web"]}));
}

#[test]
fn what_json_cannot_carry_is_an_error() {
    project("ports: {80: '{{ name }}'}").kkvars("--list").fails_with(&["ports", "quotes"]);
    project("").kkvars("--host web3").fails_with(&["web3"]);
}

#[test]
fn a_wrapper_that_reads_itself_is_stopped() {
    let project = project("");
    project.write("kkvars.sh", format!("#!/bin/sh\nexec '{KKVARS}' \"$@\"\n"));
    project.write("ansible.cfg", "[defaults]\ninventory = kkvars.sh\n");
    project.kkvars("--list").fails_with(&["keeps starting itself"]);
}
