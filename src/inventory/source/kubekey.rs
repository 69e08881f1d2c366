//! KubeKey's `Inventory` and `Config`.

use std::path::Path;
use std::sync::Arc;

use super::Reader;
use super::edit::{name_of, wrong_type};
use crate::error::{Error, Result};
use crate::format;
use crate::inventory::tree::{ALL, Given, GroupId, HostId};
use crate::layer::{Dialect, Layer, Rank};
use crate::project::Loader;
use crate::value::{Kind, Map, Source, Value, python};

const LOCALHOST: &str = "localhost";

/// The variables of a KubeKey `kind: Config`, as plain data.
pub fn load_kubekey_config(path: impl AsRef<Path>, loader: &Loader) -> Result<Arc<Map>> {
    let path = loader.absolute(path);
    let whole = Source::named(&path).line(0);
    let document = load(&path, loader)?;
    if document.get("kind").is_some_and(|kind| kind.as_str() != Some("Config"))
        || document.get("spec").is_none()
    {
        return Err(Error::invalid("expected a KubeKey document with 'kind: Config' and a 'spec'")
            .at(whole));
    }
    map_in(&document, "spec").map_err(|error| error.at(whole))
}

/// The `kind` of a KubeKey document.
pub(super) fn kind(document: &Value) -> Option<&str> {
    let group = document.get("apiVersion")?.as_str()?.split('/').next()?;
    document.get("kind")?.as_str().filter(|_| group == "kubekey.kubesphere.io")
}

fn load(path: &Path, loader: &Loader) -> Result<Value> {
    let contents = loader.read_text(path)?;
    let document =
        format::parse_yaml_typed(&contents.data, Source::named(path), loader.limits(), go_scalar);
    let document = document.map_err(|error| {
        if contents.secret { error.clone().reworded(error.message()) } else { error }
    })?;
    let document = with_text_keys(&document).into_plain();
    Ok(if contents.secret { document.with_secret_leaves() } else { document })
}

/// An unquoted scalar as KubeKey gets it: through Go's YAML 1.1 reader, and then through JSON.
fn go_scalar(text: &str) -> Value {
    match text {
        "y" | "Y" => true.into(),
        "n" | "N" => false.into(),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            go_number(&text.replace('_', "").to_ascii_lowercase()).unwrap_or_else(|| text.into())
        }
        _ => format::plain_scalar(text).unwrap_or_else(|_| text.into()),
    }
}

fn go_number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (if unsigned.starts_with('0') { 8 } else { 10 }, unsigned),
    };
    if let Some(size) = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
    {
        return Some(if text.starts_with('-') { -i128::from(size) } else { size.into() }.into());
    }
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    // JSON writes 2.0 as 2.
    Some(if number.fract() == 0.0 && number.abs() < 1e15 {
        (number as i64).into()
    } else {
        number.into()
    })
}

fn as_text(scalar: &Value) -> Value {
    match scalar.kind() {
        Kind::Bool(flag) => Value::from(flag.to_string()).at(scalar.origin()),
        Kind::Int(_) | Kind::Float(_) => Value::from(python::text(scalar)).at(scalar.origin()),
        _ => scalar.clone(),
    }
}

fn with_text_keys(value: &Value) -> Value {
    let Some(map) = value.as_map() else { return value.map_children(with_text_keys) };
    Value::from(map.iter().map(|(key, item)| (as_text(key), with_text_keys(item))).collect::<Map>())
        .at(value.origin())
}

fn as_vars(value: &Value, what: &str) -> Result<Arc<Map>> {
    match value.kind() {
        Kind::Null => Ok(Arc::default()),
        Kind::Map(map) => Ok(map.clone()),
        _ => Err(wrong_type(value, what, "a map")),
    }
}

fn map_in(parent: &Value, key: &str) -> Result<Arc<Map>> {
    as_vars(parent.get(key).unwrap_or(&Value::NULL), &format!("'{key}'"))
}

fn list_in<'v>(parent: &'v Value, key: &str) -> Result<&'v [Value]> {
    let wrong =
        |value| wrong_type(value, &format!("'{key}' of a KubeKey group"), "a list of names");
    parent
        .get(key)
        .filter(|value| !value.is_null())
        .map_or(Ok(&[]), |value| value.as_list().ok_or_else(|| wrong(value)))
}

