//! What `ipaddr` can be asked about one address. Ansible's answer for "no" is sometimes null and sometimes false.

use super::net::{MAPPED, Net, V4, V6, low_bits};
use super::{Written, integer, network};
use crate::error::{Error, Result};
use crate::value::Value;

/// IANA's special-purpose ranges that are not globally reachable, and the exceptions inside them.
const NOT_GLOBAL: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4
    ::/127 ::ffff:0:0/96 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10";
const GLOBAL_AFTER_ALL: &str = "192.0.0.9 192.0.0.10 2001:1::1 2001:1::2 2001:3::/32 2001:4:112::/48 2001:20::/28 2001:30::/28";

fn is_private(net: Net) -> bool {
    net.is_in(NOT_GLOBAL) && !net.is_in(GLOBAL_AFTER_ALL)
}

fn is_public(net: Net) -> bool {
    !is_private(net)
        && !net.is_multicast()
        && net.length_as_netmask().or(net.length_as_hostmask()).is_none()
}

pub(super) fn or_false(answer: Option<impl Into<Value>>) -> Value {
    answer.map_or(false.into(), Into::into)
}

pub(super) fn answer(written: &Written, query: &str) -> Result<Value> {
    let net = written.net;
    let same_if = |holds: bool| Value::from(holds.then_some(&written.text));
    let (is_single, is_pair, is_first) =
        (net.host_bits() == 0, net.host_bits() == 1, net == net.first());
    let names_network = is_first && !is_single;
    let names_host = !is_single && (is_pair || !is_first);
    let usable = || match written.is_bare {
        true => Err(Error::template(format!(
            "'{query}' needs a network, and {} has no prefix",
            net.ip()
        ))),
        false => Ok(net.usable()),
    };
    Ok(match query {
        "" => written.canonical().into(),
        "bool" => true.into(),
        "version" => if net.is_v4() { 4 } else { 6 }.into(),
        "type" => if names_network { "network" } else { "address" }.into(),
        "address" | "ip" => (is_single || names_host || !net.is_v4()).then(|| net.ip()).into(),
        "address/prefix" | "host/prefix" | "gateway" | "gw" | "hostnet" | "router" => or_false(
            (is_single || is_pair || !is_first && net != net.last()).then(|| net.to_string()),
        ),
        "host" => (is_single || names_host).then(|| net.to_string()).into(),
        "ip/prefix" => names_host.then(|| net.to_string()).into(),
        "ip_netmask" => names_host.then(|| format!("{} {}", net.ip(), net.netmask().ip())).into(),
        "cidr" => net.to_string().into(),
        "net" => names_network.then(|| net.to_string()).into(),
        "subnet" | "network/prefix" => net.first().to_string().into(),
        "network" | "network_id" => net.first().ip().into(),
        "broadcast" => (net.host_bits() > 1).then(|| net.last().ip()).into(),
        "prefix" => net.prefix.into(),
        "netmask" => net.netmask().ip().into(),
        "hostmask" | "wildcard" => net.hostmask().ip().into(),
        "network_netmask" => format!("{} {}", net.first().ip(), net.netmask().ip()).into(),
        "network_wildcard" => format!("{} {}", net.first().ip(), net.hostmask().ip()).into(),
        "size" => net.size().into(),
        "size_usable" => {
            net.usable().map_or(0, |(first, last)| last.address - first.address + 1).into()
        }
        "first_usable" => usable()?.map(|(first, _)| first.ip()).into(),
        "last_usable" => usable()?.map(|(_, last)| last.ip()).into(),
        "range_usable" => {
            usable()?.map(|(first, last)| format!("{}-{}", first.ip(), last.ip())).into()
        }
        "next_usable" => usable().map(|_| usable_neighbour(net, &1.into()))?,
        "previous_usable" => usable().map(|_| usable_neighbour(net, &(-1).into()))?,
        "peer" => peer(net)?.ip().into(),
        "int" if written.is_bare => net.address.into(),
        "int" => format!("{}/{}", net.address, net.prefix).into(),
        "revdns" => reverse_name(net).into(),
        "wrap" | "ipv4" if net.is_v4() => same_if(true),
        "wrap" if written.is_bare => format!("[{}]", net.ip()).into(),
        "wrap" => format!("[{}]/{}", net.ip(), net.prefix).into(),
        "ipv4" => or_false(embedded_v4(net).map(|net| net.to_string())),
        "ipv6" if net.is_v4() => {
            Net { bits: V6, address: MAPPED | net.address, prefix: net.prefix + V6 - V4 }
                .to_string()
                .into()
        }
        "ipv6" => same_if(true),
        "6to4" if names_network => false.into(),
        "6to4" if net.is_v4() => {
            or_false((is_public(net) || is_private(net)).then(|| {
                format!("2002:{:04x}:{:04x}::1/48", net.address >> 16, net.address as u16)
            }))
        }
        "6to4" => or_false(net.is_in("2002::/16").then_some(&written.text)),
        "link-local" => same_if(net.is_in("169.254.0.0/16 fe80::/10")),
        "lo" | "loopback" => same_if(net.is_loopback()),
        "multicast" => same_if(net.first().is_multicast() && net.last().is_multicast()),
        "unicast" => same_if(!(net.first().is_multicast() && net.last().is_multicast())),
        "private" => same_if(is_private(net)),
        "public" => same_if(is_public(net)),
        _ => match (integer(&query.into()), network(&query.into())) {
            (Ok(_), _) if is_single => written.canonical().into(),
            (Ok(index), _) => or_false(net.nth(&index).map(|net| net.to_string())),
            (_, Some(range)) => same_if(range.covers(net)),
            _ => return Err(Error::template(format!("there is no query '{query}'"))),
        },
    })
}

pub(super) fn usable_neighbour(net: Net, offset: &num_bigint::BigInt) -> Value {
    let is_usable =
        |next: &Net| net.usable().is_some_and(|(first, last)| (first..=last).contains(next));
    net.plus(offset).filter(is_usable).map(Net::ip).into()
}

/// The other end of a point-to-point link.
fn peer(net: Net) -> Result<Net> {
    match net.usable().filter(|_| net.host_bits() <= 2) {
        Some((first, last)) if net == first => Ok(last),
        Some((first, last)) if net == last => Ok(first),
        _ => Err(Error::template(format!("{net} is not one end of a point-to-point link"))),
    }
}

fn embedded_v4(net: Net) -> Option<Net> {
    let low = net.address & low_bits(V4);
    Net::new(V4, low, net.prefix.checked_sub(V6 - V4)?)
        .filter(|_| matches!(net.address - low, 0 | MAPPED))
}

fn reverse_name(net: Net) -> String {
    if net.is_v4() {
        net.pieces(8)
            .rev()
            .map(|octet| format!("{octet}."))
            .chain(["in-addr.arpa.".into()])
            .collect()
    } else {
        net.pieces(4).rev().map(|digit| format!("{digit:x}.")).chain(["ip6.arpa.".into()]).collect()
    }
}
