//! JSON text that brings a value back exactly, for stored layers and sealed secrets.
//!
//! Null, booleans, 64-bit integers, plain text, lists and maps with text keys are ordinary JSON, in
//! order. A finite float always has a point or an exponent. Anything else is an object whose only
//! key is a tag:
//!
//! | form | value |
//! | --- | --- |
//! | `{"!int":"18446744073709551616"}` | an integer past 64 bits |
//! | `{"!float":"NaN"}` | NaN, `inf` or `-inf` |
//! | `{"!bytes":"AAE="}` | binary data, in base64 |
//! | `{"!time":["2001-02-03","04:05:06",3600]}` | a date, a time or null, and seconds east of UTC or null |
//! | `{"!template":"{{ a }}"}` | a template; text without this tag is plain, whatever it looks like |
//! | `{"!vault":"$ANSIBLE_VAULT;…"}` | an envelope that has yet to be opened |
//! | `{"!tuple":[1,2]}` | a Python tuple |
//! | `{"!map":[1,"a","!b",2]}` | keys and values in turn, if a key isn't text or starts with `!` |
//!
//! Origins and secrecy are not recorded: a secret that isn't in an envelope is written in the
//! clear.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::FixedOffset;
use num_bigint::BigInt;

use super::skip_prefix;
use crate::error::{Error, Result};
use crate::value::{Kind, Map, Timestamp, Value, python};

/// Far past the default nesting limit, and shallow enough for a thread's stack.
const DEEPEST: usize = 1000;

/// The text that [`decode`] turns back into `value`.
pub(crate) fn encode(value: &Value) -> Result<String> {
    encode_with(value, &|_| None)
}

/// Gives the tag and content of a value that has a form of the caller's own.
type Tagger<'a> = &'a dyn Fn(&Value) -> Option<(&'static str, Value)>;
/// Gives the value of a tag of the caller's own.
type Untagger<'a> = &'a dyn Fn(&str, &Value) -> Option<Value>;

/// Like [`encode`], with more tags.
pub(crate) fn encode_with(value: &Value, more: Tagger) -> Result<String> {
    let mut out = String::new();
    write(value, 0, more, &mut out)?;
    Ok(out)
}

/// The value that [`encode`] wrote. The error never quotes `text`, which may be a secret.
pub(crate) fn decode(text: &str) -> Result<Value> {
    decode_with(text, &|_, _| None)
}

/// Like [`decode`], with more tags.
pub(crate) fn decode_with(text: &str, more: Untagger) -> Result<Value> {
    let mut reader = Reader { rest: text, more };
    if let Some(value) = reader.value(0)
        && reader.rest.trim_start().is_empty()
    {
        return Ok(value);
    }
    let offset = text.len() - reader.rest.len();
    Err(Error::syntax(format!("a stored value is damaged at byte {offset}")))
}

fn write(value: &Value, depth: usize, more: Tagger, out: &mut String) -> Result<()> {
    if depth > DEEPEST {
        return Err(Error::invalid(format!(
            "a value that nests more than {DEEPEST} deep can't be stored"
        )));
    }
    if let Some((tag, content)) = more(value).or_else(|| tagged(value)) {
        out.extend(["{\"", tag, "\":"]);
        match content.as_str() {
            Some(text) => write_text(text, out),
            None => write(&content, depth + 1, more, out)?,
        }
        out.push('}');
        return Ok(());
    }
    match value.defined()?.kind() {
        Kind::Null => out.push_str("null"),
        Kind::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Kind::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
        Kind::Float(number) => out.push_str(&format!("{number:?}")),
        Kind::Str(text) => write_text(text, out),
        Kind::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                write(item, depth + 1, more, out)?;
            }
            out.push(']');
        }
        Kind::Map(map) => {
            out.push('{');
            for (index, (key, item)) in map.iter().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                write_text(&key.text(), out);
                out.push(':');
                write(item, depth + 1, more, out)?;
            }
            out.push('}');
        }
        _ => {
            let message = format!("a value of type {} can't be stored", python::type_name(value));
            return Err(Error::invalid(message).at(value.origin()));
        }
    }
    Ok(())
}

fn write_text(text: &str, out: &mut String) {
    out.push_str(&serde_json::Value::from(text).to_string());
}

/// The tag and content that stand for a value that JSON has no form for.
fn tagged(value: &Value) -> Option<(&'static str, Value)> {
    let is_plain = |key: &Value| key.as_str().is_some_and(|text| !text.starts_with('!'));
    Some(match value.kind() {
        Kind::BigInt(number) => ("!int", number.to_string().into()),
        Kind::Float(number) if !number.is_finite() => ("!float", number.to_string().into()),
        Kind::Bytes(bytes) => ("!bytes", BASE64_STANDARD.encode(bytes.as_slice()).into()),
        Kind::Timestamp(stamp) => {
            let time = stamp.time.map(|time| time.to_string());
            let offset = stamp.offset.map(|offset| offset.local_minus_utc());
            ("!time", vec![Value::from(stamp.date.to_string()), time.into(), offset.into()].into())
        }
        Kind::Template(text) => ("!template", text.into()),
        Kind::Vault(envelope) => ("!vault", envelope.into()),
        Kind::List(items) if value.is_tuple() => ("!tuple", items.iter().collect()),
        Kind::Map(map) if !map.keys().all(is_plain) => {
            ("!map", map.iter().flat_map(<[&Value; 2]>::from).collect())
        }
        _ => return None,
    })
}

