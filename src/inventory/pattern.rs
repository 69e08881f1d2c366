//! Host patterns, such as `web:&prod:!canary[0]`.

use std::sync::Arc;

use foldhash::HashSet;

use super::kubekey_names::random_group;
use super::tree::{HostId, Tree};
use super::{Inventory, address};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::project::settings::Reaction;
use crate::python::regex::{Flags, Regex};
use crate::value::Value;
use crate::value::python;

const INVALID_SECRET: &str = "this pattern, which is a secret, is not valid";

/// The hosts that a pattern selects, and what its terms named.
#[derive(Default)]
struct Selection {
    hosts: Vec<HostId>,
    /// The terms that name no host and no group.
    unknown: Vec<String>,
    /// Whether a term that adds hosts names a host or a group.
    names_something: bool,
}

impl Inventory {
    /// The hosts that a pattern selects, in Ansible's order. A term that names nothing is a
    /// warning.
    pub fn select(&self, pattern: &str) -> Result<Vec<HostId>> {
        let selection = self.evaluate(&split_terms(pattern))?;
        self.report_unknown(&selection)?;
        Ok(selection.hosts)
    }

    /// Like [`select`](Self::select), with no word about terms that name nothing.
    pub(crate) fn select_quietly(&self, pattern: &Value) -> Result<Vec<HostId>> {
        match self.evaluate(&split_terms(&pattern.text())) {
            Ok(selection) => Ok(selection.hosts),
            Err(error) if pattern.holds_secret() => Err(error.reworded(INVALID_SECRET)),
            Err(error) => Err(error),
        }
    }

    /// Like [`select`](Self::select), for a pattern that no warning or error may quote.
    pub(crate) fn select_secret(&self, pattern: &str) -> Result<Vec<HostId>> {
        let selection =
            self.evaluate(&split_terms(pattern)).map_err(|error| error.reworded(INVALID_SECRET))?;
        if !selection.unknown.is_empty() {
            let message = "a part of this pattern, which is a secret, matches no host or group";
            self.report_mismatch(Error::new(ErrorKind::UnknownHost, message))?;
        }
        Ok(selection.hosts)
    }

    /// Like [`select`](Self::select), but a pattern that names nothing known is an error, with near
    /// names.
    pub fn select_known(&self, pattern: &str) -> Result<Vec<HostId>> {
        let selection = self.evaluate(&split_terms(pattern))?;
        if !selection.names_something
            && let Some(term) = selection.unknown.first()
        {
            return Err(self.unknown(term));
        }
        self.report_unknown(&selection)?;
        Ok(selection.hosts)
    }

    /// Keeps those of `hosts` that `limit` selects. In it, `@FILE` stands for the lines of a file.
    pub fn limit(&self, mut hosts: Vec<HostId>, limit: &str) -> Result<Vec<HostId>> {
        if limit.is_empty() {
            return Ok(hosts);
        }
        let mut terms = Vec::new();
        for term in split_terms(limit) {
            match term.strip_prefix('@') {
                Some(file) => {
                    let text = self.loader.read_text(file)?;
                    terms.extend(text.data.lines().map(|line| line.trim().to_owned()));
                }
                None => terms.push(term.to_owned()),
            }
        }
        let terms: Vec<&str> =
            terms.iter().map(String::as_str).filter(|term| !term.is_empty()).collect();
        let allowed = self.evaluate(&terms)?;
        self.report_unknown(&allowed)?;
        let allowed = HashSet::from_iter(allowed.hosts);
        hosts.retain(|host| allowed.contains(host));
        Ok(hosts)
    }

