//! `--list` and `--host`, which make kkvars a dynamic inventory for Ansible.

use std::collections::HashSet;
use std::io::Write;
use std::process::ExitCode;

use arcstr::ArcStr;
use foldhash::HashMap;
use kkvars::format::write_json;
use kkvars::inventory::{HostId, Inventory};
use kkvars::store::{Resolved, Scope, Snapshot};
use kkvars::value::Kind;
use kkvars::vault::Keyring;
use kkvars::{Error, ErrorKind, Map, Result, Value};
use parking_lot::Mutex;

use super::output::{self, Format};
use super::sources::SourceArgs;
use super::stream::{self, Warnings};

/// A map with one of these keys is no map to Ansible.
const RESERVED_KEYS: [&str; 3] = ["__ansible_unsafe", "__ansible_vault", "__ansible_type"];

pub fn list(sources: &SourceArgs) -> anyhow::Result<ExitCode> {
    let snapshot = sources.snapshot()?;
    let hosts = sources.narrow(snapshot, snapshot.inventory().hosts().collect())?;
    let mut head = String::from("{");
    for (name, group) in groups(snapshot.inventory(), &hosts) {
        head.push_str("\n  ");
        write_json(&mut head, &name.into(), 1);
        head.push_str(": ");
        write_json(&mut head, &group.into(), 1);
        head.push(',');
    }
    write!(output::stdout(), "{head}\n  \"_meta\": {{\n    \"hostvars\": ")?;
    let exporter = Exporter::new(sources, snapshot);
    let warnings =
        stream::by_host(snapshot, &hosts, Format::Json, 2, |scope| exporter.variables(scope))?;
    output::stdout().write_all(b"\n  }\n}\n")?;
    warnings.print();
    Ok(ExitCode::SUCCESS)
}

pub fn host(sources: &SourceArgs, name: &str) -> anyhow::Result<ExitCode> {
    let snapshot = sources.snapshot()?;
    let (variables, failures) =
        Exporter::new(sources, snapshot).variables(&snapshot.resolver().host(name)?)?;
    output::print(&variables, Format::Json)?;
    let mut warnings = Warnings::default();
    warnings.add(failures);
    warnings.print();
    Ok(ExitCode::SUCCESS)
}

/// Groups have no variables here, since each host has all of its own.
fn groups<'a>(
    inventory: &'a Inventory,
    hosts: &[HostId],
) -> impl Iterator<Item = (&'a ArcStr, Map)> {
    let listed: HashSet<HostId> = hosts.iter().copied().collect();
    inventory.groups().map(move |group| {
        let own = group.own_hosts().iter().filter(|host| listed.contains(host));
        let hosts: Value = own.map(|host| inventory.name(*host)).collect();
        let children: Value = inventory.children(group).map(|child| child.name()).collect();
        (group.name(), Map::from_iter([("hosts", hosts), ("children", children)]))
    })
}

/// Turns values into what Ansible reads back as the same values.
struct Exporter<'a> {
    keyring: &'a Keyring,
    shows_secrets: bool,
    /// Encrypting is slow by design, so each distinct secret is encrypted once.
    sealed: Mutex<HashMap<Value, Value>>,
}

impl<'a> Exporter<'a> {
    fn new(sources: &SourceArgs, snapshot: &'a Snapshot) -> Self {
        Self {
            keyring: snapshot.loader().keyring(),
            shows_secrets: sources.show_secrets,
            sealed: Mutex::default(),
        }
    }

