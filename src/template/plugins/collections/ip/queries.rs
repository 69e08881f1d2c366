//! What `ipaddr` can be asked about one address. Ansible's answer for "no" is sometimes null and
//! sometimes false.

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
    match answer {
        Some(answer) => answer.into(),
        None => false.into(),
    }
}

/// The answer if the condition holds, and else null.
fn only_if(holds: bool, answer: impl Into<Value>) -> Value {
    if holds { answer.into() } else { Value::NULL }
}

pub(super) fn answer(written: &Written, query: &str) -> Result<Value> {
    let net = written.net;
    let same_if = |holds: bool| only_if(holds, &written.text);
    let is_single = net.host_bits() == 0;
    let is_pair = net.host_bits() == 1;
    let is_first = net == net.first();
    let is_at_an_end = is_first || net == net.last();
    let names_network = is_first && !is_single;
    let names_host = !is_single && (is_pair || !is_first);
    let usable = || {
        if written.is_bare {
            let message = format!("'{query}' needs a network, and {} has no prefix", net.ip());
            return Err(Error::template(message));
        }
        Ok(net.usable())
    };
    Ok(match query {
        "" => written.canonical().into(),
        "bool" => true.into(),
        "version" => if net.is_v4() { 4 } else { 6 }.into(),
        "type" => if names_network { "network" } else { "address" }.into(),
        "address" | "ip" => only_if(is_single || names_host || !net.is_v4(), net.ip()),
        "address/prefix" | "host/prefix" | "gateway" | "gw" | "hostnet" | "router" => {
            if is_single || is_pair || !is_at_an_end {
                net.to_string().into()
            } else {
                false.into()
            }
        }
        "host" => only_if(is_single || names_host, net.to_string()),
        "ip/prefix" => only_if(names_host, net.to_string()),
        "ip_netmask" => only_if(names_host, format!("{} {}", net.ip(), net.netmask().ip())),
        "cidr" => net.to_string().into(),
        "net" => only_if(names_network, net.to_string()),
        "subnet" | "network/prefix" => net.first().to_string().into(),
        "network" | "network_id" => net.first().ip().into(),
        "broadcast" => only_if(net.host_bits() > 1, net.last().ip()),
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
        "next_usable" | "previous_usable" => {
            usable()?;
            let offset = if query == "next_usable" { 1 } else { -1 };
            usable_neighbour(net, &offset.into())
        }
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
        "6to4" if net.is_v4() && (is_public(net) || is_private(net)) => {
            format!("2002:{:04x}:{:04x}::1/48", net.address >> 16, net.address as u16).into()
        }
        "6to4" if net.is_in("2002::/16") => same_if(true),
        "6to4" => false.into(),
        "link-local" => same_if(net.is_in("169.254.0.0/16 fe80::/10")),
        "lo" | "loopback" => same_if(net.is_loopback()),
        "multicast" => same_if(net.first().is_multicast() && net.last().is_multicast()),
        "unicast" => same_if(!(net.first().is_multicast() && net.last().is_multicast())),
        "private" => same_if(is_private(net)),
        "public" => same_if(is_public(net)),
        // The rest is the number of an address in the network, or a network to be inside.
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
    let is_link = net.host_bits() <= 2;
    match net.usable() {
        Some((first, last)) if is_link && net == first => Ok(last),
        Some((first, last)) if is_link && net == last => Ok(first),
        _ => Err(Error::template(format!("{net} is not one end of a point-to-point link"))),
    }
}

fn embedded_v4(net: Net) -> Option<Net> {
    let low = net.address & low_bits(V4);
    match net.address - low {
        0 | MAPPED => Net::new(V4, low, net.prefix.checked_sub(V6 - V4)?),
        _ => None,
    }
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
