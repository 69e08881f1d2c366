//! Where and as whom a task runs.

use std::path::PathBuf;
use std::time::Duration;

use super::account::Account;
use super::ssh::Ssh;
use super::vars::{ConnectionVars, PluginOption, number};
use crate::error::Result;

const TIMEOUT: PluginOption = PluginOption {
    vars: &["ansible_timeout", "ansible_ssh_timeout"],
    connector: None,
    env: &["ANSIBLE_TIMEOUT", "ANSIBLE_SSH_TIMEOUT"],
    ini: &["defaults.timeout", "ssh_connection.timeout"],
};

const DEFAULT_TIMEOUT_SECONDS: u32 = 10;

/// One way in. Tasks with equal logins share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Login {
    Local { folder: PathBuf },
    Ssh(Box<Ssh>),
}

pub(super) struct Target {
    pub login: Login,
    pub account: Account,
    pub timeout: Duration,
}

impl Target {
    pub fn resolve(vars: &ConnectionVars<'_>) -> Result<Self> {
        let flag = vars.flags.timeout.map(|seconds| seconds.to_string());
        let seconds = match number("connection timeout", vars.text_of(&TIMEOUT, flag.as_deref())?)?
        {
            None | Some(0) => DEFAULT_TIMEOUT_SECONDS,
            Some(seconds) => seconds,
        };
        let login = if vars.is_local()? {
            let playbook_dir = vars.text("playbook_dir")?.unwrap_or_default();
            Login::Local { folder: vars.loader.absolute(playbook_dir) }
        } else {
            Login::Ssh(Box::new(Ssh::resolve(vars, seconds)?))
        };
        let user = match &login {
            Login::Ssh(ssh) => ssh.user.clone(),
            Login::Local { .. } if rustix::process::geteuid().is_root() => Some("root".to_owned()),
            Login::Local { .. } => vars.loader.env("USER")?,
        };
        Ok(Self {
            login,
            account: Account::resolve(vars, user.as_deref())?,
            timeout: Duration::from_secs(seconds.into()),
        })
    }

    /// Whether a login, `sudo` or `su` makes its shells. The others only inherit from kkvars.
    pub fn can_go_out_of_date(&self) -> bool {
        matches!(self.login, Login::Ssh(_)) || self.account.escalation.is_some()
    }
}
