//! Lists as sets. Items keep the order in which they first appear, except that integers take
//! Python's.

use super::int_set::IntSet;
use crate::error::{Error, Result};
use crate::python::{Args, Operator, binary, contains, given, hashable};
use crate::template::Runtime;
use crate::template::calls::is_own_refusal;
use crate::template::plugins::arguments::is_on;
use crate::template::plugins::jinja;
use crate::template::plugins::{Filter, Input, Test};
use crate::value::{Map, Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("unique", unique).taking(Input::Shallow),
    Filter::new("union", |runtime, value, args| Operation::Union.apply(runtime, value, args)),
    Filter::new("intersect", |runtime, value, args| {
        Operation::Intersect.apply(runtime, value, args)
    }),
    Filter::new("difference", |runtime, value, args| {
        Operation::Difference.apply(runtime, value, args)
    }),
    Filter::new("symmetric_difference", |runtime, value, args| {
        Operation::Symmetric.apply(runtime, value, args)
    }),
];

pub(super) const TESTS: &[Test] = &[
    Test::new("subset", is_subset),
    Test::new("issubset", is_subset),
    Test::new("superset", is_superset),
    Test::new("issuperset", is_superset),
];

/// A map stands in for a set, because its keys match as Python's values do.
fn set_of(items: &[Value]) -> Map {
    items.iter().map(|item| (item, Value::NULL)).collect()
}

fn unique(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    // Where Jinja's filter fails, as it does on lists and dicts, Ansible compares the items plainly
    // and has no options.
    let has_options = is_on(attribute) || case_sensitive.and_then(Value::as_bool) == Some(false);
    let (keys, folds_case) = match hashable_keys(runtime, value, given(attribute)) {
        Ok(keys) => (keys, !is_on(case_sensitive)),
        Err(error) if is_own_refusal(&error) => return Err(error),
        Err(error) if has_options => {
            return Err(Error::template(error.message()).at(error.origin()));
        }
        Err(_) => (settled_items(runtime, value)?, false),
    };
    let mut seen = Map::with_capacity(keys.children().count());
    let mut distinct = Vec::new();
    for (item, key) in runtime.iterate(value)?.iter().zip(keys.children()) {
        let key = match key.as_str() {
            Some(text) if folds_case => text.to_lowercase().into(),
            _ => key.clone(),
        };
        if seen.insert(key, Value::NULL).is_none() {
            distinct.push(item.clone());
        }
    }
    Ok(distinct.into())
}

fn settled_items(runtime: &Runtime, value: &Value) -> Result<Value> {
    runtime.settle(&runtime.iterate(value.defined()?)?.into_owned().into())
}

fn hashable_keys(runtime: &Runtime, value: &Value, attribute: Option<&Value>) -> Result<Value> {
    let keys = match attribute {
        None => value,
        Some(attribute) => {
            let named = [(arcstr::literal!("attribute"), attribute.clone())];
            &jinja::map(runtime, value, Args { positional: &[], named: &named })?
        }
    };
    let keys = settled_items(runtime, keys)?;
    for key in keys.children() {
        hashable(key)?;
    }
    Ok(keys)
}

#[derive(Clone, Copy)]
enum Operation {
    Union,
    Intersect,
    Difference,
    Symmetric,
}

