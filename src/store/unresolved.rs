//! Marks what can't be resolved, so that it can't pass for a value.

use super::Scope;
use super::scope::Resolved;
use crate::layer::Dialect;
use crate::template::Variables;
use crate::value::{Kind, Map, Value};

/// The one key of the map that stands for something unresolved.
const UNRESOLVED: &str = "__unresolved";

impl Scope<'_> {
    /// Like [`variables`](Self::variables), with `{"__unresolved": <the text as written>}` for each
    /// part that fails. The parts beside it are resolved.
    pub fn marked_variables(&self) -> Resolved {
        let mut resolved = self.variables();
        for name in resolved.failures.iter().filter_map(|failure| failure.variable()) {
            let marked = match self.definition(&name.into()) {
                Some(definition) if !definition.holds_failure() => self.marked(&definition),
                // A KubeKey playbook leaves its unknowns in the leaves of a few large maps.
                Some(definition) if self.snapshot().dialect() == Dialect::KubeKey => {
                    self.marked(&definition)
                }
                // The definitions didn't combine, so no part of the variable is certain.
                _ => unresolved(&self.raw(name)),
            };
            resolved.values.insert(name, marked);
        }
        resolved
    }

    fn marked(&self, node: &Value) -> Value {
        if let Ok(value) = self.finished(node) {
            return value;
        }
        let is_kept = |value: &Value| !matches!(value.kind(), Kind::Omit);
        let container: Value = match node.kind() {
            Kind::List(items) => {
                items.iter().map(|item| self.marked(item)).filter(is_kept).collect()
            }
            Kind::Map(map) => {
                let entries = map.iter().map(|(key, item)| (key, self.marked(item)));
                entries.filter(|(_, item)| is_kept(item)).collect::<Map>().into()
            }
            _ => return unresolved(&node.with_unknowns_as_text()),
        };
        container.at(node.origin()).secret_if(node.is_secret())
    }
}

fn unresolved(written: &Value) -> Value {
    Value::from(Map::from_iter([(UNRESOLVED, written.clone().into_plain())])).at(written.origin())
}
