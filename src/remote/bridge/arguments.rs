//! The internal arguments, which tell a module how it is run.

use super::markers::Style;
use crate::error::Result;
use crate::project::Loader;
use crate::remote::request::Request;
use crate::remote::transport::PluginOption;
use crate::value::{Map, Value};

const NO_TARGET_SYSLOG: PluginOption = PluginOption {
    vars: &["ansible_no_target_syslog"],
    connector: None,
    env: &["ANSIBLE_NO_TARGET_SYSLOG"],
    ini: &["defaults.no_target_syslog"],
};
const TARGET_LOG_INFO: PluginOption = PluginOption {
    vars: &["ansible_target_log_info"],
    connector: None,
    env: &["ANSIBLE_TARGET_LOG_INFO"],
    ini: &["defaults.target_log_info"],
};
const INJECT_INVOCATION: PluginOption = PluginOption {
    vars: &["ansible_inject_invocation"],
    connector: None,
    env: &["ANSIBLE_INJECT_INVOCATION"],
    ini: &["defaults.inject_invocation"],
};
const SYSLOG_FACILITY: PluginOption = PluginOption {
    vars: &["ansible_syslog_facility"],
    connector: None,
    env: &["ANSIBLE_SYSLOG_FACILITY"],
    ini: &["defaults.syslog_facility"],
};
const SPECIAL_FILESYSTEMS: PluginOption = PluginOption {
    env: &["ANSIBLE_SELINUX_SPECIAL_FS"],
    ini: &["selinux.special_context_filesystems"],
    ..PluginOption::NOWHERE
};
const STRING_CONVERSION: PluginOption = PluginOption {
    env: &["ANSIBLE_STRING_CONVERSION_ACTION"],
    ini: &["defaults.string_conversion_action"],
    ..PluginOption::NOWHERE
};
const DEBUG: PluginOption =
    PluginOption { env: &["ANSIBLE_DEBUG"], ini: &["defaults.debug"], ..PluginOption::NOWHERE };

/// The release of ansible-core whose protocol is spoken: the one that modules import from.
pub(super) struct Protocol<'a> {
    version: &'a str,
    /// The 19 of 2.19.
    minor: u32,
}

impl<'a> Protocol<'a> {
    pub fn of(loader: &'a Loader) -> Result<Self> {
        let version = loader.ansible_install()?.map_or("2.19.15", |install| &install.version);
        let minor = version.split('.').nth(1).and_then(|minor| minor.parse().ok());
        Ok(Self { version, minor: minor.unwrap_or(u32::MAX) })
    }

    /// Whether failures and notices are records, from which the controller words the messages.
    pub fn has_error_records(&self) -> bool {
        self.minor >= 19
    }

    /// Whether the fields that the controller has a use of its own for are taken out of a result.
    pub fn reserves_fields(&self) -> bool {
        self.minor < 21
    }

    /// Whether a result says if the module's output could be read.
    pub fn tells_if_parsed(&self) -> bool {
        self.minor >= 22
    }

    /// The task's arguments with the internal ones. A module refuses any that its release lacks.
    pub fn arguments(&self, request: &Request<'_>, style: Style) -> Result<Map> {
        let (settings, vars) = (request.call.settings, request.shell.vars);
        // A module writes its arguments to the host's log unless it is told not to.
        let no_log = settings.no_log
            || vars.flag(&NO_TARGET_SYSLOG, false)?
            || request.call.args.values().any(Value::holds_secret);
        let facility = vars.option(&SYSLOG_FACILITY, None)?;
        let filesystems = vars.list(&SPECIAL_FILESYSTEMS, "fuse,nfs,vboxsf,ramfs,9p,vfat")?;
        // A module that is stopped can't remove its own temporary files, so they go in the
        // session's folder. A Python module makes a folder of its own there.
        let (tmpdir, remote_tmp) = if style == Style::Python {
            (None, "$KKVARS_TMP".to_owned())
        } else {
            let folder = request.shell.folder()?;
            (Some(format!("{folder}/")), folder)
        };

        let mut arguments = request.call.args.clone();
        let mut add =
            |name: &str, value: Value| arguments.insert(format!("_ansible_{name}"), value);
        add("check_mode", settings.check.into());
        add("no_log", no_log.into());
        add("debug", vars.flag(&DEBUG, false)?.into());
        add("diff", settings.diff.into());
        add("verbosity", settings.verbosity.into());
        add("version", self.version.into());
        add("module_name", request.call.module.into());
        add("syslog_facility", facility.as_deref().unwrap_or("LOG_USER").into());
        add("selinux_special_fs", filesystems.iter().collect());
        add("socket", Value::NULL);
        add("shell_executable", vars.executable()?.into());
        add("keep_remote_files", false.into());
        add("tmpdir", tmpdir.into());
        add("remote_tmp", remote_tmp.into());
        if self.minor >= 17 {
            add("ignore_unknown_opts", settings.ignores_unknown_options.into());
            add("target_log_info", vars.option(&TARGET_LOG_INFO, None)?.into());
        }
        if self.minor >= 19 {
            add("tracebacks_for", Vec::<Value>::new().into());
        } else {
            let action = vars.option(&STRING_CONVERSION, None)?;
            add("string_conversion_action", action.as_deref().unwrap_or("warn").into());
        }
        if self.minor >= 21 {
            add("inject_invocation", vars.flag(&INJECT_INVOCATION, false)?.into());
        }
        Ok(arguments)
    }
}
