//! The state in a SQLite file.

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::backend::{Backend, Cell, Row, WaitListener, damaged, failure};
use super::git;
use super::schema::CREATE_ENTRIES;
use crate::error::{Error, Result};

/// Closing any descriptor of a file drops the process's locks on it, so no thread connects while
/// one creates.
static CREATING: Mutex<()> = Mutex::new(());

/// The pauses between attempts at a lock grow to this, and this many of them take a second.
const LONGEST_PAUSE_MS: i32 = 20;
const ATTEMPTS_IN_A_SECOND: i32 = 60;

pub(super) struct Sqlite {
    path: PathBuf,
    connection: Option<Connection>,
    wait_listener: Option<WaitListener>,
}

impl Sqlite {
    pub fn new(path: &str) -> Result<Self> {
        // An absolute path can't be one of SQLite's special names, such as `:memory:`.
        let path = std::path::absolute(path).map_err(failure)?;
        Ok(Self { path, connection: None, wait_listener: None })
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
        // Even a reader may have to undo the half of a write that was killed. A write-protected
        // file still opens.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = {
            let _creating = CREATING.lock();
            Connection::open_with_flags(&self.path, flags)?
        };
        let listener = self.wait_listener.clone();
        connection.busy_handler(Some(move |attempts: i32| {
            if let (ATTEMPTS_IN_A_SECOND, Some(listener)) = (attempts, &listener) {
                listener("another process");
            }
            let pause = attempts.clamp(1, LONGEST_PAUSE_MS).unsigned_abs();
            std::thread::sleep(Duration::from_millis(pause.into()));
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
                fs::set_permissions(&self.path, Permissions::from_mode(0o600))?;
            }
            Ok(_) => return Ok(()),
            Err(_) => {
                if let Some(folder) = self.path.parent() {
                    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
                }
                OpenOptions::new().append(true).create(true).mode(0o600).open(&self.path)?;
            }
        }
        self.keep_out_of_git();
        Ok(())
    }

    fn keep_out_of_git(&self) {
        // Whoever can't write to the repository can't commit the state either.
        let _read_only_repository = git::ignore(&self.path);
    }
}

impl Backend for Sqlite {
    fn on_wait(&mut self, listener: WaitListener) {
        self.wait_listener = Some(listener);
        // A connection takes its listener when it opens.
        self.connection = None;
    }

    fn exists(&mut self) -> Result<bool> {
        Ok(self.connection.is_some() || self.path.try_exists().map_err(failure)?)
    }

    fn check_creatable(&mut self) -> Result<()> {
        let mut file = self.path.clone();
        if let Ok(target) = self.path.read_link() {
            file.set_file_name(target);
        }
        // A link that leads nowhere counts as being there, since no folder can take its place.
        let mut folders = file.ancestors().skip(1);
        let nearest = folders.find(|folder| folder.symlink_metadata().is_ok());
        tempfile::tempfile_in(nearest.unwrap_or(Path::new("/"))).map_err(not_created)?;
        Ok(())
    }

    fn tables(&mut self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for cell in self.query("SELECT name FROM sqlite_schema WHERE type = 'table'", &[])?.concat()
        {
            if let Cell::Text(name) = cell {
                names.push(name);
            }
        }
        // SQLite takes a file of one byte for an empty one.
        if names.is_empty() && fs::metadata(&self.path).is_ok_and(|file| file.len() == 1) {
            return Err(damaged("the file is not a database"));
        }
        Ok(names)
    }

    fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>> {
        run(self.connection()?, &sql.replace('$', "?"), parameters).map_err(explain)
    }

    fn add_inventory_to_entries(&mut self) -> Result<()> {
        for sql in [
            "ALTER TABLE kkvars_entries RENAME TO kkvars_old_entries",
            CREATE_ENTRIES,
            "INSERT INTO kkvars_entries SELECT *, 0 FROM kkvars_old_entries",
            "DROP TABLE kkvars_old_entries",
        ] {
            self.execute(sql, &[])?;
        }
        // Version 1 didn't.
        self.keep_out_of_git();
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        self.create().map_err(not_created)?;
        self.execute("BEGIN IMMEDIATE", &[])
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT", &[])
    }

    fn abort(&mut self) {
        // Closing the connection undoes the transaction if this can't.
        if self.execute("ROLLBACK", &[]).is_err() {
            self.connection = None;
        }
    }
}

fn run(connection: &Connection, sql: &str, parameters: &[Cell]) -> rusqlite::Result<Vec<Row>> {
    let mut statement = connection.prepare_cached(sql)?;
    let parameters = parameters.iter().map(|cell| match cell {
        Cell::Null => Sql::Null,
        Cell::Number(number) => Sql::Integer(*number),
        Cell::Text(text) => Sql::Text(text.clone()),
    });
    let mut found = statement.query(rusqlite::params_from_iter(parameters))?;
    let mut rows = Vec::new();
    while let Some(row) = found.next()? {
        let mut cells = Row::new();
        // Only a statement that has started knows how wide `*` is by now.
        for column in 0..row.as_ref().column_count() {
            cells.push(match row.get_ref(column)? {
                ValueRef::Null => Cell::Null,
                ValueRef::Integer(number) => Cell::Number(number),
                _ => Cell::Text(row.get(column)?),
            });
        }
        rows.push(cells);
    }
    Ok(rows)
}

fn not_created(cause: io::Error) -> Error {
    failure(format!("the state can't be created: {cause}"))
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
