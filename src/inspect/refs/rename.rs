//! Whether every definition and use of a variable is in sight, so that it can be renamed.

use std::path::Path;

use foldhash::HashSet;
use indexmap::IndexSet;

use super::files::{Content, read_file};
use super::reader::whole_words;
use super::{Holder, Index, Known, Reference};
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::MAGIC_NAMES;
use crate::playbook::check_variable_name;
use crate::project::Loader;
use crate::store::Snapshot;
use crate::template::Runtime;
use crate::value::{Origin, Source, Value};

/// Beside those that start with `ansible_`.
const SET_BY_A_RUN: [&str; 10] = [
    "environment",
    "groups",
    "hostvars",
    "item",
    "omit",
    "play_hosts",
    "playbook_dir",
    "role_name",
    "role_path",
    "vars",
];

/// Something in a file that the index doesn't see through.
#[derive(Clone)]
pub(in crate::inspect) enum Gap {
    /// No password opens it.
    Locked(Source),
    /// A text that may name variables in ways of its own, and where it starts.
    Unread(Origin, String),
    /// A name that a template sets, and that some read may or may not get from there.
    Local(Source, String),
}

/// What renaming a variable takes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Renaming {
    /// The names to replace. Each has a span.
    pub places: Vec<Reference>,
    /// Where the word stands in a file of data that nothing is known to read variables from.
    pub elsewhere: Vec<Origin>,
}

/// What it takes to call the variable `old` by the name `new`, in each of `snapshots`: one project
/// with each of its inventories. It is an error, with the place, if something could hide a use, or
/// if the new name is taken.
pub fn rename(snapshots: &[&Snapshot], old: &str, new: &str) -> Result<Renaming> {
    check_variable_name(&Value::from(new))?;
    for name in [old, new] {
        if is_builtin(name) {
            return Err(refusal(format!("'{name}' has a meaning of its own to a run")));
        }
    }
    let mut renaming = Renaming::default();
    for snapshot in snapshots {
        let (index, loader) = (Index::build(snapshot, &Known::default())?, snapshot.loader());
        for reference in &index.references {
            check_reference(reference, old, new)?;
        }
        for gap in &index.gaps {
            check_gap(gap, old, new)?;
        }
        check_possible_variables(&index, old, snapshot)?;
        check_whole_hosts(&index, old, loader)?;
        renaming.elsewhere.extend(in_data_files(&index, old, loader));
        renaming.places.extend(index.references.into_iter().filter(|found| found.name == old));
    }
    if !renaming.places.iter().any(|place| place.is_definition) {
        return Err(refusal(format!("no file of the project defines '{old}'")));
    }
    let edited: HashSet<_> = renaming.places.iter().map(|place| place.origin.source()).collect();
    let mut elsewhere: IndexSet<_> = renaming.elsewhere.into_iter().collect();
    elsewhere.retain(|origin| !edited.contains(&origin.source()));
    Ok(Renaming { places: renaming.places, elsewhere: elsewhere.into_iter().collect() })
}

fn refusal(message: String) -> Error {
    Error::new(ErrorKind::Refused, message)
}

fn is_builtin(name: &str) -> bool {
    name.starts_with("ansible_")
        || SET_BY_A_RUN.contains(&name)
        || MAGIC_NAMES.contains(&name)
        || Runtime::is_global(name)
}

fn check_reference(reference: &Reference, old: &str, new: &str) -> Result<()> {
    let may_be = |name| match reference.partial_name() {
        Some(names) => names.matches(name),
        None => reference.name.contains('*') && !reference.is_of_every_name,
    };
    let message = if reference.name == new {
        format!("'{new}' is taken")
    } else if let Some(name) = [old, new].into_iter().find(|name| may_be(name)) {
        format!("this computed name could be '{name}'")
    } else if reference.name == old && reference.span.is_none() {
        format!("'{old}' is in a file that is encrypted, or whose text can't be edited")
    } else {
        return Ok(());
    };
    Err(refusal(message).at(reference.origin))
}

