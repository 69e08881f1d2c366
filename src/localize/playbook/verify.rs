//! Checks a playbook's copy against the original.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::relocated;
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::localize::plan::{Plan, Tree, file_of};
use crate::store::{Snapshot, Sources};
use crate::value::{Kind, Origin, Value};

/// How often a value is worked out again to see whether it is random, or the time.
const TRIES: usize = 40;

/// The copy must need nothing outside itself, and give every host the same variables.
pub(in crate::localize) fn verify(
    original: &Snapshot,
    sources: &Sources,
    tree: &Tree,
    ignored: &[Origin],
    top: &Path,
) -> Result<()> {
    let loader = original.loader();
    let moved = |path: &Path| {
        let path = loader.absolute(path);
        path.strip_prefix(&tree.source)
            .map_or(path.clone(), |inside| top.iter().chain(inside).collect::<PathBuf>())
    };
    let sources =
        Sources { inventories: original.inventory().sources().to_vec(), ..sources.clone() };
    let (sources, root) = (relocated(&sources, loader, moved), moved(loader.root()));
    let copy_loader = Arc::new(loader.for_copy(root, loader.config().file().map(moved))?);
    let moved_place = |place: &Origin| {
        Some(loader.source(moved(&file_of(*place)?)).line(place.line().unwrap_or(0)))
    };
    let ignored = Vec::from_iter(ignored.iter().filter_map(moved_place));
    let copy_tree = Tree { source: top.into(), place: PathBuf::new() };
    let copy =
        super::follow(&sources, &copy_loader, &copy_tree, &ignored, &mut Plan::new(&copy_loader))
            .map_err(|error| {
            let file = error
                .origin()
                .source()
                .name()
                .and_then(|file| Some(tree.source.join(file.strip_prefix(top).ok()?)));
            let origin = file
                .map(|file| loader.source(file).line(error.origin().line().unwrap_or(0)))
                .unwrap_or_default();
            let message = error.message().replace(&*top.to_string_lossy(), "of the copy");
            Error::new(error.kind(), format!("the copy would not work alone: {message}"))
                .at(origin)
                .with_hint("build absolute paths from playbook_dir, role_path or inventory_dir")
        })?;
    Comparison {
        original,
        copy: &copy,
        from: &top.to_string_lossy(),
        to: &tree.source.to_string_lossy(),
    }
    .all_hosts()
}

struct Comparison<'a> {
    original: &'a Snapshot,
    copy: &'a Snapshot,
    from: &'a str,
    to: &'a str,
}

impl Comparison<'_> {
    fn all_hosts(&self) -> Result<()> {
        let resolvers = [self.original.resolver(), self.copy.resolver()];
        for host in self.original.inventory().hosts() {
            let name = self.original.inventory().name(host);
            let twin = self.copy.host(name).map_err(|error| error.context("in the copy"))?;
            let (before, after) = (resolvers[0].scope(host)?, resolvers[1].scope(twin)?);
            for variable in before.names().into_iter().chain(after.names()) {
                let (wanted, got) = (
                    before.variable(&variable).ok().flatten(),
                    after.variable(&variable).ok().flatten(),
                );
                if !self.matches(&wanted.clone().into(), &got.into())
                    && !self.varies(host, &variable, wanted.as_ref())?
                {
                    let origin = before
                        .definitions(&variable)
                        .first()
                        .map(|definition| definition.key.origin());
                    let error = Error::invalid("this variable has another value in the copy")
                        .at(origin.unwrap_or_default());
                    return Err(error
                        .for_host(name)
                        .in_variable(variable.as_str())
                        .with_hint("--no-verify keeps the copy"));
                }
            }
        }
        Ok(())
    }

    fn varies(&self, host: HostId, variable: &str, first: Option<&Value>) -> Result<bool> {
        for _ in 0..TRIES {
            if self
                .original
                .resolver()
                .without_sharing()
                .scope(host)?
                .variable(variable)
                .ok()
                .flatten()
                .as_ref()
                != first
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Equal but for the paths that moved. A folder lists its files in no fixed order.
    fn matches(&self, wanted: &Value, got: &Value) -> bool {
        match (wanted.kind(), got.kind()) {
            _ if wanted == got => true,
            (Kind::Str(wanted), Kind::Str(got)) => *wanted == got.replace(self.from, self.to),
            (Kind::Map(wanted), Kind::Map(got)) => {
                wanted.len() == got.len()
                    && wanted
                        .iter()
                        .zip(got.iter())
                        .all(|(a, b)| self.matches(a.0, b.0) && self.matches(a.1, b.1))
            }
            (Kind::List(wanted), Kind::List(got)) if wanted.len() == got.len() => {
                let is_listed = |item: &Value| {
                    item.as_str().is_some() && got.iter().any(|other| self.matches(item, other))
                };
                wanted.iter().zip(got.iter()).all(|(a, b)| self.matches(a, b))
                    || wanted.iter().all(is_listed)
            }
            _ => false,
        }
    }
}
