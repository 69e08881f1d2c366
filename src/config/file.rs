//! The INI dialect of `ansible.cfg`.

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::value::{Origin, Source};

/// The section whose keys every other section inherits.
const SHARED_SECTION: &str = "DEFAULT";

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub text: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Sections(HashMap<String, HashMap<String, Entry>>);

impl Sections {
    pub(super) fn parse(text: &str, source: Source) -> Result<Self> {
        let mut sections: HashMap<String, HashMap<String, Entry>> = HashMap::default();
        let mut section: Option<String> = None;
        // The key that an indented line would continue, and that key's own indent.
        let mut open: Option<(String, usize)> = None;
        for (index, whole_line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let origin = source.line(index + 1);
            let refuse = |message: String| Err(Error::syntax(message).at(origin));
            if whole_line.trim_start().starts_with(['#', ';']) {
                continue;
            }
            let line = without_comment(whole_line).trim();
            let indent = whole_line.len() - whole_line.trim_start().len();
            let entries = section.as_ref().and_then(|name| sections.get_mut(name));
            if let Some((key, _)) = open.as_ref().filter(|(_, key_indent)| line.is_empty() || indent > *key_indent) {
                if let Some(entry) = entries.and_then(|entries| entries.get_mut(key)) {
                    entry.text.extend(["\n", line]);
                }
            } else if line.is_empty() {
            } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
                if name != SHARED_SECTION && sections.contains_key(name) {
                    return refuse(format!("the section [{name}] appears twice"));
                }
                sections.entry(name.to_owned()).or_default();
                (section, open) = (Some(name.to_owned()), None);
            } else {
                let Some(entries) = entries else {
                    return refuse("a setting comes before any section, such as [defaults]".into());
                };
                let Some((key, text)) = line.split_once(['=', ':']).filter(|(key, _)| !key.is_empty()) else {
                    return refuse("expected 'key = value' or a [section]".into());
                };
                let key = key.trim().to_lowercase();
                if entries.insert(key.clone(), Entry { text: text.trim().to_owned(), origin }).is_some() {
                    return refuse(format!("'{key}' is set twice in one section"));
                }
                open = Some((key, indent));
            }
        }
        for entry in sections.values_mut().flat_map(HashMap::values_mut) {
            entry.text.truncate(entry.text.trim_end().len());
        }
        Ok(Self(sections))
    }

    pub(super) fn get(&self, section: &str, key: &str) -> Option<&Entry> {
        self.0.get(section)?.get(key).or_else(|| self.0.get(SHARED_SECTION)?.get(key))
    }
}

/// Only `;` after white space starts a comment within a line. `#` does not.
fn without_comment(line: &str) -> &str {
    let before = line.match_indices(';').map(|(at, _)| &line[..at]);
    before.into_iter().find(|before| before.ends_with(char::is_whitespace)).unwrap_or(line)
}
