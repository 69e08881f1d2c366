//! The tests of `ansible.utils`. They follow Python's `ipaddress`, which is stricter than
//! `netaddr`.

use std::net::ToSocketAddrs;

use super::net::{MAPPED, Net, V4};
use crate::error::{Error, ErrorKind, Result};
use crate::python::regex::{Flags, Regex};
use crate::python::{Args, string};
use crate::template::Runtime;
use crate::template::plugins::Test;
use crate::value::Value;

/// A test of one address or network, which is false for anything else.
macro_rules! test {
    ($name:literal, $read:ident, $holds:expr) => {
        Test::new(concat!("ansible.utils.", $name), |_, value, args| {
            args.bind([])?;
            Ok($read(value).is_some_and($holds))
        })
    };
}

pub(crate) const TESTS: &[Test] = &[
    test!("ip", strict_network, |_| true),
    test!("ipv4", strict_network, Net::is_v4),
    test!("ipv6", strict_network, |net| !net.is_v4()),
    test!("ip_address", address, |_| true),
    test!("ipv4_address", address, Net::is_v4),
    test!("ipv6_address", address, |net| !net.is_v4()),
    test!("ipv4_netmask", address, |net| net.is_v4()
        && net.address > 0
        && net.length_as_netmask().is_some()),
    test!("ipv4_hostmask", address, |net| net.is_v4()
        && net.length_as_hostmask().is_some()
        && net.length_as_netmask().is_none()),
    test!("ipv6_ipv4_mapped", address, |net| net.is_in("::ffff:0:0/96")),
    test!("ipv6_sixtofour", address, |net| net.is_in("2002::/16")),
    test!("ipv6_teredo", address, |net| net.is_in("2001::/32")),
    test!("loopback", address, Net::is_loopback),
    test!("multicast", address, Net::is_multicast),
    test!("private", address, is_private),
    test!("public", address, |net| !is_private(net) && !net.is_in("100.64.0.0/10")),
    test!("reserved", address, |net| net.is_in(RESERVED)),
    test!("unspecified", address, |net| net.address == 0),
    Test::new("ansible.utils.in_network", |_, value, args| {
        Ok(is_subnet(value, args.require(["network"])?[0]))
    }),
    Test::new("ansible.utils.subnet_of", |_, value, args| {
        Ok(is_subnet(value, args.require(["network_b"])?[0]))
    }),
    Test::new("ansible.utils.supernet_of", |_, value, args| {
        Ok(is_subnet(args.require(["network_b"])?[0], value))
    }),
    Test::new("ansible.utils.in_any_network", |runtime, value, args| {
        Ok(networks_around(runtime, value, args)? > 0)
    }),
    Test::new("ansible.utils.in_one_network", |runtime, value, args| {
        Ok(networks_around(runtime, value, args)? == 1)
    }),
    Test::new("ansible.utils.mac", is_mac),
    Test::new("ansible.utils.resolvable", is_resolvable),
];

const PRIVATE: &str =
    "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4
    ::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10";
const RESERVED: &str =
    "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

fn is_private(net: Net) -> bool {
    let mapped = net.address.checked_sub(MAPPED).and_then(|address| Net::new(V4, address, V4));
    mapped.unwrap_or(net).is_in(PRIVATE)
}

/// An address, with a zone such as `%eth0` if it is IPv6.
fn address(value: &Value) -> Option<Net> {
    let text = value.as_str()?;
    match text.split_once('%') {
        Some((address, zone)) if !zone.is_empty() && !zone.contains(['%', '/']) => {
            Net::parse_address(address).filter(|net| !net.is_v4())
        }
        _ => Net::parse_address(text),
    }
}

/// A network with no host bits set, or one address.
pub(super) fn strict_network(value: &Value) -> Option<Net> {
    let Some((host, suffix)) = value.as_str()?.split_once('/') else { return address(value) };
    let host = address(&host.into())?;
    let is_plain = suffix.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    Net::parse(&format!("{}/{suffix}", host.ip())).filter(|net| is_plain && *net == net.first())
}

fn is_subnet(inner: &Value, outer: &Value) -> bool {
    match (strict_network(inner), strict_network(outer)) {
        (Some(inner), Some(outer)) => outer.covers(inner),
        _ => false,
    }
}

fn networks_around(runtime: &Runtime, value: &Value, args: Args) -> Result<usize> {
    let [networks] = args.require(["networks"])?;
    Ok(runtime.iterate(networks)?.iter().filter(|network| is_subnet(value, network)).count())
}

fn is_mac(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    const FORMS: &str =
        r"(?ai)(?:[\da-f]{2}(?:[:-][\da-f]{2}){5}|[\da-f]{4}(?:\.[\da-f]{4}){2}|[\da-f]{12})$";
    args.bind([])?;
    Ok(Regex::new(FORMS, Flags::default(), runtime.limits())?
        .match_start(string(value)?)?
        .is_some())
}

fn is_resolvable(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    args.bind([])?;
    let permissions = runtime.loader().permissions();
    if permissions.untrusted || permissions.runs_nothing {
        return Err(Error::new(ErrorKind::Refused, "an untrusted project may not look up names"));
    }
    if address(value).is_some() {
        return Err(Error::unsupported("kkvars does not look up the name of an address"));
    }
    runtime.mark_impure();
    Ok((string(value)?, 0).to_socket_addrs().is_ok())
}
