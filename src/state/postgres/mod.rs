//! The state in a PostgreSQL database, which is reached through libpq, as `psql` reaches it.

mod libpq;

use percent_encoding::percent_decode_str;

use super::backend::{Backend, Cell, Row, WaitListener, damaged, failure, wrong_type};
use super::location::{Url, may_hold_secret};
use crate::error::{Error, Result};
use libpq::{Connection, Libpq, Refusal, Setting};

/// The settings undo any default of the server that would fail a waiting writer, hide its
/// predecessor's work or acknowledge too early. A writer whose machine vanishes loses the lock when
/// the keepalives go unanswered.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL statement_timeout = 0; SET LOCAL tcp_keepalives_idle = 30;
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'";

/// An advisory lock needs no table, so it also orders the writers that race to create the tables.
const LOCK_ID: u32 = 1_802_204_769;

/// The state's tables, each with its schema and what this role can see of it. PostgreSQL drops a
/// schema from the search path without a word if the role may not use it.
const TABLES: &str = r#"SELECT relname::text, nspname::text, CASE
        WHEN pg_table_is_visible(class.oid) AND row_security_active(class.oid) THEN 'filtered'
        WHEN pg_table_is_visible(class.oid) THEN 'visible'
        WHEN NOT has_schema_privilege(space.oid, 'USAGE') AND lower(nspname) IN (
            SELECT lower(replace(btrim(listed, ' "'), '$user', current_user))
            FROM unnest(string_to_array(current_setting('search_path'), ',')) AS listed
        ) THEN 'forbidden'
        ELSE 'elsewhere' END
    FROM pg_class AS class JOIN pg_namespace AS space ON space.oid = relnamespace
    WHERE relkind = 'r' AND relname IN ('kkvars_schema', 'kkvars_revisions', 'kkvars_entries')"#;

const LOCK_NOT_AVAILABLE: &str = "55P03";
/// A missing table or column, and corrupt data or indexes.
const SIGNS_OF_DAMAGE: [&str; 4] = ["42P01", "42703", "XX001", "XX002"];

pub(super) struct Postgres {
    libpq: &'static Libpq,
    /// A later one overrides an earlier one.
    settings: Vec<Setting>,
    connection: Option<Connection>,
    in_transaction: bool,
    wait_listener: Option<WaitListener>,
}

impl Postgres {
    /// The login goes to libpq apart from the URL, so that no message of libpq's can quote it.
    pub fn at_url(url: &Url) -> Result<Self> {
        if !url.has_plain_address() {
            return Err(failure("the URL has a wrong address").with_hint(
                "it looks like postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full",
            ));
        }
        let login = vec![
            ("user", percent_decode_str(url.user).collect()),
            ("password", percent_decode_str(url.password).collect()),
        ];
        // Without a slash, libpq would take an `@` in the query for the end of a login.
        let slash = if url.address.contains('/') { "" } else { "/" };
        Self::new(&format!("postgresql://{}{slash}?{}", url.address, url.query), login)
    }

    /// `target` is a URL or a connection string.
    pub fn new(target: &str, login: Vec<Setting>) -> Result<Self> {
        let libpq = Libpq::load()?;
        if let Err(reason) = libpq.check_syntax(target) {
            if may_hold_secret(target) {
                return Err(failure("a connection setting is malformed or unknown to libpq")
                    .with_hint("leave the password out to see which"));
            }
            return Err(failure(reason)
                .with_hint("these are PostgreSQL's settings; for a file, start the path with ./"));
        }
        let mut settings: Vec<Setting> = vec![("fallback_application_name", "kkvars".into())];
        // libpq would wait for ever, which suits a person at psql better than it does a script.
        // Whatever is given here beats the environment and a service file, so it yields to them.
        let is_set = |name| std::env::var_os(name).is_some();
        if !target.contains("service") && !is_set("PGSERVICE") {
            settings.push(("keepalives_idle", "30".into()));
            if !is_set("PGCONNECT_TIMEOUT") {
                settings.push(("connect_timeout", "15".into()));
            }
        }
        settings.extend(login);
        settings.push(("dbname", target.into()));
        settings.push(("client_encoding", "UTF8".into()));
        Ok(Self { libpq, settings, connection: None, in_transaction: false, wait_listener: None })
    }

