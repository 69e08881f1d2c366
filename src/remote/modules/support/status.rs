//! What the host says about its files.

use super::map;
use super::shell::{Reply, Steps, unreadable};
use super::words::literal;
use crate::error::Result;
use crate::remote::Task;
use crate::value::Map;

const TYPE_BITS: u32 = 0o170_000;
pub const FOLDER: u32 = 0o040_000;
pub const REGULAR: u32 = 0o100_000;
const LINK: u32 = 0o120_000;

#[rustfmt::skip]
const PERMISSION_BITS: [(&str, u32); 11] = [
    ("rusr", 0o400), ("wusr", 0o200), ("xusr", 0o100),
    ("rgrp", 0o040), ("wgrp", 0o020), ("xgrp", 0o010),
    ("roth", 0o004), ("woth", 0o002), ("xoth", 0o001),
    ("isuid", 0o4000), ("isgid", 0o2000),
];

/// The fields of `stat`.
#[derive(Clone, Default)]
pub struct Status {
    /// Without the `./` that a listing puts first.
    pub name: Vec<u8>,
    pub kind: u32,
    pub mode: u32,
    /// Unknown for a file that is yet to be made.
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub user: Option<String>,
    pub group: Option<String>,
    pub size: u64,
    pub inode: u64,
    pub device: u64,
    pub links: u64,
    pub accessed: f64,
    pub modified: f64,
    pub changed: f64,
    pub blocks: u64,
    pub block_size: u64,
    pub device_type: u64,
}

impl Status {
    /// Reads one entry that `k_stat` printed.
    pub fn parse(entry: &[u8]) -> Result<Self> {
        let entry = entry.strip_prefix(b"//").unwrap_or(entry);
        Self::from_fields(entry.strip_suffix(b"\n").unwrap_or(entry))
            .ok_or_else(|| unreadable("output from stat"))
    }

    /// Reads the entries that `k_stat` or `k_tree` printed.
    pub fn parse_all(mut listing: &[u8]) -> Result<Vec<Self>> {
        let mut entries = Vec::new();
        while !listing.is_empty() {
            let end = match memchr::memmem::find(listing, b"\n//") {
                Some(line_end) => line_end + 1,
                None => listing.len(),
            };
            let (entry, rest) = listing.split_at(end);
            entries.push(Self::parse(entry)?);
            listing = rest;
        }
        Ok(entries)
    }

    fn from_fields(entry: &[u8]) -> Option<Self> {
        // In the order of `k_dialect`. Only the name, which is last, may hold a colon.
        let mut fields = entry.splitn(17, |byte| *byte == b':');
        let mut next = || str::from_utf8(fields.next()?).ok();
        let type_and_mode = u32::from_str_radix(next()?, 16).ok()?;
        let (uid, gid) = (next()?, next()?);
        let mut status = Self {
            kind: type_and_mode & TYPE_BITS,
            mode: type_and_mode & 0o7777,
            uid: uid.parse().ok(),
            gid: gid.parse().ok(),
            size: next()?.parse().ok()?,
            inode: next()?.parse().ok()?,
            device: next()?.parse().ok()?,
            links: next()?.parse().ok()?,
            accessed: next()?.parse().ok()?,
            modified: next()?.parse().ok()?,
            changed: next()?.parse().ok()?,
            blocks: next()?.parse().ok()?,
            block_size: next()?.parse().ok()?,
            device_type: device_number(next()?, next()?)?,
            user: account_name(next(), uid),
            group: account_name(next(), gid),
            name: Vec::new(),
        };
        let path = fields.next()?;
        status.name = path.strip_prefix(b"./").unwrap_or(path).to_vec();
        Some(status)
    }

    /// A link that is yet to be made.
    pub fn new_link() -> Self {
        Self { kind: LINK, ..Self::default() }
    }

    pub fn is_folder(&self) -> bool {
        self.kind == FOLDER
    }

    pub fn is_regular(&self) -> bool {
        self.kind == REGULAR
    }

    pub fn is_link(&self) -> bool {
        self.kind == LINK
    }

