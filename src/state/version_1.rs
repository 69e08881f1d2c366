//! Dividing a version 1 state, whose entries have no inventory, by the commands that it recorded.
//!
//! A value is kept from an inventory only if it was certainly never written for it. Whatever the
//! record leaves open shows where it always did. A reader divides the entries as it loads them, and
//! the first writer stores the same division.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use foldhash::HashSet;

use super::catalog::{SHARED_ID, id_among};
use super::entry::{self, Entry, FOREVER, Part};
use super::identity::{Identity, overlap};
use super::paths::ProjectPaths;
use super::tables::LogRow;
use crate::value::VarPath;

#[derive(Default)]
pub(super) struct Commands {
    /// Those that a command names.
    pub inventories: Vec<String>,
    by_revision: BTreeMap<i64, Command>,
}

struct Command {
    /// [`SHARED_ID`] if it names no inventory, or one that isn't in this project.
    inventory: i64,
    action: Action,
}

enum Action {
    /// The variables are encoded as entries' names are.
    Set {
        variables: Vec<String>,
        has_files: bool,
    },
    Unset {
        variables: Vec<String>,
    },
    /// `path` is the file's, if it was recorded under its default name.
    Apply {
        path: Option<String>,
    },
    Facts,
    Result,
    Run,
    Rollback {
        to: i64,
    },
    Unknown,
}

/// What `apply` recorded for a host, which tells what it wrote there.
struct Document {
    name: String,
    revisions: Range<i64>,
    variables: HashSet<String>,
}

impl Commands {
    /// `project` is any inventory of the project. Without it, no command names one.
    pub fn read(log: &[LogRow], project: Option<&Identity>, state_file: Option<&Path>) -> Self {
        let mut commands = Self::default();
        let Some(project) = project else { return commands };
        let paths = ProjectPaths::new(project.loader.root(), state_file);
        let mut ids: BTreeMap<Vec<String>, i64> = BTreeMap::new();
        for row in log.iter().rev() {
            let words = shlex::split(&row.command).unwrap_or_default();
            let action = Action::read(&words, project, &paths);
            let sources = match action {
                // A rollback took every host back, whatever its flags said.
                Action::Rollback { .. } | Action::Unknown => Vec::new(),
                _ => flag_values(&words, &["-i", "--inventory", "--inventory-file"]),
            };
            let inventory = *ids.entry(sources.clone()).or_insert_with(|| {
                let Some(identity) = project.sibling(sources) else { return SHARED_ID };
                let name = identity.name_among(&commands.inventories, &paths);
                if !commands.inventories.contains(&name) {
                    commands.inventories.push(name.clone());
                }
                id_among(&commands.inventories, &name)
            });
            commands.by_revision.insert(row.number, Command { inventory, action });
        }
        commands
    }

    /// [`SHARED_ID`] is among them.
    pub fn inventory_ids(&self) -> RangeInclusive<i64> {
        SHARED_ID..=self.inventories.len() as i64
    }

    pub fn inventory_of(&self, revision: i64) -> i64 {
        self.by_revision.get(&revision).map_or(SHARED_ID, |command| command.inventory)
    }

    pub fn revisions_of(&self, inventory: i64) -> Vec<i64> {
        let revisions = self.by_revision.keys().copied();
        revisions.filter(|revision| self.inventory_of(*revision) == inventory).collect()
    }

    /// What one inventory has of all the entries that a host ever had.
    pub fn entries_of(&self, inventory: i64, mut entries: Vec<Entry>) -> Vec<Entry> {
        self.rename_applied(&mut entries);
        if self.inventories.is_empty() {
            return entries;
        }
        let documents: Vec<Document> = entries.iter().filter_map(Document::of).collect();
        let mut own = Vec::new();
        for versions in entry::by_variable(&mut entries) {
            own.extend(self.versions_of(inventory, versions, &documents));
        }
        own
    }

