//! The state in a SQLite file.

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::backend::{Backend, Cell, Row, damaged, failure};
use crate::error::{Error, Result};

/// Closing any descriptor of a file drops the process's locks on it, so no thread connects while one creates.
static CREATING: Mutex<()> = Mutex::new(());

pub(super) struct Sqlite {
    path: PathBuf,
    connection: Option<Connection>,
}

impl Sqlite {
    pub fn new(path: &str) -> Result<Self> {
        // An absolute path can't be one of SQLite's special names, such as `:memory:`.
        Ok(Self { path: std::path::absolute(path).map_err(failure)?, connection: None })
    }

    fn connection(&mut self) -> Result<&Connection> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None if self.path.is_dir() => {
                return Err(failure("this is a folder, not a state file"));
            }
            None => self.connect().map_err(explain)?,
        };
        Ok(self.connection.insert(connection))
    }

    fn connect(&self) -> rusqlite::Result<Connection> {
        // Even a reader may have to undo the half of a write that was killed. A write-protected file still opens.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let creating = CREATING.lock();
        let mut connection = Connection::open_with_flags(&self.path, flags)?;
        drop(creating);
        connection.busy_handler(Some(|attempts: i32| {
            std::thread::sleep(Duration::from_millis(attempts.clamp(1, 20).unsigned_abs().into()));
            true
        }))?;
        // The rollback journal stays, since with a write-ahead log a reader would create files.
        connection.execute_batch(
            "PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; PRAGMA cell_size_check = ON",
        )?;
        Ok(connection)
    }

    fn create(&self) -> io::Result<()> {
        let _creating = CREATING.lock();
        match fs::metadata(&self.path) {
            // An empty file that someone made for the purpose is about to hold the state.
            Ok(file) if file.is_file() && file.len() == 0 => {
                fs::set_permissions(&self.path, Permissions::from_mode(0o600))
            }
            Ok(_) => Ok(()),
            Err(_) => {
                self.path.parent().map_or(Ok(()), |folder| {
                    DirBuilder::new().recursive(true).mode(0o700).create(folder)
                })?;
                OpenOptions::new().append(true).create(true).mode(0o600).open(&self.path).map(drop)
            }
        }
    }
}

impl Backend for Sqlite {
    fn exists(&mut self) -> Result<bool> {
        Ok(self.connection.is_some() || self.path.try_exists().map_err(failure)?)
    }

    fn tables(&mut self) -> Result<Vec<String>> {
        let rows = self.query("SELECT name FROM sqlite_schema WHERE type = 'table'", &[])?;
        // SQLite takes a file of one byte for an empty one.
        if rows.is_empty() && fs::metadata(&self.path).is_ok_and(|file| file.len() == 1) {
            return Err(damaged("the file is not a database"));
        }
        Ok(rows
            .into_iter()
            .flatten()
            .filter_map(|cell| if let Cell::Text(name) = cell { Some(name) } else { None })
            .collect())
    }

    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>> {
        let mut statement =
            self.connection()?.prepare_cached(&sql.replace('$', "?")).map_err(explain)?;
        let width = statement.column_count();
        let parameters = rusqlite::params_from_iter(parameters.iter().map(|cell| match cell {
            Cell::Null => Sql::Null,
            Cell::Number(number) => Sql::Integer(*number),
            Cell::Text(text) => Sql::Text(text.clone()),
        }));
        let read = |row: &rusqlite::Row, column| {
            Ok(match row.get_ref(column)? {
                ValueRef::Null => Cell::Null,
                ValueRef::Integer(number) => Cell::Number(number),
                _ => Cell::Text(row.get(column)?),
            })
        };
        let rows = statement
            .query_map(parameters, |row| (0..width).map(|column| read(row, column)).collect());
        rows.and_then(Iterator::collect).map_err(explain)
    }

    fn begin(&mut self) -> Result<()> {
        self.create().map_err(|cause| failure(format!("the state can't be created: {cause}")))?;
        self.query("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.query("COMMIT", &[]).map(drop)
    }

    fn abort(&mut self) {
        // Closing the connection undoes the transaction if this can't.
        if self.query("ROLLBACK", &[]).is_err() {
            self.connection = None;
        }
    }
}

fn explain(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => failure("the disk is full"),
        Some(ErrorCode::SystemIoFailure) => {
            failure(error).with_hint("the disk may be full, or the file past a size limit")
        }
        // The queries are fixed, so one that is wrong means that the tables or their content are.
        Some(
            ErrorCode::DatabaseCorrupt
            | ErrorCode::NotADatabase
            | ErrorCode::Unknown
            | ErrorCode::ConstraintViolation,
        )
        | None => damaged(error),
        _ => failure(error),
    }
}
