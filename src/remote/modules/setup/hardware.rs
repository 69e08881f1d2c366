//! Facts about a Linux host's processors, memory, mounts and maker, and whether it is virtual.

use std::collections::BTreeSet;

use super::super::support::map;
use super::{Host, Subset};
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[
    Subset {
        names: "hardware mounts processor processor_cores processor_count",
        needs: &["platform"],
        minimal: false,
        files: "/proc/cpuinfo /proc/meminfo /proc/uptime /proc/mounts /proc/self/status /sys/class/dmi/id/[bcps]*_*",
        // A network file system whose server is gone would never answer.
        script: r#"k_sizes() {
set --
while read -r k_device k_point k_kind k_line; do
case $k_device in /* | *:/*) case $k_point in *\\*) k_point=$(printf "$(printf %s "$k_point" | sed 's/%/%%/g')") ;; esac; set -- "$@" "$k_point" ;; esac
done </proc/mounts
k_timeout=; k_has timeout && k_timeout='timeout -s KILL 10'
$k_timeout stat -f -c '%S %s %b %a %c %d %n' "$@"
}
k_from sizes k_sizes
[ -d /dev/disk/by-uuid ] && k_from uuids lsblk -rnpo NAME,UUID"#,
        facts: |host| {
            [processors(host), memory(host), maker(host), mounts(host)]
                .iter()
                .flat_map(Map::cloned)
                .collect()
        },
    },
    Subset {
        names: "loadavg",
        minimal: false,
        files: "/proc/loadavg",
        facts: load,
        ..Subset::BASIC
    },
    Subset {
        names: "virtual virtualization_type virtualization_role",
        minimal: false,
        files: "/proc/1/cgroup /run/systemd/container /proc/modules /proc/cpuinfo /proc/xen/capabilities \
            /sys/class/dmi/id/[bs]*_vendor /sys/class/dmi/id/product_name",
        script: "k_exist /.dockerenv /proc/xen /proc/vz /proc/bc /dev/kvm
[ -r /proc/1/environ ] && k_from init_environment tr '\\000' '\\n' </proc/1/environ",
        facts: virtualization,
        ..Subset::BASIC
    },
];

fn processors(host: &Host) -> Map {
    let pairs = || {
        host.lines("/proc/cpuinfo")
            .filter_map(|line| line.split_once(':'))
            .map(|(key, value)| (key.trim(), value.trim()))
    };
    let values =
        |name: &'static str| pairs().filter(move |(key, _)| *key == name).map(|(_, value)| value);
    let number = |name| {
        values(name)
            .next()
            .and_then(|value| value.parse::<usize>().ok())
            .filter(|number| *number > 0)
    };
    let named = ["processor", "Processor", "vendor_id", "model name", "cpu", "Vendor"];
    let threads = values("processor").count().max(1);
    let sockets =
        Some(values("physical id").collect::<BTreeSet<_>>().len()).filter(|count| *count > 0);
    let cores = number("cpu cores").unwrap_or(1);
    let range_size = |range: &str| match range.split_once('-') {
        Some((first, last)) => {
            last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
        }
        None => Some(1),
    };
    let allowed = host
        .field("/proc/self/status", "Cpus_allowed_list")
        .and_then(|list| list.split(',').map(range_size).sum());
    map! {
        "processor": pairs().filter(|(key, _)| named.contains(key)).map(|(_, value)| value).collect::<Value>(),
        "processor_count": sockets.unwrap_or(threads), "processor_cores": cores,
        "processor_threads_per_core": number("siblings").map_or(1, |siblings| (siblings / cores).max(1)),
        "processor_vcpus": threads, "processor_nproc": allowed.unwrap_or(threads).min(threads),
    }
}

fn memory(host: &Host) -> Map {
    let size = |name| {
        let kilobytes = host
            .field("/proc/meminfo", name)
            .and_then(|value| value.split(' ').next()?.parse::<u32>().ok());
        i64::from(kilobytes.unwrap_or_default()) / 1024
    };
    let (total, free, swap, swap_free) =
        (size("MemTotal"), size("MemFree"), size("SwapTotal"), size("SwapFree"));
    let available = free + size("Cached") + size("Buffers");
    let uptime =
        host.file("/proc/uptime").and_then(|text| text.split('.').next()?.parse::<u64>().ok());
    map! {
        "memtotal_mb": total, "memfree_mb": free, "swaptotal_mb": swap, "swapfree_mb": swap_free, "uptime_seconds": uptime,
        "memory_mb": map! {
            "real": map! {"total": total, "used": total - free, "free": free},
            "nocache": map! {"free": available, "used": total - available},
            "swap": map! {"total": swap, "free": swap_free, "used": swap - swap_free, "cached": size("SwapCached")},
        },
    }
}

fn dmi<'h>(host: &'h Host, name: &str) -> Option<&'h str> {
    host.file(&format!("/sys/class/dmi/id/{name}"))
}

fn maker(host: &Host) -> Map {
    let names = "bios_date bios_vendor bios_version board_asset_tag board_name board_serial board_vendor board_version \
        chassis_asset_tag chassis_serial chassis_vendor chassis_version product_name product_serial product_uuid \
        product_version system_vendor";
    names
        .split(' ')
        .map(|name| (name, dmi(host, &name.replace("system", "sys")).unwrap_or("NA")))
        .collect()
}

fn mounts(host: &Host) -> Map {
    let (sizes, uuids) = (host.output("sizes"), host.output("uuids"));
    let mount = |line: &str| {
        let fields: Vec<_> = line.split(' ').collect();
        let [device, point, kind, options, dump, pass] = fields[..] else { return None };
        if !(device.starts_with('/') || device.contains(":/")) || kind == "none" {
            return None;
        }
        let point = point.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\134", "\\");
        let uuid = uuids
            .lines()
            .find_map(|line| line.strip_prefix(device)?.strip_prefix(' '))
            .filter(|uuid| !uuid.is_empty());
        let mut mount = map! {
            "mount": &point, "device": device, "fstype": kind, "options": options, "uuid": uuid.unwrap_or("N/A"),
            "dump": dump.parse::<u32>().ok(), "passno": pass.parse::<u32>().ok(),
        };
        mount.extend(
            sizes.lines().find_map(|line| usage(line, &point)).unwrap_or_default().cloned(),
        );
        Some(mount)
    };
    map! {"mounts": host.lines("/proc/mounts").filter_map(mount).collect::<Value>()}
}

/// The sizes in a line of `stat -f`, if it is about the mount at `point`.
fn usage(line: &str, point: &str) -> Option<Map> {
    let numbers = line
        .strip_suffix(point)?
        .strip_suffix(' ')?
        .split(' ')
        .map(|number| number.parse::<u64>().ok().map(u128::from));
    let [unit, block_size, blocks, available, inodes, free_inodes] =
        numbers.collect::<Option<Vec<_>>>()?[..]
    else {
        return None;
    };
    Some(map! {
        "size_total": unit * blocks, "size_available": unit * available, "block_size": block_size, "block_total": blocks,
        "block_available": available, "block_used": blocks.saturating_sub(available),
        "inode_total": inodes, "inode_available": free_inodes, "inode_used": inodes.saturating_sub(free_inodes),
    })
}

fn load(host: &Host) -> Map {
    let averages = host
        .file("/proc/loadavg")
        .unwrap_or_default()
        .split(' ')
        .map(|text| text.parse::<f64>().ok());
    map! {"loadavg": ["1m", "5m", "15m"].into_iter().zip(averages).collect::<Map>()}
}

fn virtualization(host: &Host) -> Map {
    let says = |path, word| host.file(path).is_some_and(|text: &str| text.contains(word));
    let environment = host.output("init_environment");
    let container = environment.lines().find_map(|line| line.strip_prefix("container="));
    let container =
        container.map(|name| if ["lxc", "podman"].contains(&name) { name } else { "container" });
    let makers = ["product_name", "sys_vendor", "bios_vendor"]
        .map(|name| dmi(host, name).unwrap_or_default())
        .join("\n");
    #[rustfmt::skip]
    let hypervisors = [
        ("VMware", "VMware"), ("OpenStack", "openstack"), ("Xen", "xen"), ("innotek", "virtualbox"), ("KVM", "kvm"),
        ("Bochs", "kvm"), ("QEMU", "kvm"), ("Amazon EC2", "kvm"), ("DigitalOcean", "kvm"), ("Google", "kvm"),
        ("Hetzner", "kvm"), ("Scaleway", "kvm"), ("Nutanix", "kvm"), ("oVirt", "oVirt"), ("RHEV", "RHEV"),
        ("Microsoft Corporation", "VirtualPC"), ("Parallels", "parallels"),
    ];
    let guest = [
        says("/proc/1/cgroup", "/docker").then_some("docker"),
        says("/proc/1/cgroup", "/lxc/").then_some("lxc"),
        container,
        host.has("/.dockerenv").then_some("docker"),
        (host.has("/proc/vz") && !host.has("/proc/bc")).then_some("openvz"),
        host.file("/run/systemd/container"),
        (host.has("/proc/xen") && !says("/proc/xen/capabilities", "control_d")).then_some("xen"),
        hypervisors.iter().find(|(word, _)| makers.contains(word)).map(|(_, name)| *name),
        says("/proc/cpuinfo", "QEMU Virtual CPU").then_some("kvm"),
    ];
    let (kind, role) = match guest.into_iter().flatten().next() {
        Some(kind) => (kind, "guest"),
        None if host.has("/proc/xen") => ("xen", "host"),
        None if says("/proc/modules", "kvm ") || host.has("/dev/kvm") => ("kvm", "host"),
        None if says("/proc/modules", "vboxdrv ") => ("virtualbox", "host"),
        None => ("NA", "NA"),
    };
    map! {"virtualization_type": kind, "virtualization_role": role}
}
