//! An item that waits until it is read gives the same answers as one that is there from the start.

use kkvars::value::Kind;
use kkvars::{Map, Value};

use crate::{corners, generated, render, store_with, variables};

/// `value`, with each item at `depth` moved to `aside` and read from there by a template that
/// looks at the clock. The engine postpones such an item.
fn postponed(value: &Value, depth: usize, aside: &mut Map) -> Value {
    let is_container = matches!(value.kind(), Kind::List(_) | Kind::Map(_));
    if is_container && depth > 0 {
        return value.map_children(|child| postponed(child, depth - 1, aside));
    }
    if value.is_pending() || value.is_null() {
        return value.clone();
    }
    let name = format!("aside_{}", aside.len());
    aside.insert(name.as_str(), value);
    Value::template(format!("{{{{ {name} if now() }}}}"))
}

fn with_postponed_items(depth: usize) -> Value {
    let mut all = Map::new();
    for (name, value) in variables().as_map().unwrap().iter() {
        let is_container = value.children().next().is_some();
        let value = if is_container { postponed(value, depth, &mut all) } else { value.clone() };
        all.insert(name, value);
    }
    all.into()
}

#[test]
fn postponed_items_give_the_same_values() {
    let plain = store_with(variables());
    let stores = [1, 9].map(|depth| store_with(with_postponed_items(depth)));
    let (mut compared, mut differences) = (0, Vec::new());
    for template in generated(1000).into_iter().chain(corners()) {
        let Ok(expected) = render(&plain, &template) else { continue };
        compared += 1;
        for store in &stores {
            let got = render(store, &template);
            if !got.as_ref().is_ok_and(|got| format!("{got:?}") == format!("{expected:?}")) {
                let (expected, got) = (format!("{expected:?}"), format!("{got:?}"));
                differences.push(format!("{template}\n  {expected:.200}\n  {got:.200}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(compared > 400, "only {compared} templates give a value");
}
