//! Facts about a Linux host's processors, memory and maker.

use std::collections::BTreeSet;

use super::{Host, Subset, storage};
use crate::remote::modules::support::map;
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[Subset {
    names: "hardware devices mounts processor processor_cores processor_count",
    needs: &["platform"],
    minimal: false,
    files: "/proc/cpuinfo /proc/meminfo /proc/uptime /proc/mounts /proc/self/status \
        /sys/class/dmi/id/[bcps]*_* /sys/block/*/size /sys/block/*/removable /sys/block/*/dm/name \
        /sys/block/*/queue/discard_granularity /sys/block/*/queue/rotational \
        /sys/block/*/queue/scheduler /sys/block/*/queue/logical_block_size \
        /sys/block/*/queue/hw_sector_size /sys/block/*/device/vendor /sys/block/*/device/model \
        /sys/block/*/device/serial /sys/block/*/device/sas_address \
        /sys/block/*/device/sas_device_handle /sys/block/*/*[0-9]/start /sys/block/*/*[0-9]/size",
    links: "/sys/block/* /dev/disk/by-id/* /dev/disk/by-uuid/* /dev/disk/by-label/*",
    paths: "/sys/block/*/slaves/* /sys/block/*/holders/* /sys/block/*/*[0-9]/holders/*",
    script: include_str!("storage.sh"),
    facts: hardware,
    doubt: unknown_machine,
}];

/// Each fact about the maker, and what `dmidecode` calls it.
#[rustfmt::skip]
const MAKER_FACTS: &[(&str, &str)] = &[
    ("bios_date", "bios-release-date"), ("bios_vendor", "bios-vendor"),
    ("bios_version", "bios-version"), ("board_asset_tag", "baseboard-asset-tag"),
    ("board_name", "baseboard-product-name"), ("board_serial", "baseboard-serial-number"),
    ("board_vendor", "baseboard-manufacturer"), ("board_version", "baseboard-version"),
    ("chassis_asset_tag", "chassis-asset-tag"), ("chassis_serial", "chassis-serial-number"),
    ("chassis_vendor", "chassis-manufacturer"), ("chassis_version", "chassis-version"),
    ("product_name", "system-product-name"), ("product_serial", "system-serial-number"),
    ("product_uuid", "system-uuid"), ("product_version", "system-version"),
    ("system_vendor", "system-manufacturer"), ("form_factor", "chassis-type"),
];

/// The names of SMBIOS's chassis types, by their number.
#[rustfmt::skip]
const FORM_FACTORS: &[&str] = &[
    "Unknown", "Other", "Unknown", "Desktop", "Low Profile Desktop", "Pizza Box", "Mini Tower",
    "Tower", "Portable", "Laptop", "Notebook", "Hand Held", "Docking Station", "All In One",
    "Sub Notebook", "Space-saving", "Lunch Box", "Main Server Chassis", "Expansion Chassis",
    "Sub Chassis", "Bus Expansion Chassis", "Peripheral Chassis", "RAID Chassis",
    "Rack Mount Chassis", "Sealed-case PC", "Multi-system", "CompactPCI", "AdvancedTCA", "Blade",
    "Blade Enclosure", "Tablet", "Convertible", "Detachable", "IoT Gateway", "Embedded PC",
    "Mini PC", "Stick PC",
];

/// Other kinds of machine describe their processors in ways of their own.
fn unknown_machine(host: &Host) -> Option<String> {
    let machine = &host.uname.machine;
    if ["x86", "i386", "i586", "i686", "aarch", "arm"].iter().any(|kind| machine.starts_with(kind))
    {
        return None;
    }
    Some(format!("doesn't know the architecture '{}'", machine.escape_debug()))
}

/// The program is asked only where the kernel has nothing to say.
pub fn ask_dmidecode() -> String {
    let keywords: Vec<_> = MAKER_FACTS.iter().map(|(_, keyword)| *keyword).collect();
    format!(
        r#"[ ! -e /sys/class/dmi/id/product_name ] && k_has dmidecode && for k_f in {}; do
            k_said=$(dmidecode -s $k_f) && k_put $k_f "$k_said"
        done"#,
        keywords.join(" ")
    )
}

