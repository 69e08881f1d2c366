//! Facts about the operating system, and the programs that manage its packages and services.

use super::{Host, Subset};
use crate::remote::modules::support::map;
use crate::value::Map;

pub const SUBSETS: &[Subset] = &[
    Subset {
        names: "distribution distribution_version distribution_major_version distribution_release \
            os_family",
        files: "/etc/os-release /usr/lib/os-release /etc/debian_version /etc/centos-release \
            /etc/alpine-release /etc/redhat-release",
        paths: "/etc/oracle-release /etc/arch-release /etc/gentoo-release",
        facts: distribution,
        doubt: unknown_distribution,
        ..Subset::MINIMAL
    },
    Subset {
        names: "lsb",
        files: "/etc/lsb-release /etc/os-release /etc/debian_version",
        // The program is slow, and on Debian it only repeats os-release.
        script: "k_has lsb_release && k_put lsb_release '' && [ ! -f /etc/debian_version ] &&
            k_from lsb lsb_release -a",
        facts: lsb,
        ..Subset::MINIMAL
    },
    Subset {
        names: "pkg_mgr",
        needs: &["distribution"],
        paths: "/run/ostree-booted /usr/bin/dnf5 /usr/bin/dnf /usr/bin/microdnf /usr/bin/yum \
            /usr/bin/apt-get /usr/bin/zypper /usr/bin/pacman /sbin/apk /usr/bin/apk \
            /usr/bin/emerge /usr/bin/xbps-install /bin/opkg /usr/sbin/pkg /usr/sbin/pkg_add \
            /usr/pkg/bin/pkgin /opt/homebrew/bin/brew /usr/local/bin/brew",
        facts: package_manager,
        doubt: unknown_distribution,
        ..Subset::MINIMAL
    },
    Subset {
        names: "service_mgr",
        needs: &["platform", "distribution"],
        files: "/proc/1/comm",
        links: "/sbin/init",
        paths: "/run/systemd/system /etc/init /sbin/openrc /etc/init.d",
        script: "k_has initctl && k_put initctl ''",
        facts: service_manager,
        doubt: unknown_distribution,
        ..Subset::MINIMAL
    },
    Subset {
        names: "systemd",
        script: "[ -d /run/systemd/system ] && k_from systemd systemctl --version",
        facts: systemd,
        ..Subset::LINUX
    },
];

/// The `ID` in os-release, and the distribution and the family that Ansible names for it.
#[rustfmt::skip]
const DISTRIBUTIONS: &[(&str, &str, &str)] = &[
    ("debian", "Debian", "Debian"), ("raspbian", "Debian", "Debian"),
    ("ubuntu", "Ubuntu", "Debian"), ("linuxmint", "Linux Mint", "Debian"),
    ("pop", "Pop!_OS", "Debian"), ("kali", "Kali", "Debian"), ("devuan", "Devuan", "Debian"),
    ("deepin", "Deepin", "Debian"), ("uos", "Uos", "Debian"),
    ("rhel", "RedHat", "RedHat"), ("centos", "CentOS", "RedHat"), ("fedora", "Fedora", "RedHat"),
    ("rocky", "Rocky", "RedHat"), ("almalinux", "AlmaLinux", "RedHat"),
    ("ol", "OracleLinux", "RedHat"), ("amzn", "Amazon", "RedHat"),
    ("openEuler", "openEuler", "RedHat"), ("cloudlinux", "CloudLinux", "RedHat"),
    ("kylin", "Kylin Linux Advanced Server", "RedHat"),
    ("sles", "SLES", "Suse"), ("sles_sap", "SLES_SAP", "Suse"),
    ("opensuse-leap", "openSUSE Leap", "Suse"),
    ("opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse"),
    ("arch", "Archlinux", "Archlinux"), ("manjaro", "Manjaro", "Archlinux"),
    ("alpine", "Alpine", "Alpine"), ("gentoo", "Gentoo", "Gentoo"),
    ("flatcar", "Flatcar", "Flatcar"),
];

fn unknown_distribution(host: &Host) -> Option<String> {
    match os_release(host, "ID") {
        Some(id) if DISTRIBUTIONS.iter().any(|(known, ..)| *known == id) => None,
        Some(id) => Some(format!("doesn't know the distribution '{}'", id.escape_debug())),
        None => Some("doesn't know a distribution without an os-release".to_owned()),
    }
}

