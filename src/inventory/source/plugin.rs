//! Sources that an inventory plugin reads in Python.

use std::path::Path;

use super::{Reader, is_program};
use crate::error::{Error, Result};
use crate::layer::Layer;
use crate::passwords::may_hold_password;
use crate::project::sidecar::{Request, no_calls, written_at};
use crate::value::{Map, Source, Value, python};

/// The plugins whose work kkvars does itself.
const NATIVE: [&str; 8] =
    ["advanced_host_list", "auto", "constructed", "host_list", "ini", "script", "toml", "yaml"];

impl Reader<'_> {
    /// Offers a file to the plugins of `enable_plugins` in their order.
    pub(super) fn read_with_enabled_plugins(&mut self, path: &Path) -> Result<()> {
        let enabled: Vec<_> = self.enabled_plugins().map(str::to_owned).collect();
        if enabled.iter().all(|name| NATIVE.contains(&name.as_str())) {
            return self.read_in_its_format(path);
        }
        let mut first_failure = None;
        for name in &enabled {
            if !NATIVE.contains(&name.as_str()) {
                if self.offer_to_plugin(path, name)? {
                    return Ok(());
                }
            } else if first_failure.is_none() && self.is_for_native(path, name)? {
                match self.read_in_its_format(path) {
                    Ok(()) => return Ok(()),
                    Err(error) => first_failure = Some(error),
                }
            }
        }
        Err(first_failure.unwrap_or_else(super::not_enabled))
    }

    fn is_for_native(&self, path: &Path, plugin: &str) -> Result<bool> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let extensions = &self.loader.config().yaml_valid_extensions;
        let is_yaml = extension.is_empty() || extensions.contains(&format!(".{extension}"));
        Ok(match plugin {
            "script" => is_program(path, self.loader)?,
            "auto" | "constructed" => {
                is_yaml && self.loader.load(path).is_ok_and(|file| file.get("plugin").is_some())
            }
            "yaml" => is_yaml,
            "toml" => extension == "toml",
            "ini" => extension != "toml",
            _ => false,
        })
    }

    /// For a file whose key `plugin` names its reader.
    pub(super) fn read_with_named_plugin(&mut self, path: &Path, plugin: &Value) -> Result<()> {
        match self.offer_to_plugin(path, &plugin.text()) {
            Ok(true) => Ok(()),
            Ok(false) => {
                let message =
                    format!("the inventory plugin '{}' refuses this file", plugin.shown());
                let error = Error::invalid(message).at(plugin.origin());
                Err(error.with_hint("most take only files whose names end in their own"))
            }
            Err(error) => Err(error.at(plugin.origin())),
        }
    }

    /// Whether the plugin took the file.
    fn offer_to_plugin(&mut self, path: &Path, name: &str) -> Result<bool> {
        let subject = format!("the inventory plugin '{name}'");
        // A plugin's options may be templates, whose lookups Ansible would run.
        self.loader.permit_run(path).map_err(|error| error.context(&subject))?;
        let request = Request::new("inventory.read_source", &subject)
            .with("name", name)
            .with("source", &*self.loader.on_disk(path))
            .with("folder", &*self.loader.on_disk(self.playbook_dir))
            .with("extra_vars", self.extra_vars.clone())
            .with("earlier", self.read_so_far())
            .for_plugin(name)
            .slow();
        let (answer, opened_vault) = self.loader.remembered((name, path), (), || {
            (self.loader.ask_python(&request, &no_calls), request.opened_vault())
        });
        let answer = answer.map_err(|error| {
            if opened_vault || may_hold_password(error.message()) {
                error.reworded(format!("{subject} failed; the details may hold a secret"))
            } else {
                error
            }
        })?;
        let Some(listing) = answer.get("listing") else { return Ok(false) };
        let read_secret_extra_vars = answer.get("read_extra_vars").is_some_and(python::truthy)
            && self.extra_vars.values().any(Value::holds_secret);
        let mut listing = written_at(listing, Source::named(path).line(0));
        if opened_vault || read_secret_extra_vars {
            listing = with_secret_variables(&listing);
        }
        self.read_listing(&self.loader.limits().admit(listing)?)?;
        Ok(true)
    }

    /// The hosts and groups of earlier sources, which a plugin may build on.
    fn read_so_far(&self) -> Map {
        let tree = &self.tree;
        let mut hosts = Map::new();
        for host in tree.host_ids().map(|id| tree.host(id)) {
            hosts.insert(&host.name, public_vars(host.layers()));
        }
        let mut groups = Map::new();
        for group in &tree.groups {
            let described: [(_, Value); 3] = [
                ("hosts", group.hosts.iter().map(|id| &tree.host(*id).name).collect()),
                ("children", group.children.iter().map(|id| &tree.groups[*id].name).collect()),
                ("vars", public_vars(group.layers.iter()).into()),
            ];
            groups.insert(&group.name, Map::from_iter(described));
        }
        Map::from_iter([("hosts", hosts), ("groups", groups)])
    }
}

/// A secret stays out of Python, or else all that the plugin sets would have to be one.
fn public_vars<'l>(layers: impl Iterator<Item = &'l Layer>) -> Map {
    let mut vars: Map = layers.flat_map(|layer| layer.vars.cloned()).collect();
    for value in vars.values_mut().filter(|value| value.holds_secret()) {
        let message = "an inventory plugin can't read a secret of an earlier source";
        *value = Value::failed(Error::unsupported(message));
    }
    vars
}

/// The names of hosts and groups stay public.
fn with_secret_variables(listing: &Value) -> Value {
    listing.map_children(|section| {
        let mut hidden = Map::new();
        for (key, value) in section.as_map().into_iter().flat_map(Map::iter) {
            match key.as_str() {
                Some("vars" | "hostvars") => hidden.insert(key, value.with_secret_leaves()),
                _ => hidden.insert(key, value),
            };
        }
        hidden.into()
    })
}
