//! Facts about the kernel, the user, the clock and the host's names.

use chrono::{DateTime, FixedOffset};

use super::super::support::{map, text};
use super::{Host, Subset};
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[
    Subset {
        names: "platform system kernel kernel_version machine machine_id architecture",
        files: "/proc/sys/kernel/version /var/lib/dbus/machine-id /etc/machine-id",
        script: r#"[ -r /proc/sys/kernel/version ] || k_from version uname -v
read -r k_name </proc/sys/kernel/hostname || k_name=$(uname -n)
k_address=$(getent ahosts "$k_name") && k_from names getent hosts "${k_address%% *}""#,
        facts: platform,
        ..Subset::BASIC
    },
    Subset {
        names: "user user_id user_uid user_gid user_gecos user_dir user_shell real_user_id effective_user_id effective_group_ids",
        script: r#"k_ids=$(id); k_put id "$k_ids"; k_ids=${k_ids#uid=}
k_user() { getent passwd -- "$1" || grep "^$1:" /etc/passwd || id -P; }
k_from passwd k_user "${LOGNAME:-${USER:-$(id -un)}}" || k_from own k_user "${k_ids%%[( ]*}""#,
        facts: user,
        ..Subset::BASIC
    },
    Subset {
        names: "date_time",
        script: "k_from date date '+%s %z %Z %N'",
        facts: date_time,
        ..Subset::BASIC
    },
    Subset { names: "env", facts: environment, ..Subset::BASIC },
    Subset { names: "dns", files: "/etc/resolv.conf", facts: dns, ..Subset::BASIC },
    Subset {
        names: "fips",
        files: "/proc/sys/crypto/fips_enabled",
        facts: |host| map! {"fips": host.file("/proc/sys/crypto/fips_enabled") == Some("1")},
        ..Subset::BASIC
    },
    Subset {
        names: "apparmor",
        script: "k_exist /sys/kernel/security/apparmor",
        facts: |host| {
            let status =
                if host.has("/sys/kernel/security/apparmor") { "enabled" } else { "disabled" };
            map! {"apparmor": map! {"status": status}}
        },
        ..Subset::BASIC
    },
    Subset {
        names: "selinux",
        files: "/sys/fs/selinux/enforce /sys/fs/selinux/policyvers /etc/selinux/config",
        facts: selinux,
        ..Subset::BASIC
    },
    Subset {
        names: "ssh_pub_keys ssh_host_pub_keys ssh_host_key_dsa_public ssh_host_key_ecdsa_public ssh_host_key_ed25519_public ssh_host_key_rsa_public",
        files: "/etc/ssh/ssh_host_*_key.pub",
        facts: host_keys,
        ..Subset::BASIC
    },
];

fn platform(host: &Host) -> Map {
    let (node, machine) = (host.uname(1), host.uname(3));
    let entry = host.output("names");
    let names = || entry.lines().next().unwrap_or_default().split_whitespace().skip(1);
    let fqdn = names().find(|name| name.contains('.')).or(names().next()).unwrap_or(&node);
    let architecture = if ["i386", "i486", "i586", "i686"].contains(&machine.as_str()) {
        "i386"
    } else {
        &machine
    };
    let mut facts = map! {
        "system": host.uname(0), "kernel": host.uname(2), "machine": &machine, "architecture": architecture,
        "kernel_version": host.file("/proc/sys/kernel/version").map_or(host.output("version"), str::to_owned),
        "nodename": &node, "hostname": node.split('.').next(), "fqdn": fqdn,
        "domain": fqdn.split_once('.').map_or("", |(_, domain)| domain),
        "userspace_bits": if machine.contains("64") || machine == "s390x" { "64" } else { "32" },
    };
    facts.extend(
        ["x86_64", "i386"]
            .contains(&architecture)
            .then_some(("userspace_architecture", architecture)),
    );
    facts.extend(
        host.file("/var/lib/dbus/machine-id")
            .or(host.file("/etc/machine-id"))
            .map(|id| ("machine_id", id)),
    );
    facts
}

