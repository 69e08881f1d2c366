//! URLs as Python's `urllib.parse` reads them, which is far more leniently than a browser does.

use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;

use super::lone_text;
use crate::error::{Error, Result};
use crate::template::Runtime;
use crate::template::plugins::{Args, Filter, Test};
use crate::template::python::{contains, string};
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

impl Url {
    fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches(|c| c <= ' ').replace(['\t', '\r', '\n'], "");
        let is_scheme = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) =
            text.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", &text));
        let (netloc, rest) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len())),
            None => ("", rest),
        };
        let bracketed = cut(cut(netloc, '[').1, ']').0;
        let is_address =
            || cut(bracketed, '%').0.parse::<Ipv6Addr>().is_ok() || bracketed.starts_with('v');
        if netloc.contains('[') != netloc.contains(']') || (netloc.contains('[') && !is_address()) {
            return Err(Error::template("the URL's brackets don't hold an IPv6 address"));
        }
        let (rest, fragment) = cut(rest, '#');
        let (path, query) = cut(rest, '?');
        let [netloc, path, query, fragment] = [netloc, path, query, fragment].map(str::to_owned);
        Ok(Self { scheme: scheme.to_ascii_lowercase(), netloc, path, query, fragment })
    }

    fn parts(&self) -> Result<Map> {
        let (user, place) = self
            .netloc
            .rsplit_once('@')
            .map_or((None, &*self.netloc), |(user, place)| (Some(user), place));
        let (host, port) = match place.split_once('[') {
            Some((_, bracketed)) => (cut(bracketed, ']').0, cut(cut(bracketed, ']').1, ':').1),
            None => cut(place, ':'),
        };
        let (name, zone) = host.split_at(host.find('%').unwrap_or(host.len()));
        let number = port.parse::<u16>().ok().filter(|_| !port.starts_with('+'));
        if number.is_none() && !port.is_empty() {
            return Err(Error::template(format!("'{port}' is not a port")));
        }
        Ok(Map::from_iter([
            ("fragment", Value::from(&self.fragment)),
            ("hostname", (!host.is_empty()).then(|| name.to_lowercase() + zone).into()),
            ("netloc", (&self.netloc).into()),
            ("password", user.and_then(|user| Some(user.split_once(':')?.1)).into()),
            ("path", (&self.path).into()),
            ("port", number.into()),
            ("query", (&self.query).into()),
            ("scheme", (&self.scheme).into()),
            ("username", user.map(|user| cut(user, ':').0).into()),
        ]))
    }
}

fn urlsplit(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [wanted, _] = args.bind(["query", "alias"])?;
    let parts = Url::parse(string(value)?)?.parts()?;
    let Some(wanted) = wanted.filter(|wanted| python::truthy(wanted)) else {
        return Ok(parts.into());
    };
    let unknown = || {
        Error::template(format!("a URL has no part {wanted:?}"))
            .suggesting(&wanted.to_string(), parts.names())
    };
    parts.get_key(wanted).cloned().ok_or_else(unknown)
}

fn urldecode(_: &Runtime, value: &Value, args: Args) -> Result<Value> {
    Ok(percent_decode_str(&lone_text(value, args)?.replace('+', " ")).decode_utf8_lossy().into())
}

/// The URL, if it is one and has one of the schemes asked for. Python reads any empty value as the empty URL.
fn with_scheme(value: &Value, args: Args) -> Result<Option<Url>> {
    let [schemes] = args.bind(["schemes"])?;
    let url = value
        .as_str()
        .or((!python::truthy(value)).then_some(""))
        .and_then(|text| Url::parse(text).ok());
    let schemes = schemes.filter(|schemes| python::truthy(schemes));
    Ok(url.filter(|url| {
        schemes.is_none_or(|schemes| contains(schemes, &(&url.scheme).into()).unwrap_or(false))
    }))
}
