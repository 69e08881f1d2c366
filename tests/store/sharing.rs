//! Sharing results between hosts, and using many threads, must never change an answer.

use std::collections::HashSet;
use std::fmt::Write;

use kkvars::store::{Scope, Store, merges};
use kkvars::{Map, Value};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::{get, store_of};

/// `X` and `Y` stand for variables, and `H` for a host.
const DEFINITIONS: &[&str] = &[
    "1",
    "1.0",
    "true",
    "'1'",
    "~",
    "[1, 2]",
    "{k: 1, j: 2}",
    "{j: 2, k: 1}",
    "{k: '{{ X }}', j: ['{{ Y }}']}",
    "{k: 3, j: '{{ X.k }}'}",
    "'{{ X }}'",
    "'<{{ X }}>'",
    "'{{ X.k | default(Y) }}'",
    "'{{ X + 1 }}'",
    "'{{ X | to_json }}'",
    "'{{ X if Y is defined else inventory_hostname }}'",
    "'{{ X or Y }}'",
    "'{{ X is defined }}'",
    "'{{ missing is defined }}'",
    "'{{ missing }}'",
    "'{{ inventory_hostname }}'",
    "'{{ group_names }}'",
    "'{{ hostvars.H.X }}'",
    "'{{ hostvars[inventory_hostname].X | default(0) }}'",
    "'{{ groups.all | map(\"extract\", hostvars) | map(attribute=\"X\", default=0) | list }}'",
    "'{{ lookup(\"vars\", \"X\", default=4) }}'",
    "'{{ query(\"varnames\", \"^v\") | sort }}'",
    "'{{ vars[\"X\"] }}'",
    "'{{ 1000 | random(seed=inventory_hostname) }}'",
    "'{{ token }}'",
    "'{{ token | length > 1 }}'",
    "'{% set l = [X] %}{% set _ = l.append(Y) %}{{ l }}'",
    "'{{ X | default(omit) }}'",
    "'{{ 1 / 0 }}'",
];

const HOSTS: usize = 24;

fn generated(seed: u64) -> Store {
    let rng = &mut StdRng::seed_from_u64(seed);
    let vars = |rng: &mut StdRng, count| {
        let name = |rng: &mut StdRng| format!("v{}", rng.random_range(0..12));
        let names: std::collections::BTreeSet<_> = (0..count).map(|_| name(rng)).collect();
        let entries = names.iter().map(|defined| {
            let definition =
                DEFINITIONS.choose(rng).unwrap().replace('X', &name(rng)).replace('Y', &name(rng));
            format!(
                "{defined}: {}",
                definition.replace('H', &format!("h{}", rng.random_range(0..HOSTS)))
            )
        });
        format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
    };
    let mut text = format!("all:\n  vars: {}\n  hosts:\n", vars(rng, 20));
    for host in 0..HOSTS {
        writeln!(text, "    h{host}: {}", vars(rng, usize::from(host % 4 == 0))).unwrap();
    }
    for group in 0..4 {
        let members: Vec<_> =
            (0..HOSTS).filter(|_| rng.random_bool(0.3)).map(|host| format!("h{host}: ")).collect();
        writeln!(text, "g{group}:\n  vars: {}\n  hosts: {{{}}}", vars(rng, 3), members.join(", "))
            .unwrap();
    }
    let store = store_of(&text);
    // The same text is a secret on some hosts and not on others.
    for host in 0..HOSTS {
        let node = Map::from_iter([("token", Value::from("abc").secret_if(rng.random_bool(0.5)))]);
        store.merge(merges::runtime([format!("h{host}")], [node])).unwrap();
    }
    store
}

/// Values in the clear and masked, in key order, and which variables failed.
fn everything(scope: &Scope) -> kkvars::Result<String> {
    let resolved = scope.variables();
    let values = Value::from(resolved.values);
    let failures: Vec<_> = resolved
        .failures
        .iter()
        .map(|error| (error.host(), error.variable(), error.kind()))
        .collect();
    Ok(format!("{} {values:?} {failures:?}", serde_json::to_string(&values.revealed()).unwrap()))
}

