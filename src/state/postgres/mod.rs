//! The state in a PostgreSQL database.

mod tls;

use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::types::{ToSql, Type};
use postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::backend::{Backend, Cell, Row, damaged, failure};
use super::location::Url;
use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);

/// An advisory lock needs no table, so it also orders the writers that race to create the tables. The settings undo
/// any default of the server that would fail a waiting writer, hide its predecessor's work or acknowledge too early.
/// A writer whose machine vanishes loses the lock when the keepalives go unanswered.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0; SET LOCAL tcp_keepalives_idle = 30;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_advisory_xact_lock(1802204769, 0)";

pub(super) struct Postgres {
    config: Config,
    connector: MakeRustlsConnect,
    client: Option<Client>,
    in_transaction: bool,
}

impl Postgres {
    pub fn new(url: &Url) -> Result<Self> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut tls = tls::Settings::from_environment();
        let mut parameters = Vec::new();
        for parameter in url.query.split('&').filter(|parameter| !parameter.is_empty()) {
            if !parameter
                .split_once('=')
                .is_some_and(|(name, value)| tls.take(name, decoded(value)))
            {
                parameters.push(parameter);
            }
        }
        // The driver's own message could quote a piece of a password that wasn't percent-encoded.
        let parsed =
            format!("postgres://@{}?{}", url.address, parameters.join("&")).parse::<Config>();
        let mut config = parsed.ok().filter(|_| url.has_plain_address()).ok_or_else(|| {
            failure("the URL has a wrong address or an unknown parameter").with_hint(
                "it looks like postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full",
            )
        })?;
        if !url.user.is_empty() {
            config.user(&decoded(url.user));
        } else if config.get_user().is_none_or(str::is_empty) {
            config
                .user(&std::env::var("PGUSER").or_else(|_| whoami::username()).unwrap_or_default());
        }
        if let Some(password) = url.password {
            config.password(percent_decode_str(password).collect::<Vec<u8>>());
        } else if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("kkvars");
        }
        config.keepalives_idle(config.get_keepalives_idle().min(KEEPALIVE_IDLE));
        let (mode, connector) = tls.connector()?;
        config.ssl_mode(mode);
        Ok(Self { config, connector, client: None, in_transaction: false })
    }

    /// Runs `work`, on a new connection if the last one was lost between transactions.
    fn run<T>(&mut self, work: impl Fn(&mut Client) -> Result<T, postgres::Error>) -> Result<T> {
        if let Some(client) = &mut self.client {
            match work(client) {
                Err(error) if is_lost(&error) && !self.in_transaction => self.client = None,
                outcome => return outcome.map_err(explain),
            }
        }
        work(self.client.insert(self.config.connect(self.connector.clone()).map_err(explain)?))
            .map_err(explain)
    }
}

impl Backend for Postgres {
    fn exists(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn tables(&mut self) -> Result<Vec<String>> {
        let sql = "SELECT relname::text FROM pg_class
            WHERE relkind = 'r' AND starts_with(relname, 'kkvars_') AND pg_table_is_visible(oid)";
        self.run(|client| client.query_typed(sql, &[])?.iter().map(|row| row.try_get(0)).collect())
    }

    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>> {
        let typed = parameters.iter().map(|cell| -> (&(dyn ToSql + Sync), Type) {
            match cell {
                Cell::Null => (&None::<i64>, Type::INT8),
                Cell::Number(number) => (number, Type::INT8),
                Cell::Text(text) => (text, Type::TEXT),
            }
        });
        let typed: Vec<_> = typed.collect();
        let read = |row: &postgres::Row, (index, column): (usize, &postgres::Column)| {
            let cell = match *column.type_() {
                Type::INT8 => row.try_get::<_, Option<i64>>(index)?.map(Cell::Number),
                _ => row.try_get::<_, Option<String>>(index)?.map(Cell::Text),
            };
            Ok(cell.unwrap_or(Cell::Null))
        };
        self.run(|client| {
            let rows = client.query_typed(sql, &typed)?;
            rows.iter()
                .map(|row| {
                    row.columns().iter().enumerate().map(|column| read(row, column)).collect()
                })
                .collect()
        })
    }

    fn begin(&mut self) -> Result<()> {
        self.run(|client| client.batch_execute(BEGIN)).inspect_err(|_| self.client = None)?;
        self.in_transaction = true;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let unsure = "the write was stored whole or not at all: `kkvars history` shows which";
        self.run(|client| client.batch_execute("COMMIT"))
            .map_err(|error| error.with_hint(unsure))?;
        self.in_transaction = false;
        Ok(())
    }

    fn abort(&mut self) {
        if self.in_transaction && self.run(|client| client.batch_execute("ROLLBACK")).is_err() {
            self.client = None;
        }
        self.in_transaction = false;
    }
}

/// Whether the connection is gone. Class 57P is the server shutting down or ending the session.
fn is_lost(error: &postgres::Error) -> bool {
    error.code().is_none_or(|code| code.code().starts_with("57P"))
}

fn explain(error: postgres::Error) -> Error {
    use postgres::error::SqlState;
    match (error.as_db_error(), std::error::Error::source(&error)) {
        (Some(refusal), _) => match *refusal.code() {
            SqlState::UNDEFINED_TABLE
            | SqlState::UNDEFINED_COLUMN
            | SqlState::DATA_CORRUPTED
            | SqlState::INDEX_CORRUPTED => damaged(refusal.message()),
            _ => failure(format!("PostgreSQL says: {}", refusal.message())),
        },
        (None, Some(cause)) => failure(format!("{error}: {cause}")),
        (None, None) => failure(error),
    }
}
