//! Facts about a Linux host's interfaces, addresses and default routes.

use std::net::IpAddr;

use indexmap::IndexSet;
use ipnet::IpNet;

use super::{Host, Subset};
use crate::remote::modules::support::map;
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[Subset {
    names: "network interfaces default_ipv4 default_ipv6 all_ipv4_addresses all_ipv6_addresses",
    needs: &["platform", "distribution"],
    minimal: false,
    files: "/sys/class/net/*/address /sys/class/net/*/mtu /sys/class/net/*/operstate \
        /sys/class/net/*/type /sys/class/net/*/flags /sys/class/net/*/speed \
        /sys/class/net/*/bridge/bridge_id /sys/class/net/*/bridge/stp_state \
        /sys/class/net/*/bonding/* /sys/class/net/*/bonding_slave/perm_hwaddr",
    links: "/sys/class/net/*/device /sys/class/net/*/device/driver/module",
    paths: "/sys/class/net/*/bridge /sys/class/net/*/bonding /sys/class/net/*/brif/*",
    script: include_str!("network.sh"),
    facts: network,
    doubt: |_| None,
}];

/// One line of `ip -o addr`.
struct Address<'a> {
    interface: &'a str,
    /// The interface's name, or an alias such as `eth0:1`.
    label: &'a str,
    net: IpNet,
    broadcast: &'a str,
    scope: &'a str,
    is_secondary: bool,
}

/// The word that follows `key`.
fn after<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_whitespace().skip_while(|word| *word != key).nth(1)
}

impl<'a> Address<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        // A backslash stands for the line break before the lifetimes.
        let line = line.split('\\').next()?;
        let own = after(line, "inet").or(after(line, "inet6"))?;
        // On a point-to-point link, the peer has the prefix.
        let (_, prefix) = after(line, "peer").unwrap_or(own).split_once('/')?;
        let net = IpNet::new(own.split('/').next()?.parse().ok()?, prefix.parse().ok()?).ok()?;
        let interface = line.split_whitespace().nth(1)?;
        Some(Self {
            interface,
            label: if net.addr().is_ipv4() { line.split_whitespace().last()? } else { interface },
            net,
            broadcast: after(line, "brd").unwrap_or_default(),
            scope: after(line, "scope").unwrap_or_default(),
            is_secondary: line.contains(" secondary "),
        })
    }

    fn version(&self) -> u8 {
        if self.net.addr().is_ipv4() { 4 } else { 6 }
    }

    fn facts(&self) -> Map {
        let mut facts = map! {
            "address": self.net.addr().to_string(),
            "prefix": self.net.prefix_len().to_string(),
        };
        if self.version() == 4 {
            facts.insert("netmask", self.net.netmask().to_string());
            facts.insert("network", self.net.network().to_string());
            facts.insert("broadcast", self.broadcast);
        } else {
            facts.insert("scope", self.scope);
        }
        facts
    }
}

fn network(host: &Host) -> Map {
    let listings = [4, 6].map(|version| (version, host.output(&format!("ipv{version}"))));
    let lines = listings.iter().flat_map(|(_, listing)| listing.lines());
    let addresses: Vec<_> = lines.filter_map(Address::parse).collect();
    let mut interfaces = Map::new();
    for name in host.folders_with("/sys/class/net/", "mtu") {
        interfaces.insert(name, Interface { host, name }.facts());
    }
    for address in &addresses {
        add_address(&mut interfaces, address);
    }

    let mut facts = interfaces.clone();
    let names = interfaces.names().map(|name| name.replace(':', "_"));
    facts.insert("interfaces", names.collect::<Value>());
    let mut reachable = Map::new();
    for (version, listing) in &listings {
        let mut public = Vec::new();
        for address in addresses.iter().filter(|address| address.version() == *version) {
            if !address.net.addr().is_loopback() {
                public.push(Value::from(address.net.addr().to_string()));
            }
        }
        facts.insert(format!("all_ipv{version}_addresses"), public);
        // Only the answer to `route get` starts with an address.
        let route = listing.lines().find(|line| starts_with_address(line)).unwrap_or_default();
        facts
            .insert(format!("default_ipv{version}"), default_route(route, &addresses, &interfaces));
        reachable.insert(format!("ipv{version}"), local_networks(listing));
    }
    facts.insert("locally_reachable_ips", reachable);
    facts
}

fn starts_with_address(line: &str) -> bool {
    line.split(' ').next().is_some_and(|word| word.parse::<IpAddr>().is_ok())
}

/// An alias is an interface of its own, with nothing but addresses.
fn add_address(interfaces: &mut Map, address: &Address<'_>) {
    let mut add = |name: &str, key: &str| {
        let mut facts = interfaces.get(name).and_then(Value::as_map).cloned().unwrap_or_default();
        if key == "ipv4_secondaries" && !address.is_secondary && !facts.contains("ipv4") {
            facts.insert("ipv4", address.facts());
        } else {
            let mut list = facts.get(key).cloned().unwrap_or_else(|| Vec::new().into());
            list.push(address.facts().into());
            facts.insert(key, list);
        }
        interfaces.insert(name, facts);
    };
    if address.version() == 6 {
        add(address.interface, "ipv6");
        return;
    }
    add(address.label, "ipv4_secondaries");
    if address.is_secondary && address.label != address.interface {
        add(address.interface, "ipv4_secondaries");
    }
}

