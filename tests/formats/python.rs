//! What a project has in Python: its own plugins, and collections that pip installed.

use serde_json::json;

use crate::common::{KKVARS, Outcome, Project};

const FILTERS: &str = "\
def shout(text, options={'default': True, 'lower': None}):
    return sorted(text, key=lambda letter: letter)

class FilterModule:
    '''Not {'trim': shout}.'''

    def filters(self):
        # 'title': shout,
        return {'shout': shout, \"upper\": str.swapcase}
";

fn project(files: &[(&str, &str)]) -> Project {
    Project::new(&[&[("inventory", "web1")], files].concat())
}

fn eval(project: &Project, expression: &str) -> Outcome {
    project.kkvars(&format!("eval web1 \"{expression}\" -o json"))
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_plugin_runs_only_for_the_variables_that_use_it() {
    let vars = "loud: '{{ word | shout }}'\nword: ba\n\
                plain: \"{{ missing | default(' a ') | lower | trim | title | ansible.builtin.upper }}\"";
    let source = format!("open('ran', 'w')\n{FILTERS}");
    let project = project(&[("filter_plugins/text.py", &source), ("group_vars/all.yml", vars)]);
    assert_eq!(project.kkvars("get web1 plain -o json").json(), "A");
    assert!(!project.root().join("ran").exists());
    assert_eq!(project.kkvars("get web1 loud -o json").json(), json!(["a", "b"]));
    let exist = "['shout' is filter, 'absent' is filter, 'no.such.thing' is filter]";
    assert_eq!(eval(&project, exist).json(), json!([true, false, false]));
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_plugin_hides_the_built_in_of_its_name() {
    let tests = "def odd(n): return n % 2\nTABLE = dict(defined=odd)\nclass TestModule:\n  def tests(self):\n    return TABLE\n";
    let lookup = "from ansible.plugins.lookup import LookupBase\nclass LookupModule(LookupBase):\n  def run(self, terms, variables): return ['own']\n";
    let project = project(&[
        ("filter_plugins/text.py", &FILTERS.replace('\n', "\r\n")),
        ("test_plugins/checks.py", tests),
        ("extra/site/env.py", lookup),
        ("ansible.cfg", "[defaults]\nlookup_plugins = extra"),
    ]);
    let all = "['aB' | upper, 'aB' | ansible.legacy.upper, ['aB'] | map('upper'), 2 is defined, \
               [1, 2] | select('defined'), lookup('env', 'TZ'), lookup('ansible.builtin.env', 'TZ')]";
    assert_eq!(eval(&project, all).json(), json!(["Ab", "Ab", ["Ab"], false, [1], "own", "UTC"]));
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_roles_plugins_hold_once_it_is_read() {
    let play = "- hosts: all\n  gather_facts: false\n  vars: {loud: \"{{ 'aB' | upper }}\"}\n";
    let tasks = "  tasks: [debug: {msg: 'got {{ loud }}'}, include_role: {name: '{{ role }}'}, debug: {msg: 'again {{ loud }}'}]";
    let project = project(&[
        ("roles/noisy/filter_plugins/text.py", FILTERS),
        ("listed.yml", &format!("{play}  roles: [noisy]")),
        ("included.yml", &format!("{play}{tasks}")),
    ]);
    assert_eq!(eval(&project, "'aB' | upper").json(), "AB");
    assert_eq!(project.kkvars("get web1 loud --playbook listed.yml -o json").json(), "Ab");
    let stdout = project.kkvars("run included.yml -e role=noisy").success();
    assert!(stdout.contains("got AB") && stdout.contains("again Ab"), "{stdout}");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_plugin_may_import_its_names() {
    let source = "from math import floor as f\nclass FilterModule:\n    def filters(self):\n        return {f.__name__: f}\n";
    let project = project(&[("filter_plugins/site.py", source)]);
    assert_eq!(eval(&project, "1.5 | floor").json(), 1);
    eval(&project, "1 | ceiling").fails_with(&["no filter named 'ceiling'"]);
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_name_that_the_source_never_spells_hides_a_built_in() {
    let class = |body: &str| format!("class FilterModule(Base):\n  def filters(self):\n    {body}");
    let base = "class Base:\n  def filters(self): return {'tit' + 'le': len}\n";
    let imported = "from string import capwords\nBase = object\n";
    let filled = "Base = object\ndef fill(names): names['LOWER'.swapcase()] = len\n";
    let project = project(&[
        ("filter_plugins/a.py", &format!("{base}{}", class("return super().filters()"))),
        (
            "filter_plugins/b.py",
            &format!("{imported}{}", class("return {'reppu'[::-1]: capwords}")),
        ),
        ("filter_plugins/c.py", &format!("{filled}{}", class("t = {}; fill(t); return t"))),
        ("test_plugins/d.py", "class TestModule:\n  tests = lambda _: {'o' + 'dd': callable}"),
    ]);
    let all = "['ab' | title, 'ab' | upper, 'abc' | lower, 1 is odd, ' a' | trim]";
    assert_eq!(eval(&project, all).json(), json!([2, "Ab", 3, false, "a"]));
}

#[test]
fn a_table_is_followed_however_it_is_built() {
    for table in [
        "table = {}; table['upper'] = len; return table",
        "table = dict(); table.update(upper=len); return table",
        "return {**self.MORE, 'other': len}",
        "return dict([('upper', len)]) | {}",
    ] {
        let source = format!(
            "open('ran', 'w')\ndef upper(text): return text.lower()\nclass FilterModule:\n  \
             MORE = {{'upper': len}}\n  def filters(self):\n    {table}\n"
        );
        let project = project(&[("filter_plugins/text.py", &source)]);
        let outcome = project.kkvars("eval web1 \"'a' | upper\" --untrusted");
        outcome.fails_with(&["--untrusted", "the filter 'upper'"]);
        assert_eq!(eval(&project, "'A' | lower").json(), "a");
        assert!(!project.root().join("ran").exists());
    }
}

#[test]
fn python_is_needed_only_for_a_name_that_a_plugin_mentions() {
    let project = project(&[("filter_plugins/text.py", FILTERS)]);
    let without_python = |expression: &str| {
        let mut command = project.command(KKVARS);
        command.args(["eval", "web1", expression, "-o", "json"]).env("PATH", project.root());
        Outcome::from(command.output().unwrap())
    };
    assert_eq!(without_python("[2, 1] | sort").json(), json!([1, 2]));
    without_python("'A' | lower").fails_with(&["the filter 'lower'", "Ansible is not installed"]);
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_role_is_found_in_a_collection_that_pip_installed() {
    let project = project(&[
        ("packages/ansible_collections/acme/web/roles/server/defaults/main.yml", "port: 80"),
        ("site.yml", "- {hosts: all, roles: [acme.web.server]}"),
    ]);
    let mut command = project.command(KKVARS);
    command
        .args(["get", "web1", "port", "--playbook", "site.yml"])
        .env("PYTHONPATH", project.root().join("packages"));
    assert_eq!(Outcome::from(command.output().unwrap()).json(), 80);
    Outcome::from(command.arg("--untrusted").output().unwrap())
        .fails_with(&["acme.web.server", "not found"]);
}
