//! Renders a merge's nodes in document order.

use std::sync::Arc;

use super::Scope;
use crate::error::{Error, Result};
use crate::layer::{Layer, Rank};
use crate::value::python::type_name;
use crate::value::{Kind, Map, Value};

/// A node's variables. Null is a node with none.
pub(super) fn as_variables(node: &Value) -> Result<Arc<Map>> {
    let wrong = |what| Error::invalid(what).at(node.origin());
    match node.kind() {
        Kind::Null => Ok(Arc::default()),
        Kind::Map(map) if map.names().count() < map.len() => {
            Err(wrong("a variable's name must be text".to_owned()))
        }
        Kind::Map(map) if node.is_secret() => {
            Ok(Arc::new(map.cloned().map(|(name, value)| (name, value.secret_if(true))).collect()))
        }
        Kind::Map(map) => Ok(map.clone()),
        _ => {
            Err(wrong(format!("variables must be a map, not a value of type {}", type_name(node))))
        }
    }
}

impl Scope<'_> {
    /// Renders the nodes of a merge into one map of variables.
    ///
    /// Each node sees those before it as if they had been merged. Inside a node, a later entry can
    /// read an earlier one, but only where the host has no value of its own.
    #[doc(hidden)]
    pub fn render_nodes(&self, nodes: &[Value]) -> Result<Map> {
        let mut merged = Map::new();
        for node in nodes {
            let rendered = if merged.is_empty() {
                self.render_node(node)?
            } else {
                let layer = Layer { merges: true, ..Layer::new(Rank::Runtime, "", merged.clone()) };
                self.extended([layer], Value::NULL).render_node(node)?
            };
            for (name, value) in as_variables(&rendered)?.iter() {
                let named = |error| self.concerning(error).in_variable(name.shown());
                let stacked = self.snapshot().stacked(name, merged.get_key(name), value);
                merged.insert(name, stacked.map_err(named)?);
            }
        }
        Ok(merged)
    }

    fn render_node(&self, node: &Value) -> Result<Value> {
        match node.as_map() {
            Some(_) => self.in_order(node, &mut Vec::new(), &mut Value::default()),
            None => self.render_any(node),
        }
    }

    /// Renders the map at `path`, entry by entry. `so_far` has all the entries that come before it
    /// in the whole node, which its own may read.
    fn in_order(&self, node: &Value, path: &mut Vec<Value>, so_far: &mut Value) -> Result<Value> {
        let entries = match node.as_map() {
            Some(entries) if node.is_pending() => entries,
            _ => return Ok(node.clone()),
        };
        let mut done = Map::with_capacity(entries.len());
        for (key, item) in entries.iter() {
            path.push(key.clone());
            let rendered = if item.as_map().is_some() {
                self.in_order(item, path, so_far)
            } else if item.is_pending() {
                self.render_over(so_far, item)
            } else {
                Ok(item.clone())
            };
            let rendered = rendered.map_err(|error| under_key(key, error))?;
            if !matches!(rendered.kind(), Kind::Omit) {
                set_at(so_far, path, rendered.clone());
                done.insert(key, rendered);
            }
            path.pop();
        }
        Ok(Value::from(done).at(node.origin()).secret_if(node.is_secret()))
    }

    fn render_over(&self, earlier: &Value, item: &Value) -> Result<Value> {
        if earlier.is_null() {
            self.render_any(item)
        } else {
            self.extended([], earlier.clone()).render_any(item)
        }
    }
}

/// Puts `item` at `path`, making the maps on the way.
fn set_at(tree: &mut Value, path: &[Value], item: Value) {
    let Some((key, rest)) = path.split_first() else {
        *tree = item;
        return;
    };
    if tree.is_null() {
        *tree = Map::new().into();
    }
    // Taking it out lets it change in place.
    let mut child = tree.as_map().and_then(|map| map.get_key(key)).cloned().unwrap_or_default();
    tree.insert(key.clone(), Value::NULL);
    set_at(&mut child, rest, item);
    tree.insert(key.clone(), child);
}

/// `error` with `key` in front of the path that it names.
fn under_key(key: &Value, error: Error) -> Error {
    let path = match error.variable() {
        Some(inner) => format!("{}.{inner}", key.shown()),
        None => key.shown(),
    };
    error.in_variable(path)
}
