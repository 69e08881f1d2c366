//! Where a value was written.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use indexmap::IndexSet;
use parking_lot::RwLock;

/// Source names are interned for the life of the process, so a tag stays meaningful when a value
/// moves between stores, and an error can name its file without any table at hand.
static NAMES: LazyLock<RwLock<IndexSet<Arc<Path>>>> = LazyLock::new(RwLock::default);

/// A file, or a label such as `--extra-vars`, that values come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Source(u32);

impl Source {
    /// The source with this path or label.
    pub fn named(name: impl AsRef<Path>) -> Self {
        let name = name.as_ref();
        let known = NAMES.read().get_index_of(name);
        let index = known.unwrap_or_else(|| NAMES.write().insert_full(name.into()).0);
        Self(u32::try_from(index + 1).unwrap_or(0))
    }

    /// Its path or label, unless the source is unknown.
    pub fn name(self) -> Option<Arc<Path>> {
        let index = (self.0 as usize).checked_sub(1)?;
        NAMES.read().get_index(index).cloned()
    }

    /// Its name as a user would type it: relative, if it is under the current folder.
    pub fn short_name(self) -> Option<String> {
        let name = self.name()?;
        let here = std::env::current_dir().unwrap_or_default();
        let short = name.strip_prefix(here).or_else(|_| name.strip_prefix("."));
        Some(short.unwrap_or(&name).display().to_string())
    }

    /// A line of this source, counted from 1. Line 0 stands for the whole source.
    pub fn line(self, line: usize) -> Origin {
        Origin { source: self, line: line.try_into().unwrap_or(0) }
    }
}

/// A source and a line in it. The default is an unknown place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    source: Source,
    line: u32,
}

impl Origin {
    pub(super) const UNKNOWN: Self = Self { source: Source(0), line: 0 };

    /// The file or label.
    pub fn source(self) -> Source {
        self.source
    }

    /// The line, counted from 1.
    pub fn line(self) -> Option<usize> {
        (self.line > 0).then_some(self.line as usize)
    }

    /// Whether it names a source.
    pub fn is_known(self) -> bool {
        self.source != Source::default()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.source.short_name().as_deref().unwrap_or("(computed)"))?;
        self.line().map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
