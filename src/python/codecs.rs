//! The encodings between bytes and text.

use std::fmt::Write;

use super::{Args, raw_bytes, string_or};
use crate::error::{Error, Result};

/// The encoding and the handling of errors that `encode` or `decode` is given.
pub(super) fn codec_arguments(args: Args<'_>) -> Result<(&str, &str)> {
    let [encoding, errors] = args.bind(["encoding", "errors"])?;
    Ok((string_or(encoding, "utf-8")?, string_or(errors, "strict")?))
}

#[derive(Clone, Copy)]
enum Codec {
    Utf8 {
        mark: bool,
    },
    /// One byte a character, up to this code.
    Narrow(u8),
    /// Latin-1, with [`WINDOWS_EXTRAS`] in place of its upper control characters.
    Windows1252,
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
            "windows1252" | "cp1252" | "1252" => Self::Windows1252,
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

/// The bytes 0x80 to 0x9f of Windows-1252. A space stands for one that has no character.
const WINDOWS_EXTRAS: &str = "€ ‚ƒ„…†‡ˆ‰Š‹Œ Ž  ‘’“”•–—˜™š›œ žŸ";

fn windows_character(byte: u8) -> Option<char> {
    match byte {
        0x80..=0x9f => WINDOWS_EXTRAS.chars().nth(usize::from(byte - 0x80)).filter(|c| *c != ' '),
        _ => Some(byte.into()),
    }
}

fn windows_byte(c: char) -> Option<u8> {
    let mut candidates = u8::try_from(c).into_iter().chain(0x80..=0x9f);
    candidates.find(|byte| windows_character(*byte) == Some(c))
}

/// Python's `text.encode(encoding, errors)`.
pub(crate) fn encode(text: &str, encoding: &str, errors: &str) -> Result<Vec<u8>> {
    let marked =
        |mark: bool| if mark { format!("{BYTE_ORDER_MARK}{text}") } else { text.to_owned() };
    let mut out = Vec::with_capacity(text.len());
    match Codec::named(encoding)? {
        Codec::Utf8 { mark: false } => return Ok(raw_bytes::to_bytes(text)),
        Codec::Utf8 { mark: true } => return Ok(raw_bytes::to_bytes(&marked(true))),
        Codec::Narrow(highest) => {
            for c in text.chars() {
                match u8::try_from(c) {
                    Ok(byte) if byte <= highest => out.push(byte),
                    _ if let Some(byte) = raw_bytes::byte_of(c) => out.push(byte),
                    _ => out.extend(stand_in(c, encoding, errors)?.bytes()),
                }
            }
        }
        Codec::Windows1252 => {
            for c in text.chars() {
                match windows_byte(c).or(raw_bytes::byte_of(c)) {
                    Some(byte) => out.push(byte),
                    None => out.extend(stand_in(c, encoding, errors)?.bytes()),
                }
            }
        }
        Codec::Wide { .. } if raw_bytes::are_in(text) => {
            return Err(Error::template(format!("{encoding} can't hold bytes that aren't UTF-8")));
        }
        Codec::Wide { unit, big_endian, mark } => {
            let codes: Vec<u32> = match unit {
                2 => marked(mark).encode_utf16().map(u32::from).collect(),
                _ => marked(mark).chars().map(u32::from).collect(),
            };
            for code in codes {
                if big_endian {
                    out.extend(&code.to_be_bytes()[4 - unit..]);
                } else {
                    out.extend(&code.to_le_bytes()[..unit]);
                }
            }
        }
    }
    Ok(out)
}

/// What is written for a character that `encoding` lacks.
fn stand_in(c: char, encoding: &str, errors: &str) -> Result<String> {
    match errors {
        "ignore" => Ok(String::new()),
        "replace" => Ok("?".to_owned()),
        "xmlcharrefreplace" => Ok(format!("&#{};", u32::from(c))),
        "backslashreplace" => Ok(escape_non_ascii(&c.to_string())),
        _ => Err(Error::template(format!("the text has a character that {encoding} lacks"))),
    }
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
        Codec::Windows1252 => {
            for &byte in bytes {
                match windows_character(byte) {
                    Some(c) => out.push(c),
                    None => mend(&[byte], &mut out)?,
                }
            }
            false
        }
        Codec::Wide { unit, big_endian, mark } => {
            let big_endian =
                big_endian || (mark && bytes.starts_with(&[0, 0, 0xfe, 0xff][4 - unit..]));
            let units = bytes.chunks_exact(unit);
            let rest = units.remainder();
            let codes = units.map(|bytes| code_of(bytes, big_endian));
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

/// The number in two or four bytes.
fn code_of(bytes: &[u8], big_endian: bool) -> u32 {
    let mut code = [0; 4];
    if big_endian {
        code[4 - bytes.len()..].copy_from_slice(bytes);
        u32::from_be_bytes(code)
    } else {
        code[..bytes.len()].copy_from_slice(bytes);
        u32::from_le_bytes(code)
    }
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
