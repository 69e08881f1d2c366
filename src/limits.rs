//! Bounds on input, so that a hostile or mistaken file gets a quick refusal.

use crate::error::{Cause, Error, ErrorKind, Result};
use crate::value::Value;

/// One bound on input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// How deep lists, maps and brackets nest.
    Nesting,
    /// How many nodes the YAML aliases of one document expand to.
    Aliases,
    /// How many hosts one range such as `web[1:50]` makes.
    HostRange,
    /// How deep variables, includes and macros refer to each other.
    TemplateDepth,
    /// How many steps one value takes to work out.
    Work,
    /// How often one regular expression backtracks.
    Backtracking,
    /// How many bytes or items one value holds.
    ValueSize,
    /// How many seconds a Python plugin takes to answer.
    PluginSeconds,
}

impl Limit {
    /// Every limit.
    pub const ALL: &[Self] = &[
        Self::Nesting,
        Self::Aliases,
        Self::HostRange,
        Self::TemplateDepth,
        Self::Work,
        Self::Backtracking,
        Self::ValueSize,
        Self::PluginSeconds,
    ];

    /// The name that messages and settings use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nesting => "nesting",
            Self::Aliases => "aliases",
            Self::HostRange => "host-range",
            Self::TemplateDepth => "template-depth",
            Self::Work => "work",
            Self::Backtracking => "backtracking",
            Self::ValueSize => "value-size",
            Self::PluginSeconds => "plugin-seconds",
        }
    }

    fn default_size(self) -> usize {
        match self {
            Self::Nesting => 200,
            Self::Aliases => 5_000_000,
            Self::HostRange => 1_000_000,
            Self::TemplateDepth => 500,
            Self::Work => 20_000_000,
            Self::Backtracking => 5_000_000,
            Self::ValueSize => 128 << 20,
            Self::PluginSeconds => 30,
        }
    }
}

/// The current size of each [`Limit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits([usize; Limit::ALL.len()]);

impl Default for Limits {
    fn default() -> Self {
        Self(std::array::from_fn(|index| Limit::ALL[index].default_size()))
    }
}

impl Limits {
    /// The most that `limit` allows.
    pub fn get(&self, limit: Limit) -> usize {
        self.0[limit as usize]
    }

    /// Raises or lowers one limit.
    pub fn set(&mut self, limit: Limit, most: usize) {
        self.0[limit as usize] = most;
    }

    /// Refuses an `amount` past the limit.
    #[inline]
    pub(crate) fn check(&self, limit: Limit, amount: usize) -> Result<()> {
        if amount <= self.get(limit) { Ok(()) } else { Err(self.exceeded(limit)) }
    }

    /// Refuses a value that is too large or too deep.
    #[inline]
    pub(crate) fn admit(&self, value: Value) -> Result<Value> {
        self.check(Limit::ValueSize, value.weight())?;
        self.check(Limit::Nesting, value.depth())?;
        Ok(value)
    }

    #[cold]
    pub(crate) fn exceeded(&self, limit: Limit) -> Error {
        let (name, most) = (limit.name(), self.get(limit));
        Error::new(ErrorKind::Limit, format!("the input is past the {name} limit of {most}"))
            .with_cause(Cause::PastLimit(limit))
            .with_hint(format!("raise it with --max {name}=N"))
    }
}
