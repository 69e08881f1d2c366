//! Reads TOML, keeping lines and the order of keys.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::entries::integer;
use super::{plain_scalar, without_bom};
use crate::error::{Error, Result};
use crate::limits::{Limit, Limits};
use crate::value::{Map, Origin, Source, Value};

/// Reads a TOML document.
pub fn parse_toml(text: &str, source: Source, limits: &Limits) -> Result<Value> {
    let text = without_bom(text);
    let reader =
        Reader { line_ends: text.match_indices('\n').map(|(at, _)| at).collect(), source, limits };
    let table = DeTable::parse(text).map_err(|error| {
        let origin = error.span().map_or(source.line(0), |span| reader.origin(span.start));
        Error::syntax(format!("invalid TOML: {}", error.message())).at(origin)
    })?;
    Ok(reader.table(table.get_ref(), 1)?.at(source.line(1)))
}

struct Reader<'a> {
    line_ends: Vec<usize>,
    source: Source,
    limits: &'a Limits,
}

impl Reader<'_> {
    fn origin(&self, offset: usize) -> Origin {
        self.source.line(self.line_ends.partition_point(|end| *end < offset) + 1)
    }

    fn table(&self, table: &DeTable, depth: usize) -> Result<Value> {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let mut map = Map::with_capacity(entries.len());
        for (key, value) in entries {
            let origin = self.origin(key.span().start);
            map.insert(Value::from(key.get_ref().as_ref()).at(origin), self.value(value, depth)?);
        }
        Ok(map.into())
    }

    fn value(&self, node: &Spanned<DeValue>, depth: usize) -> Result<Value> {
        let origin = self.origin(node.span().start);
        self.limits.check(Limit::Nesting, depth).map_err(|error| error.at(origin))?;
        let value = match node.get_ref() {
            DeValue::String(text) => Some(Value::template(&**text)),
            DeValue::Integer(number) => integer(number.as_str(), number.radix()),
            DeValue::Float(number) => number.as_str().parse::<f64>().ok().map(Value::from),
            DeValue::Boolean(flag) => Some((*flag).into()),
            DeValue::Datetime(moment) if moment.date.is_none() => Some(moment.to_string().into()),
            DeValue::Datetime(moment) => plain_scalar(&moment.to_string()).ok(),
            DeValue::Array(items) => {
                Some(items.iter().map(|item| self.value(item, depth + 1)).collect::<Result<_>>()?)
            }
            DeValue::Table(table) => Some(self.table(table, depth + 1)?),
        };
        match value {
            Some(value) => Ok(value.at(origin)),
            None => {
                Err(Error::syntax("invalid TOML: this number or date is out of range").at(origin))
            }
        }
    }
}
