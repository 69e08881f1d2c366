//! Running a task on one host, or one item of its loop: the conditions, the module and its retries.

use super::includes::IncludeRequest;
use super::item::{Effects, ItemResult};
use super::masking::passwords_in;
use super::module_call::PreparedCall;
use super::secrets::wholly_secret;
use super::task_run::TaskRun;
use super::{Event, Status};
use crate::error::{ErrorKind, Result};
use crate::flow::actions::Action;
use crate::flow::keywords;
use crate::flow::{HostLayer, TaskKeywords, Write, arguments};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::{Call, IncludeKind, Keyword};
use crate::store::{Resolver, Scope};
use crate::template::builtin_name;
use crate::value::{Map, Value};

/// What Ansible puts under `exception` unless it is asked for tracebacks.
pub(super) const NO_TRACEBACK: &str = "(traceback unavailable)";

/// One host's view of a task while it runs.
pub(super) struct HostTaskScope<'r> {
    pub resolver: &'r Resolver<'r>,
    pub host: HostId,
    pub scope: Scope<'r>,
    /// What `scope` has on top of the task's variables: the loop's, and `implied`.
    pub layers: Vec<Layer>,
    /// The connection variables that `scope` has only by implication.
    pub implied: Layer,
    pub delegate: Option<Delegate<'r>>,
}

/// The host that a task runs on under `delegate_to`.
pub(super) struct Delegate<'r> {
    pub name: Value,
    pub scope: Scope<'r>,
}

impl Delegate<'_> {
    /// `ansible_delegated_vars`. As in Ansible, its templates are rendered for the task's own host.
    fn as_variable(&self) -> Layer {
        let mut vars = self.scope.unrendered();
        if !vars.contains("ansible_host") {
            vars.insert("ansible_host", &self.name);
        }
        let by_name = Map::from_iter([(&self.name, vars)]);
        Layer::new(Rank::Magic, "", Map::from_iter([("ansible_delegated_vars", by_name)]))
    }
}

impl TaskRun<'_, '_> {
    /// `layers` holds `loop_vars`, and what earlier items have set.
    pub fn run_item(
        &self,
        resolver: &Resolver,
        host: HostId,
        loop_vars: &Map,
        layers: &[Layer],
    ) -> ItemResult {
        let mut result = ItemResult::default();
        if let Err(error) = self.try_item(resolver, host, loop_vars, layers, &mut result) {
            result.fail(error);
        }
        // Before ansible-core 2.19, only a real traceback is there.
        if result.status() == Status::Failed
            && !result.fields.contains("exception")
            && !self.batch.runner.loader.has_older_templates()
        {
            result.fields.insert("exception", NO_TRACEBACK);
        }
        result
    }

    fn try_item(
        &self,
        resolver: &Resolver,
        host: HostId,
        loop_vars: &Map,
        loop_layers: &[Layer],
        result: &mut ItemResult,
    ) -> Result<()> {
        // The implied variables describe the delegate, so it is chosen first, and only once: it may
        // be chosen at random.
        let bare_scope = self.scopes.on_host(resolver, host, loop_layers)?;
        let mut delegate = self.delegate(resolver, &bare_scope, loop_layers);
        let implied = match &delegate {
            Ok(delegate) => self.implied_variables(&bare_scope, delegate.as_ref()),
            Err(_) => self.implied_variables(&bare_scope, None),
        };
        let mut layers = [loop_layers, std::slice::from_ref(&implied)].concat();
        if delegate.is_err() {
            // `delegate_to` may itself read an implied variable.
            let scope = self.scopes.on_host(resolver, host, &layers)?;
            scope.share_calls_with(&bare_scope);
            delegate = self.delegate(resolver, &scope, loop_layers);
        }
        if let Ok(Some(delegate)) = &delegate {
            layers.push(delegate.as_variable());
        }
        let scope = self.scopes.on_host(resolver, host, &layers)?;
        scope.share_calls_with(&bare_scope);
        result.passwords = passwords_in(&scope, &self.batch.runner.options);

        // A task that is skipped may have keywords that can't be rendered. Only before Ansible 2.19
        // may `delegate_to` be among them, and only by being undefined.
        let failure_keywords = self.read_failure_keywords(&scope, result);
        let is_older = self.batch.runner.loader.has_older_templates();
        if let Err(error) = &delegate
            && !(is_older && error.kind() == ErrorKind::Undefined)
        {
            return Err(error.clone());
        }
        if let Some(condition) = TaskKeywords::new(self.task, &scope).false_condition()? {
            result.skip(condition);
            return Ok(());
        }
        failure_keywords?;
        let delegate = delegate?;
        if self.task.include().is_some() {
            return self.request_include(&scope, loop_vars, result);
        }
        let on = HostTaskScope { resolver, host, scope, layers, implied, delegate };
        let outcome = self.run_module(&on, result);
        if self.context.has_rescue && (outcome.is_err() || result.status() == Status::Failed) {
            result.keywords = self.rendered_keywords(&on.scope);
        }
        outcome
    }

