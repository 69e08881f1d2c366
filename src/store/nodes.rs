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
    pub fn render_nodes(&self, nodes: &[Value]) -> Result<Map> {
        let mut merged = Map::new();
        for node in nodes {
            let earlier_nodes = (!merged.is_empty()).then(|| {
                let layer = Layer { merges: true, ..Layer::new(Rank::Runtime, "", merged.clone()) };
                self.extended(Some(layer), Map::new())
            });
            let scope = earlier_nodes.as_ref().unwrap_or(self);
            let is_map = node.as_map().is_some();
            let rendered = if is_map {
                scope.in_order(node, &|so_far| so_far)?
            } else {
                scope.render(node)?
            };
            for (name, value) in as_variables(&rendered)?.iter() {
                let stacked = self.snapshot().stacked(name, merged.get_key(name), value);
                merged.insert(
                    name,
                    stacked
                        .map_err(|error| self.concerning(error).in_variable(name.to_string()))?,
                );
            }
        }
        Ok(merged)
    }

    /// Renders `node`. `place` puts what is rendered of it so far among the entries before it.
    fn in_order(&self, node: &Value, place: &dyn Fn(Map) -> Map) -> Result<Value> {
        let Some(entries) = node.as_map().filter(|_| node.is_pending()) else {
            return Ok(node.clone());
        };
        let mut done = Map::with_capacity(entries.len());
        for (key, item) in entries.iter() {
            let rendered = if item.as_map().is_some() {
                self.in_order(item, &|inner| {
                    let mut so_far = done.clone();
                    so_far.extend((!inner.is_empty()).then_some((key, inner)));
                    place(so_far)
                })
            } else if item.is_pending() {
                match place(done.clone()) {
                    earlier if earlier.is_empty() => self.render(item),
                    earlier => self.extended(None, earlier).render(item),
                }
            } else {
                Ok(item.clone())
            };
            let rendered = rendered.map_err(|error| {
                let path = error
                    .variable()
                    .map_or_else(|| key.to_string(), |inner| format!("{key}.{inner}"));
                error.in_variable(path)
            })?;
            if !matches!(rendered.kind(), Kind::Omit) {
                done.insert(key, rendered);
            }
        }
        Ok(Value::from(done).at(node.origin()).secret_if(node.is_secret()))
    }
}
