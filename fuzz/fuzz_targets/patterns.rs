//! Host patterns, and the ranges in a host's name.

#![no_main]

use std::sync::LazyLock;

use kkvars::inventory::Inventory;
use kkvars::{Map, Value};
use tempfile::TempDir;

static PROJECT: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let loader = kkvars_fuzz::loader(PROJECT.path());
    let inventory = kkvars_fuzz::inventory(&loader);
    let _ = inventory.select(text);
    let _ = inventory.select_known(text);
    let _ = inventory.limit(inventory.hosts().collect(), text);

    let nest = |inner, key| Value::from(Map::from_iter([(key, inner)]));
    let _ = Inventory::from_value(&[text, "hosts", "all"].into_iter().fold(Value::NULL, nest), &loader);
});
