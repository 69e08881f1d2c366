//! Hosts, groups, patterns, and one reader per source format.