    /// `apply` used to record a document under its file's name, and now does under its path.
    fn rename_applied(&self, entries: &mut [Entry]) {
        let mut applied: Vec<&mut Entry> =
            entries.iter_mut().filter(|entry| entry.part == Part::Applied).collect();
        applied.sort_by_key(|entry| entry.since);
        let originals: Vec<Entry> = applied.iter().map(|entry| Entry::clone(entry)).collect();
        for (index, original) in originals.iter().enumerate() {
            match self.by_revision.get(&original.since).map(|command| &command.action) {
                Some(Action::Apply { path: Some(path) }) => {
                    let name = encoded(path);
                    let is_this_file = original.name == encoded(file_name(path));
                    if is_this_file && !originals.iter().any(|other| other.name == name) {
                        applied[index].name = name;
                    }
                }
                Some(&Action::Rollback { to }) => {
                    let is_restored = |old: &Entry| old.name == original.name && old.holds_at(to);
                    if let Some(restored) = originals.iter().position(is_restored) {
                        applied[index].name = applied[restored].name.clone();
                    }
                }
                _ => {}
            }
        }
    }

    /// Replays one variable's history without the writes that were for other inventories.
    fn versions_of(
        &self,
        inventory: i64,
        versions: &[Entry],
        documents: &[Document],
    ) -> Vec<Entry> {
        let mut own = Vec::new();
        for (index, version) in versions.iter().enumerate() {
            let sets = |action: &Action, revision| action.may_set(version, revision, documents);
            if let Some(revision) = self.first_for(inventory, version.since..version.until, sets) {
                self.replay(revision, Some(version), &mut own);
            }
            let next_since = versions.get(index + 1).map_or(FOREVER, |next| next.since);
            let removes = |action: &Action, _| action.may_remove(version);
            if let Some(revision) = self.first_for(inventory, version.until..next_since, removes) {
                self.replay(revision, None, &mut own);
            }
        }
        own
    }

    /// The revision that starts `span`, if it was for `inventory`. If not, a later one may have
    /// done the same for it, which left no trace since nothing changed.
    fn first_for(
        &self,
        inventory: i64,
        span: Range<i64>,
        may_do_the_same: impl Fn(&Action, i64) -> bool,
    ) -> Option<i64> {
        if span.is_empty() {
            return None;
        }
        if self.concerns(self.inventory_of(span.start), inventory) {
            return Some(span.start);
        }
        for (revision, command) in self.by_revision.range(span) {
            if self.concerns(command.inventory, inventory)
                && may_do_the_same(&command.action, *revision)
            {
                return Some(*revision);
            }
        }
        None
    }

    /// Whether what was written for one inventory may have been meant for another too.
    fn concerns(&self, written_for: i64, other: i64) -> bool {
        let name = |id: i64| &self.inventories[id as usize - 1];
        if written_for == SHARED_ID || written_for == other {
            return true;
        }
        other != SHARED_ID && overlap(name(written_for), name(other))
    }

    /// Makes `written` the variable's value from `revision` on.
    fn replay(&self, revision: i64, written: Option<&Entry>, own: &mut Vec<Entry>) {
        let wanted = match self.by_revision.get(&revision).map(|command| &command.action) {
            Some(&Action::Rollback { to }) if to == 0 || self.by_revision.contains_key(&to) => {
                own.iter().find(|version| version.holds_at(to)).cloned()
            }
            _ => written.cloned(),
        };
        if let Some(current) = own.last_mut()
            && current.until == FOREVER
        {
            if wanted.as_ref().is_some_and(|wanted| wanted.has_same_content(current)) {
                return;
            }
            current.until = revision;
        }
        if let Some(wanted) = wanted {
            own.push(Entry { since: revision, until: FOREVER, ..wanted });
        }
    }
}

impl Document {
    fn of(entry: &Entry) -> Option<Self> {
        if entry.part != Part::Applied {
            return None;
        }
        let (_, document) = entry.decode().ok()?;
        let variables = document.as_map()?.names().map(encoded).collect();
        Some(Self { name: entry.name.clone(), revisions: entry.since..entry.until, variables })
    }

