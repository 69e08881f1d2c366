//! The options of a connection: variables, then keywords, then flags, then Ansible's settings.

use std::cell::RefCell;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::layer::Dialect;
use crate::project::Loader;
use crate::remote::secrets::SecretTexts;
use crate::remote::{ConnectionOptions, Settings, TaskVars};
use crate::template::builtin_name;
use crate::value::{Value, python};

/// The places where an option of a connection, become or shell plugin can be set.
/// In each list, the last name that is set wins.
pub(crate) struct PluginOption<'a> {
    pub vars: &'a [&'a str],
    /// The field of KubeKey's `connector`.
    pub connector: Option<&'a str>,
    pub env: &'a [&'a str],
    /// Keys of `ansible.cfg`, as `section.key`.
    pub ini: &'a [&'a str],
}

impl PluginOption<'_> {
    pub const NOWHERE: Self = Self { vars: &[], connector: None, env: &[], ini: &[] };
}

/// Everything that has a say in one task's connection.
pub(crate) struct ConnectionVars<'a> {
    /// The inventory name of the host to run on.
    pub host: &'a str,
    pub keywords: &'a Settings,
    pub flags: &'a ConnectionOptions,
    pub loader: &'a Loader,
    vars: &'a dyn TaskVars,
    /// The secrets among the variables that have been read, which `ssh` or `sudo` may quote.
    secrets: RefCell<SecretTexts>,
}

impl<'a> ConnectionVars<'a> {
    pub fn new(
        host: &'a str,
        vars: &'a dyn TaskVars,
        keywords: &'a Settings,
        flags: &'a ConnectionOptions,
        loader: &'a Loader,
    ) -> Self {
        Self { host, keywords, flags, loader, vars, secrets: RefCell::default() }
    }

    /// A variable of the host to run on, unless it is null.
    pub fn value(&self, name: &str) -> Result<Option<Value>> {
        let value = self.vars.target_variable(name)?;
        Ok(value.filter(|value| !value.is_null()))
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        let value = self.value(name)?;
        Ok(value.map(|value| self.note_text(&value)))
    }

    /// The text of a value, which is masked in errors from now on if it is a secret.
    pub fn note_text(&self, value: &Value) -> String {
        let text = value.text().into_owned();
        if value.holds_secret() {
            let mut secrets = self.secrets.borrow_mut();
            secrets.add_text(&text);
            // ssh repeats a host's name in lower case.
            secrets.add_text(&text.to_lowercase());
        }
        text
    }

    pub fn mask_secrets(&self, error: Error) -> Error {
        self.secrets.borrow().mask_error(error)
    }

    /// The same for what `ssh` said beside a task's result.
    pub fn mask_text(&self, text: &str) -> String {
        self.secrets.borrow().mask(text)
    }

    /// An option's text, even if it is empty. `given` is what a keyword or a flag says.
    pub fn text_of(
        &self,
        option: &PluginOption<'_>,
        given: Option<&str>,
    ) -> Result<Option<String>> {
        for name in option.vars.iter().rev() {
            if let Some(text) = self.text(name)? {
                return Ok(Some(text));
            }
        }
        if let Some(field) = option.connector
            && let Some(text) = self.connector(field)?
        {
            return Ok(Some(text));
        }
        match given {
            Some(text) => Ok(Some(text.to_owned())),
            None => Ok(self.setting(option)),
        }
    }

