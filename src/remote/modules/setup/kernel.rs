//! Facts about how the kernel was started, and what it lets the task do.

use super::{Host, Subset};
use crate::remote::modules::support::map;
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[
    Subset { names: "cmdline", files: "/proc/cmdline", facts: command_line, ..Subset::MINIMAL },
    Subset {
        names: "caps system_capabilities system_capabilities_enforced",
        script: "k_has capsh && k_from capabilities capsh --print",
        facts: capabilities,
        ..Subset::MINIMAL
    },
    Subset {
        names: "fips",
        files: "/proc/sys/crypto/fips_enabled",
        facts: |host| map! {"fips": host.file("/proc/sys/crypto/fips_enabled") == Some("1")},
        ..Subset::MINIMAL
    },
    Subset {
        names: "apparmor",
        paths: "/sys/kernel/security/apparmor",
        facts: apparmor,
        ..Subset::MINIMAL
    },
    Subset {
        names: "selinux",
        files: "/sys/fs/selinux/enforce /sys/fs/selinux/policyvers /etc/selinux/config",
        script: r#"for k_f in /lib*/libselinux.so.1 /lib/*-linux-*/libselinux.so.1 \
            /usr/lib*/libselinux.so.1 /usr/lib/*-linux-*/libselinux.so.1; do
            [ -e "$k_f" ] && k_put libselinux '' && break
        done"#,
        facts: selinux,
        ..Subset::MINIMAL
    },
    Subset {
        names: "chroot is_chroot",
        // Only root may look at the first process's root folder.
        script: r#"if [ -n "$debian_chroot" ]; then k_put chroot ''
        elif [ -e /proc/1/root/. ]; then [ / -ef /proc/1/root/. ] || k_put chroot ''
        else
            k_said=$(stat -c %i /); k_put root_inode "$k_said"
            [ "$k_said" = 2 ] || k_from root_type stat -f -c %T /
        fi"#,
        facts: chroot,
        ..Subset::LINUX
    },
    Subset { names: "loadavg", files: "/proc/loadavg", facts: load, ..Subset::LINUX },
];

/// In `cmdline` a repeated parameter has its last value, and in `proc_cmdline` a list of all.
fn command_line(host: &Host) -> Map {
    let Some(line) = host.file("/proc/cmdline") else { return Map::new() };
    let (mut last, mut all) = (Map::new(), Map::new());
    for word in kernel_words(line) {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Value::from(value)),
            None => (word, Value::from(true)),
        };
        last.insert(name, &value);
        let values = match all.get(name) {
            Some(earlier) if value.as_str().is_some() => {
                let earlier = earlier.as_list().unwrap_or(std::slice::from_ref(earlier));
                earlier.iter().chain([&value]).collect()
            }
            _ => value,
        };
        all.insert(name, values);
    }
    map! {"cmdline": last, "proc_cmdline": all}
}

/// As in Ansible, quotes are kept, and hold a word together only if they start it.
fn kernel_words(mut line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = line.chars().next() {
        let end = match first {
            '"' | '\'' => line[1..].find(first).map(|inside| inside + 2),
            _ => line.find(char::is_whitespace),
        };
        let (word, rest) = line.split_at(end.unwrap_or(line.len()));
        words.push(word);
        line = rest.trim_start();
    }
    words
}

fn capabilities(host: &Host) -> Map {
    let printed = host.output("capabilities");
    let current = printed.lines().find_map(|line| line.strip_prefix("Current:"));
    let (enforced, names) = match current.map(str::trim) {
        None => ("N/A", Value::from("N/A")),
        Some("=ep") => ("False", Value::from(Vec::new())),
        Some(current) => {
            let listed = current.split('=').nth(1).unwrap_or_default();
            ("True", listed.split(',').map(str::trim).collect())
        }
    };
    map! {"system_capabilities_enforced": enforced, "system_capabilities": names}
}

fn apparmor(host: &Host) -> Map {
    let status = if host.has("/sys/kernel/security/apparmor") { "enabled" } else { "disabled" };
    map! {"apparmor": map! {"status": status}}
}

fn selinux(host: &Host) -> Map {
    let enforce = host.file("/sys/fs/selinux/enforce");
    let has_library = host.reply.has("libselinux") || enforce.is_some();
    let setting = |name| host.field("/etc/selinux/config", name).unwrap_or("unknown");
    let policy_version = host.file("/sys/fs/selinux/policyvers").unwrap_or_default();
    let selinux = match enforce {
        Some(enforce) => map! {
            "status": "enabled",
            "mode": if enforce == "1" { "enforcing" } else { "permissive" },
            "config_mode": setting("SELINUX"),
            "type": setting("SELINUXTYPE"),
            "policyvers": policy_version.parse::<u32>().ok(),
        },
        None if has_library => map! {"status": "disabled"},
        // Roles compare the status with these words.
        None => map! {"status": "Missing selinux Python library"},
    };
    map! {"selinux": selinux, "selinux_python_present": has_library}
}

fn chroot(host: &Host) -> Map {
    let Some(inode) = host.reply.word("root_inode") else {
        return map! {"is_chroot": host.reply.has("chroot")};
    };
    // A file system's own root has a fixed number.
    let usual = match host.output("root_type").as_str() {
        "btrfs" => "256",
        "xfs" => "128",
        _ => "2",
    };
    map! {"is_chroot": inode != usual}
}

fn load(host: &Host) -> Map {
    let mut averages = host.file("/proc/loadavg").unwrap_or_default().split(' ');
    let mut next = || averages.next()?.parse::<f64>().ok();
    map! {"loadavg": map! {"1m": next(), "5m": next(), "15m": next()}}
}
