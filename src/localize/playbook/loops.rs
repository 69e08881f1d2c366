//! The items of a task's loop.

use super::Walker;
use super::pattern::Pattern;
use super::site::{Site, unknown};
use super::templates::leaves;
use crate::error::{Error, ErrorKind, Result};
use crate::playbook::{Loop, Task};
use crate::template::builtin_name;
use crate::value::{Map, Value};

impl Walker<'_, '_> {
    /// The loop's variables for each of its items. A task without a loop runs once, with none.
    pub(super) fn loop_variables(&mut self, task: &Task, site: &Site) -> Result<Vec<Map>> {
        let Some(repeat) = &task.repeat else { return Ok(vec![Map::new()]) };
        let rendered = |name: &Option<Value>| site.scope.render(name.as_ref()?).ok();
        let loop_var = rendered(&task.loop_control.loop_var).unwrap_or("item".into());
        let index_var = rendered(&task.loop_control.index_var);
        let mut all = Vec::new();
        for (index, item) in self.items(repeat, site)?.into_iter().enumerate() {
            let mut variables = Map::from_iter([(&loop_var, item)]);
            if let Some(name) = &index_var {
                variables.insert(name, index);
            }
            all.push(variables);
        }
        Ok(all)
    }

    fn items(&mut self, repeat: &Loop, site: &Site) -> Result<Vec<Value>> {
        let lookup = repeat.lookup.as_deref().map(builtin_name);
        let origin = repeat.items.origin();
        self.templates_in(&repeat.items, site)?;
        match rendered_items(&repeat.items, lookup, site) {
            Ok(items) => {
                self.add_results(lookup.unwrap_or_default(), &items, origin)?;
                Ok(items.children().cloned().collect())
            }
            Err(cause) if lookup.is_some() && cause.kind() == ErrorKind::Io => {
                self.missing_for_host(cause.at(origin), site)?;
                Ok(Vec::new())
            }
            Err(cause) => self.unknown_items(&repeat.items, lookup, &cause, site),
        }
    }

    /// A loop that only a run can tell has the items that are written, or else one unknown item.
    fn unknown_items(
        &mut self,
        written: &Value,
        lookup: Option<&str>,
        cause: &Error,
        site: &Site,
    ) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        match lookup {
            None | Some("items" | "list") => {
                items.extend(written.children().map(|item| site.as_far_as_known(item)));
            }
            Some("first_found") => self.first_found_candidates(written, cause, site)?,
            Some(lookup) => {
                for term in leaves(written) {
                    let pattern = Pattern::of_template(term, &site.scope);
                    self.unknown_term(lookup, pattern, cause, site, written.origin())?;
                }
            }
        }
        if items.is_empty() {
            items.push(unknown());
        }
        Ok(items)
    }
}

fn rendered_items(written: &Value, lookup: Option<&str>, site: &Site) -> Result<Value> {
    let rendered = site.scope.render(written)?;
    let Some(lookup) = lookup else { return Ok(rendered) };
    let mut terms = rendered.one_or_many().to_vec();
    if lookup == "first_found" {
        terms.insert(0, Map::from_iter([("_subfolder", &site.under)]).into());
    }
    Ok(site.scope.query(lookup, &terms)?.into())
}
