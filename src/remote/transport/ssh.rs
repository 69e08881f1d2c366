//! The command line of the system's `ssh`.

use std::path::Path;
use std::process::Command;

use super::account::PLAIN_SHELL;
use super::askpass::Credentials;
use super::deadline::unreachable;
use super::terminal::Channel;
use super::vars::{ConnectionVars, PluginOption, number, words};
use crate::error::Result;
use crate::value::python;

pub(super) const ADDRESS: PluginOption = PluginOption {
    vars: &["ansible_host", "ansible_ssh_host"],
    connector: Some("host"),
    ..PluginOption::NOWHERE
};
pub(super) const PORT: PluginOption = PluginOption {
    vars: &["ansible_port", "ansible_ssh_port"],
    connector: Some("port"),
    env: &["ANSIBLE_REMOTE_PORT"],
    ini: &["defaults.remote_port"],
};
const USER: PluginOption = PluginOption {
    vars: &["ansible_user", "ansible_ssh_user"],
    connector: Some("user"),
    env: &["ANSIBLE_REMOTE_USER"],
    ini: &["defaults.remote_user"],
};
const PASSWORD: PluginOption = PluginOption {
    vars: &["ansible_password", "ansible_ssh_pass", "ansible_ssh_password"],
    connector: Some("password"),
    ..PluginOption::NOWHERE
};
const PASSWORD_PROMPT: PluginOption = PluginOption {
    vars: &["ansible_sshpass_prompt"],
    connector: None,
    env: &["ANSIBLE_SSHPASS_PROMPT"],
    ini: &["ssh_connection.sshpass_prompt"],
};
pub(super) const KEY_FILE: PluginOption = PluginOption {
    vars: &["ansible_private_key_file", "ansible_ssh_private_key_file"],
    connector: Some("private_key"),
    ..PluginOption::NOWHERE
};
const KEY: PluginOption = PluginOption {
    vars: &["ansible_private_key", "ansible_ssh_private_key"],
    connector: Some("private_key_content"),
    env: &["ANSIBLE_PRIVATE_KEY"],
    ini: &[],
};
const PASSPHRASE: PluginOption = PluginOption {
    vars: &["ansible_private_key_passphrase", "ansible_ssh_private_key_passphrase"],
    env: &["ANSIBLE_PRIVATE_KEY_PASSPHRASE"],
    ..PluginOption::NOWHERE
};
const PKCS11_PROVIDER: PluginOption = PluginOption {
    vars: &["ansible_ssh_pkcs11_provider"],
    connector: None,
    env: &["ANSIBLE_PKCS11_PROVIDER"],
    ini: &["ssh_connection.pkcs11_provider"],
};
const HOST_KEY_CHECKING: PluginOption = PluginOption {
    vars: &["ansible_host_key_checking", "ansible_ssh_host_key_checking"],
    connector: None,
    env: &["ANSIBLE_HOST_KEY_CHECKING", "ANSIBLE_SSH_HOST_KEY_CHECKING"],
    ini: &["defaults.host_key_checking", "ssh_connection.host_key_checking"],
};
const RETRIES: PluginOption = PluginOption {
    vars: &["ansible_ssh_retries"],
    connector: None,
    env: &["ANSIBLE_SSH_RETRIES"],
    ini: &["connection.retries", "ssh_connection.retries"],
};
pub(super) const EXECUTABLE: PluginOption = PluginOption {
    vars: &["ansible_ssh_executable"],
    connector: None,
    env: &["ANSIBLE_SSH_EXECUTABLE"],
    ini: &["ssh_connection.ssh_executable"],
};
pub(super) const SSH_ARGS: PluginOption = PluginOption {
    vars: &["ansible_ssh_args"],
    connector: None,
    env: &["ANSIBLE_SSH_ARGS"],
    ini: &["ssh_connection.ssh_args"],
};
pub(super) const COMMON_ARGS: PluginOption = PluginOption {
    vars: &["ansible_ssh_common_args"],
    connector: None,
    env: &["ANSIBLE_SSH_COMMON_ARGS"],
    ini: &["ssh_connection.ssh_common_args"],
};
pub(super) const EXTRA_ARGS: PluginOption = PluginOption {
    vars: &["ansible_ssh_extra_args"],
    connector: None,
    env: &["ANSIBLE_SSH_EXTRA_ARGS"],
    ini: &["ssh_connection.ssh_extra_args"],
};

