//! The store as a library: merges, threads, sharing and secrets.

#[path = "../common/mod.rs"]
mod common;
mod effects;
mod merges;
mod project;
mod secrets;
mod sharing;
mod threads;

use kkvars::inventory::Inventory;
use kkvars::store::Store;
use kkvars::value::Source;
use kkvars::{Limits, Value};

fn yaml(text: &str) -> Value {
    kkvars::format::parse_yaml(text, Source::named("test.yml"), &Limits::default()).unwrap()
}

fn store_of(inventory: &str) -> Store {
    let loader = std::sync::Arc::default();
    Store::new(Inventory::from_value(&yaml(inventory), &loader).unwrap(), loader)
}

fn try_get(store: &Store, host: &str, path: &str) -> kkvars::Result<Value> {
    store.snapshot().resolver().host(host)?.get(&path.parse()?)
}

#[track_caller]
fn get(store: &Store, host: &str, path: &str) -> Value {
    try_get(store, host, path).unwrap()
}
