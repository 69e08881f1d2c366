//! The same persistence through the library.

use std::sync::Arc;

use kkvars::format::parse_yaml;
use kkvars::inventory::{HostId, Inventory};
use kkvars::loader::Loader;
use kkvars::state::{Reason, State, Write};
use kkvars::store::{HostLayers, Store};
use kkvars::value::Source;
use kkvars::{Limits, Map, Value};
use rand::prelude::*;
use serde_json::json;

use crate::{INVENTORY, Site};

crate::on_both_back_ends!(
    values_come_back_exactly,
    save_keeps_what_others_wrote_meanwhile,
    every_past_value_of_a_map_comes_back
);

fn yaml(text: &str) -> Value {
    parse_yaml(text, Source::named("test"), &Limits::default()).unwrap().into_plain()
}

fn map(text: &str) -> Map {
    yaml(text).as_map().unwrap().clone()
}

/// A new connection, a store on the latest revision, and its host `web1`.
fn open(site: &Site) -> (State, Store, HostId) {
    let loader = Arc::new(Loader::default());
    let inventory = Inventory::from_value(&yaml(INVENTORY), &loader).unwrap();
    let host = inventory.host("web1").unwrap();
    let (state, store) =
        (State::open_or_create(&site.location).unwrap(), Store::new(inventory, loader));
    state.attach(&store, None).unwrap();
    (state, store, host)
}

fn values_come_back_exactly(site: &Site) {
    let mut layers = HostLayers::default();
    layers.remote = map(
        "{z: 1, 2: two, a: [1.0, .nan, -0.0, '1', 123456789012345678901234567890, \"\\0'; --\"]}",
    )
    .into();
    layers.included =
        map("{when: [2001-02-03, 2001-02-03T04:05:06.7-08:00], data: !!binary AP8=}").into();
    layers.replacing = map("{app: {only: '{{ plain }}'}}").into();
    layers.merging = map("{keys: {3: a, true: b, null: c, 1.5: d, '!int': e}}").into();
    let mut reordered = layers.clone();
    reordered.remote = Arc::new(layers.remote.iter().rev().collect());
    for layers in [layers, reordered] {
        let (state, store, host) = open(site);
        let write = |draft: &mut kkvars::store::Draft| {
            draft.edit_layers(host, |stored| *stored = layers.clone())
        };
        state.write(&store, &Write::new("test"), write).unwrap();
        let read = open(site).1.snapshot().layers(host).unwrap().clone();
        assert!(read == layers);
        assert_eq!(
            format!("{:?}", [read.remote, read.merging]),
            format!("{:?}", [layers.remote, layers.merging])
        );
    }
    assert_eq!(site.json("get web1 app"), json!({"only": "{{ plain }}"}));
}

fn save_keeps_what_others_wrote_meanwhile(site: &Site) {
    assert!(State::open_existing(&site.location).unwrap().is_none());
    site.json("set web1 app.port=81 gone=1 both=0 fact.theirs=0");
    assert_eq!(State::open_existing(&site.location).unwrap().unwrap().revision().unwrap(), 1);
    let (state, store, host) = open(site);
    site.json("set web1 app.name=blog both=theirs fact.theirs=1");
    site.json("unset web1 gone");
    store.merge(|draft| draft.merge_runtime(host, &map("{app: {tls: true}, both: ours}"))).unwrap();
    store.merge(|draft| draft.replace_runtime(host, &map("fact: {ours: 1}"))).unwrap();
    // The store still reads the revision that it was attached to.
    assert!(store.snapshot().layers(host).unwrap().merging.contains("gone"));
    let change = state.save(&store, &Write::new("test")).unwrap();
    assert_eq!(change.revision(), Some(4));
    let left_out: Vec<_> =
        change.left_out().iter().map(|value| (value.path.to_string(), value.reason)).collect();
    assert_eq!(left_out, ["fact", "both"].map(|name| (name.to_owned(), Reason::WrittenMeanwhile)));
    let saved = site.json("eval web1 '[app, both, gone is defined, fact]'");
    assert_eq!(
        saved,
        json!([{"port": 81, "name": "blog", "tls": true}, "theirs", false, {"theirs": 1}])
    );
    assert!(state.save(&store, &Write::new("again")).unwrap().hosts().is_empty());
}

/// `map` with one key, at some depth, added, removed, replaced or moved to the end.
fn mutated(map: &Map, random: &mut StdRng) -> Map {
    let mut map = map.clone();
    let key = Value::from(format!("key{}", random.random_range(0..4)));
    match (random.random_range(0..8), map.get_key(&key).cloned()) {
        (0, _) => map.remove_key(&key),
        (1, _) => map.insert(key, random.random_range(0..100)),
        (2, Some(value)) => {
            map.remove_key(&key);
            map.insert(key, value)
        }
        (_, value) => {
            let inner = value.as_ref().and_then(Value::as_map).cloned().unwrap_or_default();
            map.insert(key, mutated(&inner, random))
        }
    };
    map
}

fn every_past_value_of_a_map_comes_back(site: &Site) {
    let (state, store, host) = open(site);
    let mut random = StdRng::seed_from_u64(7);
    let mut values = vec![Map::from_iter([("ballast", "x".repeat(2000))])];
    for _ in 0..60 {
        let once = mutated(values.last().unwrap(), &mut random);
        values.push(mutated(&once, &mut random));
    }
    let mut edits = Vec::new();
    for value in &values {
        let vars = Map::from_iter([("table", value.clone())]);
        let change =
            state.write(&store, &Write::new("test"), |draft| draft.replace_runtime(host, &vars));
        edits.push(change.unwrap().edits().unwrap());
    }
    for revision in state.host_history("web1", None, None).unwrap() {
        assert_eq!(revision.edits, edits[revision.number as usize - 1]);
    }
    let whole_copies = site.sql("SELECT name FROM kkvars_entries WHERE length(value) > 2000");
    assert!(whole_copies.len() < values.len() / 2, "{}", whole_copies.len());

    state.prune(10, false).unwrap();
    for (revision, value) in (1..).zip(&values).skip(9) {
        state.attach(&store, Some(revision)).unwrap();
        let stored = store.snapshot().layers(host).unwrap().replacing;
        // The text shows the order of the keys too.
        let wanted = Value::from(value.clone()).shown();
        assert_eq!(stored.get("table").unwrap().shown(), wanted, "revision {revision}");
    }
}
