//! Filters that flatten, pair and arrange lists.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::python::{Args, expected, given, index, type_name, unread};
use crate::template::Runtime;
use crate::template::plugins::arguments::{check_defined, is_on, named_only};
use crate::template::plugins::{Filter, Input};
use crate::value::{Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("flatten", flatten_filter).taking(Input::Shallow).structural(),
    Filter::new("zip", zip).taking(Input::Shallow).structural(),
    Filter::new("zip_longest", zip_longest).taking(Input::Shallow).structural(),
    Filter::new("product", product).taking(Input::Shallow).structural(),
    Filter::new("permutations", permutations).taking(Input::Shallow).structural(),
    Filter::new("combinations", combinations).taking(Input::Shallow).structural(),
];

/// Python's `list(value)`. An item that is undefined is an error, as it is when Ansible iterates.
fn items<'v>(runtime: &Runtime, value: &'v Value) -> Result<Cow<'v, [Value]>> {
    let items = runtime.iterate(value)?;
    check_defined(items.iter())?;
    Ok(items)
}

/// Opens `levels` of nested lists, or all. To Ansible the words `None` and `null` are nulls too.
pub(crate) fn flatten(
    runtime: &Runtime,
    items: &[Value],
    levels: Option<usize>,
    skip_nulls: bool,
) -> Result<Vec<Value>> {
    runtime.charge(items.len() / 8)?;
    let mut flat = Vec::with_capacity(items.len());
    for item in items {
        let opened = if is_range(item.defined()?) { &runtime.settle(item)? } else { item };
        // Ansible's comparison with null reads the item's own items.
        if skip_nulls && item.holds_failure() {
            check_defined(item.children())?;
        }
        match opened.as_list() {
            Some(inner) if levels != Some(0) => {
                let inner = flatten(runtime, inner, levels.map(|levels| levels - 1), skip_nulls)?;
                flat.extend(inner.into_iter().map(|element| element.secret_if(item.is_secret())));
            }
            _ if skip_nulls
                && (item.is_null() || matches!(item.as_str(), Some("None" | "null"))) => {}
            _ => flat.push(item.clone()),
        }
    }
    Ok(flat)
}

fn is_range(value: &Value) -> bool {
    value.holds_internal() && type_name(value) == "range"
}

fn flatten_filter(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [levels, skip_nulls] = args.bind(["levels", "skip_nulls"])?;
    let items = runtime.iterate(value)?;
    // Ansible looks at the number of levels only once it meets a list.
    let has_list = || items.iter().any(|item| item.as_list().is_some() || is_range(item));
    let levels = match given(levels) {
        Some(levels) if has_list() => match python::float(levels) {
            Some(number) => Some(number as usize),
            None => return Err(expected("a number of levels", levels)),
        },
        _ => None,
    };
    Ok(flatten(runtime, &items, levels, skip_nulls.is_none_or(python::truthy))?.into())
}

/// The input and the arguments by position, each as a list.
fn columns<'v>(
    runtime: &Runtime,
    value: &'v Value,
    args: Args<'v>,
) -> Result<Vec<Cow<'v, [Value]>>> {
    let columns = unchecked_columns(runtime, value, args)?;
    for column in &columns {
        check_defined(column.iter())?;
    }
    Ok(columns)
}

fn unchecked_columns<'v>(
    runtime: &Runtime,
    value: &'v Value,
    args: Args<'v>,
) -> Result<Vec<Cow<'v, [Value]>>> {
    [value].into_iter().chain(args.positional).map(|column| runtime.iterate(column)).collect()
}

fn rows(runtime: &Runtime, columns: &[Cow<[Value]>], length: usize, fill: &Value) -> Result<Value> {
    reserve(runtime, length, columns.len())?;
    let mut rows = Vec::with_capacity(length);
    for at in 0..length {
        let cells = columns.iter().map(|column| column.get(at).unwrap_or(fill).clone());
        rows.push(Value::tuple(Vec::from_iter(cells)));
    }
    Ok(rows.into())
}