fn os_release<'h>(host: &'h Host, key: &str) -> Option<&'h str> {
    let file = if host.file("/etc/os-release").is_some() {
        "/etc/os-release"
    } else {
        "/usr/lib/os-release"
    };
    host.field(file, key).filter(|value| !value.is_empty())
}

struct Distribution<'h> {
    name: &'h str,
    family: &'h str,
    version: &'h str,
    release: &'h str,
}

fn distribution(host: &Host) -> Map {
    let Distribution { name, family, version, release } = identify(host);
    let mut facts = map! {
        "distribution": name,
        "os_family": family,
        "distribution_version": version,
        "distribution_release": release,
        "distribution_major_version": version.split('.').next(),
    };
    if ["Debian", "Amazon"].contains(&name) {
        facts.insert("distribution_minor_version", version.split('.').nth(1).unwrap_or("NA"));
    }
    add_release_file(host, name, family, &mut facts);
    facts
}

fn identify(host: &Host) -> Distribution<'_> {
    let id = os_release(host, "ID").unwrap_or_default();
    let own_name = os_release(host, "NAME").unwrap_or("OtherLinux");
    let (name, family) = match DISTRIBUTIONS.iter().find(|(known, ..)| *known == id) {
        Some((_, name, family)) => (*name, *family),
        None => (own_name, own_name),
    };
    let version = finer_version(host, id).or(os_release(host, "VERSION_ID")).unwrap_or("NA");
    let release = if family == "Suse" {
        version.split('.').nth(1).unwrap_or("0")
    } else if id == "centos" && own_name.contains("Stream") {
        "Stream"
    } else {
        code_name(host).unwrap_or("NA")
    };
    Distribution { name, family, version, release }
}

/// The version of a distribution whose os-release has only the major one.
fn finer_version<'h>(host: &'h Host, id: &str) -> Option<&'h str> {
    let is_number = |text: &&str| text.starts_with(|c: char| c.is_ascii_digit());
    match id {
        "debian" => host.file("/etc/debian_version").filter(is_number),
        "alpine" => host.file("/etc/alpine-release"),
        "centos" => {
            let version = host.file("/etc/centos-release")?.split(' ').find(is_number)?;
            match version.match_indices('.').nth(1) {
                Some((second_dot, _)) => version.get(..second_dot),
                None => Some(version),
            }
        }
        _ => None,
    }
}

/// Adds the `distribution_file_*` facts, which say by which file Ansible knows the distribution.
fn add_release_file(host: &Host, name: &str, family: &str, facts: &mut Map) {
    let (path, variety) = match family {
        _ if host.has("/etc/oracle-release") => ("/etc/oracle-release", "OracleLinux"),
        _ if host.mentions("/etc/centos-release", "Stream") => ("/etc/centos-release", "CentOS"),
        _ if host.file("/etc/redhat-release").is_some() => ("/etc/redhat-release", "RedHat"),
        _ if name == "Amazon" => ("/etc/os-release", "Amazon"),
        _ if host.has("/etc/arch-release") => ("/etc/arch-release", "Archlinux"),
        _ if host.has("/etc/gentoo-release") => ("/etc/gentoo-release", "Gentoo"),
        "Alpine" => ("/etc/alpine-release", "Alpine"),
        "Suse" => ("/etc/os-release", "SUSE"),
        "Debian" if name != "Pop!_OS" => ("/etc/os-release", "Debian"),
        "Flatcar" => ("/etc/os-release", "Flatcar"),
        _ => ("/etc/os-release", "NA"),
    };
    facts.insert("distribution_file_path", path);
    facts.insert("distribution_file_variety", variety);
    // Arch's file is empty.
    if variety != "Archlinux" {
        facts.insert("distribution_file_parsed", true);
    }
    if variety == "OracleLinux" {
        facts.insert("distribution_file_search_string", "Oracle Linux");
    } else if host.mentions(path, "Red Hat") {
        facts.insert("distribution_file_search_string", "Red Hat");
    }
}

