//! The tables: checking them, creating them, and bringing older ones up to date.

use std::sync::Arc;

use super::backend::{Cell, Parameters, damaged, failure, wrong_type};
use super::catalog::{Catalog, SHARED_ID, Schema};
use super::entry::FOREVER;
use super::tables::{HOSTS_PER_QUERY, LogRow, Tables};
use super::version_1::Commands;
use crate::error::Result;

pub(super) const VERSION: i64 = 2;

const TABLES: [&str; 3] = ["kkvars_schema", "kkvars_revisions", "kkvars_entries"];

const CREATE_SCHEMA: &str =
    "CREATE TABLE kkvars_schema (version BIGINT NOT NULL, inventories TEXT NOT NULL)";

const CREATE_REVISIONS: &str = "CREATE TABLE kkvars_revisions (
    revision BIGINT PRIMARY KEY, time TEXT NOT NULL, author TEXT NOT NULL, command TEXT NOT NULL,
    inventory BIGINT NOT NULL)";

/// The key leads straight to a host's current entries, however long its history is.
pub(super) const CREATE_ENTRIES: &str = "CREATE TABLE kkvars_entries (
    host TEXT NOT NULL, layer TEXT NOT NULL, name TEXT NOT NULL,
    since BIGINT NOT NULL, until BIGINT NOT NULL, position BIGINT NOT NULL,
    value TEXT NOT NULL, checksum BIGINT NOT NULL, inventory BIGINT NOT NULL,
    PRIMARY KEY (inventory, host, until, layer, name))";

impl Tables {
    /// Refuses a newer or damaged schema. `read_commands` is called only for version 1.
    pub fn catalog(
        &mut self,
        read_commands: impl FnOnce(&[LogRow]) -> Commands,
    ) -> Result<Catalog> {
        if !self.backend.exists()? {
            return Ok(Catalog::EMPTY);
        }
        let tables = self.backend.tables()?;
        if tables.is_empty() {
            return Ok(Catalog::EMPTY);
        }
        let missing: Vec<&str> =
            TABLES.into_iter().filter(|table| !tables.iter().any(|name| name == table)).collect();
        if missing.len() == TABLES.len() {
            let foreign = failure("this database is not a kkvars state");
            return Err(foreign.with_hint("it was left untouched"));
        }
        if let Some(table) = missing.first() {
            // A newer schema may have other tables.
            let version = self.backend.query("SELECT version FROM kkvars_schema", &[])?.concat();
            refuse_newer(&version)?;
            return Err(damaged(format!("the table {table} is missing")));
        }

        // One statement, so that the inventories are those of the latest revision.
        let sql = "SELECT *,
            (SELECT MIN(revision) FROM kkvars_revisions),
            (SELECT MAX(revision) FROM kkvars_revisions)
            FROM kkvars_schema";
        let row = self.backend.query(sql, &[])?.concat();
        refuse_newer(&row)?;
        let revisions = match *row.as_slice() {
            [.., Cell::Number(1), Cell::Number(last @ 1..)] if last < FOREVER - 1 => 0..=last,
            [.., Cell::Number(first @ 2..), Cell::Number(last)] if last < FOREVER - 1 => {
                first..=last
            }
            _ => return Err(damaged("it has no valid revisions")),
        };
        match row.as_slice() {
            [Cell::Number(VERSION), Cell::Text(inventories), _, _] => {
                let inventories = serde_json::from_str(inventories).map_err(damaged)?;
                Ok(Catalog { schema: Schema::Current, revisions, inventories })
            }
            [Cell::Number(1), _, _] => {
                let commands = read_commands(&self.log(*revisions.end())?);
                let inventories = commands.inventories.clone();
                Ok(Catalog { schema: Schema::Version1(Arc::new(commands)), revisions, inventories })
            }
            _ => Err(damaged("it has no valid schema version")),
        }
    }

    pub fn create(&mut self) -> Result<()> {
        for sql in [CREATE_SCHEMA, CREATE_REVISIONS, CREATE_ENTRIES] {
            self.backend.execute(sql, &[])?;
        }
        self.backend.execute("INSERT INTO kkvars_schema VALUES ($1, '[]')", &[VERSION.into()])
    }

    pub fn set_inventories(&mut self, names: &[String]) -> Result<()> {
        let names = Cell::Text(serde_json::Value::from(names).to_string());
        self.backend.execute("UPDATE kkvars_schema SET inventories = $1", &[names])
    }

    /// From version 1. It alters the tables in place, so that PostgreSQL's grants on them stay.
    pub fn upgrade(&mut self, commands: &Commands) -> Result<()> {
        self.add_inventory_columns().map_err(|error| {
            error
                .context("the state can't be upgraded from version 1")
                .with_hint("it was left untouched; the first write must come from its owner")
        })?;
        self.set_inventories(&commands.inventories)?;
        for id in commands.inventory_ids() {
            for revisions in commands.revisions_of(id).chunks(HOSTS_PER_QUERY) {
                let mut parameters = Parameters::default();
                let sql = format!(
                    "UPDATE kkvars_revisions SET inventory = {} WHERE revision IN {}",
                    parameters.add(id),
                    parameters.add_list(revisions.iter().copied()),
                );
                self.backend.execute(&sql, &parameters.0)?;
            }
        }
        let rows = self.backend.query("SELECT DISTINCT host FROM kkvars_entries", &[])?.concat();
        let mut hosts = Vec::new();
        for cell in &rows {
            let Cell::Text(host) = cell else { return Err(wrong_type()) };
            hosts.push(host.as_str());
        }
        for hosts in hosts.chunks(HOSTS_PER_QUERY) {
            self.divide_entries(hosts, commands)?;
        }
        Ok(())
    }

    fn add_inventory_columns(&mut self) -> Result<()> {
        for sql in [
            "ALTER TABLE kkvars_schema ADD COLUMN inventories TEXT NOT NULL DEFAULT '[]'",
            "ALTER TABLE kkvars_revisions ADD COLUMN inventory BIGINT NOT NULL DEFAULT 0",
        ] {
            self.backend.execute(sql, &[])?;
        }
        self.backend.add_inventory_to_entries()?;
        self.backend.execute("UPDATE kkvars_schema SET version = $1", &[VERSION.into()])
    }

    /// Replaces the hosts' entries of version 1 with each inventory's own.
    fn divide_entries(&mut self, hosts: &[&str], commands: &Commands) -> Result<()> {
        let undivided = self.select_entries(Some(SHARED_ID), hosts, 0)?.entries;
        let mut parameters = Parameters::default();
        let sql = format!(
            "DELETE FROM kkvars_entries WHERE inventory = {} AND host IN {}",
            parameters.add(SHARED_ID),
            parameters.add_list(hosts.iter().copied()),
        );
        self.backend.execute(&sql, &parameters.0)?;
        for id in commands.inventory_ids() {
            let mut rows = Vec::new();
            for (host, entries) in &undivided {
                for entry in commands.entries_of(id, entries.clone()) {
                    rows.push((host.as_str(), entry));
                }
            }
            self.put_entries(id, &rows)?;
        }
        Ok(())
    }
}

/// `row` starts with the schema's version.
fn refuse_newer(row: &[Cell]) -> Result<()> {
    match row.first() {
        Some(&Cell::Number(version)) if version > VERSION => {
            let message = format!(
                "a newer kkvars wrote this state: its schema is version {version}, not {VERSION}"
            );
            Err(failure(message).with_hint("it was left untouched; upgrade kkvars"))
        }
        _ => Ok(()),
    }
}