fn hardware(host: &Host) -> Map {
    let parts = [processors(host), memory(host), maker(host), storage::facts(host)];
    parts.iter().flat_map(Map::iter).collect()
}

fn processors(host: &Host) -> Map {
    const DESCRIPTIONS: [&str; 6] =
        ["processor", "Processor", "vendor_id", "model name", "cpu", "Vendor"];
    let mut descriptions = Vec::new();
    let mut sockets = BTreeSet::new();
    let mut threads = 0_usize;
    for line in host.lines("/proc/cpuinfo") {
        let Some((key, value)) = line.split_once(':') else { continue };
        let (key, value) = (key.trim(), value.trim());
        if DESCRIPTIONS.contains(&key) {
            descriptions.push(value);
        }
        if key == "processor" {
            threads += 1;
        } else if key == "physical id" {
            sockets.insert(value);
        }
    }
    let threads = threads.max(1);
    let count = |key| {
        let text = host.field("/proc/cpuinfo", key).unwrap_or_default();
        text.parse::<usize>().unwrap_or(1).max(1)
    };
    let cores = count("cpu cores");
    let mut facts = map! {
        "processor": Value::from_iter(descriptions),
        "processor_count": if sockets.is_empty() { threads } else { sockets.len() },
        "processor_cores": cores,
        "processor_threads_per_core": (count("siblings") / cores).max(1),
        "processor_vcpus": threads,
        "processor_nproc": allowed_processors(host).unwrap_or(threads).min(threads),
    };
    if let Some(flags) = host.field("/proc/cpuinfo", "flags") {
        facts.insert("flags", flags.split_whitespace().collect::<Value>());
    }
    facts
}

/// How many processors the task may use, from a list such as `0-3,8`.
fn allowed_processors(host: &Host) -> Option<usize> {
    let mut count = 0_usize;
    for range in host.field("/proc/self/status", "Cpus_allowed_list")?.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (first.parse::<u32>().ok()?, last.parse::<u32>().ok()?);
        count += last.checked_sub(first)? as usize + 1;
    }
    Some(count)
}

fn memory(host: &Host) -> Map {
    let megabytes = |name| {
        let size = host.field("/proc/meminfo", name).unwrap_or_default();
        size.trim_end_matches(" kB").parse::<i64>().unwrap_or(0).max(0) / 1024
    };
    let (total, free) = (megabytes("MemTotal"), megabytes("MemFree"));
    let (swap, swap_free) = (megabytes("SwapTotal"), megabytes("SwapFree"));
    let available = free + megabytes("Cached") + megabytes("Buffers");
    let uptime = host.file("/proc/uptime").unwrap_or_default();
    map! {
        "memtotal_mb": total,
        "memfree_mb": free,
        "swaptotal_mb": swap,
        "swapfree_mb": swap_free,
        "uptime_seconds": uptime.split('.').next().unwrap_or_default().parse::<u64>().ok(),
        "memory_mb": map! {
            "real": map! {"total": total, "used": total - free, "free": free},
            "nocache": map! {"free": available, "used": total - available},
            "swap": map! {
                "total": swap, "free": swap_free, "used": swap - swap_free,
                "cached": megabytes("SwapCached"),
            },
        },
    }
}

pub fn dmi<'h>(host: &'h Host, name: &str) -> Option<&'h str> {
    host.file(&format!("/sys/class/dmi/id/{name}"))
}

fn maker(host: &Host) -> Map {
    let mut facts = Map::new();
    for (name, keyword) in MAKER_FACTS {
        let value = match (host.reply.text(keyword), *name) {
            (Some(printed), _) => printed.lines().filter(|line| !line.starts_with('#')).collect(),
            (None, "form_factor") => form_factor(host),
            (None, "system_vendor") => dmi(host, "sys_vendor").unwrap_or("NA").to_owned(),
            (None, _) => dmi(host, name).unwrap_or("NA").to_owned(),
        };
        facts.insert(*name, value);
    }
    facts
}

fn form_factor(host: &Host) -> String {
    let Some(Ok(number)) = dmi(host, "chassis_type").map(str::parse::<usize>) else {
        return "NA".to_owned();
    };
    match FORM_FACTORS.get(number) {
        Some(name) => name.to_string(),
        None => format!("unknown ({number})"),
    }
}
