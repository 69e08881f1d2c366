//! Python's semantics, which Ansible's templates and modules inherit: operators, methods, formats
//! and regular expressions.

mod args;
mod bytes;
pub(crate) mod chars;
mod codecs;
mod containers;
mod convert;
mod foreign;
mod format;
pub(crate) mod markup;
mod methods;
mod numbers;
mod operators;
mod order;
mod percent;
pub(crate) mod raw_bytes;
pub(crate) mod regex;
mod slice;
mod spec;
mod strftime;
pub(crate) mod strings;
mod time;

pub(crate) use args::{Args, only};
use args::{by_position, first_and};
pub(crate) use codecs::{decode, encode};
pub(crate) use containers::{item, iterate, unread};
pub(crate) use convert::{check_is_data, count, expected, given, index, repr, string, text};
use convert::{index_or, string_or};
pub(crate) use foreign::{Foreign, as_foreign, downcast, foreign, kind_of, not_data, type_name};
use methods::unsupported_method;
pub(crate) use methods::{attribute, call_method, has_method};
pub(crate) use numbers::{parse_float, parse_int, round, to_float, to_int, truncate};
pub(crate) use operators::{Operator, binary, negate};
pub(crate) use order::{compare, contains, equal, hashable, less, sort_by_keys};
pub(crate) use percent::percent;
pub(crate) use slice::{bound, slice, slice_indices};
pub(crate) use spec::format_value;
pub(crate) use strftime::strftime;
pub(crate) use time::{TimeDelta, timedelta};

use crate::error::Result;

/// What an operation may spend, so that `'x' * 10**12` gets a refusal before it takes any memory.
pub(crate) trait Budget {
    /// Counts `steps` against the work limit.
    fn charge(&self, steps: usize) -> Result<()>;

    /// Refuses to build a value of this many bytes or items, if that is past the limit.
    fn check_size(&self, size: usize) -> Result<()>;
}
