//! What a template writes, and how that becomes a value.

use super::Runtime;
use crate::error::{Error, Result};
use crate::python::{as_foreign, decode, not_data};
use crate::value::{Kind, Map, Value};

/// One node keeps its type, none is null, and several join into text.
#[derive(Default)]
pub(super) enum Output {
    #[default]
    Empty,
    One(Value),
    Text {
        text: String,
        secret: bool,
    },
    /// Something undefined was written, which makes the whole output undefined.
    Failed(Error),
    Sketch(Box<Sketch>),
}

/// The output of a file that goes on past what only a run knows.
#[derive(Default)]
pub(super) struct Sketch {
    pub known: Output,
    /// A statement that is passed over could have changed any list, so nothing after it is known.
    pub ends_at_gap: bool,
}

impl Output {
    pub fn write(&mut self, node: &Value, runtime: &Runtime) -> Result<()> {
        if let Self::Sketch(sketch) = self {
            return sketch.write(node, runtime);
        }
        if let Some(older) = runtime.older() {
            return older.write(self, node);
        }
        runtime.taint_if(node.is_null() && node.is_secret());
        match self {
            _ if node.is_null() => {}
            Self::Failed(_) | Self::Sketch(_) => {}
            Self::Empty => *self = Self::One(node.clone()),
            Self::One(first) => {
                let first = std::mem::take(first);
                *self = Self::Text { text: String::with_capacity(64), secret: false };
                self.write(&first, runtime)?;
                self.write(node, runtime)?;
            }
            Self::Text { text, secret } => match runtime.append(text, node) {
                Ok(holds_secret) => {
                    *secret |= holds_secret;
                    runtime.check_size(text.len())?;
                }
                Err(error) => *self = Self::Failed(error),
            },
        }
        Ok(())
    }

    pub fn into_value(self, runtime: &Runtime) -> Result<Value> {
        if let Some(older) = runtime.older() {
            return older.value_of(self);
        }
        Ok(match self {
            Self::Empty => Value::NULL,
            Self::One(node) => node,
            Self::Text { text, secret } => {
                runtime.charge(text.len() / 256)?;
                Value::from(text).secret_if(secret)
            }
            Self::Failed(error) => Value::failed(error),
            Self::Sketch(sketch) => sketch.known.into_value(runtime)?,
        })
    }
}

impl Runtime<'_> {
    /// Appends `node` as it prints inside text, and says whether that wrote a secret.
    fn append(&self, text: &mut String, node: &Value) -> Result<bool> {
        match node.kind() {
            Kind::Str(part) => text.push_str(part),
            Kind::Omit => {}
            Kind::Bytes(bytes) => text.push_str(&decode(bytes, "utf-8", "strict")?),
            _ if as_foreign(node).is_some() => text.push_str(&self.text(node)?),
            _ => {
                let node = self.finish(node)?;
                text.push_str(&self.text(&node)?);
                return Ok(node.holds_secret());
            }
        }
        Ok(node.holds_secret())
    }

    /// A value as it leaves the engine: tuples are lists, `omit` is gone from containers, and a
    /// failure or an object anywhere in it is an error.
    pub fn finish(&self, value: &Value) -> Result<Value> {
        if value.is_finished() {
            return Ok(value.clone());
        }
        let value = self.completed(value.clone())?;
        self.giving_postponed(false, || self.finish_completed(&value))
    }

    fn finish_completed(&self, value: &Value) -> Result<Value> {
        if value.is_finished() {
            return Ok(value.clone());
        }
        let finished = match value.defined()?.kind() {
            Kind::List(items) => {
                let kept = items.iter().filter(|item| !is_omit(item));
                kept.map(|item| self.finish_completed(item)).collect::<Result<Value>>()?
            }
            Kind::Map(map) => self.finish_map(map)?.into(),
            Kind::Object(_) => match as_foreign(value) {
                Some(object) => return Err(not_data(object)),
                None => self.session.nested(|| self.finish_completed(&*self.opened(value)?))?,
            },
            _ => return Ok(value.clone()),
        };
        self.limits().admit(finished.at(value.origin()).secret_if(value.is_secret()))
    }

    fn finish_map(&self, map: &Map) -> Result<Map> {
        let mut finished = Map::with_capacity(map.len());
        for (key, item) in map.iter().filter(|(_, item)| !is_omit(item)) {
            let key = self.finish_completed(key)?;
            if key.as_list().is_some() {
                return Err(Error::template("a tuple can't stay a map's key"));
            }
            finished.insert(key, self.finish_completed(item)?);
        }
        Ok(finished)
    }
}

fn is_omit(value: &Value) -> bool {
    matches!(value.kind(), Kind::Omit)
}