fn code_name(host: &Host) -> Option<&str> {
    if let Some(name) = os_release(host, "VERSION_CODENAME") {
        return Some(name);
    }
    // As in `9.4 (Blue Onyx)`.
    let (_, after) = os_release(host, "VERSION")?.split_once('(')?;
    after.split_once(')').map(|(name, _)| name)
}

/// What `lsb_release` printed, or else `/etc/lsb-release`, or else what the program would print.
fn lsb(host: &Host) -> Map {
    let printed = host.output("lsb");
    let mut id = os_release(host, "ID").map(str::to_owned);
    if let Some(first_letter) = id.as_mut().and_then(|id| id.get_mut(..1)) {
        first_letter.make_ascii_uppercase();
    }
    let fields = [
        ("id", "Distributor ID:", "DISTRIB_ID", id.as_deref()),
        ("release", "Release:", "DISTRIB_RELEASE", os_release(host, "VERSION_ID")),
        ("description", "Description:", "DISTRIB_DESCRIPTION", os_release(host, "PRETTY_NAME")),
        ("codename", "Codename:", "DISTRIB_CODENAME", code_name(host)),
    ];
    let mut lsb = Map::new();
    for (name, label, key, from_os_release) in fields {
        let mut value = printed.lines().find_map(|line| line.strip_prefix(label)).map(str::trim);
        value = value.or(host.field("/etc/lsb-release", key));
        if host.reply.has("lsb_release") {
            value = value.or(from_os_release);
        }
        let Some(value) = value else { continue };
        lsb.insert(name, value);
        if name == "release" {
            lsb.insert("major_release", value.split('.').next());
        }
    }
    map! {"lsb": lsb}
}

fn package_manager(host: &Host) -> Map {
    #[rustfmt::skip]
    const MANAGERS: &[(&str, &str)] = &[
        ("/run/ostree-booted", "atomic_container"), ("/usr/bin/dnf5", "dnf5"),
        ("/usr/bin/dnf", "dnf"), ("/usr/bin/microdnf", "dnf"), ("/usr/bin/yum", "dnf"),
        ("/usr/bin/apt-get", "apt"), ("/usr/bin/zypper", "zypper"), ("/usr/bin/pacman", "pacman"),
        ("/sbin/apk", "apk"), ("/usr/bin/apk", "apk"), ("/usr/bin/emerge", "portage"),
        ("/usr/bin/xbps-install", "xbps"), ("/bin/opkg", "opkg"), ("/usr/sbin/pkg", "pkgng"),
        ("/usr/pkg/bin/pkgin", "pkgin"), ("/usr/sbin/pkg_add", "openbsd_pkg"),
        ("/opt/homebrew/bin/brew", "homebrew"), ("/usr/local/bin/brew", "homebrew"),
    ];
    let manager = match identify(host).family {
        "Debian" => "apt",
        "Suse" => "zypper",
        _ => MANAGERS.iter().find(|(path, _)| host.has(path)).map_or("unknown", |(_, name)| name),
    };
    map! {"pkg_mgr": manager}
}

fn service_manager(host: &Host) -> Map {
    // A shell or a plain `init` as the first process says nothing about services.
    let first = host.file("/proc/1/comm").filter(|name| *name != "init" && !name.ends_with("sh"));
    let manager = match first {
        Some("procd") => "openwrt_init",
        Some("runit-init") => "runit",
        Some("openrc-init") => "openrc",
        Some(name) => name,
        _ if host.has("/run/systemd/system") => "systemd",
        _ if host.reply.has("initctl") && host.has("/etc/init") => "upstart",
        _ if host.has("/sbin/openrc") => "openrc",
        _ if host.link("/sbin/init") == Some("systemd") => "systemd",
        _ if host.has("/etc/init.d") => "sysvinit",
        _ => "service",
    };
    map! {"service_mgr": manager}
}

/// From lines such as `systemd 252 (252.39-1)` and `+PAM +AUDIT`.
fn systemd(host: &Host) -> Map {
    let printed = host.output("systemd");
    let Some((first_line, features)) = printed.split_once('\n') else { return Map::new() };
    let version = first_line.split(' ').nth(1).and_then(|version| version.parse::<u32>().ok());
    map! {"systemd": map! {"features": features.lines().next(), "version": version}}
}
