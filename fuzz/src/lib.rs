//! What the fuzz targets share.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use kkvars::format::parse_yaml;
use kkvars::inventory::Inventory;
use kkvars::loader::{Loader, LoaderOptions};
use kkvars::value::Source;
use kkvars::{Limit, Limits, Value};
use tempfile::TempDir;

/// An empty folder to be the project.
pub static PROJECT: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
pub static LOADER: LazyLock<Arc<Loader>> = LazyLock::new(|| loader(PROJECT.path()));

/// Low limits, so that a run spends its time on new input rather than on large values.
pub fn limits() -> Limits {
    let mut limits = Limits::default();
    limits.set(Limit::Aliases, 10_000);
    limits.set(Limit::HostRange, 200);
    limits.set(Limit::Work, 20_000);
    limits.set(Limit::Backtracking, 10_000);
    limits.set(Limit::ValueSize, 1 << 16);
    limits
}

pub fn source() -> Source {
    Source::named("input")
}

/// An untrusted loader, so that no generated input runs a command, fetches a URL or reads outside `root`.
pub fn loader(root: &Path) -> Arc<Loader> {
    let mut options = LoaderOptions::default();
    options.root = root.to_owned();
    options.limits = limits();
    options.permissions.untrusted = true;
    Arc::new(Loader::open(options).expect("the project has no settings"))
}

/// A few hosts in nested groups, with a variable of each common type.
pub static INVENTORY: LazyLock<Inventory> = LazyLock::new(|| {
    let text = "
        all:
          vars: {n: 3, s: a b, l: [1, two, [3.5]], m: {k: v, e: {}}, t: '{{ n }}x', d: 2020-01-02, z: ~}
          children:
            web: {hosts: {'web[1:3]': }}
            db: {hosts: {db1: , '192.0.2.1': }}
            prod: {children: {web: , db: }}";
    let document: Value = parse_yaml(text, source(), &limits()).expect("the sample is valid YAML");
    Inventory::from_value(&document, &LOADER).expect("the sample is a valid inventory")
});
