//! KubeKey's `Inventory` and `Config`.

use std::path::Path;
use std::sync::Arc;

use super::Reader;
use super::edit::{name_of, quotable, wrong_type};
use crate::error::{Error, Result};
use crate::format;
use crate::inventory::tree::{ALL, Given, GroupId, HostId, UNGROUPED};
use crate::layer::{Dialect, Layer, Rank};
use crate::project::Loader;
use crate::value::{Kind, Map, Source, Value};

const LOCALHOST: &str = "localhost";
/// The keys of the `spec`, and of each group.
const SECTIONS: [&str; 3] = ["hosts", "groups", "vars"];

/// The variables of a KubeKey `kind: Config`, as plain data.
pub(crate) fn load_kubekey_config(path: impl AsRef<Path>, loader: &Loader) -> Result<Arc<Map>> {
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
pub(crate) fn kind(document: &Value) -> Option<&str> {
    let kind = document.get("kind")?.as_str()?;
    let group = document.get("apiVersion").and_then(|version| version.as_str()?.split('/').next());
    // KubeKey doesn't check `apiVersion`, and no Ansible group is a line of text.
    if group == Some("kubekey.kubesphere.io") || ["Inventory", "Config"].contains(&kind) {
        Some(kind)
    } else {
        None
    }
}

fn load(path: &Path, loader: &Loader) -> Result<Value> {
    let contents = loader.read_text(path)?;
    let source = Source::named(path);
    let document = match format::parse_yaml_with_text_keys(
        &contents.data,
        source,
        loader.limits(),
        go_scalar,
        as_text,
    ) {
        Ok(document) => document.into_plain(),
        // Only a hint can quote the text, and rewording drops it.
        Err(error) if contents.secret => return Err(error.clone().reworded(error.message())),
        Err(error) => return Err(error),
    };
    Ok(if contents.secret { document.with_secret_leaves() } else { document })
}

/// An unquoted scalar as KubeKey gets it: through Go's YAML 1.1 reader, and then through JSON.
fn go_scalar(text: &str) -> Value {
    match text {
        "y" | "Y" => true.into(),
        "n" | "N" => false.into(),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            format::go_number(text).unwrap_or_else(|| text.into())
        }
        _ => format::plain_scalar(text).unwrap_or_else(|_| text.into()),
    }
}

fn as_text(scalar: &Value) -> Value {
    match scalar.kind() {
        Kind::Bool(flag) => Value::from(flag.to_string()).at(scalar.origin()),
        Kind::Int(_) | Kind::Float(_) => Value::from(scalar.text()).at(scalar.origin()),
        _ => scalar.clone(),
    }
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
    let Some(value) = parent.get(key) else { return Ok(&[]) };
    match value.as_list() {
        Some(names) => Ok(names),
        None if value.is_null() => Ok(&[]),
        None => Err(wrong_type(value, &format!("'{key}' of a KubeKey group"), "a list of names")),
    }
}

fn group_layer(owner: &str, vars: Arc<Map>) -> Option<Layer> {
    if vars.is_empty() { None } else { Some(Layer::new(Rank::InventoryGroup, owner, vars)) }
}

/// The controller's first global unicast address of each family, or else empty text.
fn controller_addresses(loader: &Loader) -> Map {
    let mut addresses = Map::from_iter([("internal_ipv4", ""), ("internal_ipv6", "")]);
    if loader.permissions().untrusted {
        return addresses;
    }
    // As in KubeKey, a controller that can't list its addresses has none.
    for interface in if_addrs::get_if_addrs().unwrap_or_default().iter().rev() {
        if !interface.is_loopback() && !interface.is_link_local() {
            let name = if interface.ip().is_ipv4() { "internal_ipv4" } else { "internal_ipv6" };
            addresses.insert(name, interface.ip().to_string());
        }
    }
    addresses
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
        self.warn_of_other_keys(&spec);
        self.tree.common.extend(group_layer("all", map_in(&spec, "vars")?));
        for (name, vars) in map_in(&spec, "hosts")?.iter() {
            let name = name_of(name, "host")?;
            let host = self.tree.find_host(name).unwrap_or_else(|| self.tree.push_host(name, None));
            let vars = as_vars(vars, &format!("the variables of the host '{name}'"))?;
            let host = self.tree.host_mut(host);
            host.implicit = false;
            if !vars.is_empty() {
                host.add_vars(vars);
            }
        }
        // A group may list one that comes after it, so all are declared first.
        let groups = map_in(&spec, "groups")?;
        let mut bodies = Vec::new();
        for (name, body) in groups.iter() {
            bodies.push((self.tree.add_group(name_of(name, "group")?), body));
        }
        for (group, body) in bodies {
            self.read_kubekey_group(group, body)?;
        }
        Ok(())
    }

    fn read_kubekey_group(&mut self, group: GroupId, body: &Value) -> Result<()> {
        let name = self.tree.groups[group].name.clone();
        as_vars(body, &format!("the group '{name}'"))?;
        self.warn_of_other_keys(body);
        let layer = group_layer(&name, map_in(body, "vars")?);
        if group != UNGROUPED {
            self.tree.groups[group].layers.extend(layer.clone());
        }
        for listed in list_in(body, "hosts")? {
            let host = match name_of(&as_text(listed), "host")? {
                LOCALHOST => Some(self.kubekey_localhost()),
                host => self.tree.find_host(host),
            };
            let Some(host) = host else {
                let missing = listed.shown();
                let message =
                    format!("the group '{name}' lists '{missing}', which spec.hosts lacks");
                let known = self.tree.hosts.iter().map(|host| &host.name);
                return Err(Error::invalid(message)
                    .at(listed.origin())
                    .suggesting(&missing, known));
            };
            self.tree.host_mut(host).is_listed = true;
            // `groups.ungrouped` stays the hosts that no group lists, and they don't get its `vars`.
            if group != UNGROUPED {
                self.tree.join(host, group);
            } else if let Some(layer) = &layer {
                self.tree.host_mut(host).add(Given::Vars(layer.clone()));
            }
        }
        if group == UNGROUPED {
            return Ok(());
        }
        for child in list_in(body, "groups")? {
            if let Some(id) = self.tree.find_group(name_of(&as_text(child), "group")?) {
                self.tree.link(group, id, child.origin());
            }
        }
        Ok(())
    }

    fn warn_of_other_keys(&self, map: &Value) {
        let Some(map) = map.as_map() else { return };
        for key in map.keys() {
            if !SECTIONS.contains(&&*key.text()) {
                let name = quotable(key);
                let known = SECTIONS.join(", ");
                let warning =
                    Error::invalid(format!("'{name}' is skipped: KubeKey reads only {known}"));
                self.loader.warn(warning.at(key.origin()).suggesting(&name, SECTIONS));
            }
        }
    }

    fn kubekey_localhost(&mut self) -> HostId {
        if let Some(host) = self.tree.find_host(LOCALHOST) {
            return host;
        }
        let host = self.tree.push_host(LOCALHOST, None);
        self.tree.host_mut(host).implicit = true;
        host
    }

    /// `all` holds every host and `localhost`, unless the inventory has a group of that name.
    pub(super) fn finish_kubekey(&mut self) {
        let localhost = self.kubekey_localhost();
        let addresses = Layer::new(Rank::Remote, LOCALHOST, controller_addresses(self.loader));
        self.tree.host_mut(localhost).add(Given::Vars(addresses));
        let all = &self.tree.groups[ALL];
        if all.hosts.is_empty() && all.children.is_empty() {
            self.tree.groups[ALL].hosts = self.tree.host_ids().collect();
        }
    }
}
