//! The filters and tests of `ansible.builtin`.

use super::{Filter, Test};

pub(super) const FILTERS: &[&[Filter]] = &[];
pub(super) const TESTS: &[&[Test]] = &[];
