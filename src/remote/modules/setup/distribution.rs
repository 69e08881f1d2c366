//! Facts about the operating system, and the programs that manage its packages and services.

use super::super::support::map;
use super::{Host, Subset};
use crate::value::Map;

pub const SUBSETS: &[Subset] = &[
    Subset {
        names: "distribution distribution_version distribution_major_version distribution_release os_family",
        files: "/etc/os-release /usr/lib/os-release /etc/debian_version /etc/centos-release /etc/alpine-release",
        script: "[ -d /System/Library ] && k_from macos sw_vers -productVersion",
        facts: distribution,
        ..Subset::BASIC
    },
    Subset {
        names: "lsb",
        files: "/etc/lsb-release /etc/os-release /etc/debian_version",
        // The program is slow, and on Debian it only repeats os-release.
        script: "k_has lsb_release && k_put lsb_release '' && [ ! -f /etc/debian_version ] && k_from lsb lsb_release -a",
        facts: lsb,
        ..Subset::BASIC
    },
    Subset {
        names: "pkg_mgr",
        needs: &["distribution"],
        script: "k_exist /run/ostree-booted /usr/bin/dnf5 /usr/bin/dnf /usr/bin/microdnf /usr/bin/yum /usr/bin/apt-get \
            /usr/bin/zypper /usr/bin/pacman /sbin/apk /usr/bin/apk /usr/bin/emerge /usr/bin/xbps-install /bin/opkg \
            /usr/sbin/pkg /usr/sbin/pkg_add /usr/pkg/bin/pkgin /opt/homebrew/bin/brew /usr/local/bin/brew",
        facts: package_manager,
        ..Subset::BASIC
    },
    Subset {
        names: "service_mgr",
        needs: &["platform", "distribution"],
        files: "/proc/1/comm",
        script: "k_exist /run/systemd/system /etc/init /sbin/openrc /etc/init.d; k_has initctl && k_put initctl ''
[ -h /sbin/init ] && k_from init readlink /sbin/init",
        facts: service_manager,
        ..Subset::BASIC
    },
];

/// The `ID` in os-release, and the distribution and the family that Ansible names for it.
#[rustfmt::skip]
const DISTRIBUTIONS: &[(&str, &str, &str)] = &[
    ("debian", "Debian", "Debian"), ("raspbian", "Debian", "Debian"), ("ubuntu", "Ubuntu", "Debian"),
    ("linuxmint", "Linux Mint", "Debian"), ("pop", "Pop!_OS", "Debian"), ("kali", "Kali", "Debian"),
    ("devuan", "Devuan", "Debian"), ("deepin", "Deepin", "Debian"), ("uos", "Uos", "Debian"),
    ("rhel", "RedHat", "RedHat"), ("centos", "CentOS", "RedHat"), ("fedora", "Fedora", "RedHat"),
    ("rocky", "Rocky", "RedHat"), ("almalinux", "AlmaLinux", "RedHat"), ("ol", "OracleLinux", "RedHat"),
    ("amzn", "Amazon", "RedHat"), ("openEuler", "openEuler", "RedHat"), ("cloudlinux", "CloudLinux", "RedHat"),
    ("kylin", "Kylin Linux Advanced Server", "RedHat"), ("sles", "SLES", "Suse"), ("sles_sap", "SLES_SAP", "Suse"),
    ("opensuse-leap", "openSUSE Leap", "Suse"), ("opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse"),
    ("alpine", "Alpine", "Alpine"), ("arch", "Archlinux", "Archlinux"), ("manjaro", "Manjaro", "Archlinux"),
    ("gentoo", "Gentoo", "Gentoo"), ("flatcar", "Flatcar", "Flatcar"),
];

pub(crate) fn knows_family(name: &str) -> bool {
    DISTRIBUTIONS.iter().any(|(.., family)| *family == name)
}

fn os_release<'h>(host: &'h Host, key: &str) -> Option<&'h str> {
    let file = if host.file("/etc/os-release").is_some() {
        "/etc/os-release"
    } else {
        "/usr/lib/os-release"
    };
    host.field(file, key).filter(|value| !value.is_empty())
}

fn distribution(host: &Host) -> Map {
    let (system, kernel) = (host.uname(0), host.uname(2));
    let macos = host.output("macos");
    let id = os_release(host, "ID").unwrap_or_default();
    let (name, family, version, release) = match system.as_str() {
        "Linux" => {
            let own_name = os_release(host, "NAME").unwrap_or("OtherLinux");
            let known = DISTRIBUTIONS.iter().find(|known| known.0 == id);
            let (name, family) = known.map_or((own_name, own_name), |known| (known.1, known.2));
            let version = linux_version(host, id).unwrap_or("NA");
            let release = match family {
                "Suse" => Some(version.split('.').nth(1).unwrap_or("0")),
                _ if id == "centos" && own_name.contains("Stream") => Some("Stream"),
                _ => code_name(host),
            };
            (name, family, version, release.unwrap_or("NA"))
        }
        "Darwin" => ("MacOSX", "Darwin", macos.as_str(), kernel.as_str()),
        other => (other, other, kernel.split('-').next().unwrap_or_default(), kernel.as_str()),
    };
    let mut facts = map! {
        "distribution": name, "os_family": family, "distribution_version": version, "distribution_release": release,
        "distribution_major_version": version.split('.').next(),
    };
    if ["Debian", "Amazon"].contains(&name) {
        facts.insert("distribution_minor_version", version.split('.').nth(1).unwrap_or("NA"));
    }
    facts
}

