//! Deciding which hosts run a task, and how many at once.

use super::Status;
use super::batch::Batch;
use super::blocks::BlockContext;
use super::forks::in_parallel;
use super::task_run::{Outcome, TaskRun};
use crate::error::{Error, PluginKind, Result};
use crate::flow::actions::Action;
use crate::flow::{Tags, TaskKeywords};
use crate::inventory::HostId;
use crate::playbook::{Keyword, Task};
use crate::project::Loader;
use crate::template::{Form, Template};
use crate::value::{Kind, Value};

/// Up to this many hosts, a task that only computes is quicker on one thread.
const FEW_HOSTS: usize = 32;

/// The keywords that decide for all hosts at once, as the first host sees them.
struct BatchKeywords {
    run_once: bool,
    any_errors_fatal: bool,
    /// How many hosts may be in the task at once.
    throttle: usize,
}

impl Batch<'_> {
    /// Runs one task on `hosts`, and then whatever it includes.
    pub fn run_task(&self, task: &Task, hosts: &[HostId], context: BlockContext) -> Result<()> {
        if task.frame.is_kubekey() {
            return self.run_kubekey_task(task, hosts, context);
        }
        let Some(&first_host) = hosts.first() else { return Ok(()) };
        let mut task_run = TaskRun::new(self, task, context);
        if !self.is_selected_by_tags(&task_run)? {
            return Ok(());
        }
        let keywords = self.prepare(&mut task_run, first_host)?;
        if task.call.name() == "meta" {
            task_run.announce();
            return self.run_meta(&task_run, hosts);
        }
        if !self.is_confirmed(&task_run.title.name) {
            return Ok(());
        }

        let acts_for_all = match Action::named(task.call.name()) {
            Some(action) => action.runs_once(),
            None => task.include().is_none() && task_run.plugin_acts_for_all(),
        };
        if acts_for_all && !self.is_in_lockstep() {
            let module = task.call.name();
            let message =
                format!("{module} acts for all hosts at once, so it needs the linear strategy");
            return Err(Error::invalid(message).at(task.origin));
        }
        let runs_once = keywords.run_once || acts_for_all;
        let workers = if runs_once { &[first_host] } else { hosts };
        let outcomes = self.run_and_commit(&task_run, workers, &keywords)?;
        self.runner.show_warnings();

        if (runs_once || keywords.any_errors_fatal) && outcomes.iter().any(Outcome::is_fatal) {
            self.fail_all(keywords.run_once);
        }
        if task.include().is_some() {
            self.run_includes(&task_run, outcomes, keywords.any_errors_fatal)?;
        }
        self.enforce_max_fail_percentage();
        Ok(())
    }

    fn is_selected_by_tags(&self, task_run: &TaskRun) -> Result<bool> {
        if task_run.task.is_handler {
            return Ok(true);
        }
        let tags = Tags::of(&task_run.task.frame, |tag| task_run.render_without_host(tag))?;
        Ok(self.runner.options.tag_filter().selects(&tags))
    }

    /// Names the task, and reads its keywords, as its first host sees them.
    fn prepare(&self, task_run: &mut TaskRun, first_host: HostId) -> Result<BatchKeywords> {
        let task = task_run.task;
        let snapshot = self.runner.store.snapshot();
        let resolver = snapshot.resolver();
        let scope = task_run.scopes.on_host(&resolver, first_host, &[])?;
        task_run.render_name(&scope);

        let keywords = TaskKeywords::new(task, &scope);
        let run_once = keywords.is_on(Keyword::RunOnce)?;
        let fatal_by_default = self.runner.loader.config().any_errors_fatal;
        let any_errors_fatal = keywords.flag(Keyword::AnyErrorsFatal)?.unwrap_or(fatal_by_default);
        let throttle = match keywords.number(Keyword::Throttle)? {
            Some(most) if most >= 1.0 => most as usize,
            _ => usize::MAX,
        };
        if self.is_in_lockstep() {
            return Ok(BatchKeywords { run_once, any_errors_fatal, throttle });
        }
        for (name, is_on) in [("run_once", run_once), ("any_errors_fatal", any_errors_fatal)] {
            if is_on {
                let message = format!("{name} has no effect under this strategy");
                self.runner.warn(Error::unsupported(message).at(task.origin));
            }
        }
        Ok(BatchKeywords { run_once: false, any_errors_fatal: false, throttle })
    }

    /// Under `--step`, asks whether to run a task.
    pub(super) fn is_confirmed(&self, name: &str) -> bool {
        if !self.runner.options.step {
            return true;
        }
        // The lock also keeps free hosts from asking at the same time.
        let mut progress = self.runner.progress.lock();
        if progress.stopped_asking {
            return true;
        }
        let question = format!("Run '{name}'? (y)es, (N)o, or (c)ontinue without asking: ");
        let Some(answer) = self.runner.console.ask(&question, true) else { return false };
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => true,
            "c" | "continue" => {
                progress.stopped_asking = true;
                true
            }
            _ => false,
        }
    }

    fn run_and_commit(
        &self,
        task_run: &TaskRun,
        workers: &[HostId],
        keywords: &BatchKeywords,
    ) -> Result<Vec<Outcome>> {
        let task = task_run.task;
        // Hosts in lockstep are bounded by their threads. Others each come here on their own.
        let _fork = if self.is_in_lockstep() {
            None
        } else {
            Some(self.forks.take(task.origin, keywords.throttle))
        };
        let threads = if self.needs_one_thread(task, workers.len()) {
            1
        } else {
            self.runner.options.forks.min(keywords.throttle)
        };
        task_run.announce();
        let outcomes = run_on_hosts(task_run, workers, threads)?;
        self.runner.loader.files_may_have_changed();
        self.commit(task_run, &outcomes, keywords.run_once)?;
        if !only_computes(task) && outcomes.iter().any(|outcome| outcome.status != Status::Skipped)
        {
            self.runner.follow_written_vars(workers)?;
        }
        Ok(outcomes)
    }

    fn needs_one_thread(&self, task: &Task, host_count: usize) -> bool {
        let action = Action::named(task.call.name());
        if action.is_some_and(Action::writes_at_once) {
            return true;
        }
        host_count == 1
            || (only_computes(task)
                && host_count <= FEW_HOSTS
                && !may_wait(task, &self.runner.loader))
    }
}

