//! Host patterns, and the ranges in a host's name.

#![no_main]

use kkvars::inventory::Inventory;
use kkvars::{Map, Value};
use kkvars_fuzz::{INVENTORY, LOADER};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = INVENTORY.select(text);
    let _ = INVENTORY.select_known(text);
    let _ = INVENTORY.limit(INVENTORY.hosts().collect(), text);

    let nest = |inner, key| Value::from(Map::from_iter([(key, inner)]));
    let _ =
        Inventory::from_value(&[text, "hosts", "all"].into_iter().fold(Value::NULL, nest), &LOADER);
});
