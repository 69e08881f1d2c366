//! `setup`: the commonly used facts, from one script that mostly reads files.

mod distribution;
mod hardware;
mod local;
mod network;
mod system;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use distribution::knows_family;

use super::support::options::{Options, Spec};
use super::support::shell::{Reply, Steps};
use super::support::words::Wildcard;
use super::support::{Outcome, failure, map};
use crate::error::Error;
use crate::remote::Task;
use crate::value::{Map, Value};

pub const OPTIONS: Spec = &["gather_subset filter fact_path gather_timeout"];

/// The facts that it gives, without their prefix. Each network interface has one too, under its own name.
#[rustfmt::skip]
pub(crate) const FACTS: &[&str] = &[
    "system", "kernel", "kernel_version", "machine", "architecture", "userspace_architecture", "userspace_bits",
    "hostname", "nodename", "fqdn", "domain", "machine_id", "env", "date_time", "dns", "fips", "apparmor", "selinux",
    "user_id", "user_uid", "user_gid", "user_gecos", "user_dir", "user_shell", "real_user_id", "real_group_id",
    "effective_user_id", "effective_group_id", "distribution", "distribution_version", "distribution_major_version",
    "distribution_minor_version", "distribution_release", "os_family", "lsb", "pkg_mgr", "service_mgr", "local",
    "ssh_host_key_dsa_public", "ssh_host_key_dsa_public_keytype", "ssh_host_key_ecdsa_public",
    "ssh_host_key_ecdsa_public_keytype", "ssh_host_key_ed25519_public", "ssh_host_key_ed25519_public_keytype",
    "ssh_host_key_rsa_public", "ssh_host_key_rsa_public_keytype", "processor", "processor_count", "processor_cores",
    "processor_threads_per_core", "processor_vcpus", "processor_nproc", "memtotal_mb", "memfree_mb", "swaptotal_mb",
    "swapfree_mb", "memory_mb", "mounts", "uptime_seconds", "loadavg", "bios_date", "bios_vendor", "bios_version",
    "board_asset_tag", "board_name", "board_serial", "board_vendor", "board_version", "chassis_asset_tag",
    "chassis_serial", "chassis_vendor", "chassis_version", "product_name", "product_serial", "product_uuid",
    "product_version", "system_vendor", "virtualization_type", "virtualization_role", "interfaces", "default_ipv4",
    "default_ipv6", "all_ipv4_addresses", "all_ipv6_addresses",
];

/// One of Ansible's subsets of facts.
struct Subset {
    /// Its name in `gather_subset`, and then others that select it.
    names: &'static str,
    /// The subsets that come with it.
    needs: &'static [&'static str],
    /// Whether `min` has it. The others are read from Linux's own files.
    minimal: bool,
    /// Shell patterns for the files that it reads.
    files: &'static str,
    script: &'static str,
    facts: fn(&Host) -> Map,
}

impl Subset {
    const BASIC: Self =
        Self { names: "", needs: &[], minimal: true, files: "", script: "", facts: |_| Map::new() };

    fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }
}

/// The names in `gather_subset` that only Ansible's own module serves.
const OTHER_SUBSETS: &str = "caps chroot cmdline devices facter fibre_channel_wwn is_chroot iscsi nvme ohai python \
    python_version system_capabilities system_capabilities_enforced systemd virtualization_tech_guest \
    virtualization_tech_host";

fn subsets() -> impl Iterator<Item = &'static Subset> {
    [system::SUBSETS, distribution::SUBSETS, hardware::SUBSETS, network::SUBSETS, local::SUBSETS]
        .into_iter()
        .flatten()
}

/// What the host said.
struct Host {
    reply: Reply,
    files: BTreeMap<String, String>,
}

impl Host {
    fn new(reply: Reply) -> Self {
        let dump = reply.text("files").unwrap_or_default();
        let files = dump
            .split("\n==> ")
            .filter_map(|section| section.split_once(" <==\n").or(section.split_once(" <==")));
        Self {
            files: files.map(|(name, text)| (name.to_owned(), text.trim().to_owned())).collect(),
            reply,
        }
    }

    /// A file's text, if it has any.
    fn file(&self, path: &str) -> Option<&str> {
        self.files.get(path).map(String::as_str).filter(|text| !text.is_empty())
    }

    fn lines(&self, path: &str) -> impl Iterator<Item = &str> {
        self.file(path).unwrap_or_default().lines()
    }

    /// The value of `key` in a file of lines such as `key: value` or `KEY="value"`.
    fn field(&self, path: &str, key: &str) -> Option<&str> {
        let mut pairs = self.lines(path).filter_map(|line| line.split_once([':', '=']));
        pairs
            .find(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim().trim_matches(['"', '\'']))
    }