/// Whether the task runs no module, on a host or on the controller.
fn only_computes(task: &Task) -> bool {
    Action::named(task.call.name()).is_some() || task.include().is_some()
}

/// Every host reads the same snapshot, so no result depends on which host is first.
fn run_on_hosts(task_run: &TaskRun, hosts: &[HostId], threads: usize) -> Result<Vec<Outcome>> {
    let snapshot = task_run.batch.runner.store.snapshot();
    let outcomes = in_parallel(
        hosts,
        threads,
        || snapshot.resolver(),
        |resolver, host| {
            resolver.tell_readers_apart(*host);
            task_run.run(resolver, *host)
        },
    )?;
    Ok(outcomes.into_iter().flatten().collect())
}

/// Whether a task on the controller sleeps, or calls a lookup, which may run a command.
fn may_wait(task: &Task, loader: &Loader) -> bool {
    !task.until.is_empty()
        || task.retries.is_some()
        || task.loop_control.pause.is_some()
        || task.call.args.values().any(|argument| calls_lookup(argument, loader))
}

fn calls_lookup(written: &Value, loader: &Loader) -> bool {
    let Kind::Template(source) = written.kind() else {
        return written.is_pending() && written.children().any(|item| calls_lookup(item, loader));
    };
    // A template that doesn't parse fails at once, when it is rendered.
    Template::references(source, Form::Inline, loader)
        .is_ok_and(|found| found.plugins.iter().any(|call| call.kind == PluginKind::Lookup))
}
