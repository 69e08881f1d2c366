//! What a session is started as, on top of its login.

use std::io;

use super::deadline::Deadline;
use super::escalation::Become;
use super::process::Process;
use super::session::random_word;
use super::terminal::Channel;
use super::vars::{ConnectionVars, PluginOption, words};
use crate::error::{Error, ErrorKind, Result};
use crate::remote::modules::support::shell::Steps;
use crate::remote::modules::support::words::expanded;

pub(super) const PLAIN_SHELL: &str = "/bin/sh";

const REMOTE_TMP: PluginOption = PluginOption {
    vars: &["ansible_remote_tmp"],
    connector: None,
    env: &["ANSIBLE_REMOTE_TEMP", "ANSIBLE_REMOTE_TMP"],
    ini: &["defaults.remote_tmp"],
};
const SYSTEM_TMPDIRS: PluginOption = PluginOption {
    vars: &["ansible_system_tmpdirs"],
    connector: None,
    env: &["ANSIBLE_SYSTEM_TMPDIRS"],
    ini: &["defaults.system_tmpdirs"],
};

/// Tasks with equal logins and accounts share a session.
#[derive(Clone, PartialEq)]
pub(super) struct Account {
    pub escalation: Option<Become>,
    /// The shell that starts every module, as shell text.
    executable: String,
    /// Where the session's folder goes. Empty leaves the choice to the host.
    remote_tmp: String,
    system_tmpdirs: Vec<String>,
}

impl Account {
    pub fn resolve(vars: &ConnectionVars<'_>, login_user: Option<&str>) -> Result<Self> {
        let executable = vars.executable()?;
        words("executable", &executable)?;
        Ok(Self {
            escalation: Become::resolve(vars, login_user)?,
            executable,
            remote_tmp: vars.option(&REMOTE_TMP, None)?.unwrap_or_default(),
            system_tmpdirs: vars.list(&SYSTEM_TMPDIRS, "/var/tmp,/tmp")?,
        })
    }

    /// Whether a program of the user's own starts it. What that reads can't be watched, so it has
    /// to run again for each task.
    pub fn lasts_one_task(&self) -> bool {
        let shells = ["sh", "bash", "dash", "ash", "ksh", "zsh"];
        let program = self.escalation.as_ref().map(Become::program);
        !is_one_of(&self.executable, &shells)
            || program.is_some_and(|program| !is_one_of(program, &["sudo", "su"]))
    }

    /// Replaces the login's shell behind `process` with this account's.
    pub fn enter(
        &self,
        process: &mut Process,
        channel: Channel,
        deadline: Deadline<'_>,
    ) -> Result<()> {
        if let Some(escalation) = &self.escalation {
            return escalation.enter(process, channel, &self.executable, deadline);
        }
        if self.executable == PLAIN_SHELL {
            return Ok(());
        }
        let word = random_word();
        let command = format!("exec {}\n", channel.greeting(&self.executable, &word));
        channel.send(process, &command, deadline)?;
        if process.read_to(&word, &mut io::sink(), deadline).is_ok() {
            return Ok(());
        }
        let said = process.diagnostics();
        let message = format!("the executable {} gave no shell: {said}", self.executable);
        Err(Error::new(ErrorKind::Refused, message))
    }

    /// Shell text that tells `supervisor.sh` where its folder may go.
    pub fn temporary_places(&self) -> String {
        let others: Vec<_> = self.system_tmpdirs.iter().map(|path| expanded(path)).collect();
        let mut steps = Steps::new();
        steps.add(format!("kk_base={}", expanded(&self.remote_tmp)));
        steps.add(format!("set -- {}", others.join(" ")));
        steps.script()
    }
}

/// Whether `command` starts one of the system's own programs of these `names`.
fn is_one_of(command: &str, names: &[&str]) -> bool {
    let program = command.split_whitespace().next().unwrap_or_default();
    let (folder, name) = program.rsplit_once('/').unwrap_or(("/bin", program));
    ["/bin", "/usr/bin", "/usr/local/bin"].contains(&folder) && names.contains(&name)
}
