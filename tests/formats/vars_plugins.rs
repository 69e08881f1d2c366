//! Vars plugins and inventory plugins that run in Python.

use serde_json::json;

use crate::common::{KKVARS, Outcome, Project};
use crate::{PASSWORD, encrypted};

/// A vars plugin that gives the Python expression `vars`.
fn plugin(vars: &str) -> String {
    format!(
        "from ansible.plugins.vars import BaseVarsPlugin\nclass VarsModule(BaseVarsPlugin):\n  \
         def get_vars(self, loader, path, entities):\n    return {vars}\n"
    )
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn plugins_stack_as_in_ansible_at_every_stage() {
    let last = "entities[-1].name + ' in ' + path.split('/')[-1] if entities else 'none'";
    let project = Project::new(&[
        (
            "inv/hosts",
            "[web]\nweb1 d=line ansible_python_interpreter=ansible-python\n[web:vars]\nc=section",
        ),
        ("inv/group_vars/all.yml", "{a: all, b: all, c: all, d: all}"),
        ("inv/host_vars/web1.yml", "{a: host, b: host}"),
        ("play/group_vars/web.yml", "{e: playbook}"),
        ("play/vars_plugins/early.py", &plugin("{'a': 'early'} if path.endswith('inv') else {}")),
        ("play/vars_plugins/late.py", &plugin(&format!("{{'b': {last}}}"))),
        (
            "play/site.yml",
            "- hosts: all\n  gather_facts: false\n  connection: local\n  \
             tasks: [copy: {dest: out, content: '{{ a }} {{ b }} {{ c }} {{ d }} {{ e | d(0) }}'}]",
        ),
    ]);
    for settings in ["", "[defaults]\nrun_vars_plugins=start", "[vars_host_group_vars]\nstage=all"]
    {
        project.write("ansible.cfg", settings);
        let run = |program: &str, words: &[&str]| {
            let mut command = project.command(program);
            Outcome::from(
                command.args(words).args(["-iinv/hosts", "play/site.yml"]).output().unwrap(),
            )
            .success();
            project.read("play/out")
        };
        assert_eq!(run(KKVARS, &["run"]), run("ansible-playbook", &[]), "{settings}");
    }
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn what_a_plugin_takes_from_a_vault_is_secret() {
    let project = Project::new(&[
        ("inventory", "web1"),
        ("password", PASSWORD),
        ("sealed.yml", &encrypted("token: made-up")),
        ("vars_plugins/sealed.py", &plugin("loader.load_from_file('sealed.yml')")),
    ]);
    let get = "get web1 token -o json --vault-password-file password";
    assert_eq!(project.kkvars(get).json(), "********");
    assert_eq!(project.kkvars(&format!("{get} --show-secrets")).json(), "made-up");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_plugin_that_cannot_run_is_never_skipped() {
    let project =
        Project::new(&[("inventory", "web1"), ("vars_plugins/cmdb.py", &plugin("1 / 0"))]);
    project.kkvars("get web1").fails_with(&["vars plugin 'cmdb'", "ZeroDivisionError"]);
    project.kkvars("get web1 --untrusted").fails_with(&["vars plugin 'cmdb'", "--untrusted"]);
    project.write("vars_plugins/cmdb.py", "import absent_package");
    project.kkvars("get web1").fails_with(&["'cmdb'", "absent_package"]);
    project.write("vars_plugins/cmdb.py", plugin("{}"));
    project.write("ansible.cfg", "[defaults]\nvars_plugins_enabled = no.such.plugin");
    project.kkvars("get web1").fails_with(&["'no.such.plugin', which is not installed"]);
}

#[test_with::executable(target/tools/bin/ansible-playbook, target/tools/bin/sops)]
#[test]
fn the_values_of_sops_are_secrets() {
    let project = Project::new(&[
        ("inventory", "web1"),
        ("group_vars/all.sops.yml", "db: {user: app, port: 5432}"),
        ("group_vars/all.yml", "url: '{{ db.user }}@db'"),
        (
            "ansible.cfg",
            "[defaults]\nvars_plugins_enabled = host_group_vars, community.sops.sops\n\
             [community.sops]\nage_keyfile = key",
        ),
    ]);
    let seal = "age-keygen -o key && sops -e -i --age $(age-keygen -y key) group_vars/all.sops.yml";
    Outcome::from(project.command("sh").args(["-c", seal]).output().unwrap()).success();
    let all = project.kkvars("get web1 -o json").json();
    assert_eq!(all["db"], json!({"user": "********", "port": "********"}));
    assert_eq!(all["url"], "********");
    assert_eq!(project.kkvars("get web1 url -o json --show-secrets").json(), "app@db");

    let load =
        "community.sops.load_vars: {file: group_vars/all.sops.yml, name: got, age_keyfile: key}";
    let play = format!(
        "hosts: all, connection: local, gather_facts: false, tasks: [{load}, debug: var=got]"
    );
    project.write("site.yml", format!("- {{{play}}}"));
    let shown = project.kkvars("run site.yml").success();
    assert!(shown.contains(r#""got": "********""#) && !shown.contains("5432"), "{shown}");
}
