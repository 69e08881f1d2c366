//! The methods of `bytes`.

use super::codecs::{codec_arguments, decode};
use super::{
    Args, Budget, by_position, expected, index, index_or, only, string, strings, unsupported_method,
};
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

pub(super) fn call(budget: &dyn Budget, bytes: &[u8], name: &str, args: Args) -> Result<Value> {
    match name {
        "decode" => {
            let (encoding, errors) = codec_arguments(args)?;
            decode(bytes, encoding, errors).map(Value::from)
        }
        "hex" => to_hex(bytes, args).map(Value::from),
        "fromhex" => {
            let mut decoded = Vec::new();
            for word in string(only(args)?)?.split_ascii_whitespace() {
                decoded
                    .extend(hex::decode(word).map_err(|_| Error::template("the text is not hex"))?);
            }
            Ok(Value::bytes(decoded))
        }
        "isascii" => {
            by_position::<0>(args, 0)?;
            Ok(bytes.is_ascii().into())
        }
        "splitlines" => {
            let text = disguise(bytes);
            let lines =
                strings::lines(&text, strings::keeps_ends(args)?, |c| matches!(c, '\n' | '\r'));
            Ok(reveal(&lines.collect()))
        }
        "maketrans" | "translate" => Err(unsupported_method(name)),
        _ => call_as_text(budget, bytes, name, args),
    }
}

fn to_hex(bytes: &[u8], args: Args) -> Result<String> {
    let [separator, size] = args.bind(["sep", "bytes_per_sep"])?;
    let size = index_or(size, 1)?;
    let separator = separator.map(strings::character).transpose()?;
    if separator.is_some_and(|separator| !separator.is_ascii()) {
        return Err(Error::template("the separator must be ASCII"));
    }
    // Groups are counted from the right, unless their size is negative.
    let run = usize::try_from(size.unsigned_abs()).unwrap_or(usize::MAX);
    let groups: Vec<_> = match size {
        ..0 => bytes.chunks(run).map(hex::encode).collect(),
        0 => vec![hex::encode(bytes)],
        1.. => bytes.rchunks(run).rev().map(hex::encode).collect(),
    };
    Ok(groups.join(&String::from_iter(separator)))
}

/// Calls the method of `str` that has this name.
fn call_as_text(budget: &dyn Budget, bytes: &[u8], name: &str, args: Args) -> Result<Value> {
    let mut positional: Vec<_> =
        args.positional.iter().map(disguise_argument).collect::<Result<_>>()?;
    // These also look for one byte, given as a number.
    if matches!(name, "find" | "rfind" | "index" | "rindex" | "count")
        && let Some(first) = positional.first_mut()
        && python::integer(first).is_some()
    {
        *first = disguise(&[byte(first)?]).into();
    }
    let mut named = Vec::new();
    for (name, value) in args.named {
        named.push((name.clone(), disguise_argument(value)?));
    }
    let args = Args { positional: &positional, named: &named };
    Ok(reveal(&strings::call(budget, &disguise(bytes), name, args)?))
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
