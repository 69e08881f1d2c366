//! Gives one setting its type, from the environment, the file or its default.

use std::path::{Path, PathBuf};

use super::{Named, Placed, Written};
use crate::error::Error;
use crate::format::unquote;
use crate::value::{Origin, Source, Value, python};

/// Where a setting may be written.
#[derive(Clone, Copy)]
pub(super) struct Row {
    name: &'static str,
    /// Empty if no environment variable sets it.
    env: &'static str,
    /// Each is `section.key`, or a bare key of `[defaults]`. The last one present wins.
    keys: &'static [&'static str],
    default: Option<&'static str>,
}

pub(super) fn row(name: &'static str, env: &'static str, keys: &'static [&'static str]) -> Row {
    Row { name, env, keys, default: None }
}

impl Row {
    /// The default is written as in the file. A leading `@` stands for `ANSIBLE_HOME`.
    pub fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }
}

/// A setting's text, from wherever it won.
#[derive(Default)]
struct Found {
    text: String,
    origin: Origin,
    is_from_file: bool,
}

impl Found {
    /// Only in the file are quotes no part of the text.
    fn unquoted(&self) -> &str {
        if self.is_from_file { unquote(&self.text) } else { &self.text }
    }
}

pub(super) struct Reader<'a> {
    pub written: Written,
    pub ansible_home: Option<PathBuf>,
    /// The first setting that is wrong. Its field holds a stand-in.
    pub failure: Option<Error>,
    root: &'a Path,
    is_confined: bool,
}

impl<'a> Reader<'a> {
    pub fn new(mut written: Written, root: &'a Path, is_confined: bool) -> Self {
        let file = written.file.as_deref().map(Path::to_string_lossy).into();
        written.by_name.insert("CONFIG_FILE", Named { value: file, is_path: false });
        Self { written, ansible_home: None, failure: None, root, is_confined }
    }

    pub fn flag(&mut self, row: Row) -> bool {
        let found = self.find(row).unwrap_or_default();
        // As in Ansible, any other word is false.
        let is_on = python::boolean(&found.text.as_str().into()) == Some(true);
        self.keep(row, &found, is_on.into());
        is_on
    }

    pub fn integer(&mut self, row: Row) -> i64 {
        self.optional_integer(row).unwrap_or(0)
    }

    pub fn optional_integer(&mut self, row: Row) -> Option<i64> {
        let found = self.find(row)?;
        let Ok(number) = found.text.trim().parse::<i64>() else {
            self.refuse(row, &found, "an integer");
            return None;
        };
        self.keep(row, &found, number.into());
        Some(number)
    }

    pub fn text(&mut self, row: Row) -> String {
        self.optional_text(row).unwrap_or_default()
    }

    pub fn optional_text(&mut self, row: Row) -> Option<String> {
        let found = self.find(row)?;
        self.keep(row, &found, found.unquoted().into());
        Some(found.unquoted().to_owned())
    }

    pub fn choice<T: Copy, const N: usize>(&mut self, row: Row, choices: [(&str, T); N]) -> T {
        let found = self.find(row).unwrap_or_default();
        for (word, choice) in choices {
            if word == found.unquoted() {
                self.keep(row, &found, word.into());
                return choice;
            }
        }
        self.refuse(row, &found, &format!("one of {}", choices.map(|(word, _)| word).join(", ")));
        choices[0].1
    }

    /// Items between commas.
    pub fn list(&mut self, row: Row) -> Vec<String> {
        let found = self.find(row).unwrap_or_default();
        let mut items = Vec::new();
        if !found.text.is_empty() {
            items.extend(found.text.split(',').map(|item| unquote(item.trim()).to_owned()));
        }
        self.keep(row, &found, items.iter().map(String::as_str).collect());
        items
    }

    pub fn path(&mut self, row: Row) -> Option<PathBuf> {
        let found = self.find(row)?;
        let path =
            if found.text.is_empty() { None } else { Some(self.locate(&found.text, &found)) };
        self.keep_path(row, &found, path.as_deref().map(Path::to_string_lossy).into());
        path
    }

    /// Paths between commas.
    pub fn path_list(&mut self, row: Row) -> Vec<PathBuf> {
        let found = self.find(row).unwrap_or_default();
        let items = found.text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let paths: Vec<_> = items.map(|item| self.locate(item, &found)).collect();
        self.keep_path(row, &found, paths.iter().map(|path| path.to_string_lossy()).collect());
        paths
    }

    /// Paths between colons.
    pub fn search_path(&mut self, row: Row) -> Vec<PathBuf> {
        let found = self.find(row).unwrap_or_default();
        let mut paths: Vec<_> =
            found.text.split(':').map(|item| self.locate(item, &found)).collect();
        self.keep_path(row, &found, paths.iter().map(|path| path.to_string_lossy()).collect());
        if self.is_confined {
            // Most projects also list the machine's folders, which would stop every search.
            let home = self.root.join("~");
            paths.retain(|path| path.starts_with(self.root) && !path.starts_with(&home));
        }
        paths
    }

    pub fn placed<T>(&mut self, row: Row, read: fn(&mut Self, Row) -> T) -> Placed<T> {
        let origin = self.find(row).unwrap_or_default().origin;
        Placed { value: read(self, row), origin }
    }

    fn find(&mut self, row: Row) -> Option<Found> {
        if let Some(text) = self.written.environment.variable(row.env) {
            let origin = Source::named(format!("${}", row.env)).line(0);
            return Some(Found { text, origin, is_from_file: false });
        }
        for key in row.keys.iter().rev() {
            let (section, key) = key.split_once('.').unwrap_or(("defaults", key));
            if let Some(entry) = self.written.sections.get(section, key) {
                let text = entry.text.clone();
                return Some(Found { text, origin: entry.origin, is_from_file: true });
            }
        }
        let Some(default) = row.default else {
            self.keep(row, &Found::default(), Value::NULL);
            return None;
        };
        let text = match (default.strip_prefix('@'), &self.ansible_home) {
            (Some(rest), Some(home)) => format!("{}{rest}", home.display()),
            (Some(rest), None) => rest.to_owned(),
            (None, _) => default.to_owned(),
        };
        Some(Found { text, ..Found::default() })
    }

    /// A path in the file starts at the file's folder, and any other at the root.
    fn locate(&self, text: &str, found: &Found) -> PathBuf {
        let base = match self.written.file.as_deref().and_then(Path::parent) {
            Some(folder) if found.is_from_file => folder,
            _ => self.root,
        };
        let text = text.replace("{{CWD}}", &self.root.to_string_lossy());
        self.written.environment.expand_path(&text, base)
    }

    fn keep(&mut self, row: Row, found: &Found, value: Value) {
        let value = value.at(found.origin);
        self.written.by_name.insert(row.name, Named { value, is_path: false });
    }

    fn keep_path(&mut self, row: Row, found: &Found, value: Value) {
        let value = value.at(found.origin);
        self.written.by_name.insert(row.name, Named { value, is_path: true });
    }

    fn refuse(&mut self, row: Row, found: &Found, expected: &str) {
        let name = row.keys.last().unwrap_or(&row.name);
        let message = format!("the setting {name} must be {expected}, not '{}'", found.unquoted());
        self.failure.get_or_insert(Error::invalid(message).at(found.origin));
    }
}
