//! `gather_facts`, which runs each module that `facts_modules` names.

use std::collections::HashSet;

use super::Status;
use super::attempts::HostTaskScope;
use super::item::ItemResult;
use super::module_call::PreparedCall;
use super::task_run::TaskRun;
use crate::error::Result;
use crate::flow::{HostLayer, Write, arguments};
use crate::store::facts::steers_the_controller;
use crate::template::builtin_name;
use crate::value::{Kind, Map, Value, python};

/// The fact by which `gathering = smart` knows a host that it can spare.
pub(super) const GATHERED: &str = "_ansible_facts_gathered";

/// The options that only `setup` is given.
const SETUP_OPTIONS: [&str; 3] = ["gather_subset", "gather_timeout", "filter"];

impl TaskRun<'_, '_> {
    pub fn gather_facts(
        &self,
        call: &PreparedCall,
        on: &HostTaskScope,
        args: &Map,
        result: &mut ItemResult,
    ) -> Result<()> {
        let mut facts = Value::from(Map::new());
        for module in self.facts_modules(on)? {
            let args = self.arguments_for(&module, on, args)?;
            self.call_module(call, on, &module, &args, result)?;
            if result.status().is_failure() || result.status() == Status::Skipped {
                return Ok(());
            }
            if let Some(found) = result.fields.get("ansible_facts") {
                facts = merged(&facts, found);
            }
        }
        let mut kept = facts.as_map().cloned().unwrap_or_default();
        kept.retain(|name, _| !steers_the_controller(&name.text()));
        kept.insert(GATHERED, true);
        result.effects.writes = vec![Write::variables(HostLayer::Facts, kept)];
        result.fields.insert("ansible_facts", facts);
        Ok(())
    }

    fn facts_modules(&self, on: &HostTaskScope) -> Result<Vec<String>> {
        let mut modules = self.batch.runner.loader.config().facts_modules.clone();
        if let Some(given) = on.scope.variable("ansible_facts_modules")? {
            modules.clear();
            for item in given.one_or_many() {
                modules.extend(item.text().split(',').map(|name| name.trim().to_owned()));
            }
        }
        // `smart` stands for the module of the host's kind, and runs last.
        if modules.iter().any(|name| name == "smart") {
            modules.retain(|name| name != "smart");
            modules.push(match on.scope.variable("ansible_network_os")? {
                Some(system) if python::truthy(&system) => format!("{}_facts", system.text()),
                _ => "ansible.legacy.setup".into(),
            });
        }
        Ok(modules)
    }

    /// The task's arguments over the module's own `module_defaults`.
    fn arguments_for(&self, module: &str, on: &HostTaskScope, given: &Map) -> Result<Map> {
        let mut given = given.clone();
        given.remove("parallel");
        if builtin_name(module) == "setup" {
            // They hold its defaults already.
            return Ok(given);
        }
        given.retain(|name, _| !SETUP_OPTIONS.contains(&&*name.text()));
        let mut args = arguments::defaults(&on.scope, self.batch.play_run.play, self.task, module)?;
        args.extend(given.cloned());
        Ok(args)
    }
}

/// One module's facts over another's. A list keeps the earlier items that the later one lacks.
fn merged(earlier: &Value, later: &Value) -> Value {
    match (earlier.kind(), later.kind()) {
        (Kind::Map(known), Kind::Map(entries)) => {
            let mut all = Map::clone(known);
            for (name, value) in entries.iter() {
                match known.get_key(name) {
                    Some(earlier) => all.insert(name, merged(earlier, value)),
                    None => all.insert(name, value),
                };
            }
            all.into()
        }
        (Kind::List(known), Kind::List(items)) => {
            let repeated: HashSet<_> = items.iter().collect();
            let kept = known.iter().filter(|item| !repeated.contains(item));
            kept.chain(items.iter()).cloned().collect()
        }
        _ => later.clone(),
    }
}
