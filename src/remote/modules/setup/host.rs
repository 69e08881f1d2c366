//! What the host answered to the script of `setup`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use crate::remote::modules::support::shell::Reply;
use crate::remote::modules::support::words::base_name;

pub struct Host {
    pub reply: Reply,
    pub uname: Uname,
    /// Each file's text, without the space around it.
    files: BTreeMap<String, String>,
    /// Each symbolic link's target.
    links: BTreeMap<String, String>,
    paths: BTreeSet<String>,
}

pub struct Uname {
    pub system: String,
    pub node: String,
    pub release: String,
    pub machine: String,
}

impl Host {
    pub fn new(reply: Reply) -> Self {
        let line = reply.text("uname").unwrap_or_default();
        let mut words = line.split_whitespace();
        let mut next = || words.next().unwrap_or_default().to_owned();
        let uname = Uname { system: next(), node: next(), release: next(), machine: next() };

        let mut files = BTreeMap::new();
        for section in reply.text("files").unwrap_or_default().split("\n==> ") {
            if let Some((path, text)) = section.split_once(" <==") {
                files.insert(path.to_owned(), text.trim().to_owned());
            }
        }
        let mut links = BTreeMap::new();
        for line in reply.text("links").unwrap_or_default().lines() {
            // The path is the last column of `ls -l`. The kernel and udev put no spaces in these.
            if let Some((columns, target)) = line.split_once(" -> ")
                && let Some((_, path)) = columns.rsplit_once(' ')
            {
                links.insert(path.to_owned(), target.to_owned());
            }
        }
        let paths = reply.all("exists").map(|path| String::from_utf8_lossy(path).into()).collect();
        Self { reply, uname, files, links, paths }
    }

    /// A file's text, if it has any.
    pub fn file(&self, path: &str) -> Option<&str> {
        self.files.get(path).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn lines(&self, path: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.file(path).unwrap_or_default().lines()
    }

    pub fn mentions(&self, path: &str, text: &str) -> bool {
        self.file(path).is_some_and(|content| content.contains(text))
    }

    /// The value of `key` in a file of lines such as `key: value` or `KEY="value"`.
    pub fn field(&self, path: &str, key: &str) -> Option<&str> {
        let mut pairs = self.lines(path).filter_map(|line| line.split_once([':', '=']));
        let (_, value) = pairs.find(|(name, _)| name.trim() == key)?;
        Some(value.trim().trim_matches(['"', '\'']))
    }

    /// The names in `folder`, which ends in a slash, of the subfolders in which `file` was read.
    pub fn folders_with(&self, folder: &str, file: &str) -> Vec<&str> {
        let mut names = Vec::new();
        for (path, _) in self.files.range::<str, _>(starting_at(folder)) {
            let Some(inside) = path.strip_prefix(folder) else { break };
            if let Some((name, rest)) = inside.split_once('/')
                && rest == file
            {
                names.push(name);
            }
        }
        names
    }

    /// The last part of a symbolic link's target.
    pub fn link(&self, path: &str) -> Option<&str> {
        self.links.get(path).map(|target| base_name(target))
    }

    /// The name and the whole target of each link in `folder`, which ends in a slash.
    pub fn links_in(&self, folder: &str) -> Vec<(&str, &str)> {
        let after = self.links.range::<str, _>(starting_at(folder));
        after
            .map_while(|(path, target)| Some((path.strip_prefix(folder)?, target.as_str())))
            .collect()
    }

    /// Whether one of the subsets' `paths` exists.
    pub fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// What follows `prefix` in each of the `paths` that exist and start with it.
    pub fn paths_in(&self, prefix: &str) -> Vec<&str> {
        let after = self.paths.range::<str, _>(starting_at(prefix));
        after.map_while(|path| path.strip_prefix(prefix)).collect()
    }

    /// What a command printed, or nothing if it didn't run.
    pub fn output(&self, name: &str) -> String {
        self.reply.line(name).unwrap_or_default()
    }
}

fn starting_at(prefix: &str) -> (Bound<&str>, Bound<&str>) {
    (Bound::Included(prefix), Bound::Unbounded)
}
