//! The schema, and every query.
//!
//! An entry is one variable of one layer of one host, from revision `since` up to but not including `until`. So a
//! write adds only what changed, and the primary key leads straight to a host's current entries.

use std::ops::RangeInclusive;

use chrono::{SecondsFormat, Utc};
use sha2::{Digest, Sha256};

use super::backend::{Backend, Cell, Row, damaged, failure};
use super::entry::{Entry, Part, Update};
use super::history::Revision;
use crate::error::{Error, Result};

const VERSION: i64 = 1;

/// The `until` of an entry that is still current.
pub(super) const FOREVER: i64 = i64::MAX;

const TABLES: [&str; 3] = ["kkvars_schema", "kkvars_revisions", "kkvars_entries"];

const CREATE: [&str; 3] = [
    "CREATE TABLE kkvars_schema (version BIGINT NOT NULL)",
    "CREATE TABLE kkvars_revisions (
        revision BIGINT PRIMARY KEY, time TEXT NOT NULL, author TEXT NOT NULL, command TEXT NOT NULL)",
    "CREATE TABLE kkvars_entries (
        host TEXT NOT NULL, layer TEXT NOT NULL, name TEXT NOT NULL, since BIGINT NOT NULL, until BIGINT NOT NULL,
        position BIGINT NOT NULL, value TEXT NOT NULL, checksum BIGINT NOT NULL,
        PRIMARY KEY (host, until, layer, name))",
];

const ENTRY_COLUMNS: &str = "layer, name, since, until, position, value, checksum";

/// Few enough that an `INSERT` stays within both databases' limits on parameters.
const ROWS_PER_INSERT: usize = 100;

pub(super) struct Tables {
    pub backend: Box<dyn Backend>,
}

impl Tables {
    /// The revisions that can be read, or `None` if nothing was ever written. Refuses a newer or damaged schema.
    /// Revision 0 is the empty state, until it is pruned.
    pub fn revisions(&mut self) -> Result<Option<RangeInclusive<i64>>> {
        let tables = if self.backend.exists()? { self.backend.tables()? } else { Vec::new() };
        let has = |table: &str| tables.iter().any(|name| name == table);
        if tables.is_empty() {
            return Ok(None);
        } else if !TABLES.into_iter().any(has) {
            return Err(
                failure("this database is not a kkvars state").with_hint("it was left untouched")
            );
        }
        match self.backend.query("SELECT version FROM kkvars_schema", &[])?.concat().as_slice() {
            [Cell::Number(VERSION)] => {}
            [Cell::Number(version)] if *version > VERSION => {
                let message = format!(
                    "a newer kkvars wrote this state: its schema is version {version}, not {VERSION}"
                );
                return Err(failure(message).with_hint("it was left untouched; upgrade kkvars"));
            }
            _ => return Err(damaged("it has no valid schema version")),
        }
        if let Some(missing) = TABLES.into_iter().find(|table| !has(table)) {
            return Err(damaged(format!("the table {missing} is missing")));
        }
        let sql = "SELECT (SELECT MIN(revision) FROM kkvars_revisions), (SELECT MAX(revision) FROM kkvars_revisions)";
        match *self.backend.query(sql, &[])?.concat().as_slice() {
            [Cell::Number(first @ 1..), Cell::Number(last)]
                if first <= last && last < FOREVER - 1 =>
            {
                Ok(Some(if first == 1 { 0 } else { first }..=last))
            }
            _ => Err(damaged("it has no valid revisions")),
        }
    }

    pub fn create(&mut self) -> Result<()> {
        CREATE.into_iter().try_for_each(|sql| self.backend.query(sql, &[]).map(drop))?;
        self.backend.query("INSERT INTO kkvars_schema VALUES ($1)", &[VERSION.into()]).map(drop)
    }

    /// A host's entries at a revision, in order.
    pub fn entries(&mut self, host: &str, revision: i64) -> Result<Vec<Entry>> {
        if revision == 0 {
            return Ok(Vec::new());
        }
        // One statement, so that a prune can't slip between the check for the revision and the read.
        let sql = format!(
            "SELECT {ENTRY_COLUMNS} FROM kkvars_revisions
             LEFT JOIN kkvars_entries ON host = $1 AND until > $2 AND since <= $2 WHERE revision = $2"
        );
        let rows = self.backend.query(&sql, &[host.into(), revision.into()])?;
        match rows.first().and_then(|row| row.first()) {
            None => Err(failure(format!("revision {revision} was pruned while it was being read"))),
            Some(Cell::Null) => Ok(Vec::new()),
            Some(_) => read_entries(host, rows),
        }
    }

    /// Every entry that a host has had.
    pub fn all_entries(&mut self, host: &str) -> Result<Vec<Entry>> {
        let sql = format!("SELECT {ENTRY_COLUMNS} FROM kkvars_entries WHERE host = $1");
        read_entries(host, self.backend.query(&sql, &[host.into()])?)
    }

