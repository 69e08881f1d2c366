//! The queries on revisions and entries. Each takes many hosts, since a statement may cost a round
//! trip over the network.

use std::collections::BTreeSet;

use chrono::{SecondsFormat, Utc};
use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::backend::Cell::{self, Null, Number, Text};
use super::backend::{Backend, Parameters, damaged, failure, wrong_type};
use super::catalog::{Catalog, Partition, SHARED_ID, Schema, id_among};
use super::entry::{Entry, FOREVER, Part, Update};
use super::version_1::Commands;
use super::{Write, patch};
use crate::error::Result;

pub(super) const HOSTS_PER_QUERY: usize = 500;

/// Well within both databases' limits on parameters and on the size of a statement.
const ROWS_PER_WRITE: usize = 500;
const BYTES_PER_WRITE: usize = 16 << 20;

const ENTRY_COLUMNS: &str = "host, layer, name, since, until, position, value, checksum";

pub(super) struct Tables {
    pub backend: Box<dyn Backend>,
}

/// A host that has no entries may be left out.
pub(super) type EntriesByHost = HashMap<String, Vec<Entry>>;

/// Entries, with what the same statement saw of the state as a whole.
#[derive(Default)]
pub(super) struct Selection {
    pub entries: EntriesByHost,
    version: i64,
    oldest_revision: i64,
}

pub(super) struct LogRow {
    pub number: i64,
    pub time: String,
    pub user: String,
    pub command: String,
    pub inventory: i64,
}

impl Tables {
    /// The hosts' entries at a revision, whole and in order.
    pub fn entries(
        &mut self,
        partition: &Partition,
        hosts: &[&str],
        revision: i64,
    ) -> Result<EntriesByHost> {
        if revision == 0 {
            return Ok(EntriesByHost::default());
        }
        let mut selection = self.entries_ending_after(partition, hosts, revision)?;
        if revision < selection.oldest_revision {
            return Err(failure(format!("revision {revision} was pruned while it was being read")));
        }
        for (host, entries) in &mut selection.entries {
            *entries = patch::entries_at(std::mem::take(entries), revision)
                .map_err(|error| error.for_host(host))?;
        }
        Ok(selection.entries)
    }

    /// The hosts' entries as they are stored, in no order, without those that ended by `revision`.
    pub fn entries_ending_after(
        &mut self,
        partition: &Partition,
        hosts: &[&str],
        revision: i64,
    ) -> Result<Selection> {
        let commands = match &partition.schema {
            Schema::Absent => return Ok(Selection::default()),
            Schema::Current => return self.select_entries(Some(partition.id), hosts, revision),
            Schema::Version1(commands) => commands,
        };
        let mut selection = self.select_entries(None, hosts, 0)?;
        if selection.version != 1 {
            // A writer has upgraded the state since this reader opened it.
            let upgraded = self.catalog(|_| Commands::default())?.partition(&partition.name);
            if upgraded.is_new() && !partition.is_new() {
                return Err(failure("the state was upgraded while it was being read"));
            }
            return self.select_entries(Some(upgraded.id), hosts, revision);
        }
        for entries in selection.entries.values_mut() {
            *entries = commands.entries_of(partition.id, std::mem::take(entries));
            entries.retain(|entry| entry.until > revision);
        }
        Ok(selection)
    }