fn check_gap(gap: &Gap, old: &str, new: &str) -> Result<()> {
    for name in [old, new] {
        let (message, origin) = match gap {
            Gap::Locked(file) => {
                (format!("this encrypted file could hide a use of '{name}'"), file.line(0))
            }
            Gap::Unread(start, text) if let Some(at) = whole_words(text, name).next() => (
                format!("'{name}' stands in text that can't be read for its variables"),
                place_in(text, at, *start),
            ),
            Gap::Local(file, local) if local == name => (
                format!("this template sets a '{name}' of its own, which others may read"),
                file.line(0),
            ),
            Gap::Unread(..) | Gap::Local(..) => continue,
        };
        return Err(refusal(message).at(origin));
    }
    Ok(())
}

/// The files that only a computed `vars_files` or `include_vars` could name.
fn check_possible_variables(index: &Index, old: &str, snapshot: &Snapshot) -> Result<()> {
    for file in &index.possible_variables {
        let found = read_file(file, &Content::Variables(Holder::Variables), snapshot);
        let is_known = |it: &Reference| {
            index.references.iter().any(|known| known.origin == it.origin && known.name == old)
        };
        if let Some(hidden) = found.references.iter().find(|it| it.name == old && !is_known(it)) {
            let message = format!("a computed file name could lead to this '{old}'");
            return Err(refusal(message).at(hidden.origin));
        }
    }
    Ok(())
}

/// Once a template has all of a host's variables in hand, any key or attribute could be one.
fn check_whole_hosts(index: &Index, old: &str, loader: &Loader) -> Result<()> {
    let Some(whole) = index.references.iter().find(|found| found.is_of_every_name) else {
        return Ok(());
    };
    let known: HashSet<_> = (index.references.iter())
        .filter(|found| found.name == old)
        .filter_map(|found| Some((found.origin, found.origin.column()?)))
        .collect();
    let readers = index.references.iter().filter(|found| !found.is_definition);
    for source in readers.map(|found| found.origin.source()).collect::<IndexSet<_>>() {
        let Some(Ok(text)) = source.name().map(|file| loader.read_text(file)) else { continue };
        for at in whole_words(&text.data, old) {
            let place = place_in(&text.data, at, source.line(1));
            let is_known = place.column().is_some_and(|column| known.contains(&(place, column)));
            if !is_known && text.data[..at].ends_with(['.', '\'', '"']) {
                let message = format!(
                    "this '{old}' could be the variable, since {} takes all of a host's",
                    whole.origin
                );
                return Err(refusal(message).at(place));
            }
        }
    }
    Ok(())
}

/// The first place of the word in each file of data that has no reference at all.
fn in_data_files(index: &Index, word: &str, loader: &Loader) -> Vec<Origin> {
    let is_data = |file: &Path| {
        let extension = file.extension().map(|extension| extension.to_string_lossy());
        matches!(extension.as_deref(), None | Some("yml" | "yaml" | "json" | "ini" | "toml"))
    };
    let understood: HashSet<_> = index.references.iter().map(|it| it.origin.source()).collect();
    let mut places = Vec::new();
    for file in index.files.iter().filter(|file| is_data(file)) {
        let source = Source::named(file);
        if !understood.contains(&source)
            && let Ok(text) = loader.read_text(file)
            && let Some(at) = whole_words(&text.data, word).next()
        {
            places.push(place_in(&text.data, at, source.line(1)));
        }
    }
    places
}

/// The place of the byte `at` in a text that starts at `start`.
fn place_in(text: &str, at: usize, start: Origin) -> Origin {
    let line = start.line().unwrap_or(1) + text[..at].matches('\n').count();
    let before = text[..at].rsplit('\n').next().unwrap_or_default();
    start.source().position(line, before.chars().count() + 1)
}
