//! Pure functions that combine values: deep merges, rules by path, keyed lists and three-way
//! merges.
//!
//! Each leaf of a result keeps its origin and its secrecy, and a container that was merged with a
//! secret one is a secret as a whole.

mod cursor;
mod directive;
mod documents;
mod keyed;
mod pattern;
mod repeats;
mod rules;
mod rules_file;
mod three_way;
mod two_way;

pub use rules::Rules;

use cursor::MergeCursor;
use three_way::ThreeWay;
use two_way::TwoWay;

use crate::error::Result;
use crate::value::{Kind, Map, Value};

/// Merges maps at every depth, and lets `patch` replace anything else. Directives are ordinary data
/// here.
pub fn deep(base: &Value, patch: &Value) -> Value {
    match (base.kind(), patch.kind()) {
        (Kind::Map(below), Kind::Map(above)) => {
            let mut merged = Map::clone(below);
            for (key, item) in above.iter() {
                match merged.get_key_mut(key) {
                    Some(slot) => *slot = deep(slot, item),
                    None => {
                        merged.insert(key, item);
                    }
                }
            }
            merged_container(merged, Some(base), patch)
        }
        // It might have been a map, so the result is unknown too.
        (Kind::Failed(_), Kind::Map(_)) => base.clone(),
        _ => patch.clone(),
    }
}

/// The container that `base` and `patch` became, which is a secret if either was.
fn merged_container(content: impl Into<Value>, base: Option<&Value>, patch: &Value) -> Value {
    let is_secret = patch.is_secret() || base.is_some_and(Value::is_secret);
    content.into().at(patch.origin()).secret_if(is_secret)
}

impl Rules {
    /// Merges a whole document over `base`. An empty document changes nothing.
    ///
    /// Without a base, `patch` is the first document, which loses its directives and nothing else.
    pub fn combine(&self, base: Option<&Value>, patch: &Value) -> Result<Value> {
        let root = MergeCursor::root(self);
        let merged = match base {
            Some(base) if patch.is_null() => Some(base.clone()),
            Some(base) => TwoWay::Apply.merge(&root, Some(base), patch)?,
            None => directive::strip(&root, patch)?,
        };
        Ok(merged.unwrap_or_default())
    }

    /// Merges one layer's definition of a variable over the layers below. `None` means that it was
    /// deleted.
    #[doc(hidden)]
    pub fn combine_variable(
        &self,
        variable: &str,
        base: Option<&Value>,
        patch: &Value,
    ) -> Result<Option<Value>> {
        let mode = if base.is_some() { TwoWay::Apply } else { TwoWay::Start };
        mode.merge(&MergeCursor::root(self).key(&variable.into()), base, patch)
    }

    /// Folds two patches of a variable into one. Their directives stay, to act on the layers below.
    #[doc(hidden)]
    pub fn stack_variable(&self, variable: &str, earlier: &Value, later: &Value) -> Result<Value> {
        let stacked = TwoWay::Stack.merge(
            &MergeCursor::root(self).key(&variable.into()),
            Some(earlier),
            later,
        )?;
        Ok(stacked.unwrap_or_else(|| later.clone()))
    }

    /// Merges as `kubectl apply` does: `new` wins, what `recorded` had and `new` lacks is deleted,
    /// and what only
    /// `live` has survives. An empty document counts as an empty map.
    pub fn three_way(&self, recorded: &Value, live: &Value, new: &Value) -> Result<Value> {
        let root = MergeCursor::root(self);
        let (recorded, live) = (directive::strip(&root, recorded)?, directive::strip(&root, live)?);
        let new = if new.is_null() { &Map::new().into() } else { new };
        Ok(ThreeWay::Apply.merge(&root, recorded.as_ref(), live.as_ref(), new)?.unwrap_or_default())
    }

    /// [`three_way`](Self::three_way) for one variable of a layer, whose directives stay to act on
    /// the layers below. Rules and directives count only if the variable is
    /// [governed](Self::governs). `None` means that it was deleted.
    #[doc(hidden)]
    pub fn three_way_variable(
        &self,
        variable: &str,
        recorded: Option<&Value>,
        live: Option<&Value>,
        new: &Value,
    ) -> Result<Option<Value>> {
        let (rules, mode) = if self.governs(variable) {
            (self, ThreeWay::Stack)
        } else {
            (&Self::default(), ThreeWay::Plain)
        };
        mode.merge(&MergeCursor::root(rules).key(&variable.into()), recorded, live, new)
    }
}

/// `base` with `open` applied to the vault envelopes that merging `patch` must look into, and to no
/// others, so that a write beside a stored secret needs no password. `has_rules` says whether lists
/// and directives count.
pub(crate) fn open_for_merge(
    base: &Value,
    patch: &Value,
    has_rules: bool,
    open: &impl Fn(&Value) -> Result<Value>,
) -> Result<Value> {
    if !base.is_pending() {
        return Ok(base.clone());
    }
    match (base.kind(), patch.kind()) {
        (Kind::Vault(_), Kind::Map(_)) => open(base),
        (Kind::Map(below), Kind::Map(above)) => {
            let mut opened = Map::clone(below);
            for (key, item) in below.iter() {
                if let Some(change) = above.get_key(key) {
                    opened.insert(key, open_for_merge(item, change, has_rules, open)?);
                } else if has_rules && key.as_str() == Some(directive::PATCH) {
                    opened.insert(key, open_all(item, open)?);
                }
            }
            Ok(merged_container(opened, None, base))
        }
        (_, Kind::List(_)) if has_rules => open_all(base, open),
        _ => Ok(base.clone()),
    }
}

/// `value` with `open` applied to each vault envelope in it, since a merge sees an envelope as one
/// opaque value.
#[doc(hidden)]
pub fn open_all(value: &Value, open: &impl Fn(&Value) -> Result<Value>) -> Result<Value> {
    match value.kind() {
        _ if !value.is_pending() => Ok(value.clone()),
        Kind::Vault(_) => open(value),
        _ => value.try_map_children(|child| open_all(child, open)),
    }
}
