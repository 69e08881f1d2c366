//! The filter `urlize`, which turns the addresses in text into HTML links.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::switch;
use crate::error::{Error, Result};
use crate::python::{self, Args, chars, given, markup, string, strings};
use crate::template::Runtime;
use crate::template::plugins::arguments::text_or;
use crate::value::Value;

pub(super) fn urlize(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [limit, nofollow, target, rel, schemes] =
        args.bind(["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"])?;
    let mut relations = BTreeSet::from(["noopener"]);
    if switch(runtime, nofollow, false)? {
        relations.insert("nofollow");
    }
    if switch(runtime, rel, false)? {
        relations.extend(strings::split(text_or(rel, "")?, None, usize::MAX, false)?);
    }
    let mut attributes =
        format!(" rel=\"{}\"", markup::escape(&Vec::from_iter(relations).join(" ")));
    if let Some(target) = target
        && runtime.truthy(target)?
    {
        attributes.push_str(&format!(" target=\"{}\"", markup::escaped(target)?));
    }
    let schemes =
        given(schemes).map(|schemes| runtime.iterate(schemes)).transpose()?.unwrap_or_default();
    let linker = Linker {
        attributes,
        limit: given(limit),
        schemes: schemes.iter().map(scheme).collect::<Result<_>>()?,
    };
    let mut out = String::new();
    for piece in markup::escaped(value)?.split_inclusive(chars::is_space) {
        let (word, space) = piece.split_at(piece.trim_end_matches(chars::is_space).len());
        let [before, address, after] = apart_from_punctuation(word);
        out.extend([before, linker.link(address)?.as_deref().unwrap_or(address), after, space]);
        runtime.check_size(out.len())?;
    }
    Ok(out.into())
}

fn scheme(value: &Value) -> Result<&str> {
    let text = string(value)?;
    let is_name = |name: &str| {
        name.chars().count() > 1 && name.chars().all(|c| chars::is_word(c) || ".+-".contains(c))
    };
    match text.split_once(':') {
        Some((name, "" | "/" | "//")) if is_name(name) => Ok(text),
        _ => Err(Error::template(format!("{value:?} is not the start of a URI, such as 'ftp://'"))),
    }
}

/// The opening brackets, the address and the closing marks. Brackets that the address opens stay in
/// it.
fn apart_from_punctuation(word: &str) -> [&str; 3] {
    let mut middle = word;
    while let Some(rest) = middle.strip_prefix(['(', '<']).or_else(|| middle.strip_prefix("&lt;")) {
        middle = rest;
    }
    let start = word.len() - middle.len();
    while let Some(rest) =
        middle.strip_suffix([')', '>', '.', ',']).or_else(|| middle.strip_suffix("&gt;"))
    {
        middle = rest;
    }
    let mut end = start + middle.len();
    for (open, close) in [("(", ")"), ("<", ">"), ("&lt;", "&gt;")] {
        let opened = word[start..end].matches(open).count();
        if opened > word[start..end].matches(close).count() {
            end += word[end..]
                .match_indices(close)
                .take(opened)
                .last()
                .map_or(0, |(at, _)| at + close.len());
        }
    }
    [&word[..start], &word[start..end], &word[end..]]
}

struct Linker<'a> {
    attributes: String,
    limit: Option<&'a Value>,
    schemes: Vec<&'a str>,
}

impl Linker<'_> {
    fn link(&self, word: &str) -> Result<Option<String>> {
        let anchor = |address: &str, attributes: &str, label: &str| {
            format!("<a href=\"{address}\"{attributes}>{label}</a>")
        };
        if is_web_address(word) {
            let has_scheme = word.starts_with("http://") || word.starts_with("https://");
            let address = if has_scheme { word.to_owned() } else { format!("https://{word}") };
            return Ok(Some(anchor(&address, &self.attributes, &self.shortened(word)?)));
        }
        if let Some(mailbox) = word.strip_prefix("mailto:")
            && is_mailbox(mailbox)
        {
            return Ok(Some(anchor(word, "", mailbox)));
        }
        let is_bare = !word.starts_with("www.") && !word.starts_with('@') && !word.contains(':');
        if is_bare && is_mailbox(word) {
            return Ok(Some(anchor(&format!("mailto:{word}"), "", word)));
        }
        if self.schemes.iter().any(|scheme| word.starts_with(scheme) && word != *scheme) {
            return Ok(Some(anchor(word, &self.attributes, word)));
        }
        Ok(None)
    }

    fn shortened(&self, address: &str) -> Result<String> {
        match self.limit {
            Some(limit) if python::less(limit, &address.chars().count().into())? => {
                let start = python::slice(&address.into(), &Value::NULL, limit, &Value::NULL)?;
                Ok(format!("{}...", start.text()))
            }
            _ => Ok(address.to_owned()),
        }
    }
}

fn is_mailbox(word: &str) -> bool {
    let Some((user, domain)) = word.rsplit_once('@') else { return false };
    let Some((name, ending)) = domain.rsplit_once('.') else { return false };
    let name_is_valid = name.starts_with(chars::is_word)
        && name.chars().all(|c| chars::is_word(c) || ".-".contains(c));
    !user.is_empty() && name_is_valid && !ending.is_empty() && ending.chars().all(chars::is_word)
}

fn is_web_address(word: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        let label = r"[\pL\pN_%-]";
        let announced =
            format!(r"(https?://|www\.)({label}+\.)*([a-z]{{2,63}}|xn--[\pL\pN_%]{{2,59}})");
        let well_known = format!(r"({label}{{2,63}}\.)+(com|edu|gov|info|int|mil|net|org)");
        let numeric =
            r"https?://(\d{1,3}(\.\d{1,3}){3}|\[([\da-f]{0,4}:){2}([\da-f]{0,4}:?){1,6}\])";
        Regex::new(&format!(r"(?i)^({announced}|{well_known}|{numeric})(:\d{{1,5}})?([/?#].*)?$"))
            .expect("a constant pattern")
    });
    word.contains(['.', ':']) && ADDRESS.is_match(word)
}