    fn has_file_name_of(&self, path: &str) -> bool {
        file_name(self.name.trim_matches('"')) == file_name(encoded(path).trim_matches('"'))
    }
}

impl Action {
    fn read(words: &[String], project: &Identity, paths: &ProjectPaths) -> Self {
        let (command, arguments) = match words {
            [first, ..] if first == "run" => return Self::Run,
            [first, command, arguments @ ..] if first == "kkvars" => (command.as_str(), arguments),
            _ => return Self::Unknown,
        };
        let files = flag_values(arguments, &["-f", "--file"]);
        match command {
            "set" => Self::Set { variables: variables_in(arguments), has_files: !files.is_empty() },
            "unset" => Self::Unset { variables: variables_in(arguments) },
            "apply" => match files.as_slice() {
                [file] if flag_values(arguments, &["--name"]).is_empty() => {
                    let path = project.loader.absolute(file);
                    // An absolute path may be one of another checkout.
                    if Path::new(file).is_absolute() && !path.exists() {
                        return Self::Apply { path: None };
                    }
                    Self::Apply { path: Some(paths.file_name(&path)) }
                }
                _ => Self::Apply { path: None },
            },
            "facts" => Self::Facts,
            "result" => Self::Result,
            "rollback" => match arguments.iter().find_map(|word| word.parse().ok()) {
                Some(to) => Self::Rollback { to },
                None => Self::Unknown,
            },
            _ => Self::Unknown,
        }
    }

    fn may_set(&self, entry: &Entry, revision: i64, documents: &[Document]) -> bool {
        let is_runtime = matches!(entry.part, Part::Merging | Part::Replacing);
        match self {
            Self::Set { variables, has_files } => {
                is_runtime && (*has_files || variables.contains(&entry.name))
            }
            Self::Apply { path } => documents.iter().any(|document| {
                let may_be_this = document.revisions.contains(&revision)
                    && path.as_ref().is_none_or(|path| document.has_file_name_of(path));
                let is_the_record = entry.part == Part::Applied && entry.name == document.name;
                let is_in_it = is_runtime && document.variables.contains(&entry.name);
                may_be_this && (is_the_record || is_in_it)
            }),
            Self::Facts => entry.part == Part::Remote,
            Self::Result => entry.part == Part::Result,
            Self::Run => !matches!(entry.part, Part::Merging | Part::Applied),
            Self::Unset { .. } | Self::Rollback { .. } | Self::Unknown => false,
        }
    }

    fn may_remove(&self, entry: &Entry) -> bool {
        let is_variable = matches!(entry.part, Part::Merging | Part::Replacing | Part::Included);
        matches!(self, Self::Unset { variables } if is_variable && variables.contains(&entry.name))
    }
}

/// The values of a flag, in the forms `-i a`, `-ia`, `-i=a`, `--inventory a` and `--inventory=a`.
fn flag_values(words: &[String], spellings: &[&str]) -> Vec<String> {
    let mut values = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        for flag in spellings {
            let Some(rest) = word.strip_prefix(flag) else { continue };
            if rest.is_empty() {
                values.extend(words.next().cloned());
            } else if let Some(value) = rest.strip_prefix('=') {
                values.push(value.to_owned());
            } else if !flag.starts_with("--") {
                values.push(rest.to_owned());
            }
        }
    }
    values
}

/// The variable of each argument that could be `PATH` or `PATH=VALUE`.
fn variables_in(arguments: &[String]) -> Vec<String> {
    let mut variables = Vec::new();
    for argument in arguments {
        let ends = argument.match_indices('=').map(|(at, _)| at).chain([argument.len()]);
        let mut paths = ends.filter_map(|end| argument[..end].parse::<VarPath>().ok());
        if let Some(path) = paths.next() {
            variables.push(encoded(path.name()));
        }
    }
    variables
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn encoded(name: &str) -> String {
    serde_json::Value::from(name).to_string()
}
