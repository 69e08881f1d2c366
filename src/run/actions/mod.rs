//! Running the modules of the controller. Those that write variables are in `flow`.

mod argument_spec;
mod basic;
mod pause;
mod stats;

pub(super) use stats::Stats;

use super::attempts::HostTaskScope;
use super::item::ItemResult;
use super::module_call::background;
use super::task_run::TaskRun;
use crate::error::{Error, Result};
use crate::flow::actions::{self, Action, Input, Output};
use crate::layer::{Layer, Rank};
use crate::template::builtin_name;
use crate::value::{Map, Value};

impl TaskRun<'_, '_> {
    /// Runs `action`, which the task calls `module`.
    pub fn run_action(
        &self,
        action: Action,
        on: &HostTaskScope,
        module: &str,
        args: &Map,
        result: &mut ItemResult,
    ) -> Result<()> {
        if background(self.task, &on.scope)?.is_some() {
            let message = format!("{module} runs on the controller, so it can't use 'async'");
            return Err(Error::unsupported(message));
        }
        action.check_arguments(builtin_name(module), args)?;
        let input = Input { task: self.task, scope: &on.scope, args };
        let output = match action {
            Action::AddHost => actions::add_host(input)?,
            Action::AddHostvars => actions::add_hostvars(input)?,
            Action::GroupBy => actions::group_by(input)?,
            Action::IncludeVars => self.include_vars(input, on)?,
            Action::Result => actions::result(input)?,
            Action::SetFact => actions::set_fact(input)?,
            Action::Assert => basic::assert(input, result)?.into(),
            Action::Debug => basic::debug(input, self.batch.runner, result)?.into(),
            Action::Fail => basic::fail(input).into(),
            Action::Pause => pause::pause(input, self)?.into(),
            Action::SetStats => stats::set_stats(input, result)?.into(),
            Action::ValidateArgumentSpec => argument_spec::validate(input)?.into(),
        };
        result.fields = output.fields;
        result.effects.writes = output.writes;
        Ok(())
    }

    fn include_vars(&self, input: Input, on: &HostTaskScope) -> Result<Output> {
        let mut output = actions::include_vars(input)?;
        // The variables stay lazy, but a registered result is plain data.
        if self.task.register.is_some()
            && let Some(vars) = output.fields.get("ansible_facts").and_then(Value::as_map)
        {
            let layer = Layer::new(Rank::IncludeVars, "", vars.clone());
            let scope = self.scopes.on_host(on.resolver, on.host, &[layer])?;
            let mut rendered = vars.clone();
            for value in rendered.values_mut() {
                // One that needs what a later task sets is no fault yet.
                if let Ok(plain) = scope.render(value) {
                    *value = plain;
                }
            }
            output.fields.insert("ansible_facts", rendered);
        }
        Ok(output)
    }
}
