//! Conversions between [`Value`] and Rust's and serde's types.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use arcstr::ArcStr;
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use serde::{Serialize, Serializer};

use super::{Kind, Map, Timestamp, Value};

macro_rules! convert {
    ($($from:ty),+ => |$value:ident| $kind:expr) => {
        $(impl From<$from> for Value {
            #[inline]
            fn from($value: $from) -> Self {
                Self::new($kind)
            }
        })+
    };
}

convert!(bool => |flag| Kind::Bool(flag));
convert!(i32, u8, u16, u32 => |number| Kind::Int(number.into()));
convert!(i64 => |number| Kind::Int(number));
convert!(u64, usize, i128, u128 => |number| {
    match i64::try_from(number) {
        Ok(small) => Kind::Int(small),
        Err(_) => Kind::BigInt(Arc::new(number.into())),
    }
});
convert!(BigInt => |number| match number.to_i64() {
    Some(small) => Kind::Int(small),
    None => Kind::BigInt(Arc::new(number)),
});
convert!(f64 => |number| Kind::Float(number));
convert!(&str, String, &String, Cow<'_, str>, &ArcStr => |text| Kind::Str(text.into()));
convert!(&Path => |path| Kind::Str(path.to_string_lossy().into()));
convert!(ArcStr => |text| Kind::Str(text));
convert!(Timestamp => |timestamp| Kind::Timestamp(Arc::new(timestamp)));
convert!(Vec<Value> => |items| Kind::List(Arc::new(items)));
convert!(Map => |map| Kind::Map(Arc::new(map)));
convert!(Arc<Map> => |map| Kind::Map(map));

impl From<&Value> for Value {
    fn from(value: &Value) -> Self {
        value.clone()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<_>>().into()
    }
}

/// Text that holds Jinja becomes a template, except in keys and under `!unsafe`. Call
/// [`Value::into_plain`] on the result for data that must never be rendered.
impl From<&serde_yaml::Value> for Value {
    fn from(node: &serde_yaml::Value) -> Self {
        use serde_yaml::Value as Yaml;
        match node {
            Yaml::Null => Self::NULL,
            Yaml::Bool(flag) => (*flag).into(),
            Yaml::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(signed), _) => signed.into(),
                (_, Some(unsigned)) => unsigned.into(),
                _ => number.as_f64().into(),
            },
            Yaml::String(text) => Self::template(text),
            Yaml::Sequence(items) => items.iter().collect(),
            Yaml::Mapping(entries) => {
                let mut map = Map::with_capacity(entries.len());
                for (key, item) in entries {
                    map.insert(Self::from(key).into_plain(), item);
                }
                map.into()
            }
            Yaml::Tagged(tagged) => match tagged.value.as_str() {
                Some(envelope) if tagged.tag == "vault" => Self::new(Kind::Vault(envelope.into())),
                _ if tagged.tag == "unsafe" => Self::from(&tagged.value).into_plain(),
                _ => Self::from(&tagged.value),
            },
        }
    }
}

/// As from `&serde_yaml::Value`.
impl From<serde_yaml::Value> for Value {
    fn from(node: serde_yaml::Value) -> Self {
        Self::from(&node)
    }
}

/// Fails on a secret: serialize [`Value::masked`] to hide it, or [`Value::revealed`] to write it.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.holds_secret() {
            return Err(serde::ser::Error::custom(
                "the value holds a secret: serialize its masked() or its revealed() form",
            ));
        }
        match self.kind() {
            Kind::Null => out.serialize_unit(),
            Kind::Bool(flag) => out.serialize_bool(*flag),
            Kind::Int(number) => out.serialize_i64(*number),
            Kind::BigInt(number) => match (number.to_u64(), number.to_i128()) {
                (Some(unsigned), _) => out.serialize_u64(unsigned),
                (_, Some(wide)) => out.serialize_i128(wide),
                _ => Err(serde::ser::Error::custom("an integer is too large for serde")),
            },
            Kind::Float(number) => out.serialize_f64(*number),
            Kind::Bytes(bytes) => out.serialize_bytes(bytes),
            Kind::Timestamp(timestamp) => out.serialize_str(&timestamp.iso('T')),
            Kind::List(items) => out.collect_seq(items.iter()),
            Kind::Map(map) => out.collect_map(map.iter()),
            _ => out.serialize_str(&self.text()),
        }
    }
}
