//! `json_query`. The `jmespath` crate parses the query, but its own values would lose the order of
//! keys.

mod functions;

use std::cmp::Ordering;

use jmespath::ast::{Ast, Comparator};

use crate::error::{Error, Result};
use crate::format::parse_json;
use crate::limits::Limit;
use crate::python::{Args, compare, equal, slice, string};
use crate::template::Runtime;
use crate::template::plugins::arguments::true_list;
use crate::template::plugins::{Filter, Input};
use crate::value::{Kind, Map, Source, Value, python};

pub(super) const FILTERS: &[Filter] =
    &[Filter::new("community.general.json_query", json_query).taking(Input::Lazy).also_short()];

/// The parser recurses once for each operator at worst, and has no limit of its own.
const STACK_PER_OPERATOR: usize = 32 << 10;
const OPERATORS_PER_LEVEL: usize = 10;

fn json_query(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [query] = args.require(["expr"])?;
    let query = with_quoted_literals(string(query)?);
    let operators = query.matches(|c| ".[{(|&!*<>=".contains(c)).count();
    runtime.limits().check(Limit::Nesting, operators / OPERATORS_PER_LEVEL)?;
    let stack = (operators + 2) * STACK_PER_OPERATOR;
    stacker::maybe_grow(stack, stack, || {
        let tree = jmespath::parse(&query).map_err(|error| {
            Error::syntax(format!(
                "the query is not valid at column {}: {}",
                error.column + 1,
                error.reason
            ))
        })?;
        search(runtime, &tree, value)
    })
}

/// Python's JMESPath still reads `` `word` `` as the text "word", and Ansible's manual writes it
/// so.
fn with_quoted_literals(query: &str) -> String {
    let (mut out, mut rest) = (String::new(), query);
    while let Some(start) = rest.find(['`', '\'', '"']) {
        let (before, quoted) = rest.split_at(start + 1);
        let mut escaped = false;
        let closes = |c: char| {
            let closes = !escaped && before.ends_with(c);
            escaped = !escaped && c == '\\';
            closes
        };
        let Some(end) = quoted.find(closes) else { break };
        let (inside, after) = quoted.split_at(end);
        let is_word =
            before.ends_with('`') && serde_json::from_str::<serde_json::Value>(inside).is_err();
        if is_word {
            out.extend([before, "\"", inside.trim_start(), "\""]);
        } else {
            out.extend([before, inside]);
        }
        let (closer, after) = after.split_at(1);
        out.push_str(closer);
        rest = after;
    }
    out + rest
}

/// A list. To Python's JMESPath a tuple is not one.
fn array(value: &Value) -> Option<&[Value]> {
    true_list(value)
}

fn is_number(value: &Value) -> bool {
    matches!(value.kind(), Kind::Int(_) | Kind::BigInt(_) | Kind::Float(_))
}

fn is_true(runtime: &Runtime, value: &Value) -> Result<bool> {
    Ok(is_number(value) || runtime.truthy(value)?)
}

/// A part of the data. Secrets that come through `hostvars` are not among the filter's arguments.
fn taken(runtime: &Runtime, part: Option<&Value>) -> Result<Value> {
    let part = runtime.reached(part.into());
    if part.holds_secret() {
        runtime.taint();
    }
    part.defined().cloned()
}

/// A part of the data that is looked at as a whole.
fn whole(runtime: &Runtime, part: Value) -> Result<Value> {
    taken(runtime, Some(&runtime.completed(part)?))
}

