//! Which filters, tests and lookups the project defines in Python. kkvars runs none, but must not stand in for one.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashSet;
use parking_lot::RwLock;
use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use super::Loader;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PluginKind {
    Filter,
    Test,
    Lookup,
}

impl PluginKind {
    const ALL: [Self; 3] = [Self::Filter, Self::Test, Self::Lookup];

    pub fn name(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Test => "test",
            Self::Lookup => "lookup",
        }
    }
}

#[derive(Default)]
pub(super) struct PythonPlugins {
    searched: RwLock<HashSet<PathBuf>>,
    files: RwLock<Vec<PluginFile>>,
    /// How many `files` there are, so that a project with none takes no lock.
    count: AtomicUsize,
}

struct PluginFile {
    kind: PluginKind,
    path: PathBuf,
    /// Empty if the file takes its names from elsewhere.
    names: Vec<String>,
}

impl Loader {
    pub(super) fn note_configured_plugins(&self) {
        for kind in PluginKind::ALL {
            for folder in
                self.config.paths(&format!("DEFAULT_{}_PLUGIN_PATH", kind.name().to_uppercase()))
            {
                // Ansible goes two folders down in these, and none in the others.
                self.note_plugins_in(kind, &folder, 3);
            }
        }
    }

    /// Notes `filter_plugins` and its kin in a playbook's or a role's folder. From then on they hold everywhere.
    pub(crate) fn note_plugins_beside(&self, folder: &Path) {
        // The lock is kept, so that no other thread goes on before the plugins are known.
        let mut searched = self.python_plugins.searched.write();
        if searched.insert(self.absolute(folder)) {
            for kind in PluginKind::ALL {
                self.note_plugins_in(kind, &folder.join(format!("{}_plugins", kind.name())), 1);
            }
        }
    }

    fn note_plugins_in(&self, kind: PluginKind, folder: &Path, depth: usize) {
        let entries = WalkDir::new(self.absolute(folder))
            .max_depth(depth)
            .follow_links(true)
            .sort_by_file_name();
        let permitted =
            entries.into_iter().filter_entry(|entry| self.permit_read(entry.path()).is_ok());
        for path in
            permitted.flatten().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path)
        {
            let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".py"));
            let Some(name) = name.filter(|name| *name != "__init__") else { continue };
            let names = match kind {
                PluginKind::Lookup => vec![name.to_owned()],
                _ => declared_names(
                    &String::from_utf8_lossy(&self.read_raw(&path).unwrap_or_default()),
                    kind,
                ),
            };
            let mut files = self.python_plugins.files.write();
            files.push(PluginFile { kind, path, names });
            self.python_plugins.count.store(files.len(), Ordering::Release);
        }
    }

    /// How many files of plugins are known. It grows as roles are read.
    pub(crate) fn python_plugin_count(&self) -> usize {
        self.python_plugins.count.load(Ordering::Acquire)
    }

    /// The file that defines `name`.
    pub(crate) fn python_plugin(&self, kind: PluginKind, name: &str) -> Option<PathBuf> {
        self.plugin_files(kind, |names| names.iter().any(|declared| declared == name)).pop()
    }

    /// The files whose names only running them would tell.
    pub(crate) fn opaque_python_plugins(&self, kind: PluginKind) -> Vec<PathBuf> {
        self.plugin_files(kind, <[String]>::is_empty)
    }

    fn plugin_files(&self, kind: PluginKind, accept: impl Fn(&[String]) -> bool) -> Vec<PathBuf> {
        if self.python_plugin_count() == 0 {
            return Vec::new();
        }
        let files = self.python_plugins.files.read();
        files
            .iter()
            .filter(|file| file.kind == kind && accept(&file.names))
            .map(|file| file.path.clone())
            .collect()
    }
}

/// The keys of the table that a module's `filters` or `tests` method returns, as far as its text shows them.
fn declared_names(source: &str, kind: PluginKind) -> Vec<String> {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?ms)^\s*#.*?$|""".*?"""|'''.*?'''"#));
    // `'name': value`, `['name'] = value`, `('name', value)`, or `name=value` among arguments.
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:["'](\w+)["']\s*(?::|\]\s*=)|[\[,]\s*\(\s*["'](\w+)["']\s*,|[(,]\s*(\w+)\s*=)\s*([\w.]+)"#,
        )
    });
    static FUNCTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bdef\s+(\w+)"));
    static TABLE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)^([ \t]*)def\s+(filter|test)s\s*\(.*\n"));
    let source = COMMENT.replace_all(source, "");
    let functions: HashSet<_> =
        FUNCTION.captures_iter(&source).map(|found| found[1].to_owned()).collect();
    let method = TABLE.captures_iter(&source).find(|found| found[2] == *kind.name()).map(|found| {
        let is_inside = |line: &&str| {
            line.trim().is_empty() || line.len() - line.trim_start().len() > found[1].len()
        };
        let start = found.get_match().end();
        start
            ..start
                + source[start..]
                    .split_inclusive('\n')
                    .take_while(is_inside)
                    .map(str::len)
                    .sum::<usize>()
    });
    let names = ENTRY.captures_iter(&source).filter_map(|entry| {
        let name = (1..=3).find_map(|group| entry.get(group))?;
        let value = entry[4].rsplit('.').next()?;
        // Outside the method, only an entry that leads to a function is taken for part of the table.
        let leads_to_function =
            functions.contains(value) || (value == "lambda" && entry.get(3).is_none());
        let is_in_method = method.as_ref().is_some_and(|body| body.contains(&name.start()));
        (is_in_method || leads_to_function).then(|| name.as_str().to_owned())
    });
    names.collect()
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a constant pattern")
}
