//! Handing a task to a module on its host.

use std::borrow::Cow;
use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::commit::{Effect, Variables};
use super::secrets::Secrets;
use super::step::Step;
use super::turn::{Seat, Turn};
use crate::error::Result;
use crate::inventory::HostId;
use crate::layer::{Dialect, Layer, Rank};
use crate::playbook::builtin_name;
use crate::remote::{Call, TaskVars};
use crate::store::facts::steers_the_controller;
use crate::store::{Resolver, Scope};
use crate::template::RenderOptions;
use crate::value::{Map, Value, python};

impl Step<'_, '_> {
    /// Runs a module on the host, or on its delegate.
    pub fn call(&self, seat: &Seat, module: &str, args: &Map, turn: &mut Turn) -> Result<Map> {
        let (runner, keywords) = (self.batch.runner, self.keywords(seat.scope));
        let environment =
            keywords.environment(matches!(builtin_name(module), "setup" | "gather_facts"))?;
        let settings = keywords.settings(self.task, &environment, turn.no_log, runner)?;
        turn.shows_diff = settings.diff;
        let delegate = turn.delegate.as_ref().map(python::text);
        let delegated = delegate
            .as_ref()
            .map(|name| self.delegate_scope(seat.resolver, seat.host, name, seat.layers))
            .transpose()?;
        let defaults =
            |module: &str| self.over_defaults(seat.scope, builtin_name(module), &[], |_| true);
        let vars = View {
            implied: delegated.is_none().then_some(&seat.implied.vars),
            defaults: Some(&defaults),
            ..View::new(seat.scope, delegated.as_ref().unwrap_or(seat.scope))
        };
        args.values()
            .chain(environment.values())
            .for_each(|value| vars.secrets.borrow_mut().add(value));
        let result = runner.pool.run(&Call {
            module,
            args,
            host: delegate
                .as_deref()
                .unwrap_or(seat.resolver.snapshot().inventory().name(seat.host)),
            settings: &settings,
            vars: &vars,
            folders: &self.folders,
            collections: &self.task.frame.collections(),
        });
        let secrets = vars.secrets.into_inner();
        let result = secrets
            .mark(result.map_err(|error| secrets.hide_in(error, runner.options.show_secrets))?);
        if let Some(facts) = result.get("ansible_facts").and_then(Value::as_map) {
            // Later items of a loop read these before the store can vet them.
            let vars = facts
                .cloned()
                .filter(|(name, _)| !name.as_str().is_some_and(steers_the_controller))
                .collect();
            turn.effects.push(Effect::Variables { kind: Variables::Facts, vars, delegate: None });
        }
        Ok(result)
    }

    /// The variables that say how to reach a delegate. One that isn't in the inventory has those of `all`.
    pub fn delegate_scope<'r>(
        &self,
        resolver: &'r Resolver,
        host: HostId,
        name: &str,
        more: &[Layer],
    ) -> Result<Scope<'r>> {
        let inventory = resolver.snapshot().inventory();
        if let Some(delegate) = inventory.host(name) {
            return self.scope(resolver, Some(delegate), more);
        }
        let of_all = inventory.layers(host)?.into_iter().filter(|layer| layer.owner == "all");
        let mut layers: Vec<_> = of_all.map(Cow::into_owned).collect();
        layers.push(Layer::new(Rank::Magic, name, Map::from_iter([("inventory_hostname", name)])));
        layers.extend_from_slice(more);
        self.scope(resolver, None, &layers)
    }
}

/// What a module on a host may ask of the controller.
pub(super) struct View<'a, 'r> {
    own: &'a Scope<'r>,
    target: &'a Scope<'r>,
    /// Variables of `target` that only repeat keywords and settings, and so must not override them.
    implied: Option<&'a Map>,
    defaults: Option<Defaults<'a>>,
    secrets: RefCell<Secrets>,
}

type Defaults<'a> = &'a dyn Fn(&str) -> Result<Map>;

impl<'a, 'r> View<'a, 'r> {
    /// `target` is the scope of the host that the module runs on.
    pub fn new(own: &'a Scope<'r>, target: &'a Scope<'r>) -> Self {
        Self { own, target, implied: None, defaults: None, secrets: RefCell::default() }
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
        if self.implied.is_some_and(|implied| implied.contains(name)) {
            Ok(None)
        } else {
            self.target.variable(name)
        }
    }

    fn module_defaults(&self, module: &str) -> Result<Map> {
        let defaults =
            self.defaults.map(|defaults| defaults(module)).transpose()?.unwrap_or_default();
        defaults.values().for_each(|value| self.secrets.borrow_mut().add(value));
        Ok(defaults)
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
