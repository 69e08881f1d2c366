//! Facts about a Linux host's mounts, disks and volumes, and its names on storage networks.

use std::collections::BTreeMap;

use super::{Host, Subset};
use crate::remote::modules::support::map;
use crate::remote::modules::support::words::base_name;
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[
    Subset { names: "iscsi", files: ISCSI_NAME, facts: iscsi, ..Subset::LINUX },
    Subset { names: "nvme", files: NVME_NAME, facts: nvme, ..Subset::LINUX },
    Subset {
        names: "fibre_channel_wwn",
        files: "/sys/class/fc_host/*/port_name",
        facts: fibre_channel,
        ..Subset::LINUX
    },
];

const ISCSI_NAME: &str = "/etc/iscsi/initiatorname.iscsi";
const NVME_NAME: &str = "/etc/nvme/hostnqn";

/// The unit of the sizes in `/sys/block`, whatever a disk's own sectors are.
const KERNEL_SECTOR: u64 = 512;

fn iscsi(host: &Host) -> Map {
    let name = host.lines(ISCSI_NAME).find_map(|line| line.strip_prefix("InitiatorName="));
    map! {"iscsi_iqn": name.unwrap_or_default()}
}

fn nvme(host: &Host) -> Map {
    let name = host.lines(NVME_NAME).find(|line| line.starts_with("nqn."));
    map! {"hostnqn": name.unwrap_or_default()}
}

fn fibre_channel(host: &Host) -> Map {
    let mut names = Vec::new();
    for adapter in host.folders_with("/sys/class/fc_host/", "port_name") {
        let name = host.file(&format!("/sys/class/fc_host/{adapter}/port_name"));
        names.push(Value::from(name.unwrap_or_default().trim_start_matches("0x")));
    }
    map! {"fibre_channel_wwn": names}
}

/// The storage facts of the subset `hardware`.
pub fn facts(host: &Host) -> Map {
    let disks = Disks::new(host);
    let mut devices = Map::new();
    for (name, target) in host.links_in("/sys/block/") {
        devices.insert(name, disks.disk(name, target));
    }
    let mut device_links = Map::new();
    for (kind, by_device) in &disks.aliases {
        let lists = by_device.iter().map(|(device, names)| (*device, list(names)));
        device_links.insert(*kind, lists.collect::<Map>());
    }
    map! {
        "devices": devices,
        "device_links": device_links,
        "lvm": lvm(host),
        "mounts": mounts(host),
    }
}

fn list(names: &[&str]) -> Value {
    names.iter().copied().collect()
}

struct Disks<'h> {
    host: &'h Host,
    /// For each of `ids`, `uuids`, `labels` and `masters`, the names that each device has.
    aliases: BTreeMap<&'static str, BTreeMap<&'h str, Vec<&'h str>>>,
    /// What `lspci` printed.
    pci: String,
}

impl<'h> Disks<'h> {
    fn new(host: &'h Host) -> Self {
        let mut aliases = BTreeMap::new();
        for (kind, folder) in [("ids", "by-id"), ("uuids", "by-uuid"), ("labels", "by-label")] {
            let mut by_device: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (name, target) in host.links_in(&format!("/dev/disk/{folder}/")) {
                by_device.entry(base_name(target)).or_default().push(name);
            }
            aliases.insert(kind, by_device);
        }
        let mut masters: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in host.paths_in("/sys/block/") {
            if let Some((master, device)) = path.split_once("/slaves/") {
                masters.entry(device).or_default().push(master);
            }
        }
        aliases.insert("masters", masters);
        Self { host, aliases, pci: host.output("pci") }
    }

    fn aliases(&self, kind: &str, device: &str) -> &[&'h str] {
        match self.aliases.get(kind).and_then(|by_device| by_device.get(device)) {
            Some(names) => names,
            None => &[],
        }
    }

    fn links(&self, device: &str) -> Map {
        self.aliases.keys().map(|kind| (*kind, list(self.aliases(kind, device)))).collect()
    }

    /// `target` is where the disk's link in `/sys/block` leads.
    fn disk(&self, name: &str, target: &str) -> Map {
        let folder = format!("/sys/block/{name}/");
        let file = |path: &str| self.host.file(&format!("{folder}{path}"));
        let sector_size = file("queue/logical_block_size").or(file("queue/hw_sector_size"));
        // The scheduler in use is the one in brackets.
        let scheduler = file("queue/scheduler").and_then(|all| all.split(['[', ']']).nth(1));
        let mut partitions = Map::new();
        for partition in self.host.folders_with(&folder, "start") {
            partitions.insert(partition, self.partition(&folder, partition));
        }
        let mut facts = map! {
            // Ansible says this of every disk of a kernel since 2.6.
            "virtual": 1,
            "links": self.links(name),
            "vendor": file("device/vendor"),
            "model": file("device/model"),
            "sas_address": file("device/sas_address"),
            "sas_device_handle": file("device/sas_device_handle"),
            "removable": file("removable"),
            "support_discard": file("queue/discard_granularity"),
            "rotational": file("queue/rotational"),
            "scheduler_mode": scheduler.unwrap_or_default(),
            "partitions": partitions,
            "host": self.controller(target).unwrap_or_default(),
            "holders": self.holders(&folder),
            "sectorsize": sector_size,
        };
        add_size(&mut facts, file("size"), sector_size);
        if let Some(serial) = self.serial(name) {
            facts.insert("serial", serial);
        }
        if let Some(wwn) = self.aliases("ids", name).iter().find_map(|id| id.strip_prefix("wwn-")) {
            facts.insert("wwn", wwn);
        }
        facts
    }

