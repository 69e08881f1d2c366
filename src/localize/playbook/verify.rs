//! Checks a playbook's copy against the original.

use std::path::Path;
use std::sync::Arc;

use super::{follow, relocated};
use crate::error::{Error, Result};
use crate::localize::plan::Plan;
use crate::localize::tree::{Tree, file_of, moved};
use crate::store::{Scope, Snapshot, Sources};
use crate::value::{Kind, Origin, Source, Value, VarPath};

/// The copy, at `top`, must need nothing outside itself, and give every host the same variables.
pub(in crate::localize) fn verify(
    original: &Snapshot,
    sources: &Sources,
    tree: &Tree,
    ignored: &[Origin],
    top: &Path,
) -> Result<()> {
    let loader = original.loader();
    let in_copy = |path: &Path| moved(&loader.absolute(path), &tree.source, top);
    let mut sources = sources.clone();
    sources.inventories = original.inventory().sources().to_vec();
    let sources = relocated(&sources, loader, in_copy);
    let ignored =
        Vec::from_iter(ignored.iter().map(|place| moved_origin(*place, &tree.source, top)));
    let copy_loader =
        loader.for_copy(in_copy(loader.root()), loader.config().file().map(in_copy))?;
    let copy_tree = Tree { loader: Arc::new(copy_loader), source: top.into(), place: "".into() };

    let copy = follow(&sources, &copy_tree, &ignored, &mut Plan::new(&copy_tree.loader))
        .map_err(|error| told_of_original(&error, top, &tree.source))?;
    let comparison =
        Comparison { copy: &top.to_string_lossy(), scope: &tree.source.to_string_lossy() };
    let (original_resolver, copy_resolver) = (original.resolver(), copy.resolver());
    for host in original.inventory().hosts() {
        let name = original.inventory().name(host);
        let twin = copy.host(name).map_err(|error| error.context("in the copy"))?;
        comparison
            .host(&original_resolver.scope(host)?, &copy_resolver.scope(twin)?)
            .map_err(|error| error.for_host(name))?;
    }
    Ok(())
}

fn moved_origin(origin: Origin, from: &Path, to: &Path) -> Origin {
    match file_of(origin) {
        Some(file) => Source::named(moved(&file, from, to)).line(origin.line().unwrap_or(0)),
        None => origin,
    }
}

/// An error in the copy, at the original's line. The copy will be gone when the user reads it.
fn told_of_original(error: &Error, top: &Path, scope: &Path) -> Error {
    let message = error.message().replace(&*top.to_string_lossy(), "of the copy");
    Error::new(error.kind(), format!("the copy would not work alone: {message}"))
        .at(moved_origin(error.origin(), top, scope))
        .with_hint("build absolute paths from playbook_dir, role_path or inventory_dir")
}

/// The two folders' paths, which differ in the values too.
struct Comparison<'a> {
    copy: &'a str,
    scope: &'a str,
}

impl Comparison<'_> {
    fn host(&self, original: &Scope, copy: &Scope) -> Result<()> {
        // Many variables fail outside a run, and each side words that with its own paths.
        let value = |scope: &Scope, name: &str| match scope.variable(name) {
            Ok(Some(value)) => value,
            Ok(None) | Err(_) => Value::NULL,
        };
        for name in original.names().into_iter().chain(copy.names()) {
            // Chance, the clock and commands may give something else each time.
            if self.matches(&value(original, &name), &value(copy, &name))
                || original.is_impure(&VarPath::variable(&name))
            {
                continue;
            }
            let mut error = Error::invalid("this variable has another value in the copy");
            if let Some(definition) = original.definitions(&name).first() {
                error = error.at(definition.key.origin());
            }
            return Err(error.in_variable(name.as_str()).with_hint("--no-verify keeps the copy"));
        }
        Ok(())
    }

    /// Equal but for the paths that moved.
    fn matches(&self, wanted: &Value, got: &Value) -> bool {
        match (wanted.kind(), got.kind()) {
            _ if wanted == got => true,
            (Kind::Str(wanted), Kind::Str(got)) => *wanted == got.replace(self.copy, self.scope),
            (Kind::Map(wanted), Kind::Map(got)) if wanted.len() == got.len() => {
                self.all_match(wanted.keys(), got.keys())
                    && self.all_match(wanted.values(), got.values())
            }
            (Kind::List(wanted), Kind::List(got)) if wanted.len() == got.len() => {
                // A folder lists its files in no fixed order.
                let is_listed = |item: &Value| {
                    item.as_str().is_some() && got.iter().any(|other| self.matches(item, other))
                };
                self.all_match(wanted.iter(), got.iter()) || wanted.iter().all(is_listed)
            }
            _ => false,
        }
    }

    fn all_match<'v>(
        &self,
        wanted: impl Iterator<Item = &'v Value>,
        got: impl Iterator<Item = &'v Value>,
    ) -> bool {
        wanted.zip(got).all(|(wanted, got)| self.matches(wanted, got))
    }
}