fn layer(rank: Rank, owner: &str, vars: Arc<Map>) -> Option<Layer> {
    (!vars.is_empty()).then(|| Layer::new(rank, owner, vars))
}

impl Reader<'_> {
    pub(super) fn read_kubekey_file(&mut self, path: &Path) -> Result<()> {
        self.read_kubekey(&load(path, self.loader)?)
    }

    pub(super) fn read_kubekey(&mut self, document: &Value) -> Result<()> {
        if let Some(other) = kind(document).filter(|kind| *kind != "Inventory") {
            let hint = if other == "Config" {
                "pass it with --config"
            } else {
                "kkvars reads KubeKey 4's documents"
            };
            return Err(Error::invalid(format!("this is a KubeKey {other}, not an Inventory"))
                .with_hint(hint));
        }
        self.use_dialect(Dialect::KubeKey)?;
        let spec = Value::from(map_in(&document.clone().into_plain(), "spec")?);
        self.warn_of_other_keys(&spec, ["hosts", "groups", "vars"]);
        self.tree.common.extend(layer(Rank::InventoryGroup, "all", map_in(&spec, "vars")?));
        for (name, vars) in map_in(&spec, "hosts")?.iter() {
            let name = name_of(name, "host")?;
            let host = self.tree.find_host(name).unwrap_or_else(|| self.tree.push_host(name, None));
            let vars = as_vars(vars, &format!("the variables of the host '{name}'"))?;
            let host = self.tree.host_mut(host);
            host.implicit = false;
            layer(Rank::InventoryHost, name, vars)
                .into_iter()
                .for_each(|layer| host.add(Given::Vars(layer)));
        }
        let groups = map_in(&spec, "groups")?;
        let ids = groups.keys().map(|name| Ok(self.tree.add_group(name_of(name, "group")?)));
        let ids: Vec<GroupId> = ids.collect::<Result<_>>()?;
        ids.into_iter()
            .zip(groups.values())
            .try_for_each(|(group, body)| self.read_kubekey_group(group, body))
    }

    fn read_kubekey_group(&mut self, group: GroupId, body: &Value) -> Result<()> {
        let name = self.tree.groups[group].name.clone();
        as_vars(body, &format!("the group '{name}'"))?;
        self.warn_of_other_keys(body, ["hosts", "groups", "vars"]);
        self.tree.groups[group].layers.extend(layer(
            Rank::InventoryGroup,
            &name,
            map_in(body, "vars")?,
        ));
        for listed in list_in(body, "hosts")? {
            let host = match name_of(&as_text(listed), "host")? {
                LOCALHOST => Some(self.kubekey_localhost()),
                host => self.tree.find_host(host),
            };
            match host {
                Some(host) => self.tree.join(host, group),
                None => {
                    let error = Error::invalid(format!(
                        "the group '{name}' lists '{listed}', which spec.hosts lacks"
                    ));
                    let known = self.tree.hosts.iter().map(|host| &host.name);
                    return Err(error.at(listed.origin()).suggesting(&listed.to_string(), known));
                }
            }
        }
        for child in list_in(body, "groups")? {
            if let Some(id) = self.tree.find_group(name_of(&as_text(child), "group")?) {
                self.tree.link(group, id, child.origin());
            }
        }
        Ok(())
    }

    fn warn_of_other_keys(&self, map: &Value, known: [&str; 3]) {
        let keys = map.as_map().into_iter().flat_map(Map::keys);
        for key in keys.filter(|key| !key.as_str().is_some_and(|key| known.contains(&key))) {
            let warning = Error::invalid(format!(
                "'{key}' is skipped: KubeKey reads only {}",
                known.join(", ")
            ));
            self.loader.warn(warning.at(key.origin()).suggesting(&key.to_string(), known));
        }
    }

    fn kubekey_localhost(&mut self) -> HostId {
        self.tree.find_host(LOCALHOST).unwrap_or_else(|| {
            let host = self.tree.push_host(LOCALHOST, None);
            self.tree.host_mut(host).implicit = true;
            host
        })
    }

    /// `all` holds every host and `localhost`, unless the inventory has a group of that name.
    pub(super) fn finish_kubekey(&mut self) {
        self.kubekey_localhost();
        let all = &self.tree.groups[ALL];
        if all.hosts.is_empty() && all.children.is_empty() {
            self.tree.groups[ALL].hosts = self.tree.host_ids().collect();
        }
    }
}
