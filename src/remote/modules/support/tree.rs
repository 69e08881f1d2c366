//! Whole folders on the host.

use std::collections::{HashMap, HashSet};

use super::shell::{Reply, Steps};
use super::status::Status;
use crate::error::Result;

/// How a listing treats links.
#[derive(Clone, Copy, PartialEq)]
pub enum Links {
    Keep,
    /// Goes into linked folders, and still describes each link itself.
    Enter,
    /// Describes what each link leads to.
    Follow,
}

impl Links {
    /// The shell word for `find`.
    fn find_flag(self) -> &'static str {
        if self == Self::Keep { "''" } else { "-follow" }
    }

    /// The shell word for `stat`.
    fn stat_flag(self) -> &'static str {
        if self == Self::Follow { "-L" } else { "''" }
    }
}

/// The command that lists all that is in the folder that the shell word `folder` names.
pub fn list(folder: &str, links: Links, depth: Option<i64>) -> String {
    let (find, stat) = (links.find_flag(), links.stat_flag());
    let depth = depth.map(|depth| format!(" -maxdepth {depth}")).unwrap_or_default();
    format!("k_from tree k_tree {folder} {find} {stat}{depth}")
}

/// What [`list`] found, each folder before its content.
pub fn entries(reply: &Reply) -> Result<Vec<Status>> {
    Status::parse_all(reply.bytes("tree").unwrap_or_default())
}

/// An entry of one folder, and its counterpart in another.
pub struct Pair {
    pub source: Status,
    pub other: Option<Status>,
    pub same_content: bool,
}

/// The steps that compare the folders that two shell words name.
pub fn compare(source: &str, other: &str, links: Links) -> Steps {
    let mut steps = Steps::new();
    steps
        .must(list(source, links, None))
        .must(format!("k_compare {source} {other} {}", links.find_flag()));
    steps
}

/// What [`compare`] found.
pub fn pairs(reply: &Reply) -> Result<Vec<Pair>> {
    let others = Status::parse_all(reply.bytes("others").unwrap_or_default())?;
    let mut others: HashMap<_, _> =
        others.into_iter().map(|status| (status.name.clone(), status)).collect();
    let differing: HashSet<_> =
        reply.all("differs").map(|name| name.strip_prefix(b"./").unwrap_or(name)).collect();
    let mut pairs = Vec::new();
    for source in entries(reply)? {
        let other = others.remove(&source.name);
        let same_kind = other.as_ref().is_some_and(|other| other.kind == source.kind);
        let same_content = same_kind && !differing.contains(source.name.as_slice());
        pairs.push(Pair { source, other, same_content });
    }
    Ok(pairs)
}
