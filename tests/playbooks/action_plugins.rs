//! Action plugins.

use super::play;
use crate::common::{Outcome, Project, tool};

const RUN: &str = "run site.yml -i inventory";

/// `body` is that of `run`, indented by eight spaces.
fn add_plugin(project: &Project, name: &str, body: &str) {
    let file = format!(
        "import os, sys\nfrom ansible.errors import *\nfrom ansible.plugins.action import ActionBase\n\
        from ansible.template import trust_as_template\nclass ActionModule(ActionBase):\n    \
        def run(self, tmp=None, task_vars=None):\n        super().run(tmp, task_vars)\n        \
        args = self._task.args{body}\n"
    );
    project.write(&format!("action_plugins/{name}.py"), file);
}

/// Renders `src` with its own delimiters, and has the module `copy` put it in place.
const RENDER: &str = r#"
        self._templar.available_variables = variables = task_vars.copy()
        variables["extra"] = task_vars["hostvars"]["n2"]["inventory_hostname"]
        text = trust_as_template(open(self._find_needle("templates", args["src"])).read())
        templar = self._templar.copy_with_new_env(searchpath=[self._loader.get_basedir() + "/parts"])
        delimiters = {"variable_start_string": "<<", "variable_end_string": ">>"}
        text = templar.template(text, overrides=delimiters, escape_backslashes=False)
        source = self._transfer_data(self._make_tmp_path() + "source", text)
        result = self._execute_module("copy", {"src": source, "dest": args["dest"]}, task_vars=task_vars)
        counted = self._low_level_execute_command("wc -c", in_data=text.encode())
        facts = {"length": counted["stdout"].strip(), "folder": os.path.dirname(source)}
        return dict(result, ansible_facts=facts)"#;

/// Hands over to Ansible's own action.
const HAND_OVER: &str = r#"
        action = self._shared_loader_obj.action_loader.get(
            "ansible.legacy.copy", task=self._task.copy(), connection=self._connection, loader=self._loader,
            play_context=self._play_context, templar=self._templar, shared_loader_obj=self._shared_loader_obj)
        return action.run(task_vars=task_vars)"#;

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn an_action_plugin_does_what_it_does_in_ansible() {
    let sample = || {
        let project = play(
            "
  vars: {greeting: 'hello {{ inventory_hostname }}', ansible_python_interpreter: '{{ ansible_playbook_python }}'}
  tasks:
    - {render: {src: page, dest: '{{ playbook_dir }}/page'}, register: first}
    - {hand_over: {content: '{{ length }} {{ first.changed }}', dest: '{{ playbook_dir }}/note'}}
    - {hand_over: {content: never, dest: '{{ playbook_dir }}/note'}, check_mode: true}
    - assert: {that: folder is not exists}",
        );
        project
            .write("templates/page", "<< greeting >> {{ a }} << extra >>\n{% include 'end' %}\n");
        project.write("parts/end", "<< 'a\\tb' >>\n");
        add_plugin(&project, "render", RENDER);
        add_plugin(&project, "hand_over", HAND_OVER);
        project
    };
    let (ours, theirs) = (sample(), sample());
    let mut ansible = theirs.command(tool("ansible-playbook"));
    Outcome::from(ansible.args(["site.yml", "-i", "inventory", "-l", "n1"]).output().unwrap())
        .success();
    ours.kkvars(&format!("{RUN} -l n1")).success();
    for file in ["page", "note"] {
        assert_eq!(ours.read(file), theirs.read(file));
    }
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn what_an_action_plugin_makes_of_a_secret_is_secret() {
    let project = play(
        "
  vars: {ansible_password: swordfish}
  tasks:
    - {reverse: {name: ansible_password}, register: secret}
    - {reverse: {name: ansible_password, raises: true}, ignore_errors: true}
    - {reverse: {name: inventory_hostname}}
    - assert: {that: secret.text == 'hsifdrows'}",
    );
    let reverse = "
        text = task_vars[args['name']][::-1]
        print('it is', text)
        assert 'raises' not in args, text
        return {'text': text}";
    add_plugin(&project, "reverse", reverse);
    let said = project.kkvars(&format!("{RUN} -v")).success();
    assert!(said.contains("it is 2n") && said.contains(r#""text": "3n""#), "{said}");
    assert!(!said.contains("hsifdrows"), "{said}");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_broken_action_plugin_fails_only_its_task() {
    let faults = [
        ("1 / 0", "the action plugin 'bad0': ZeroDivisionError"),
        ("sys.exit(3)", "the action plugin 'bad1': it exits with 3"),
        ("os._exit(4)", "the action plugin 'bad2' ended Python"),
        ("import no_such_package", "No module named 'no_such_package'"),
        ("return 1", "an action must give a dict"),
        ("raise AnsibleActionFail('out of stock')", "out of stock"),
        ("self._templar.template(trust_as_template('{{ nope }}'))", "'nope'"),
        ("return {'add_host': {}}", "returns 'add_host', which is not supported"),
    ];
    let tasks: String = (0..faults.len()).map(|number| format!("{{bad{number}: }}, ")).collect();
    let project = play(&format!("\n  ignore_errors: true\n  tasks: [{tasks} {{good: }}]"));
    for (number, (code, _)) in faults.iter().enumerate() {
        add_plugin(&project, &format!("bad{number}"), &format!("\n        {code}"));
    }
    add_plugin(&project, "good", "\n        return {'changed': True}");
    let said = project.kkvars(&format!("{RUN} -l n1")).success();
    for (_, words) in faults {
        assert!(said.contains(words), "{words}: {said}");
    }
    assert!(said.contains("changed=1") && said.contains("ignored=8"), "{said}");
}

#[test]
fn a_plugin_that_kkvars_cannot_use_is_refused_by_name() {
    for (body, words) in [
        ("\n  tasks: [debug: ]", "can't replace the built-in 'debug'"),
        ("\n  strategy: own\n  tasks: [ping: ]", "the strategy 'own'"),
        ("\n  tasks: [{ping: , vars: {ansible_connection: own}}]", "the connection 'own'"),
        ("\n  tasks: [{ping: , become: true, become_method: own}]", "'own'"),
    ] {
        let project = play(body);
        for kind in ["strategy", "connection", "become"] {
            project.write(&format!("{kind}_plugins/own.py"), "");
        }
        project.write("action_plugins/debug.py", "");
        let Outcome { code, stdout, stderr } = project.kkvars(RUN);
        assert!(code != Some(0) && (stdout + &stderr).contains(words), "{body}: {stderr}");
    }
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_plugin_that_bypasses_the_host_loop_runs_on_the_first_host_alone() {
    let project = play(
        "
  tasks:
    - {once: , register: ran}
    - assert: {that: \"(ran is defined) == (inventory_hostname == 'n1')\"}",
    );
    add_plugin(&project, "once", "\n        return {}\n    BYPASS_HOST_LOOP = True");
    project.kkvars(RUN).success();
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_tasks_collections_end_with_ansibles_own() {
    let project = play(
        "
  collections: [acme.os]
  tasks:
    - {search: , register: told}
    - assert: {that: \"told.along == ['acme.os', 'ansible.legacy']\"}",
    );
    add_plugin(&project, "search", "\n        return {'along': self._task.collections}");
    project.kkvars(RUN).success();
}
