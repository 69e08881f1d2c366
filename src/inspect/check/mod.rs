//! Resolves everything, and reports what fails and what probably isn't meant.

mod failures;
mod finding;
mod includes;
mod later;
mod plugins;
mod precedence;
mod schema;
mod settings;
mod unread;
mod written;

use std::sync::Arc;

use indexmap::IndexMap;

pub use finding::{Code, Finding, Severity};

use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::store::{Scope, Snapshot};
use failures::Failures;
use finding::Findings;
use later::Later;
use schema::Schemas;
use settings::Silences;

/// A layer, and the checked hosts that have it.
struct Used {
    layer: Layer,
    hosts: Vec<HostId>,
}

/// What the work on one host found.
struct Report {
    layers: Vec<Layer>,
    failures: Vec<Error>,
    problems: Vec<(Code, Error)>,
}

/// Checks `hosts` and the files that they read, apart from what `check.ignore` in `kkvars.yml` silences.
///
/// What can't be checked, such as a value that no password opens, is a warning of the snapshot's loader.
/// `progress` is called once for each host.
pub fn check(
    snapshot: &Snapshot,
    hosts: &[HostId],
    mut progress: impl FnMut(),
) -> Result<Vec<Finding>> {
    let silences = Silences::parse(snapshot)?;
    let schemas = Schemas::load(snapshot)?;
    let later = Later::find(snapshot);
    let mut findings = Findings::default();
    let mut failures = Failures::new(snapshot, &later);
    let mut used: IndexMap<usize, Used, foldhash::fast::RandomState> = IndexMap::default();

    let examine = |scope: &Scope| {
        let resolved = scope.variables();
        let is_written = |layer: &&Layer| !matches!(layer.rank, Rank::Magic | Rank::Remote);
        let layers: Vec<Layer> = scope.layers().filter(is_written).cloned().collect();
        let ties = precedence::ties(snapshot, scope, &layers)
            .into_iter()
            .map(|tie| (Code::NameOrderTie, tie));
        let misfits = schemas
            .misfits(scope, &resolved, &later)?
            .into_iter()
            .map(|misfit| (Code::Schema, misfit));
        Ok(Report { problems: ties.chain(misfits).collect(), layers, failures: resolved.failures })
    };
    snapshot.for_hosts(hosts, examine, |host, report: Report| {
        for layer in report.layers {
            let address = Arc::as_ptr(&layer.vars).addr();
            used.entry(address)
                .or_insert_with(|| Used { layer, hosts: Vec::new() })
                .hosts
                .push(host);
        }
        report.failures.into_iter().for_each(|error| failures.report(host, error, &mut findings));
        report.problems.into_iter().for_each(|(code, problem)| findings.add(code, problem, [host]));
        progress();
        Ok(())
    })?;

    let used: Vec<Used> = used.into_values().collect();
    precedence::never_wins(snapshot, &used, &mut findings);
    precedence::ignored_priorities(&used, &mut findings);
    precedence::not_inherited(snapshot, hosts, &mut findings)?;
    unread::files(snapshot, &later, &mut findings)?;
    written::mistakes(snapshot, &used, &mut findings);

    let mut findings = findings.finish(snapshot.inventory());
    findings.retain_mut(|finding| silences.keep(finding));
    Ok(findings)
}
