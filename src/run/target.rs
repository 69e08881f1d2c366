//! Handing a task to a module on its host.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::commit::{Effect, Variables};
use super::secrets::Secrets;
use super::step::Step;
use super::turn::{Seat, Turn};
use crate::error::Result;
use crate::layer::{Dialect, Layer, Rank};
use crate::playbook::builtin_name;
use crate::remote::{Call, TaskVars};
use crate::store::Scope;
use crate::template::RenderOptions;
use crate::value::{Map, Value, python};

impl Step<'_, '_> {
    /// Runs a module on the host, or on its delegate.
    pub fn call(&self, seat: &Seat, module: &str, args: &Map, turn: &mut Turn) -> Result<Map> {
        let (runner, keywords) = (self.batch.runner, self.keywords(seat.scope));
        let environment = keywords.environment(matches!(builtin_name(module), "setup" | "gather_facts"))?;
        let settings = keywords.settings(self.task, &environment, turn.no_log, runner)?;
        turn.shows_diff = settings.diff;
        let delegate = turn.delegate.as_ref().map(python::text);
        let delegated = delegate.as_ref().map(|name| self.delegate_scope(seat, name)).transpose()?;
        let vars = View::new(seat.scope, delegated.as_ref().unwrap_or(seat.scope));
        args.values().chain(environment.values()).for_each(|value| vars.secrets.borrow_mut().add(value));
        let result = runner.pool.run(&Call {
            module,
            args,
            host: delegate.as_deref().unwrap_or(seat.resolver.snapshot().inventory().name(seat.host)),
            settings: &settings,
            vars: &vars,
            folders: &self.folders,
            collections: &self.task.frame.collections(),
        });
        let secrets = vars.secrets.into_inner();
        let result = secrets.mark(result.map_err(|error| secrets.hide_in(error, runner.options.show_secrets))?);
        if let Some(facts) = result.get("ansible_facts").and_then(Value::as_map) {
            turn.effects.push(Effect::Variables { kind: Variables::Facts, vars: facts.clone(), delegate: None });
        }
        Ok(result)
    }

    /// The variables that say how to reach a delegate. One that isn't in the inventory has those of `all`.
    fn delegate_scope<'r>(&self, seat: &Seat<'_, 'r>, name: &str) -> Result<Scope<'r>> {
        let inventory = seat.resolver.snapshot().inventory();
        if let Some(host) = inventory.host(name) {
            return self.scope(seat.resolver, Some(host), seat.layers);
        }
        let mut layers = Vec::new();
        inventory.layers(seat.host, &mut layers)?;
        layers.retain(|layer| layer.owner == "all");
        layers.push(Layer::new(Rank::Magic, name, Map::from_iter([("inventory_hostname", name)])));
        layers.extend_from_slice(seat.layers);
        self.scope(seat.resolver, None, &layers)
    }
}

/// What a module on a host may ask of the controller.
pub(super) struct View<'a, 'r> {
    own: &'a Scope<'r>,
    target: &'a Scope<'r>,
    secrets: RefCell<Secrets>,
}

impl<'a, 'r> View<'a, 'r> {
    /// `target` is the scope of the host that the module runs on.
    pub fn new(own: &'a Scope<'r>, target: &'a Scope<'r>) -> Self {
        Self { own, target, secrets: RefCell::default() }
    }
}

impl TaskVars for View<'_, '_> {
    fn dialect(&self) -> Dialect {
        self.own.snapshot().inventory().dialect()
    }

    fn variable(&self, name: &str) -> Result<Option<Value>> {
        self.own.variable(name)
    }

    fn target_variable(&self, name: &str) -> Result<Option<Value>> {
        self.target.variable(name)
    }

    fn find_file(&self, subfolder: &str, name: &str) -> Option<PathBuf> {
        self.own.find_file(subfolder, name)
    }

    fn render_file(&self, path: &Path, syntax: &Map, vars: &Map) -> Result<Value> {
        let options = RenderOptions { syntax: syntax.clone(), vars: vars.clone() };
        let rendered = self.own.render_file(path, &options)?;
        self.secrets.borrow_mut().add(&rendered);
        Ok(rendered)
    }
}