    fn output(&self, name: &str) -> String {
        self.reply.line(name).unwrap_or_default()
    }

    /// Whether a script found that `path` exists.
    fn has(&self, path: &str) -> bool {
        self.reply.all("exists").any(|found| found == path.as_bytes())
    }

    /// One of the system's name, the host's name, the kernel's release and the machine.
    fn uname(&self, index: usize) -> String {
        self.output("uname").split_whitespace().nth(index).unwrap_or_default().to_owned()
    }
}

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let asked = if options.has("gather_subset") {
        options.list("gather_subset")
    } else {
        vec!["all".to_owned()]
    };
    let chosen = choose(&asked)?;
    let mut steps = Steps::new();
    // The environment is read last, so what the script needs goes in a subshell.
    steps.add(
        "(export LC_ALL=C PATH=\"$PATH:/usr/sbin:/sbin:/usr/bin:/bin\"; k_from uname uname -snrm",
    );
    steps.add("k_exist() { for k_f; do [ -e \"$k_f\" ] && k_put exists \"$k_f\"; done; }");
    let files: Vec<_> = chosen.iter().map(|subset| subset.files).collect();
    steps.add(format!("k_from files head -n 1000000 /dev/null {}", files.join(" ")));
    for subset in &chosen {
        steps.add(subset.script);
    }
    steps.add(") 2>/dev/null");
    if chosen.iter().any(|subset| subset.name() == "local") {
        steps.append(&local::script(&options.text_or("fact_path", "/etc/ansible/facts.d")));
    }
    let host = Host::new(steps.add("k_rest; env -0 2>/dev/null || env").run(task)?);
    let system = host.uname(0);
    if let Some(subset) = chosen.iter().find(|subset| !subset.minimal && system != "Linux") {
        let message = format!(
            "kkvars's own setup gathers '{}' facts only on Linux, not {system}",
            subset.name()
        );
        return Err(Error::unsupported(message).into());
    }

    let filters: Vec<_> = options
        .list("filter")
        .iter()
        .filter(|text| !text.is_empty())
        .map(|text| Wildcard::new(text))
        .collect();
    let passes =
        |name: &str| filters.is_empty() || filters.iter().any(|filter| filter.matches(name));
    let mut facts = Map::new();
    for subset in chosen {
        for (name, value) in (subset.facts)(&host).iter() {
            let (name, prefixed) =
                (name.to_string(), format!("ansible_{name}").replace(['-', ':'], "_"));
            facts.extend((passes(&prefixed) || passes(&name)).then_some((prefixed, value)));
        }
    }
    let own = [("gather_subset", asked.iter().collect()), ("module_setup", Value::from(true))];
    facts.extend(own.into_iter().filter(|(name, _)| passes(name)));
    Ok(map! {"changed": false, "ansible_facts": facts})
}

/// `min` is implied, and a subset that is named outright beats any exclusion.
fn choose(asked: &[String]) -> Outcome<Vec<&'static Subset>> {
    let named = |name: &str| {
        subsets()
            .find(|subset| subset.names.split(' ').any(|known| known == name))
            .map(Subset::name)
    };
    let group =
        |minimal| subsets().filter(move |subset| subset.minimal == minimal).map(Subset::name);
    let (mut wanted, mut outright): (BTreeSet<_>, _) = (group(true).collect(), BTreeSet::new());
    let mut excluded = BTreeSet::new();
    for name in asked.iter().map(|name| name.trim()) {
        match (name, name.strip_prefix('!'), named(name)) {
            ("min", ..) => {}
            ("all", ..) => wanted.extend(group(false)),
            (_, Some("min"), _) => excluded.extend(group(true)),
            (_, Some("all"), _) => excluded.extend(group(false)),
            (_, Some(name), _) => {
                excluded.extend(subsets().map(Subset::name).find(|known| *known == name))
            }
            (.., Some(subset)) => drop(outright.insert(subset)),
            _ if OTHER_SUBSETS.split(' ').any(|known| known == name) => {
                return Err(Error::unsupported(format!(
                    "kkvars's own setup lacks the subset '{name}'"
                ))
                .into());
            }
            _ => {
                return Err(failure(format!("'{name}' in gather_subset is not a subset of facts")));
            }
        }
    }
    outright.extend(wanted.difference(&excluded));
    let needed: Vec<_> = subsets()
        .filter(|subset| outright.contains(subset.name()))
        .flat_map(|subset| subset.needs)
        .collect();
    outright.extend(needed);
    Ok(subsets().filter(|subset| outright.contains(subset.name())).collect())
}
