//! The items of a task's loop.

use super::guess::Pattern;
use super::lookups::leaves;
use super::{Site, Walker, unknown};
use crate::error::{ErrorKind, Result};
use crate::playbook::{Loop, Task, builtin_name, one_or_many};
use crate::value::{Map, Value};

impl Walker<'_, '_> {
    /// The variables of each turn of the task's loop.
    pub(super) fn turns(&mut self, task: &Task, site: &Site) -> Result<Vec<Map>> {
        let Some(repeat) = &task.repeat else { return Ok(vec![Map::new()]) };
        let named =
            |option: &Option<Value>| option.as_ref().and_then(|name| site.scope.render(name).ok());
        let name = named(&task.loop_control.loop_var).unwrap_or("item".into());
        let index = named(&task.loop_control.index_var);
        let turn = |(at, item): (usize, Value)| {
            [(name.clone(), item)]
                .into_iter()
                .chain(index.clone().map(|index| (index, at.into())))
                .collect()
        };
        Ok(self.items(repeat, site)?.into_iter().enumerate().map(turn).collect())
    }

    /// A loop that only a run can tell has one unknown item.
    fn items(&mut self, repeat: &Loop, site: &Site) -> Result<Vec<Value>> {
        let (lookup, origin) = (repeat.lookup.as_deref().map(builtin_name), repeat.items.origin());
        self.lookups(&repeat.items, site)?;
        let items = site.scope.render(&repeat.items).and_then(|terms| match lookup {
            Some("first_found") => {
                let subfolder = Value::from(Map::from_iter([("_subfolder", &site.under)]));
                site.scope
                    .query("first_found", &[&[subfolder], one_or_many(&terms)].concat())
                    .map(Value::from)
            }
            Some(name) => site.scope.query(name, one_or_many(&terms)).map(Value::from),
            None => Ok(terms),
        });
        match (items, lookup) {
            (Ok(items), _) => {
                self.results(lookup.unwrap_or_default(), &items, origin)?;
                Ok(items.children().cloned().collect())
            }
            (Err(cause), Some(_)) if cause.kind() == ErrorKind::Io => {
                self.missing_for_host(cause.at(origin), site).map(|()| Vec::new())
            }
            (Err(cause), Some("first_found")) => {
                self.candidates(&repeat.items, &cause, site).map(|()| vec![unknown()])
            }
            (Err(cause), _) => {
                for term in leaves(&repeat.items) {
                    let pattern = Pattern::of_template(term, &site.scope);
                    self.unknown_term(lookup.unwrap_or_default(), pattern, &cause, site, origin)?;
                }
                let written = repeat
                    .items
                    .children()
                    .filter(|_| matches!(lookup, None | Some("items" | "list")));
                let items = Vec::from_iter(written.map(|item| as_far_as_known(item, site)));
                Ok(if items.is_empty() { vec![unknown()] } else { items })
            }
        }
    }
}

/// `written` rendered, with only the parts that fail left unknown.
pub(super) fn as_far_as_known(written: &Value, site: &Site) -> Value {
    site.scope.render(written).unwrap_or_else(|_| match written.children().next() {
        Some(_) => written.map_children(|part| as_far_as_known(part, site)),
        None => unknown(),
    })
}
