//! The `config` lookup.

use super::options::Options;
use crate::error::{Error, ErrorKind, Result};
use crate::template::Runtime;
use crate::template::plugins::Args;
use crate::template::python::string;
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
    let mut results = Vec::new();
    for term in args.positional {
        let name = string(term)?;
        // A setting can hold any environment variable, since `ansible.cfg` expands them in paths.
        if runtime.loader().permissions().untrusted && runtime.loader().config().is_set(name) {
            return Err(Error::new(
                ErrorKind::Refused,
                format!("--untrusted does not read the setting {name}"),
            ));
        }
        match (options.text("plugin_type"), options.text("plugin_name")) {
            (None, None) => match runtime.loader().config().value(name) {
                Some(value) if shows_origin => {
                    results.push(Value::tuple([value.clone(), origin_of(&value).into()]))
                }
                Some(value) => results.push(value),
                None => {
                    let missing = Error::template(format!("kkvars knows no setting {term}"));
                    if on_missing == "error" {
                        return Err(missing);
                    }
                    // Even under `skip`, since Ansible has settings that kkvars doesn't.
                    runtime.loader().warn(missing);
                }
            },
            (Some(_), Some(_)) if shows_origin => {
                return Err(Error::unsupported(
                    "kkvars can't show the origin of a plugin's setting",
                ));
            }
            (Some(kind), Some(plugin)) => {
                results.push(plugin_setting(
                    runtime,
                    [&kind, plugin.trim_start_matches("ansible.builtin."), name],
                )?);
            }
            _ => return Err(Error::template("plugin_type and plugin_name go together")),
        }
    }
    Ok(results)
}

fn origin_of(setting: &Value) -> String {
    let Some(source) = setting.origin().source().name() else { return "default".to_owned() };
    let source = source.to_string_lossy();
    source
        .strip_prefix('$')
        .map_or_else(|| source.to_string(), |variable| format!("env: {variable}"))
}

fn plugin_setting(runtime: &Runtime, name: [&str; 3]) -> Result<Value> {
    let Some(setting) = PLUGIN_SETTINGS.iter().find(|setting| setting.name == name) else {
        let [kind, plugin, name] = name;
        return Err(Error::unsupported(format!(
            "kkvars does not know the setting '{name}' of the {kind} plugin {plugin}"
        )));
    };
    for variable in setting.env {
        runtime.loader().env(variable)?;
    }
    let mut variables = setting.variables.iter().rev().map(|name| runtime.variable(name));
    let configured = runtime.loader().config().setting(setting.env, setting.key[0], setting.key[1]);
    let value = variables
        .find(|value| !matches!(value.kind(), Kind::Failed(_) | Kind::Null))
        .unwrap_or_else(|| configured.as_deref().or(setting.default).into());
    let port =
        value.as_str().filter(|_| name[2] == "port").and_then(|text| text.parse::<i64>().ok());
    Ok(port.map_or(value.clone(), |port| Value::from(port).secret_if(value.is_secret())))
}