pub(super) const USE_TERMINAL: PluginOption = PluginOption {
    vars: &["ansible_ssh_use_tty"],
    connector: None,
    env: &["ANSIBLE_SSH_USETTY"],
    ini: &["ssh_connection.usetty"],
};

/// How often a silent connection is probed, which soon finds a host that has restarted.
const PROBE_SECONDS: u32 = 3;

/// How long a connection may stay silent, as while a task restarts the network.
const LONGEST_STALL_SECONDS: u32 = 300;

/// How to log in to one host.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Ssh {
    /// The name in the inventory.
    pub host: String,
    pub user: Option<String>,
    /// How often to try again to connect. A task is never sent again.
    pub retries: u32,
    pub program: String,
    pub credentials: Credentials,
    arguments: Vec<String>,
    address: String,
    channel: Channel,
}

impl Ssh {
    pub fn resolve(vars: &ConnectionVars<'_>, timeout_seconds: u32) -> Result<Self> {
        let address = vars.option(&ADDRESS, None)?.unwrap_or_else(|| vars.host.to_owned());
        check_name("host", &address)?;
        let user = user(vars)?;
        let provider = vars.option(&PKCS11_PROVIDER, None)?;
        let credentials = credentials(vars, provider.is_some())?;

        // ssh takes the first value that it is given for an option, so the order is Ansible's.
        let mut arguments = split(vars, "ssh_args", &SSH_ARGS, None)?;
        let mut add = |flag: &str, value: &str| arguments.extend([flag, value].map(str::to_owned));
        if let Some(checking) = vars.option(&HOST_KEY_CHECKING, None)?
            && python::boolean(&checking.into()) == Some(false)
        {
            add("-o", "StrictHostKeyChecking=no");
        }
        let port_keyword = vars.keywords.port.map(|port| port.to_string());
        if let Some(port) = number::<u16>("port", vars.option(&PORT, port_keyword.as_deref())?)? {
            add("-p", &port.to_string());
        }
        if let Some(user) = &user {
            add("-l", user);
        }
        if credentials.key.is_some() {
            // An agent's other keys would use up the tries that the server allows.
            add("-o", "IdentitiesOnly=yes");
        } else if let Some(option) = identity_file(vars)? {
            add("-o", &option);
        }
        if let Some(provider) = &provider {
            add("-I", provider);
        }
        if credentials.password.is_some() {
            add("-o", "NumberOfPasswordPrompts=1");
        } else {
            add("-o", "PasswordAuthentication=no");
            add("-o", "KbdInteractiveAuthentication=no");
        }
        let flags = vars.flags;
        arguments.extend(split(
            vars,
            "ssh_common_args",
            &COMMON_ARGS,
            flags.ssh_common_args.as_deref(),
        )?);
        arguments.extend(split(
            vars,
            "ssh_extra_args",
            &EXTRA_ARGS,
            flags.ssh_extra_args.as_deref(),
        )?);
        arguments.extend(timeout_arguments(timeout_seconds));

        Ok(Self {
            host: vars.host.to_owned(),
            user,
            retries: number("number of retries", vars.option(&RETRIES, None)?)?.unwrap_or(0),
            program: vars.option(&EXECUTABLE, None)?.unwrap_or_else(|| "ssh".to_owned()),
            credentials,
            arguments,
            address,
            channel: Channel::Pipe,
        })
    }

    /// The same login, which fails sooner than ask anything of the person at the terminal.
    pub fn unattended(&self) -> Self {
        let mut ssh = self.clone();
        if !self.credentials.has_answers() {
            ssh.arguments.insert(0, "-oBatchMode=yes".to_owned());
        }
        ssh
    }

    /// The same login, which asks the server for a terminal.
    pub fn with_terminal(&self) -> Self {
        Self { channel: Channel::Terminal, ..self.clone() }
    }

