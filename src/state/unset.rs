//! Taking a path out of the runtime layer.

use std::sync::Arc;

use crate::error::Result;
use crate::inventory::HostId;
use crate::store::Draft;
use crate::value::{Kind, Map, Step, Value, VarPath, python};
use crate::vault::Keyring;

/// A merge closure that removes `path` from the runtime layer of `hosts`, so that the layers below
/// show again.
pub fn unset(hosts: &[HostId], path: &VarPath) -> impl FnMut(&mut Draft) -> Result<()> {
    let steps = [&[Step::Key(path.name().clone())], path.steps()].concat();
    move |draft| {
        for &host in hosts {
            let mut layers = draft.layers(host)?;
            for vars in [&mut layers.included, &mut layers.replacing, &mut layers.merging] {
                let rest = without(&vars.clone().into(), &steps, draft.loader().keyring())?;
                if let Some(rest) = rest.as_ref().and_then(Value::as_shared_map) {
                    *vars = Arc::clone(rest);
                }
            }
            draft.set_layers(host, layers);
        }
        Ok(())
    }
}

/// `value` without what `steps` lead to, or `None` if they lead nowhere.
fn without(value: &Value, steps: &[Step], keyring: &Keyring) -> Result<Option<Value>> {
    let Some((step, rest)) = steps.split_first() else { return Ok(None) };
    let value = keyring.open(value)?;
    let Some(child) = step.child(&value) else { return Ok(None) };
    let replacement = without(child, rest, keyring)?;
    if replacement.is_none() && !rest.is_empty() {
        return Ok(None);
    }
    // As in Jinja, `.0` works like `[0]`.
    let number = match step {
        Step::Key(text) => text.parse().ok(),
        Step::Index(index) => Some(*index),
    };
    let changed: Value = match (value.kind(), number) {
        (Kind::Map(map), _) => {
            let mut key = Value::from(step);
            if map.get_key(&key).is_none() {
                key = number.into();
            }
            let mut map = Map::clone(map);
            match replacement {
                Some(replacement) => map.insert(key, replacement),
                None => map.remove_key(&key),
            };
            map.into()
        }
        (Kind::List(items), Some(index)) => {
            let Some(at) = python::position(index, items.len()) else { return Ok(None) };
            let mut items = Vec::clone(items);
            items.splice(at..=at, replacement);
            items.into()
        }
        _ => return Ok(None),
    };
    Ok(Some(changed.at(value.origin()).secret_if(value.is_secret())))
}
