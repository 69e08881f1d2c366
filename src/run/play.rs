//! One play: its prompts, hosts and batches.

use std::path::PathBuf;
use std::sync::Arc;

use super::batch::{Batch, Ending, Plan};
use super::check::library_folders;
use super::{Event, Runner, keywords, step};
use crate::error::{Error, Result};
use crate::playbook::{Body, Play, Task, builtin_name, one_or_many};
use crate::project::settings::Config;
use crate::store::play::{PlayVariables, batches, in_order, named_hosts};
use crate::store::{Context, Scope};
use crate::template;
use crate::value::{Map, Value, python};

/// How a play's hosts move through its tasks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    /// Every host ends a task before any starts the next.
    Linear,
    /// Each host goes at its own pace.
    Free,
    /// As `Free`, but a host keeps its fork to the end of the play.
    HostPinned,
}

impl Strategy {
    pub fn named(name: Option<&Value>, config: &Config) -> Result<Self> {
        let name = name.cloned().unwrap_or_else(|| config.text("DEFAULT_STRATEGY").into());
        // Mitogen's strategies change only how Ansible reaches hosts.
        match builtin_name(&name.to_string()).trim_start_matches("mitogen_") {
            "linear" => Ok(Self::Linear),
            "free" => Ok(Self::Free),
            "host_pinned" => Ok(Self::HostPinned),
            _ => Err(Error::unsupported(format!("the strategy '{name}' is not supported"))
                .at(name.origin())
                .with_hint("use linear, free or host_pinned")),
        }
    }
}