    /// Adds the arguments that start a shell which greets with `word`, on a connection that is
    /// shared through `socket`.
    pub fn add_arguments(&self, command: &mut Command, socket: &Path, word: &str) {
        command.args(["-o", "ControlMaster=auto", "-o", "ControlPersist=no"]);
        command.args(&self.arguments).arg("-S").arg(socket);
        match self.channel {
            Channel::Pipe => command.arg("-T"),
            // Otherwise `~.` in a script would close the connection.
            Channel::Terminal => command.args(["-tt", "-e", "none"]),
        };
        command.args(["--", &self.address, &self.channel.greeting(PLAIN_SHELL, word)]);
    }
}

pub(super) fn user(vars: &ConnectionVars<'_>) -> Result<Option<String>> {
    let given = vars.keywords.remote_user.as_deref().or(vars.flags.user.as_deref());
    match vars.option(&USER, given)? {
        Some(user) => {
            check_name("user", &user)?;
            Ok(Some(user))
        }
        None if vars.is_kubekey() => Ok(Some("root".to_owned())),
        None => Ok(None),
    }
}

/// Ansible has one variable for a login password, a smart card's PIN and a key file's passphrase.
/// Only the first may ever reach a server.
fn credentials(vars: &ConnectionVars<'_>, has_smart_card: bool) -> Result<Credentials> {
    let mut credentials = Credentials {
        key: vars.option(&KEY, None)?,
        passphrase: vars.option(&PASSPHRASE, None)?,
        ..Credentials::default()
    };
    let Some(password) = vars.option(&PASSWORD, vars.flags.password.as_deref())? else {
        return Ok(credentials);
    };
    // Without its first letter, the word matches in either case.
    let prompt = vars.option(&PASSWORD_PROMPT, None)?.unwrap_or_else(|| "assword".to_owned());
    if has_smart_card {
        credentials.pin = Some(password);
    } else if prompt.contains("assphrase") {
        credentials.passphrase.get_or_insert(password);
    } else {
        credentials.password = Some(password);
        credentials.password_prompt = prompt;
    }
    Ok(credentials)
}

fn split(
    vars: &ConnectionVars<'_>,
    name: &str,
    option: &PluginOption<'_>,
    flag: Option<&str>,
) -> Result<Vec<String>> {
    words(name, &vars.option(option, flag)?.unwrap_or_default())
}

/// The `IdentityFile` option, in which ssh itself expands `~user`, `%h` and `${NAME}`.
fn identity_file(vars: &ConnectionVars<'_>) -> Result<Option<String>> {
    let loader = vars.loader;
    let path = match vars.text_of(&KEY_FILE, vars.flags.private_key.as_deref())? {
        Some(given) => loader.expand_home(Path::new(&given)).into_owned(),
        None => loader.config().private_key_file.clone().unwrap_or_default(),
    };
    let mut path = path.to_string_lossy().into_owned();
    if path.is_empty() {
        return Ok(None);
    }
    if !path.starts_with(['/', '~', '$']) && !path.starts_with("%d") {
        path = format!("{}/{path}", loader.root().to_string_lossy().replace('%', "%%"));
    }
    Ok(Some(format!("IdentityFile=\"{}\"", path.replace('\\', r"\\").replace('"', "\\\""))))
}

fn timeout_arguments(seconds: u32) -> [String; 3] {
    [
        format!("-oConnectTimeout={seconds}"),
        format!("-oServerAliveInterval={PROBE_SECONDS}"),
        format!("-oServerAliveCountMax={}", seconds.max(LONGEST_STALL_SECONDS) / PROBE_SECONDS),
    ]
}

/// Refuses a name that ssh could take for an option, or paste into a `ProxyCommand` as code.
fn check_name(what: &str, name: &str) -> Result<()> {
    // A Windows domain's user may hold a space, a dollar sign or a backslash.
    let is_code = |c: char| {
        c.is_control() || "'`\";&<>|(){}".contains(c) || (what == "host" && " $\\".contains(c))
    };
    if name.starts_with('-') || name.contains("@-") || name.contains(is_code) {
        return Err(unreachable(format!("'{name}' isn't a valid {what} name for ssh")));
    }
    Ok(())
}
