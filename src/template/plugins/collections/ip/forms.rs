//! Filters that write an address in another form.

use super::net::{Net, low_bits};
use super::{integer, query_text};
use crate::error::{Error, Result};
use crate::python::{Args, string};
use crate::template::Runtime;
use crate::template::plugins::Filter;
use crate::value::Value;

pub(crate) const FILTERS: &[Filter] = &[
    Filter::new("ansible.utils.ip4_hex", ip4_hex),
    Filter::new("ansible.utils.ipv6form", ipv6form),
    Filter::new("ansible.utils.ipcut", ipcut),
];

fn address(value: &Value) -> Result<Net> {
    Net::parse_address(&value.text())
        .ok_or_else(|| Error::template(format!("{value:?} is not an IP address")))
}

fn joined(pieces: impl Iterator<Item = String>, separator: &str) -> Value {
    Vec::from_iter(pieces).join(separator).into()
}

fn ip4_hex(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [delimiter] = args.bind(["delimiter"])?;
    let net = address(value)?;
    if !net.is_v4() {
        return Err(Error::template("it needs IPv4"));
    }
    Ok(joined(net.pieces(8).map(|octet| format!("{octet:02x}")), &query_text(delimiter)))
}

fn ipv6form(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let net = address(value)?;
    match (string(args.require(["format"])?[0])?, net.is_v4()) {
        ("compress", _) | ("expand", true) => Ok(net.plain_ip().into()),
        ("expand", false) => Ok(joined(net.pieces(16).map(|piece| format!("{piece:04x}")), ":")),
        ("x509", false) => Ok(joined(net.pieces(16).map(|piece| format!("{piece:x}")), ":")),
        _ => Err(Error::template("the format is compress, expand, or x509 for IPv6")),
    }
}

/// The first bits of an address, or the last if the amount is negative.
fn ipcut(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let (net, amount) = (address(value)?, integer(args.require(["amount"])?[0])?);
    let count = u32::try_from(amount.magnitude()).map_or(net.bits, |count| count.min(net.bits));
    let (width, separator) = if net.is_v4() { (8, ".") } else { (16, ":") };
    let start = if amount < 0.into() { net.bits - count } else { 0 };
    let pieces = (start..start + count).step_by(width as usize).map(|from| {
        let to = (from + width).min(start + count);
        let piece = net.address >> (net.bits - to) & low_bits(to - from);
        if net.is_v4() { piece.to_string() } else { format!("{piece:x}") }
    });
    Ok(joined(pieces, separator))
}