    /// A host's variables without the magic ones. One that fails stays as written, for Ansible to render.
    fn variables(&self, scope: &Scope) -> Result<(Value, Vec<Error>)> {
        let Resolved { mut values, failures, omitted, .. } = scope.variables();
        let own = scope.raw_variables();
        values.retain(|name, _| own.get_key(name).is_some());
        if let Some(failure) = failures.iter().find(|failure| failure.kind() == ErrorKind::Limit) {
            return Err(failure.clone());
        }
        let mut changed = Map::new();
        for (name, value) in values.iter().filter(|(_, value)| !is_ordinary(value)) {
            let place = |error: Error| {
                let definitions = scope.definitions(&name.to_string());
                error
                    .at(definitions.first().map_or(value, |winner| &winner.value).origin())
                    .in_variable(name.to_string())
            };
            let mut is_exact = true;
            changed.insert(
                name,
                self.export(value, &mut is_exact).map_err(|error| scope.explained(place(error)))?,
            );
            if !is_exact {
                let change = "JSON has no dates, bytes or keys other than text, so Ansible gets these as text";
                let warning = place(Error::new(ErrorKind::Unsupported, change))
                    .with_hint("put them in quotes");
                scope.snapshot().loader().warn(warning);
            }
        }
        values.extend(changed.cloned());
        // Without the variable, a task that passes it on would fail.
        values.extend(omitted.iter().map(|name| (name, "{{ omit }}")));
        Ok((values.into(), failures))
    }

    fn export(&self, value: &Value, is_exact: &mut bool) -> Result<Value> {
        let has_secret_key =
            || value.as_map().is_some_and(|map| map.keys().any(Value::holds_secret));
        let is_hidden =
            !self.shows_secrets && value.holds_secret() && (value.is_secret() || has_secret_key());
        match value.kind() {
            Kind::Vault(_) => Ok(value.clone()),
            Kind::Str(_) if is_hidden => self.seal(value),
            Kind::Template(_) if is_hidden => Err(needs_flag(
                "this secret can't be resolved, and Ansible renders no encrypted text",
            )),
            _ if is_hidden => Err(needs_flag(
                "this secret is not text, and Ansible reads every encrypted value as text",
            )),
            Kind::Str(text) if looks_like_template(text) => {
                Ok(Map::from_iter([("__ansible_unsafe", value)]).into())
            }
            Kind::Map(map)
                if let Some(key) = RESERVED_KEYS.iter().find(|key| map.contains(key)) =>
            {
                Err(Error::new(
                    ErrorKind::Unsupported,
                    format!("Ansible would misread a map with the key {key}"),
                ))
            }
            kind => {
                *is_exact &= match kind {
                    Kind::Map(map) => map.keys().all(|key| key.as_written().is_some()),
                    _ => !matches!(kind, Kind::Timestamp(_) | Kind::Bytes(_)),
                };
                value.try_map_children(|child| self.export(child, is_exact))
            }
        }
    }

    fn seal(&self, text: &Value) -> Result<Value> {
        // A secret that is passed on unchanged stays under its own password.
        if let Some(envelope) = self.keyring.envelope_of(text) {
            return Ok(Value::new(Kind::Vault(envelope)));
        }
        if let Some(sealed) = self.sealed.lock().get(text) {
            return Ok(sealed.clone());
        }
        let sealed = self.keyring.seal(text)?;
        Ok(self.sealed.lock().entry(text.clone()).or_insert(sealed).clone())
    }
}

/// Whether it plainly needs no export, as nearly every value doesn't.
fn is_ordinary(value: &Value) -> bool {
    let is_ordinary_key = |key: &Value| key.as_str().is_some_and(|key| !key.starts_with("__"));
    match value.kind() {
        _ if value.holds_secret() => false,
        Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::Float(_) => true,
        Kind::Str(text) => {
            !text.starts_with('#') && memchr::memchr(b'{', text.as_bytes()).is_none()
        }
        Kind::List(items) => items.iter().all(is_ordinary),
        Kind::Map(map) => map.iter().all(|(key, item)| is_ordinary_key(key) && is_ordinary(item)),
        _ => false,
    }
}

fn looks_like_template(text: &ArcStr) -> bool {
    Value::template(text.clone()).is_pending()
}

fn needs_flag(reason: &str) -> Error {
    Error::new(ErrorKind::Refused, reason)
        .with_hint("pass secrets in the clear with --show-secrets")
}
