//! Where a value was written.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use indexmap::IndexSet;
use parking_lot::RwLock;

/// Source names are interned for the life of the process, so a [`Source`] stays meaningful when a
/// value moves between stores, and an error can name its file without any table at hand.
static NAMES: LazyLock<RwLock<IndexSet<Arc<Path>>>> = LazyLock::new(RwLock::default);

/// The folder that [`Source::short_name`] leaves out.
static SHOWN_FROM: RwLock<Option<PathBuf>> = RwLock::new(None);

/// The files and folders whose names were made from a secret.
static HIDDEN: RwLock<BTreeSet<Arc<Path>>> = RwLock::new(BTreeSet::new());

// An origin shares 64 bits between its parts, so that a value stays four words long.
const SOURCE_BITS: u32 = 24;
const LINE_BITS: u32 = 24;
const COLUMN_BITS: u32 = 16;

/// `number`, or 0, which stands for unknown, if it needs more than `bits`.
fn fitted(number: usize, bits: u32) -> u32 {
    if number < 1 << bits { number as u32 } else { 0 }
}

/// A file, or a label such as `--extra-vars`, that values come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Source(u32);

impl Source {
    /// The source with this path or label.
    pub fn named(name: impl AsRef<Path>) -> Self {
        let name = name.as_ref();
        let known = NAMES.read().get_index_of(name);
        let index = known.unwrap_or_else(|| NAMES.write().insert_full(name.into()).0);
        Self(fitted(index + 1, SOURCE_BITS))
    }

    /// Makes every message of this process name the files under `folder` relative to it. A command
    /// passes its current folder.
    pub fn show_relative_to(folder: impl Into<PathBuf>) {
        *SHOWN_FROM.write() = Some(folder.into());
    }

    /// Its path or label, unless the source is unknown.
    pub fn name(self) -> Option<Arc<Path>> {
        let index = (self.0 as usize).checked_sub(1)?;
        NAMES.read().get_index(index).cloned()
    }

    /// Has messages mask its name from now on, since a secret is part of that. A folder's name is
    /// part of the names of the files in it.
    pub(crate) fn hide_name(self) {
        let name = self.name();
        HIDDEN.write().extend(name);
    }

    /// Whether its name, or that of a folder around it, has been [hidden](Self::hide_name).
    pub(crate) fn is_hidden(self) -> bool {
        let hidden = HIDDEN.read();
        !hidden.is_empty()
            && self.name().is_some_and(|name| name.ancestors().any(|path| hidden.contains(path)))
    }

    /// Its name as messages give it. See [`show_relative_to`](Self::show_relative_to).
    pub fn short_name(self) -> Option<String> {
        let name = self.name()?;
        if self.is_hidden() {
            return Some(super::MASK.to_owned());
        }
        let short = match SHOWN_FROM.read().as_ref() {
            Some(folder) if name.starts_with(folder) => name.strip_prefix(folder),
            _ => name.strip_prefix("."),
        };
        Some(short.unwrap_or(&name).display().to_string())
    }

    /// A line of this source, counted from 1. Line 0 stands for the whole source.
    #[inline]
    pub fn line(self, line: usize) -> Origin {
        self.position(line, 0)
    }

    /// A line and a column of this source, both counted from 1.
    #[inline]
    pub(crate) fn position(self, line: usize, column: usize) -> Origin {
        let source = u64::from(self.0) << (LINE_BITS + COLUMN_BITS);
        let line = u64::from(fitted(line, LINE_BITS)) << COLUMN_BITS;
        Origin(source | line | u64::from(fitted(column, COLUMN_BITS)))
    }
}

/// A source, and a line and a column in it. The default is an unknown place.
///
/// People are told of files and lines, so origins print, compare and hash without their column.
#[derive(Clone, Copy, Default)]
pub struct Origin(u64);

impl Origin {
    pub(super) const UNKNOWN: Self = Self(0);

    /// The file or label.
    pub fn source(self) -> Source {
        Source((self.source_and_line() >> LINE_BITS) as u32)
    }

    /// The line, counted from 1.
    pub fn line(self) -> Option<usize> {
        match self.source_and_line() % (1 << LINE_BITS) {
            0 => None,
            line => Some(line as usize),
        }
    }

    /// The character of the line at which the value starts, counted from 1. YAML and JSON have it,
    /// up to 65,535. [`Syntax::span_of`](crate::format::Syntax::span_of) gives the value's bytes.
    pub fn column(self) -> Option<usize> {
        match self.0 % (1 << COLUMN_BITS) {
            0 => None,
            column => Some(column as usize),
        }
    }

    /// Whether it names a source.
    pub fn is_known(self) -> bool {
        self.source() != Source::default()
    }

    fn source_and_line(self) -> u64 {
        self.0 >> COLUMN_BITS
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.source_and_line() == other.source_and_line()
    }
}

impl Eq for Origin {}

impl PartialOrd for Origin {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Origin {
    fn cmp(&self, other: &Self) -> Ordering {
        self.source_and_line().cmp(&other.source_and_line())
    }
}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source_and_line().hash(state);
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.source().short_name().as_deref().unwrap_or("(computed)"))?;
        if let Some(line) = self.line() {
            write!(f, ":{line}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_that_does_not_fit_is_unknown_and_leaves_the_others_alone() {
        let source = Source::named("wide.yml");
        let parts = |origin: Origin| (origin.source(), origin.line(), origin.column());
        assert_eq!(parts(source.position(7, 65_535)), (source, Some(7), Some(65_535)));
        assert_eq!(parts(source.position(7, 65_536)), (source, Some(7), None));
        assert_eq!(parts(source.position(1 << 24, 3)), (source, None, Some(3)));
        assert_eq!(size_of::<crate::Value>(), 32);
    }
}
