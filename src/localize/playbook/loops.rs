//! The files that a task's loop names or reads.

use super::Collector;
use super::pattern::Pattern;
use super::site::Site;
use super::templates::leaves;
use crate::error::{ErrorKind, Result};
use crate::flow::loops;
use crate::playbook::{Loop, Task};
use crate::template::builtin_name;

impl Collector<'_, '_> {
    pub(super) fn files_of_loop(&mut self, task: &Task, repeat: &Loop, site: &Site) -> Result<()> {
        let (written, origin) = (&repeat.items, repeat.items.origin());
        self.templates_in(written, site)?;
        let Some(lookup) = repeat.lookup.as_deref().map(builtin_name) else { return Ok(()) };
        // `first_found` passes over the names that are undefined now, which a run may know.
        let items =
            site.scope.render(written).and_then(|_| loops::items(&site.scope, task, repeat));
        match items {
            Ok(items) => self.add_results(lookup, &items, origin),
            Err(cause) if cause.kind() == ErrorKind::Io => {
                self.missing_for_host(cause.at(origin), site)
            }
            Err(cause) if lookup == "first_found" => {
                self.first_found_candidates(written, &cause, site)
            }
            Err(cause) => {
                for term in leaves(written) {
                    let pattern = Pattern::of_template(term, &site.scope);
                    self.unknown_term(lookup, pattern, &cause, site, origin)?;
                }
                Ok(())
            }
        }
    }
}
