//! The command line of the system's `ssh`.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::target::{Lookup, number, words};
use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::value::python;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Ssh {
    /// The name in the inventory.
    pub host: String,
    pub user: Option<String>,
    /// How often to try again to connect. A task is never sent again.
    pub retries: u32,
    program: String,
    arguments: Vec<String>,
    address: String,
    password: Option<String>,
    key: Option<String>,
    passphrase: Option<String>,
}

impl Ssh {
    pub fn resolve(lookup: &Lookup<'_>, timeout: u32) -> Result<Self> {
        let (settings, options) = (lookup.settings, lookup.options);
        // The variable, else the connector's field, else the keyword or flag, else the setting.
        let find = |names: &[&str],
                    field: &str,
                    given: Option<String>,
                    env: &[&str],
                    keys: &[&str]|
         -> Result<_> {
            let found = lookup.text(names)?.or(lookup.connector(field)?).or(given);
            Ok(found.or_else(|| lookup.setting(env, keys)).filter(|text| !text.is_empty()))
        };
        let plain = |name: &str, key: &str, given: &Option<String>| {
            find(
                &[name],
                "",
                given.clone(),
                &[&name.to_uppercase()],
                &[&format!("ssh_connection.{key}")],
            )
        };
        let split = |name: &str, given| {
            words(name, &plain(&format!("ansible_{name}"), name, given)?.unwrap_or_default())
        };

        let address = find(&["ansible_host", "ansible_ssh_host"], "host", None, &[], &[])?;
        let address = address.unwrap_or_else(|| lookup.host.to_owned());
        let user = settings.remote_user.clone().or(options.user.clone());
        let user = find(
            &["ansible_user", "ansible_ssh_user"],
            "user",
            user,
            &["ANSIBLE_REMOTE_USER"],
            &["defaults.remote_user"],
        )?
        .or_else(|| lookup.is_kubekey().then(|| "root".to_owned()));
        check_name("host", &address)?;
        user.iter().try_for_each(|user| check_name("user", user))?;
        let port = settings.port.map(|port| port.to_string());
        let port = find(
            &["ansible_port", "ansible_ssh_port"],
            "port",
            port,
            &["ANSIBLE_REMOTE_PORT"],
            &["defaults.remote_port"],
        )?;
        let password = ["ansible_password", "ansible_ssh_pass", "ansible_ssh_password"];
        let password = find(&password, "password", options.password.clone(), &[], &[])?;
        let key_file = find(
            &["ansible_private_key_file", "ansible_ssh_private_key_file"],
            "private_key",
            options.private_key.clone(),
            &["ANSIBLE_PRIVATE_KEY_FILE"],
            &["defaults.private_key_file"],
        )?;
        let key = ["ansible_private_key", "ansible_ssh_private_key"];
        let passphrase = ["ansible_private_key_passphrase", "ansible_ssh_private_key_passphrase"];
        let checking = find(
            &["ansible_host_key_checking", "ansible_ssh_host_key_checking"],
            "",
            None,
            &["ANSIBLE_HOST_KEY_CHECKING", "ANSIBLE_SSH_HOST_KEY_CHECKING"],
            &["defaults.host_key_checking", "ssh_connection.host_key_checking"],
        )?;
        let retries = ["connection.retries", "ssh_connection.retries"];
        let retries = find(&["ansible_ssh_retries"], "", None, &["ANSIBLE_SSH_RETRIES"], &retries)?;

        // ssh takes the first value that it is given for an option.
        let mut arguments = split("ssh_args", &None)?;
        let mut add =
            |flag: &str, value: &str| arguments.extend([flag.to_owned(), value.to_owned()]);
        if checking.is_some_and(|text| python::boolean(&text.into()) == Some(false)) {
            add("-o", "StrictHostKeyChecking=no");
        }
        number::<u16>("port", port)?.inspect(|port| add("-p", &port.to_string()));
        user.as_ref().inspect(|user| add("-l", user));
        key_file.inspect(|file| add("-i", &lookup.loader.absolute(file).to_string_lossy()));
        find(
            &["ansible_ssh_pkcs11_provider"],
            "",
            None,
            &["ANSIBLE_PKCS11_PROVIDER"],
            &["ssh_connection.pkcs11_provider"],
        )?
        .inspect(|provider| add("-I", provider));
        if password.is_some() {
            add("-o", "NumberOfPasswordPrompts=1");
        } else {
            add("-o", "PasswordAuthentication=no");
            add("-o", "KbdInteractiveAuthentication=no");
        }
        arguments.extend(split("ssh_common_args", &options.ssh_common_args)?);
        arguments.extend(split("ssh_extra_args", &options.ssh_extra_args)?);
        // A silent host is given up one interval after the last unanswered probe.
        let interval = (timeout / 3).max(1);
        let probes = (timeout / interval).saturating_sub(1).max(1);
        for (option, value) in [
            ("ConnectTimeout", timeout),
            ("ServerAliveInterval", interval),
            ("ServerAliveCountMax", probes),
        ] {
            arguments.push(format!("-o{option}={value}"));
        }
        Ok(Self {
            host: lookup.host.to_owned(),
            user,
            retries: number("number of retries", retries)?.unwrap_or(0),
            program: plain("ansible_ssh_executable", "ssh_executable", &None)?
                .unwrap_or_else(|| "ssh".to_owned()),
            arguments,
            address,
            password,
            key: find(&key, "private_key_content", None, &["ANSIBLE_PRIVATE_KEY"], &[])?,
            passphrase: find(&passphrase, "", None, &["ANSIBLE_PRIVATE_KEY_PASSPHRASE"], &[])?,
        })
    }