    fn evaluate(&self, terms: &[&str]) -> Result<Selection> {
        let (mut narrowing, mut adding): (Vec<&str>, Vec<&str>) =
            terms.iter().partition(|term| term.starts_with(['&', '!']));
        if adding.is_empty() {
            adding.push("all");
        }
        // Wherever they stand, intersections come after unions, and exclusions last.
        narrowing.sort_by_key(|term| term.starts_with('!'));
        let mut selection = Selection::default();
        let mut seen = HashSet::default();
        let mut implicit = None;
        for term in adding {
            // A host's name hides a group's here, but not after `&` or `!`.
            let found = match self.tree.find_host(term) {
                _ if let Some(hosts) = self.only_in_kubekey(term) => Some(hosts),
                Some(host) => Some(vec![host]),
                None => self.matching(term, &mut selection.unknown)?,
            };
            selection.names_something |= found.is_some();
            for host in found.into_iter().flatten() {
                // The implicit host has three names, and is selected under the first.
                let host =
                    if self.is_implicit(host) { *implicit.get_or_insert(host) } else { host };
                if seen.insert(host) {
                    selection.hosts.push(host);
                }
            }
        }
        let mut excluded = HashSet::default();
        for term in narrowing {
            let (sign, rest) = term.split_at(1);
            if rest.is_empty() {
                return Err(Error::syntax(format!(
                    "'{sign}' in a host pattern needs a name after it"
                )));
            }
            let found = self.matching(rest, &mut selection.unknown)?.unwrap_or_default();
            if sign == "&" {
                let found = HashSet::from_iter(found);
                selection.hosts.retain(|host| found.contains(host));
            } else {
                excluded.extend(found);
            }
        }
        selection.hosts.retain(|host| !excluded.contains(host));
        Ok(selection)
    }

    /// The hosts of one term. If it names nothing, it is added to `unknown` instead.
    fn matching(&self, term: &str, unknown: &mut Vec<String>) -> Result<Option<Vec<HostId>>> {
        let (name, subscript) = Subscript::split(term);
        let Some(hosts) = named(&self.tree, name, self.loader.limits())? else {
            unknown.push(name.to_owned());
            return Ok(None);
        };
        let Some(subscript) = subscript else { return Ok(Some(hosts)) };
        match subscript.apply(&hosts) {
            Some(picked) => Ok(Some(picked.to_vec())),
            None if hosts.is_empty() => Ok(Some(hosts)),
            None => Err(Error::new(
                ErrorKind::UnknownHost,
                format!("'{term}' is out of range: '{name}' has {} hosts", hosts.len()),
            )),
        }
    }

    fn report_unknown(&self, selection: &Selection) -> Result<()> {
        // Each search goes through every name, and an old list for `--limit` may miss thousands.
        const MOST_SEARCHES: usize = 20;
        for (count, term) in selection.unknown.iter().enumerate() {
            let mismatch = if count < MOST_SEARCHES { self.unknown(term) } else { no_match(term) };
            self.report_mismatch(mismatch)?;
        }
        Ok(())
    }

    fn report_mismatch(&self, mismatch: Error) -> Result<()> {
        match self.loader.config().host_pattern_mismatch {
            Reaction::Error => return Err(mismatch),
            Reaction::Warn => self.loader.warn(mismatch),
            Reaction::Ignore => {}
        }
        Ok(())
    }

    fn unknown(&self, term: &str) -> Error {
        let names =
            self.hosts().map(|host| self.name(host)).chain(self.groups().map(|group| group.name()));
        no_match(term).suggesting(term, names)
    }
}

fn no_match(term: &str) -> Error {
    Error::new(ErrorKind::UnknownHost, format!("no host or group matches '{term}'"))
}

/// Commas separate terms. Without any, colons and spaces do, unless the pattern is one address.
fn split_terms(pattern: &str) -> Vec<&str> {
    let terms: Vec<&str> = if pattern.contains(',') {
        pattern.split(',').collect()
    } else if address::parse(pattern, true).is_some() || random_group(pattern).is_some() {
        vec![pattern]
    } else {
        split_at_colons(pattern)
    };
    terms.into_iter().map(str::trim).filter(|term| !term.is_empty()).collect()
}

/// Splits at colons and spaces, except between the brackets of a subscript.
fn split_at_colons(pattern: &str) -> Vec<&str> {
    let last_close = pattern.rfind(']').unwrap_or(0);
    let mut terms = Vec::new();
    let mut start = 0;
    let mut in_brackets = false;
    for (at, c) in pattern.char_indices() {
        if in_brackets || (c == '[' && at < last_close) {
            in_brackets = c != ']';
        } else if matches!(c, ':' | '[' | ']') || c.is_whitespace() {
            terms.push(&pattern[start..at]);
            start = at + c.len_utf8();
        }
    }
    terms.push(&pattern[start..]);
    terms
}

