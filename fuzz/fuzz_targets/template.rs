//! Templates, from the rewriting of their source to their result.

#![no_main]

use std::sync::LazyLock;

use kkvars::Value;
use kkvars::store::Store;
use tempfile::TempDir;

static PROJECT: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A store keeps every template that it compiles, so each input gets a new one.
    let loader = kkvars_fuzz::loader(PROJECT.path());
    let snapshot = Store::new(kkvars_fuzz::inventory(&loader), loader).snapshot();
    let resolver = snapshot.resolver();
    let _ = resolver.host("web1").unwrap().render(&Value::template(text));
});
