//! INI files as Python's `configparser` reads them. Inventories have an INI dialect of their own.

use indexmap::IndexMap;

use super::without_bom;
use crate::error::{Error, Result};
use crate::value::{Origin, Source};

/// The section whose keys every other section inherits.
pub(crate) const SHARED_SECTION: &str = "DEFAULT";

#[derive(Clone, Copy, Default)]
pub(crate) struct Options<'a> {
    pub keeps_case: bool,
    /// A line may be a key alone.
    pub allows_bare_keys: bool,
    /// `;` after white space starts a comment within a line.
    pub inline_comments: bool,
    /// The section of the keys that come before any heading.
    pub first_section: Option<&'a str>,
}

impl Options<'_> {
    pub fn key(&self, written: &str) -> String {
        if self.keeps_case { written.to_owned() } else { written.to_lowercase() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub text: String,
    pub is_bare: bool,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sections(IndexMap<String, IndexMap<String, Entry>>);

impl Sections {
    pub fn parse(text: &str, source: Source, options: Options) -> Result<Self> {
        let mut sections: IndexMap<String, IndexMap<String, Entry>> = IndexMap::new();
        let mut section = options
            .first_section
            .map(|name| sections.insert_full(name.to_owned(), IndexMap::new()).0);
        // The indent of the last key, while a deeper line would continue its value.
        let mut key_indent = None;
        for (index, whole_line) in without_bom(text).lines().enumerate() {
            let origin = source.line(index + 1);
            let refuse = |message: &str| Err(Error::syntax(message).at(origin));
            if whole_line.trim_start().starts_with(['#', ';']) {
                continue;
            }
            let line =
                if options.inline_comments { without_comment(whole_line) } else { whole_line }
                    .trim();
            let indent = whole_line.len() - whole_line.trim_start().len();
            let entries =
                section.and_then(|at| sections.get_index_mut(at)).map(|(_, entries)| entries);
            if key_indent.is_some_and(|key_indent| line.is_empty() || indent > key_indent) {
                match entries.and_then(IndexMap::last_mut) {
                    Some((_, entry)) if !entry.is_bare || line.is_empty() => {
                        entry.text.extend(["\n", line])
                    }
                    _ => return refuse("an indented line follows a key that has no value"),
                }
            } else if line.is_empty() {
            } else if let Some((name, _)) =
                line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']'))
            {
                if name != SHARED_SECTION && sections.contains_key(name) {
                    return refuse("this section appears twice");
                }
                let slot = sections.entry(name.to_owned());
                (section, key_indent) = (Some(slot.index()), None);
                slot.or_default();
            } else {
                let Some(entries) = entries else {
                    return refuse("a setting comes before any [section]");
                };
                let (key, text) = line
                    .split_once(['=', ':'])
                    .map_or((line, None), |(key, text)| (key, Some(text)));
                if key.is_empty() || (text.is_none() && !options.allows_bare_keys) {
                    return refuse("expected 'key = value' or a [section]");
                }
                let entry = Entry {
                    text: text.unwrap_or_default().trim().to_owned(),
                    is_bare: text.is_none(),
                    origin,
                };
                if entries.insert(options.key(key.trim()), entry).is_some() {
                    return refuse("this key is set twice in one section");
                }
                key_indent = Some(indent);
            }
        }
        for entry in sections.values_mut().flat_map(IndexMap::values_mut) {
            entry.text.truncate(entry.text.trim_end().len());
        }
        Ok(Self(sections))
    }

    pub fn get(&self, section: &str, key: &str) -> Option<&Entry> {
        self.0.get(section)?.get(key).or_else(|| self.0.get(SHARED_SECTION)?.get(key))
    }

    /// A section's entries, after those that it inherits. `None` if there is no such section.
    pub fn entries(&self, section: &str) -> Option<IndexMap<&str, &Entry>> {
        let own = self.0.get(section);
        let entries = self.0.get(SHARED_SECTION).into_iter().chain(own).flatten();
        (own.is_some() || section == SHARED_SECTION)
            .then(|| entries.map(|(key, entry)| (key.as_str(), entry)).collect())
    }
}

fn without_comment(line: &str) -> &str {
    let mut before = line.match_indices(';').map(|(at, _)| &line[..at]);
    before.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(line)
}
