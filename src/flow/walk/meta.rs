//! The `meta` tasks, which steer the walk as they do a run.

use super::batch::{Batch, Reached};
use super::certainty::{Certainty, result_of};
use crate::error::Result;
use crate::playbook::{Call, Task};

impl Batch<'_, '_> {
    /// Each of `hosts` says whether the task runs for it.
    pub fn walk_meta(&mut self, task: &Task, hosts: Vec<Reached>) -> Result<()> {
        let action = task.call.args.get(Call::FREE_FORM).cloned().unwrap_or_default();
        // For what ends a batch, the first host decides.
        let first = hosts.first().map_or(Certainty::Wont, |host| host.certainty.clone());
        match action.text().trim() {
            "flush_handlers" => self.flush_handlers(&hosts)?,
            "end_host" => {
                for host in &hosts {
                    self.ended.add(host.id, &host.certainty);
                }
                self.list_hosts();
            }
            "end_role" => {
                for host in &hosts {
                    self.leaving_role.add(host.id, &host.certainty);
                }
            }
            action @ ("end_batch" | "end_play") => {
                for host in self.hosts {
                    self.ended.add(host.id, &first);
                }
                if action == "end_play" {
                    self.ends_play = self.ends_play.or(&first);
                }
            }
            "clear_facts" if first.is_will() => {
                let batch = self.hosts;
                self.walker.edit(|draft| {
                    for host in batch {
                        draft.clear_facts(host.id)?;
                        draft.foresight_mut().host_mut(host.id).has_gathered = false;
                    }
                    Ok(())
                })?;
            }
            "clear_host_errors" if !first.is_wont() => self.clear_host_errors(&first),
            "refresh_inventory" if self.walker.has_called_module => self.refresh_inventory(task)?,
            _ => {}
        }
        Ok(())
    }

    /// An earlier task may have changed the sources, so any host may have left the play.
    fn refresh_inventory(&mut self, task: &Task) -> Result<()> {
        let inventory = self.walker.snapshot.inventory();
        if self.walker.options.for_copy || inventory.sources().is_empty() {
            return Ok(());
        }
        let why = result_of(task);
        for host in self.hosts.iter().filter(|host| !inventory.is_implicit(host.id)) {
            self.ended.add(host.id, &Certainty::May(why.clone()));
        }
        self.walker.groups.refresh = Some(why);
        self.list_hosts();
        self.walker.doubt_groups()
    }
}
