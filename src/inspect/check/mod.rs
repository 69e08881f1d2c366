//! Resolves everything, and reports what fails and what probably isn't meant.

mod checks;
mod failures;
mod finding;
mod focus;
mod known;
mod names;
mod playbook;
mod plugins;
mod project_names;
mod report;
mod runtime_names;
mod settings;
mod silences;
mod slips;
mod source_file;

use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexMap;

pub use checks::Code;
pub use finding::{Finding, Severity};
pub use report::Report;

use crate::error::{Error, Result};
use crate::inspect::refs::Index;
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::store::{Resolved, Scope, Snapshot};
use checks::{Finder, Schemas};
use failures::Failures;
use finding::Findings;
use focus::Focus;
use playbook::{CheckedPlaybook, Walked, is_of_play};
use project_names::ProjectNames;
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
    /// The names in the hosts' facts and magic variables.
    given_names: &'a HashSet<String>,
    /// The inventory's files, and those that the layers come from.
    files: &'a [SourceFile<'a>],
    runtime_names: &'a RuntimeNames,
    playbook: Option<CheckedPlaybook<'a>>,
}

/// A layer, and the checked hosts that have it.
struct UsedLayer {
    layer: Layer,
    hosts: Vec<HostId>,
}

/// What the work on one host found.
struct HostReport {
    layers: Vec<Layer>,
    /// Its facts and magic variables, which nobody wrote.
    given: Vec<Layer>,
    failures: Vec<Error>,
    problems: Vec<(Code, Error)>,
}

/// The findings of [`check_report`]. What can't be checked is a warning of the snapshot's loader.
pub fn check(
    snapshot: &Snapshot,
    hosts: &[HostId],
    progress: impl FnMut(),
) -> Result<Vec<Finding>> {
    let report = check_report(snapshot, hosts, progress)?;
    for warning in report.unchecked {
        snapshot.loader().warn(warning);
    }
    Ok(report.findings)
}

/// Checks `hosts`, the files that they read and the snapshot's playbook, apart from what
/// `kkvars.yml` silences. `progress` is called once for each host.
pub fn check_report(
    snapshot: &Snapshot,
    hosts: &[HostId],
    progress: impl FnMut(),
) -> Result<Report> {
    check_within(snapshot, hosts, &Focus::default(), progress)
}

fn check_within(
    snapshot: &Snapshot,
    hosts: &[HostId],
    focus: &Focus,
    progress: impl FnMut(),
) -> Result<Report> {
    focus.go_on()?;
    let silences = Silences::parse(snapshot)?;
    let mut report = match snapshot.playbook() {
        None => {
            let names = RuntimeNames::of_any_run(snapshot);
            let (findings, unchecked) = find_all(snapshot, hosts, &names, None, progress)?;
            Report { findings: findings.finish(snapshot.inventory()), unchecked }
        }
        Some(playbook) => {
            let (mut walked, end) = Walked::new(snapshot, playbook, hosts, focus)?;
            let index = Index::build(snapshot, &walked.known)?;
            for reference in &index.references {
                if walked.reaches(reference.origin) {
                    walked.names.add_reference(reference);
                }
            }
            let names = ProjectNames::new(&index);
            let playbook = Some(CheckedPlaybook::new(&walked, &index, &names));
            let regrouped = with_inventory_of(&end, snapshot)?;
            let (findings, unchecked) =
                find_all(&regrouped, hosts, &walked.names, playbook, progress)?;
            Report { findings: findings.finish(end.inventory()), unchecked }
        }
    };
    silences.apply(&mut report.findings);
    Ok(report)
}

/// The store before a playbook, with the groups that its tasks make, so that their `group_vars` are
/// checked too.
fn with_inventory_of(end: &Snapshot, start: &Snapshot) -> Result<Snapshot> {
    start.edited(|draft| {
        let mut inventory = end.inventory().clone();
        if inventory.playbook_dir() != start.inventory().playbook_dir() {
            inventory.set_playbook_dir(start.inventory().playbook_dir());
        }
        *draft.inventory_mut() = inventory;
        Ok(())
    })
}

/// The findings, and what couldn't be checked.
fn find_all(
    snapshot: &Snapshot,
    hosts: &[HostId],
    runtime_names: &RuntimeNames,
    playbook: Option<CheckedPlaybook>,
    mut progress: impl FnMut(),
) -> Result<(Findings, Vec<Error>)> {
    let schemas = Schemas::load(snapshot)?;
    let mut findings = Findings::default();
    let mut failures = Failures::new(snapshot, runtime_names);
    // By the address of their variables, which hosts share.
    let mut layers: IndexMap<usize, UsedLayer, foldhash::fast::RandomState> = IndexMap::default();
    let mut given_names = HashSet::default();
    let work = |scope: &Scope| check_host(scope, runtime_names, &schemas);
    snapshot.for_hosts(hosts, work, |host, report: HostReport| {
        for layer in report.layers {
            let entry = layers.entry(Arc::as_ptr(&layer.vars).addr());
            entry.or_insert_with(|| UsedLayer { layer, hosts: Vec::new() }).hosts.push(host);
        }
        for name in report.given.iter().flat_map(|layer| layer.vars.names()) {
            if !given_names.contains(name) {
                given_names.insert(name.to_owned());
            }
        }
        for error in report.failures {
            // If this playbook's tasks need such an input, the walk has said so.
            let is_input = |name| playbook.as_ref().is_some_and(|it| it.names.is_input(name));
            if !error.missing_variable().is_some_and(is_input) {
                failures.report(host, error, &mut findings);
            }
        }
        for (code, problem) in report.problems {
            findings.add(code, problem, &[host]);
        }
        progress();
        Ok(())
    })?;

    if let Some(playbook) = &playbook {
        playbook.report(snapshot.loader(), &mut failures, &mut findings);
    }

    let layers: Vec<UsedLayer> = layers.into_values().collect();
    let files = SourceFile::read_all(snapshot, &layers);
    let project = CheckedProject {
        snapshot,
        hosts,
        layers: &layers,
        given_names: &given_names,
        files: &files,
        runtime_names,
        playbook,
    };
    for code in Code::ALL {
        if let Finder::Project(find) = code.finder() {
            find(&project, &mut findings)?;
        }
    }

    Ok((findings, failures.unchecked.into_values().collect()))
}

fn check_host(
    scope: &Scope,
    runtime_names: &RuntimeNames,
    schemas: &Schemas,
) -> Result<HostReport> {
    let resolved = scope.variables();
    let is_written = |layer: &Layer| !matches!(layer.rank, Rank::Magic | Rank::Remote);
    let (layers, given): (Vec<Layer>, _) = scope.layers().cloned().partition(is_written);
    let host = CheckedHost { scope, resolved: &resolved, layers: &layers, runtime_names, schemas };
    let mut problems = Vec::new();
    for &code in Code::ALL {
        if let Finder::EachHost(find) = code.finder() {
            problems.extend(find(&host)?.into_iter().map(|problem| (code, problem)));
        }
    }
    // The walk judges the variables of plays and roles, in the scope of each task.
    let mut failures = resolved.failures;
    failures.retain(|error| {
        let definitions = scope.definitions(error.variable().unwrap_or_default());
        !definitions.first().is_some_and(|winner| is_of_play(winner.layer.rank))
    });
    Ok(HostReport { layers, given, failures, problems })
}