fn default_route(route: &str, addresses: &[Address<'_>], interfaces: &Map) -> Map {
    let mut facts = Map::new();
    for (name, key) in [("interface", "dev"), ("address", "src"), ("gateway", "via")] {
        if let Some(value) = after(route, key) {
            facts.insert(name, value);
        }
    }
    let source = after(route, "src").and_then(|text| text.parse().ok());
    let Some(address) = addresses.iter().find(|address| Some(address.net.addr()) == source) else {
        return facts;
    };
    facts.extend(address.facts().iter());
    if address.version() == 4 {
        facts.insert("alias", address.label);
    }
    for key in ["macaddress", "mtu", "type"] {
        if let Some(value) = interfaces.get(address.interface).and_then(|facts| facts.get(key)) {
            facts.insert(key, value);
        }
    }
    facts
}

/// The destinations of the `local` routes in a table, each once.
fn local_networks(table: &str) -> Value {
    let routes = table.lines().filter(|line| line.starts_with("local "));
    let networks: IndexSet<_> = routes.filter_map(|line| after(line, "local")).collect();
    Value::from_iter(networks)
}

struct Interface<'h> {
    host: &'h Host,
    name: &'h str,
}

impl Interface<'_> {
    fn path(&self, inside: &str) -> String {
        format!("/sys/class/net/{}/{inside}", self.name)
    }

    fn file(&self, inside: &str) -> Option<&str> {
        self.host.file(&self.path(inside))
    }

    fn number(&self, inside: &str) -> Option<i64> {
        self.file(inside)?.parse().ok()
    }

    /// All but its addresses.
    fn facts(&self) -> Map {
        const PROMISCUOUS: u32 = 0x100;
        let flags = self.file("flags").unwrap_or_default().trim_start_matches("0x");
        let mut facts = map! {
            "device": self.name,
            "mtu": self.number("mtu"),
            "active": self.file("operstate") != Some("down"),
            "type": self.link_type(),
            "promisc": u32::from_str_radix(flags, 16).is_ok_and(|flags| flags & PROMISCUOUS != 0),
        };
        let optional = map! {
            "macaddress": self.file("address").filter(|mac| *mac != "00:00:00:00:00:00"),
            "perm_macaddress": self.file("bonding_slave/perm_hwaddr"),
            "speed": self.number("speed"),
            "module": self.host.link(&self.path("device/driver/module")),
            "pciid": self.host.link(&self.path("device")),
        };
        facts.extend(optional.iter().filter(|(_, value)| !value.is_null()));
        if self.host.has(&self.path("bridge")) {
            facts.insert("type", "bridge");
            facts.insert("interfaces", Value::from_iter(self.host.paths_in(&self.path("brif/"))));
            facts.insert("id", self.file("bridge/bridge_id").unwrap_or_default());
            facts.insert("stp", self.file("bridge/stp_state") == Some("1"));
        }
        if self.host.has(&self.path("bonding")) {
            self.add_bond(&mut facts);
        }
        self.add_ethtool(&mut facts);
        facts
    }

    /// By the numbers of the kernel's `if_arp.h`.
    fn link_type(&self) -> &'static str {
        match self.number("type") {
            Some(1) => "ether",
            Some(32) => "infiniband",
            Some(512) => "ppp",
            Some(772) => "loopback",
            Some(65_534) => "tunnel",
            _ => "unknown",
        }
    }

    fn add_bond(&self, facts: &mut Map) {
        let words =
            |name| self.file(&format!("bonding/{name}")).unwrap_or_default().split_whitespace();
        facts.insert("type", "bonding");
        facts.insert("slaves", words("slaves").collect::<Value>());
        for name in ["mode", "miimon", "lacp_rate"] {
            facts.insert(name, words(name).next().unwrap_or_default());
        }
        if let Some(primary) = words("primary").next() {
            facts.insert("primary", primary);
            facts.insert("all_slaves_active", words("all_slaves_active").next() == Some("1"));
        }
    }

    /// `ethtool` prints nothing for a question that an interface can't answer.
    fn add_ethtool(&self, facts: &mut Map) {
        let listing = self.host.output(&format!("features {}", self.name));
        if !listing.is_empty() {
            let mut features = Map::new();
            for (name, state) in listing.lines().filter_map(|line| line.split_once(": ")) {
                features.insert(name.trim().replace('-', "_"), state.trim());
            }
            facts.insert("features", features);
        }
        let clock = self.host.output(&format!("clock {}", self.name));
        if !clock.is_empty() {
            let constants = |prefix| -> Value {
                let words = clock.split(|c: char| !c.is_alphanumeric() && c != '_');
                words.filter_map(|word| word.strip_prefix(prefix)).map(str::to_lowercase).collect()
            };
            facts.insert("timestamping", constants("SOF_TIMESTAMPING_"));
            facts.insert("hw_timestamp_filters", constants("HWTSTAMP_FILTER_"));
            if let Some(Ok(index)) = after(&clock, "Clock:").map(str::parse::<u32>) {
                facts.insert("phc_index", index);
            }
        }
    }
}
