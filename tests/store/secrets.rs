use kkvars::store::{Store, merges};
use kkvars::value::Origin;
use kkvars::{Map, Value};

use crate::{store_of, yaml};

const SECRET: &str = "hunter2-xyzzy";

fn with_secret() -> Store {
    let store = store_of(
        "all: {hosts: {a: , b: }, vars: {db: {user: app, password: '{{ pw }}'}, users: ['{{ db }}', {user: ops}]}}",
    );
    let node = Map::from_iter([("pw", Value::from(SECRET).secret_if(true))]);
    store.merge(merges::runtime(["a", "b"], [node])).unwrap();
    store
}

fn render(store: &Store, template: &str) -> kkvars::Result<Value> {
    store.snapshot().resolver().host("a")?.render(&Value::template(template).at(Origin::default()))
}

#[test]
fn whatever_is_computed_from_a_secret_is_masked() {
    let store = with_secret();
    for template in [
        "{{ pw }}",
        "x{{ db }}",
        "{{ pw | b64encode }}",
        "{{ pw | length }}",
        "{{ pw[0] }}",
        "{{ pw[1:3] }}",
        "{{ pw | list }}",
        "{{ pw.split('-')[1] }}",
        "{{ 'a' ~ pw }}",
        "{{ '%s' % pw }}",
        "{{ '{}'.format(db) }}",
        "{{ '{0[password]}'.format(db) }}",
        "{{ pw == 'guess' }}",
        "{{ 'h' in pw }}",
        "{{ pw is match('h') }}",
        "{{ 1 if pw.startswith('h') else 2 }}",
        "{% if pw > 'g' %}yes{% endif %}",
        "{% for c in pw %}x{% endfor %}",
        "{{ {pw: 1} }}",
        "{{ {pw: 1} | list | first }}",
        "{{ {'hunter2-xyzzy': 5}[pw] }}",
        "{{ db | to_json }}",
        "{{ db.values() | join }}",
        "{{ db.get('password') }}",
        "{{ hostvars.b.pw }}",
        "x{{ hostvars.b }}",
        "{{ hostvars.b | string }}",
        "{{ ['b'] | map('extract', hostvars, 'pw') | join }}",
        "{{ users | selectattr('password', 'defined') | selectattr('password', 'match', 'h') | length }}",
        "{{ lookup('vars', 'pw') }}",
        "{{ vars['pw'] }}",
        "{% set l = [] %}{% set _ = l.append(pw) %}{{ l | join }}",
        "{% set l = [] %}{% set _ = l.extend(pw) %}{{ l | length }}",
        "{% set ns = namespace(x=pw) %}{{ ns.x }}",
        "{% macro m(x) %}<{{ x }}>{% endmacro %}{{ m(pw) }}",
        "{% set s %}a{{ pw }}{% endset %}{{ s }}",
        "{{ range(pw | length) | list }}",
    ] {
        assert_eq!(
            render(&store, template).unwrap().masked(),
            kkvars::value::MASK.into(),
            "{template}"
        );
    }
}

#[test]
fn what_only_stands_beside_a_secret_is_not_masked() {
    let store = with_secret();
    for (template, shown) in [
        ("{{ db.user }}", "app"),
        ("{{ db }}", "{user: app, password: '********'}"),
        ("{{ db | combine({'port': 1}) }}", "{user: app, password: '********', port: 1}"),
        ("{{ users | map(attribute='user') }}", "[app, ops]"),
        ("{{ [1] + [pw] }}", "[1, '********']"),
        ("{{ pw is defined }}", "true"),
        ("{{ db.keys() | list }}", "[user, password]"),
    ] {
        assert_eq!(render(&store, template).unwrap().masked(), yaml(shown), "{template}");
    }
}

#[test]
fn an_error_never_quotes_a_secret() {
    let store = with_secret();
    for template in [
        "{{ db[pw] }}",
        "{{ hostvars[pw] }}",
        "{{ hostvars.b[pw] }}",
        "{{ vars[pw] }}",
        "{{ pw | from_json }}",
        "{{ pw | to_datetime }}",
        "{{ 'a' | regex_search(pw ~ '(') }}",
        "{{ [1] | map(pw) }}",
        "{{ [{}] | map(attribute=pw) }}",
        "{{ [1] | select(pw) }}",
        "{{ [1].index(pw) }}",
        "{{ [1].remove(pw) }}",
        "{{ {}.pop(pw) }}",
        "{{ ('%(' ~ pw ~ ')s') % {} }}",
        "{{ lookup('file', pw) }}",
        "{{ lookup('vars', pw) }}",
        "{{ lookup(pw) }}",
        "{{ undef(pw) }}",
        "{{ nope | mandatory(pw) }}",
        "{{ 1 | round(**{pw: 1}) }}",
        "{% macro m() %}{% endmacro %}{{ m(**{pw: 1}) }}",
        "{% include pw %}",
    ] {
        let error = render(&store, template).expect_err(template);
        assert!(
            !format!("{error} {error:?} {:?}", error.missing_variable()).contains("hunter"),
            "{template}: {error}"
        );
    }
}

#[test]
fn a_trace_names_no_variable_that_a_secret_chose() {
    let store = store_of(
        r#"
all:
  hosts: {a: , b: }
  vars:
    by_vars: "{{ vars[pw] }}"
    by_hostvars: "{{ hostvars.b[pw] }}"
    by_lookup: "{{ lookup('vars', pw) }}"
    by_test: "{{ pw in vars }}"
    by_host: "{{ hostvars[host].pw }}"
"#,
    );
    let secret = |text: &str| Value::from(text).secret_if(true);
    let node = Map::from_iter([("pw", secret(SECRET)), ("host", secret("b"))]);
    store.merge(merges::runtime(["a", "b"], [node])).unwrap();
    let snapshot = store.snapshot();
    let resolver = snapshot.resolver();
    for name in ["by_vars", "by_hostvars", "by_lookup", "by_test", "by_host"] {
        let reads = resolver.host("a").unwrap().trace(&name.parse().unwrap()).reads;
        assert!(!reads.is_empty(), "{name}");
        for read in reads {
            assert!(read.host.is_none() && read.path.name() != SECRET, "{name}: {read:?}");
        }
    }
}
