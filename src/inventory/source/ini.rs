//! Ansible's INI inventories.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Reader, group_name};
use crate::error::{Error, Result};
use crate::format;
use crate::inventory::address;
use crate::inventory::tree::{GroupId, UNGROUPED};
use crate::layer::Dialect;
use crate::value::{Kind, Map, Origin, Source, Value};

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Children,
    Vars,
}

/// A group that is used before a `[name]` or `[name:children]` section declares it.
struct Undeclared {
    origin: Origin,
    parents: Vec<(GroupId, Origin)>,
}

struct IniFile<'r, 'a> {
    reader: &'r mut Reader<'a>,
    secret: bool,
    group: GroupId,
    section: Section,
    /// What the current `:vars` section has set so far.
    vars: Map,
    undeclared: IndexMap<String, Undeclared>,
}

impl Reader<'_> {
    pub(super) fn read_ini(&mut self, bytes: &[u8], source: Source, secret: bool) -> Result<()> {
        let mut file = IniFile {
            reader: self,
            secret,
            group: UNGROUPED,
            section: Section::Hosts,
            vars: Map::new(),
            undeclared: IndexMap::new(),
        };
        for (number, line) in meaningful_lines(bytes) {
            let origin = source.line(number);
            let line = str::from_utf8(line).map_err(|_| Error::syntax("the line is not UTF-8 text"));
            line.and_then(|line| file.read_line(line.trim(), origin)).map_err(|error| error.at(origin))?;
        }
        file.finish()
    }
}

/// Each line with its number, except blank ones and comments, which may be in any encoding.
fn meaningful_lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let line_end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = bytes.split(move |byte| *byte == line_end).map(<[u8]>::trim_ascii);
    (1..).zip(lines).filter(|(_, line)| !matches!(line.first(), None | Some(b'#' | b';')))
}

/// Which error to show, for a file that is neither.
pub(super) fn looks_like_yaml(bytes: &[u8]) -> bool {
    let opens_yaml = |line: &[u8]| line.starts_with(b"-") || line.starts_with(b"{") || line.ends_with(b":");
    meaningful_lines(bytes).next().is_some_and(|(_, line)| opens_yaml(line))
}

impl IniFile<'_, '_> {
    fn read_line(&mut self, line: &str, origin: Origin) -> Result<()> {
        self.reader.use_dialect(Dialect::Ansible)?;
        if let Some((name, kind)) = header(line) {
            return self.open_section(name, kind, origin);
        }
        if line.starts_with('[') && line.ends_with(']') {
            return Err(Error::syntax("expected [group], [group:children] or [group:vars], with no spaces"));
        }
        match self.section {
            Section::Hosts => self.read_host(line, origin),
            Section::Children => self.read_child(line, origin),
            Section::Vars => {
                let (key, text) = line.split_once('=').ok_or_else(|| Error::syntax("expected name=value"))?;
                // A repeat gets a layer of its own, so that the loser stays on record.
                if self.vars.contains(key.trim()) {
                    self.close_vars()?;
                }
                self.vars.insert(Value::from(key.trim()).at(origin), self.value(text.trim(), origin));
                Ok(())
            }
        }
    }

    fn close_vars(&mut self) -> Result<()> {
        if self.vars.is_empty() {
            return Ok(());
        }
        self.reader.set_group_vars(self.group, Arc::new(std::mem::take(&mut self.vars)))
    }

    fn open_section(&mut self, name: &str, kind: &str, origin: Origin) -> Result<()> {
        self.close_vars()?;
        self.section = match kind {
            "hosts" => Section::Hosts,
            "children" => Section::Children,
            "vars" => Section::Vars,
            _ => {
                let error = Error::syntax(format!("a section's type is children, vars or hosts, not '{kind}'"));
                return Err(error.suggesting(kind, ["children", "vars", "hosts"]));
            }
        };
        let name = group_name(name, self.reader.loader.config())?;
        let is_new = self.reader.tree.find_group(&name).is_none();
        self.group = self.reader.tree.add_group(&name);
        if self.section != Section::Vars {
            for (parent, origin) in self.undeclared.swap_remove(&*name).into_iter().flat_map(|group| group.parents) {
                self.reader.tree.link(parent, self.group, origin);
            }
        } else if is_new {
            self.undeclared.entry(name.into_owned()).or_insert(Undeclared { origin, parents: Vec::new() });
        }
        Ok(())
    }

    fn read_child(&mut self, line: &str, origin: Origin) -> Result<()> {
        let (name, rest) = line.split_at(line.find(ends_name).unwrap_or(line.len()));
        if name.is_empty() || !is_comment_or_nothing(rest) {
            return Err(Error::syntax("expected the name of one group"));
        }
        let name = group_name(name, self.reader.loader.config())?;
        match self.reader.tree.find_group(&name) {
            Some(child) => self.reader.tree.link(self.group, child, origin),
            None => {
                let child =
                    self.undeclared.entry(name.into_owned()).or_insert(Undeclared { origin, parents: Vec::new() });
                child.parents.push((self.group, origin));
            }
        }
        Ok(())
    }