#[test]
fn sharing_and_threads_change_no_answer() {
    for seed in 0..60 {
        let snapshot = generated(seed).snapshot();
        let hosts: Vec<_> = snapshot.inventory().hosts().collect();
        let alone =
            |host| everything(&snapshot.resolver().without_sharing().scope(host).unwrap()).unwrap();
        let sharing = snapshot.resolver();
        let mut seen = Vec::new();
        let compare = |host, threaded| {
            let expected = alone(host);
            assert_eq!(threaded, expected, "seed {seed}, on many threads");
            assert_eq!(everything(&sharing.scope(host)?)?, expected, "seed {seed}, on one thread");
            seen.push(host);
            Ok(())
        };
        snapshot.for_hosts(&hosts, everything, compare).unwrap();
        assert_eq!(seen, hosts);
    }
}

#[test]
fn a_late_host_that_differs_gets_its_own_results() {
    let store = store_of(
        "all: {hosts: {'h[1:8]': {size: 1, zone: a}, big: {size: 2, zone: a},
                       lazy: {size: '{{ zone }}', zone: a}, far: {size: 1, zone: b}, h9: {size: 1, zone: a}},
               vars: {twice: '{{ size * 2 }}', box: {inner: ['{{ twice }}']}, top: '{{ box.inner[0] }}',
                      place: '{{ zone }}', draw: '{{ (10 ** 15) | random }}', drawn: 'n{{ draw }}'}}",
    );
    let snapshot = store.snapshot();
    let sharing = snapshot.resolver();
    let mut draws = HashSet::new();
    for host in snapshot.inventory().hosts() {
        let shared = sharing.scope(host).unwrap().variables().values;
        let alone = snapshot.resolver().without_sharing().scope(host).unwrap().variables().values;
        for name in ["twice", "box", "top", "place"] {
            assert_eq!(shared.get(name), alone.get(name), "{name}");
        }
        assert!(draws.insert(shared.get("drawn").unwrap().clone()));
    }
}

#[test]
fn an_impure_result_is_never_shared() {
    let store = store_of(
        "all: {hosts: {'h[1:40]': }, vars: {draw: '{{ (10 ** 15) | random }}', box: {x: 'n{{ draw }}'},
               mapped: '{{ [10 ** 15] | map(\"random\") | first }}'}}",
    );
    let snapshot = store.snapshot();
    let resolver = snapshot.resolver();
    for name in ["draw", "box", "mapped"] {
        let value = |host| resolver.scope(host).unwrap().variable(name).unwrap();
        assert_eq!(
            snapshot.inventory().hosts().map(value).collect::<HashSet<_>>().len(),
            40,
            "{name}"
        );
    }
}

#[test]
fn more_hosts_than_are_remembered_give_the_same_answers() {
    let store = store_of(
        "all: {hosts: {'h[1:700]': }, vars: {own: '<{{ inventory_hostname }}>',
               every: '{{ groups.all | map(\"extract\", hostvars, \"own\") }}',
               twice: '{{ groups.all | map(\"extract\", hostvars, \"own\") == every }}'}}",
    );
    let every: Value = (1..=700).map(|host| format!("<h{host}>")).collect();
    assert_eq!([get(&store, "h1", "every"), get(&store, "h1", "twice")], [every, true.into()]);
}

#[test]
fn a_large_table_is_shared_only_by_hosts_that_read_the_same() {
    let table = |last: &str| {
        let rows: String =
            (0..200).map(|row| format!("{{n: '{row}.{{{{ domain }}}}'}}, ")).collect();
        format!("[{rows}'{last}']")
    };
    let store = store_of(&format!(
        "all: {{hosts: {{'h[1:3]': , odd: {{domain: b}}, late: {{zone: z}}, h4: }},
                vars: {{domain: a, common: {}, own: {}, partial: {}, drawn: {}}}}}",
        table("{{ common[0].n }}"),
        table("{{ inventory_hostname }}"),
        table("{{ zone }}"),
        table("{{ (10 ** 15) | random }}"),
    ));
    let snapshot = store.snapshot();
    let sharing = snapshot.resolver();
    let mut draws = HashSet::new();
    for host in snapshot.inventory().hosts() {
        let alone = snapshot.resolver().without_sharing();
        let (shared, alone) = (sharing.scope(host).unwrap(), alone.scope(host).unwrap());
        for name in ["common", "own", "partial"] {
            assert_eq!(shared.variable(name).ok(), alone.variable(name).ok(), "{name}");
        }
        assert!(draws.insert(shared.variable("drawn").unwrap()));
    }
}
