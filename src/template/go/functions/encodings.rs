//! sprig's encodings and digests, and the data formats of sprig and KubeKey.

use base64::prelude::{BASE64_STANDARD, Engine};
use data_encoding::BASE32;
use sha2::Digest;

use super::{Call, Function, fixed};
use crate::error::Result;
use crate::format;
use crate::template::go::json::{self, Style};
use crate::template::go::value::GoValue;
use crate::template::go::{toml, yaml};
use crate::value::Source;

pub(super) const FUNCTIONS: &[Function] = &[
    fixed("b64enc", 1, |call| Ok(BASE64_STANDARD.encode(call.text(0)?).into())),
    fixed("b64dec", 1, |call| {
        decoded(call, BASE64_STANDARD.decode(call.text(0)?.replace(['\r', '\n'], "")))
    }),
    fixed("b32enc", 1, |call| Ok(BASE32.encode(call.text(0)?.as_bytes()).into())),
    fixed("b32dec", 1, |call| decoded(call, BASE32.decode(call.text(0)?.as_bytes()))),
    fixed("sha1sum", 1, |call| Ok(hex::encode(sha1::Sha1::digest(call.text(0)?)).into())),
    fixed("sha256sum", 1, |call| Ok(hex::encode(sha2::Sha256::digest(call.text(0)?)).into())),
    fixed("sha512sum", 1, |call| Ok(hex::encode(sha2::Sha512::digest(call.text(0)?)).into())),
    fixed("adler32sum", 1, |call| {
        Ok(adler2::adler32_slice(call.text(0)?.as_bytes()).to_string().into())
    }),
    fixed("uuidv4", 0, |call| {
        call.mark_random();
        Ok(uuid::Builder::from_random_bytes(rand::random()).as_uuid().to_string().into())
    }),
    fixed("toJson mustToJson", 1, |call| to_json(call, Style::Compact)),
    fixed("toPrettyJson mustToPrettyJson", 1, |call| to_json(call, Style::Indented)),
    fixed("toRawJson mustToRawJson", 1, |call| to_json(call, Style::Raw)),
    fixed("fromJson", 1, |call| match serde_json::from_str(call.text(0)?) {
        Ok(json) => Ok(from_json(call, json)),
        Err(_) => Ok(GoValue::Nil),
    }),
    fixed("mustFromJson", 1, |call| match serde_json::from_str(call.text(0)?) {
        Ok(json) => Ok(from_json(call, json)),
        Err(cause) => Err(call.error(cause)),
    }),
    fixed("toYaml", 1, |call| Ok(yaml::write(&call.loaded(0)?).trim().into())),
    fixed("fromYaml", 1, from_yaml),
    fixed("toToml", 1, |call| Ok(toml::write(&call.loaded(0)?)?.into())),
    fixed("fromTOML", 1, |call| {
        let limits = call.reader().session().loader.limits();
        let parsed = format::parse_toml(call.text(0)?, Source::default(), limits);
        call.reader().parsed(&parsed.map_err(|error| error.context(call.name))?)
    }),
];

/// sprig gives its error message as the result, which would pass for the decoded text.
fn decoded(call: &Call, bytes: Result<Vec<u8>, impl std::fmt::Display>) -> Result<GoValue> {
    let bytes = bytes.map_err(|cause| call.error(cause))?;
    String::from_utf8(bytes).map(Into::into).map_err(|_| call.error("the data is not UTF-8 text"))
}

fn to_json(call: &Call, style: Style) -> Result<GoValue> {
    Ok(json::write(&call.loaded(0)?, style)?.into())
}

/// Go reads every number as a float.
fn from_json(call: &Call, json: serde_json::Value) -> GoValue {
    use serde_json::Value as Json;
    match json {
        Json::Null => GoValue::Nil,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => GoValue::Float(number.as_f64().unwrap_or(f64::NAN)),
        Json::String(text) => text.into(),
        Json::Array(items) => {
            items.into_iter().map(|item| from_json(call, item)).collect::<Vec<_>>().into()
        }
        Json::Object(map) => {
            let entries = map.into_iter().map(|(key, item)| (key.into(), from_json(call, item)));
            call.reader().dict(entries.collect())
        }
    }
}

fn from_yaml(call: &Call) -> Result<GoValue> {
    let limits = call.reader().session().loader.limits();
    let parsed =
        format::parse_yaml_typed(call.text(0)?, Source::default(), limits, yaml::plain_scalar);
    let value = call.reader().parsed(&parsed.map_err(|error| error.context(call.name))?)?;
    Ok(with_plain_ints(call, &call.reader().load(&value)?))
}

/// Go's YAML reader gives `int`, where variables have `int64`.
fn with_plain_ints(call: &Call, value: &GoValue) -> GoValue {
    match value {
        GoValue::Int64(number) => GoValue::Int(*number),
        GoValue::List(list) => {
            list.items.iter().map(|item| with_plain_ints(call, item)).collect::<Vec<_>>().into()
        }
        GoValue::Dict(dict) => {
            let entries = dict.loaded();
            let changed =
                entries.iter().map(|(key, item)| (key.clone(), with_plain_ints(call, item)));
            call.reader().dict(changed.collect())
        }
        _ => value.clone(),
    }
}