fn linux_version<'h>(host: &'h Host, id: &str) -> Option<&'h str> {
    let is_number = |text: &&str| text.starts_with(|c: char| c.is_ascii_digit());
    let finer = match id {
        "debian" => host.file("/etc/debian_version").filter(is_number),
        "alpine" => host.file("/etc/alpine-release"),
        "centos" => host
            .file("/etc/centos-release")
            .and_then(|text| text.split(' ').find(is_number))
            .map(|version| {
                version
                    .match_indices('.')
                    .nth(1)
                    .and_then(|(second_dot, _)| version.get(..second_dot))
                    .unwrap_or(version)
            }),
        _ => None,
    };
    finer.or(os_release(host, "VERSION_ID"))
}

fn code_name(host: &Host) -> Option<&str> {
    let in_brackets = || Some(os_release(host, "VERSION")?.split_once('(')?.1.split_once(')')?.0);
    os_release(host, "VERSION_CODENAME").or_else(in_brackets)
}

fn lsb(host: &Host) -> Map {
    let printed = host.output("lsb");
    let capitalized = os_release(host, "ID")
        .and_then(|id| id.split_at_checked(1))
        .map(|(first, rest)| first.to_uppercase() + rest);
    let fields = [
        ("id", "Distributor ID:", "DISTRIB_ID", capitalized.as_deref()),
        ("release", "Release:", "DISTRIB_RELEASE", os_release(host, "VERSION_ID")),
        ("description", "Description:", "DISTRIB_DESCRIPTION", os_release(host, "PRETTY_NAME")),
        ("codename", "Codename:", "DISTRIB_CODENAME", code_name(host)),
    ];
    let mut lsb = Map::new();
    for (name, label, key, derived) in fields {
        let value = printed.lines().find_map(|line| line.strip_prefix(label)).map(str::trim);
        let value = value
            .or(host.field("/etc/lsb-release", key))
            .or(derived.filter(|_| host.reply.has("lsb_release")));
        lsb.extend(value.map(|value| (name, value)));
        if name == "release" {
            lsb.extend(value.map(|release| ("major_release", release.split('.').next())));
        }
    }
    map! {"lsb": lsb}
}

fn package_manager(host: &Host) -> Map {
    #[rustfmt::skip]
    const MANAGERS: &[(&str, &str)] = &[
        ("/run/ostree-booted", "atomic_container"), ("/usr/bin/dnf5", "dnf5"), ("/usr/bin/dnf", "dnf"),
        ("/usr/bin/microdnf", "dnf"), ("/usr/bin/yum", "dnf"), ("/usr/bin/apt-get", "apt"), ("/usr/bin/zypper", "zypper"),
        ("/usr/bin/pacman", "pacman"), ("/sbin/apk", "apk"), ("/usr/bin/apk", "apk"), ("/usr/bin/emerge", "portage"),
        ("/usr/bin/xbps-install", "xbps"), ("/bin/opkg", "opkg"), ("/usr/sbin/pkg", "pkgng"),
        ("/usr/pkg/bin/pkgin", "pkgin"), ("/usr/sbin/pkg_add", "openbsd_pkg"), ("/opt/homebrew/bin/brew", "homebrew"),
        ("/usr/local/bin/brew", "homebrew"),
    ];
    let manager = match distribution(host).get("os_family").and_then(|family| family.as_str()) {
        Some("Debian") => "apt",
        Some("Suse") => "zypper",
        _ => MANAGERS.iter().find(|(path, _)| host.has(path)).map_or("unknown", |(_, name)| name),
    };
    map! {"pkg_mgr": manager}
}

fn service_manager(host: &Host) -> Map {
    // A shell or a plain `init` as the first process says nothing about services.
    let first = host.file("/proc/1/comm").filter(|name| *name != "init" && !name.ends_with("sh"));
    let manager = match (first, host.uname(0).as_str()) {
        (Some("procd"), _) => "openwrt_init",
        (Some("runit-init"), _) => "runit",
        (Some("openrc-init"), _) => "openrc",
        (Some(name), _) => name,
        (_, "Darwin") => "launchd",
        (_, system) if system != "Linux" => "bsdinit",
        _ if host.has("/run/systemd/system") => "systemd",
        _ if host.reply.has("initctl") && host.has("/etc/init") => "upstart",
        _ if host.has("/sbin/openrc") => "openrc",
        _ if host.output("init").ends_with("systemd") => "systemd",
        _ if host.has("/etc/init.d") => "sysvinit",
        _ => "service",
    };
    map! {"service_mgr": manager}
}
