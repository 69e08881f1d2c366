//! `setup`: the native module, or Ansible's where the project reads a fact that the native one lacks.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex::bytes::Regex;
use walkdir::WalkDir;

use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::remote::bridge;
use crate::remote::modules::support::warn;
use crate::remote::modules::{FACTS, knows_family};
use crate::remote::pool::Request;
use crate::value::{Map, Value, python};

/// The facts that Ansible's `setup` may give, less those that every native `setup` has.
const ANSIBLE_FACTS: &str = "apparmor bios_date bios_vendor bios_version board_asset_tag board_name board_serial \
    board_vendor board_version chassis_asset_tag chassis_serial chassis_vendor chassis_version cmdline device_links \
    devices distribution_file_parsed distribution_file_path distribution_file_variety dns fibre_channel_wwn fips flags \
    form_factor hostnqn is_chroot iscsi_iqn loadavg local locally_reachable_ips lsb lvm memory_mb mounts proc_cmdline \
    processor processor_nproc product_name product_serial product_uuid product_version python python_version selinux \
    selinux_python_present system_capabilities system_capabilities_enforced system_vendor systemd uptime_seconds \
    virtualization_role virtualization_tech_guest virtualization_tech_host virtualization_type";

/// Keys that only Ansible's `setup` puts in an interface's fact.
const INTERFACE_DETAILS: [&str; 7] = [
    "features",
    "hw_timestamp_filters",
    "timestamping",
    "pciid",
    "slaves",
    "lacp_rate",
    "perm_macaddress",
];

const DISCOVERED: &str = "discovered_interpreter_python";

/// Larger files are payloads, not playbooks or templates.
const LARGEST_FILE: u64 = 1 << 20;

/// A playbook may sit in a folder that holds much else.
const DEEPEST: usize = 6;
const MOST_FILES: usize = 20_000;

/// Folders of what runs on the host, or isn't part of a run.
const SKIPPED: &str =
    "library module_utils molecule tests ansible_collections site-packages node_modules";

static MENTION: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r#"(?-u)\b(?:ansible_facts['"]?\]?(?:\.get\(|\.|\[)\s*['"]?|ansible_|(discovered_))(\w+)"#,
    )
});

/// The facts that the project's text names and the native `setup` lacks. Files are read only if facts are gathered.
#[derive(Default)]
pub(crate) struct WantedFacts(Mutex<Search>);

#[derive(Default)]
struct Search {
    waiting: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    names: BTreeSet<String>,
}

impl WantedFacts {
    pub fn expect_in(&self, paths: &[PathBuf]) {
        self.0.lock().waiting.extend_from_slice(paths);
    }

    pub fn expect_in_text(&self, text: &str) {
        self.0.lock().names.extend(lacking_in(text.as_bytes()));
    }

    fn names(&self, loader: &Loader) -> BTreeSet<String> {
        let mut search = self.0.lock();
        let Search { waiting, seen, names } = &mut *search;
        for root in waiting.drain(..) {
            let is_read = |entry: &walkdir::DirEntry| {
                let name = entry.file_name().to_string_lossy();
                let skipped =
                    SKIPPED.split_whitespace().any(|known| known == name) || name.starts_with('.');
                (entry.depth() == 0 || !(skipped || name.ends_with(".md")))
                    && seen.insert(entry.path().to_owned())
            };
            let entries = WalkDir::new(root).follow_links(true).max_depth(DEEPEST).into_iter();
            for entry in entries.filter_entry(is_read).flatten().take(MOST_FILES) {
                if entry.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE) {
                    names.extend(lacking_in(&loader.read_raw(entry.path()).unwrap_or_default()));
                }
            }
        }
        names.clone()
    }
}

fn lacking() -> impl Iterator<Item = &'static str> {
    ANSIBLE_FACTS.split_whitespace().filter(|name| !FACTS.contains(name))
}

