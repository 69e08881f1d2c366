//! Facts about the platform, the user, the clock and the host's names.

use chrono::{DateTime, FixedOffset};

use super::{Host, Subset, python};
use crate::remote::modules::support::map;
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[
    Subset {
        names: "platform system kernel kernel_version machine machine_id architecture \
            python_version",
        files: "/proc/sys/kernel/version /var/lib/dbus/machine-id /etc/machine-id",
        script: r#"[ -r /proc/sys/kernel/version ] || k_from version uname -v
        read -r k_name </proc/sys/kernel/hostname || k_name=$(uname -n)
        k_address=$(getent ahosts "$k_name") && k_from names getent hosts "${k_address%% *}""#,
        facts: platform,
        ..Subset::MINIMAL
    },
    Subset {
        names: "user user_id user_uid user_gid user_gecos user_dir user_shell real_user_id \
            effective_user_id effective_group_ids",
        files: "/proc/self/status",
        script: r#"k_user() { getent passwd -- "$1" || grep "^$1:" /etc/passwd; }
        k_name=${LOGNAME:-$USER}
        [ -n "$k_name" ] && k_from passwd k_user "$k_name" || k_from own k_user "$(id -un)""#,
        facts: user,
        ..Subset::MINIMAL
    },
    Subset {
        names: "date_time",
        script: "k_from date date '+%s %z %Z %N'",
        facts: date_time,
        ..Subset::MINIMAL
    },
    Subset { names: "env", facts: environment, ..Subset::MINIMAL },
    Subset { names: "dns", files: "/etc/resolv.conf", facts: dns, ..Subset::MINIMAL },
    Subset {
        names: "ssh_pub_keys ssh_host_pub_keys ssh_host_key_dsa_public \
            ssh_host_key_ecdsa_public ssh_host_key_ed25519_public ssh_host_key_rsa_public",
        files: "/etc/ssh/ssh_host_*_key.pub",
        facts: host_keys,
        ..Subset::MINIMAL
    },
];

fn platform(host: &Host) -> Map {
    let (node, machine) = (&host.uname.node, host.uname.machine.as_str());
    let entry = host.output("names");
    let names = || entry.lines().next().unwrap_or_default().split_whitespace().skip(1);
    let fqdn = names().find(|name| name.contains('.')).or(names().next()).unwrap_or(node);
    let architecture = match machine {
        "i386" | "i486" | "i586" | "i686" => "i386",
        other => other,
    };
    let version = host.output("version");
    let kernel_bits = if machine.contains("64") || machine == "s390x" { "64" } else { "32" };
    let bits = python::bits(host).unwrap_or_else(|| kernel_bits.to_owned());
    let mut facts = map! {
        "system": &host.uname.system,
        "kernel": &host.uname.release,
        "machine": machine,
        "architecture": architecture,
        "kernel_version": host.file("/proc/sys/kernel/version").unwrap_or(&version),
        "nodename": node,
        "hostname": node.split('.').next(),
        "fqdn": fqdn,
        "domain": fqdn.split_once('.').map_or("", |(_, domain)| domain),
        "userspace_bits": &bits,
    };
    if ["x86_64", "i386"].contains(&architecture) {
        facts.insert("userspace_architecture", if bits == "64" { "x86_64" } else { "i386" });
    }
    if let Some(id) = host.file("/var/lib/dbus/machine-id").or(host.file("/etc/machine-id")) {
        facts.insert("machine_id", id);
    }
    if let Some(version) = python::version(host) {
        facts.insert("python_version", version);
    }
    facts
}

fn user(host: &Host) -> Map {
    let (real, effective) = (0, 1);
    let id = |kind: &str, column: usize| {
        let columns = host.field("/proc/self/status", kind)?;
        columns.split_whitespace().nth(column)?.parse::<u32>().ok()
    };
    let entry = host.reply.line("own").unwrap_or_else(|| host.output("passwd"));
    let fields: Vec<_> = entry.split(':').collect();
    let number = |index: usize| fields.get(index).and_then(|field| field.parse::<u32>().ok());
    let text = |index: usize| fields.get(index).copied();
    map! {
        "user_id": text(0),
        "user_uid": number(2).or(id("Uid", real)),
        "user_gid": number(3).or(id("Gid", real)),
        "user_gecos": text(4),
        "user_dir": text(5),
        "user_shell": text(6),
        "real_user_id": id("Uid", real),
        "effective_user_id": id("Uid", effective),
        "real_group_id": id("Gid", real),
        "effective_group_id": id("Gid", effective),
    }
}

