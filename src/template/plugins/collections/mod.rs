//! The filters and tests of `ansible.utils` and `community.general` that projects use most.

mod general;
mod ip;
mod json_query;

use super::{Filter, Test};

pub(super) const FILTERS: &[&[Filter]] = &[
    general::FILTERS,
    json_query::FILTERS,
    ip::FILTERS,
    ip::arithmetic::FILTERS,
    ip::forms::FILTERS,
    ip::mac::FILTERS,
];
pub(super) const TESTS: &[&[Test]] = &[ip::predicates::TESTS];