    pub fn has_secrets(&self) -> bool {
        self.password.is_some() || self.key.is_some() || self.passphrase.is_some()
    }

    /// The command that runs `remote`, sharing a connection through `socket`.
    ///
    /// `secrets` is a private folder, which the caller removes as soon as the login is over.
    pub fn command(
        &self,
        loader: &Loader,
        socket: &Path,
        secrets: Option<&Path>,
        remote: &str,
    ) -> Result<Command> {
        let mut command = loader.command(&self.program)?;
        command.args(["-o", "ControlMaster=auto", "-o", "ControlPersist=no"]);
        if let Some(folder) = secrets {
            if let Some(key) = &self.key {
                command.arg("-i").arg(write_private(folder, "key", key.trim_end())?);
            }
            for (name, secret) in [("password", &self.password), ("passphrase", &self.passphrase)] {
                if let Some(secret) = secret {
                    write_private(folder, name, secret)?;
                    command.env("SSH_ASKPASS_REQUIRE", "force").env("KKVARS_SECRETS", folder);
                    command.env("SSH_ASKPASS", askpass(socket));
                }
            }
        }
        command.args(&self.arguments).arg("-S").arg(socket).args([
            "-T",
            "--",
            &self.address,
            remote,
        ]);
        Ok(command)
    }
}

/// Writes the program that answers ssh's questions into the folder for sockets.
pub(super) fn install_askpass(folder: &Path) -> Result<()> {
    write_private(folder, ASKPASS, include_str!("askpass.sh")).map(drop)
}

const ASKPASS: &str = "askpass";

fn askpass(socket: &Path) -> PathBuf {
    socket.with_file_name(ASKPASS)
}

fn write_private(folder: &Path, name: &str, text: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    let file = OpenOptions::new().write(true).create_new(true).mode(0o700).open(&path);
    file.and_then(|mut file| writeln!(file, "{text}")).map_err(|cause| Error::io(&path, cause))?;
    Ok(path)
}

/// Refuses a name that ssh could take for an option, or paste into a `ProxyCommand` as code.
fn check_name(what: &str, name: &str) -> Result<()> {
    let is_code = |c: char| {
        c.is_control() || "'`\";&<>|(){}".contains(c) || (what == "host" && " $\\".contains(c))
    };
    if name.starts_with('-') || name.contains("@-") || name.contains(is_code) {
        return Err(Error::new(
            ErrorKind::Unreachable,
            format!("'{name}' isn't a valid {what} name for ssh"),
        ));
    }
    Ok(())
}
