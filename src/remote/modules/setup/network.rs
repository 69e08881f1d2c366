//! Facts about a Linux host's interfaces, addresses and default routes.

use ipnet::IpNet;

use super::super::support::map;
use super::{Host, Subset};
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[Subset {
    names: "network interfaces default_ipv4 default_ipv6 all_ipv4_addresses all_ipv6_addresses",
    needs: &["platform", "distribution"],
    minimal: false,
    files: "/sys/class/net/*/address /sys/class/net/*/mtu /sys/class/net/*/operstate /sys/class/net/*/type \
        /sys/class/net/*/flags /sys/class/net/*/speed",
    // Asking for the route to a public address sends nothing to it.
    script: "k_exist /sys/class/net/*/bridge /sys/class/net/*/bonding; k_from addresses ip -o addr
k_from route4 ip -4 route get 8.8.8.8; k_from route6 ip -6 route get 2001:4860:4860::8888",
    facts: network,
}];

/// One line of `ip -o addr`.
struct Address<'a> {
    interface: &'a str,
    net: IpNet,
    broadcast: &'a str,
    scope: &'a str,
    secondary: bool,
}

/// The word that follows `key`.
fn after<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_whitespace().skip_while(|word| *word != key).nth(1)
}

impl<'a> Address<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let own = after(line, "inet").or(after(line, "inet6"))?;
        // On a point-to-point link, the peer has the prefix.
        let prefix = after(line, "peer").unwrap_or(own).split_once('/')?.1;
        Some(Self {
            interface: line.split_whitespace().nth(1)?,
            net: IpNet::new(own.split('/').next()?.parse().ok()?, prefix.parse().ok()?).ok()?,
            broadcast: after(line, "brd").unwrap_or_default(),
            scope: after(line, "scope").unwrap_or_default(),
            secondary: line.contains(" secondary "),
        })
    }

    fn is_v4(&self) -> bool {
        self.net.addr().is_ipv4()
    }

    fn facts(&self) -> Map {
        let mut facts = map! {"address": self.net.addr().to_string(), "prefix": self.net.prefix_len().to_string()};
        if self.is_v4() {
            facts.extend([
                ("netmask", self.net.netmask().to_string()),
                ("network", self.net.network().to_string()),
            ]);
            facts.insert("broadcast", self.broadcast);
        } else {
            facts.insert("scope", self.scope);
        }
        facts
    }
}

fn network(host: &Host) -> Map {
    let listing = host.output("addresses");
    let addresses: Vec<_> = listing.lines().filter_map(Address::parse).collect();
    let names = || {
        host.files
            .keys()
            .filter_map(|path| path.strip_prefix("/sys/class/net/")?.strip_suffix("/mtu"))
    };
    let mut facts: Map = names().map(|name| (name, interface(host, name, &addresses))).collect();
    for (version, v4) in [(4, true), (6, false)] {
        let public = addresses
            .iter()
            .filter(|address| address.is_v4() == v4 && !address.net.addr().is_loopback());
        let default = default_route(&host.output(&format!("route{version}")), &addresses, &facts);
        facts.insert(
            format!("all_ipv{version}_addresses"),
            public.map(|address| address.net.addr().to_string()).collect::<Value>(),
        );
        facts.insert(format!("default_ipv{version}"), default);
    }
    facts.insert("interfaces", names().collect::<Value>());
    facts
}

fn interface(host: &Host, name: &str, addresses: &[Address<'_>]) -> Map {
    let file = |file| host.file(&format!("/sys/class/net/{name}/{file}"));
    let number = |name| file(name).and_then(|text| text.parse::<i64>().ok());
    let kind = match number("type") {
        _ if host.has(&format!("/sys/class/net/{name}/bridge")) => "bridge",
        _ if host.has(&format!("/sys/class/net/{name}/bonding")) => "bonding",
        Some(1) => "ether",
        Some(32) => "infiniband",
        Some(512) => "ppp",
        Some(772) => "loopback",
        Some(65_534) => "tunnel",
        _ => "unknown",
    };
    let flags = file("flags")
        .and_then(|text| u32::from_str_radix(text.strip_prefix("0x")?, 16).ok())
        .unwrap_or_default();
    let mut facts = map! {
        "device": name, "mtu": number("mtu"), "active": file("operstate") != Some("down"), "type": kind,
        "promisc": flags & 0x100 != 0,
    };
    facts.extend(
        file("address").filter(|mac| *mac != "00:00:00:00:00:00").map(|mac| ("macaddress", mac)),
    );
    facts.extend(number("speed").map(|speed| ("speed", speed)));
    let (mut v4, v6): (Vec<_>, Vec<_>) = addresses
        .iter()
        .filter(|address| address.interface == name)
        .partition(|address| address.is_v4());
    v4.sort_by_key(|address| address.secondary);
    facts.extend(v4.first().map(|address| ("ipv4", address.facts())));
    for (key, list) in [("ipv4_secondaries", v4.get(1..).unwrap_or_default()), ("ipv6", &v6)] {
        facts.extend(
            (!list.is_empty())
                .then(|| (key, list.iter().map(|address| address.facts()).collect::<Value>())),
        );
    }
    facts
}

fn default_route(route: &str, addresses: &[Address<'_>], interfaces: &Map) -> Map {
    let known = [("interface", "dev"), ("address", "src"), ("gateway", "via")];
    let mut facts: Map =
        known.into_iter().filter_map(|(name, key)| Some((name, after(route, key)?))).collect();
    let source = after(route, "src").and_then(|text| text.parse().ok());
    if let Some(address) = addresses.iter().find(|address| Some(address.net.addr()) == source) {
        facts.extend(address.facts().cloned());
        facts.extend(address.is_v4().then_some(("alias", address.interface)));
        let interface = interfaces.get(address.interface);
        facts.extend(
            ["macaddress", "mtu", "type"]
                .into_iter()
                .filter_map(|key| Some((key, interface?.get(key)?))),
        );
    }
    facts
}