    /// Runs `work`, on a new connection if the last one was lost between transactions.
    fn run<T>(
        &mut self,
        work: impl Fn(&mut Connection) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        if let Some(connection) = &mut self.connection {
            let outcome = work(connection);
            if outcome.is_ok() || self.in_transaction || !connection.is_lost() {
                return outcome;
            }
        }
        let connection = self.libpq.connect(&self.settings)?;
        work(self.connection.insert(connection))
    }

    /// Starts a transaction and takes the writers' lock. A `patience` of 0 has no end.
    fn lock(&mut self, patience: &str) -> Result<(), Refusal> {
        let script = format!(
            "{BEGIN}; SET LOCAL lock_timeout = '{patience}';
            SELECT pg_advisory_xact_lock({LOCK_ID}, 0); SET LOCAL lock_timeout = 0"
        );
        let outcome = self.run(|connection| connection.run_script(&script));
        self.in_transaction = true;
        if outcome.is_err() {
            self.abort();
        }
        outcome
    }

    fn say_who_holds_the_lock(&mut self) -> Result<()> {
        let Some(listener) = self.wait_listener.clone() else { return Ok(()) };
        let sql = format!(
            "SELECT format('the writer %s (server process %s)', usename, pid)
            FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE locktype = 'advisory' AND classid = {LOCK_ID} AND granted
            AND datname = current_database()"
        );
        match self.query(&sql, &[])?.concat().first() {
            Some(Cell::Text(holder)) => listener(holder),
            _ => listener("another writer"),
        }
        Ok(())
    }
}

impl Backend for Postgres {
    fn on_wait(&mut self, listener: WaitListener) {
        self.wait_listener = Some(listener);
    }

    fn tables(&mut self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for row in self.query(TABLES, &[])? {
            let [Cell::Text(name), Cell::Text(schema), Cell::Text(access)] = row.as_slice() else {
                return Err(wrong_type());
            };
            match access.as_str() {
                "visible" => names.push(name.clone()),
                "forbidden" => {
                    let message = format!("this role may not use the state's schema, {schema}");
                    return Err(failure(message).with_hint("grant it USAGE on the schema"));
                }
                "filtered" => {
                    let message = format!("row-level security may hide rows of {name}");
                    return Err(failure(message).with_hint("turn it off for the state's tables"));
                }
                _ => {}
            }
        }
        Ok(names)
    }

    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>> {
        self.run(|connection| connection.query(sql, parameters)).map_err(explain)
    }

    fn add_inventory_to_entries(&mut self) -> Result<()> {
        let sql = "ALTER TABLE kkvars_entries ADD COLUMN inventory BIGINT NOT NULL DEFAULT 0,
            DROP CONSTRAINT kkvars_entries_pkey,
            ADD PRIMARY KEY (inventory, host, until, layer, name)";
        self.execute(sql, &[])
    }

    fn begin(&mut self) -> Result<()> {
        match self.lock("1s") {
            Err(refusal) if refusal.code == LOCK_NOT_AVAILABLE => {
                self.say_who_holds_the_lock()?;
                self.lock("0").map_err(explain)
            }
            outcome => outcome.map_err(explain),
        }
    }

    fn commit(&mut self) -> Result<()> {
        let unsure = "the write was stored whole or not at all: `kkvars history` shows which";
        self.execute("COMMIT", &[]).map_err(|error| error.with_hint(unsure))?;
        self.in_transaction = false;
        Ok(())
    }

    fn abort(&mut self) {
        // Closing the connection undoes the transaction if this can't.
        if let Some(connection) = &mut self.connection
            && connection.run_script("ROLLBACK").is_err()
        {
            self.connection = None;
        }
        self.in_transaction = false;
    }
}

fn explain(refusal: Refusal) -> Error {
    match refusal.code.as_str() {
        "" => failure(refusal.message),
        code if SIGNS_OF_DAMAGE.contains(&code) => damaged(refusal.message),
        _ => failure(format!("PostgreSQL says: {}", refusal.message)),
    }
}
