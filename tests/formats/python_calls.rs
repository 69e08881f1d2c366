//! What crosses between kkvars and a Python filter or lookup, and what happens when one goes wrong.

use serde_json::json;

use crate::common::{Outcome, Project};
use crate::{PASSWORD, inline_secret};

const FILTERS: &str = r#"
import itertools, os, sys, time
from jinja2 import pass_context, pass_environment

counter = itertools.count()

def noisy(value):
    print("printed")
    os.system("echo echoed; cat")
    return value

kept = []

def blab(value):
    kept.append(value)
    print(kept)
    sys.stderr.buffer.write(repr(kept).upper().encode() + b"." * 200_000)
    os.system(f"echo {kept[0]}")
    return 0

def refuse(value):
    raise ValueError(f"{value} won't do")

class FilterModule:
    def filters(self):
        return {
            "same": lambda value: value,
            "typed": lambda value: [isinstance(value, kind) for kind in (int, float, tuple, dict)],
            "pick": lambda value, key: value[key],
            "read": pass_context(lambda context, name: context[name]),
            "through": pass_environment(lambda jinja, value, name: jinja.call_filter(name, value)),
            "counted": lambda _: next(counter),
            "pid": lambda _: os.getpid(),
            "noisy": noisy,
            "blab": blab,
            "refuse": refuse,
            "leave": sys.exit,
            "crash": os._exit,
            "hang": time.sleep,
        }
"#;

const LOOKUP: &str = r#"
from ansible.plugins.lookup import LookupBase

class LookupModule(LookupBase):
    def run(self, terms, variables, **options):
        open("looked", "a").write("x")
        path = self.find_file_in_search_path(variables, "files", "note")
        return [self._templar.template(variables[terms[0]]), options, open(path).read()]
"#;

fn project(vars: &str) -> Project {
    Project::new(&[
        ("inventory", "web[1:3]"),
        ("password", PASSWORD),
        ("group_vars/all.yml", vars),
        ("filter_plugins/own.py", FILTERS),
        ("lookup_plugins/own.py", LOOKUP),
        ("files/note", "{{ noted }}"),
    ])
}

