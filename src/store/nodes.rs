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
                self.extended([layer], Map::new()).render_node(node)?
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
            Some(_) => self.in_order(node, &|so_far| so_far),
            None => self.render_any(node),
        }
    }

    /// Renders a map entry by entry. `visible` turns what is rendered of it so far into the
    /// variables that its next entry may read.
    fn in_order(&self, node: &Value, visible: &dyn Fn(Map) -> Map) -> Result<Value> {
        let entries = match node.as_map() {
            Some(entries) if node.is_pending() => entries,
            _ => return Ok(node.clone()),
        };
        let mut done = Map::with_capacity(entries.len());
        for (key, item) in entries.iter() {
            let rendered = if item.as_map().is_some() {
                self.in_order(item, &|inner| {
                    let mut so_far = done.clone();
                    if !inner.is_empty() {
                        so_far.insert(key, inner);
                    }
                    visible(so_far)
                })
            } else if item.is_pending() {
                self.render_over(visible(done.clone()), item)
            } else {
                Ok(item.clone())
            };
            let rendered = rendered.map_err(|error| under_key(key, error))?;
            if !matches!(rendered.kind(), Kind::Omit) {
                done.insert(key, rendered);
            }
        }
        Ok(Value::from(done).at(node.origin()).secret_if(node.is_secret()))
    }

    fn render_over(&self, earlier: Map, item: &Value) -> Result<Value> {
        if earlier.is_empty() {
            self.render_any(item)
        } else {
            self.extended([], earlier).render_any(item)
        }
    }
}

/// `error` with `key` in front of the path that it names.
fn under_key(key: &Value, error: Error) -> Error {
    let path = match error.variable() {
        Some(inner) => format!("{}.{inner}", key.shown()),
        None => key.shown(),
    };
    error.in_variable(path)
}