impl Operation {
    fn apply(self, runtime: &Runtime, a: &Value, args: Args) -> Result<Value> {
        let [b] = args.require(["b"])?;
        let left = runtime.iterate(a)?;
        for list in [a, b].into_iter().filter(|side| side.as_list().is_some()) {
            list.wholly_defined()?;
        }
        if !runtime.loader().follows_at_least(16) {
            return self.in_order(runtime, a, &left, b);
        }
        let right = runtime.iterate(b);
        let are_sets = right
            .as_ref()
            .is_ok_and(|right| left.iter().chain(right.iter()).all(python::is_hashable));
        if !are_sets {
            self.check_plain_comparison(runtime, a, &left, b)?;
        }
        // What can't be iterated gets past that check only if no item is looked for in it.
        let right = right.unwrap_or_default();
        let integers =
            |items: &[Value]| items.iter().map(Value::as_i64).collect::<Option<IntSet>>();
        if let (Some(left), Some(right)) = (integers(&left), integers(&right)) {
            return Ok(self.on_integers(&left, &right).iter().collect());
        }
        let (left, right) = (set_of(&left), set_of(&right));
        let only_left = left.keys().filter(|item| right.get_key(item).is_none());
        let only_right = right.keys().filter(|item| left.get_key(item).is_none());
        Ok(match self {
            Self::Union => left.keys().chain(only_right).collect(),
            // Python takes the items from the smaller set, which tells if one has 1 and one 1.0.
            Self::Intersect if !are_sets || left.len() < right.len() => {
                left.keys().filter(|item| right.get_key(item).is_some()).collect()
            }
            Self::Intersect => {
                let own: Map = right.keys().map(|item| (item, item)).collect();
                left.keys().filter_map(|item| own.get_key(item)).collect()
            }
            Self::Difference => only_left.collect(),
            Self::Symmetric => only_left.chain(only_right).collect(),
        })
    }

    /// Before 2.16 lists never become sets, so even integers keep their order.
    fn in_order(self, runtime: &Runtime, a: &Value, items: &[Value], b: &Value) -> Result<Value> {
        let is_immutable = |side: &Value| side.as_str().is_some() || side.is_tuple();
        if is_immutable(a) && is_immutable(b) {
            return Err(Error::unsupported("before 2.16, two texts or tuples give a Python set")
                .with_hint("add '| list'"));
        }
        let others = b.as_list().map(set_of);
        let mut shared = Map::new();
        if !matches!(self, Self::Union) {
            for item in items {
                let is_shared = match &others {
                    Some(others) => others.get_key(item).is_some(),
                    None => contains(b, item)?,
                };
                if is_shared {
                    shared.insert(item, Value::NULL);
                }
            }
        }
        let candidates = match self {
            Self::Intersect => return Ok(shared.keys().collect()),
            Self::Difference => set_of(items),
            Self::Union | Self::Symmetric => {
                set_of(&runtime.iterate(&binary(runtime, Operator::Add, a, b)?)?)
            }
        };
        Ok(candidates.keys().filter(|item| shared.get_key(item).is_none()).collect())
    }

    /// Where Python can't make sets, Ansible uses `+` and `in`, which refuse some pairs of types.
    fn check_plain_comparison(
        self,
        runtime: &Runtime,
        a: &Value,
        items: &[Value],
        b: &Value,
    ) -> Result<()> {
        if matches!(self, Self::Union | Self::Symmetric) {
            binary(runtime, Operator::Add, a, b)?;
        } else if b.as_list().is_none() {
            for item in items {
                contains(b, item)?;
            }
        }
        Ok(())
    }

    fn on_integers(self, left: &IntSet, right: &IntSet) -> IntSet {
        match self {
            Self::Union => left.union(right),
            Self::Intersect => left.intersection(right),
            Self::Difference => left.difference(right),
            Self::Symmetric => left.symmetric_difference(right),
        }
    }
}

/// The value and the argument as sets. Each fails before the next is looked at.
fn both_sets(runtime: &Runtime, value: &Value, args: Args) -> Result<[Map; 2]> {
    let set = |value| -> Result<Map> {
        runtime
            .iterate(value)?
            .iter()
            .map(|item| Ok((hashable(item.defined()?)?, Value::NULL)))
            .collect()
    };
    let [other] = args.require(["b"])?;
    Ok([set(value)?, set(other)?])
}

fn is_subset(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let [part, whole] = both_sets(runtime, value, args)?;
    Ok(part.keys().all(|item| whole.get_key(item).is_some()))
}

fn is_superset(runtime: &Runtime, value: &Value, args: Args) -> Result<bool> {
    let [whole, part] = both_sets(runtime, value, args)?;
    Ok(part.keys().all(|item| whole.get_key(item).is_some()))
}