    /// Like [`text_of`](Self::text_of), for an option that means nothing when it is empty.
    pub fn option(&self, option: &PluginOption<'_>, given: Option<&str>) -> Result<Option<String>> {
        let text = self.text_of(option, given)?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// An option that is a list, or one text with commas, as `default` is.
    pub fn list(&self, option: &PluginOption<'_>, default: &str) -> Result<Vec<String>> {
        for name in option.vars.iter().rev() {
            if let Some(value) = self.value(name)?
                && let Some(items) = value.as_list()
            {
                return Ok(items.iter().map(|item| self.note_text(item)).collect());
            }
        }
        let text = self.text_of(option, None)?;
        let items = text.as_deref().unwrap_or(default).split(',').map(str::trim);
        Ok(items.filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }

    /// Whether the variable is `omit`, which [`value`](Self::value) passes over.
    pub fn is_omitted(&self, name: &str) -> Result<bool> {
        Ok(self.vars.target_variable(name)?.is_none() && self.vars.target_defines(name))
    }

    /// A boolean option. As in Ansible, a word that is neither true nor false is false.
    pub fn flag(&self, option: &PluginOption<'_>, default: bool) -> Result<bool> {
        Ok(match self.option(option, None)? {
            Some(text) => python::boolean(&text.into()) == Some(true),
            None => default,
        })
    }

    /// The shell that starts modules and runs `shell`'s commands.
    pub fn executable(&self) -> Result<String> {
        const EXECUTABLE: PluginOption = PluginOption {
            vars: &["ansible_executable", "ansible_shell_executable"],
            ..PluginOption::NOWHERE
        };
        let variable = self.option(&EXECUTABLE, None)?;
        Ok(variable.unwrap_or_else(|| self.loader.config().executable.clone()))
    }

    fn setting(&self, option: &PluginOption<'_>) -> Option<String> {
        let config = self.loader.config();
        if let Some(text) = config.setting(option.env, "", "") {
            return Some(text);
        }
        option.ini.iter().rev().find_map(|name| {
            let (section, key) = name.split_once('.')?;
            config.setting(&[], section, key)
        })
    }

    /// A field of KubeKey's `connector`. In Ansible's inventories that is anybody's variable.
    pub fn connector(&self, field: &str) -> Result<Option<String>> {
        if !self.is_kubekey() {
            return Ok(None);
        }
        let Some(connector) = self.value("connector")? else { return Ok(None) };
        match connector.get(field) {
            Some(value) if !value.is_null() && value.as_str() != Some("") => {
                Ok(Some(self.note_text(&value.clone().secret_if(connector.is_secret()))))
            }
            _ => Ok(None),
        }
    }

    pub fn is_kubekey(&self) -> bool {
        self.vars.dialect() == Dialect::KubeKey
    }

    /// Whether the task runs on the controller.
    pub fn is_local(&self) -> Result<bool> {
        const CONNECTION: PluginOption = PluginOption {
            vars: &["ansible_connection"],
            connector: Some("type"),
            ..PluginOption::NOWHERE
        };
        let given = self.keywords.connection.as_deref().or(self.flags.connection.as_deref());
        let name = self.text_of(&CONNECTION, given)?;
        if name.is_none() && self.is_kubekey() && self.connector("host")?.is_none() {
            let controller = rustix::system::uname();
            let is_controller = self.host.as_bytes() == controller.nodename().to_bytes();
            return Ok(self.host == "localhost" || is_controller);
        }
        let name = name.as_deref().unwrap_or(&self.loader.config().transport);
        match builtin_name(name) {
            "local" => Ok(true),
            // A cluster has no shell, so its tasks may ask for the controller's.
            "kubernetes" if self.is_kubekey() && given == Some("local") => Ok(true),
            "ssh" | "smart" => Ok(false),
            "paramiko" | "paramiko_ssh" => refuse_paramiko_settings(self.loader).map(|()| false),
            _ => Err(Error::unsupported(format!(
                "the connection '{name}' isn't supported; ssh and local are"
            ))),
        }
    }
}

/// An option that holds command-line arguments, split as a shell would split it.
pub(super) fn words(name: &str, text: &str) -> Result<Vec<String>> {
    shlex::split(text)
        .ok_or_else(|| Error::invalid(format!("{name} has a quote that isn't closed")))
}

/// An option that holds a whole number.
pub(crate) fn number<T: FromStr>(name: &str, text: Option<String>) -> Result<Option<T>> {
    let Some(text) = text else { return Ok(None) };
    match text.trim().parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => Err(Error::invalid(format!("'{text}' isn't a valid {name}"))),
    }
}

/// OpenSSH stands in for Paramiko, and wouldn't follow these.
fn refuse_paramiko_settings(loader: &Loader) -> Result<()> {
    let config = loader.config();
    for (name, setting, default) in [
        ("host_key_auto_add", &config.paramiko_host_key_auto_add, false),
        ("look_for_keys", &config.paramiko_look_for_keys, true),
    ] {
        if setting.value != default {
            let error = Error::unsupported(format!("Paramiko's setting {name} is not supported"));
            return Err(error.at(setting.origin).with_hint("use the ssh connection and ssh_args"));
        }
    }
    Ok(())
}
