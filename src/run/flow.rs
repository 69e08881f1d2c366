//! Taking hosts through tasks, blocks, roles and includes.

use std::sync::Arc;

use indexmap::IndexMap;

use super::batch::Batch;
use super::check::library_folders;
use super::commit::Effect;
use super::play::Strategy;
use super::slots::in_parallel;
use super::step::{Outcome, Step};
use super::{Event, Status, modules, tags};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::playbook::{Block, IncludeKind, Included, Keyword, Node, Role, Task};
use crate::store::Snapshot;
use crate::store::play::PlayVariables;
use crate::value::{Map, Value};

/// Up to this many hosts, a task that only computes is quicker on one thread.
const FEW_HOSTS: usize = 32;

/// What would follow a failure at some point of a play.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub has_rescue: bool,
    pub has_cleanup: bool,
}

/// The keywords that decide for all hosts at once, as the first host sees them.
struct Spread {
    run_once: bool,
    any_errors_fatal: bool,
    throttle: usize,
}

impl Batch<'_> {
    pub fn nodes(&self, nodes: &[Node], hosts: &[HostId], place: Place) -> Result<()> {
        for node in nodes {
            let hosts = self.active(hosts);
            if hosts.is_empty() {
                break;
            }
            stacker::maybe_grow(256 << 10, 2 << 20, || match node {
                Node::Task(task) => self.task(task, &self.past_start(task, hosts), place),
                Node::Block(block) => self.block(block, &hosts, place),
                Node::Import(_, nodes) => self.nodes(nodes, &hosts, place),
                Node::Role(role, nodes) => self.role(role, nodes, hosts, place),
            })?;
        }
        Ok(())
    }

    /// Those of `hosts` that have reached the task that `--start-at-task` names.
    fn past_start(&self, task: &Arc<Task>, mut hosts: Vec<HostId>) -> Vec<HostId> {
        if let Some(first) = &self.plan.first_task {
            let mut state = self.state.lock();
            hosts.retain(|host| {
                let awaits = &mut state.host(*host).awaits_first_task;
                *awaits &= !Arc::ptr_eq(task, first);
                !*awaits
            });
        }
        hosts
    }

    fn block(&self, block: &Block, hosts: &[HostId], place: Place) -> Result<()> {
        let in_rescue =
            Place { has_cleanup: place.has_cleanup || !block.always.is_empty(), ..place };
        let in_body =
            Place { has_rescue: place.has_rescue || !block.rescue.is_empty(), ..in_rescue };
        self.nodes(&block.body, hosts, in_body)?;
        if !block.rescue.is_empty() {
            let mut rescued = hosts.to_vec();
            rescued.retain(|host| !std::mem::take(&mut self.state.lock().host(*host).skips_rescue));
            self.nodes(&block.rescue, &self.take_failures(&rescued), in_rescue)?;
        }
        self.despite_failure(hosts, || self.nodes(&block.always, hosts, place))
    }

    fn role(
        &self,
        role: &Arc<Role>,
        nodes: &[Node],
        mut hosts: Vec<HostId>,
        place: Place,
    ) -> Result<()> {
        if !role.allows_duplicates {
            let mut state = self.state.lock();
            let run = state.role_run(role);
            hosts.retain(|host| !run.completed.contains(host));
        }
        self.nodes(nodes, &hosts, place)?;
        let mut state = self.state.lock();
        hosts.iter().for_each(|host| state.host(*host).is_leaving_role = false);
        hosts.retain(|host| !state.host(*host).is_failing);
        let run = state.role_run(role);
        run.completed.extend(hosts.iter().filter(|host| run.started.contains(host)));
        Ok(())
    }

    /// Runs one task on `hosts`, and then whatever it includes.
    pub fn task(&self, task: &Task, hosts: &[HostId], place: Place) -> Result<()> {
        let Some(&first) = hosts.first() else { return Ok(()) };
        let mut step = Step::new(self, task);
        let snapshot = self.runner.store.snapshot();
        if !task.is_handler {
            let tags = tags::of(&task.frame, |tag| {
                step.scope(&snapshot.resolver(), None, &[])?.render(tag)
            })?;
            if !tags::selects(&self.runner.options, &tags) {
                return Ok(());
            }
        }
        let spread = self.announce(&mut step, &snapshot, first)?;
        if task.call.name() == "meta" {
            self.runner.console.show(Event::Task(&step.title));
            return self.meta(&step, hosts, place);
        }
        if !self.is_wanted(&step.title.name) {
            return Ok(());
        }
        let module = modules::find(task.call.name());
        let is_for_all = module.is_some_and(|module| module.runs_once);
        let in_lockstep = self.plan.strategy == Strategy::Linear;
        if is_for_all && !in_lockstep {
            let error = Error::invalid(format!(
                "{} acts for all hosts at once, so it needs the linear strategy",
                task.call.name()
            ));
            return Err(error.at(task.origin));
        }
        let workers = if spread.run_once || is_for_all { &[first] } else { hosts };
        let only_computes = module.is_some() || task.include().is_some();
        let forks = self.runner.options.forks;
        let takes_turns = module.is_some_and(|module| module.writes_in_order);
        let is_quick =
            takes_turns || (only_computes && workers.len() <= FEW_HOSTS && !may_wait(task));
        let threads = if is_quick { 1 } else { forks.min(spread.throttle) };

        let slot = (!in_lockstep).then(|| self.slots.take(task.origin, forks, spread.throttle));
        // Other hosts may have written while this one waited.
        let snapshot = if in_lockstep { snapshot } else { self.runner.store.snapshot() };
        self.runner.console.show(Event::Task(&step.title));
        let outcomes = in_parallel(
            workers,
            threads,
            || snapshot.resolver(),
            |resolver, host| step.run(resolver, *host),
        )?;
        drop(snapshot);
        let outcomes: Vec<_> = outcomes.into_iter().flatten().collect();
        let sharers = spread.run_once.then_some(self.hosts);
        self.commit(task, &outcomes, sharers, place)?;
        drop(slot);
        self.runner.show_warnings();

        let is_fatal = |outcome: &Outcome| {
            matches!(outcome.status, Status::Failed | Status::Unreachable) && !outcome.is_ignored
        };
        if (spread.any_errors_fatal || spread.run_once || is_for_all)
            && outcomes.iter().any(is_fatal)
        {
            self.fail_all(spread.run_once);
        }
        if task.include().is_some() {
            self.includes(&step, outcomes, spread.any_errors_fatal, place)?;
        }
        self.enforce_max_fail_percentage();
        Ok(())
    }

    /// Names the task as its first host sees it.
    fn announce(&self, step: &mut Step, snapshot: &Snapshot, first: HostId) -> Result<Spread> {
        let (task, resolver) = (step.task, snapshot.resolver());
        let scope = step.scope(&resolver, Some(first), &[])?;
        step.name(&scope);
        let keywords = step.keywords(&scope);
        let fatal_by_default = || self.runner.loader.config().flag("ANY_ERRORS_FATAL");
        let mut spread = Spread {
            run_once: keywords.is_on(Keyword::RunOnce)?,
            any_errors_fatal: keywords
                .flag(Keyword::AnyErrorsFatal)?
                .unwrap_or_else(fatal_by_default),
            throttle: keywords
                .number(Keyword::Throttle)?
                .filter(|most| *most >= 1.0)
                .map_or(usize::MAX, |most| most as usize),
        };
        for (name, is_on) in
            [("run_once", &mut spread.run_once), ("any_errors_fatal", &mut spread.any_errors_fatal)]
        {
            if self.plan.strategy != Strategy::Linear && std::mem::take(is_on) {
                self.runner.loader.warn(
                    Error::unsupported(format!("{name} has no effect under this strategy"))
                        .at(task.origin),
                );
            }
        }
        Ok(spread)
    }

    /// Asks whether to run a task, under `--step`.
    fn is_wanted(&self, name: &str) -> bool {
        if !self.runner.options.step {
            return true;
        }
        let mut progress = self.runner.progress.lock();
        if progress.stopped_asking {
            return true;
        }
        let answer = self
            .runner
            .console
            .ask(&format!("Run '{name}'? (y)es, (N)o, or (c)ontinue without asking: "), true);
        let answer = answer.unwrap_or_default().trim().to_lowercase();
        progress.stopped_asking = matches!(answer.as_str(), "c" | "continue");
        progress.stopped_asking || matches!(answer.as_str(), "y" | "yes")
    }

    /// Reads what the hosts asked to include, then runs each for the hosts that asked for the same.
    fn includes(
        &self,
        step: &Step,
        outcomes: Vec<Outcome>,
        any_errors_fatal: bool,
        place: Place,
    ) -> Result<()> {
        // A host that asks for the same thing twice runs it twice, so the key counts its repeats.
        let mut requests = IndexMap::<(Value, Value, usize), (Option<Value>, Vec<HostId>)>::new();
        for outcome in outcomes {
            let mut repeats = std::collections::HashMap::<_, usize>::new();
            for effect in outcome.effects {
                let Effect::Include { args, loop_vars, label } = effect else { continue };
                let repeat = repeats.entry((args.clone(), loop_vars.clone())).or_default();
                *repeat += 1;
                requests
                    .entry((args, loop_vars, *repeat))
                    .or_insert((label, Vec::new()))
                    .1
                    .push(outcome.host);
            }
        }
        let (runner, snapshot, no_args) = (self.runner, self.runner.store.snapshot(), Map::new());
        let mut ready = Vec::new();
        for ((args, loop_vars, _), (label, hosts)) in requests {
            let loop_vars = loop_vars.as_shared_map().filter(|vars| !vars.is_empty()).cloned();
            let included = match self.plan.play.include(
                step.task,
                args.as_map().unwrap_or(&no_args),
                loop_vars,
                &runner.loader,
            ) {
                Ok(included) => included,
                Err(error) if error.kind() == ErrorKind::Syntax => return Err(error),
                Err(error) => {
                    let error = if args.holds_secret() {
                        error.reworded("what this task names can't be read")
                    } else {
                        error
                    };
                    let resolver = snapshot.resolver();
                    let failures: Vec<_> = hosts
                        .iter()
                        .map(|host| step.fail(&resolver, *host, error.clone()))
                        .collect();
                    self.commit(step.task, &failures, None, place)?;
                    if any_errors_fatal {
                        self.fail_all(false);
                    }
                    continue;
                }
            };
            self.adopt(&included)?;
            let is_role =
                step.task.include().is_some_and(|include| include.kind == IncludeKind::Role);
            let name = args.get("name").or(args.get("role")).filter(|_| is_role).cloned();
            let name = name.unwrap_or_else(|| {
                crate::playbook::path_value(&included.path).secret_if(args.holds_secret())
            });
            let names: Vec<_> =
                hosts.iter().map(|host| snapshot.inventory().name(*host).as_str()).collect();
            runner.console.show(Event::Included {
                task: &step.title,
                name: &name.to_string(),
                hosts: &names,
                item: label.as_ref(),
            });
            let mut progress = runner.progress.lock();
            names.iter().for_each(|name| progress.counts(name).ok += 1);
            ready.push((included.nodes, hosts));
        }
        drop(snapshot);
        ready.iter().try_for_each(|(nodes, hosts)| self.nodes(nodes, hosts, place))
    }

    /// Makes what an include brought part of the play.
    fn adopt(&self, included: &Included) -> Result<()> {
        let (runner, play) = (self.runner, self.plan.play);
        let sections =
            || [&included.nodes].into_iter().chain(&included.handlers).map(Vec::as_slice);
        runner.pool.expect_facts_in(std::slice::from_ref(&included.path));
        let mut state = self.state.lock();
        let mut new_folders = library_folders(play, sections());
        new_folders.retain(|folder| !state.folders.contains(folder));
        if !new_folders.is_empty() {
            runner.pool.expect_facts_in(&new_folders);
            Arc::make_mut(&mut state.folders).extend(new_folders);
        }
        if !included.roles.is_empty() {
            state.roles.extend_from_slice(&included.roles);
            state.variables =
                PlayVariables::new(play, &state.roles, self.plan.answers.clone(), &runner.loader)?;
        }
        let folders = state.folders.clone();
        drop(state);
        self.add_handlers(&included.handlers);
        sections().try_for_each(|nodes| runner.check_nodes(play, nodes, &folders))
    }
}

/// Whether a task on the controller sleeps, or calls a lookup that may run a command.
fn may_wait(task: &Task) -> bool {
    !task.until.is_empty()
        || task.retries.is_some()
        || task.loop_control.pause.is_some()
        || task.call.args.values().any(looks_up)
}

pub(super) fn looks_up(written: &Value) -> bool {
    written.is_pending()
        && ["lookup(", "query("].iter().any(|call| written.to_string().contains(call))
}
