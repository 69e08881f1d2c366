//! Renames a variable in every file, or refuses.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;
use kkvars::inspect::{self, Reference};
use kkvars::value::Origin;
use serde_json::{Map as JsonMap, Value as Json, json};

use super::client::{self, Level};
use super::revision::Revision;
use super::symbol::{Cursor, Symbol};
use super::text::Text;
use super::workspace::Document;
use crate::cli::human::some_of;

/// The names to replace in each file, by where they start.
type Edits = BTreeMap<PathBuf, BTreeMap<usize, Range<usize>>>;

pub fn prepare(cursor: &Cursor) -> anyhow::Result<Json> {
    Ok(json!(cursor.text.extent(&variable_at(cursor)?.bytes)))
}

fn variable_at<'c>(cursor: &'c Cursor) -> anyhow::Result<Symbol<'c>> {
    match cursor.symbol() {
        Some(symbol) if symbol.path.steps().is_empty() => Ok(symbol),
        Some(symbol) => bail!("{} is a key, and only a whole variable can be renamed", symbol.path),
        None => bail!("there is no variable here"),
    }
}

pub fn answer(cursor: &Cursor, new: &str) -> anyhow::Result<Json> {
    let (revision, old) = (cursor.revision, variable_at(cursor)?.reference.name.as_str());
    if old == new {
        return Ok(json!({"changes": {}}));
    }
    if let Some(fault) = revision.omissions.first() {
        return Err(fault.clone().context(format!("a use of '{old}' could hide here")).into());
    }
    let mut snapshots = Vec::new();
    for target in revision.covering_targets() {
        snapshots.push(revision.project(target)?.snapshot());
    }
    let renaming = inspect::rename(&Vec::from_iter(snapshots.iter().map(Arc::as_ref)), old, new)?;
    let edits = edits_for(revision, &renaming.places)?;
    verify(revision, &edits, old, new)?;

    if !renaming.elsewhere.is_empty() {
        let places = some_of(&renaming.elsewhere, false, Origin::to_string);
        let message = format!("'{old}' stays in files that no play or inventory names: {places}");
        client::show(Level::Warning, &message);
    }
    let mut changes = JsonMap::new();
    for (file, names) in &edits {
        let text = revision.text(file);
        let edit = |bytes| json!({"range": text.extent(bytes), "newText": new});
        changes.insert(revision.uri(file), names.values().map(edit).collect());
    }
    Ok(json!({"changes": changes}))
}

fn edits_for(revision: &Revision, places: &[Reference]) -> anyhow::Result<Edits> {
    let mut edits = Edits::new();
    for Reference { name, origin, span, .. } in places {
        let (Some(file), Some(span)) = (revision.file_of(*origin), span.clone()) else {
            bail!("{origin}: '{name}' is set outside the project's files");
        };
        if !file.starts_with(&revision.base.folder.real) {
            bail!("{origin}: '{name}' is in a file outside the editor's folder");
        }
        if revision.text(&file).content.get(span.clone()) != Some(name) {
            bail!("{origin}: '{name}' isn't written out here");
        }
        edits.entry(file).or_default().insert(span.start, span);
    }
    Ok(edits)
}

/// Reads the project as the edits leave it. Each line must name the same variables as before, which
/// it doesn't if, say, a template's own loop takes the new name.
fn verify(revision: &Revision, edits: &Edits, old: &str, new: &str) -> anyhow::Result<()> {
    let mut documents = revision.documents.clone();
    for (file, names) in edits {
        let mut content = revision.text(file).content.clone();
        for bytes in names.values().rev() {
            content.replace_range(bytes.clone(), new);
        }
        let text = Arc::new(Text::new(content));
        documents.insert(file.clone(), Arc::new(Document { text, ..Document::default() }));
    }
    let renamed = revision.next(&documents, Vec::new())?;
    let mut balance: BTreeMap<_, isize> = BTreeMap::new();
    for found in revision.references() {
        let name = if found.name == old { new } else { &found.name };
        *balance.entry((found.origin, name, found.is_definition)).or_default() += 1;
    }
    for found in renamed.references() {
        *balance.entry((found.origin, &found.name, found.is_definition)).or_default() -= 1;
    }
    match balance.into_iter().find(|(_, difference)| *difference != 0) {
        Some(((origin, ..), _)) => bail!("{origin}: '{new}' would mean something else here"),
        None => Ok(()),
    }
}