/// The fields of `date_time` that are in the host's own zone.
#[rustfmt::skip]
const LOCAL_FORMATS: &[(&str, &str)] = &[
    ("year", "%Y"), ("month", "%m"), ("weekday", "%A"), ("weekday_number", "%w"),
    ("weeknumber", "%W"), ("day", "%d"), ("hour", "%H"), ("minute", "%M"), ("second", "%S"),
    ("epoch", "%s"), ("epoch_int", "%s"), ("date", "%F"), ("time", "%T"),
    ("iso8601_basic", "%Y%m%dT%H%M%S%6f"), ("iso8601_basic_short", "%Y%m%dT%H%M%S"),
    ("tz_offset", "%z"),
];

fn date_time(host: &Host) -> Map {
    let output = host.output("date");
    let fields: Vec<_> = output.split(' ').collect();
    let [seconds, offset, zone, nanos] = fields[..] else { return Map::new() };
    let (Ok(seconds), Ok(offset)) = (seconds.parse(), offset.parse::<FixedOffset>()) else {
        return Map::new();
    };
    // Only GNU date knows nanoseconds.
    let Some(utc) = DateTime::from_timestamp(seconds, nanos.parse().unwrap_or(0)) else {
        return Map::new();
    };
    let mut time = Map::new();
    for (name, format) in LOCAL_FORMATS {
        time.insert(*name, utc.with_timezone(&offset).format(format).to_string());
    }
    time.insert("iso8601", utc.format("%FT%TZ").to_string());
    time.insert("iso8601_micro", utc.format("%FT%T%.6fZ").to_string());
    time.insert("tz", zone);
    time.insert("tz_dst", python::summer_time(host).as_deref().unwrap_or(zone));
    map! {"date_time": time}
}

fn environment(host: &Host) -> Map {
    let dump = host.reply.rest.as_deref().unwrap_or_default();
    // Not every `env` can end its entries with NULs.
    let separator = if dump.contains(&0) { 0 } else { b'\n' };
    let mut variables = Map::new();
    for entry in dump.split(|byte| *byte == separator) {
        if let Some((name, value)) = String::from_utf8_lossy(entry).split_once('=') {
            variables.insert(name, value);
        }
    }
    map! {"env": variables}
}

fn dns(host: &Host) -> Map {
    let mut dns = Map::new();
    let mut servers = Vec::new();
    for line in host.lines("/etc/resolv.conf") {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["nameserver", ref more @ ..] => {
                servers.extend(more.iter().copied().map(Value::from));
                dns.insert("nameservers", servers.clone());
            }
            ["domain", domain, ..] => {
                dns.insert("domain", domain);
            }
            [key @ ("search" | "sortlist"), ref items @ ..] => {
                dns.insert(key, items.iter().copied().collect::<Value>());
            }
            ["options", ref options @ ..] => {
                dns.insert("options", resolver_options(options));
            }
            _ => {}
        }
    }
    map! {"dns": dns}
}

fn resolver_options(words: &[&str]) -> Map {
    let mut options = Map::new();
    for word in words {
        match word.split_once(':') {
            Some((name, value)) => options.insert(name, value),
            None => options.insert(*word, true),
        };
    }
    options
}

fn host_keys(host: &Host) -> Map {
    let mut facts = Map::new();
    for algorithm in ["dsa", "rsa", "ecdsa", "ed25519"] {
        let mut words = host
            .file(&format!("/etc/ssh/ssh_host_{algorithm}_key.pub"))
            .unwrap_or_default()
            .split_whitespace();
        if let (Some(kind), Some(key)) = (words.next(), words.next()) {
            facts.insert(format!("ssh_host_key_{algorithm}_public"), key);
            facts.insert(format!("ssh_host_key_{algorithm}_public_keytype"), kind);
        }
    }
    facts
}
