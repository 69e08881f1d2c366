//! Resolves everything, and reports what fails and what probably isn't meant.

mod checks;
mod failures;
mod finding;
mod includes;
mod names;
mod plugins;
mod runtime_names;
mod settings;
mod silences;
mod source_file;

use std::sync::Arc;

use indexmap::IndexMap;

pub use checks::Code;
pub use finding::{Finding, Severity};

use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::store::{Resolved, Scope, Snapshot};
use checks::{Finder, Schemas};
use failures::Failures;
use finding::Findings;
use runtime_names::RuntimeNames;
use silences::Silences;
use source_file::SourceFile;

/// What a check of one host is given.
struct CheckedHost<'a> {
    scope: &'a Scope<'a>,
    resolved: &'a Resolved,
    /// Its layers that somebody wrote, from the lowest to the highest.
    layers: &'a [Layer],
    runtime_names: &'a RuntimeNames,
    schemas: &'a Schemas,
}

/// What a check of the whole project is given, once every host is resolved.
struct CheckedProject<'a> {
    snapshot: &'a Snapshot,
    hosts: &'a [HostId],
    layers: &'a [UsedLayer],
    /// The inventory's files, and those that the layers come from.
    files: &'a [SourceFile<'a>],
    runtime_names: &'a RuntimeNames,
}

/// A layer, and the checked hosts that have it.
struct UsedLayer {
    layer: Layer,
    hosts: Vec<HostId>,
}

/// What the work on one host found.
struct HostReport {
    layers: Vec<Layer>,
    failures: Vec<Error>,
    problems: Vec<(Code, Error)>,
}

/// Checks `hosts` and the files that they read, apart from what `kkvars.yml` silences.
///
/// What can't be checked, such as a value that no password opens, is a warning of the snapshot's
/// loader. `progress` is called once for each host.
pub fn check(
    snapshot: &Snapshot,
    hosts: &[HostId],
    mut progress: impl FnMut(),
) -> Result<Vec<Finding>> {
    let silences = Silences::parse(snapshot)?;
    let schemas = Schemas::load(snapshot)?;
    let runtime_names = RuntimeNames::find(snapshot);
    let mut findings = Findings::default();

    let mut failures = Failures::new(snapshot, &runtime_names);
    // By the address of their variables, which hosts share.
    let mut layers: IndexMap<usize, UsedLayer, foldhash::fast::RandomState> = IndexMap::default();
    let work = |scope: &Scope| check_host(scope, &runtime_names, &schemas);
    snapshot.for_hosts(hosts, work, |host, report: HostReport| {
        for layer in report.layers {
            let entry = layers.entry(Arc::as_ptr(&layer.vars).addr());
            entry.or_insert_with(|| UsedLayer { layer, hosts: Vec::new() }).hosts.push(host);
        }
        for error in report.failures {
            failures.report(host, error, &mut findings);
        }
        for (code, problem) in report.problems {
            findings.add(code, problem, &[host]);
        }
        progress();
        Ok(())
    })?;

    let layers: Vec<UsedLayer> = layers.into_values().collect();
    let files = SourceFile::read_all(snapshot, &layers);
    let project = CheckedProject {
        snapshot,
        hosts,
        layers: &layers,
        files: &files,
        runtime_names: &runtime_names,
    };
    for code in Code::ALL {
        if let Finder::Project(find) = code.finder() {
            find(&project, &mut findings)?;
        }
    }

    let mut findings = findings.finish(snapshot.inventory());
    silences.apply(&mut findings);
    Ok(findings)
}

fn check_host(
    scope: &Scope,
    runtime_names: &RuntimeNames,
    schemas: &Schemas,
) -> Result<HostReport> {
    let resolved = scope.variables();
    let is_written = |layer: &&Layer| !matches!(layer.rank, Rank::Magic | Rank::Remote);
    let layers: Vec<Layer> = scope.layers().filter(is_written).cloned().collect();
    let host = CheckedHost { scope, resolved: &resolved, layers: &layers, runtime_names, schemas };
    let mut problems = Vec::new();
    for &code in Code::ALL {
        if let Finder::EachHost(find) = code.finder() {
            problems.extend(find(&host)?.into_iter().map(|problem| (code, problem)));
        }
    }
    Ok(HostReport { layers, failures: resolved.failures, problems })
}
