//! One run of a task on one host: the whole task, or one item of its loop.

use std::sync::LazyLock;

use regex::Regex;

use super::commit::Effect;
use super::keywords::{self, first_false, mismatch};
use super::modules::{self, Job};
use super::step::Step;
use super::{Event, Status};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::{self, IncludeKind, Keyword, Task, builtin_name, one_or_many};
use crate::remote::explain_lacking_fact;
use crate::store::{Resolver, Scope};
use crate::value::{Kind, Map, Value, python};

const NO_TRACEBACK: &str = "(traceback unavailable)";

#[derive(Default)]
pub(super) struct Turn {
    pub result: Map,
    pub effects: Vec<Effect>,
    pub delegate: Option<Value>,
    pub label: Option<Value>,
    pub error: Option<Error>,
    pub no_log: bool,
    pub shows_diff: bool,
    pub ignores_errors: bool,
    pub ignores_unreachable: bool,
    /// Whether showing the result is the module's purpose.
    pub is_prominent: bool,
    pub sums_up_items: bool,
}

impl Turn {
    pub fn is(&self, field: &str) -> bool {
        self.result.get(field).is_some_and(python::truthy)
    }

    pub fn status(&self) -> Status {
        use Status::*;
        // `failed_when` has the last word, even when `until` runs out and marks the result as failed.
        let failed = if self.result.contains("failed_when_result") {
            "failed_when_result"
        } else {
            "failed"
        };
        let verdicts = [
            ("unreachable", Unreachable),
            (failed, Failed),
            ("skipped", Skipped),
            ("changed", Changed),
        ];
        verdicts.iter().find(|(field, _)| self.is(field)).map_or(Ok, |(_, status)| *status)
    }

    pub fn is_ignored(&self) -> bool {
        match self.status() {
            Status::Failed => self.ignores_errors,
            Status::Unreachable => self.ignores_unreachable,
            _ => false,
        }
    }

    pub fn skip(&mut self, false_condition: Value) {
        self.result.extend([("changed", false), ("skipped", true)]);
        self.result.insert("skip_reason", "Conditional result was False");
        self.result.insert("false_condition", false_condition);
    }

    pub fn fail(&mut self, error: Error) {
        let is_unreachable = error.kind() == ErrorKind::Unreachable;
        self.result.remove("skipped");
        self.result.remove("failed_when_result");
        self.result.insert(if is_unreachable { "unreachable" } else { "failed" }, true);
        self.result.insert("msg", error.message());
        self.result.insert("changed", self.is("changed"));
        self.is_prominent = false;
        self.error = (!is_unreachable).then_some(error);
    }

    /// What the task's own conditions and later items can read before the store has it.
    pub fn new_variables(&self, task: &Task) -> Map {
        let mut all = Map::new();
        for effect in &self.effects {
            if let Effect::Variables { vars, delegate: None, .. } = effect {
                all.extend(vars.cloned());
            }
        }
        all.extend(task.register.iter().map(|name| (name, self.result.clone())));
        all
    }
}

/// One host's view of a task while it runs.
pub(super) struct Seat<'a, 'r> {
    pub resolver: &'r Resolver<'r>,
    pub host: HostId,
    pub layers: &'a [Layer],
    /// The connection variables that `scope` has only by implication.
    pub implied: &'a Layer,
    pub scope: &'a Scope<'r>,
}

impl Step<'_, '_> {
    pub fn turn(
        &self,
        resolver: &Resolver,
        host: HostId,
        loop_vars: &Map,
        layers: &[Layer],
    ) -> Turn {
        let mut turn = Turn::default();
        let done = self.scope(resolver, Some(host), layers).and_then(|own| {
            let implied = &self.implied(resolver, host, &own, layers)?;
            let scope = self.scope(
                resolver,
                Some(host),
                &[layers, std::slice::from_ref(implied)].concat(),
            )?;
            let false_condition = self.keywords(&scope).false_condition();
            let leniency = self.read_leniency(&scope, &mut turn);
            match false_condition? {
                Some(condition) => turn.skip(condition),
                None if self.task.include().is_some() => {
                    self.request_include(&scope, loop_vars, &mut turn)?
                }
                None => leniency.and_then(|()| {
                    self.attempts(
                        &Seat { resolver, host, layers, implied, scope: &scope },
                        &mut turn,
                    )
                })?,
            }
            Ok(())
        });
        if let Err(error) = done {
            turn.fail(explain_lacking_fact(self.naming_go_templates(error)));
        }
        if turn.status() == Status::Failed && !turn.result.contains("exception") {
            turn.result.insert("exception", NO_TRACEBACK);
        }
        turn
    }

