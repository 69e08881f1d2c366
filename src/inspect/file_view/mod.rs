//! The hosts' variables at each line of one file.

mod recorder;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arcstr::ArcStr;
use indexmap::IndexSet;

use super::refs::{Holder, Reference, all_refs};
use super::{Explanation, place_of};
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::layer::{Dialect, Layer, Rank};
use crate::project::Loader;
use crate::store::{Context, Scope, Snapshot};
use crate::value::{Map, Origin, Source, VarPath};
use recorder::Recorded;

/// What each line of a file sees, from one walk of the playbook. Questions to it walk nothing.
///
/// A task sees what it would in a run, and a template what the tasks that write it see. The rest of
/// a role sees what the role's last task does. Any other line sees the end of the last play.
pub struct FileView {
    file: File,
    start: Arc<Snapshot>,
    references: Vec<Reference>,
    recorded: Recorded,
}

/// A value at one place in a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reading {
    /// The moment, in words, such as `at the end of the play`. It is empty without a playbook.
    pub moment: String,
    /// One for each host and each time that it comes there, without their `reads`.
    pub values: Vec<Explanation>,
    /// Whether a host comes there more often than `values` tells.
    pub is_cut: bool,
}

/// The file in question, under any of its names.
struct File {
    real_path: PathBuf,
    loader: Arc<Loader>,
}

/// One host's variables at one moment.
#[derive(Clone)]
struct Spot {
    host: HostId,
    snapshot: Arc<Snapshot>,
    /// The store once the task has written, if it writes.
    after: Option<Arc<Snapshot>>,
    context: Arc<Context>,
    loop_vars: Map,
    is_skipped: bool,
}

/// The spots that answer for a line.
struct Chosen {
    moment: String,
    spots: Vec<Spot>,
    is_cut: bool,
}

impl File {
    fn is(&self, source: Source) -> bool {
        let name = source.name();
        name.is_some_and(|name| self.loader.real_path(name).is_ok_and(|it| it == self.real_path))
    }

    fn is_in(&self, folder: &Path) -> bool {
        self.loader.real_path(folder).is_ok_and(|folder| self.real_path.starts_with(folder))
    }
}

impl Spot {
    fn new(host: HostId, snapshot: &Arc<Snapshot>, context: Context) -> Self {
        let (snapshot, context) = (snapshot.clone(), Arc::new(context));
        Self { host, snapshot, after: None, context, loop_vars: Map::new(), is_skipped: false }
    }

    fn read<T>(&self, read: impl FnOnce(&Scope) -> Result<T>) -> Result<T> {
        let mut context = Context::clone(&self.context);
        context.layers.push(Layer::new(Rank::Magic, "", self.loop_vars.clone()));
        read(&self.snapshot.resolver().scope_in(self.host, &context)?)
    }

    fn defines(&self, name: &str) -> bool {
        self.read(|scope| Ok(!scope.definitions(name).is_empty())).unwrap_or(false)
    }
}

impl FileView {
    pub(crate) fn new(start: Arc<Snapshot>, path: &Path) -> Result<Self> {
        let loader = start.loader().clone();
        let file = File { real_path: loader.real_path(path)?, loader };
        let mut references = all_refs(&start)?;
        let mut sources: IndexSet<_> = references.iter().map(|it| it.origin.source()).collect();
        sources.retain(|source| file.is(*source));
        references.retain(|found| sources.contains(&found.origin.source()));
        references.sort_by_key(|found| (found.origin.line(), found.origin.column()));
        let is_template = references.iter().any(|found| found.holder == Holder::Template);
        let recorded = Recorded::walk(&start, &file, is_template)?;
        Ok(Self { file, start, references, recorded })
    }

    /// The definitions and uses in the file, in its order.
    pub fn references(&self) -> &[Reference] {
        &self.references
    }

    /// Whether a host comes to the file in this playbook, or has variables from it.
    pub fn is_reached(&self) -> bool {
        let has_layer = |scope: &Scope| {
            let mut first_keys = scope.layers().filter_map(|layer| layer.vars.keys().next());
            Ok(first_keys.any(|key| self.file.is(key.origin().source())))
        };
        let mut ends = self.recorded.play_ends.values().flatten();
        self.recorded.comes_to_file() || ends.any(|end| end.read(has_layer).unwrap_or(false))
    }

    /// The value at `path` as a line sees it, counted from 1. `written` is the reference there, if
    /// the question is about one: a task's own definition is read after the task.
    pub fn read(
        &self,
        line: usize,
        path: &VarPath,
        written: Option<&Reference>,
    ) -> Result<Reading> {
        let Chosen { mut moment, mut spots, is_cut } = self.choose(line, Some(path.name()));
        let through_hostvars = written.is_some_and(|it| it.through_hostvars);
        if through_hostvars && let Some(first) = spots.first().cloned() {
            let hosts = first.snapshot.inventory().hosts();
            spots = hosts.map(|host| Spot { host, ..first.clone() }).collect();
            moment = format!("through hostvars {moment}");
        }
        let mut values = Vec::new();
        for mut spot in spots {
            // `until` and its kin see the task's result.
            let is_after = written.is_some_and(|it| match it.holder {
                Holder::Task => it.is_definition,
                Holder::Condition => self.is_registered_near(line, it) && !spot.defines(&it.name),
                _ => false,
            });
            if is_after && let Some(after) = spot.after.take() {
                spot.snapshot = after;
            }
            values.push(spot.read(|scope| {
                if through_hostvars {
                    return Ok(Explanation::alone(&scope.through_hostvars(spot.host)?, path));
                }
                Ok(Explanation::alone(scope, path))
            })?);
        }
        Ok(Reading { moment, values, is_cut })
    }

