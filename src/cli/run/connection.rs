//! The flags that say how to reach hosts.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use kkvars::loader::settings::Config;
use kkvars::run::ConnectionOptions;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// How to reach hosts: ssh or local
    #[arg(long, value_name = "KIND")]
    connection: Option<String>,
    /// The user to log in as
    #[arg(short, long)]
    user: Option<String>,
    /// The key to log in with
    #[arg(long, value_name = "FILE", alias = "key-file")]
    private_key: Option<String>,
    /// How long to wait for a host
    #[arg(short = 'T', long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// More arguments for ssh
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    ssh_common_args: Option<String>,
    /// More arguments for ssh, after those
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    ssh_extra_args: Option<String>,
    /// Accepted for Ansible's sake: files travel over the ssh session
    #[arg(long, alias = "sftp-extra-args", hide = true, allow_hyphen_values = true)]
    scp_extra_args: Vec<String>,
    /// Ask for the login password
    #[arg(short = 'k', long)]
    ask_pass: bool,
    /// A file or script that gives the login password
    #[arg(long, value_name = "FILE", alias = "conn-pass-file", conflicts_with = "ask_pass")]
    connection_password_file: Option<PathBuf>,
    /// Run tasks as another user
    #[arg(short = 'b', long = "become")]
    escalate: bool,
    /// That user [default: root]
    #[arg(long, value_name = "USER")]
    become_user: Option<String>,
    /// sudo or su [default: sudo]
    #[arg(long, value_name = "METHOD")]
    become_method: Option<String>,
    /// Ask for the password of sudo or su
    #[arg(short = 'K', long)]
    ask_become_pass: bool,
    /// A file or script that gives that password
    #[arg(
        long,
        value_name = "FILE",
        alias = "become-pass-file",
        conflicts_with = "ask_become_pass"
    )]
    become_password_file: Option<PathBuf>,
}

impl ConnectionArgs {
    /// Asks for, or reads, any passwords that the flags or `config` call for.
    pub fn options(&self, config: &Config) -> anyhow::Result<ConnectionOptions> {
        let mut options = ConnectionOptions::default();
        options.connection.clone_from(&self.connection);
        options.user.clone_from(&self.user);
        options.private_key.clone_from(&self.private_key);
        options.timeout = self.timeout;
        options.ssh_common_args.clone_from(&self.ssh_common_args);
        options.ssh_extra_args.clone_from(&self.ssh_extra_args);
        options.escalate = self.escalate;
        options.become_user.clone_from(&self.become_user);
        options.become_method.clone_from(&self.become_method);

        options.password = password(
            self.ask_pass || config.ask_pass,
            "SSH password: ",
            self.connection_password_file.as_ref().or(config.connection_password_file.as_ref()),
        )?;
        options.become_password = password(
            self.ask_become_pass || config.become_ask_pass,
            "BECOME password: ",
            self.become_password_file.as_ref().or(config.become_password_file.as_ref()),
        )?;
        // As in Ansible, an empty answer means the login password.
        if options.become_password.as_deref() == Some("") {
            options.become_password.clone_from(&options.password);
        }
        Ok(options)
    }
}

fn password(asks: bool, prompt: &str, file: Option<&PathBuf>) -> anyhow::Result<Option<String>> {
    if asks {
        let typed =
            rpassword::prompt_password(prompt).context("the password can't be asked for")?;
        return Ok(Some(typed));
    }
    match file {
        Some(file) => Ok(Some(read_password(file).with_context(|| file.display().to_string())?)),
        None => Ok(None),
    }
}

/// `file` is `-` for standard input, a plain file, or a script that prints the password.
fn read_password(file: &Path) -> anyhow::Result<String> {
    let text = if file == Path::new("-") {
        std::io::read_to_string(std::io::stdin())?
    } else if file.metadata()?.permissions().mode() & 0o111 == 0 {
        std::fs::read_to_string(file)?
    } else {
        let output = Command::new(std::path::absolute(file)?)
            .stdin(Stdio::inherit())
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "the password script failed with {}", output.status);
        String::from_utf8(output.stdout)?
    };
    let password = text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']);
    ensure!(!password.is_empty(), "the password is empty");
    Ok(password.to_owned())
}

/// With a thread for each of many hosts, huge pages are mostly empty and triple the memory. Local
/// commands inherit the setting, so a small run leaves it alone.
pub fn spare_memory(forks: usize) {
    if forks > 32 {
        #[cfg(target_os = "linux")]
        let _older_kernel = rustix::thread::disable_transparent_huge_pages(true);
    }
}
