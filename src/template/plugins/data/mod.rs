//! Filters that read and write YAML, JSON and vault envelopes.

mod json;
mod vault;
mod yaml;

use super::{Filter, Test};

pub(super) const FILTERS: &[&[Filter]] = &[json::FILTERS, vault::FILTERS, yaml::FILTERS];
pub(super) const TESTS: &[&[Test]] = &[vault::TESTS];
