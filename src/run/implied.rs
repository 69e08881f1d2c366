//! The connection variables that a task can read although nothing defines them, such as
//! `ansible_host`.

use super::attempts::Delegate;
use super::task_run::TaskRun;
use crate::error::Result;
use crate::flow::TaskKeywords;
use crate::layer::{Dialect, Layer, Rank};
use crate::playbook::Keyword;
use crate::store::Scope;
use crate::value::{Kind, Map, Value};

/// One setting of a connection.
struct Setting {
    /// The variables that hold it. The first that is defined wins.
    aliases: &'static [&'static str],
    /// What a keyword, a flag or `ansible.cfg` says.
    fallback: Option<Value>,
}

impl TaskRun<'_, '_> {
    /// Fills the gaps in `scope` with how the task reaches its host, or its delegate.
    pub fn implied_variables(&self, scope: &Scope, delegate: Option<&Delegate>) -> Layer {
        let mut vars = Map::new();
        if scope.snapshot().inventory().dialect() == Dialect::Ansible {
            for setting in self.connection_settings(scope, delegate) {
                fill_aliases(&mut vars, setting, scope, delegate);
            }
        }
        Layer::new(Rank::RoleDefaults, "", vars)
    }

    fn connection_settings(&self, scope: &Scope, delegate: Option<&Delegate>) -> [Setting; 8] {
        let runner = self.batch.runner;
        let (flags, config) = (&runner.options.connection, runner.loader.config());
        let inventory = scope.snapshot().inventory();
        let address = match delegate {
            Some(delegate) => delegate.name.clone(),
            None if inventory.is_implicit(scope.host()) => "127.0.0.1".into(),
            None => inventory.host_value(scope.host()),
        };
        // A keyword that can't be rendered yet, such as `remote_user: "{{ ansible_user }}"`,
        // implies nothing. Any fault in it is reported when the task connects.
        let keyword = |keyword| TaskKeywords::new(self.task, scope).value(keyword).unwrap_or(None);
        let text = |given: &Option<String>| given.as_ref().map(Value::from);
        [
            Setting {
                aliases: &["ansible_connection"],
                fallback: keyword(Keyword::Connection)
                    .or(text(&flags.connection))
                    .or(Some(Value::from(&config.transport))),
            },
            Setting { aliases: &["ansible_ssh_host", "ansible_host"], fallback: Some(address) },
            Setting {
                aliases: &["ansible_ssh_port", "ansible_port"],
                fallback: config.remote_port.map(Value::from),
            },
            Setting {
                aliases: &["ansible_ssh_user", "ansible_user"],
                fallback: keyword(Keyword::RemoteUser)
                    .or(text(&flags.user))
                    .or(text(&config.remote_user)),
            },
            Setting {
                aliases: &["ansible_ssh_pass", "ansible_password"],
                fallback: text(&flags.password).map(|password| password.secret_if(true)),
            },
            Setting {
                aliases: &["ansible_ssh_private_key_file", "ansible_private_key_file"],
                fallback: text(&flags.private_key)
                    .or(config.private_key_file.as_deref().map(Value::from)),
            },
            Setting {
                aliases: &["ansible_ssh_timeout", "ansible_timeout"],
                fallback: flags.timeout.map(Value::from).or(Some(config.timeout.into())),
            },
            Setting {
                aliases: &["ansible_shell_executable"],
                fallback: Some(Value::from(&config.executable)),
            },
        ]
    }
}

/// Gives the setting's value to each of its aliases that `scope` lacks.
fn fill_aliases(vars: &mut Map, setting: Setting, scope: &Scope, delegate: Option<&Delegate>) {
    let missing: Vec<_> =
        setting.aliases.iter().filter(|name| scope.definitions(name).is_empty()).collect();
    if missing.is_empty() {
        return;
    }
    let defined = match delegate {
        Some(delegate) => first_defined(&delegate.scope, setting.aliases),
        None => own_value(scope, setting.aliases),
    };
    // A variable that can't be rendered is reported where it is used.
    let Ok(defined) = defined else { return };
    if let Some(value) = defined.or(setting.fallback)
        && !value.is_null()
    {
        for name in missing {
            vars.insert(*name, &value);
        }
    }
}

/// A template is passed on by name. Rendering it here would run its lookups for every task, and
/// again when the task connects.
fn own_value(scope: &Scope, aliases: &[&str]) -> Result<Option<Value>> {
    for name in aliases {
        if let Some(winner) = scope.definitions(name).first()
            && matches!(winner.value.kind(), Kind::Template(_))
        {
            return Ok(Some(Value::template(format!("{{{{ {name} }}}}"))));
        }
    }
    first_defined(scope, aliases)
}

fn first_defined(scope: &Scope, aliases: &[&str]) -> Result<Option<Value>> {
    for name in aliases {
        if let Some(value) = scope.variable(name)? {
            return Ok(Some(value));
        }
    }
    Ok(None)
}