    /// Each revision after `revision` with each host that it changed.
    pub fn changed_after(&mut self, revision: i64) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT since, host FROM kkvars_entries WHERE since > $1
            UNION SELECT until, host FROM kkvars_entries WHERE until > $1 AND until < $2";
        let read = |row: Row| match <[Cell; 2]>::try_from(row) {
            Ok([Cell::Number(revision), Cell::Text(host)]) => Ok((revision, host)),
            _ => Err(wrong_type()),
        };
        self.backend.query(sql, &[revision.into(), FOREVER.into()])?.into_iter().map(read).collect()
    }

    /// The revisions up to `last`, newest first, without their hosts and edits.
    pub fn log(&mut self, last: i64) -> Result<Vec<Revision>> {
        let sql = "SELECT revision, time, author, command FROM kkvars_revisions WHERE revision <= $1 ORDER BY 1 DESC";
        let read = |row: Row| match <[Cell; 4]>::try_from(row) {
            Ok([Cell::Number(number), Cell::Text(time), Cell::Text(user), Cell::Text(command)]) => {
                Ok(Revision {
                    number: number.unsigned_abs(),
                    time,
                    user,
                    command,
                    hosts: Vec::new(),
                    edits: Vec::new(),
                })
            }
            _ => Err(wrong_type()),
        };
        self.backend.query(sql, &[last.into()])?.into_iter().map(read).collect()
    }

    pub fn add_revision(
        &mut self,
        revision: i64,
        user: &str,
        command: &str,
        updates: &[Update],
    ) -> Result<()> {
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
        let row = [revision.into(), time.as_str().into(), user.into(), command.into()];
        self.backend.query("INSERT INTO kkvars_revisions VALUES ($1, $2, $3, $4)", &row)?;
        for (host, old) in
            updates.iter().filter_map(|update| Some((update.host.as_str(), update.old.as_ref()?)))
        {
            let sql = "UPDATE kkvars_entries SET until = $1 WHERE host = $2 AND until = $3 AND layer = $4 AND name = $5";
            let row = [
                revision.into(),
                host.into(),
                FOREVER.into(),
                old.part.name().into(),
                old.name.as_str().into(),
            ];
            self.backend.query(sql, &row)?;
        }
        let added: Vec<_> = updates
            .iter()
            .filter_map(|update| Some((update.host.as_str(), update.new.as_ref()?)))
            .collect();
        for chunk in added.chunks(ROWS_PER_INSERT) {
            let (mut rows, mut cells) = (Vec::new(), Vec::<Cell>::new());
            for &(host, entry) in chunk {
                let first = cells.len();
                cells.extend([host, entry.part.name(), &entry.name].map(Cell::from));
                cells.extend([revision, FOREVER, entry.position].map(Cell::from));
                cells.extend([entry.value.as_str().into(), checksum(host, entry, revision).into()]);
                let slots: Vec<_> =
                    (first + 1..=cells.len()).map(|slot| format!("${slot}")).collect();
                rows.push(format!("({})", slots.join(", ")));
            }
            let sql = format!(
                "INSERT INTO kkvars_entries (host, {ENTRY_COLUMNS}) VALUES {}",
                rows.join(", ")
            );
            self.backend.query(&sql, &cells)?;
        }
        Ok(())
    }

    /// Drops the revisions before `first`, and the entries that only they had.
    pub fn prune(&mut self, first: i64) -> Result<()> {
        self.backend.query("DELETE FROM kkvars_revisions WHERE revision < $1", &[first.into()])?;
        self.backend
            .query("DELETE FROM kkvars_entries WHERE until <= $1", &[first.into()])
            .map(drop)
    }
}

fn read_entries(host: &str, rows: Vec<Row>) -> Result<Vec<Entry>> {
    use Cell::{Number, Text};
    let mut entries = Vec::with_capacity(rows.len());
    for row in rows {
        let Ok(
            [
                Text(layer),
                Text(name),
                Number(since),
                Number(until),
                Number(position),
                Text(value),
                Number(sum),
            ],
        ) = <[Cell; 7]>::try_from(row)
        else {
            return Err(wrong_type());
        };
        let entry =
            Part::named(&layer).map(|part| Entry { part, name, since, until, position, value });
        let sound = entry.filter(|entry| checksum(host, entry, since) == sum);
        entries.push(sound.ok_or_else(|| {
            damaged(format!("an entry of revision {since} fails its checksum")).for_host(host)
        })?);
    }
    entries.sort_by_key(|entry| (entry.part, entry.position));
    Ok(entries)
}

/// Neither database notices a changed byte inside a value by default.
fn checksum(host: &str, entry: &Entry, since: i64) -> i64 {
    let head =
        format!("{host}\n{}\n{}\n{since}\n{}\n", entry.part.name(), entry.name, entry.position);
    let digest = Sha256::new().chain_update(head).chain_update(&entry.value).finalize();
    digest.first_chunk().map_or(0, |bytes| i64::from_be_bytes(*bytes))
}

fn wrong_type() -> Error {
    damaged("a column holds the wrong type")
}