fn user(host: &Host) -> Map {
    let ids = host.output("id");
    let id = |name: &str| {
        let value =
            ids.split_whitespace().find_map(|field| field.strip_prefix(name)?.strip_prefix('='))?;
        value.split('(').next()?.parse::<u32>().ok()
    };
    let entry = host.reply.line("own").unwrap_or_else(|| host.output("passwd"));
    let fields: Vec<_> = entry.split(':').collect();
    let number = |index: usize| fields.get(index).and_then(|field| field.parse::<u32>().ok());
    // BSD's entries have more fields in the middle.
    let from_end = |index| fields.iter().rev().nth(index).copied();
    map! {
        "user_id": fields.first().copied(), "user_uid": number(2).or(id("uid")), "user_gid": number(3).or(id("gid")),
        "user_gecos": from_end(2), "user_dir": from_end(1), "user_shell": from_end(0),
        "real_user_id": id("uid"), "effective_user_id": id("euid").or(id("uid")),
        "real_group_id": id("gid"), "effective_group_id": id("egid").or(id("gid")),
    }
}

fn date_time(host: &Host) -> Map {
    let output = host.output("date");
    let fields: Vec<_> = output.split(' ').collect();
    let [seconds, offset, zone, nanos] = fields[..] else { return Map::new() };
    // Only GNU date knows nanoseconds.
    let utc = seconds
        .parse()
        .ok()
        .and_then(|seconds| DateTime::from_timestamp(seconds, nanos.parse().unwrap_or(0)));
    let (Some(utc), Ok(offset)) = (utc, offset.parse::<FixedOffset>()) else { return Map::new() };
    #[rustfmt::skip]
    let local_formats = [
        ("year", "%Y"), ("month", "%m"), ("weekday", "%A"), ("weekday_number", "%w"), ("weeknumber", "%W"),
        ("day", "%d"), ("hour", "%H"), ("minute", "%M"), ("second", "%S"), ("epoch", "%s"), ("epoch_int", "%s"),
        ("date", "%F"), ("time", "%T"), ("iso8601_basic", "%Y%m%dT%H%M%S%6f"), ("iso8601_basic_short", "%Y%m%dT%H%M%S"),
        ("tz_offset", "%z"),
    ];
    let local = utc.with_timezone(&offset);
    let mut time = Map::from_iter(
        local_formats.map(|(name, format)| (name, local.format(format).to_string())),
    );
    let utc_formats = [("iso8601", "%FT%TZ"), ("iso8601_micro", "%FT%T%.6fZ")];
    time.extend(utc_formats.map(|(name, format)| (name, utc.format(format).to_string())));
    time.extend([("tz", zone), ("tz_dst", zone)]);
    map! {"date_time": time}
}

fn environment(host: &Host) -> Map {
    let dump = host.reply.rest.as_deref().unwrap_or_default();
    let separator = if dump.contains(&0) { 0 } else { b'\n' };
    let variable = |entry: &[u8]| {
        let (name, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
        Some((text(name, false), text(value.get(1..)?, false)))
    };
    map! {"env": dump.split(|byte| *byte == separator).filter_map(variable).collect::<Map>()}
}

fn dns(host: &Host) -> Map {
    let mut dns = Map::new();
    for line in host.lines("/etc/resolv.conf") {
        let words: Vec<_> = line.split_whitespace().collect();
        match words.split_first() {
            Some((&"nameserver", servers)) => {
                let earlier = dns.get("nameservers").cloned().unwrap_or_default();
                let servers =
                    earlier.children().cloned().chain(servers.iter().copied().map(Value::from));
                dns.insert("nameservers", servers.collect::<Value>())
            }
            Some((&"domain", [domain, ..])) => dns.insert("domain", *domain),
            Some((&key @ ("search" | "sortlist"), items)) => {
                dns.insert(key, items.iter().copied().collect::<Value>())
            }
            Some((&"options", options)) => {
                let option = |text: &&str| match text.split_once(':') {
                    Some((name, value)) => (Value::from(name), Value::from(value)),
                    None => (Value::from(*text), true.into()),
                };
                dns.insert("options", options.iter().map(option).collect::<Map>())
            }
            _ => None,
        };
    }
    map! {"dns": dns}
}

fn selinux(host: &Host) -> Map {
    let Some(enforce) = host.file("/sys/fs/selinux/enforce") else {
        return map! {"selinux": map! {"status": "disabled"}};
    };
    let setting = |name| host.field("/etc/selinux/config", name).unwrap_or("unknown");
    let selinux = map! {
        "status": "enabled", "mode": if enforce == "1" { "enforcing" } else { "permissive" },
        "config_mode": setting("SELINUX"), "type": setting("SELINUXTYPE"),
        "policyvers": host.file("/sys/fs/selinux/policyvers").and_then(|version| version.parse::<u32>().ok()),
    };
    map! {"selinux": selinux}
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