    /// Its `state`, as the file module names them.
    pub fn state(&self) -> &'static str {
        match self.kind {
            LINK => "link",
            FOLDER => "directory",
            _ if self.links > 1 => "hard",
            _ => "file",
        }
    }

    /// Adds what every result about a file holds.
    pub fn summarize(&self, result: &mut Map) {
        let named =
            |name: &Option<String>, id: Option<u32>| name.clone().or(id.map(|id| id.to_string()));
        let summary = map! {
            "uid": self.uid,
            "gid": self.gid,
            "owner": named(&self.user, self.uid),
            "group": named(&self.group, self.gid),
            "mode": octal(self.mode),
            "state": self.state(),
            "size": self.size,
        };
        result.extend(summary.cloned());
    }

    /// What both stat and find say about a file.
    pub fn details(&self, path: &str) -> Map {
        let mut details = map! {"path": path, "mode": format!("{:04o}", self.mode)};
        let kinds = [
            ("isdir", FOLDER),
            ("ischr", 0o020_000),
            ("isblk", 0o060_000),
            ("isreg", REGULAR),
            ("isfifo", 0o010_000),
            ("islnk", LINK),
            ("issock", 0o140_000),
        ];
        details.extend(kinds.map(|(name, kind)| (name, self.kind == kind)));
        let numbers = map! {
            "uid": self.uid, "gid": self.gid, "size": self.size, "inode": self.inode,
            "dev": self.device, "nlink": self.links,
            "atime": self.accessed, "mtime": self.modified, "ctime": self.changed,
        };
        details.extend(numbers.cloned());
        for (name, bit) in PERMISSION_BITS {
            details.insert(name, self.mode & bit != 0);
        }
        details
    }
}

/// Linux's `makedev`, of numbers in hexadecimal.
fn device_number(major: &str, minor: &str) -> Option<u64> {
    let major = u64::from(u32::from_str_radix(major, 16).ok()?);
    let minor = u64::from(u32::from_str_radix(minor, 16).ok()?);
    Some((major & 0xfff) << 8 | minor & 0xff | (minor & !0xff) << 12)
}

/// For an id without a name, GNU and BusyBox print UNKNOWN, and BSD prints the id.
fn account_name(printed: Option<&str>, id: &str) -> Option<String> {
    printed.filter(|name| *name != "UNKNOWN" && *name != id).map(str::to_owned)
}

/// A mode as results and diffs show it.
pub fn octal(mode: u32) -> String {
    format!("0{mode:03o}")
}

/// A path that `k_node` described.
pub struct Node {
    /// With `~` and variables expanded.
    pub path: String,
    /// Of the link itself, if it is one.
    pub status: Option<Status>,
    pub link: Option<Link>,
    /// The records up to the next node.
    pub records: Reply,
}

pub struct Link {
    pub target: String,
    /// Where it leads in the end.
    pub real: String,
    pub status: Option<Status>,
}

impl Node {
    pub fn all(reply: &Reply) -> Result<Vec<Self>> {
        reply.sections("path").into_iter().map(Self::parse).collect()
    }

    pub fn first(reply: &Reply) -> Result<Self> {
        Self::all(reply)?.into_iter().next().ok_or_else(|| unreadable("description of a file"))
    }

    /// Runs `steps`, and describes what is at `path` afterwards.
    pub fn after(task: &Task<'_>, mut steps: Steps, path: &str) -> Result<Self> {
        steps.must(format!("k_node {}", literal(path)));
        Self::first(&steps.run(task)?)
    }

    fn parse(records: Reply) -> Result<Self> {
        let status = |name| records.bytes(name).map(Status::parse).transpose();
        let link = match (records.line("target"), records.line("real")) {
            (Some(target), Some(real)) => Some(Link { target, real, status: status("followed")? }),
            _ => None,
        };
        Ok(Self {
            path: records.text("path").unwrap_or_default(),
            status: status("status")?,
            link,
            records,
        })
    }

    /// Its path and status, or those of what it links to if `follow`.
    pub fn resolved(&self, follow: bool) -> (&str, Option<&Status>) {
        match &self.link {
            Some(link) if follow => (&link.real, link.status.as_ref()),
            _ => (&self.path, self.status.as_ref()),
        }
    }

    /// Its status, or that of what it links to if `follow`.
    pub fn status(&self, follow: bool) -> Option<&Status> {
        let (_, status) = self.resolved(follow);
        status
    }

    /// The status of what it leads to.
    pub fn followed(&self) -> Option<&Status> {
        self.status(true)
    }

    /// `result`, with a summary of the file if there is one.
    pub fn summarized(&self, mut result: Map) -> Map {
        if let Some(status) = &self.status
            && self.followed().is_some()
        {
            status.summarize(&mut result);
        }
        result
    }
}