fn zip(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [strict] = named_only(args).bind(["strict"])?;
    let columns = unchecked_columns(runtime, value, args)?;
    let shortest = columns.iter().map(|column| column.len()).min().unwrap_or(0);
    // Python reads row by row, until a column ends. What comes after that may be undefined.
    let in_rows = (0..).flat_map(|at| columns.iter().map(move |column| column.get(at)));
    let read = check_defined(in_rows.map_while(|item| item));
    if is_on(strict) && columns.iter().any(|column| column.len() != shortest) {
        read.map_err(|failure| unread(failure, "it"))?;
        return Err(Error::template("the lists differ in length"));
    }
    read?;
    rows(runtime, &columns, shortest, &Value::NULL)
}

fn zip_longest(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [fill] = named_only(args).bind(["fillvalue"])?;
    let columns = columns(runtime, value, args)?;
    let longest = columns.iter().map(|column| column.len()).max().unwrap_or(0);
    rows(runtime, &columns, longest, fill.unwrap_or(&Value::NULL))
}

/// Refuses a table that is too big, before any of it is made.
fn reserve(runtime: &Runtime, rows: usize, width: usize) -> Result<()> {
    let cells = rows.saturating_mul(width.saturating_add(1));
    runtime.check_size(cells.saturating_mul(size_of::<Value>()))?;
    runtime.charge(cells)
}

fn size(value: &Value) -> Result<usize> {
    usize::try_from(index(value)?).map_err(|_| Error::template("the size can't be negative"))
}

fn product(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [repeat] = named_only(args).bind(["repeat"])?;
    let columns = columns(runtime, value, args)?;
    let width = columns.len().saturating_mul(size(repeat.unwrap_or(&1.into()))?);
    reserve(runtime, 1, width)?;
    let columns: Vec<_> = columns.iter().cycle().take(width).collect();
    let count = columns.iter().fold(1, |count: usize, column| count.saturating_mul(column.len()));
    reserve(runtime, count, width)?;
    let row = |mut number: usize| {
        let mut row = vec![Value::NULL; width];
        for (cell, column) in row.iter_mut().zip(&columns).rev() {
            *cell = column[number % column.len()].clone();
            number /= column.len();
        }
        Value::tuple(row)
    };
    Ok((0..count).map(row).collect())
}

fn permutations(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [width] = args.bind(["r"])?;
    let items = items(runtime, value)?;
    let width = size(given(width).unwrap_or(&items.len().into()))?;
    let Some(left_out) = items.len().checked_sub(width) else { return Ok(Vec::new().into()) };
    let count = (left_out + 1..=items.len()).fold(1, usize::saturating_mul);
    reserve(runtime, count, width)?;
    // Each row's number, written in a falling base, says which of the unused items comes next.
    let mut rows = Vec::with_capacity(count);
    for number in 0..count {
        let mut row = Vec::with_capacity(width);
        // The positions of the row's items, in rising order.
        let mut used = Vec::new();
        let mut span = count;
        for place in 0..width {
            let unused = items.len() - place;
            span /= unused;
            let mut at = number / span % unused;
            for taken in &used {
                if *taken <= at {
                    at += 1;
                }
            }
            used.insert(used.partition_point(|taken| *taken < at), at);
            row.push(items[at].clone());
        }
        rows.push(Value::tuple(row));
    }
    Ok(rows.into())
}

/// In how many ways `chosen` of `all` things can be picked, or `usize::MAX`.
fn binomial(all: usize, chosen: usize) -> usize {
    let mut ways: usize = 1;
    for step in 0..chosen.min(all - chosen) {
        let Some(product) = ways.checked_mul(all - step) else { return usize::MAX };
        ways = product / (step + 1);
    }
    ways
}

fn combinations(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [width] = args.require(["r"])?;
    let (items, width) = (items(runtime, value)?, size(width)?);
    let Some(left_out) = items.len().checked_sub(width) else { return Ok(Vec::new().into()) };
    reserve(runtime, binomial(items.len(), width), width)?;
    let (mut chosen, mut rows) = (Vec::from_iter(0..width), Vec::new());
    loop {
        rows.push(Value::tuple(Vec::from_iter(chosen.iter().map(|at| items[*at].clone()))));
        // The last position that can still move on does, and those after it follow closely.
        let Some(place) = (0..width).rfind(|place| chosen[*place] < place + left_out) else {
            return Ok(rows.into());
        };
        chosen[place] += 1;
        for later in place + 1..width {
            chosen[later] = chosen[later - 1] + 1;
        }
    }
}
