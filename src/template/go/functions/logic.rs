//! sprig's defaults, choices and questions about types.

use super::{Call, Function, fixed, variadic};
use crate::error::{Error, Result};
use crate::template::go::value::GoValue;

pub(super) const FUNCTIONS: &[Function] = &[
    variadic("default", 1, |call| Ok(call.any(usize::from(is_set(call, 1)?)).clone())),
    fixed("empty", 1, |call| Ok((!is_set(call, 0)?).into())),
    variadic("coalesce", 0, |call| match first_where(call, true)? {
        Some(index) => Ok(call.any(index).clone()),
        None => Ok(GoValue::Nil),
    }),
    variadic("all", 0, |call| Ok(first_where(call, false)?.is_none().into())),
    variadic("any", 0, |call| Ok(first_where(call, true)?.is_some().into())),
    fixed("ternary", 3, |call| Ok(call.any(if call.flag(2)? { 0 } else { 1 }).clone())),
    fixed("fail", 1, |call| Err(Error::template(call.text(0)?))),
    fixed("kindOf", 1, |call| Ok(call.any(0).kind_name().into())),
    fixed("kindIs", 2, |call| Ok((call.text(0)? == call.any(1).kind_name()).into())),
    fixed("typeOf", 1, |call| Ok(call.any(0).type_name().into())),
    fixed("typeIs", 2, |call| Ok((call.text(0)? == call.any(1).type_name()).into())),
    fixed("typeIsLike", 2, |call| {
        let (wanted, found) = (call.text(0)?, call.any(1).type_name());
        Ok((wanted == found || Some(wanted) == found.strip_prefix('*')).into())
    }),
    fixed("deepEqual", 2, |call| Ok(call.loaded(0)?.deep_equals(&call.loaded(1)?).into())),
];

fn is_set(call: &Call, index: usize) -> Result<bool> {
    call.reader().is_true(call.any(index))
}

/// The first argument that is set, or else the first that is empty.
fn first_where(call: &Call, set: bool) -> Result<Option<usize>> {
    for index in 0..call.len() {
        if is_set(call, index)? == set {
            return Ok(Some(index));
        }
    }
    Ok(None)
}