fn get(project: &Project, arguments: &str) -> Outcome {
    project.kkvars(&format!("get {arguments} -o json --vault-password-file password"))
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn values_keep_their_types() {
    let project = project(
        r#"
data: [1.0, 123456789012345678901234567890, 2001-02-03, 2001-02-03 04:05:06.5+01:00, {1: a, '!map': b}, é]
unsafe: !unsafe '{{ 1 }}'
partly: {known: 1, unknown: '{{ absent }}'}
kept: '{{ data | same == data }}'
got:
  - '{{ kept }}'
  - '{{ (1, 2) | same | typed }}'
  - '{{ unsafe | same }}'
  - '{{ absent | same | default("none") }}'
  - '{{ partly | pick("known") }}'
  - '{{ partly | pick("unknown") | default("none") }}'
  - '{{ {"a": omit | same} }}'
  - '{{ range(2) | same }}'
  - '{{ "a" | through("upper") | through("same") }}'
  - '{{ lookup("own", "unsafe", flag=true) }}'
"#,
    );
    let looked_up = json!(["{{ 1 }}", {"flag": true}, "{{ noted }}"]);
    let tuple = [false, false, true, false];
    let expected = json!([true, tuple, "{{ 1 }}", "none", 1, "none", {}, [0, 1], "A", looked_up]);
    assert_eq!(get(&project, "web1 got").json(), expected);
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn each_host_gets_its_own_result_from_one_process() {
    let project = project(
        r#"
host: '{{ "inventory_hostname" | read }}'
peer: '{{ hostvars | pick("web2") | pick("host") }}'
count: '{{ 0 | counted }}'
process: '{{ 0 | pid }}'
unread: '{{ {"a": 1, "b": 2} | combine(lazy) | length }}'
lazy: {b: '{{ lookup("own", "host") }}'}
"#,
    );
    assert_eq!(get(&project, "web1 unread").json(), 2);
    assert!(!project.root().join("looked").exists());
    let all = get(&project, "all").json();
    for host in ["web1", "web2", "web3"] {
        assert_eq!([&all[host]["host"], &all[host]["peer"]], [host, "web2"]);
        assert_eq!(all[host]["process"], all["web1"]["process"]);
    }
    assert_ne!(all["web1"]["count"], all["web2"]["count"]);
    let explained = project.kkvars("explain web1 host -o json").success();
    assert!(explained.matches("inventory_hostname").count() > 1, "{explained}");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_result_is_secret_if_an_input_was() {
    let vars = r#"
given: '{{ token | same }}'
read: '{{ "token" | read }}'
of_peer: '{{ hostvars.web2 | pick("token") }}'
looked_up: '{{ lookup("own", "token") }}'
refused: '{{ token | refuse }}'
public: '{{ "a" | same }}'
"#;
    let project = project(&(inline_secret("token", "made-up-token") + vars));
    let outcome = get(&project, "web1");
    assert!(!format!("{outcome:?}").contains("made-up-token"), "{outcome:?}");
    let all = outcome.json();
    for name in ["given", "read", "of_peer", "looked_up"] {
        assert_eq!(all[name], "********", "{name}");
    }
    assert_eq!(all["public"], "a");
    assert_eq!(get(&project, "web1 read --show-secrets").json(), "made-up-token");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn what_is_printed_after_a_secret_is_withheld() {
    let vars = "\nboth: '{{ [token | blab, 1 | blab] }}'";
    let project = project(&(inline_secret("token", "made-up-token") + vars));
    let outcome = get(&project, "web1 both");
    assert!(outcome.stderr.contains("'blab' printed something, which is withheld"), "{outcome:?}");
    assert!(!format!("{outcome:?}").to_lowercase().contains("made-up-token"), "{outcome:?}");
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_plugin_that_goes_wrong_fails_only_what_uses_it() {
    let project = project(
        r#"
a_crashes: '{{ 3 | crash }}'
b_exits: '{{ 4 | leave }}'
c_raises: '{{ 5 | refuse }}'
d_lacks: '{{ 6 | needy }}'
e_absent: '{{ 7 | no.such.filter }}'
f_hangs: '{{ 1000 | hang }}'
g_prints: '{{ 8 | noisy }}'
"#,
    );
    let needy =
        "import absent_package\nclass FilterModule:\n  def filters(self): return {'needy': 1}";
    project.write("filter_plugins/needy.py", needy);
    let outcome = get(&project, "web1,web2 --max plugin-seconds=10");
    for words in [
        "'crash' ended Python (exit status: 3)",
        "'leave': it exits with 4",
        "'refuse': ValueError: 5 won't do",
        "'needy': ModuleNotFoundError: No module named 'absent_package'",
        "no filter named 'no.such.filter'",
        "'hang' hangs",
        "'noisy' printed: ",
        "echoed",
    ] {
        assert!(outcome.stderr.contains(words), "no {words:?} in {outcome:?}");
    }
    let all = outcome.json();
    assert_eq!([&all["web1"]["g_prints"], &all["web2"]["g_prints"]], [8, 8]);
}

#[test_with::executable(target/tools/bin/ansible-playbook)]
#[test]
fn a_collections_lookup_needs_permission_unless_it_is_pure() {
    let project = project(
        r#"
a__list: [1]
outside: '{{ lookup("acme.tools.own", "a__list", errors="ignore") | first }}'
merged: '{{ lookup("community.general.merge_variables", "__list", groups=["all"]) }}'
"#,
    );
    project.write("collections/ansible_collections/acme/tools/plugins/lookup/own.py", LOOKUP);
    get(&project, "web1 outside").fails_with(&["'acme.tools.own'", "--allow-exec"]);
    get(&project, "web1 merged --untrusted").fails_with(&["merge_variables", "--untrusted"]);
    assert!(!project.root().join("looked").exists());
    assert_eq!(get(&project, "web1 outside --allow-exec").json(), json!([1]));
    assert_eq!(get(&project, "web1 merged").json(), json!([1, 1, 1]));
}
