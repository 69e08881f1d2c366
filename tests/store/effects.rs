//! A lookup runs once, and only if its value is read. A result knows whether it is random.

use std::sync::Arc;

use kkvars::Value;
use kkvars::inventory::Inventory;
use kkvars::loader::{Loader, LoaderOptions};
use kkvars::store::Store;

use crate::common::Project;
use crate::{store_of, yaml};

/// Each command writes its name to `log`.
const VARIABLES: &str = r#"
serial: "{{ lookup('pipe', 'echo serial >> log; echo 7') }}"
profiles:
  small: {cpus: 2}
  large: {cpus: 16, licence: "{{ lookup('pipe', 'echo licence >> log; echo L-1') }}"}
indirect: {plain: 1, drawn: "{{ serial }}"}
users:
  - {name: bo, uid: 2, token: "{{ lookup('pipe', 'echo bo >> log; echo b') }}"}
  - {name: al, uid: 1, token: "{{ lookup('pipe', 'echo al >> log; echo a') }}"}
catalogue: "{{ profiles }}"
merged: "{{ profiles | combine({'tiny': {'cpus': 1}}) }}"
ports: [80]
twice: "{{ [ports, ports, lookup('pipe', 'echo twice >> log; echo t')] }}"
own: {plain: 1, name: "{{ lookup('pipe', 'echo own >> log; echo ' ~ inventory_hostname) }}"}
own_again: "{{ own }}"
"#;

fn store_in(project: &Project) -> Store {
    let mut options = LoaderOptions::default();
    options.root = project.root().to_owned();
    options.permissions.exec = true;
    let loader = Arc::new(Loader::open(options).unwrap());
    let variables = VARIABLES.replace('\n', "\n    ");
    let inventory = yaml(&format!("all:\n  hosts: {{web1: , web2: }}\n  vars:{variables}"));
    Store::new(Inventory::from_value(&inventory, &loader).unwrap(), loader)
}

fn commands_run(project: &Project) -> String {
    project.read("log").lines().collect::<Vec<_>>().join(" ")
}

/// Each row has a template, its value, and the commands that it runs.
fn check(rows: &[(&str, &str, &str)]) {
    for (template, value, commands) in rows {
        let project = Project::new(&[("log", "")]);
        let snapshot = store_in(&project).snapshot();
        let rendered =
            snapshot.resolver().host("web1").unwrap().render(&Value::template(*template));
        assert_eq!(rendered.unwrap(), yaml(value), "{template}");
        assert_eq!(commands_run(&project), *commands, "{template}");
    }
}