fn lacking_in(text: &[u8]) -> impl Iterator<Item = String> {
    MENTION.iter().flat_map(|pattern| pattern.captures_iter(text)).filter_map(|found| {
        let name = String::from_utf8_lossy(found.get(2)?.as_bytes());
        if found.get(1).is_some() {
            return (name == "interpreter_python").then(|| DISCOVERED.to_owned());
        }
        // `ansible_eth0.features`, or `ansible_facts[name]['features']`.
        let after = String::from_utf8_lossy(
            text.get(found.get(2)?.end()..)?.split(|byte| b" \n".contains(byte)).next()?,
        );
        let detail = INTERFACE_DETAILS
            .into_iter()
            .find(|key| after.split(['.', '\'', '"']).any(|word| word == *key));
        lacking().find(|known| *known == name).or(detail).map(str::to_owned)
    })
}

/// Says why a fact is undefined, where its name was computed and so wasn't seen before facts were gathered.
pub(crate) fn explain_lacking_fact(error: Error) -> Error {
    let quoted =
        error.message().rsplit('\'').nth(1).filter(|_| error.kind() == ErrorKind::Undefined);
    let name = error.missing_variable().map_or(quoted, |name| name.strip_prefix("ansible_"));
    let Some(name) = lacking().find(|known| Some(*known) == name) else { return error };
    error.with_hint(format!(
        "if this is a fact, only Ansible's setup has it; that runs where Ansible is installed and the project's \
        text names ansible_{name}"
    ))
}

pub(super) fn gather(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    args.remove("parallel");
    let request = request.for_module("setup", &args);
    let filters = args.get("filter").filter(|filter| python::truthy(filter));
    let wanted = match filters {
        None => request.pool.wanted_facts.names(request.loader()),
        Some(filters) => {
            lacking().filter(|name| passes(name, filters)).map(str::to_owned).collect()
        }
    };
    if wanted.is_empty() {
        let result = request.run_native("setup")?;
        return if is_of_unknown_family(&result) {
            for_unknown_family(request, result)
        } else {
            Ok(result)
        };
    }
    let bridged = request.pool.catalog.builtin("setup").and_then(|_| bridge::python(&request));
    match bridged {
        Ok(python) => {
            let mut result = request.run_builtin("setup")?;
            if let Some(mut facts) = result.get("ansible_facts").and_then(Value::as_map).cloned()
                && request.shell.lookup.value(&["ansible_python_interpreter"])?.is_none()
            {
                facts.insert(DISCOVERED, shlex::split(&python).unwrap_or_default().join(" "));
                result.insert("ansible_facts", facts);
            }
            Ok(result)
        }
        Err(error) if error.kind() == ErrorKind::Unreachable => Err(error),
        Err(error) => {
            let mut result = request.run_native("setup")?;
            let cause = if error.kind() == ErrorKind::Unsupported {
                "Ansible isn't installed"
            } else {
                error.message()
            };
            let names = Vec::from_iter(wanted).join(", ");
            warn(
                &mut result,
                format!(
                    "these facts stay undefined, since only Ansible's setup has them and {cause}: {names}"
                ),
            );
            Ok(result)
        }
    }
}

fn is_of_unknown_family(result: &Map) -> bool {
    let family =
        result.get("ansible_facts").and_then(|facts| facts.get("ansible_os_family")?.as_str());
    family.is_some_and(|family| !knows_family(family))
}

/// Roles branch on the distribution, so a guess is used only where Ansible can't be asked.
fn for_unknown_family(request: Request<'_>, mut guess: Map) -> Result<Map> {
    request.run_builtin("setup").or_else(|error| {
        if error.kind() == ErrorKind::Unreachable {
            return Err(error);
        }
        warn(
            &mut guess,
            "this distribution is not one that kkvars knows, so Ansible may name it or its family otherwise",
        );
        Ok(guess)
    })
}

/// Whether `filter` lets a fact through.
fn passes(name: &str, filters: &Value) -> bool {
    let texts: Vec<_> = filters
        .as_list()
        .unwrap_or(std::slice::from_ref(filters))
        .iter()
        .map(python::text)
        .collect();
    let mut patterns = texts
        .iter()
        .flat_map(|text| text.split(','))
        .filter_map(|text| glob::Pattern::new(text).ok());
    patterns.any(|pattern| pattern.matches(name) || pattern.matches(&format!("ansible_{name}")))
}
