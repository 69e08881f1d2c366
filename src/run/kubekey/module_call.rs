//! Handing a KubeKey task to a module of `remote`.

use crate::error::{Error, ErrorKind, Result};
use crate::flow::kubekey;
use crate::remote::kubekey::Renderer;
use crate::remote::{Call, Pool, Settings};
use crate::run::item::ItemResult;
use crate::run::masking::passwords_in;
use crate::run::module_call::ModuleVars;
use crate::run::task_run::TaskRun;
use crate::store::{Context, Scope};
use crate::value::{Map, Value};

impl TaskRun<'_, '_> {
    /// `delegate_to` changes only the connection. Templates still see the host's own variables.
    pub(super) fn call_kubekey_module(&self, scope: &Scope, result: &mut ItemResult) -> Result<()> {
        let (runner, inventory) = (self.batch.runner, scope.snapshot().inventory());
        result.delegate = kubekey::delegate(self.task, scope)?;
        let (mut host, mut target) = (inventory.host_value(scope.host()), scope.clone());
        if let Some(name) = &result.delegate {
            runner.secrets.add_host(name, inventory);
            host = name.clone();
            target = match inventory.host(&name.text()) {
                Some(known) => scope.resolver().scope_in(known, &Context::default())?,
                None => scope.resolver().scope_without_host(&Context::default())?,
            };
            result.passwords.extend(passwords_in(&target, &runner.options));
        }
        let call = Call {
            module: self.task.call.name(),
            args: &self.task.call.args,
            host: &host.text(),
            settings: &Settings { no_log: result.no_log, ..Settings::default() },
            vars: &ModuleVars::with_target(scope, &target),
            folders: &[],
            collections: &[],
        };
        let templates = Templates { scope, folder: self.task.frame.kubekey_home() };
        result.fields = runner.pool.run_kubekey(&call, &templates)?;
        Ok(())
    }
}

/// KubeKey's facts of a host, with no playbook.
pub(in crate::run) fn gather_facts(pool: &Pool, scope: &Scope, host: &str) -> Result<Map> {
    let call = Call {
        module: "setup",
        args: &Map::from_iter([("force", true)]),
        host,
        settings: &Settings::default(),
        vars: &ModuleVars::new(scope),
        folders: &[],
        collections: &[],
    };
    let templates = Templates { scope, folder: scope.snapshot().loader().root() };
    let result = pool.run_kubekey(&call, &templates)?;
    match result.get("facts").and_then(Value::as_map) {
        Some(facts) => Ok(facts.clone()),
        None => Err(Error::new(
            ErrorKind::Io,
            result.get("error").map(Value::shown).unwrap_or_default(),
        )),
    }
}

struct Templates<'a, 'r> {
    scope: &'a Scope<'r>,
    folder: &'a std::path::Path,
}

impl Renderer for Templates<'_, '_> {
    fn render(&self, template: &Value, extra: &Map) -> Result<Value> {
        if extra.is_empty() {
            return self.scope.print_in_playbook(template);
        }
        self.scope.with_more(extra.clone(), std::iter::empty()).print_in_playbook(template)
    }

    fn folder(&self) -> &std::path::Path {
        self.folder
    }
}