    fn read_host(&mut self, line: &str, origin: Origin) -> Result<()> {
        let mut words = Words { rest: line };
        let pattern = words.next().transpose()?.unwrap_or_default();
        if pattern.ends_with(':') || pattern == "---" {
            let hint = "a YAML inventory's name must end in .yml, .yaml or .json, or have no extension";
            return Err(Error::syntax("this is not a host's name").with_hint(hint));
        }
        let mut vars = Map::new();
        for word in words {
            let word = word?;
            let (key, text) = word.split_once('=').ok_or_else(|| {
                Error::syntax("expected name=value after the host").with_hint("put a value with spaces in quotes")
            })?;
            if vars.contains(key) {
                self.reader.add_hosts(&pattern, self.group, Some(&Arc::new(std::mem::take(&mut vars))), origin)?;
            }
            vars.insert(Value::from(key).at(origin), self.value(text, origin));
        }
        self.reader.add_hosts(&pattern, self.group, (!vars.is_empty()).then(|| Arc::new(vars)).as_ref(), origin)
    }

    /// A Python literal if the text is one, and else the text.
    fn value(&self, text: &str, origin: Origin) -> Value {
        let is_dotted = || text.matches('.').count() > 1 && text.split('.').all(address::is_digits);
        let value = match text.parse::<u32>() {
            Ok(number) if !text.starts_with(['0', '+']) => number.into(),
            _ if is_dotted() => text.into(),
            _ => {
                format::parse_python_literal(text, self.reader.loader.limits()).unwrap_or_else(|| Value::template(text))
            }
        };
        let value = written_at(value, origin);
        if self.secret { value.with_secret_leaves() } else { value }
    }

    fn finish(mut self) -> Result<()> {
        self.close_vars()?;
        let Some((name, group)) = self.undeclared.iter().min_by_key(|(_, group)| group.origin) else { return Ok(()) };
        let error = Error::invalid(format!("the group '{name}' has no [{name}] or [{name}:children] section"));
        Err(error.at(group.origin).suggesting(name, self.reader.tree.groups.iter().map(|group| group.name())))
    }
}

fn written_at(value: Value, origin: Origin) -> Value {
    let placed = |part: &Value| written_at(part.clone(), origin);
    match value.kind() {
        Kind::List(_) => value.map_children(placed).at(origin),
        Kind::Map(map) => {
            Value::from(map.iter().map(|(key, item)| (placed(key), placed(item))).collect::<Map>()).at(origin)
        }
        _ => value.at(origin),
    }
}

/// The name and the type in `[name]` or `[name:type]`.
fn header(line: &str) -> Option<(&str, &str)> {
    let (inside, rest) = line.strip_prefix('[')?.split_once(']')?;
    let (name, kind) = inside.split_once(':').unwrap_or((inside, "hosts"));
    let is_word = !kind.is_empty() && kind.chars().all(|c| c.is_alphanumeric() || c == '_');
    (!name.is_empty() && !name.contains(ends_name) && is_word && is_comment_or_nothing(rest)).then_some((name, kind))
}

fn ends_name(c: char) -> bool {
    c == ':' || c == ']' || c.is_whitespace()
}

fn is_comment_or_nothing(text: &str) -> bool {
    matches!(text.trim_start().chars().next(), None | Some('#'))
}

/// The words of a host's line. Unlike a shell, and the `shlex` crate, Ansible ends the line at a `#` within a word.
struct Words<'l> {
    rest: &'l str,
}

impl<'l> Iterator for Words<'l> {
    type Item = Result<Cow<'l, str>>;

    fn next(&mut self) -> Option<Self::Item> {
        let line = self.rest.trim_start_matches([' ', '\t', '\r']);
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        let end = line.bytes().position(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'#' | b'"' | b'\'' | b'\\'));
        let (plain, rest) = line.split_at(end.unwrap_or(line.len()));
        self.rest = rest;
        Some(if rest.starts_with(['"', '\'', '\\']) { self.quoted(plain).map(Cow::Owned) } else { Ok(plain.into()) })
    }
}

impl Words<'_> {
    fn quoted(&mut self, start: &str) -> Result<String> {
        let mut word = start.to_owned();
        let mut quote = None;
        let mut characters = std::mem::take(&mut self.rest).chars();
        while let Some(c) = characters.next() {
            match (quote, c) {
                (None, '#') => return Ok(word),
                (None, ' ' | '\t' | '\r') => break,
                (None, '"' | '\'') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                (None | Some('"'), '\\') => {
                    let escaped = characters.next().ok_or_else(|| Error::syntax("the line ends in a backslash"))?;
                    word.extend((quote.is_some() && !matches!(escaped, '"' | '\\')).then_some('\\'));
                    word.push(escaped);
                }
                _ => word.push(c),
            }
        }
        self.rest = characters.as_str();
        quote.map_or(Ok(word), |quote| Err(Error::syntax(format!("a {quote} is never closed"))))
    }
}
