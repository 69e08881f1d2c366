//! Filters that count along, divide, compare and merge networks.

use std::ops::RangeInclusive;

use num_bigint::BigInt;

use super::net::{Net, low_bits};
use super::predicates::strict_network;
use super::queries::{or_false, usable_neighbour};
use super::{integer, network, query_text};
use crate::error::{Error, Result};
use crate::python::{Args, expected, given};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::template::plugins::arguments::text_or;
use crate::value::{Kind, Map, Value, python};

pub(crate) const FILTERS: &[Filter] = &[
    Filter::new("ansible.utils.ipmath", ipmath),
    Filter::new("ansible.utils.ipsubnet", ipsubnet),
    Filter::new("ansible.utils.nthhost", nthhost),
    Filter::new("ansible.utils.next_nth_usable", |_, value, args| nth_usable(value, args, 1)),
    Filter::new("ansible.utils.previous_nth_usable", |_, value, args| nth_usable(value, args, -1)),
    Filter::new("ansible.utils.network_in_network", network_in_network),
    Filter::new("ansible.utils.network_in_usable", network_in_usable),
    Filter::new("ansible.utils.reduce_on_network", reduce_on_network),
    Filter::new("ansible.utils.cidr_merge", cidr_merge),
    Filter::new("ansible.utils.usable_range", usable_range),
];

fn parsed(value: &Value) -> Result<Net> {
    Net::parse(&value.text())
        .ok_or_else(|| Error::template(format!("{value:?} is not an IP address or network")))
}

fn ipmath(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [amount] = args.require(["amount"])?;
    match parsed(value)?.plus(&integer(amount)?) {
        Some(moved) => Ok(moved.ip().into()),
        None => Err(Error::template("the result is outside the range of addresses")),
    }
}

fn nthhost(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [index] = args.bind(["query"])?;
    let (Some(net), Ok(index)) = (network(value), integer(&query_text(index).into())) else {
        return Ok(false.into());
    };
    match net.nth(&index) {
        None if index < BigInt::ZERO => {
            Err(Error::template(format!("{net} has no address at {index}")))
        }
        found => Ok(or_false(found.map(Net::ip))),
    }
}

fn nth_usable(value: &Value, args: Args, direction: i32) -> Result<Value> {
    let offset = integer(args.require(["offset"])?[0])? * direction;
    Ok(or_false(network(value).map(|net| usable_neighbour(net, &offset))))
}

fn ipsubnet(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [query, index] = args.bind(["query", "index"])?;
    let (query, index) = (query_text(query), given(index).map(integer).transpose()?);
    let Some(net) = network(value).map(Net::first) else { return Ok(false.into()) };
    if query.is_empty() {
        return Ok(net.to_string().into());
    }
    if !query.bytes().all(|byte| byte.is_ascii_digit()) {
        // The query is a larger network, and the answer is which of its parts this one is.
        let outer = network(&query.as_ref().into()).filter(|outer| outer.covers(net));
        let outer =
            outer.ok_or_else(|| Error::template(format!("{net} is not inside '{query}'")))?;
        let before = BigInt::from(net.address - outer.first().address) >> net.host_bits();
        return Ok((before + 1_u8).to_string().into());
    }
    let Some(sized) = query.parse().ok().and_then(|prefix| Net::new(net.bits, net.address, prefix))
    else {
        return Ok(false.into());
    };
    match (net.host_bits(), index) {
        (0, index) => supernet(sized, &index.unwrap_or_default()),
        (_, Some(index)) => {
            Ok(or_false(subnet(net, sized, &index).map(|subnet| subnet.to_string())))
        }
        (_, None) => match sized.prefix.checked_sub(net.prefix) {
            Some(more) => Ok((BigInt::from(1) << more).to_string().into()),
            None => Err(Error::template(format!("{net} is smaller than a /{}", sized.prefix))),
        },
    }
}

/// One of the parts of `net` that are as big as `first`.
fn subnet(net: Net, first: Net, index: &BigInt) -> Option<Net> {
    net.nth(&(index << first.host_bits())).map(|found| first.at(found.address))
}

/// One of the networks around an address, from the size of `widest` down to two addresses.
fn supernet(widest: Net, index: &BigInt) -> Result<Value> {
    let place = i64::try_from(index)
        .ok()
        .and_then(|index| python::position(index, widest.host_bits() as usize));
    match place {
        // Ansible gives up on an index past half of the bits, even where there is such a network.
        _ if *index > (widest.bits / 2).into() => Ok(false.into()),
        Some(place) => {
            Ok(Net { prefix: widest.prefix + place as u32, ..widest }.first().to_string().into())
        }
        None if *index < BigInt::ZERO => Ok(false.into()),
        None => {
            Err(Error::template(format!("there is no network at {index} around {}", widest.ip())))
        }
    }
}

