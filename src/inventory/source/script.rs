//! The user's scripts, which print an inventory as JSON.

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
use crate::passwords::may_hold_password;
use crate::value::{Map, Source, Value};

/// What a program printed.
#[derive(Clone)]
struct Answer {
    json: Value,
    stderr: String,
}

impl Reader<'_> {
    pub(super) fn read_script(&mut self, path: &Path) -> Result<()> {
        let mut command = self.loader.command(path)?;
        let listing = self.run(command.arg("--list"), "the inventory script", path)?;
        if !listing.stderr.is_empty() {
            let message = format!("the inventory script says: {}", listing.stderr);
            self.loader.warn(Error::invalid(message).at(Source::named(path).line(0)));
        }
        let hosts = self.read_listing(&listing.json)?;
        if listing.json.get("_meta").is_some() {
            return Ok(());
        }
        for host in hosts {
            let mut command = self.loader.command(path)?;
            command.args(["--host", &self.tree.host(host).name]);
            let vars = self.run(&mut command, "the inventory script, given --host,", path)?.json;
            if !vars.is_null() {
                self.set_listed_vars(host, &vars)?;
            }
        }
        Ok(())
    }

    fn run(&self, command: &mut Command, program: &str, path: &Path) -> Result<Answer> {
        let arguments: Vec<_> = command.get_args().map(ToOwned::to_owned).collect();
        self.loader.remembered((path, arguments), (), || self.run_afresh(command, program, path))
    }

    fn run_afresh(&self, command: &mut Command, program: &str, path: &Path) -> Result<Answer> {
        let failure = |what: String| Error::new(ErrorKind::Io, format!("{program} {what}"));
        let output = command
            .stdin(Stdio::null())
            .output()
            .map_err(|cause| failure(format!("can't start: {cause}")))?;
        let stderr = without_passwords(String::from_utf8_lossy(&output.stderr).trim());
        if !output.status.success() {
            return Err(failure(format!("failed ({}): {stderr}", output.status)));
        }
        let text = str::from_utf8(&output.stdout)
            .map_err(|_| failure("printed text that is not UTF-8".into()))?;
        if text.trim().is_empty() {
            return Ok(Answer { json: Value::NULL, stderr });
        }
        // Its lines are not the lines of the file.
        let source = Source::named(format!("{} (output)", path.display()));
        let json = format::parse_json(text, source, self.loader.limits())
            .map_err(|error| error.context(format!("{program} printed invalid JSON")))?;
        Ok(Answer { json, stderr })
    }

    /// Returns the hosts that it lists.
    pub(super) fn read_listing(&mut self, listing: &Value) -> Result<IndexSet<HostId>> {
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
            wrong_type(value, &format!("'{key}' of the group '{}'", name.shown()), expected)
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

/// A traceback may quote the line that sets a password.
fn without_passwords(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .map(|line| if may_hold_password(line) { "(a line that names a password)" } else { line })
        .collect();
    lines.join("\n")
}
