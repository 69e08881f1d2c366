//! INI files as Python's `configparser` reads them. Inventories have an INI dialect of their own.

use indexmap::IndexMap;

use super::without_bom;
use crate::error::{Error, Result};
use crate::value::{Origin, Source};

/// The section whose keys every other section inherits.
pub(crate) const SHARED_SECTION: &str = "DEFAULT";

/// As deep as Python follows `%(name)s`.
const DEEPEST_REFERENCE: usize = 10;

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

type Section = IndexMap<String, Entry>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Sections(IndexMap<String, Section>);

impl Sections {
    pub fn parse(text: &str, source: Source, options: Options) -> Result<Self> {
        let mut parser =
            Parser { options, sections: IndexMap::new(), current: None, key_indent: None };
        if let Some(name) = options.first_section {
            parser.start_section(name)?;
        }
        for (index, line) in without_bom(text).lines().enumerate() {
            let origin = source.line(index + 1);
            parser.line(line, origin).map_err(|error| error.at(origin))?;
        }
        // Blank lines belong to a value only if more of it follows.
        let mut sections = parser.sections;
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
        if own.is_none() && section != SHARED_SECTION {
            return None;
        }
        let entries = self.0.get(SHARED_SECTION).into_iter().chain(own).flatten();
        Some(entries.map(|(key, entry)| (key.as_str(), entry)).collect())
    }

    /// Each section but the shared one, with its own keys and then those that it inherits.
    #[cfg(feature = "run")]
    pub fn keys(&self) -> Vec<(&str, Vec<&str>)> {
        let inherited = self.0.get(SHARED_SECTION).into_iter().flat_map(IndexMap::keys);
        let mut sections = Vec::new();
        for (name, own) in &self.0 {
            if name != SHARED_SECTION {
                let others = inherited.clone().filter(|key| !own.contains_key(*key));
                sections
                    .push((name.as_str(), own.keys().chain(others).map(String::as_str).collect()));
            }
        }
        sections
    }
}

/// `text` with `%%` and each `%(key)s` of `entries` replaced. Each step gives `account` the size
/// so far, and it may stop the work.
pub(crate) fn interpolate(
    text: &str,
    entries: &IndexMap<&str, &Entry>,
    options: Options,
    account: &dyn Fn(usize) -> Result<()>,
) -> Result<String> {
    let mut out = String::new();
    // What is left of `text`, and of each value that is being put in.
    let mut unread = vec![text];
    while let Some(text) = unread.pop() {
        let Some((before, after)) = text.split_once('%') else {
            out.push_str(text);
            account(out.len())?;
            continue;
        };
        out.push_str(before);
        account(out.len())?;
        if let Some(rest) = after.strip_prefix('%') {
            out.push('%');
            unread.push(rest);
            continue;
        }
        let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(")s"));
        let Some((name, rest)) = reference else {
            let message = "a % must be doubled, or start a reference such as %(name)s";
            return Err(Error::template(message));
        };
        let Some(entry) = entries.get(options.key(name).as_str()) else {
            return Err(Error::template("a %(name)s reference names no key of the section"));
        };
        if unread.len() >= DEEPEST_REFERENCE {
            return Err(Error::template("the %(name)s references go too deep"));
        }
        unread.extend([rest, &entry.text]);
    }
    Ok(out)
}

struct Parser<'a> {
    options: Options<'a>,
    sections: IndexMap<String, Section>,
    /// The position of the section that is being read.
    current: Option<usize>,
    /// The indent of the last key, while a deeper line would continue its value.
    key_indent: Option<usize>,
}

impl Parser<'_> {
    fn line(&mut self, whole: &str, origin: Origin) -> Result<()> {
        if whole.trim_start().starts_with(['#', ';']) {
            return Ok(());
        }
        let indent = whole.len() - whole.trim_start().len();
        let line = if self.options.inline_comments { without_comment(whole) } else { whole };
        let line = line.trim();
        if let Some(key_indent) = self.key_indent
            && (line.is_empty() || indent > key_indent)
        {
            return self.continue_value(line);
        }
        if line.is_empty() {
            return Ok(());
        }
        if let Some(heading) = line.strip_prefix('[')
            && let Some((name, _)) = heading.rsplit_once(']')
        {
            return self.start_section(name);
        }
        self.key_indent = Some(indent);
        self.add_entry(line, origin)
    }

    fn section(&mut self) -> Option<&mut Section> {
        Some(&mut self.sections[self.current?])
    }

    fn start_section(&mut self, name: &str) -> Result<()> {
        if name != SHARED_SECTION && self.sections.contains_key(name) {
            return Err(Error::syntax("this section appears twice"));
        }
        let slot = self.sections.entry(name.to_owned());
        self.current = Some(slot.index());
        slot.or_default();
        self.key_indent = None;
        Ok(())
    }

    fn continue_value(&mut self, line: &str) -> Result<()> {
        match self.section().and_then(Section::last_mut) {
            Some((_, entry)) if !entry.is_bare || line.is_empty() => {
                entry.text.extend(["\n", line]);
                Ok(())
            }
            _ => Err(Error::syntax("an indented line follows a key that has no value")),
        }
    }

    fn add_entry(&mut self, line: &str, origin: Origin) -> Result<()> {
        let options = self.options;
        let Some(section) = self.section() else {
            return Err(Error::syntax("a setting comes before any [section]"));
        };
        let (key, text, is_bare) = match line.split_once(['=', ':']) {
            Some((key, text)) => (key, text, false),
            None => (line, "", true),
        };
        if key.is_empty() || (is_bare && !options.allows_bare_keys) {
            return Err(Error::syntax("expected 'key = value' or a [section]"));
        }
        let entry = Entry { text: text.trim().to_owned(), is_bare, origin };
        match section.insert(options.key(key.trim()), entry) {
            Some(_) => Err(Error::syntax("this key is set twice in one section")),
            None => Ok(()),
        }
    }
}

fn without_comment(line: &str) -> &str {
    let mut before = line.match_indices(';').map(|(at, _)| &line[..at]);
    before.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(line)
}