    /// The names of the variables that a line sees on any host.
    pub fn names(&self, line: usize) -> Vec<ArcStr> {
        let mut names = IndexSet::new();
        for spot in self.choose(line, None).spots {
            names.extend(spot.read(|scope| Ok(scope.names())).unwrap_or_default());
        }
        names.into_iter().collect()
    }

    fn is_registered_near(&self, line: usize, used: &Reference) -> bool {
        let site = self.recorded.site_at(line);
        site.is_some_and(|site| site.register.as_deref() == Some(&used.name))
    }

    fn choose(&self, line: usize, name: Option<&str>) -> Chosen {
        let recorded = &self.recorded;
        let sites = [recorded.site_at(line), Some(&recorded.writers), Some(&recorded.role)];
        if let Some(site) = sites.into_iter().flatten().find(|site| !site.is_empty()) {
            return site.chosen();
        }
        let definition = self.references.iter().rfind(|found| {
            found.is_definition && found.origin.line().is_some_and(|start| start <= line)
        });
        let mut moment = if recorded.play_ends.is_empty() { "" } else { "at the end of the play" };
        let mut spots = Vec::new();
        if let Some(definition) = definition {
            spots = self.last_spots(name, |spot| self.has(spot, definition));
        }
        if spots.is_empty() {
            spots = self.last_spots(name, |_| true);
            let own = self.own_role_layers();
            if !own.is_empty() {
                moment = "with this role's variables, though no play comes here";
            } else if definition.is_some() || !recorded.play_ends.is_empty() {
                moment = "elsewhere, since no host comes here";
            }
            for spot in &mut spots {
                Arc::make_mut(&mut spot.context).layers.extend(own.iter().cloned());
            }
        }
        Chosen { moment: moment.to_owned(), spots, is_cut: false }
    }

    /// For each host, the last end of a play that `fits` and defines `name`, or else that only
    /// fits. The host's own variables stand in for a play.
    fn last_spots(&self, name: Option<&str>, fits: impl Fn(&Spot) -> bool) -> Vec<Spot> {
        let inventory = self.start.inventory();
        let mut hosts: IndexSet<_> = inventory.hosts().collect();
        hosts.extend(self.recorded.play_ends.keys());
        if hosts.is_empty() {
            hosts.extend(inventory.host("localhost"));
        }
        let mut spots = Vec::new();
        for host in hosts {
            let alone = [Spot::new(host, &self.start, Context::default())];
            let ends = self.recorded.play_ends.get(&host).map_or(&alone[..], Vec::as_slice);
            let fitting = || ends.iter().rev().filter(|spot| fits(spot));
            let defining = name.and_then(|name| fitting().find(|spot| spot.defines(name)));
            spots.extend(defining.or_else(|| fitting().next()).cloned());
        }
        spots
    }

    /// Whether a definition in the file is among a spot's, as the winner or not.
    fn has(&self, spot: &Spot, definition: &Reference) -> bool {
        let is_it = |place: Origin| {
            place.line() == definition.origin.line() && self.file.is(place.source())
        };
        let has = |scope: &Scope| {
            Ok::<_, Error>(scope.definitions(&definition.name).iter().map(place_of).any(is_it))
        };
        // A host that can't be read stays, to say why.
        spot.read(has).unwrap_or(true)
    }

    /// The defaults and variables of the role that the file is in, by the looks of its folders.
    fn own_role_layers(&self) -> Vec<Layer> {
        let loader = &self.file.loader;
        let is_role = |folder: &&Path| {
            ["tasks", "defaults"].iter().any(|name| {
                loader.vars_files(&folder.join(name), "main").is_ok_and(|files| !files.is_empty())
            })
        };
        let mut layers = Vec::new();
        // KubeKey's are no layers: they are rendered once, when they are written.
        if self.start.dialect() == Dialect::KubeKey {
            return layers;
        }
        let Some(role) = self.file.real_path.ancestors().skip(1).find(is_role) else {
            return layers;
        };
        let name = role.file_name().unwrap_or_default().to_string_lossy();
        for (folder, rank) in [("defaults", Rank::RoleDefaults), ("vars", Rank::RoleVars)] {
            for file in loader.vars_files(&role.join(folder), "main").unwrap_or_default() {
                layers.extend(loader.load_vars(file).map(|vars| Layer::new(rank, &*name, vars)));
            }
        }
        layers
    }
}
