//! The `config` lookup. What kkvars has no setting for is asked of Ansible's own.

use super::options::Options;
use crate::error::{Error, PluginKind, Result};
use crate::passwords::is_password_name;
use crate::python::{Args, string};
use crate::template::plugins::PythonPlugin;
use crate::template::{Runtime, builtin_name};
use crate::value::{Kind, Value};

/// A plugin's setting that kkvars knows. Later variables and environment variables win.
struct PluginSetting {
    /// The plugin's type and name, and the setting's name.
    name: [&'static str; 3],
    variables: &'static [&'static str],
    env: &'static [&'static str],
    /// The section and the key in `ansible.cfg`.
    key: [&'static str; 2],
    default: Option<&'static str>,
}

const PLUGIN_SETTINGS: &[PluginSetting] = &[
    PluginSetting {
        name: ["shell", "sh", "remote_tmp"],
        variables: &["ansible_remote_tmp"],
        env: &["ANSIBLE_REMOTE_TEMP", "ANSIBLE_REMOTE_TMP"],
        key: ["defaults", "remote_tmp"],
        default: Some("~/.ansible/tmp"),
    },
    PluginSetting {
        name: ["connection", "ssh", "remote_user"],
        variables: &["ansible_user", "ansible_ssh_user"],
        env: &["ANSIBLE_REMOTE_USER"],
        key: ["defaults", "remote_user"],
        default: None,
    },
    PluginSetting {
        name: ["connection", "ssh", "port"],
        variables: &["ansible_port", "ansible_ssh_port"],
        env: &["ANSIBLE_REMOTE_PORT"],
        key: ["defaults", "remote_port"],
        default: None,
    },
    PluginSetting {
        name: ["connection", "ssh", "ssh_args"],
        variables: &["ansible_ssh_args"],
        env: &["ANSIBLE_SSH_ARGS"],
        key: ["ssh_connection", "ssh_args"],
        default: Some("-C -o ControlMaster=auto -o ControlPersist=60s"),
    },
];

pub(super) fn config(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let options = Options::of(args);
    let on_missing = options.text_or("on_missing", "error");
    if !matches!(on_missing.as_str(), "error" | "warn" | "skip") {
        return Err(Error::template("on_missing is 'error', 'warn' or 'skip'"));
    }
    let shows_origin = options.flag("show_origin", false);
    let plugin = match (options.text("plugin_type"), options.text("plugin_name")) {
        (None, None) => None,
        (Some(kind), Some(plugin)) => Some((kind, plugin)),
        _ => return Err(Error::template("plugin_type and plugin_name go together")),
    };
    let mut results = Vec::new();
    for term in args.positional {
        let name = string(term)?;
        let known = match &plugin {
            Some(_) if shows_origin => None,
            Some((kind, plugin)) => plugin_setting(runtime, [kind, builtin_name(plugin), name])?,
            None => runtime.loader().setting_named(name)?,
        };
        match known {
            Some(value) if shows_origin => {
                let origin = origin_of(&value);
                results.push(Value::tuple([value, origin.into()]));
            }
            Some(value) => results.push(value),
            None if has_ansible(runtime)? => results.extend(ask_ansible(runtime, term, args)?),
            None if plugin.is_none() && on_missing != "error" => {
                // Even under `skip`, since Ansible may have it.
                runtime.loader().warn(unknown(term));
            }
            None => return Err(unknown(term)),
        }
    }
    Ok(results)
}

fn unknown(term: &Value) -> Error {
    Error::unsupported(format!("kkvars knows no setting {}, and can't ask Ansible", term.shown()))
}

fn has_ansible(runtime: &Runtime) -> Result<bool> {
    let loader = runtime.loader();
    Ok(!loader.permissions().untrusted && loader.ansible_install()?.is_some())
}

fn ask_ansible(runtime: &Runtime, term: &Value, args: Args) -> Result<Vec<Value>> {
    let name = "ansible.builtin.config".into();
    let lookup = PythonPlugin { kind: PluginKind::Lookup, name, file: None };
    let args = Args { positional: std::slice::from_ref(term), ..args };
    let answer = runtime.call_python(&lookup, None, args)?;
    answer.defined()?;
    // It may come from the environment or from ansible.cfg, where nothing has marked it.
    let is_password = is_password_name(&format!("ansible_{}", term.text().to_lowercase()));
    let is_secret = is_password || answer.is_secret();
    Ok(answer.children().map(|value| value.clone().secret_if(is_secret)).collect())
}

fn origin_of(setting: &Value) -> String {
    let Some(source) = setting.origin().source().name() else { return "default".to_owned() };
    let source = source.to_string_lossy();
    match source.strip_prefix('$') {
        Some(variable) => format!("env: {variable}"),
        None => source.into_owned(),
    }
}

fn plugin_setting(runtime: &Runtime, name: [&str; 3]) -> Result<Option<Value>> {
    let Some(setting) = PLUGIN_SETTINGS.iter().find(|setting| setting.name == name) else {
        return Ok(None);
    };
    // An untrusted project gets the refusal, not a value that ignores the environment.
    for variable in setting.env {
        runtime.loader().env(variable)?;
    }
    let mut variables = setting.variables.iter().rev().map(|name| runtime.variable(name));
    let value = match variables.find(|value| !matches!(value.kind(), Kind::Failed(_) | Kind::Null))
    {
        Some(value) => value,
        None => {
            let [section, key] = setting.key;
            let configured = runtime.loader().config().setting(setting.env, section, key);
            configured.as_deref().or(setting.default).into()
        }
    };
    if let [_, _, "port"] = name
        && let Some(text) = value.as_str()
        && let Ok(port) = text.parse::<i64>()
    {
        return Ok(Some(Value::from(port).secret_if(value.is_secret())));
    }
    Ok(Some(value))
}
