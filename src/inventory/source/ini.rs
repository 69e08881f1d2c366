//! Ansible's INI inventories.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;

use super::edit::refuse_password;
use super::host_line::{HostLine, Typing, Words, split_plain_name};
use super::{Reader, group_name};
use crate::error::{Error, Result};
use crate::inventory::tree::{Given, GroupId, UNGROUPED};
use crate::layer::Dialect;
use crate::value::{Map, Origin, Source, Value};

const BOM: &[u8] = "\u{feff}".as_bytes();
/// A line with a few variables, and the host's name in two more groups.
const USUAL_BYTES_PER_HOST: usize = 64;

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
    typing: Arc<Typing>,
    group: GroupId,
    section: Section,
    /// What the current `:vars` section has set so far.
    vars: Map,
    undeclared: IndexMap<String, Undeclared>,
}

impl Reader<'_> {
    pub(super) fn read_ini(&mut self, bytes: &[u8], source: Source, secret: bool) -> Result<()> {
        self.tree.make_room_for_hosts(bytes.len() / USUAL_BYTES_PER_HOST);
        let mut file = IniFile {
            typing: Arc::new(Typing { limits: *self.loader.limits(), secret }),
            reader: self,
            group: UNGROUPED,
            section: Section::Hosts,
            vars: Map::new(),
            undeclared: IndexMap::new(),
        };
        // Checking the whole file at once is quicker than checking each line.
        let whole = str::from_utf8(bytes);
        for (number, range) in meaningful_lines(bytes) {
            let origin = source.line(number);
            let line = match whole {
                Ok(text) => &text[range],
                Err(_) => str::from_utf8(&bytes[range])
                    .map_err(|_| Error::syntax("the line is not UTF-8 text").at(origin))?,
            };
            file.read_line(line.trim(), origin).map_err(|error| error.at(origin))?;
        }
        file.finish()
    }
}

/// The number and the place of each line, except blank ones and comments, which may be in any
/// encoding.
fn meaningful_lines(bytes: &[u8]) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut start = if bytes.starts_with(BOM) { BOM.len() } else { 0 };
    // Only a file without any line feed has the old Mac's line ends.
    let line_end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let ends = memchr::memchr_iter(line_end, bytes).chain([bytes.len()]);
    let lines = ends.map(move |end| {
        let line = start..end;
        start = end + 1;
        line
    });
    (1..).zip(lines).filter(|(_, line)| {
        !matches!(bytes[line.clone()].trim_ascii_start().first(), None | Some(b'#' | b';'))
    })
}

/// Which error to show, for a file that is neither.
pub(super) fn looks_like_yaml(bytes: &[u8]) -> bool {
    let opens_yaml =
        |line: &[u8]| line.starts_with(b"-") || line.starts_with(b"{") || line.ends_with(b":");
    meaningful_lines(bytes).next().is_some_and(|(_, line)| opens_yaml(bytes[line].trim_ascii()))
}

impl IniFile<'_, '_> {
    fn read_line(&mut self, line: &str, origin: Origin) -> Result<()> {
        self.reader.use_dialect(Dialect::Ansible)?;
        if let Some((name, kind)) = header(line) {
            return self.open_section(name, kind, origin);
        }
        if line.starts_with('[') && line.ends_with(']') {
            return Err(Error::syntax(
                "expected [group], [group:children] or [group:vars], with no spaces",
            ));
        }
        match self.section {
            Section::Hosts => self.read_host(line, origin),
            Section::Children => self.read_child(line, origin),
            Section::Vars => self.read_variable(line, origin),
        }
    }

