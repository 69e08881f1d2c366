//! The connection variables that a task can read although nothing defines them, such as `ansible_host`.

use super::step::Step;
use crate::error::Result;
use crate::inventory::HostId;
use crate::layer::{Dialect, Layer, Rank};
use crate::playbook::Keyword;
use crate::store::{Resolver, Scope};
use crate::value::{Map, Value, python};

impl Step<'_, '_> {
    /// Fills the gaps in `own` with how the task reaches its host, or its delegate.
    pub fn implied(
        &self,
        resolver: &Resolver,
        host: HostId,
        own: &Scope,
        layers: &[Layer],
    ) -> Result<Layer> {
        let (runner, inventory) = (self.batch.runner, resolver.snapshot().inventory());
        let mut vars = Map::new();
        if inventory.dialect() != Dialect::Ansible {
            return Ok(Layer::new(Rank::RoleDefaults, "", vars));
        }
        // A keyword or variable that can't be rendered is reported where it is used.
        let keyword = |keyword| self.keywords(own).value(keyword).ok().flatten();
        let delegate = keyword(Keyword::DelegateTo).filter(python::truthy);
        let delegated = delegate
            .as_ref()
            .map(|name| self.delegate_scope(resolver, host, &python::text(name), layers));
        let delegated = delegated.transpose()?;
        let address = delegate.unwrap_or_else(|| {
            if inventory.is_implicit(host) {
                "127.0.0.1".into()
            } else {
                inventory.name(host).into()
            }
        });

        let (flags, config) = (&runner.options.connection, runner.loader.config());
        let flag = |given: &Option<String>| given.as_ref().map(Value::from);
        let settings: [(&[&str], Option<Value>, &str); 8] = [
            (
                &["ansible_connection"],
                keyword(Keyword::Connection).or(flag(&flags.connection)),
                "DEFAULT_TRANSPORT",
            ),
            (&["ansible_ssh_host", "ansible_host"], Some(address), ""),
            (&["ansible_ssh_port", "ansible_port"], None, "DEFAULT_REMOTE_PORT"),
            (
                &["ansible_ssh_user", "ansible_user"],
                keyword(Keyword::RemoteUser).or(flag(&flags.user)),
                "DEFAULT_REMOTE_USER",
            ),
            (&["ansible_ssh_pass", "ansible_password"], flag(&flags.password), ""),
            (
                &["ansible_ssh_private_key_file", "ansible_private_key_file"],
                flag(&flags.private_key),
                "DEFAULT_PRIVATE_KEY_FILE",
            ),
            (
                &["ansible_ssh_timeout", "ansible_timeout"],
                flags.timeout.map(Value::from),
                "DEFAULT_TIMEOUT",
            ),
            (&["ansible_shell_executable"], None, "DEFAULT_EXECUTABLE"),
        ];
        for (names, given, setting) in settings {
            let missing: Vec<_> =
                names.iter().filter(|name| own.definitions(name).is_empty()).collect();
            if missing.is_empty() {
                continue;
            }
            let target = delegated.as_ref().unwrap_or(own);
            let Ok(defined) =
                names.iter().find_map(|name| target.variable(name).transpose()).transpose()
            else {
                continue;
            };
            if let Some(value) =
                defined.or(given).or_else(|| config.value(setting)).filter(|value| !value.is_null())
            {
                vars.extend(missing.into_iter().map(|name| (*name, &value)));
            }
        }
        Ok(Layer::new(Rank::RoleDefaults, "", vars))
    }
}
