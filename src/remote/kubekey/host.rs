//! Reaching a host as its `connector` says.

use std::net::IpAddr;

use super::{Job, output_file};
use crate::error::{Error, Result};
use crate::remote::transport::{ConnectionVars, Deadline, ScriptKind, Shell};
use crate::remote::{Settings, quote};
use crate::value::Value;

/// A shell as root, in the environment that KubeKey gives its commands.
pub(super) struct Host<'a> {
    pub shell: &'a Shell<'a>,
    pub is_local: bool,
    preamble: String,
}

impl Host<'_> {
    /// `commands`, after those that set the environment up.
    pub fn script(&self, commands: &str) -> String {
        format!("{}\n{commands}", self.preamble)
    }
}

/// Root needs no `sudo`, but playbooks read what it would have set.
const SUDO_BY_ROOT: &str = "export SUDO_USER=root SUDO_UID=0 SUDO_GID=0";

/// Does `work` on the job's host, which is connected to when it is first used.
pub(super) fn with_host<T>(
    job: &Job,
    kind: ScriptKind,
    work: impl FnOnce(&Host) -> Result<T>,
) -> Result<T> {
    let connector = job.call.vars.target_variable("connector")?.unwrap_or_default();
    let field = |name| connector.get(name).and_then(Value::as_str).unwrap_or_default();
    let is_cluster = field("type") == "kubernetes";
    let mut settings = Settings {
        escalate: Some(!is_cluster),
        become_flags: Some("-E -S -n".to_owned()),
        ..job.call.settings.clone()
    };
    let is_undecided = field("type").is_empty() && job.pool.options.connection.is_none();
    if is_cluster || (is_undecided && is_controller(job.call.host, field("host"))?) {
        settings.connection = Some("local".to_owned());
    }

    let vars =
        ConnectionVars::new(job.call.host, job.call.vars, &settings, &job.pool.options, job.loader);
    let is_local = vars.is_local()?;
    let preamble = if is_cluster {
        enter_cluster(job, field("kubeconfig"))?
    } else if is_local {
        let sudo = if rustix::process::geteuid().is_root() { SUDO_BY_ROOT } else { "" };
        format!("cd {} || exit\n{sudo}", quote(&job.loader.root().to_string_lossy()))
    } else {
        format!("export TERM=dumb LANG=C.UTF-8\n[ -n \"$SUDO_USER\" ] || {SUDO_BY_ROOT}")
    };
    let shell =
        Shell::new(&job.pool.sessions, &vars, Deadline::when_cancelled(&job.pool.cancelled));
    shell.script_kind.set(kind);
    work(&Host { shell: &shell, is_local, preamble }).map_err(|error| vars.mask_secrets(error))
}

fn is_controller(name: &str, address: &str) -> Result<bool> {
    if name == "localhost" || name.as_bytes() == rustix::system::uname().nodename().to_bytes() {
        return Ok(true);
    }
    let address = if address.is_empty() { name } else { address };
    let Ok(address) = address.parse::<IpAddr>() else { return Ok(false) };
    let interfaces = if_addrs::get_if_addrs().map_err(|cause| {
        super::failure(format!("the controller's addresses can't be listed: {cause}"))
    })?;
    Ok(interfaces.iter().any(|interface| interface.ip() == address))
}

/// A `kubernetes` connector's commands run on the controller, in a folder with its kubeconfig.
fn enter_cluster(job: &Job, kubeconfig: &str) -> Result<String> {
    if kubeconfig.is_empty() && job.call.host == "localhost" {
        return Ok(format!("cd {} || exit", quote(&job.loader.root().to_string_lossy())));
    }
    if kubeconfig.is_empty() {
        return Err(Error::invalid("a kubernetes connector needs a 'kubeconfig'"));
    }
    let folder = job.work_dir()?.join("kubernetes").join(file_name(job.call.host)?);
    output_file::write(job.loader, folder.join(".kube/config"), 0o600, kubeconfig.as_bytes())?;
    let folder = quote(&folder.to_string_lossy());
    Ok(format!("cd {folder} || exit\nexport KUBECONFIG={folder}/.kube/config"))
}

/// A host's name, if a file can have it.
pub(super) fn file_name(host: &str) -> Result<&str> {
    if host.contains('/') || host == ".." {
        return Err(Error::invalid(format!("no file can be named after the host '{host}'")));
    }
    Ok(host)
}
