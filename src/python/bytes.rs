//! The methods of `bytes`, and the encodings between bytes and text.

use std::fmt::Write;

use super::{
    Args, Budget, by_position, expected, index, only, string, strings, unsupported_method,
};
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

pub(super) fn call(budget: &dyn Budget, bytes: &[u8], name: &str, args: Args) -> Result<Value> {
    match name {
        "decode" => {
            let (encoding, errors) = codec_arguments(args)?;
            decode(bytes, encoding, errors).map(Value::from)
        }
        "hex" => {
            let [separator, size] = args.bind(["sep", "bytes_per_sep"])?;
            let size = size.map_or(Ok(1), index)?;
            let separator = separator.map(strings::character).transpose()?;
            if separator.is_some_and(|separator| !separator.is_ascii()) {
                return Err(Error::template("the separator must be ASCII"));
            }
            let run = usize::try_from(size.unsigned_abs())
                .ok()
                .filter(|&run| run > 0)
                .unwrap_or(usize::MAX);
            let groups: Vec<_> = match size {
                ..0 => bytes.chunks(run).map(hex::encode).collect(),
                _ => bytes.rchunks(run).rev().map(hex::encode).collect(),
            };
            Ok(groups.join(&String::from_iter(separator)).into())
        }
        "fromhex" => {
            let words = string(only(args)?)?.split_ascii_whitespace().map(hex::decode);
            let words = words
                .collect::<Result<Vec<_>, _>>()
                .map_err(|_| Error::template("the text is not hex"))?;
            Ok(Value::bytes(words.concat()))
        }
        "isascii" => by_position::<0>(args, 0).map(|_| bytes.is_ascii().into()),
        "splitlines" => {
            let text = disguise(bytes);
            Ok(reveal(
                &strings::lines(&text, strings::keeps_ends(args)?, |c| matches!(c, '\n' | '\r'))
                    .collect(),
            ))
        }
        "maketrans" | "translate" => Err(unsupported_method(name)),
        _ => {
            let mut positional =
                args.positional.iter().map(disguise_argument).collect::<Result<Vec<_>>>()?;
            if let Some(first) =
                positional.first_mut().filter(|first| python::integer(first).is_some())
                && matches!(name, "find" | "rfind" | "index" | "rindex" | "count")
            {
                *first = disguise(&[byte(first)?]).into();
            }
            let named = args
                .named
                .iter()
                .map(|(name, value)| Ok((name.clone(), disguise_argument(value)?)));
            let args = Args { positional: &positional, named: &named.collect::<Result<Vec<_>>>()? };
            Ok(reveal(&strings::call(budget, &disguise(bytes), name, args)?))
        }
    }
}

pub(super) fn byte(value: &Value) -> Result<u8> {
    u8::try_from(index(value)?).map_err(|_| Error::template("a byte is a number from 0 to 255"))
}

/// Bytes as text for the methods of `str`. Those that `bytes` takes for neither letters nor spaces
/// become characters for private use.
fn disguise(bytes: &[u8]) -> String {
    let private = |byte| char::from_u32(0xf000 + u32::from(byte)).unwrap_or_default();
    bytes
        .iter()
        .map(|&byte| if matches!(byte, 0x1c..=0x1f | 0x80..) { private(byte) } else { byte.into() })
        .collect()
}

fn disguise_argument(value: &Value) -> Result<Value> {
    match value.kind() {
        Kind::Bytes(bytes) => Ok(disguise(bytes).into()),
        Kind::Str(_) | Kind::Map(_) => Err(expected("bytes", value)),
        _ => value.try_map_children(disguise_argument),
    }
}

fn reveal(value: &Value) -> Value {
    match value.as_str() {
        Some(text) => Value::bytes(text.chars().map(|c| c as u8).collect::<Vec<_>>()),
        None => value.map_children(reveal),
    }
}

pub(super) fn codec_arguments(args: Args<'_>) -> Result<(&str, &str)> {
    let [encoding, errors] = args.bind(["encoding", "errors"])?;
    Ok((encoding.map_or(Ok("utf-8"), string)?, errors.map_or(Ok("strict"), string)?))
}

#[derive(Clone, Copy)]
enum Codec {
    Utf8 {
        mark: bool,
    },
    /// One byte a character, up to this code.
    Narrow(u8),
    /// UTF-16 or UTF-32, by the bytes in a unit.
    Wide {
        unit: usize,
        big_endian: bool,
        mark: bool,
    },
}