fn search(runtime: &Runtime, tree: &Ast, current: &Value) -> Result<Value> {
    runtime.charge(1)?;
    let on_current = |tree| search(runtime, tree, current);
    let found = match tree {
        Ast::Identity { .. } => current.clone(),
        Ast::Literal { value, .. } => {
            parse_json(&value.to_string(), Source::default(), runtime.limits())?.into_plain()
        }
        Ast::Field { name, .. } => taken(runtime, runtime.opened(current)?.get(name))?,
        Ast::Index { idx, .. } => {
            let items = array(current).unwrap_or_default();
            let position = python::position((*idx).into(), items.len());
            taken(runtime, position.map(|position| &items[position]))?
        }
        Ast::Slice { start, stop, step, .. } if array(current).is_some() => {
            slice(current, &(*start).into(), &(*stop).into(), &(*step).into())?
        }
        Ast::Subexpr { lhs, rhs, .. } => search(runtime, rhs, &on_current(lhs)?)?,
        Ast::Projection { lhs, rhs, .. } => match array(&on_current(lhs)?) {
            Some(items) => project(runtime, rhs, items)?,
            None => Value::NULL,
        },
        Ast::ObjectValues { node, .. } => runtime
            .opened(&on_current(node)?)?
            .as_map()
            .map(|map| Value::from_iter(map.values()))
            .into(),
        Ast::Flatten { node, .. } => {
            let nested = on_current(node)?.map_children(|item| runtime.reached(item.clone()));
            runtime.charge(nested.weight() / 64)?;
            let opened = |item| array(item).unwrap_or(std::slice::from_ref(item));
            array(&nested).map(|items| Value::from_iter(items.iter().flat_map(opened))).into()
        }
        Ast::Condition { predicate, then, .. } if is_true(runtime, &on_current(predicate)?)? => {
            on_current(then)?
        }
        Ast::Comparison { comparator, lhs, rhs, .. } => {
            let (left, right) = (on_current(lhs)?, on_current(rhs)?);
            comparison(comparator, &whole(runtime, left)?, &whole(runtime, right)?)?
        }
        Ast::Not { node, .. } => (!is_true(runtime, &on_current(node)?)?).into(),
        Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => {
            let left = on_current(lhs)?;
            if is_true(runtime, &left)? == matches!(tree, Ast::Or { .. }) {
                left
            } else {
                on_current(rhs)?
            }
        }
        Ast::MultiList { elements, .. } if !current.is_null() => {
            elements.iter().map(on_current).collect::<Result<_>>()?
        }
        Ast::MultiHash { elements, .. } if !current.is_null() => elements
            .iter()
            .map(|pair| Ok((&pair.key, on_current(&pair.value)?)))
            .collect::<Result<Map>>()?
            .into(),
        Ast::Function { name, args, .. } => runtime
            .giving_postponed(false, || {
                functions::call(runtime, name, args, &whole(runtime, current.clone())?)
            })
            .map_err(|error| error.context(format!("{name}()")))?,
        Ast::Expref { .. } => {
            return Err(Error::template("an & expression belongs in a call such as sort_by"));
        }
        Ast::Slice { .. }
        | Ast::Condition { .. }
        | Ast::MultiList { .. }
        | Ast::MultiHash { .. } => Value::NULL,
    };
    runtime.limits().admit(found)
}

/// What `tree` finds in each item, without the nulls.
fn project(runtime: &Runtime, tree: &Ast, items: &[Value]) -> Result<Value> {
    let mut results = Vec::new();
    for item in items {
        let found = search(runtime, tree, &taken(runtime, Some(item))?)?;
        if !found.is_null() {
            results.push(found);
        }
    }
    Ok(results.into())
}

fn comparison(comparator: &Comparator, a: &Value, b: &Value) -> Result<Value> {
    // Unlike in Python, 1 is not true.
    let same = || Ok::<_, Error>(a.as_bool().is_some() == b.as_bool().is_some() && equal(a, b)?);
    let holds = match comparator {
        Comparator::Equal => return Ok(same()?.into()),
        Comparator::NotEqual => return Ok((!same()?).into()),
        Comparator::LessThan => Ordering::is_lt,
        Comparator::LessThanEqual => Ordering::is_le,
        Comparator::GreaterThan => Ordering::is_gt,
        Comparator::GreaterThanEqual => Ordering::is_ge,
    };
    let has_order = |value: &Value| is_number(value) || value.as_str().is_some();
    Ok(if has_order(a) && has_order(b) {
        compare(a, b)?.is_some_and(holds).into()
    } else {
        Value::NULL
    })
}
