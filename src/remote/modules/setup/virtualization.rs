//! Facts about whether a Linux host is a guest or a host of containers and virtual machines.

use std::collections::BTreeSet;

use super::hardware::dmi;
use super::{Host, Subset};
use crate::remote::modules::support::map;
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[Subset {
    names: "virtual virtualization_type virtualization_role virtualization_tech_guest \
        virtualization_tech_host",
    files: "/proc/1/cgroup /run/systemd/container /proc/modules /proc/cpuinfo \
        /proc/xen/capabilities /sys/class/dmi/id/[bs]*_vendor /sys/class/dmi/id/product_name",
    paths: "/.dockerenv /proc/xen /proc/vz /proc/bc /dev/kvm",
    script: r"[ -r /proc/1/environ ] && k_from init_environment tr '\000' '\n' </proc/1/environ",
    facts: virtualization,
    ..Subset::LINUX
}];

/// A word in the name of a machine's maker or model, and the hypervisor that it gives away.
#[rustfmt::skip]
const HYPERVISORS: &[(&str, &str)] = &[
    ("VMware", "VMware"), ("OpenStack", "openstack"), ("Xen", "xen"), ("innotek", "virtualbox"),
    ("KVM", "kvm"), ("Bochs", "kvm"), ("QEMU", "kvm"), ("Amazon EC2", "kvm"),
    ("DigitalOcean", "kvm"), ("Google", "kvm"), ("Hetzner", "kvm"), ("Scaleway", "kvm"),
    ("Nutanix", "kvm"), ("oVirt", "oVirt"), ("RHEV", "RHEV"),
    ("Microsoft Corporation", "VirtualPC"), ("Parallels", "parallels"),
];

fn virtualization(host: &Host) -> Map {
    let (containers, machines, hosted) = (containers(host), machines(host), hosted(host));
    let (kind, role) = match (containers.first().or(machines.first()), hosted.first()) {
        (Some(kind), _) => (*kind, "guest"),
        (None, Some(kind)) => (*kind, "host"),
        (None, None) => ("NA", "NA"),
    };
    let mut guest_of = BTreeSet::from_iter(machines);
    if !containers.is_empty() {
        guest_of.insert("container");
        guest_of.extend(containers);
    }
    map! {
        "virtualization_type": kind,
        "virtualization_role": role,
        "virtualization_tech_guest": Value::from_iter(guest_of),
        "virtualization_tech_host": Value::from_iter(hosted),
    }
}

/// The kinds of container that the host runs in, the surest first.
fn containers(host: &Host) -> Vec<&str> {
    let mut kinds = Vec::new();
    if host.mentions("/proc/1/cgroup", "/docker") {
        kinds.push("docker");
    }
    if host.mentions("/proc/1/cgroup", "/lxc/") {
        kinds.push("lxc");
    }
    let environment = host.output("init_environment");
    match environment.lines().find_map(|line| line.strip_prefix("container=")) {
        Some("lxc") => kinds.push("lxc"),
        Some("podman") => kinds.push("podman"),
        Some(_) => kinds.push("container"),
        None => {}
    }
    if host.has("/.dockerenv") {
        kinds.push("docker");
    }
    if host.has("/proc/vz") && !host.has("/proc/bc") {
        kinds.push("openvz");
    }
    kinds.extend(host.file("/run/systemd/container"));
    kinds
}

/// The hypervisors that the host runs on, the surest first.
fn machines(host: &Host) -> Vec<&str> {
    let mut kinds = Vec::new();
    if host.has("/proc/xen") && !controls_xen(host) {
        kinds.push("xen");
    }
    let makers = ["product_name", "sys_vendor", "bios_vendor"].map(|name| dmi(host, name));
    for (word, kind) in HYPERVISORS {
        if makers.iter().flatten().any(|maker| maker.contains(word)) {
            kinds.push(*kind);
        }
    }
    if host.mentions("/proc/cpuinfo", "QEMU Virtual CPU") {
        kinds.push("kvm");
    }
    kinds
}

/// The kinds of guest that the host can run.
fn hosted(host: &Host) -> Vec<&str> {
    let mut kinds = Vec::new();
    if host.has("/proc/vz") && host.has("/proc/bc") {
        kinds.push("openvz");
    }
    if controls_xen(host) {
        kinds.push("xen");
    }
    if host.mentions("/proc/modules", "kvm ") || host.has("/dev/kvm") {
        kinds.push("kvm");
    }
    if host.mentions("/proc/modules", "vboxdrv ") {
        kinds.push("virtualbox");
    }
    kinds
}

fn controls_xen(host: &Host) -> bool {
    host.mentions("/proc/xen/capabilities", "control_d")
}
