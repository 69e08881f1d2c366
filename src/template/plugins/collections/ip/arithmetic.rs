//! Filters that count along, divide, compare and merge networks.

use num_bigint::BigInt;

use super::net::{Net, low_bits};
use super::predicates::strict_network;
use super::queries::{or_false, usable_neighbour};
use super::{integer, network, query_text};
use crate::error::{Error, Result};
use crate::template::Runtime;
use crate::template::plugins::{Args, Filter};
use crate::template::python::{expected, given, string};
use crate::value::{Kind, Map, Value, python};

pub(crate) const FILTERS: &[Filter] = &[
    Filter::new("ansible.utils.ipmath", ipmath),
    Filter::new("ansible.utils.ipsubnet", ipsubnet),
    Filter::new("ansible.utils.nthhost", nthhost),
    Filter::new("ansible.utils.next_nth_usable", |_, value, args| nth_usable(value, args, 1)),
    Filter::new("ansible.utils.previous_nth_usable", |_, value, args| nth_usable(value, args, -1)),
    Filter::new("ansible.utils.network_in_network", |_, value, args| {
        Ok(encloses(extent(network(value)), extent(network(args.require(["test"])?[0]))).into())
    }),
    Filter::new("ansible.utils.network_in_usable", |_, value, args| {
        let net = network(value);
        let usable = net
            .and_then(Net::usable)
            .map_or(extent(net), |(first, last)| (first.address, last.address));
        Ok(encloses(usable, extent(network(args.require(["test"])?[0]))).into())
    }),
    Filter::new("ansible.utils.reduce_on_network", reduce_on_network),
    Filter::new("ansible.utils.cidr_merge", cidr_merge),
    Filter::new("ansible.utils.usable_range", usable_range),
];

fn parsed(value: &Value) -> Result<Net> {
    Net::parse(&python::text(value))
        .ok_or_else(|| Error::template(format!("{value:?} is not an IP address or network")))
}

fn ipmath(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [amount] = args.require(["amount"])?;
    let moved = parsed(value)?.plus(&integer(amount)?);
    Ok(moved
        .ok_or_else(|| Error::template("the result is outside the range of addresses"))?
        .ip()
        .into())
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
        let outer = network(&query.as_ref().into()).filter(|outer| outer.covers(net));
        let outer =
            outer.ok_or_else(|| Error::template(format!("{net} is not inside '{query}'")))?;
        return Ok(((BigInt::from(net.address - outer.first().address) >> net.host_bits()) + 1_u8)
            .to_string()
            .into());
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

/// The first and last address, as Ansible has them: a /31 ends at its own address, and what is no address is 0.
fn extent(net: Option<Net>) -> (u128, u128) {
    net.map_or((0, 0), |net| {
        (net.first().address, if net.host_bits() > 1 { net.last() } else { net }.address)
    })
}

fn encloses(outer: (u128, u128), inner: (u128, u128)) -> bool {
    outer.0 <= inner.0 && inner.1 <= outer.1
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
    match (action.map_or(Ok("merge"), string)?, nets.as_slice()) {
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

/// The fewest networks that cover the `sorted` ones. One that touches no other stays as it was written.
fn merged(sorted: &[Net]) -> Vec<Net> {
    let (mut out, mut rest) = (Vec::new(), sorted);
    while let [start, others @ ..] = rest {
        let mut end = start.last().address;
        let touching = others.iter().take_while(|next| {
            let touches = next.bits == start.bits && next.first().address <= end.saturating_add(1);
            end = if touches { end.max(next.last().address) } else { end };
            touches
        });
        let touching = touching.count();
        rest = &others[touching..];
        let widest_at = |address: u128| {
            let fits =
                |spare: &u32| address & low_bits(*spare) == 0 && address | low_bits(*spare) <= end;
            Net {
                address,
                prefix: start.bits - (0..=start.bits).rfind(fits).unwrap_or(0),
                ..*start
            }
        };
        let next =
            |block: &Net| (block.last().address < end).then(|| widest_at(block.last().address + 1));
        out.extend(std::iter::successors(
            Some(if touching == 0 { *start } else { widest_at(start.first().address) }),
            next,
        ));
    }
    out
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