    /// One statement, so that no prune or upgrade can slip between a check and the read.
    pub fn select_entries(
        &mut self,
        inventory: Option<i64>,
        hosts: &[&str],
        ending_after: i64,
    ) -> Result<Selection> {
        let mut parameters = Parameters::default();
        let mut sql = format!(
            "SELECT version, oldest, {ENTRY_COLUMNS} FROM (
                SELECT version, (SELECT MIN(revision) FROM kkvars_revisions) AS oldest
                FROM kkvars_schema LIMIT 1) AS whole
            LEFT JOIN kkvars_entries ON host IN {} AND until > {}",
            parameters.add_list(hosts.iter().copied()),
            parameters.add(ending_after),
        );
        if let Some(id) = inventory {
            sql += &format!(" AND inventory = {}", parameters.add(id));
        }
        let mut selection = Selection::default();
        for row in self.backend.query(&sql, &parameters.0)? {
            let Ok([Number(version), Number(oldest), columns @ ..]) = <[Cell; 10]>::try_from(row)
            else {
                return Err(wrong_type());
            };
            selection.version = version;
            selection.oldest_revision = oldest;
            if !matches!(columns[0], Null) {
                let (host, entry) = read_entry(columns)?;
                selection.entries.entry(host).or_default().push(entry);
            }
        }
        Ok(selection)
    }

    /// Each revision after `revision` with each host that it changed, in any inventory.
    pub fn changed_after(&mut self, revision: i64) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT since, host FROM kkvars_entries WHERE since > $1
            UNION SELECT until, host FROM kkvars_entries WHERE until > $1 AND until < $2";
        let mut changes = Vec::new();
        for row in self.backend.query(sql, &[revision.into(), FOREVER.into()])? {
            let Ok([Number(revision), Text(host)]) = <[Cell; 2]>::try_from(row) else {
                return Err(wrong_type());
            };
            changes.push((revision, host));
        }
        Ok(changes)
    }

    /// The revisions up to `last`, newest first.
    pub fn log(&mut self, last: i64) -> Result<Vec<LogRow>> {
        let sql = "SELECT * FROM kkvars_revisions WHERE revision <= $1 ORDER BY revision DESC";
        let mut log = Vec::new();
        for mut row in self.backend.query(sql, &[last.into()])? {
            // Version 1 lacks the last column.
            row.resize(5, SHARED_ID.into());
            let Ok([Number(number), Text(time), Text(user), Text(command), Number(inventory)]) =
                <[Cell; 5]>::try_from(row)
            else {
                return Err(wrong_type());
            };
            log.push(LogRow { number, time, user, command, inventory });
        }
        Ok(log)
    }

    /// Returns the partition as it is afterwards.
    pub fn add_revision(
        &mut self,
        catalog: &Catalog,
        partition: &Partition,
        write: &Write,
        updates: &[Update],
    ) -> Result<Partition> {
        if matches!(catalog.schema, Schema::Absent) {
            self.create()?;
        }
        let id = if partition.is_new() {
            self.add_inventory(catalog, &partition.name)?
        } else {
            partition.id
        };
        let revision = partition.latest() + 1;
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
        let (user, command) = (write.user.clone(), write.command.clone());
        let row = [Number(revision), Text(time), Text(user), Text(command), Number(id)];
        self.backend.execute("INSERT INTO kkvars_revisions VALUES ($1, $2, $3, $4, $5)", &row)?;
        self.store_updates(id, revision, updates)?;
        Ok(Partition {
            name: partition.name.clone(),
            id,
            schema: Schema::Current,
            revisions: *partition.revisions.start()..=revision,
        })
    }

    /// Gives an inventory its id and its copy of the shared layers, with their history.
    fn add_inventory(&mut self, catalog: &Catalog, name: &str) -> Result<i64> {
        let mut inventories = catalog.inventories.clone();
        inventories.push(name.to_owned());
        self.set_inventories(&inventories)?;
        let id = id_among(&inventories, name);
        let sql = format!(
            "INSERT INTO kkvars_entries ({ENTRY_COLUMNS}, inventory)
            SELECT {ENTRY_COLUMNS}, $1 FROM kkvars_entries WHERE inventory = $2"
        );
        self.backend.execute(&sql, &[id.into(), SHARED_ID.into()])?;
        Ok(id)
    }

    fn store_updates(&mut self, inventory: i64, revision: i64, updates: &[Update]) -> Result<()> {
        let mut rows = Vec::new();
        let mut removed = Vec::new();
        for Update { host, old, new } in updates {
            let host = host.as_str();
            match (old, new) {
                (Some(old), Some(new)) => {
                    let value = patch::or_whole(&old.value, &new.value)?;
                    rows.push((host, Entry { until: revision, value, ..old.clone() }));
                }
                (Some(old), None) => removed.push((host, old)),
                (None, _) => {}
            }
            if let Some(new) = new {
                rows.push((host, Entry { since: revision, until: FOREVER, ..new.clone() }));
            }
        }
        for removed in removed.chunks(ROWS_PER_WRITE) {
            self.end_entries(inventory, revision, removed)?;
        }
        self.put_entries(inventory, &rows)
    }

    fn end_entries(&mut self, inventory: i64, until: i64, rows: &[(&str, &Entry)]) -> Result<()> {
        let mut parameters = Parameters::default();
        let mut hosts = BTreeSet::new();
        let mut keys = Vec::new();
        for &(host, entry) in rows {
            hosts.insert(host);
            keys.push(parameters.add_list([host, entry.part.name(), &entry.name]));
        }
        // The hosts are listed apart too, so that both databases use the table's key.
        let sql = format!(
            "UPDATE kkvars_entries SET until = {}
            WHERE inventory = {} AND host IN {} AND until = {}
            AND (host, layer, name) IN (VALUES {})",
            parameters.add(until),
            parameters.add(inventory),
            parameters.add_list(hosts),
            parameters.add(FOREVER),
            keys.join(", "),
        );
        self.backend.execute(&sql, &parameters.0)
    }

    /// Adds entries. A current one replaces the variable's current one.
    pub fn put_entries(&mut self, inventory: i64, rows: &[(&str, Entry)]) -> Result<()> {
        let mut rows = rows.iter().peekable();
        while rows.peek().is_some() {
            let mut parameters = Parameters::default();
            let mut values = Vec::new();
            let mut bytes = 0;
            while values.len() < ROWS_PER_WRITE
                && bytes < BYTES_PER_WRITE
                && let Some((host, entry)) = rows.next()
            {
                bytes += entry.value.len();
                values.push(parameters.add_list(entry_cells(inventory, host, entry)));
            }
            let sql = format!(
                "INSERT INTO kkvars_entries ({ENTRY_COLUMNS}, inventory) VALUES {}
                ON CONFLICT (inventory, host, until, layer, name) DO UPDATE
                SET since = excluded.since, position = excluded.position, value = excluded.value,
                    checksum = excluded.checksum",
                values.join(", ")
            );
            self.backend.execute(&sql, &parameters.0)?;
        }
        Ok(())
    }

    /// Changes nothing, but needs the privileges that a write does.
    pub fn check_entries_writable(&mut self) -> Result<()> {
        for sql in [
            "INSERT INTO kkvars_entries SELECT * FROM kkvars_entries WHERE 0 = 1",
            "UPDATE kkvars_entries SET until = until WHERE 0 = 1",
        ] {
            self.backend.execute(sql, &[])?;
        }
        Ok(())
    }

    /// Drops the revisions before `first`, and the entries that only they had.
    pub fn prune(&mut self, first: i64) -> Result<()> {
        self.backend
            .execute("DELETE FROM kkvars_revisions WHERE revision < $1", &[first.into()])?;
        self.backend.execute("DELETE FROM kkvars_entries WHERE until <= $1", &[first.into()])
    }
}