    fn partition(&self, disk_folder: &str, name: &str) -> Map {
        let folder = format!("{disk_folder}{name}/");
        let mut facts = map! {
            "links": self.links(name),
            "start": self.host.file(&format!("{folder}start")),
            "sectorsize": KERNEL_SECTOR,
            "uuid": self.aliases("uuids", name).first().copied(),
            "holders": self.holders(&folder),
        };
        add_size(&mut facts, self.host.file(&format!("{folder}size")), None);
        facts
    }

    /// The devices that are built on the one in `folder`, a mapped one by its own name.
    fn holders(&self, folder: &str) -> Value {
        let devices = self.host.paths_in(&format!("{folder}holders/"));
        devices.into_iter().map(|device| mapped_name(self.host, device).unwrap_or(device)).collect()
    }

    /// What `lspci` calls the last PCI device on the way to a disk.
    fn controller(&self, target: &str) -> Option<&str> {
        let is_pci_address =
            |part: &&str| part.len() == 12 && part.matches([':', '.']).count() == 3;
        let address = target.rsplit('/').find(is_pci_address)?;
        self.pci.lines().find_map(|line| line.strip_prefix(address)?.strip_prefix(' '))
    }

    fn serial(&self, name: &str) -> Option<String> {
        if !self.host.reply.has("sg_inq") {
            return self.host.file(&format!("/sys/block/{name}/device/serial")).map(str::to_owned);
        }
        let inquiry = self.host.output(&format!("inquiry {name}"));
        let (_, after) = inquiry.split_once("erial number:")?;
        after.split_whitespace().next().map(str::to_owned)
    }
}

/// The name under `/dev/mapper` of a device such as `dm-0`.
fn mapped_name<'h>(host: &'h Host, device: &str) -> Option<&'h str> {
    host.file(&format!("/sys/block/{device}/dm/name"))
}

fn add_size(facts: &mut Map, kernel_sectors: Option<&str>, sector_size: Option<&str>) {
    let number = |text: Option<&str>| text?.parse::<u64>().ok();
    let bytes = number(kernel_sectors).unwrap_or(0).saturating_mul(KERNEL_SECTOR);
    facts.insert("sectors", bytes / number(sector_size).unwrap_or(KERNEL_SECTOR).max(1));
    let mut amount = bytes as f64;
    for unit in ["Bytes", "KB", "MB", "GB", "TB", "PB", "EB"] {
        if amount < 1024.0 {
            facts.insert("size", format!("{amount:.2} {unit}"));
            break;
        }
        amount /= 1024.0;
    }
}

fn lvm(host: &Host) -> Value {
    if !host.reply.has("vgs") {
        return "N/A".into();
    }
    let (mut groups, mut volumes, mut disks) = (Map::new(), Map::new(), Map::new());
    for line in host.output("vgs").lines() {
        if let [name, disks, volumes, _, _, size, free, ..] = columns(line)[..] {
            let group = map! {"size_g": size, "free_g": free, "num_lvs": volumes, "num_pvs": disks};
            groups.insert(name, group);
        }
    }
    for line in host.output("lvs").lines() {
        if let [name, group, _, size, ..] = columns(line)[..] {
            volumes.insert(name, map! {"size_g": size, "vg": group});
        }
    }
    for line in host.output("pvs").lines() {
        if let [device, group, _, _, size, free, ..] = columns(line)[..] {
            let name = match mapped_name(host, base_name(device)) {
                Some(name) => format!("/dev/mapper/{name}"),
                None => device.to_owned(),
            };
            disks.insert(name, map! {"size_g": size, "free_g": free, "vg": group});
        }
    }
    map! {"lvs": volumes, "vgs": groups, "pvs": disks}.into()
}

fn columns(line: &str) -> Vec<&str> {
    line.trim().split(',').collect()
}

fn mounts(host: &Host) -> Vec<Value> {
    let (sizes, uuids) = (host.output("sizes"), host.output("uuids"));
    let mut mounts = Vec::new();
    for line in host.lines("/proc/mounts") {
        let fields: Vec<_> = line.split(' ').collect();
        let [device, point, kind, options, dump, pass] = fields[..] else { continue };
        if !(device.starts_with('/') || device.contains(":/")) || kind == "none" {
            continue;
        }
        let point = point.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\134", "\\");
        let uuid = uuids.lines().find_map(|line| line.strip_prefix(device)?.strip_prefix(' '));
        let mut mount = map! {
            "mount": &point,
            "device": device,
            "fstype": kind,
            "options": options,
            "uuid": uuid.filter(|uuid| !uuid.is_empty()).unwrap_or("N/A"),
            "dump": dump.parse::<u32>().ok(),
            "passno": pass.parse::<u32>().ok(),
        };
        if let Some(usage) = sizes.lines().find_map(|line| usage(line, &point)) {
            mount.extend(usage.iter());
        }
        mounts.push(mount.into());
    }
    mounts
}

/// The sizes in a line of `stat -f`, if it is about the mount at `point`.
fn usage(line: &str, point: &str) -> Option<Map> {
    let mut numbers = Vec::new();
    for text in line.strip_suffix(point)?.strip_suffix(' ')?.split(' ') {
        numbers.push(u128::from(text.parse::<u64>().ok()?));
    }
    let [unit, block_size, blocks, available, inodes, free_inodes] = numbers[..] else {
        return None;
    };
    Some(map! {
        "size_total": unit * blocks,
        "size_available": unit * available,
        "block_size": block_size,
        "block_total": blocks,
        "block_available": available,
        "block_used": blocks.saturating_sub(available),
        "inode_total": inodes,
        "inode_available": free_inodes,
        "inode_used": inodes.saturating_sub(free_inodes),
    })
}
