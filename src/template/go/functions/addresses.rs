//! KubeKey's functions on IP addresses.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::rc::Rc;

use ipnet::IpNet;

use super::{Call, Function, fixed};
use crate::error::Result;
use crate::template::go::reader::Reader;
use crate::template::go::value::{GoValue, TEXT_LIST};

/// A list of up to this many addresses is an ordinary one.
const FEW: u128 = 256;

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("ipInCIDR", 1, |call| {
        let addresses = Addresses::parse(call.text(0)?);
        if addresses.len() <= FEW {
            addresses.spelt_out(call.reader())
        } else {
            Ok(GoValue::Addresses(Rc::new(addresses)))
        }
    }),
    fixed("ipFamily", 1, family),
    fixed("isIP", 1, |call| Ok(without_port(call.text(0)?).parse::<IpAddr>().is_ok().into())),
];

/// The addresses of some networks and ranges, each worked out when it is asked for.
pub(in crate::template::go) struct Addresses {
    written: String,
    parts: Vec<Part>,
}

enum Part {
    /// Both ends count.
    Range { first: u128, last: u128, is_v4: bool },
    /// KubeKey passes on what is neither a network nor a range.
    Single(String),
}

impl Addresses {
    fn parse(text: &str) -> Self {
        let parts = text.split(',').filter_map(|part| Part::parse(part.trim())).collect();
        Self { written: text.to_owned(), parts }
    }

    pub fn len(&self) -> u128 {
        self.parts.iter().map(Part::len).fold(0, u128::saturating_add)
    }

    pub fn get(&self, mut index: u128) -> Option<GoValue> {
        for part in &self.parts {
            match part {
                _ if index >= part.len() => index -= part.len(),
                Part::Single(text) => return Some(text.as_str().into()),
                Part::Range { first, is_v4, .. } => {
                    return Some(address(first + index, *is_v4).to_string().into());
                }
            }
        }
        None
    }

    /// As a search of the list would, it finds only the usual spelling of an address.
    pub fn contains(&self, text: &str) -> bool {
        let wanted = text.parse::<IpAddr>().ok().filter(|wanted| wanted.to_string() == text);
        self.parts.iter().any(|part| match part {
            Part::Single(single) => single == text,
            Part::Range { first, last, is_v4 } => wanted.is_some_and(|wanted| {
                wanted.is_ipv4() == *is_v4 && (*first..=*last).contains(&number(wanted))
            }),
        })
    }

    pub fn spelt_out(&self, reader: &Reader) -> Result<GoValue> {
        let count = usize::try_from(self.len()).unwrap_or(usize::MAX);
        reader.session().charge(count.saturating_mul(8 + self.parts.len()))?;
        let items = (0..self.len()).filter_map(|index| self.get(index)).collect();
        Ok(GoValue::typed_list(TEXT_LIST, items))
    }
}

impl fmt::Display for Addresses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl Part {
    /// `None` for a network or a range that doesn't parse, or has no address.
    fn parse(text: &str) -> Option<Self> {
        let (first, last, is_v4) = if text.contains('/') {
            let network = parse_network(text)?;
            let is_v4 = network.addr().is_ipv4();
            let (first, last) = (number(network.network()), number(network.broadcast()));
            // IPv4 keeps both ends for the network and its broadcast.
            if is_v4 && first < last { (first + 1, last - 1, true) } else { (first, last, is_v4) }
        } else if let Some((first, last)) = text.split_once('-') {
            let (first, last): (IpAddr, IpAddr) =
                (first.trim().parse().ok()?, last.trim().parse().ok()?);
            if first.is_ipv4() != last.is_ipv4() {
                return None;
            }
            (number(first), number(last), first.is_ipv4())
        } else {
            return Some(Self::Single(text.to_owned()));
        };
        if first <= last { Some(Self::Range { first, last, is_v4 }) } else { None }
    }

    fn len(&self) -> u128 {
        match self {
            Self::Range { first, last, .. } => (last - first).saturating_add(1),
            Self::Single(_) => 1,
        }
    }
}

/// With a prefix length or a netmask.
fn parse_network(text: &str) -> Option<IpNet> {
    let (address, mask) = text.split_once('/')?;
    match mask.parse::<IpAddr>() {
        Ok(mask) => IpNet::with_netmask(address.parse().ok()?, mask).ok(),
        Err(_) => IpNet::new(address.parse().ok()?, mask.parse().ok()?).ok(),
    }
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

fn address(number: u128, is_v4: bool) -> IpAddr {
    if is_v4 {
        Ipv4Addr::from_bits(number as u32).into()
    } else {
        Ipv6Addr::from_bits(number).into()
    }
}

fn family(call: &Call) -> Result<GoValue> {
    let text = call.text(0)?;
    let address = match (text.parse::<IpAddr>(), text.parse::<IpNet>()) {
        (Ok(address), _) => address,
        (_, Ok(network)) => network.addr(),
        _ => return Err(call.error(format!("'{text}' is neither an address nor a network"))),
    };
    Ok(if address.to_canonical().is_ipv4() { "IPv4" } else { "IPv6" }.into())
}

fn without_port(text: &str) -> &str {
    if let Some(bracketed) = text.strip_prefix('[') {
        return bracketed.split_once(']').map_or(text, |(address, _)| address);
    }
    match text.split_once(':') {
        Some((address, port)) if !port.contains(':') => address,
        _ => text,
    }
}
