//! Pure functions on values: rules, keyed lists and three-way merge.
