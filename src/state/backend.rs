//! What the state needs from a database.

use std::fmt;

use crate::error::{Error, ErrorKind, Result};

/// A parameter, or a column of a row.
#[derive(Clone, Debug)]
pub(super) enum Cell {
    Null,
    Number(i64),
    Text(String),
}

pub(super) type Row = Vec<Cell>;

/// One connection. Both databases run the same SQL, with parameters written `$1`, `$2` and so on.
pub(super) trait Backend: Send {
    /// Whether there is a database to read. If not, [`begin`](Self::begin) creates one.
    fn exists(&mut self) -> Result<bool>;

    /// The names of the tables that could be kkvars' own.
    fn tables(&mut self) -> Result<Vec<String>>;

    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>>;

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

pub(super) fn failure(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::State, cause.to_string())
}

pub(super) fn damaged(sign: impl fmt::Display) -> Error {
    failure(format!("the state is damaged: {sign}"))
        .with_hint("it was left untouched; restore it from a backup")
}
