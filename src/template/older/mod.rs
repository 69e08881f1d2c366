//! The rules of ansible-core 2.14 to 2.18, where they differ from those of 2.19.
//!
//! The engine is written to 2.19. At each point where the older rules part from it, it asks
//! [`Runtime::older`], and hands over to this module.

mod calls;
mod conditions;
mod early_reads;
mod omit;
mod operators;
mod output;
mod text_types;
mod variables;
mod views;

pub(super) use early_reads::EarlyReads;
pub(crate) use omit::without_omitted;
pub(super) use operators::check_constant;
pub(crate) use output::fact_value;
pub(super) use output::sole_name;
pub(super) use text_types::formatted;
pub(crate) use variables::as_hostvars_gives;
pub(super) use views::{check_is_no_view, check_no_view, check_operands, is_view};

use super::Runtime;
use crate::error::Error;
use crate::project::Loader;

/// What becomes of the text that a template writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conversion {
    /// It stays text, as in a template file.
    Never,
    /// Text that looks like a list, a map or a boolean becomes one.
    Usual,
    /// With `jinja2_native`, one value keeps its type, and any literal in text is read.
    Native,
    /// A condition's value is never written.
    Condition,
}

impl Conversion {
    /// That of a variable's template, or `None` from 2.19 on.
    #[inline]
    pub(super) fn of(loader: &Loader) -> Option<Self> {
        if !loader.has_older_templates() {
            None
        } else if loader.config().jinja2_native {
            Some(Self::Native)
        } else {
            Some(Self::Usual)
        }
    }

    /// That of a `template` lookup with these two options.
    pub(super) fn of_lookup(loader: &Loader, convert_data: bool, jinja2_native: bool) -> Self {
        match Self::of(loader) {
            Some(Self::Native) if jinja2_native => Self::Native,
            Some(_) if convert_data => Self::Usual,
            _ => Self::Never,
        }
    }
}

/// One render under the older rules.
#[derive(Clone, Copy)]
pub(crate) struct Older<'r, 'a> {
    runtime: &'r Runtime<'a>,
    conversion: Conversion,
}

impl<'a> Runtime<'a> {
    /// The older rules, if the project follows them.
    #[inline]
    pub fn older(&self) -> Option<Older<'_, 'a>> {
        Some(Older { runtime: self, conversion: self.conversion? })
    }

    /// This runtime with another conversion, which counts only under the older rules.
    pub(super) fn converting(mut self, conversion: Conversion) -> Self {
        if self.conversion.is_some() {
            self.conversion = Some(conversion);
        }
        self
    }
}

/// The error for an older rule that kkvars can't match.
fn not_followed(what: &str) -> Error {
    Error::unsupported(format!("kkvars doesn't follow Ansible before 2.19 for {what}"))
}
