use kkvars::store::{Store, merges};
use kkvars::{ErrorKind, Map, Value};

use crate::{get, store_of, try_get, yaml};

fn two_hosts() -> Store {
    store_of(
        "all:
          vars: {app: {name: shop, port: 80}, behind: '{{ app }}'}
          hosts: {a: {port: 1, only_a: yes}, b: {port: 2}}",
    )
}

#[test]
fn remote_replaces_facts_and_never_renders_them() {
    let store = two_hosts();
    store.merge(merges::remote(["a"], yaml("{old: 1, ansible_os: x}"))).unwrap();
    store.merge(merges::remote(["a"], yaml("motd: '{{ port }}'"))).unwrap();
    assert_eq!(get(&store, "a", "motd"), "{{ port }}".into());
    assert_eq!(get(&store, "a", "ansible_facts.motd"), "{{ port }}".into());
    assert!(try_get(&store, "a", "old").is_err());
    assert!(try_get(&store, "b", "motd").is_err());
}

#[test]
fn a_fact_cannot_redirect_the_connection() {
    let store = two_hosts();
    store
        .merge(merges::remote(["a"], yaml("{ansible_host: x, ansible_python_interpreter: y}")))
        .unwrap();
    assert!(try_get(&store, "a", "ansible_host").is_err());
    assert!(try_get(&store, "a", "ansible_python_interpreter").is_err());
}

#[test]
fn runtime_renders_in_each_hosts_own_context() {
    let store = two_hosts();
    store
        .merge(merges::runtime(["a", "b"], [yaml("url: '{{ inventory_hostname }}:{{ port }}'")]))
        .unwrap();
    assert_eq!([get(&store, "a", "url"), get(&store, "b", "url")], ["a:1".into(), "b:2".into()]);
}

#[test]
fn runtime_merges_deeply_over_lower_layers_even_behind_a_template() {
    let store = two_hosts();
    store.merge(merges::runtime(["a"], [yaml("behind: {tls: true}")])).unwrap();
    store
        .merge(merges::runtime(["a"], [yaml("app: {port: 81}"), yaml("app: {user: www}")]))
        .unwrap();
    assert_eq!(get(&store, "a", "behind"), yaml("{name: shop, port: 81, user: www, tls: true}"));
    assert_eq!(get(&store, "b", "app.port"), 80.into());
}

#[test]
fn a_replacing_entry_hides_lower_layers_and_later_merges_keep_it_so() {
    let store = two_hosts();
    let replacement = yaml("app: {port: 81}");
    store
        .merge(|draft| draft.replace_runtime(draft.host("a")?, replacement.as_map().unwrap()))
        .unwrap();
    store.merge(merges::runtime(["a"], [yaml("app: {user: www}")])).unwrap();
    assert_eq!(get(&store, "a", "app"), yaml("{port: 81, user: www}"));
}

#[test]
fn a_later_entry_reads_an_earlier_one_only_where_the_host_had_none() {
    let store = two_hosts();
    let node = yaml(
        "{port: 9, fresh: 5, sum: '{{ port + fresh }}', app: {port: 7, tls: 3, both: '{{ app.port + app.tls }}'}}",
    );
    store.merge(merges::runtime(["a"], [node, yaml("next: '{{ port }}'")])).unwrap();
    assert_eq!(
        ["sum", "app.both", "next"].map(|path| get(&store, "a", path)),
        [6.into(), 83.into(), 9.into()]
    );
}

#[test]
fn a_host_does_not_see_what_the_same_merge_gave_another() {
    let store = two_hosts();
    store.merge(merges::runtime(["a", "b"], [yaml("port: '{{ hostvars.a.port + 10 }}'")])).unwrap();
    assert_eq!([get(&store, "a", "port"), get(&store, "b", "port")], [11.into(), 11.into()]);
}

#[test]
fn a_rendered_result_is_not_rendered_again() {
    let store = two_hosts();
    store.merge(merges::runtime(["a"], [yaml("text: \"{{ '{{' }} port }}\"")])).unwrap();
    assert_eq!(get(&store, "a", "text"), "{{ port }}".into());
}

#[test]
fn runtime_from_renders_once_in_the_source() {
    let store = two_hosts();
    let node = yaml("{leader: '{{ inventory_hostname }}', token: '{{ 1000000000 | random }}'}");
    store.merge(merges::runtime_from("a", ["a", "b"], [node])).unwrap();
    assert_eq!(get(&store, "b", "leader"), "a".into());
    assert_eq!(get(&store, "a", "token"), get(&store, "b", "token"));
}

#[test]
fn result_merges_deeply_and_templates_read_it() {
    let store = two_hosts();
    let node: serde_yaml::Value = serde_yaml::from_str("cluster: {ready: true}").unwrap();
    store.merge(merges::result([yaml("cluster: {name: demo}")])).unwrap();
    store.merge(merges::result([node])).unwrap();
    assert_eq!(get(&store, "b", "kkvars_result.cluster"), yaml("{name: demo, ready: true}"));
}

#[test]
fn no_nodes_change_nothing() {
    let store = two_hosts();
    store.merge(merges::runtime(["a"], Vec::<Value>::new())).unwrap();
    store.merge(merges::runtime_from("a", ["b"], Vec::<Value>::new())).unwrap();
    store.merge(merges::result(Vec::<Value>::new())).unwrap();
    assert_eq!(store.snapshot().changed_hosts().count(), 0);
    assert_eq!(*store.snapshot().result(), Map::new().into());
}

#[test]
fn a_merge_that_fails_on_one_host_changes_none() {
    let store = two_hosts();
    let unknown = store.merge(merges::runtime(["a", "c"], [yaml("x: 1")])).unwrap_err();
    let undefined =
        store.merge(merges::runtime(["a", "b"], [yaml("x: {y: '{{ only_a }}'}")])).unwrap_err();
    assert_eq!(unknown.kind(), ErrorKind::UnknownHost);
    assert_eq!((undefined.host(), undefined.variable()), (Some("b"), Some("x.y")));
    assert_eq!(store.snapshot().changed_hosts().count(), 0);
}