#[test]
fn reading_one_key_runs_no_lookup_in_another() {
    check(&[
        ("{{ catalogue.small.cpus }}", "2", ""),
        ("{{ catalogue.large.cpus }}", "16", ""),
        ("{{ catalogue.large.licence }}", r#""L-1""#, "licence"),
        ("{{ merged.large.cpus }}", "16", ""),
        ("{% set all = indirect %}{{ all.plain }}", "1", ""),
        ("{{ hostvars.web1.catalogue.large.cpus }}", "16", ""),
        ("{{ hostvars.web1.catalogue.large.licence }}", r#""L-1""#, "licence"),
        ("{{ vars.catalogue.large.cpus }}", "16", ""),
        ("{{ lookup('vars', 'profiles').large.cpus }}", "16", ""),
        ("{{ 'serial' in hostvars.web1 }}", "true", ""),
        ("{{ 'serial' in vars }}", "true", ""),
        (
            "{{ ['web1'] | map('extract', hostvars, 'profiles') | map(attribute='large.cpus') | list }}",
            "[16]",
            "",
        ),
        ("{{ hostvars.web2.own_again.plain }}", "1", ""),
        ("{{ hostvars.web2.own_again.name }} {{ own_again.name }}", "web2 web1", "own own"),
        ("{{ hostvars.web2.own | to_json }}", r#"'{"plain": 1, "name": "web2"}'"#, "own"),
    ]);
}

#[test]
fn loops_and_macros_run_only_the_lookups_that_they_read() {
    check(&[
        ("{% for user in users %}{{ user.name }}{% endfor %}", r#""boal""#, ""),
        (
            "{% for name, profile in profiles.items() %}{{ profile.cpus }}{% endfor %}",
            r#""216""#,
            "",
        ),
        (
            "{% for user in users if user.token == 'a' %}{{ user.name }}{{ loop.last }}{% endfor %}",
            r#""alTrue""#,
            "bo al",
        ),
        (
            "{% macro cpus(profile) %}{{ profile.cpus }}{% endmacro %}{{ cpus(profiles.large) }}",
            "16",
            "",
        ),
        (
            "{% set names = [] %}{% for user in users %}{% set _ = names.append(user.name) %}{% endfor %}{{ names }}",
            r#"["bo", "al"]"#,
            "",
        ),
    ]);
}

#[test]
fn filters_run_only_the_lookups_that_they_read() {
    check(&[
        ("{{ users | map(attribute='name') | join }}", r#""boal""#, ""),
        ("{{ users | join(attribute='name') }}", r#""boal""#, ""),
        ("{{ users | sum(attribute='uid') }}", "3", ""),
        ("{{ (users | selectattr('name', 'eq', 'al') | first).token }}", r#""a""#, "al"),
        (
            "{{ users | sort(attribute='uid') | map(attribute='name') | list }}",
            r#"["al", "bo"]"#,
            "",
        ),
        ("{{ users | groupby('uid') | map('first') | list }}", "[1, 2]", ""),
        ("{{ (users + users)[1:] | length }}", "3", ""),
        ("{{ ([users] | flatten | last).name }}", r#""al""#, ""),
        ("{{ profiles | dict2items | map(attribute='value.cpus') | list }}", "[2, 16]", ""),
        ("{{ (profiles | dict2items | items2dict).large.cpus }}", "16", ""),
        ("{{ profiles | dictsort | map('first') | list }}", r#"["large", "small"]"#, ""),
        ("{{ (profiles | combine({'large': {'cpus': 8}}, recursive=true)).large.cpus }}", "8", ""),
        ("{{ (catalogue | default({}, true)).large.cpus }}", "16", ""),
        ("{{ (catalogue is mapping) | ternary(catalogue, {}) | length }}", "2", ""),
        ("{{ dict(catalogue, a=1).large.cpus }}", "16", ""),
        ("{{ catalogue.get('large').cpus }}", "16", ""),
        ("{{ users | community.general.json_query('[].name') }}", r#"["bo", "al"]"#, ""),
        ("{{ users | subelements('keys2', skip_missing=true) | length }}", "0", ""),
        ("{{ (users | rekey_on_member('name')).al.uid }}", "1", ""),
        ("{{ (users | shuffle | first).uid > 0 }}", "true", ""),
        ("{{ users | unique(attribute='name') | length }}", "2", ""),
        ("{{ catalogue.large | to_json }}", r#""{\"cpus\": 16, \"licence\": \"L-1\"}""#, "licence"),
        ("{{ catalogue.large == {'cpus': 16, 'licence': 'L-1'} }}", "true", "licence"),
    ]);
}

#[test]
fn a_lookup_runs_once_where_the_engine_renders_twice() {
    check(&[
        (
            "{% for n in [1] if lookup('pipe', 'echo n >> log; echo y') == 'y' %}{{ loop.last }}{% endfor %}",
            "true",
            "n",
        ),
        (
            "{{ {'a': ports, 'b': ports, 'c': lookup('pipe', 'echo c >> log; echo c')} | to_yaml }}",
            r#""a: &id001 [80]\nb: *id001\nc: c\n""#,
            "c",
        ),
        ("{{ twice | to_yaml }}", r#""- &id001 [80]\n- *id001\n- t\n""#, "twice"),
    ]);
}

#[test]
fn a_trace_runs_no_lookup_again() {
    let project = Project::new(&[("log", "")]);
    let snapshot = store_in(&project).snapshot();
    let resolver = snapshot.resolver();
    let scope = resolver.host("web1").unwrap();
    for path in ["indirect", "indirect.drawn", "serial"] {
        let path = path.parse().unwrap();
        assert_eq!(scope.trace(&path).value.unwrap(), scope.get(&path).unwrap());
        assert!(scope.is_impure(&path) && !scope.is_random(&path));
    }
    assert_eq!(commands_run(&project), "serial");
}

#[test]
fn a_result_knows_whether_it_is_random() {
    let store = store_of(
        r#"
all:
  hosts: {web1: , web2: , web3: }
  vars:
    drawn: "{{ 1000000000 | random }}"
    always_true: "{{ drawn >= 0 }}"
    of_peer: "{{ hostvars.web1.always_true }}"
    year: "{{ now().year }}"
    mixed: {fixed: "{{ 1 }}", drawn: "{{ drawn }}"}
    copy: "{{ mixed }}"
    seeded: "{{ 10 | random(seed=inventory_hostname) }}"
    untaken: "{{ 1 if true else drawn }}"
"#,
    );
    let snapshot = store.snapshot();
    let resolver = snapshot.resolver();
    // The later hosts take results that the first one shares.
    for host in ["web1", "web2", "web3"] {
        let scope = resolver.host(host).unwrap();
        assert!(scope.variables().failures.is_empty());
        for path in ["drawn", "always_true", "of_peer", "year", "mixed", "copy", "copy.drawn"] {
            assert!(scope.is_random(&path.parse().unwrap()), "{host} {path}");
        }
        for path in ["mixed.fixed", "copy.fixed", "seeded", "untaken"] {
            assert!(!scope.is_impure(&path.parse().unwrap()), "{host} {path}");
        }
        let drawn = "copy.drawn".parse().unwrap();
        assert_eq!(scope.trace(&drawn).value.unwrap(), scope.get(&drawn).unwrap());
    }
}
