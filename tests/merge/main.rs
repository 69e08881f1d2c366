//! Merge rules. The recorded cases in `tests/cases` cover the common ground.

mod command;
#[path = "../common/mod.rs"]
mod common;
mod kustomize;
mod properties;
mod rules;
mod spellings;

use kkvars::merge::Rules;
use kkvars::value::Source;
use kkvars::{Limits, Value};

fn file(name: &str, text: &str) -> Value {
    kkvars::format::parse_yaml(text, Source::named(name), &Limits::default()).unwrap()
}

fn yaml(text: &str) -> Value {
    file("inline.yml", text)
}

/// The rules in a comma-separated list.
fn rules(list: &str) -> Rules {
    Rules::parse(&yaml(&format!("rules: [{list}]"))).unwrap()
}
