//! What the state needs from a database.

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};

/// A parameter, or a column of a row.
#[derive(Clone, Debug)]
pub(super) enum Cell {
    Null,
    Number(i64),
    Text(String),
}

pub(super) type Row = Vec<Cell>;

/// Is told who holds the state, once a wait has lasted a second.
pub(super) type WaitListener = Arc<dyn Fn(&str) + Send + Sync>;

/// One connection. Both databases run the same SQL, with parameters written `$1`, `$2` and so on.
pub(super) trait Backend: Send {
    fn on_wait(&mut self, listener: WaitListener);

    /// Whether there is a database to read. If not, [`begin`](Self::begin) creates one.
    fn exists(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Fails if a database that doesn't exist couldn't be created. It leaves nothing behind.
    fn check_creatable(&mut self) -> Result<()> {
        Ok(())
    }

    /// The names of the tables that could be kkvars' own.
    fn tables(&mut self) -> Result<Vec<String>>;

    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>>;

    fn execute(&mut self, sql: &str, parameters: &[Cell]) -> Result<()> {
        self.query(sql, parameters)?;
        Ok(())
    }

    /// Adds the column `inventory` to version 1's entries and to their key, which the two
    /// databases have no common SQL for.
    fn add_inventory_to_entries(&mut self) -> Result<()>;

    /// Starts a transaction, once every other writer has finished.
    fn begin(&mut self) -> Result<()>;

    /// Returns once the transaction is durable.
    fn commit(&mut self) -> Result<()>;

    /// Abandons the transaction, if it is still open.
    fn abort(&mut self);
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

/// The parameters of a statement whose length varies.
#[derive(Default)]
pub(super) struct Parameters(pub Vec<Cell>);

impl Parameters {
    /// Adds one, and returns its placeholder.
    pub fn add(&mut self, cell: impl Into<Cell>) -> String {
        self.0.push(cell.into());
        format!("${}", self.0.len())
    }

    /// Adds several, and returns their placeholders in parentheses.
    pub fn add_list(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) -> String {
        let placeholders: Vec<String> = cells.into_iter().map(|cell| self.add(cell)).collect();
        format!("({})", placeholders.join(", "))
    }
}

pub(super) fn failure(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::State, cause.to_string())
}

pub(super) fn damaged(sign: impl fmt::Display) -> Error {
    failure(format!("the state is damaged: {sign}"))
        .with_hint("it was left untouched; restore it from a backup")
}

pub(super) fn wrong_type() -> Error {
    damaged("a column holds the wrong type")
}