    fn delegate<'r>(
        &self,
        resolver: &'r Resolver,
        scope: &Scope,
        layers: &[Layer],
    ) -> Result<Option<Delegate<'r>>> {
        let Some(name) = TaskKeywords::new(self.task, scope).delegate()? else { return Ok(None) };
        self.batch.runner.secrets.add_host(&name, resolver.snapshot().inventory());
        let layers = [self.batch.runner.outsiders.layers(&name).as_slice(), layers].concat();
        let scope = self.scopes.on_delegate(resolver, scope.host(), &name, &layers)?;
        Ok(Some(Delegate { name, scope }))
    }

    /// Reads the keywords that say what a failure shows and means. They hold for a fault in one of
    /// them too.
    pub fn read_failure_keywords(&self, scope: &Scope, result: &mut ItemResult) -> Result<()> {
        let keywords = TaskKeywords::new(self.task, scope);
        let no_log = keywords.flag(Keyword::NoLog);
        result.no_log = match no_log {
            Ok(Some(given)) => given,
            Ok(None) => self.batch.runner.loader.config().no_log,
            // It may have been meant to hide the result.
            Err(_) => true,
        };
        result.ignores_errors = keywords.is_on(Keyword::IgnoreErrors)?;
        result.ignores_unreachable = keywords.is_on(Keyword::IgnoreUnreachable)?;
        no_log?;
        Ok(())
    }

    fn request_include(
        &self,
        scope: &Scope,
        loop_vars: &Map,
        result: &mut ItemResult,
    ) -> Result<()> {
        let args = arguments::of_include(scope, self.batch.play_run.play, self.task)?;
        let mut options = args.clone();
        if self.task.include().is_some_and(|include| include.kind == IncludeKind::Tasks) {
            let file = options.remove("file").or(options.remove(Call::FREE_FORM));
            result.fields.insert("include", file);
        }
        result.fields.insert("include_args", options);
        result.fields.insert("changed", false);
        let request = IncludeRequest { args, loop_vars: loop_vars.clone(), label: None };
        result.effects.includes.push(request);
        Ok(())
    }

    /// Runs the module, again and again under `until`.
    fn run_module(&self, on: &HostTaskScope, result: &mut ItemResult) -> Result<()> {
        let (task, runner) = (self.task, self.batch.runner);
        let keywords = TaskKeywords::new(task, &on.scope);
        if let Some(delegate) = &on.delegate {
            result.delegate = Some(delegate.name.clone());
            result.passwords.extend(passwords_in(&delegate.scope, &runner.options));
        }
        let module = on.scope.render(&task.call.module)?.text().into_owned();
        runner.rejected_modules()?.check(&module)?;
        let action = Action::named(&module);
        let unrendered = action.map(Action::unrendered).unwrap_or_default();
        let play = self.batch.play_run.play;
        let has_words = action.is_none() && task.call.templated_words.is_some();
        let args = if has_words && self.takes_free_form(&module)? {
            arguments::with_free_form(&on.scope, play, task, &module)?
        } else {
            arguments::render(&on.scope, play, task, &module, unrendered)?
        };
        result.args = Some(args.clone());

        let retries = match keywords::number(&on.scope, task.retries.as_ref(), "retries")? {
            Some(retries) => retries as u64,
            None if task.until.is_empty() => 0,
            None => 3,
        };
        let delay = match keywords::number(&on.scope, task.delay.as_ref(), "delay")? {
            Some(delay) if delay < 0.0 => 1.0,
            Some(delay) => delay,
            None => 5.0,
        };
        let delegates_facts = keywords.is_on(Keyword::DelegateFacts)?;
        let target = match action {
            Some(action) => Target::Controller(action),
            None => Target::Host(Box::new(self.prepare_call(on, delegates_facts, result)?)),
        };

        for attempt in 1..=retries.saturating_add(1) {
            result.effects = Effects::default();
            match &target {
                Target::Controller(action) => {
                    self.run_action(*action, on, &module, &args, result)?
                }
                Target::Host(call) if builtin_name(&module) == "gather_facts" => {
                    self.gather_facts(call, on, &args, result)?
                }
                Target::Host(call) => self.call_module(call, on, &module, &args, result)?,
            }
            self.prepare_writes(on, delegates_facts, result);
            if action.is_some_and(Action::writes_at_once) {
                self.write_at_once(result)?;
            }
            complete_fields(result, if retries > 0 { Some(attempt) } else { None });

            if result.is("unreachable") || result.is("timedout") {
                break;
            }
            let could_judge = self.apply_verdicts(on, result)?;
            if !could_judge || retries == 0 || self.is_done(on, result)? {
                break;
            }
            if attempt > retries || runner.is_cancelled() {
                result.fields.insert("attempts", retries);
                result.fields.insert("failed", true);
                break;
            }
            let name = on.resolver.snapshot().inventory().name(on.host);
            let host = runner.masker().host(name);
            let left = retries - attempt + 1;
            runner.console.show(Event::Retry { task: &self.title, host: &host, left });
            self.tell_retry(name, result, retries.saturating_add(1));
            runner.sleep(keywords::seconds(delay));
        }

        // In a loop, one item that changes notifies the handlers of every item.
        if result.is("changed") || task.repeat.is_some() {
            result.effects.notified = keywords.notified()?;
        }
        Ok(())
    }

    /// Says whose the written variables are, and which of them are secrets.
    fn prepare_writes(&self, on: &HostTaskScope, delegates_facts: bool, result: &mut ItemResult) {
        let secrets = &self.batch.runner.secrets;
        let known = secrets.texts();
        for write in &mut result.effects.writes {
            secrets.add_inventory_names(write, on.resolver.snapshot().inventory());
            if delegates_facts && let Write::Variables { delegate, .. } = write {
                delegate.clone_from(&result.delegate);
            }
            // These may hold templates, whose results are secret if the templates themselves are.
            let is_lazy = matches!(write, Write::Variables { layer: HostLayer::Included, .. });
            let Some(vars) = write.vars_mut() else { continue };
            for (name, value) in vars.iter_mut() {
                if name.holds_secret() {
                    secrets.add_name(&name.text());
                }
                *value = match (result.no_log, is_lazy) {
                    (true, true) => value.with_secret_leaves(),
                    (true, false) => wholly_secret(value),
                    (false, _) => known.mark(value),
                };
            }
        }
        if result.no_log {
            for stats in &mut result.effects.stats {
                for value in stats.data.values_mut() {
                    *value = wholly_secret(value);
                }
            }
        }
    }

    fn write_at_once(&self, result: &mut ItemResult) -> Result<()> {
        let writes = std::mem::take(&mut result.effects.writes);
        self.batch.runner.store.merge(|draft| {
            for write in &writes {
                write.apply(draft, &[])?;
            }
            Ok(())
        })
    }
}

/// Where a module runs.
enum Target {
    Controller(Action),
    Host(Box<PreparedCall>),
}

/// Adds the fields that every result has.
fn complete_fields(result: &mut ItemResult, attempt: Option<u64>) {
    if !result.fields.contains("failed") {
        let failed = match result.fields.get("rc") {
            Some(code) => !matches!(&*code.text(), "0" | "None"),
            None => false,
        };
        result.fields.insert("failed", failed);
    }
    if let Some(attempt) = attempt {
        result.fields.insert("attempts", attempt);
    }
    if !result.fields.contains("changed") {
        result.fields.insert("changed", false);
    }
}