impl Runner<'_> {
    pub(super) fn base_context(&self) -> Context {
        Context { layers: vec![self.magic.clone()], ..Context::default() }
    }

    /// Runs a play, and says whether the playbook goes on.
    pub(super) fn play(&self, play: &Play) -> Result<bool> {
        if self.store.snapshot().inventory().playbook_dir() != play.folder() {
            self.store.merge(|draft| {
                draft.inventory_mut().set_playbook_dir(play.folder());
                Ok(())
            })?;
        }
        let body = play.body(&self.loader)?;
        let answers = self.prompt(play)?;
        let snapshot = self.store.snapshot();
        let resolver = snapshot.resolver();
        let variables = PlayVariables::new(play, &body.roles, answers.clone(), &self.loader)?;
        let scope = resolver.scope_without_host(&variables.context(
            &resolver,
            None,
            self.base_context(),
        )?)?;
        let hosts = self.limited(named_hosts(play, &scope, snapshot.inventory())?)?;
        let name = self.shown(&scope.render(&play.name()).unwrap_or_else(|_| play.name()));
        let name = python::text(&name);
        self.show_warnings();
        if hosts.is_empty() {
            self.console.show(Event::Play(name.trim()));
            self.console.show(Event::NoHostsMatched);
            return Ok(true);
        }

        let plan = self.plan(play, body, answers, &scope)?;
        let vars_files = play
            .vars_files
            .iter()
            .flat_map(one_or_many)
            .filter_map(|name| play.find_vars_file(name.as_str()?, &self.loader).ok());
        let readers: Vec<PathBuf> = plan.folders.iter().cloned().chain(vars_files).collect();
        self.pool.expect_facts_in(&readers);
        let ordered = in_order(hosts.clone(), play, &scope, snapshot.inventory())?;
        for batch in batches(play, &scope, &ordered)? {
            self.console.show(Event::Play(name.trim()));
            match Batch::new(self, &plan, variables.clone(), &hosts, batch).run()? {
                Ending::Playbook => return Ok(false),
                Ending::Play => break,
                Ending::Batch if self.is_cancelled() => break,
                Ending::Batch => {}
            }
        }
        Ok(true)
    }

    fn plan<'p>(
        &self,
        play: &'p Play,
        body: &'p Body,
        answers: Map,
        scope: &Scope,
    ) -> Result<Plan<'p>> {
        let config = self.loader.config();
        let flag = |name| keywords::flag(scope, play.option(name), name);
        let gathering = config.text("DEFAULT_GATHERING").unwrap_or_default();
        let gathers = flag("gather_facts")?.unwrap_or(gathering != "explicit");
        let strategy = Strategy::named(
            keywords::given(scope, play.option("strategy"), "strategy")?.as_ref(),
            config,
        )?;
        let most_failed =
            keywords::given(scope, play.option("max_fail_percentage"), "max_fail_percentage")?;
        let share = |value: &Value| {
            keywords::as_number(&value.to_string().replace('%', "").into(), "max_fail_percentage")
        };
        if let Some(given) = most_failed.as_ref().filter(|_| strategy != Strategy::Linear) {
            self.warn(
                &Error::unsupported("max_fail_percentage has no effect under this strategy")
                    .at(given.origin()),
            );
        }
        let (first_task, is_passed_over) = self.start_in(body);
        Ok(Plan {
            play,
            body,
            answers,
            strategy,
            gather: gathers.then(|| play.gathering_task()).transpose()?.map(Arc::new),
            gathers_once: gathering == "smart",
            force_handlers: flag("force_handlers")?.unwrap_or(self.options.force_handlers),
            most_failed: most_failed.as_ref().map(share).transpose()?,
            folders: library_folders(play, body.sections()),
            first_task,
            is_passed_over,
        })
    }

    /// The task that `--start-at-task` names, if it is in `body`, and whether the whole play comes before it.
    fn start_in(&self, body: &Body) -> (Option<Arc<Task>>, bool) {
        let mut progress = self.progress.lock();
        let Some(wanted) = self.options.start_at_task.as_ref().filter(|_| !progress.reached_start)
        else {
            return (None, false);
        };
        let pattern = glob::Pattern::new(wanted).ok();
        let matches = |name: String| {
            name == *wanted || pattern.as_ref().is_some_and(|pattern| pattern.matches(&name))
        };
        let mut stop_at = |task: &Arc<Task>| {
            let is_import = task.include().is_some_and(|include| include.is_static);
            let is_named =
                matches(task.name.to_string()) || matches(step::full_name(task, &task.name));
            if is_named && !is_import { Err(task.clone()) } else { Ok(()) }
        };
        let mut nodes = [&body.pre_tasks, &body.tasks, &body.post_tasks].into_iter().flatten();
        let found = nodes.try_for_each(|node| node.each_task(&mut stop_at)).err();
        progress.reached_start = found.is_some();
        (found, !progress.reached_start)
    }

    /// Asks for each of `vars_prompt` that isn't among the extra variables.
    fn prompt(&self, play: &Play) -> Result<Map> {
        const OPTIONS: &[&str] = &[
            "name",
            "prompt",
            "default",
            "private",
            "confirm",
            "encrypt",
            "salt",
            "salt_size",
            "unsafe",
        ];
        let snapshot = self.store.snapshot();
        let resolver = snapshot.resolver();
        let mut answers = Map::new();
        for written in &play.prompts {
            let variables = PlayVariables::new(play, &play.roles, answers.clone(), &self.loader)?;
            let prompt = resolver
                .scope_without_host(&variables.context(&resolver, None, self.base_context())?)?
                .render(written)?;
            let Some((options, name)) = prompt.as_map().zip(prompt.get("name")) else {
                return Err(
                    Error::syntax("an item of vars_prompt needs a 'name'").at(written.origin())
                );
            };
            if let Some(unknown) = options.names().find(|option| !OPTIONS.contains(option)) {
                return Err(Error::syntax(format!("vars_prompt has no option '{unknown}'"))
                    .at(written.origin()));
            }
            if snapshot.extra_vars().get_key(name).is_none() {
                answers.insert(
                    name,
                    self.answer(options, name).map_err(|error| error.at(written.origin()))?,
                );
            }
        }
        Ok(answers)
    }

    fn answer(&self, options: &Map, name: &Value) -> Result<Value> {
        let flag = |name| options.get(name).map(|value| keywords::as_flag(value, name)).transpose();
        let default = options.get("default").filter(|default| !default.is_null());
        let hint = default.map(|default| format!(" [{default}]")).unwrap_or_default();
        let question = format!("{}{hint}: ", options.get("prompt").unwrap_or(name));
        let echo = flag("private")? == Some(false);
        let typed = loop {
            let Some(typed) = self.console.ask(&question, echo) else {
                self.warn(&Error::invalid(format!(
                    "nobody is at the terminal to give '{name}', so it takes its default"
                )));
                break None;
            };
            if flag("confirm")? != Some(true)
                || self.console.ask(&format!("confirm {question}"), echo).as_ref() == Some(&typed)
            {
                break Some(typed);
            }
            self.console.show(Event::Note("The two answers differ."));
        };
        let answer = match (typed, default) {
            (Some(typed), _) if !typed.is_empty() || default.is_none() => Value::from(typed),
            (_, Some(default)) => {
                Value::from(python::text(default)).secret_if(default.holds_secret())
            }
            _ => "None".into(),
        };
        let Some(scheme) = options.get("encrypt") else { return Ok(answer) };
        let option = |name| (name, options.get(name).cloned().unwrap_or_default());
        let vars = Map::from_iter([
            ("answer", answer),
            ("scheme", scheme.clone()),
            option("salt"),
            option("salt_size"),
        ]);
        template::evaluate(
            &self.loader,
            &vars,
            "answer | password_hash(scheme, salt, salt_size)",
            scheme.origin(),
        )
    }
}
