//! Bytes that aren't UTF-8, inside text.
//!
//! Python keeps the byte 0xNN as the lone surrogate U+DCNN, which Rust's text can't hold. Here it
//! is the private character U+10DCNN, so text has the same length and can be joined, cut and
//! searched.
#![cfg_attr(not(feature = "run"), allow(dead_code, reason = "only a run sends or receives them"))]

use std::borrow::Cow;

use crate::value::Value;

const FIRST_STAND_IN: u32 = 0x10_dc00;

/// The first byte of each stand-in in UTF-8, which is in no ordinary text.
const LEAD_BYTE: u8 = 0xf4;

fn stand_in(byte: u8) -> Option<char> {
    char::from_u32(FIRST_STAND_IN + u32::from(byte))
}

/// The byte that `c` stands for, if it stands for one.
pub(crate) fn byte_of(c: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(c).checked_sub(FIRST_STAND_IN)?).ok()?;
    if byte.is_ascii() { None } else { Some(byte) }
}

pub(crate) fn are_in(text: &str) -> bool {
    memchr::memchr(LEAD_BYTE, text.as_bytes()).is_some()
        && text.chars().any(|c| byte_of(c).is_some())
}

pub(crate) fn are_in_value(value: &Value) -> bool {
    match value.as_str() {
        Some(text) => are_in(text),
        None => value.children().any(are_in_value),
    }
}

/// Python's `bytes.decode('utf-8', 'surrogateescape')`.
pub(crate) fn to_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().filter_map(stand_in));
    }
    text
}

/// The reverse of [`to_text`].
pub(crate) fn to_bytes(text: &str) -> Vec<u8> {
    if !are_in(text) {
        return text.as_bytes().to_vec();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match byte_of(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

/// JSON in which the escapes that Python writes for such bytes, as `\udce9`, are stand-ins.
pub(crate) fn unescape_in_json(json: &str) -> Cow<'_, str> {
    if !json.contains("\\udc") {
        return json.into();
    }
    let mut text = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find('\\') {
        let (before, escape) = rest.split_at(start);
        text.push_str(before);
        let digits = escape.strip_prefix("\\u").and_then(|digits| digits.get(..4));
        let length = match digits.and_then(|digits| u16::from_str_radix(digits, 16).ok()) {
            Some(unit @ 0xdc80..=0xdcff) => {
                text.extend(stand_in(unit.to_le_bytes()[0]));
                rest = escape.get(6..).unwrap_or_default();
                continue;
            }
            // The second half of a pair is no byte.
            Some(0xd800..=0xdbff) => 12,
            _ => 2,
        };
        let (kept, after) = escape.split_at_checked(length).unwrap_or((escape, ""));
        text.push_str(kept);
        rest = after;
    }
    (text + rest).into()
}
