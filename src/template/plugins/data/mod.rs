//! Filters that read and write YAML, JSON and vault envelopes.

use super::{Filter, Test};

pub(super) const FILTERS: &[&[Filter]] = &[];
pub(super) const TESTS: &[&[Test]] = &[];