impl Codec {
    fn named(name: &str) -> Result<Self> {
        let wide = |unit, order: &str| Self::Wide {
            unit,
            big_endian: order.ends_with("be"),
            mark: !order.ends_with('e'),
        };
        Ok(match name.to_ascii_lowercase().replace(['-', '_', ' '], "").as_str() {
            "utf8" | "utf" | "u8" => Self::Utf8 { mark: false },
            "utf8sig" => Self::Utf8 { mark: true },
            "ascii" | "usascii" | "us" => Self::Narrow(0x7f),
            "latin1" | "latin" | "l1" | "iso88591" => Self::Narrow(0xff),
            name @ ("utf16" | "utf16le" | "utf16be") => wide(2, name),
            name @ ("utf32" | "utf32le" | "utf32be") => wide(4, name),
            _ => {
                return Err(Error::unsupported(format!(
                    "kkvars does not know the encoding '{name}'"
                )));
            }
        })
    }
}

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Python's `text.encode(encoding, errors)`.
pub(crate) fn encode(text: &str, encoding: &str, errors: &str) -> Result<Vec<u8>> {
    let marked = |mark: bool| {
        mark.then_some(BYTE_ORDER_MARK).into_iter().chain(text.chars()).collect::<String>()
    };
    let mut out = Vec::with_capacity(text.len());
    match Codec::named(encoding)? {
        Codec::Utf8 { mark } => return Ok(marked(mark).into_bytes()),
        Codec::Narrow(highest) => {
            for c in text.chars() {
                match (u8::try_from(c).ok().filter(|&byte| byte <= highest), errors) {
                    (Some(byte), _) => out.push(byte),
                    (_, "ignore") => {}
                    (_, "replace") => out.push(b'?'),
                    (_, "xmlcharrefreplace") => out.extend(format!("&#{};", u32::from(c)).bytes()),
                    (_, "backslashreplace") => {
                        out.extend(escape_non_ascii(c.encode_utf8(&mut [0; 4])).bytes())
                    }
                    _ => {
                        return Err(Error::template(format!(
                            "the text has a character that {encoding} lacks"
                        )));
                    }
                }
            }
        }
        Codec::Wide { unit, big_endian, mark } => {
            let push = |code: u32| match big_endian {
                true => out.extend(&code.to_be_bytes()[4 - unit..]),
                false => out.extend(&code.to_le_bytes()[..unit]),
            };
            match unit {
                2 => marked(mark).encode_utf16().map(u32::from).for_each(push),
                _ => marked(mark).chars().map(u32::from).for_each(push),
            }
        }
    }
    Ok(out)
}

/// Python's `bytes.decode(encoding, errors)`.
pub(crate) fn decode(bytes: &[u8], encoding: &str, errors: &str) -> Result<String> {
    let invalid = || {
        Error::unsupported(format!(
            "the bytes are not valid {encoding}, and kkvars' text is Unicode"
        ))
    };
    let mend = |bad: &[u8], out: &mut String| {
        match errors {
            _ if bad.is_empty() => {}
            "ignore" => {}
            "replace" => out.push(char::REPLACEMENT_CHARACTER),
            "backslashreplace" => out.extend(bad.iter().map(|byte| format!("\\x{byte:02x}"))),
            _ => return Err(invalid()),
        }
        Ok(())
    };
    let mut out = String::with_capacity(bytes.len());
    let marked = match Codec::named(encoding)? {
        Codec::Utf8 { mark } => {
            for chunk in bytes.utf8_chunks() {
                out.push_str(chunk.valid());
                mend(chunk.invalid(), &mut out)?;
            }
            mark
        }
        Codec::Narrow(highest) => {
            for &byte in bytes {
                if byte <= highest { out.push(byte.into()) } else { mend(&[byte], &mut out)? }
            }
            false
        }
        Codec::Wide { unit, big_endian, mark } => {
            let big_endian =
                big_endian || (mark && bytes.starts_with(&[0, 0, 0xfe, 0xff][4 - unit..]));
            let add = |code: u32, byte: &u8| code << 8 | u32::from(*byte);
            let units = bytes.chunks_exact(unit);
            let rest = units.remainder();
            let codes = units
                .map(|c| if big_endian { c.iter().fold(0, add) } else { c.iter().rfold(0, add) });
            let text: Option<String> = match unit {
                2 => char::decode_utf16(codes.map(|code| code as u16)).map(Result::ok).collect(),
                _ => codes.map(char::from_u32).collect(),
            };
            out = text.ok_or_else(invalid)?;
            mend(rest, &mut out)?;
            mark
        }
    };
    if marked && out.starts_with(BYTE_ORDER_MARK) {
        out.remove(0);
    }
    Ok(out)
}

/// What Python's `ascii` does to the result of `repr`.
pub(super) fn escape_non_ascii(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let _ = match u32::from(c) {
            ..=0x7f => out.write_char(c),
            code @ ..=0xff => write!(out, "\\x{code:02x}"),
            code @ ..=0xffff => write!(out, "\\u{code:04x}"),
            code => write!(out, "\\U{code:08x}"),
        };
    }
    out
}