    fn read_variable(&mut self, line: &str, origin: Origin) -> Result<()> {
        let Some((key, text)) = line.split_once('=') else {
            return Err(Error::syntax("expected name=value"));
        };
        // A repeat gets a layer of its own, so that the loser stays on record.
        if self.vars.contains(key.trim()) {
            self.close_vars()?;
        }
        let value = self.typing.value(text.trim(), origin);
        self.vars.insert(Value::from(key.trim()).at(origin), value);
        Ok(())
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
                let error = Error::syntax(format!(
                    "a section's type is children, vars or hosts, not '{kind}'"
                ));
                return Err(error.suggesting(kind, ["children", "vars", "hosts"]));
            }
        };
        let name = group_name(name, self.reader.loader.config())?;
        let is_new = self.reader.tree.find_group(&name).is_none();
        self.group = self.reader.tree.add_group(&name);
        if self.section != Section::Vars {
            if let Some(undeclared) = self.undeclared.swap_remove(&*name) {
                for (parent, origin) in undeclared.parents {
                    self.reader.tree.link(parent, self.group, origin);
                }
            }
        } else if is_new {
            self.undeclared
                .entry(name.into_owned())
                .or_insert(Undeclared { origin, parents: Vec::new() });
        }
        Ok(())
    }

    fn read_child(&mut self, line: &str, origin: Origin) -> Result<()> {
        let (name, rest) = line.split_at(line.find(ends_name).unwrap_or(line.len()));
        if name.is_empty() || !is_comment_or_nothing(rest) {
            return Err(Error::syntax("expected the name of one group"));
        }
        refuse_password(name, origin)?;
        let name = group_name(name, self.reader.loader.config())?;
        match self.reader.tree.find_group(&name) {
            Some(child) => self.reader.tree.link(self.group, child, origin),
            None => {
                let child = self
                    .undeclared
                    .entry(name.into_owned())
                    .or_insert(Undeclared { origin, parents: Vec::new() });
                child.parents.push((self.group, origin));
            }
        }
        Ok(())
    }

    fn read_host(&mut self, line: &str, origin: Origin) -> Result<()> {
        // Most lines name one host, with no range and no port, and take this shorter way.
        if let Some((name, rest)) = split_plain_name(line) {
            let host = self.reader.add_host(name, self.group, None, origin)?;
            if rest.is_empty() {
                return Ok(());
            }
            if self.reader.tree.find_group(name).is_none()
                && let Some(line) = HostLine::plain(rest, origin, &self.typing)
            {
                self.reader.tree.host_mut(host).add(Given::Line(line));
                return Ok(());
            }
        }
        let mut words = Words { rest: line };
        let pattern = words.next().transpose()?.unwrap_or_default();
        if pattern.ends_with(':') || pattern == "---" {
            let hint =
                "a YAML inventory's name must end in .yml, .yaml or .json, or have no extension";
            return Err(Error::syntax("this is not a host's name").with_hint(hint));
        }
        refuse_password(&pattern, origin)?;
        for vars in self.typing.assignments(words.rest, origin)? {
            self.reader.add_hosts(&pattern, self.group, Some(&Arc::new(vars)), origin)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        self.close_vars()?;
        let Some((name, group)) = self.undeclared.iter().min_by_key(|(_, group)| group.origin)
        else {
            return Ok(());
        };
        let error = Error::invalid(format!(
            "the group '{name}' has no [{name}] or [{name}:children] section"
        ));
        Err(error
            .at(group.origin)
            .suggesting(name, self.reader.tree.groups.iter().map(|group| group.name())))
    }
}

/// The name and the type in `[name]` or `[name:type]`.
fn header(line: &str) -> Option<(&str, &str)> {
    let (inside, rest) = line.strip_prefix('[')?.split_once(']')?;
    let (name, kind) = inside.split_once(':').unwrap_or((inside, "hosts"));
    let is_word = !kind.is_empty() && kind.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_name = !name.is_empty() && !name.contains(ends_name);
    if is_name && is_word && is_comment_or_nothing(rest) { Some((name, kind)) } else { None }
}

fn ends_name(c: char) -> bool {
    c == ':' || c == ']' || c.is_whitespace()
}

fn is_comment_or_nothing(text: &str) -> bool {
    matches!(text.trim_start().chars().next(), None | Some('#'))
}
