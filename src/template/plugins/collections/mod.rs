//! Filters and tests from `ansible.utils` and `community.general`.

use super::{Filter, Test};

pub(super) const FILTERS: &[&[Filter]] = &[];
pub(super) const TESTS: &[&[Test]] = &[];
