//! Definitions, references and the project's symbols.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;
use kkvars::inspect::{Reference, Role};
use kkvars::value::{Origin, Step};
use serde_json::{Value as Json, json};

use super::revision::Revision;
use super::symbol::{Cursor, Symbol, steps_after};

/// The protocol's `SymbolKind.Variable`.
const VARIABLE: u8 = 13;
const MOST_SYMBOLS: usize = 1000;

pub fn definitions(cursor: &Cursor) -> anyhow::Result<Json> {
    let Some(symbol) = cursor.symbol() else { return Ok(Json::Null) };
    Ok(definitions_of(cursor, &symbol).into())
}

/// Those that win here, for the most hosts first; then those that lose here; then all others.
fn definitions_of(cursor: &Cursor, symbol: &Symbol) -> Vec<Json> {
    let (revision, name) = (cursor.revision, &symbol.reference.name);
    let values = cursor.read(symbol).map(|reading| reading.values).unwrap_or_default();
    let candidates = || values.iter().flat_map(|found| &found.definitions);
    let wins = |origin: &Origin| {
        candidates().filter(|it| it.role == Role::Wins && it.origin == *origin).count()
    };
    let mut in_scope: IndexSet<Origin> = candidates().map(|candidate| candidate.origin).collect();
    in_scope.sort_by_cached_key(|origin| std::cmp::Reverse(wins(origin)));

    let written: Vec<_> =
        revision.references().iter().filter(|it| it.is_definition && it.name == *name).collect();
    let mut locations = IndexSet::new();
    for origin in in_scope {
        let is_there = |it: &&&Reference| {
            it.origin.line() == origin.line()
                && revision.file_of(it.origin) == revision.file_of(origin)
        };
        locations.extend(match (symbol.path.steps().last(), written.iter().find(is_there)) {
            (None, Some(reference)) => location_of(revision, reference),
            (Some(Step::Key(key)), _) => location_at(revision, origin, key),
            _ => location_at(revision, origin, name),
        });
    }
    if symbol.path.steps().is_empty() || locations.is_empty() {
        locations.extend(written.iter().filter_map(|reference| location_of(revision, reference)));
    }
    locations.into_iter().collect()
}

/// On a key, only the uses that name that key.
pub fn references(cursor: &Cursor, with_definitions: bool) -> anyhow::Result<Json> {
    let Some(symbol) = cursor.symbol() else { return Ok(Json::Null) };
    let (revision, name) = (cursor.revision, symbol.reference.name.as_str());
    let mut locations = Vec::new();
    if with_definitions {
        locations = definitions_of(cursor, &symbol);
    }
    for used in revision.references().iter().filter(|found| !found.is_definition) {
        if used.may_name(name) && names_steps(revision, used, symbol.path.steps()) {
            locations.extend(location_of(revision, used));
        }
    }
    Ok(locations.into())
}

fn names_steps(revision: &Revision, used: &Reference, wanted: &[Step]) -> bool {
    if wanted.is_empty() {
        return true;
    }
    let (Some(file), Some(name)) = (revision.file_of(used.origin), used.span.clone()) else {
        return false;
    };
    let written = steps_after(&revision.text(&file).content, name);
    written.iter().map(|(step, _)| step).take(wanted.len()).eq(wanted)
}

/// The definitions whose names have the query's letters in order, the closest first.
pub fn symbols(revisions: &[Arc<Revision>], query: &str) -> Json {
    let query = query.to_lowercase();
    let mut found = Vec::new();
    for revision in revisions {
        for reference in revision.references().iter().filter(|found| found.is_definition) {
            let name = reference.name.to_lowercase();
            let mut letters = name.chars();
            if !name.contains('*') && query.chars().all(|wanted| letters.any(|it| it == wanted)) {
                found.push(((!name.contains(&query), name.len()), revision, reference));
            }
        }
    }
    found.sort_by_key(|(distance, ..)| *distance);
    let mut symbols = Vec::new();
    // One project may lie inside another.
    let mut seen = HashSet::new();
    for (_, revision, reference) in found.into_iter().take(MOST_SYMBOLS) {
        if let Some(location) = location_of(revision, reference)
            && seen.insert(location.clone())
        {
            symbols.push(json!({
                "name": reference.name,
                "kind": VARIABLE,
                "location": location,
                "containerName": reference.holder.name(),
            }));
        }
    }
    symbols.into()
}

fn location_of(revision: &Revision, reference: &Reference) -> Option<Json> {
    let file = revision.file_of(reference.origin)?;
    // The lines of an encrypted file are not those that the editor shows.
    let range = revision.text(&file).extent(&reference.span.clone().unwrap_or_default());
    Some(json!({"uri": revision.uri(&file), "range": range}))
}

fn location_at(revision: &Revision, origin: Origin, word: &str) -> Option<Json> {
    let file = revision.file_of(origin).filter(|file| revision.loader.is_file(file))?;
    let text = revision.text(&file);
    Some(
        json!({"uri": revision.uri(&file), "range": text.extent(&text.bytes_at(origin, Some(word)))}),
    )
}