/// The hosts of the groups and the hosts that a name, glob or `~regex` matches, or `None` if it
/// matches neither.
fn named(tree: &Tree, name: &str, limits: &Limits) -> Result<Option<Vec<HostId>>> {
    let (mut groups, mut hosts) = (Vec::new(), Vec::new());
    if let Some(matcher) = Matcher::new(name, limits)? {
        for group in &tree.groups {
            if matcher.matches(&group.name)? {
                groups.push(group.id);
            }
        }
        for host in tree.host_ids() {
            if matcher.matches(&tree.host(host).name)? {
                hosts.push(host);
            }
        }
    } else {
        groups.extend(tree.find_group(name));
        // A group hides a host of its name, unless Ansible takes the name for a pattern.
        if groups.is_empty() || name.contains(['.', '[']) {
            hosts.extend(tree.find_host(name));
        }
    }
    let mut found: Vec<HostId> =
        groups.iter().flat_map(|group| tree.members(*group)).copied().chain(hosts).collect();
    if found.is_empty() {
        found.extend(tree.find_local(name));
    }
    Ok(if found.is_empty() && groups.is_empty() { None } else { Some(found) })
}

enum Matcher {
    Glob(glob::Pattern),
    Regex(Arc<Regex>),
}

impl Matcher {
    /// `None` for a plain name.
    fn new(term: &str, limits: &Limits) -> Result<Option<Self>> {
        if let Some(regex) = term.strip_prefix('~') {
            let regex = Regex::new(regex, Flags::default(), limits);
            return Ok(Some(Self::Regex(
                regex.map_err(|error| error.context(format!("the host pattern '{term}'")))?,
            )));
        }
        if !term.contains(['*', '?', '[']) {
            return Ok(None);
        }
        // To the glob crate, `**` is about folders.
        let mut characters: Vec<char> = term.chars().collect();
        characters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
        // What is no valid glob is a plain name.
        Ok(glob::Pattern::new(&String::from_iter(characters)).ok().map(Self::Glob))
    }

    fn matches(&self, name: &str) -> Result<bool> {
        match self {
            Self::Glob(glob) => Ok(glob.matches(name)),
            Self::Regex(regex) => Ok(regex.match_start(name)?.is_some()),
        }
    }
}

#[derive(Clone, Copy)]
enum Subscript {
    Index(i64),
    /// Both ends count.
    Slice(usize, usize),
}

impl Subscript {
    fn split(term: &str) -> (&str, Option<Self>) {
        if !term.starts_with('~')
            && let Some(rest) = term.strip_suffix(']')
            && let Some((name, inside)) = rest.rsplit_once('[')
            && !name.is_empty()
            && let Some(subscript) = Self::parse(inside)
        {
            return (name, Some(subscript));
        }
        (term, None)
    }

    /// A number that is too large to hold is past every host.
    fn parse(text: &str) -> Option<Self> {
        if address::is_digits(text.strip_prefix('-').unwrap_or(text)) {
            return Some(Self::Index(text.parse().unwrap_or(i64::MAX)));
        }
        let (first, last) = text.split_once([':', '-'])?;
        if !address::is_digits(first) || !(last.is_empty() || address::is_digits(last)) {
            return None;
        }
        match last.parse().unwrap_or(usize::MAX) {
            // Ansible takes an end of 0 for no end at all.
            0 => Some(Self::Index(first.parse().unwrap_or(i64::MAX))),
            last => Some(Self::Slice(first.parse().unwrap_or(usize::MAX), last)),
        }
    }

    fn apply(self, hosts: &[HostId]) -> Option<&[HostId]> {
        match self {
            Self::Index(index) => {
                python::position(index, hosts.len()).and_then(|at| hosts.get(at..=at))
            }
            Self::Slice(first, last) => {
                Some(hosts.get(first..hosts.len().min(last.saturating_add(1))).unwrap_or(&[]))
            }
        }
    }
}
