//! Python's `re`, on top of `fancy-regex`.

mod cursor;
mod replacement;
mod translate;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fancy_regex::{CompileError, RegexBuilder, RegexInput, RuntimeError};
use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::limits::{Limit, Limits};
use replacement::Replacement;
use translate::{Subject, translate};

/// `re.IGNORECASE`, `re.MULTILINE` and `re.DOTALL`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Any,
    ToTheEnd,
    NotEmpty,
}

/// A pattern in Python's syntax, with Python's meaning.
pub(crate) struct Regex {
    pattern: String,
    flags: Flags,
    limits: Limits,
    /// The name of each group after the whole match.
    names: Vec<Option<String>>,
    /// One program per [`Extent`] and [`Subject`], built when first needed. `None` never matches.
    programs: [OnceLock<Result<Option<fancy_regex::Regex>>>; 12],
}

/// Patterns that are built from data could otherwise fill the cache without end.
const MOST_CACHED: usize = 512;

thread_local! {
    static CACHE: RefCell<HashMap<Flags, HashMap<String, Arc<Regex>>>> = RefCell::default();
}

impl Regex {
    /// `re.compile`. Each thread keeps its own cache, so calling this for every use is cheap.
    pub fn new(pattern: &str, flags: Flags, limits: &Limits) -> Result<Arc<Self>> {
        CACHE.with_borrow_mut(|cache| {
            let cache = cache.entry(flags).or_default();
            if let Some(known) = cache.get(pattern).filter(|known| known.limits == *limits) {
                return Ok(Arc::clone(known));
            }
            let names = translate(pattern, flags, Subject::of(""))?.names;
            let regex = Self {
                pattern: pattern.into(),
                flags,
                limits: *limits,
                names,
                programs: Default::default(),
            };
            let regex = Arc::new(regex);
            if cache.len() >= MOST_CACHED {
                cache.clear();
            }
            cache.insert(pattern.into(), Arc::clone(&regex));
            Ok(regex)
        })
    }

    /// How many groups it has, apart from the whole match.
    pub fn groups(&self) -> usize {
        self.names.len()
    }

    /// The number of the group with this name.
    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known.as_deref() == Some(name)).map(|index| index + 1)
    }

    /// `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        self.run(Extent::Any, Subject::of(text), RegexInput::new(text))
    }

    /// `re.match`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        self.run(Extent::Any, Subject::of(text), RegexInput::new(text).anchored(true))
    }

    /// `re.fullmatch`.
    pub fn match_whole<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        self.run(Extent::ToTheEnd, Subject::of(text), RegexInput::new(text).anchored(true))
    }

    /// `re.finditer`. It ends after an error.
    pub fn matches<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Match<'t>>> {
        let subject = Subject::of(text);
        let mut resume = Some((0, false));
        std::iter::from_fn(move || {
            let (position, after_empty) = resume.take()?;
            let found = self.next_match(text, subject, position, after_empty).transpose()?;
            resume = found.as_ref().ok().map(|found| (found.range().end, found.range().is_empty()));
            Some(found)
        })
    }

    /// `re.subn`: the new text, and how many matches were replaced. A `count` of 0 replaces them
    /// all.
    pub fn replace(&self, text: &str, replacement: &str, count: usize) -> Result<(String, usize)> {
        let replacement = Replacement::parse(replacement, self)?;
        let (mut out, mut copied, mut replaced) = (String::new(), 0, 0);
        for found in self.matches(text).take(if count == 0 { usize::MAX } else { count }) {
            let found = found?;
            out.push_str(text.get(copied..found.range().start).unwrap_or_default());
            replacement.write(&found, &self.limits, &mut out)?;
            copied = found.range().end;
            replaced += 1;
        }
        out.push_str(text.get(copied..).unwrap_or_default());
        Ok((out, replaced))
    }

    /// `Match.expand`: the replacement with its references filled in from one match.
    pub fn expand(&self, found: &Match, replacement: &str) -> Result<String> {
        let mut out = String::new();
        Replacement::parse(replacement, self)?.write(found, &self.limits, &mut out)?;
        Ok(out)
    }

    /// After an empty match Python tries for a longer one at the same place, and only then moves
    /// on.
    fn next_match<'t>(
        &self,
        text: &'t str,
        subject: Subject,
        at: usize,
        after_empty: bool,
    ) -> Result<Option<Match<'t>>> {
        let from = |position| RegexInput::new(text).from_pos(position);
        if !after_empty {
            return self.run(Extent::Any, subject, from(at));
        }
        let Some(next) = text.get(at..).and_then(|rest| rest.chars().next()) else {
            return Ok(None);
        };
        match self.run(Extent::NotEmpty, subject, from(at).anchored(true))? {
            None => self.run(Extent::Any, subject, from(at + next.len_utf8())),
            longer => Ok(longer),
        }
    }

    fn run<'t>(
        &self,
        extent: Extent,
        subject: Subject,
        input: RegexInput<'t, str>,
    ) -> Result<Option<Match<'t>>> {
        let slot = extent as usize * 4
            + usize::from(subject.ascii) * 2
            + usize::from(subject.ends_in_newline);
        let program = self.programs[slot].get_or_init(|| self.build(extent, subject));
        let Some(program) = program.as_ref().map_err(Error::clone)? else { return Ok(None) };
        program.captures_input(input).map(|found| found.map(Match)).map_err(|error| match error {
            fancy_regex::Error::RuntimeError(RuntimeError::BacktrackLimitExceeded) => {
                self.limits.exceeded(Limit::Backtracking)
            }
            other => Error::unsupported(format!("the regular expression can't be run: {other}")),
        })
    }

    fn build(&self, extent: Extent, subject: Subject) -> Result<Option<fancy_regex::Regex>> {
        let mut pattern = translate(&self.pattern, self.flags, subject)?.pattern;
        if extent == Extent::ToTheEnd {
            pattern = format!(r"(?:{pattern})\z");
        }
        let mut builder = RegexBuilder::new(&pattern);
        builder
            .backtrack_limit(self.limits.get(Limit::Backtracking))
            .find_not_empty(extent == Extent::NotEmpty);
        // The optimiser rewrites nested repeats, which can change what their groups capture.
        match builder.optimize(false).build() {
            Ok(program) => Ok(Some(program)),
            Err(fancy_regex::Error::CompileError(cause))
                if matches!(*cause, CompileError::PatternCanNeverMatch) =>
            {
                Ok(None)
            }
            Err(cause) => {
                Err(Error::unsupported(format!("the regular expression is not supported: {cause}")))
            }
        }
    }
}

/// One match and its groups.
pub(crate) struct Match<'t>(fancy_regex::Captures<'t, str>);

impl<'t> Match<'t> {
    /// The bytes of the text that matched.
    pub fn range(&self) -> Range<usize> {
        self.0.get(0).map_or(0..0, |whole| whole.range())
    }

    /// What a group matched, if it took part. Group 0 is the whole match.
    pub fn group(&self, number: usize) -> Option<&'t str> {
        self.0.get(number).map(|group| group.as_str())
    }
}

/// `re.escape`.
pub(crate) fn escape(text: &str) -> String {
    escape_any(text, "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c")
}

/// Puts a backslash before each of the `special` characters.
pub(crate) fn escape_any(text: &str, special: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if special.contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
