//! Generated templates give away nothing about the secrets that they read.

use kkvars::value::Kind;
use kkvars::{Map, Value};

use crate::{generated, render, store_with, variables};

const SECRETS: &[&str] = &[
    "word", "sentence", "port", "ratio", "yes_flag", "numbers", "words", "pairs", "settings",
    "users", "entries",
];
const MARK: &str = "zq7";

/// The same shape with other leaves.
fn altered(value: &Value) -> Value {
    match value.kind() {
        Kind::Str(text) => format!("{MARK}{text}").into(),
        Kind::Int(number) => (7 - number).into(),
        Kind::Float(number) => (number + 1.0).into(),
        Kind::Bool(flag) => (!flag).into(),
        _ => value.map_children(altered),
    }
}

fn with_secrets(change: fn(&Value) -> Value) -> Value {
    let hide = |(name, value): (&Value, &Value)| {
        let is_secret = name.as_str().is_some_and(|name| SECRETS.contains(&name));
        (name.clone(), if is_secret { change(value).with_secret_leaves() } else { value.clone() })
    };
    variables().as_map().unwrap().iter().map(hide).collect::<Map>().into()
}

#[test]
fn other_secrets_give_the_same_masked_output() {
    let stores = [with_secrets(Value::clone), with_secrets(altered)].map(store_with);
    let (mut masked, mut leaks) = (0, Vec::new());
    for template in generated(3000) {
        let [first, second] = stores.each_ref().map(|store| render(store, &template));
        match (first, second) {
            (Ok(first), Ok(second)) => {
                masked += usize::from(first.holds_secret());
                let [first, second] = [first, second].map(|value| format!("{:?}", value.masked()));
                if first != second {
                    leaks.push(format!("{template}\n  {first:.200}\n  {second:.200}"));
                }
            }
            (_, Ok(value)) if format!("{:?}", value.masked()).to_lowercase().contains(MARK) => {
                leaks.push(template)
            }
            (_, Err(error))
                if format!("{error} {:?}", error.hint()).to_lowercase().contains(MARK) =>
            {
                leaks.push(format!("{template}\n  {error}"));
            }
            _ => {}
        }
    }
    assert!(leaks.is_empty(), "{} templates leak:\n{}", leaks.len(), leaks.join("\n"));
    assert!(masked > 100, "only {masked} templates read a secret");
}
