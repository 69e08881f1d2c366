//! `ansible.utils.ipaddr` and its family.

pub(super) mod arithmetic;
pub(super) mod forms;
pub(super) mod mac;
mod net;
pub(super) mod predicates;
mod queries;

use num_bigint::BigInt;

use crate::error::Result;
use crate::python::{Args, expected, given, parse_int, to_int};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::value::{Kind, Value, python};
use net::{Net, V4, V6};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("ansible.utils.ipaddr", ipaddr),
    Filter::new("ansible.utils.ipv4", |_, value, args| {
        filter(value, args.bind(["query"])?[0], Some(V4))
    }),
    Filter::new("ansible.utils.ipv6", |_, value, args| {
        filter(value, args.bind(["query"])?[0], Some(V6))
    }),
    Filter::new("ansible.utils.ipwrap", ipwrap),
];

/// A value that reads as an address or a network.
struct Written {
    net: Net,
    /// What a query that only tests the value gives back.
    text: String,
    /// Whether it came with no prefix.
    is_bare: bool,
}

impl Written {
    /// `bits` says which version of IP is wanted, and so what a number stands for.
    fn read(value: &Value, bits: Option<u32>) -> Option<Self> {
        // The integer 1 is an address, but `true` and `1.0`, which equal it, are not.
        let is_true = python::equal(value, &true.into()) && value.as_i64().is_none();
        if is_true || !python::truthy(value) {
            return None;
        }
        let text = value.text();
        let is_bare = !text.contains('/');
        let written = match Net::parse(&text) {
            Some(net) => Self { net, text: text.into_owned(), is_bare },
            None => {
                let net = Self::numeric(&text, bits)?;
                Self { net, text: net.to_string(), is_bare }
            }
        };
        match bits {
            Some(bits) if bits != written.net.bits => None,
            _ => Some(written),
        }
    }

    /// An address as one decimal number, perhaps with a prefix length.
    fn numeric(text: &str, bits: Option<u32>) -> Option<Net> {
        let decimal =
            |digits: &str| if digits.starts_with('+') { None } else { digits.parse::<u128>().ok() };
        match text.split_once('/') {
            Some((address, prefix)) => {
                let (address, prefix) = (decimal(address)?, decimal(prefix)?.try_into().ok()?);
                Net::new(V4, address, prefix).or(Net::new(V6, address, prefix))
            }
            None if bits == Some(V6) => Net::new(V6, decimal(text)?, V6),
            None => {
                let address = decimal(text)?;
                Net::new(V4, address, V4).or(Net::new(V6, address, V6))
            }
        }
    }

    fn canonical(&self) -> String {
        if self.is_bare { self.net.ip() } else { self.net.to_string() }
    }
}

/// The network that an argument of the type `str` stands for. Ansible turns any other type into
/// text first.
fn network(value: &Value) -> Option<Net> {
    Written::read(&value.text().into(), None).map(|written| written.net)
}

/// An argument of the type `int`, which may be written as text.
fn integer(value: &Value) -> Result<BigInt> {
    let whole = match value.kind() {
        Kind::Str(text) => parse_int(text, 10),
        Kind::Float(number) if number.fract() == 0.0 => Some(to_int(value)?),
        _ => Some(value.clone()),
    };
    whole.as_ref().and_then(python::big_integer).ok_or_else(|| expected("an integer", value))
}

fn query_text(query: Option<&Value>) -> std::borrow::Cow<'_, str> {
    given(query).map(Value::text).unwrap_or_default()
}

fn ipaddr(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [query, version, _] = args.bind(["query", "version", "alias"])?;
    let bits = match given(version).map(integer).transpose()?.map(u8::try_from) {
        None | Some(Ok(0)) => None,
        Some(Ok(4)) => Some(V4),
        Some(Ok(6)) => Some(V6),
        // No address has another version.
        Some(_) => Some(0),
    };
    filter(value, query, bits)
}

fn filter(value: &Value, query: Option<&Value>, bits: Option<u32>) -> Result<Value> {
    match value.kind() {
        Kind::List(_) if !value.is_tuple() => select(value, &query_text(query), bits),
        Kind::Str(_) | Kind::Bool(_) | Kind::Int(_) | Kind::BigInt(_) => {
            select(value, &query_text(query), bits)
        }
        _ => Err(expected("an address or a list of them", value)),
    }
}

/// The answer for one address, or the answers for a list without those that are false or empty.
fn select(value: &Value, query: &str, bits: Option<u32>) -> Result<Value> {
    let Some(items) = value.as_list() else {
        return match Written::read(value, bits) {
            Some(written) => queries::answer(&written, query),
            None => Ok(false.into()),
        };
    };
    let mut answers = Vec::new();
    for item in items {
        let answer = select(item, query, bits)?;
        if python::truthy(&answer) {
            answers.push(answer);
        }
    }
    Ok(answers.into())
}

fn ipwrap(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    args.bind(["query"])?;
    // What is no address stays as it is.
    let wrap = |address: &Value, original: &Value| {
        let wrapped = select(address, "wrap", None)?;
        Ok(if python::truthy(&wrapped) { wrapped } else { original.clone() })
    };
    match value.kind() {
        Kind::List(items) if !value.is_tuple() => {
            items.iter().map(|item| wrap(item, item)).collect()
        }
        Kind::Str(_) | Kind::Bool(_) => wrap(&select(value, "", None)?, value),
        _ => Err(expected("an address or a list of them", value)),
    }
}