fn untagged(tag: &str, content: &Value) -> Option<Value> {
    Some(match (tag, content.kind()) {
        ("!int", Kind::Str(digits)) => digits.parse::<BigInt>().ok()?.into(),
        ("!float", Kind::Str(name)) => name.parse::<f64>().ok()?.into(),
        ("!bytes", Kind::Str(text)) => Value::bytes(BASE64_STANDARD.decode(text.as_str()).ok()?),
        ("!time", Kind::List(parts)) => {
            let [date, time, east] = parts.as_slice() else { return None };
            let time = if time.is_null() { None } else { Some(time.as_str()?.parse().ok()?) };
            let offset = if east.is_null() {
                None
            } else {
                Some(FixedOffset::east_opt(east.as_i64()?.try_into().ok()?)?)
            };
            Timestamp { date: date.as_str()?.parse().ok()?, time, offset }.into()
        }
        ("!template", Kind::Str(text)) => Value::new(Kind::Template(text.clone())),
        ("!vault", Kind::Str(envelope)) => Value::new(Kind::Vault(envelope.clone())),
        ("!tuple", Kind::List(items)) => Value::tuple(items.as_slice()),
        ("!map", Kind::List(items)) => {
            let (pairs, []) = items.as_chunks::<2>() else { return None };
            pairs.iter().map(|[key, item]| (key, item)).collect::<Map>().into()
        }
        _ => return None,
    })
}

/// Reads the brackets itself, since `serde_json` stops at 128 levels, which is less than the
/// nesting limit.
struct Reader<'t> {
    rest: &'t str,
    more: Untagger<'t>,
}

impl Reader<'_> {
    fn take(&mut self, symbol: &str) -> bool {
        self.rest = self.rest.trim_start();
        skip_prefix(&mut self.rest, symbol)
    }

    fn expect(&mut self, symbol: &str) -> Option<()> {
        if self.take(symbol) { Some(()) } else { None }
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > DEEPEST {
            None
        } else if self.take("[") {
            self.list(depth)
        } else if self.take("{") {
            self.object(depth)
        } else {
            self.scalar()
        }
    }

    fn list(&mut self, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        while !self.take("]") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(self.value(depth + 1)?);
        }
        Some(items.into())
    }

    fn object(&mut self, depth: usize) -> Option<Value> {
        let mut map = Map::new();
        while !self.take("}") {
            if !map.is_empty() {
                self.expect(",")?;
            }
            let key = self.scalar()?;
            self.expect(":")?;
            let item = self.value(depth + 1)?;
            let name = key.as_str()?;
            if name.starts_with('!') {
                // A tag is the only key of its object.
                self.expect("}")?;
                if !map.is_empty() {
                    return None;
                }
                return (self.more)(name, &item).or_else(|| untagged(name, &item));
            }
            map.insert(key, item);
        }
        Some(map.into())
    }

    fn scalar(&mut self) -> Option<Value> {
        use serde_json::Value as Json;
        let mut stream = serde_json::Deserializer::from_str(self.rest).into_iter::<Json>();
        let value = match stream.next()?.ok()? {
            Json::Null => Value::NULL,
            Json::Bool(flag) => flag.into(),
            Json::Number(number) if number.is_f64() => number.as_f64()?.into(),
            Json::Number(number) => number.as_i64()?.into(),
            Json::String(text) => text.into(),
            Json::Array(_) | Json::Object(_) => return None,
        };
        self.rest = self.rest.get(stream.byte_offset()..)?;
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_value_comes_back() {
        let text = concat!(
            r#"{"z":[null,true,-9223372036854775808,1.0,-0.0,1e300,5e-324,"{{ plain }}\u0000é",[],{}],"#,
            r#""a":[{"!int":"18446744073709551616"},{"!float":"NaN"},{"!float":"-inf"},{"!bytes":"AP8="}],"#,
            r#""t":[{"!time":["2001-02-03",null,null]},{"!time":["2001-02-03","04:05:06.000007",-3600]}],"#,
            r#""p":[{"!template":"{{ a }}"},{"!vault":"$ANSIBLE_VAULT;1.1;AES256\n00"}],"#,
            r#""m":[{"!map":[1,"a",null,2,{"!tuple":[1]},3]},{"!map":["!int","1"]}]}"#,
        );
        let value = decode(text).unwrap();
        assert_eq!(encode(&value).unwrap(), text);
        assert!(!value.get("z").unwrap().is_pending());
        assert_eq!(value.get("m").unwrap().text(), "[{1: 'a', None: 2, (1,): 3}, {'!int': '1'}]");
    }

    #[test]
    fn what_nests_as_deep_as_can_be_written_can_be_read() {
        let nested = |depth| (0..depth).fold(Value::NULL, |inner, _| vec![inner].into());
        assert_eq!(decode(&encode(&nested(DEEPEST)).unwrap()).unwrap(), nested(DEEPEST));
        assert!(encode(&nested(DEEPEST + 1)).is_err());
    }

    #[test]
    fn damaged_text_is_refused() {
        let deep = "[".repeat(100_000);
        for text in
            ["", "[1", "[1 2]", "[,]", "{1:2}", "1 2", r#"{"!x":1}"#, r#"{"!map":[1]}"#, &deep]
        {
            assert!(decode(text).is_err(), "{text}");
        }
    }
}
