//! How a task reaches its host, in the words of Ansible's connection and become plugins.

use super::escalation::Become;
use super::ssh;
use super::vars::{ConnectionVars, number};
use crate::error::Result;
use crate::value::{Map, Value};

/// It holds no password, and connects to nothing.
pub(crate) fn describe(vars: &ConnectionVars<'_>) -> Result<Map> {
    let flags = vars.flags;
    let port = vars.keywords.port.map(|port| port.to_string());
    let port: Option<u16> = number("port", vars.option(&ssh::PORT, port.as_deref())?)?;
    let address = vars.option(&ssh::ADDRESS, None)?.unwrap_or_else(|| vars.host.to_owned());
    let mut options = Map::from_iter([
        ("host", Value::from(address)),
        ("port", port.map(i64::from).into()),
        ("remote_user", ssh::user(vars)?.into()),
    ]);
    for (name, option, flag) in [
        ("private_key_file", ssh::KEY_FILE, &flags.private_key),
        ("ssh_executable", ssh::EXECUTABLE, &None),
        ("ssh_args", ssh::SSH_ARGS, &None),
        ("ssh_common_args", ssh::COMMON_ARGS, &flags.ssh_common_args),
        ("ssh_extra_args", ssh::EXTRA_ARGS, &flags.ssh_extra_args),
    ] {
        options.insert(name, vars.option(&option, flag.as_deref())?);
    }
    let escalation = Become::resolve(vars, None)?.map(|escalation| {
        Map::from_iter([("become_method", escalation.method()), ("become_user", &escalation.user)])
    });
    Ok(Map::from_iter([
        ("transport", Value::from(if vars.is_local()? { "local" } else { "ssh" })),
        ("options", options.into()),
        ("become", escalation.into()),
    ]))
}
