//! URLs as Python's `urllib.parse` reads them, which is far more leniently than a browser does.

use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};
use crate::python::{Args, contains, string};
use crate::template::Runtime;
use crate::template::plugins::arguments::{if_truthy, lone_text};
use crate::template::plugins::{Filter, Test};
use crate::value::{Map, Value, python};

pub(super) const FILTERS: &[Filter] =
    &[Filter::new("urlsplit", urlsplit), Filter::new("urldecode", urldecode)];

pub(super) const TESTS: &[Test] = &[
    Test::new("uri", |_, value, args| Ok(with_scheme(value, args)?.is_some())),
    Test::new("url", |_, value, args| {
        Ok(with_scheme(value, args)?
            .is_some_and(|url| !url.netloc.is_empty() || url.scheme == "file"))
    }),
    Test::new("urn", |_, value, args| {
        args.bind([])?;
        Ok(with_scheme(value, args)?.is_some_and(|url| url.scheme == "urn"))
    }),
];

struct Url {
    scheme: String,
    netloc: String,
    path: String,
    query: String,
    fragment: String,
}

fn cut(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn has_valid_brackets(netloc: &str) -> bool {
    let Some((_, rest)) = netloc.split_once('[') else { return !netloc.contains(']') };
    let (inside, _) = cut(rest, ']');
    let (address, _zone) = cut(inside, '%');
    // A `v` starts an address of a future version.
    netloc.contains(']') && (address.parse::<Ipv6Addr>().is_ok() || inside.starts_with('v'))
}

impl Url {
    fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches(|c| c <= ' ').replace(['\t', '\r', '\n'], "");
        let is_scheme = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) = match text.split_once(':') {
            Some((name, rest)) if is_scheme(name) => (name, rest),
            _ => ("", text.as_str()),
        };
        let (netloc, rest) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len())),
            None => ("", rest),
        };
        if !has_valid_brackets(netloc) {
            return Err(Error::template("the URL's brackets don't hold an IPv6 address"));
        }
        let (rest, fragment) = cut(rest, '#');
        let (path, query) = cut(rest, '?');
        let [netloc, path, query, fragment] = [netloc, path, query, fragment].map(str::to_owned);
        Ok(Self { scheme: scheme.to_ascii_lowercase(), netloc, path, query, fragment })
    }

    fn parts(&self) -> Result<Map> {
        let (login, place) = match self.netloc.rsplit_once('@') {
            Some((login, place)) => (Some(login), place),
            None => (None, self.netloc.as_str()),
        };
        let (username, password) = match login.and_then(|login| login.split_once(':')) {
            Some((username, password)) => (Some(username), Some(password)),
            None => (login, None),
        };
        let (host, port) = match place.split_once('[') {
            Some((_, bracketed)) => {
                let (host, after) = cut(bracketed, ']');
                let (_, port) = cut(after, ':');
                (host, port)
            }
            None => cut(place, ':'),
        };
        let (name, zone) = host.split_at(host.find('%').unwrap_or(host.len()));
        let hostname = if host.is_empty() { None } else { Some(name.to_lowercase() + zone) };
        let port = match port.parse::<u16>() {
            Ok(number) if !port.starts_with('+') => Some(number),
            _ if port.is_empty() => None,
            _ => return Err(Error::template(format!("'{port}' is not a port"))),
        };
        Ok(Map::from_iter([
            ("fragment", Value::from(&self.fragment)),
            ("hostname", hostname.into()),
            ("netloc", (&self.netloc).into()),
            ("password", password.into()),
            ("path", (&self.path).into()),
            ("port", port.into()),
            ("query", (&self.query).into()),
            ("scheme", (&self.scheme).into()),
            ("username", username.into()),
        ]))
    }
}

fn urlsplit(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [wanted, _] = args.bind(["query", "alias"])?;
    let parts = Url::parse(string(value)?)?.parts()?;
    let Some(wanted) = if_truthy(wanted) else {
        return Ok(parts.into());
    };
    let unknown = || {
        Error::template(format!("a URL has no part {wanted:?}"))
            .suggesting(&wanted.shown(), parts.names())
    };
    parts.get_key(wanted).cloned().ok_or_else(unknown)
}

fn urldecode(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    Ok(percent_decode_str(&lone_text(value, args)?.replace('+', " ")).decode_utf8_lossy().into())
}

/// The URL, if it is one and has one of the schemes asked for. Python reads any empty value as the
/// empty URL.
fn with_scheme(value: &Value, args: Args) -> Result<Option<Url>> {
    let [schemes] = args.bind(["schemes"])?;
    let text = match value.as_str() {
        Some(text) => text,
        None if python::truthy(value) => return Ok(None),
        None => "",
    };
    // Whatever fails here makes Ansible's test false.
    let Ok(url) = Url::parse(text) else { return Ok(None) };
    let is_wanted = match if_truthy(schemes) {
        Some(schemes) => contains(schemes, &(&url.scheme).into()).unwrap_or(false),
        None => true,
    };
    Ok(if is_wanted { Some(url) } else { None })
}
