//! Programs that print an inventory as JSON: the user's scripts, and `ansible-inventory` for other plugins.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use indexmap::IndexSet;

use super::Reader;
use super::edit::{name_of, wrong_type};
use crate::error::{Error, ErrorKind, Result};
use crate::format;
use crate::inventory::tree::HostId;
use crate::layer::Dialect;
use crate::value::{Map, Source, Value};

impl Reader<'_> {
    pub(super) fn read_script(&mut self, path: &Path) -> Result<()> {
        let loader = self.loader;
        let script = |arguments: &[&str]| {
            loader.command(path).map(|mut command| {
                command.args(arguments);
                command
            })
        };
        let (listing, complaints) = self.run(script(&["--list"])?, "the inventory script", path)?;
        if !complaints.is_empty() {
            loader.warn(
                Error::invalid(format!("the inventory script says: {complaints}"))
                    .at(Source::named(path).line(0)),
            );
        }
        let hosts = self.read_listing(&listing)?;
        if listing.get("_meta").is_none() {
            for host in hosts {
                let name = self.tree.host(host).name.clone();
                let (vars, _) = self.run(
                    script(&["--host", &name])?,
                    "the inventory script, given --host,",
                    path,
                )?;
                if !vars.is_null() {
                    self.set_listed_vars(host, &vars)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn read_through_ansible(&mut self, path: &Path, plugin: &Value) -> Result<()> {
        let listing = self.loader.command("ansible-inventory").and_then(|mut command| {
            command.args(["--list", "--export", "--inventory"]).arg(path);
            // kkvars reads group_vars and host_vars itself, at their own ranks.
            command
                .env("ANSIBLE_VARS_ENABLED", "")
                .env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true");
            command.envs(self.loader.config().file().map(|file| ("ANSIBLE_CONFIG", file)));
            self.run(command, "ansible-inventory", path)
        });
        let context =
            format!("kkvars reads the inventory plugin '{plugin}' only through ansible-inventory");
        let (listing, _) = listing.map_err(|error| error.context(context).at(plugin.origin()))?;
        self.read_listing(&listing).map(drop)
    }

    /// What the program prints, and what it says on stderr.
    fn run(&self, mut command: Command, program: &str, path: &Path) -> Result<(Value, String)> {
        let failure = |what: String| Error::new(ErrorKind::Io, format!("{program} {what}"));
        let output = command
            .stdin(Stdio::null())
            .output()
            .map_err(|cause| failure(format!("can't start: {cause}")))?;
        let complaints = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        if !output.status.success() {
            return Err(failure(format!("failed ({}): {complaints}", output.status)));
        }
        let text = str::from_utf8(&output.stdout)
            .map_err(|_| failure("printed text that is not UTF-8".into()))?;
        if text.trim().is_empty() {
            return Ok((Value::NULL, complaints));
        }
        // Its lines are not the lines of the file.
        let source = Source::named(format!("{} (output)", path.display()));
        let printed = format::parse_json(text, source, self.loader.limits());
        Ok((
            printed.map_err(|error| error.context(format!("{program} printed invalid JSON")))?,
            complaints,
        ))
    }

    /// Returns the hosts that it lists.
    fn read_listing(&mut self, listing: &Value) -> Result<IndexSet<HostId>> {
        self.use_dialect(Dialect::Ansible)?;
        let groups = listing
            .as_map()
            .ok_or_else(|| wrong_type(listing, "what --list prints", "a JSON object"))?;
        let mut hosts = IndexSet::new();
        for (name, body) in groups.iter().filter(|(name, _)| name.as_str() != Some("_meta")) {
            self.read_listed_group(name, body, &mut hosts)?;
        }
        if let Some(meta) = groups.get("_meta") {
            let hostvars = meta.get("hostvars").and_then(Value::as_map);
            let hostvars = hostvars.ok_or_else(|| {
                Error::invalid("'_meta' needs a map 'hostvars'").at(meta.origin())
            })?;
            for &host in &hosts {
                if let Some(vars) = hostvars.get(&self.tree.host(host).name) {
                    self.set_listed_vars(host, vars)?;
                }
            }
        }
        Ok(hosts)
    }

    fn read_listed_group(
        &mut self,
        name: &Value,
        body: &Value,
        hosts: &mut IndexSet<HostId>,
    ) -> Result<()> {
        let group = self.add_group(name_of(name, "group")?, name.origin())?;
        let sections = ["hosts", "vars", "children"].map(|key| body.get(key));
        let itself = Value::from(vec![name.clone()]);
        let [listed, vars, children] = match sections {
            _ if body.as_map().is_none() => [Some(body), None, None],
            // An old form: one host, in a group of its own name.
            [None, None, None] => [Some(&itself), Some(body), None],
            _ => sections,
        };
        let wrong = |value, key: &str, expected| {
            wrong_type(value, &format!("'{key}' of the group '{name}'"), expected)
        };
        if let Some(listed) = listed {
            for host in listed.as_list().ok_or_else(|| wrong(listed, "hosts", "a list"))? {
                hosts.insert(self.add_host(name_of(host, "host")?, group, None, host.origin())?);
            }
        }
        if let Some(vars) = vars {
            self.set_group_vars(
                group,
                vars.as_shared_map().ok_or_else(|| wrong(vars, "vars", "a map"))?.clone(),
            )?;
        }
        if let Some(children) = children {
            for child in children.as_list().ok_or_else(|| wrong(children, "children", "a list"))? {
                let id = self.add_group(name_of(child, "group")?, child.origin())?;
                self.tree.link(group, id, child.origin());
            }
        }
        Ok(())
    }

    fn set_listed_vars(&mut self, host: HostId, vars: &Value) -> Result<()> {
        let wrong =
            || wrong_type(vars, "a host's variables", "a map").for_host(&self.tree.host(host).name);
        let map: &Arc<Map> = vars.as_shared_map().ok_or_else(wrong)?;
        self.set_host_vars(host, map, vars.origin())
    }
}
