//! Filters that flatten, pair and arrange lists.

use std::borrow::Cow;

use super::{is_on, named_only};
use crate::error::{Error, Result};
use crate::template::Runtime;
use crate::template::calls::unread;
use crate::template::plugins::{Args, Filter, Input};
use crate::template::python::{expected, given, index};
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
pub(super) fn items<'v>(runtime: &Runtime, value: &'v Value) -> Result<Cow<'v, [Value]>> {
    let items = runtime.iterate(value)?;
    items.iter().try_for_each(|item| item.defined().map(drop))?;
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
        let opened = if item.defined()?.as_list().is_some() || !is_range(item) {
            item
        } else {
            &runtime.settle(item)?
        };
        // Ansible's comparison with null reads the item's own items.
        if skip_nulls && item.holds_failure() {
            item.children().try_for_each(|child| child.defined().map(drop))?;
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
    value.holds_internal() && crate::template::python::type_name(value) == "range"
}

fn flatten_filter(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [levels, skip_nulls] = args.bind(["levels", "skip_nulls"])?;
    let items = runtime.iterate(value)?;
    // Ansible looks at the number of levels only once it meets a list.
    let levels = given(levels)
        .filter(|_| items.iter().any(|item| item.as_list().is_some() || is_range(item)));
    let levels = levels
        .map(|levels| python::float(levels).ok_or_else(|| expected("a number of levels", levels)));
    flatten(
        runtime,
        &items,
        levels.transpose()?.map(|levels| levels as usize),
        skip_nulls.is_none_or(python::truthy),
    )
    .map(Value::from)
}

fn columns<'v>(
    runtime: &Runtime,
    value: &'v Value,
    args: Args<'v>,
) -> Result<Vec<Cow<'v, [Value]>>> {
    let columns = unchecked_columns(runtime, value, args)?;
    columns
        .iter()
        .flat_map(|column| column.iter())
        .try_for_each(|item| item.defined().map(drop))?;
    Ok(columns)
}

fn unchecked_columns<'v>(
    runtime: &Runtime,
    value: &'v Value,
    args: Args<'v>,
) -> Result<Vec<Cow<'v, [Value]>>> {
    [value].into_iter().chain(args.positional).map(|column| runtime.iterate(column)).collect()
}

fn rows(
    runtime: &Runtime,
    columns: &[Cow<[Value]>],
    length: Option<usize>,
    fill: &Value,
) -> Result<Value> {
    let length = length.unwrap_or(0);
    reserve(runtime, length, columns.len())?;
    let row = |at| {
        Value::tuple(Vec::from_iter(
            columns.iter().map(|column| column.get(at).unwrap_or(fill).clone()),
        ))
    };
    Ok((0..length).map(row).collect())
}

fn zip(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [strict] = named_only(args).bind(["strict"])?;
    let columns = unchecked_columns(runtime, value, args)?;
    let lengths = columns.iter().map(|column| column.len());
    let in_rows = (0..).flat_map(|at| columns.iter().map(move |column| column.get(at)));
    let failure = in_rows.map_while(|item| item).find_map(|item| item.defined().err());
    if is_on(strict) && lengths.clone().min() != lengths.clone().max() {
        return Err(failure.map_or_else(
            || Error::template("the lists differ in length"),
            |failure| unread(failure, "it"),
        ));
    }
    failure.map_or(Ok(()), Err)?;
    rows(runtime, &columns, lengths.min(), &Value::NULL)
}

fn zip_longest(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [fill] = named_only(args).bind(["fillvalue"])?;
    let columns = columns(runtime, value, args)?;
    rows(
        runtime,
        &columns,
        columns.iter().map(|column| column.len()).max(),
        fill.unwrap_or(&Value::NULL),
    )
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
    let width = columns.len().saturating_mul(repeat.map_or(Ok(1), size)?);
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
    let width = given(width).map_or(Ok(items.len()), size)?;
    let Some(left_out) = items.len().checked_sub(width) else { return Ok(Vec::new().into()) };
    let count = (left_out + 1..=items.len()).fold(1, usize::saturating_mul);
    reserve(runtime, count, width)?;
    // Each row's number, written in a falling base, says which of the unused items comes next.
    let row = |number: usize| {
        let (mut used, mut span) = (Vec::new(), count);
        let pick = |place: usize| {
            span /= items.len() - place;
            let mut at = number / span % (items.len() - place);
            used.iter().for_each(|taken| at += usize::from(*taken <= at));
            used.insert(used.partition_point(|taken| *taken < at), at);
            items[at].clone()
        };
        Value::tuple(Vec::from_iter((0..width).map(pick)))
    };
    Ok((0..count).map(row).collect())
}

fn combinations(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [width] = args.require(["r"])?;
    let (items, width) = (items(runtime, value)?, size(width)?);
    let Some(left_out) = items.len().checked_sub(width) else { return Ok(Vec::new().into()) };
    let choose = |count: usize, step| Some(count.checked_mul(items.len() - step)? / (step + 1));
    reserve(runtime, (0..width.min(left_out)).try_fold(1, choose).unwrap_or(usize::MAX), width)?;
    let (mut chosen, mut rows) = (Vec::from_iter(0..width), Vec::new());
    loop {
        rows.push(Value::tuple(Vec::from_iter(chosen.iter().map(|at| items[*at].clone()))));
        let Some(place) = (0..width).rfind(|place| chosen[*place] < place + left_out) else {
            return Ok(rows.into());
        };
        let next = chosen[place] + 1;
        chosen[place..].iter_mut().zip(next..).for_each(|(slot, at)| *slot = at);
    }
}
