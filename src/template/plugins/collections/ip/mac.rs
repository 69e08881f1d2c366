//! Hardware addresses.

use super::net::Net;
use super::queries::or_false;
use super::{network, query_text};
use crate::error::{Error, Result};
use crate::python::Args;
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::value::Value;

pub(crate) const FILTERS: &[Filter] = &[
    Filter::new("ansible.utils.hwaddr", |_, value, args| {
        hwaddr(value, args.bind(["query", "alias"])?[0])
    }),
    Filter::new("ansible.utils.macaddr", |_, value, args| hwaddr(value, args.bind(["query"])?[0])),
    Filter::new("ansible.utils.slaac", slaac),
];

/// An EUI-48, or an EUI-64 if it is long.
#[derive(Clone, Copy)]
struct Hardware {
    number: u64,
    is_long: bool,
}

impl Hardware {
    fn parse(text: &str) -> Option<Self> {
        if let Some(address) = Self::hexadecimal(text) {
            return Some(address);
        }
        let number: u64 = text.parse().ok()?;
        Some(Self { number, is_long: number >> 48 > 0 })
    }

    fn hexadecimal(text: &str) -> Option<Self> {
        let separator = text.chars().find(|c| ":-.".contains(*c)).unwrap_or(':');
        let groups: Vec<_> = text.split(separator).collect();
        let (shortest, longest) = match (groups.len(), separator) {
            (6 | 8, ':' | '-') => (1, 2),
            (3 | 4, _) => (1, 4),
            (2, ':' | '-') => (5, 6),
            (1, _) if text.len() == 16 => (16, 16),
            (1, _) => (11, 12),
            _ => return None,
        };
        let mut number: u64 = 0;
        for group in &groups {
            if !(shortest..=longest).contains(&group.len()) || group.starts_with('+') {
                return None;
            }
            number =
                number.unbounded_shl(4 * longest as u32) | u64::from_str_radix(group, 16).ok()?;
        }
        Some(Self { number, is_long: groups.len() * longest == 16 })
    }

    /// Groups of `digits` digits, each padded to `width`.
    fn written(self, digits: usize, width: usize, separator: &str) -> String {
        let group = |place: usize| {
            format!("{:0width$x}", self.number >> (4 * digits * place) & ((1 << (4 * digits)) - 1))
        };
        Vec::from_iter((0..12 / digits).rev().map(group)).join(separator)
    }

    /// The interface identifier of IPv6's stateless configuration.
    fn interface(self) -> u64 {
        let long = if self.is_long {
            self.number
        } else {
            // `ff:fe` goes between the two halves.
            self.number >> 24 << 40 | 0xfffe << 24 | self.number & 0xff_ffff
        };
        // The bit that tells a local address from a universal one is turned over.
        long ^ 1 << 57
    }
}

fn hwaddr(value: &Value, query: Option<&Value>) -> Result<Value> {
    let (text, query) = (value.text(), query_text(query));
    Ok(match (&*query, Hardware::parse(&text)) {
        ("" | "bool", None) => Value::NULL,
        (_, None) => return Err(Error::template(format!("'{text}' is not a hardware address"))),
        ("", _) => text.into(),
        ("bool", _) => true.into(),
        ("int", Some(address)) => address.number.into(),
        (_, Some(address)) if address.is_long => {
            return Err(Error::template(format!("'{text}' is too long for a MAC")));
        }
        ("bare", Some(address)) => address.written(12, 12, "").to_uppercase().into(),
        ("eui48" | "win", Some(address)) => address.written(2, 2, "-").to_uppercase().into(),
        ("linux", Some(address)) => address.written(2, 2, ":").into(),
        ("unix", Some(address)) => address.written(2, 1, ":").into(),
        ("cisco", Some(address)) => address.written(4, 4, ".").into(),
        ("pgsql" | "postgresql" | "psql", Some(address)) => address.written(6, 6, ":").into(),
        _ => return Err(Error::template(format!("there is no query '{query}'"))),
    })
}

fn slaac(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [hardware] = args.bind(["query"])?;
    match (network(value), Hardware::parse(&query_text(hardware))) {
        (Some(net), Some(hardware)) if !net.is_v4() => {
            Ok(or_false(net.first().plus(&hardware.interface().into()).map(Net::ip)))
        }
        _ => Ok(false.into()),
    }
}
