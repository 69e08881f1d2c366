//! Running what `include_tasks` and `include_role` bring in.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Event;
use super::batch::Batch;
use super::preflight::library_folders;
use super::task_run::{Outcome, TaskRun};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::playbook::Included;
use crate::value::{Map, Value};

/// What one host, or one item of its loop, asks to include.
pub(super) struct IncludeRequest {
    /// The rendered arguments.
    pub args: Map,
    pub loop_vars: Map,
    /// The item's label, as it may be shown.
    pub label: Option<Value>,
}

/// A request, and all the hosts that made it.
struct SharedRequest {
    request: IncludeRequest,
    hosts: Vec<HostId>,
}

impl Batch<'_> {
    /// Reads all that the hosts asked to include, then runs each for the hosts that asked for it.
    pub fn run_includes(
        &self,
        task_run: &TaskRun,
        outcomes: Vec<Outcome>,
        any_errors_fatal: bool,
    ) -> Result<()> {
        let mut ready = Vec::new();
        for shared in grouped(outcomes) {
            match self.read(task_run, &shared.request) {
                Ok(included) => {
                    self.adopt(&included)?;
                    self.announce(task_run, &included, &shared);
                    ready.push((included.nodes, shared.hosts));
                }
                Err(error) if error.kind() == ErrorKind::Syntax => return Err(error),
                Err(error) => {
                    self.fail_hosts(task_run, &shared.hosts, &error)?;
                    if any_errors_fatal {
                        self.fail_all(false);
                    }
                }
            }
        }
        for (nodes, hosts) in ready {
            self.run_nodes(&nodes, &hosts, task_run.context)?;
        }
        Ok(())
    }

    fn read(&self, task_run: &TaskRun, request: &IncludeRequest) -> Result<Included> {
        let loop_vars = if request.loop_vars.is_empty() {
            None
        } else {
            Some(Arc::new(request.loop_vars.clone()))
        };
        self.play_run.play.include(task_run.task, &request.args, loop_vars, &self.runner.loader)
    }

    fn fail_hosts(&self, task_run: &TaskRun, hosts: &[HostId], error: &Error) -> Result<()> {
        let snapshot = self.runner.store.snapshot();
        let resolver = snapshot.resolver();
        let failures: Vec<_> =
            hosts.iter().map(|host| task_run.fail(&resolver, *host, error.clone())).collect();
        self.commit(task_run, &failures, false)
    }

    /// Makes the roles, modules and handlers that an include brought part of the play.
    fn adopt(&self, included: &Included) -> Result<()> {
        let play = self.play_run.play;
        let folders = {
            let state = &mut *self.state.lock();
            for folder in library_folders(play, included.sections()) {
                if self.has_own_code(&folder) && !state.folders.contains(&folder) {
                    Arc::make_mut(&mut state.folders).push(folder);
                }
            }
            if !included.roles.is_empty() {
                state.roles.extend_from_slice(&included.roles);
                let answers = self.play_run.answers.clone();
                state.variables.catch_up(&state.roles, answers);
            }
            state.folders.clone()
        };
        self.add_handlers(&included.handlers);
        for nodes in included.sections() {
            self.runner.check_nodes(play, nodes, &folders)?;
        }
        Ok(())
    }

    /// Most roles have none, and a play that includes thousands needn't search them.
    fn has_own_code(&self, role: &Path) -> bool {
        let subfolders = ["library", "module_utils", "action_plugins"];
        subfolders.iter().any(|name| self.runner.loader.exists(role.join(name)))
    }

    /// Shows an include, and counts it for each of its hosts.
    fn announce(&self, task_run: &TaskRun, included: &Included, shared: &SharedRequest) {
        let snapshot = self.runner.store.snapshot();
        let masker = self.runner.masker();
        let mut shown_hosts = Vec::new();
        for host in &shared.hosts {
            let name = snapshot.inventory().name(*host);
            self.runner.progress.lock().counts(name).ok += 1;
            shown_hosts.push(masker.host(name));
        }
        let name = masker.name(&included.name);
        self.runner.console.show(Event::Included {
            task: &task_run.title,
            name: &name,
            hosts: &shown_hosts.iter().map(String::as_str).collect::<Vec<_>>(),
            item: shared.request.label.as_ref(),
        });
        task_run.tell_included(&name, &shown_hosts, shared.request.label.as_ref());
    }
}

/// Puts together the hosts that asked for the same, in the order of the first to ask.
fn grouped(outcomes: Vec<Outcome>) -> impl Iterator<Item = SharedRequest> {
    let mut shared = IndexMap::new();
    for outcome in outcomes {
        // A host that asks for the same thing twice runs it twice, so the key counts its repeats.
        let mut repeats = HashMap::new();
        for request in outcome.effects.includes {
            let asked = (Value::from(request.args.clone()), Value::from(request.loop_vars.clone()));
            let repeat: &mut usize = repeats.entry(asked.clone()).or_default();
            *repeat += 1;
            let entry = shared.entry((asked, *repeat));
            entry.or_insert(SharedRequest { request, hosts: Vec::new() }).hosts.push(outcome.host);
        }
    }
    shared.into_values()
}
