//! Lookups.

use super::Lookup;

pub(super) const LOOKUPS: &[&[Lookup]] = &[];