/// The first and last address, as Ansible has them: a /31 ends at its own address, and what is no
/// address is 0.
fn extent(net: Option<Net>) -> RangeInclusive<u128> {
    match net {
        Some(net) if net.host_bits() > 1 => net.first().address..=net.last().address,
        Some(net) => net.first().address..=net.address,
        None => 0..=0,
    }
}

fn encloses(outer: RangeInclusive<u128>, inner: RangeInclusive<u128>) -> bool {
    outer.start() <= inner.start() && inner.end() <= outer.end()
}

fn network_in_network(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [inner] = args.require(["test"])?;
    Ok(encloses(extent(network(value)), extent(network(inner))).into())
}

fn network_in_usable(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [inner] = args.require(["test"])?;
    let outer = network(value);
    let usable = match outer.and_then(Net::usable) {
        Some((first, last)) => first.address..=last.address,
        None => extent(outer),
    };
    Ok(encloses(usable, extent(network(inner))).into())
}

/// An argument of the type `list`, which may be text with commas.
fn listed(value: &Value) -> Result<Vec<Value>> {
    match value.kind() {
        Kind::List(items) => Ok(items.to_vec()),
        Kind::Str(text) => Ok(text.split(',').map(Value::from).collect()),
        _ => Err(expected("a list of addresses", value)),
    }
}

fn reduce_on_network(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let outer = network(args.require(["network"])?[0]);
    let is_inside = |inner: Option<Net>| {
        inner.map(Net::is_v4) == outer.map(Net::is_v4) && encloses(extent(outer), extent(inner))
    };
    Ok(listed(value)?.into_iter().filter(|item| is_inside(network(item))).collect())
}

fn cidr_merge(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [action] = args.bind(["action"])?;
    let mut nets = listed(value)?.iter().map(parsed).collect::<Result<Vec<_>>>()?;
    nets.sort_by_key(|net| (net.first(), net.address));
    match (text_or(action, "merge")?, nets.as_slice()) {
        ("merge", _) => Ok(merged(&nets).iter().map(Net::to_string).collect()),
        ("span", []) => Ok(Value::NULL),
        ("span", [only]) => Ok(only.to_string().into()),
        ("span", [lowest, .., highest]) if lowest.bits == highest.bits => {
            // Like netaddr, it widens the last network until that starts no later than the first.
            let mut span = highest.last();
            while span.prefix > 0 && span.address > lowest.first().address {
                span = Net { prefix: span.prefix - 1, ..span }.first();
            }
            Ok(span.to_string().into())
        }
        ("span", _) => Err(Error::template("one network can't span IPv4 and IPv6")),
        _ => Err(Error::template("the action must be merge or span")),
    }
}

/// The fewest networks that cover the `sorted` ones. One that touches no other stays as it was
/// written.
fn merged(sorted: &[Net]) -> Vec<Net> {
    let mut merged = Vec::new();
    let mut rest = sorted;
    while let [start, others @ ..] = rest {
        let mut end = start.last().address;
        rest = others;
        while let [next, after @ ..] = rest
            && next.bits == start.bits
            && next.first().address <= end.saturating_add(1)
        {
            end = end.max(next.last().address);
            rest = after;
        }
        if rest.len() == others.len() {
            merged.push(*start);
            continue;
        }
        let mut block = widest(start.first(), end);
        merged.push(block);
        while block.last().address < end {
            block = widest(block.at(block.last().address + 1), end);
            merged.push(block);
        }
    }
    merged
}

/// The largest network that starts at the address of `start` and doesn't go past `end`.
fn widest(start: Net, end: u128) -> Net {
    let fits = |host_bits: &u32| {
        let hosts = low_bits(*host_bits);
        start.address & hosts == 0 && start.address | hosts <= end
    };
    Net { prefix: start.bits - (0..=start.bits).rfind(fits).unwrap_or(0), ..start }
}

fn usable_range(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind([])?;
    let net = strict_network(value)
        .ok_or_else(|| Error::template(format!("{value:?} is not a network")))?;
    let count = usize::try_from(net.size()).unwrap_or(usize::MAX);
    runtime.check_size(count.saturating_mul(2 * size_of::<Value>()))?;
    runtime.charge(count)?;
    let addresses: Value =
        (net.address..=net.last().address).map(|address| net.at(address).plain_ip()).collect();
    Ok(Map::from_iter([("usable_ips", addresses), ("number_of_ips", count.into())]).into())
}