fn entry_cells(inventory: i64, host: &str, entry: &Entry) -> [Cell; 9] {
    [
        host.into(),
        entry.part.name().into(),
        entry.name.as_str().into(),
        entry.since.into(),
        entry.until.into(),
        entry.position.into(),
        entry.value.as_str().into(),
        checksum(host, entry).into(),
        inventory.into(),
    ]
}

fn read_entry(columns: [Cell; 8]) -> Result<(String, Entry)> {
    let [
        Text(host),
        Text(layer),
        Text(name),
        Number(since),
        Number(until),
        Number(position),
        Text(value),
        Number(sum),
    ] = columns
    else {
        return Err(wrong_type());
    };
    if let Some(part) = Part::named(&layer) {
        let entry = Entry { part, name, since, until, position, value };
        if checksum(&host, &entry) == sum {
            return Ok((host, entry));
        }
    }
    Err(damaged(format!("an entry of revision {since} fails its checksum")).for_host(&host))
}

/// Neither database notices a changed byte inside a value by default.
fn checksum(host: &str, entry: &Entry) -> i64 {
    let Entry { part, name, since, position, value, .. } = entry;
    let head = format!("{host}\n{}\n{name}\n{since}\n{position}\n", part.name());
    let digest = Sha256::new().chain_update(head).chain_update(value).finalize();
    let mut first_bytes = [0; 8];
    first_bytes.copy_from_slice(&digest[..8]);
    i64::from_be_bytes(first_bytes)
}
