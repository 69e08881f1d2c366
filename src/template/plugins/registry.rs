//! How a name finds its filter, test or lookup.

use std::path::PathBuf;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::{FilterFn, LookupFn, Plugin, TestFn, ansible, collections, data, jinja, lookups};
use crate::error::{Cause, Error, PluginKind, Result};
use crate::project::Loader;

pub(crate) static FILTERS: LazyLock<Registry<FilterFn>> = LazyLock::new(|| {
    Registry::of(
        PluginKind::Filter,
        &[jinja::FILTERS, ansible::FILTERS, data::FILTERS, collections::FILTERS],
    )
});
pub(crate) static TESTS: LazyLock<Registry<TestFn>> = LazyLock::new(|| {
    Registry::of(PluginKind::Test, &[jinja::TESTS, ansible::TESTS, data::TESTS, collections::TESTS])
});
pub(crate) static LOOKUPS: LazyLock<Registry<LookupFn>> =
    LazyLock::new(|| Registry::of(PluginKind::Lookup, &[lookups::LOOKUPS]));

/// The plugins of one kind, by name.
pub(crate) struct Registry<F: 'static> {
    kind: PluginKind,
    by_name: HashMap<&'static str, &'static Plugin<F>>,
}

impl<F> Registry<F> {
    /// A later family's plugin hides an earlier one's, as Ansible's `unique` hides Jinja's.
    fn of(kind: PluginKind, families: &[&[&'static [Plugin<F>]]]) -> Self {
        let mut by_name = HashMap::default();
        for plugin in families.iter().copied().flatten().copied().flatten() {
            by_name.insert(plugin.name, plugin);
            if plugin.short_name_works
                && let Some((_, short)) = plugin.name.rsplit_once('.')
            {
                by_name.insert(short, plugin);
            }
        }
        Self { kind, by_name }
    }

    /// The plugin that Ansible would use. The project's own hides a built-in, unless that is named in full.
    pub fn find(&self, name: &str, loader: &Loader) -> Result<&'static Plugin<F>> {
        if let Some(file) = self.own_file(name, loader) {
            return Err(self.in_python(name, file, loader));
        }
        self.native(name).ok_or_else(|| self.unknown(name, loader))
    }

    fn in_python(&self, name: &str, file: PathBuf, loader: &Loader) -> Error {
        let (kind, file) = (self.kind, shown(&[file], loader));
        let error = Error::unsupported(format!(
            "kkvars can't run the {kind} '{name}', a Python plugin in {file}"
        ));
        if self.native(name).is_none() {
            return error;
        }
        error.with_hint(format!("it hides ansible.builtin.{}", builtin_name(name)))
    }

    fn unknown(&self, name: &str, loader: &Loader) -> Error {
        let files = loader.opaque_python_plugins(self.kind);
        let hint = if is_in_collection(name) {
            "kkvars can't run the Python plugins of collections".to_owned()
        } else if files.is_empty() {
            "kkvars has the built-in ones, and can't run Python plugins".to_owned()
        } else {
            format!(
                "it may be a Python plugin in {}, which kkvars can't run",
                shown(&files, loader)
            )
        };
        Error::unsupported(format!("there is no {} named '{name}'", self.kind))
            .with_cause(Cause::UnknownPlugin { kind: self.kind, name: name.to_owned() })
            .with_hint(hint)
            .suggesting(name, self.by_name.keys())
    }

    /// Whether Ansible may have a plugin of this name in Python.
    pub fn may_be_python(&self, name: &str, loader: &Loader) -> bool {
        is_in_collection(name)
            || self.own_file(name, loader).is_some()
            || !loader.opaque_python_plugins(self.kind).is_empty()
    }

    /// Whether Ansible has a plugin of this name. It is an error if only Python could tell.
    pub fn exists(&self, name: &str, loader: &Loader) -> Result<bool> {
        match self.find(name, loader) {
            Ok(_) => Ok(true),
            Err(_) if self.own_file(name, loader).is_some() => Ok(true),
            Err(error) if self.may_be_python(name, loader) => Err(error),
            Err(_) => Ok(false),
        }
    }

    fn native(&self, name: &str) -> Option<&'static Plugin<F>> {
        self.by_name.get(builtin_name(name)).copied()
    }

    fn own_file(&self, name: &str, loader: &Loader) -> Option<PathBuf> {
        loader.python_plugin(self.kind, name.strip_prefix("ansible.legacy.").unwrap_or(name))
    }
}

/// The name of a module or plugin without `ansible.builtin.` or `ansible.legacy.`.
pub(crate) fn builtin_name(name: &str) -> &str {
    name.strip_prefix("ansible.builtin.")
        .or_else(|| name.strip_prefix("ansible.legacy."))
        .unwrap_or(name)
}

fn is_in_collection(name: &str) -> bool {
    builtin_name(name).matches('.').count() > 1
}

fn shown(files: &[PathBuf], loader: &Loader) -> String {
    files
        .iter()
        .filter_map(|file| loader.source(file).short_name())
        .collect::<Vec<_>>()
        .join(" or ")
}
