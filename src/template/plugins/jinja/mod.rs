//! Jinja2's own filters and tests.

use super::{Filter, Test};

pub(super) const FILTERS: &[&[Filter]] = &[];
pub(super) const TESTS: &[&[Test]] = &[];
