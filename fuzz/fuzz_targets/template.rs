//! Templates, from the rewriting of their source to their result.

#![no_main]

use std::sync::Arc;

use kkvars::Value;
use kkvars::store::Store;
use kkvars_fuzz::{INVENTORY, LOADER};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A store keeps every template that it compiles, so each input gets a new one.
    let snapshot = Store::new(INVENTORY.clone(), Arc::clone(&LOADER)).snapshot();
    let resolver = snapshot.resolver();
    let _ = resolver.host("web1").unwrap().render(&Value::template(text));
});
