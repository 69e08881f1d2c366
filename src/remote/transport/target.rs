//! Where and as whom a task runs: variables, then keywords, then flags, then Ansible's settings.

use std::path::PathBuf;
use std::time::Duration;

use super::escalation::Escalation;
use super::ssh::Ssh;
use crate::error::{Error, Result};
use crate::layer::Dialect;
use crate::project::Loader;
use crate::remote::{ConnectionOptions, Settings, TaskVars, short_name};
use crate::value::{Value, python};

/// Everything that has a say in a task's connection.
#[derive(Clone, Copy)]
pub(crate) struct Lookup<'a> {
    pub host: &'a str,
    pub vars: &'a dyn TaskVars,
    pub settings: &'a Settings,
    pub options: &'a ConnectionOptions,
    pub loader: &'a Loader,
}

impl Lookup<'_> {
    /// The last of the target's variables `names` that is set.
    pub fn value(&self, names: &[&str]) -> Result<Option<Value>> {
        for name in names.iter().rev() {
            if let Some(value) = self.vars.target_variable(name)?.filter(|value| !value.is_null()) {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    pub fn text(&self, names: &[&str]) -> Result<Option<String>> {
        Ok(self.value(names)?.map(|value| python::text(&value).into_owned()))
    }

    /// A plugin's setting: the last of `env`, else the last of `keys` (`section.key`) in `ansible.cfg`.
    pub fn setting(&self, env: &[&str], keys: &[&str]) -> Option<String> {
        let config = self.loader.config();
        let mut keys = keys.iter().rev().filter_map(|key| key.split_once('.'));
        config
            .setting(env, "", "")
            .or_else(|| keys.find_map(|(section, key)| config.setting(&[], section, key)))
    }

    /// A field of KubeKey's `connector`. In Ansible's inventories that is anybody's variable.
    pub fn connector(&self, field: &str) -> Result<Option<String>> {
        let connector = if self.is_kubekey() { self.value(&["connector"])? } else { None };
        let value = connector
            .as_ref()
            .and_then(|connector| connector.get(field))
            .filter(|value| !value.is_null());
        Ok(value.map(|value| python::text(value).into_owned()).filter(|text| !text.is_empty()))
    }

    pub fn is_kubekey(&self) -> bool {
        self.vars.dialect() == Dialect::KubeKey
    }

    /// Whether the task runs on the controller.
    pub fn is_local(&self) -> Result<bool> {
        let name = self.text(&["ansible_connection"])?.or(self.connector("type")?);
        let name = name.or(self.settings.connection.clone()).or(self.options.connection.clone());
        if name.is_none() && self.is_kubekey() && self.connector("host")?.is_none() {
            return Ok(self.host == "localhost"
                || self.host.as_bytes() == rustix::system::uname().nodename().to_bytes());
        }
        match name
            .or(self.loader.config().text("DEFAULT_TRANSPORT"))
            .as_deref()
            .map_or("ssh", short_name)
        {
            "local" => Ok(true),
            "ssh" | "smart" | "paramiko" | "paramiko_ssh" => Ok(false),
            other => Err(Error::unsupported(format!(
                "the connection '{other}' isn't supported; ssh and local are"
            ))),
        }
    }
}

/// A setting that holds command-line arguments, split as a shell would split it.
pub(super) fn words(name: &str, text: &str) -> Result<Vec<String>> {
    shlex::split(text)
        .ok_or_else(|| Error::invalid(format!("{name} has a quote that isn't closed")))
}

/// A setting that holds a whole number.
pub(super) fn number<T: std::str::FromStr>(name: &str, text: Option<String>) -> Result<Option<T>> {
    let parse = |text: String| {
        text.trim().parse().map_err(|_| Error::invalid(format!("'{text}' isn't a valid {name}")))
    };
    text.map(parse).transpose()
}

/// One way in. Tasks with equal logins share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Login {
    Local { folder: PathBuf },
    Ssh(Ssh),
}

pub(crate) struct Target {
    pub(super) login: Login,
    pub(super) escalation: Option<Escalation>,
    pub(super) timeout: Duration,
    /// Where the session's folder goes. Empty leaves the choice to the host.
    pub(super) remote_tmp: String,
}

impl Target {
    pub fn resolve(lookup: &Lookup<'_>) -> Result<Self> {
        let timeout = lookup.text(&["ansible_timeout", "ansible_ssh_timeout"])?;
        let timeout =
            timeout.or(lookup.options.timeout.map(|seconds| seconds.to_string())).or_else(|| {
                lookup.setting(
                    &["ANSIBLE_TIMEOUT", "ANSIBLE_SSH_TIMEOUT"],
                    &["defaults.timeout", "ssh_connection.timeout"],
                )
            });
        let timeout: u32 =
            number("connection timeout", timeout)?.filter(|seconds| *seconds > 0).unwrap_or(10);
        let (login, user) = if lookup.is_local()? {
            let folder =
                lookup.loader.absolute(lookup.text(&["playbook_dir"])?.unwrap_or_default());
            let user = if rustix::process::geteuid().is_root() {
                Some("root".into())
            } else {
                lookup.loader.env("USER")?
            };
            (Login::Local { folder }, user)
        } else {
            let ssh = Ssh::resolve(lookup, timeout)?;
            let user = ssh.user.clone();
            (Login::Ssh(ssh), user)
        };
        let remote_tmp = lookup.text(&["ansible_remote_tmp"])?;
        Ok(Self {
            login,
            escalation: Escalation::resolve(lookup, user.as_deref())?,
            timeout: Duration::from_secs(timeout.into()),
            remote_tmp: remote_tmp
                .or_else(|| {
                    lookup.setting(
                        &["ANSIBLE_REMOTE_TEMP", "ANSIBLE_REMOTE_TMP"],
                        &["defaults.remote_tmp"],
                    )
                })
                .unwrap_or_default(),
        })
    }
}
