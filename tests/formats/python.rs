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

#[test]
fn a_plugin_fails_only_the_variables_that_use_it() {
    let vars = "loud: '{{ word | shout }}'\nword: a\nspared: '{{ word or word | shout }}'\n\
                plain: \"{{ missing | default(' a ') | lower | trim | title | ansible.builtin.upper }}\"";
    let project = project(&[("filter_plugins/text.py", FILTERS), ("group_vars/all.yml", vars)]);
    project.kkvars("get web1 loud").fails_with(&[
        "'shout'",
        "filter_plugins/text.py",
        "group_vars/all.yml:1",
    ]);
    let all = project.kkvars("get web1 -o json").json();
    assert_eq!(all["loud"], json!({"__unresolved": "{{ word | shout }}"}));
    assert_eq!([&all["spared"], &all["plain"]], ["a", "A"]);
    assert_eq!(
        eval(&project, "['shout' is filter, 'absent' is filter]").json(),
        json!([true, false])
    );
}

#[test]
fn a_built_in_never_stands_in_for_the_plugin_that_hides_it() {
    let tests = "def odd(n): ...\nTABLE = dict(defined=odd)\nclass TestModule:\n  def tests(self):\n    return TABLE\n";
    let project = project(&[
        ("filter_plugins/text.py", &FILTERS.replace('\n', "\r\n")),
        ("test_plugins/checks.py", tests),
        ("extra/site/env.py", ""),
        ("ansible.cfg", "[defaults]\nlookup_plugins = extra"),
    ]);
    for (expression, file) in [
        ("'a' | upper", "text.py"),
        ("'a' | ansible.legacy.upper | default('b')", "text.py"),
        ("['a'] | map('upper')", "text.py"),
        ("1 is defined", "checks.py"),
        ("[1] | select('defined')", "checks.py"),
        ("lookup('env', 'HOME', errors='ignore')", "extra/site/env.py"),
    ] {
        eval(&project, expression).fails_with(&["Python plugin", file, "ansible.builtin."]);
    }
    assert_eq!(eval(&project, "lookup('ansible.builtin.env', 'TZ')").json(), "UTC");
}

#[test]
fn a_roles_plugins_hold_once_it_is_read() {
    let play = "- hosts: all\n  gather_facts: false\n  vars: {loud: \"{{ 'a' | upper }}\"}\n";
    let tasks = "  tasks: [debug: {msg: 'got {{ loud }}'}, include_role: {name: '{{ role }}'}, debug: {msg: 'again {{ loud }}'}]";
    let project = project(&[
        ("roles/noisy/filter_plugins/text.py", FILTERS),
        ("listed.yml", &format!("{play}  roles: [noisy]")),
        ("included.yml", &format!("{play}{tasks}")),
    ]);
    assert_eq!(eval(&project, "'a' | upper").json(), "A");
    project
        .kkvars("get web1 loud --playbook listed.yml")
        .fails_with(&["roles/noisy/filter_plugins/text.py"]);
    let Outcome { stdout, stderr, .. } = project.kkvars("run included.yml -e role=noisy");
    assert!(stdout.contains("got A") && !stdout.contains("again A"), "{stdout}");
    assert!((stdout + &stderr).contains("text.py"), "{stderr}");
}

#[test]
fn a_plugin_that_imports_its_names_is_suggested() {
    let source = "import site_filters\nclass FilterModule:\n    def filters(self):\n        return site_filters.all()\n";
    let project = project(&[("filter_plugins/site.py", source)]);
    eval(&project, "1 | site_address").fails_with(&["'site_address'", "filter_plugins/site.py"]);
    eval(&project, "'site_address' is filter").fails_with(&["filter_plugins/site.py"]);
}

#[test]
fn a_table_is_followed_however_it_is_built() {
    for table in [
        "return {f.__name__: f for f in [upper]}",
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
        for flag in ["", "--untrusted"] {
            let outcome = project.kkvars(&format!("eval web1 \"'a' | upper\" {flag}"));
            outcome.fails_with(&["Python plugin", "text.py"]);
        }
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
    without_python("'A' | lower").fails_with(&["python3 can't be run", "text.py"]);
}

#[test]
fn a_vars_plugin_gets_a_warning() {
    let outcome = project(&[("vars_plugins/cmdb.py", "")]).kkvars("get web1");
    assert!(outcome.stderr.contains("vars plugin 'cmdb'"), "{outcome:?}");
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