    /// Reads the keywords that say what a failure shows and means.
    pub fn read_leniency(&self, scope: &Scope, turn: &mut Turn) -> Result<()> {
        let keywords = self.keywords(scope);
        let no_log = keywords.flag(Keyword::NoLog);
        // A `no_log` that can't be worked out hides the result.
        turn.no_log = no_log.as_ref().map_or(true, |given| {
            given.unwrap_or_else(|| self.batch.runner.loader.config().flag("DEFAULT_NO_LOG"))
        });
        turn.ignores_errors = keywords.is_on(Keyword::IgnoreErrors)?;
        turn.ignores_unreachable = keywords.is_on(Keyword::IgnoreUnreachable)?;
        no_log.map(drop)
    }

    fn naming_go_templates(&self, error: Error) -> Error {
        static GO: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"\{\{-?([^{}]*[\s(])?\.[A-Za-z_]").ok());
        let is_go = |go: &Regex| go.is_match(&self.task.written.to_string());
        if matches!(error.kind(), ErrorKind::Syntax | ErrorKind::Template)
            && GO.as_ref().is_some_and(is_go)
        {
            let go = Error::unsupported(
                "Go templates such as {{ .name }} aren't supported yet; write Jinja, as in {{ name }}",
            );
            return go.at(error.origin());
        }
        error
    }

    fn request_include(&self, scope: &Scope, loop_vars: &Map, turn: &mut Turn) -> Result<()> {
        let mut args = self.arguments(scope, "", |name| name != "apply")?;
        args.remove("apply");
        let mut options = args.clone();
        if self.task.include().is_some_and(|include| include.kind == IncludeKind::Tasks) {
            turn.result.insert(
                "include",
                options.remove("file").or(options.remove(playbook::Call::FREE_FORM)),
            );
        }
        turn.result.insert("include_args", options);
        turn.result.insert("changed", false);
        turn.effects.push(Effect::Include {
            args: args.into(),
            loop_vars: loop_vars.clone().into(),
            label: None,
        });
        Ok(())
    }

    /// The module's arguments over its defaults. Those that `renders` accepts are rendered, and dropped if `omit`.
    fn arguments(
        &self,
        scope: &Scope,
        module: &str,
        renders: impl Fn(&str) -> bool,
    ) -> Result<Map> {
        let call = &self.task.call;
        let own = [call.templated_args.as_slice(), &[call.args.clone().into()]].concat();
        self.over_defaults(scope, module, &own, renders)
    }

    pub fn over_defaults(
        &self,
        scope: &Scope,
        module: &str,
        own: &[Value],
        renders: impl Fn(&str) -> bool,
    ) -> Result<Map> {
        let defaults = self.keywords(scope).module_defaults(
            module,
            self.batch.plan.play,
            self.batch.runner,
        )?;
        let mut args = Map::new();
        for written in defaults.iter().chain(own) {
            let source = match written.kind() {
                Kind::Template(_) => {
                    keywords::given(scope, Some(written), "args")?.unwrap_or_default()
                }
                _ => written.clone(),
            };
            if source.is_null() {
                continue;
            }
            for (key, value) in
                source.as_map().ok_or_else(|| mismatch(&source, "args", "a map"))?.iter()
            {
                let name = key.as_str().unwrap_or_default();
                let name_fault = |error: Error| match name {
                    playbook::Call::FREE_FORM => error.at(value.origin()),
                    _ => error.context(format_args!("in '{key}'")).at(value.origin()),
                };
                let value = if renders(name) {
                    scope.render(value).map_err(name_fault)?
                } else {
                    value.clone()
                };
                match value.kind() {
                    Kind::Omit => args.remove_key(key),
                    _ => args.insert(key, value.secret_if(source.is_secret())),
                };
            }
        }
        Ok(args)
    }

    /// Runs the module, again and again under `until`, and judges each result.
    fn attempts(&self, seat: &Seat, turn: &mut Turn) -> Result<()> {
        let (task, runner, keywords) = (self.task, self.batch.runner, self.keywords(seat.scope));
        turn.delegate =
            keywords.value(Keyword::DelegateTo)?.filter(|name| name.as_str() != Some(""));
        if let Some(delegate) = turn
            .delegate
            .as_ref()
            .filter(|name| !python::truthy(name) || name.children().next().is_some())
        {
            return Err(mismatch(delegate, "delegate_to", "a host's name"));
        }
        let module = python::text(&seat.scope.render(&task.call.module)?).into_owned();
        let native = modules::find(builtin_name(&module));
        let renders = |name: &str| native.is_none_or(|native| !native.unrendered.contains(&name));
        let args = self.arguments(seat.scope, builtin_name(&module), renders)?;
        let by_default = if task.until.is_empty() { 0.0 } else { 3.0 };
        let retries = keywords::number(seat.scope, task.retries.as_ref(), "retries")?
            .unwrap_or(by_default) as u64;
        let delay = keywords::number(seat.scope, task.delay.as_ref(), "delay")?.unwrap_or(5.0);
        let facts_go_to = turn
            .delegate
            .clone()
            .filter(|_| keywords.is_on(Keyword::DelegateFacts).unwrap_or(false));

        for attempt in 1..=retries.saturating_add(1) {
            turn.effects.clear();
            turn.result = match native {
                Some(_)
                    if keywords::number(seat.scope, task.background.as_ref(), "async")?
                        > Some(0.0) =>
                {
                    return Err(Error::unsupported(format!(
                        "{module} runs on the controller, so it can't use 'async'"
                    )));
                }
                Some(native) => native.run(&mut Job {
                    step: self,
                    resolver: seat.resolver,
                    scope: seat.scope,
                    host: seat.host,
                    args: &args,
                    turn,
                })?,
                None => self.call(seat, &module, &args, turn)?,
            };
            for effect in &mut turn.effects {
                if let Effect::Variables { delegate, .. } = effect {
                    *delegate = facts_go_to.as_ref().map(|name| python::text(name).into_owned());
                }
            }
            if !turn.result.contains("failed") {
                let code = turn.result.get("rc").map(python::text);
                let failed = code.is_some_and(|code| code != "0" && code != "None");
                turn.result.insert("failed", failed);
            }
            turn.result.extend((retries > 0).then_some(("attempts", attempt)));
            turn.result.insert("changed", turn.is("changed"));
            let is_final = turn.is("unreachable") || turn.is("timedout");
            if is_final || !self.judge(seat, turn)? || retries == 0 || self.is_done(seat, turn)? {
                break;
            }
            if attempt > retries || runner.is_cancelled() {
                turn.result.extend([("attempts", Value::from(retries)), ("failed", true.into())]);
                break;
            }
            let host = seat.resolver.snapshot().inventory().name(seat.host);
            runner.console.show(Event::Retry {
                task: &self.title,
                host,
                left: retries - attempt + 1,
            });
            runner.sleep(keywords::seconds(if delay < 0.0 { 1.0 } else { delay }));
        }
        // In a loop, one item that changes notifies the handlers of every item.
        if turn.is("changed") || task.repeat.is_some() {
            let handlers = keywords.value(Keyword::Notify)?.unwrap_or_default();
            let names = one_or_many(&handlers).iter().flat_map(one_or_many);
            turn.effects.extend(names.map(|name| Effect::Notify(name.to_string())));
        }
        Ok(())
    }

    fn scope_after<'r>(&self, seat: &Seat<'_, 'r>, turn: &Turn) -> Result<Scope<'r>> {
        let own = Layer::new(Rank::Magic, "", turn.new_variables(self.task));
        self.scope(
            seat.resolver,
            Some(seat.host),
            &[seat.layers, &[seat.implied.clone(), own]].concat(),
        )
    }

    /// Applies `changed_when` and `failed_when`, and says whether they could be worked out.
    fn judge(&self, seat: &Seat, turn: &mut Turn) -> Result<bool> {
        let verdicts = [
            ("changed", "changed_when", &self.task.changed_when),
            ("failed", "failed_when", &self.task.failed_when),
        ];
        for (field, keyword, conditions) in verdicts {
            if conditions.is_empty() || turn.is("skipped") {
                continue;
            }
            let verdict = first_false(&self.scope_after(seat, turn)?, conditions, keyword)
                .map(|false_one| false_one.is_none());
            match verdict {
                Ok(holds) => {
                    if field == "failed" && turn.is("failed") && !holds {
                        let exception =
                            turn.result.remove("exception").unwrap_or_else(|| NO_TRACEBACK.into());
                        turn.result.insert("failed_when_suppressed_exception", exception);
                    }
                    turn.result.insert(field, holds);
                    turn.result
                        .extend((field == "failed").then_some(("failed_when_result", holds)));
                }
                Err(error) => {
                    turn.result.insert("failed", true);
                    turn.result.insert(format!("{keyword}_result"), error.message());
                    turn.error = Some(error);
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn is_done(&self, seat: &Seat, turn: &mut Turn) -> Result<bool> {
        if self.task.until.is_empty() {
            return Ok(!turn.is("failed"));
        }
        let false_one = first_false(&self.scope_after(seat, turn)?, &self.task.until, "until");
        Ok(false_one.inspect_err(|_| turn.result = Map::new())?.is_none())
    }
}
