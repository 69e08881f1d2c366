//! What a filter, a test and a lookup are, and how a name finds one.

mod ansible;
mod arguments;
mod collections;
mod data;
mod jinja;
mod lookups;
mod python;
mod registry;

pub(crate) use crate::python::Args;
pub(super) use ansible::digests::B64DECODE_TO_BYTES;
pub(crate) use python::PythonPlugin;
pub(crate) use registry::{FILTERS, Found, LOOKUPS, TESTS, builtin_name};

use super::Runtime;
use crate::error::Result;
use crate::value::Value;

type FilterFn = fn(&Runtime, &Value, Args) -> Result<Value>;
type TestFn = fn(&Runtime, &Value, Args) -> Result<bool>;
type LookupFn = fn(&Runtime, Args) -> Result<Vec<Value>>;

pub(crate) type Filter = Plugin<FilterFn>;
pub(crate) type Test = Plugin<TestFn>;
/// A lookup takes its terms as positional arguments, and gives what `query` would.
pub(crate) type Lookup = Plugin<LookupFn>;

/// How much the engine settles before it calls a plugin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Input {
    /// Data all the way down. With a failure anywhere in the arguments, the call fails whatever the
    /// plugin gives.
    Settled,
    /// No argument is itself a failure or `hostvars`, but containers may hold such things.
    Shallow,
    /// As `Shallow`, and `hostvars` arrives unread, for [`Runtime::item`] or [`Runtime::iterate`].
    Lazy,
    /// Anything, undefined values included.
    Anything,
}

#[derive(Clone, Copy)]
pub(crate) struct Plugin<F> {
    /// The short name of a built-in, or the full name of a collection's plugin.
    pub name: &'static str,
    pub run: F,
    pub input: Input,
    pub short_name_works: bool,
    pub moves_secrets: bool,
    /// The minor number of the first ansible-core that has it.
    pub since: u32,
}

impl<F: Copy> Plugin<F> {
    pub const fn new(name: &'static str, run: F) -> Self {
        let input = Input::Settled;
        Self { name, run, input, short_name_works: false, moves_secrets: false, since: 0 }
    }

    pub const fn since(mut self, minor: u32) -> Self {
        self.since = minor;
        self
    }

    pub const fn taking(mut self, input: Input) -> Self {
        self.input = input;
        self
    }

    /// For a collection's plugin that Ansible also finds by its short name.
    pub const fn also_short(mut self) -> Self {
        self.short_name_works = true;
        self
    }

    /// For a plugin that only moves a container's items around, so each keeps its own secrecy.
    /// Any other plugin's whole result is a secret if its arguments hold one.
    pub const fn structural(mut self) -> Self {
        self.moves_secrets = true;
        self
    }
}
