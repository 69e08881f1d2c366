//! A safe wrapper around the few functions of libpq that the state needs.
//!
//! The library is loaded when a PostgreSQL state is first used. So kkvars builds and runs without
//! it, and no other command pays for loading it and its TLS and Kerberos libraries.

#![allow(unsafe_code, reason = "libpq is a C library")]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

use libloading::Library;

use crate::error::Result;
use crate::state::backend::{Cell, Row, failure};

/// Homebrew keeps its libpq off the loader's path.
const FILES: &[&str] = if cfg!(target_os = "macos") {
    &[
        "libpq.5.dylib",
        "/opt/homebrew/opt/libpq/lib/libpq.5.dylib",
        "/usr/local/opt/libpq/lib/libpq.5.dylib",
    ]
} else {
    &["libpq.so.5"]
};

const CONNECTION_OK: c_int = 0;
const COMMAND_OK: c_int = 1;
const TUPLES_OK: c_int = 2;
const FIELD_SQLSTATE: c_int = b'C' as c_int;
const FIELD_MESSAGE: c_int = b'M' as c_int;
const TYPE_BIGINT: c_uint = 20;
const TYPE_TEXT: c_uint = 25;

/// A `PGconn *`, `PGresult *` or `PQconninfoOption *`.
type Handle = *mut c_void;
type Text = *const c_char;
type NoticeProcessor = extern "C" fn(*mut c_void, Text);

/// A connection keyword and its value. An empty value counts as none.
pub(in crate::state) type Setting = (&'static str, Vec<u8>);

/// The functions, with the signatures of `libpq-fe.h`.
pub(super) struct Libpq {
    conninfo_parse: unsafe extern "C" fn(Text, *mut *mut c_char) -> Handle,
    conninfo_free: unsafe extern "C" fn(Handle),
    freemem: unsafe extern "C" fn(*mut c_void),
    connectdb_params: unsafe extern "C" fn(*const Text, *const Text, c_int) -> Handle,
    set_notice_processor: unsafe extern "C" fn(Handle, NoticeProcessor, *mut c_void) -> *mut c_void,
    status: unsafe extern "C" fn(Handle) -> c_int,
    error_message: unsafe extern "C" fn(Handle) -> Text,
    finish: unsafe extern "C" fn(Handle),
    exec: unsafe extern "C" fn(Handle, Text) -> Handle,
    exec_params: ExecParams,
    result_status: unsafe extern "C" fn(Handle) -> c_int,
    result_error_field: unsafe extern "C" fn(Handle, c_int) -> Text,
    ntuples: unsafe extern "C" fn(Handle) -> c_int,
    nfields: unsafe extern "C" fn(Handle) -> c_int,
    ftype: unsafe extern "C" fn(Handle, c_int) -> c_uint,
    getisnull: unsafe extern "C" fn(Handle, c_int, c_int) -> c_int,
    getvalue: unsafe extern "C" fn(Handle, c_int, c_int) -> Text,
    clear: unsafe extern "C" fn(Handle),
    /// The functions are valid for as long as this is.
    _library: Library,
}

type ExecParams = unsafe extern "C" fn(
    connection: Handle,
    sql: Text,
    count: c_int,
    types: *const c_uint,
    values: *const Text,
    lengths: *const c_int,
    formats: *const c_int,
    result_format: c_int,
) -> Handle;

pub(super) struct Connection {
    libpq: &'static Libpq,
    handle: Handle,
}

// SAFETY: libpq lets any thread use a connection, as long as no two do at once.
unsafe impl Send for Connection {}

/// Why a connection or a statement failed.
pub(super) struct Refusal {
    /// The SQLSTATE, or empty if the server gave none.
    pub code: String,
    pub message: String,
}

impl Libpq {
    pub fn load() -> Result<&'static Self> {
        static LOADED: OnceLock<Result<Libpq, String>> = OnceLock::new();
        LOADED.get_or_init(Self::load_first).as_ref().map_err(|cause| {
            failure(format!("a PostgreSQL state needs libpq, which can't be loaded: {cause}"))
                .with_hint("install libpq5 (Debian, Ubuntu) or libpq (Fedora, Alpine, Homebrew)")
        })
    }

    fn load_first() -> Result<Self, String> {
        let mut causes = Vec::new();
        for file in FILES {
            match Self::load_file(file) {
                Ok(libpq) => return Ok(libpq),
                Err(error) => causes.push(match std::error::Error::source(&error) {
                    Some(cause) => cause.to_string(),
                    None => error.to_string(),
                }),
            }
        }
        Err(causes.join("; "))
    }

    fn load_file(file: &str) -> Result<Self, libloading::Error> {
        // SAFETY: loading libpq has no preconditions, and version 5 keeps these signatures.
        unsafe {
            let library = Library::new(file)?;
            Ok(Self {
                conninfo_parse: *library.get(b"PQconninfoParse")?,
                conninfo_free: *library.get(b"PQconninfoFree")?,
                freemem: *library.get(b"PQfreemem")?,
                connectdb_params: *library.get(b"PQconnectdbParams")?,
                set_notice_processor: *library.get(b"PQsetNoticeProcessor")?,
                status: *library.get(b"PQstatus")?,
                error_message: *library.get(b"PQerrorMessage")?,
                finish: *library.get(b"PQfinish")?,
                exec: *library.get(b"PQexec")?,
                exec_params: *library.get(b"PQexecParams")?,
                result_status: *library.get(b"PQresultStatus")?,
                result_error_field: *library.get(b"PQresultErrorField")?,
                ntuples: *library.get(b"PQntuples")?,
                nfields: *library.get(b"PQnfields")?,
                ftype: *library.get(b"PQftype")?,
                getisnull: *library.get(b"PQgetisnull")?,
                getvalue: *library.get(b"PQgetvalue")?,
                clear: *library.get(b"PQclear")?,
                _library: library,
            })
        }
    }

    /// Whether libpq understands a URL or connection string. The reason may quote any part of it.
    pub fn check_syntax(&self, target: &str) -> Result<(), String> {
        let target = c_text(target).map_err(|refusal| refusal.message)?;
        let mut reason = ptr::null_mut();
        // SAFETY: libpq returns either the options or a reason, and each is freed once, its way.
        unsafe {
            let options = (self.conninfo_parse)(target.as_ptr(), &raw mut reason);
            if !options.is_null() {
                (self.conninfo_free)(options);
                return Ok(());
            }
            let message = one_line(&copied(reason));
            (self.freemem)(reason.cast());
            Err(message)
        }
    }

    /// The value of `dbname` may be a URL or a connection string.
    pub fn connect(&'static self, settings: &[Setting]) -> Result<Connection, Refusal> {
        extern "C" fn ignore_notice(_: *mut c_void, _: Text) {}

        let (mut keywords, mut values) = (Vec::new(), Vec::new());
        for (keyword, value) in settings {
            keywords.push(c_text(*keyword)?);
            values.push(c_text(value.clone())?);
        }
        let pointers = |texts: &[CString]| -> Vec<Text> {
            texts.iter().map(|text| text.as_ptr()).chain([ptr::null()]).collect()
        };
        let (keyword_list, value_list) = (pointers(&keywords), pointers(&values));
        // SAFETY: both lists end with null, and they and their texts outlive the call.
        let handle =
            unsafe { (self.connectdb_params)(keyword_list.as_ptr(), value_list.as_ptr(), 1) };
        let connection = Connection { libpq: self, handle };
        if connection.is_lost() {
            return Err(connection.last_refusal());
        }
        // SAFETY: the connection is open, and the processor reads neither argument.
        unsafe { (self.set_notice_processor)(handle, ignore_notice, ptr::null_mut()) };
        Ok(connection)
    }
}

impl Connection {
    pub fn is_lost(&self) -> bool {
        // SAFETY: the handle is live or null, and libpq reports null as a bad connection.
        unsafe { (self.libpq.status)(self.handle) != CONNECTION_OK }
    }

    /// Runs several statements in one round trip.
    pub fn run_script(&mut self, sql: &str) -> Result<(), Refusal> {
        let sql = c_text(sql)?;
        // SAFETY: the handle is live, and the result is new.
        unsafe { self.take_rows((self.libpq.exec)(self.handle, sql.as_ptr()))? };
        Ok(())
    }

    pub fn query(&mut self, sql: &str, parameters: &[Cell]) -> Result<Vec<Row>, Refusal> {
        let sql = c_text(sql)?;
        let (mut types, mut texts) = (Vec::new(), Vec::new());
        for parameter in parameters {
            let (kind, text) = match parameter {
                Cell::Null => (TYPE_BIGINT, None),
                Cell::Number(number) => (TYPE_BIGINT, Some(c_text(number.to_string())?)),
                Cell::Text(text) => (TYPE_TEXT, Some(c_text(text.as_str())?)),
            };
            types.push(kind);
            texts.push(text);
        }
        let values: Vec<Text> =
            texts.iter().map(|text| text.as_deref().map_or(ptr::null(), CStr::as_ptr)).collect();
        // libpq refuses a negative count, as it does any other that is out of range.
        let count = c_int::try_from(values.len()).unwrap_or(-1);
        // SAFETY: the handle is live, both lists have `count` items, and the result is new. With no
        // formats, the values are read as C strings and need no lengths.
        unsafe {
            self.take_rows((self.libpq.exec_params)(
                self.handle,
                sql.as_ptr(),
                count,
                types.as_ptr(),
                values.as_ptr(),
                ptr::null(),
                ptr::null(),
                0,
            ))
        }
    }

    /// # Safety
    ///
    /// `result` is null or a live result, which this frees.
    unsafe fn take_rows(&self, result: Handle) -> Result<Vec<Row>, Refusal> {
        let libpq = self.libpq;
        // SAFETY: these functions accept null, rows and columns stay within the result's counts,
        // and every text is copied before the result is freed.
        unsafe {
            if ![COMMAND_OK, TUPLES_OK].contains(&(libpq.result_status)(result)) {
                let code = copied((libpq.result_error_field)(result, FIELD_SQLSTATE));
                let message = copied((libpq.result_error_field)(result, FIELD_MESSAGE));
                (libpq.clear)(result);
                return Err(if code.is_empty() {
                    self.last_refusal()
                } else {
                    Refusal { code, message }
                });
            }
            let mut rows = Vec::new();
            for row in 0..(libpq.ntuples)(result) {
                let mut cells = Row::new();
                for column in 0..(libpq.nfields)(result) {
                    let text = copied((libpq.getvalue)(result, row, column));
                    cells.push(if (libpq.getisnull)(result, row, column) != 0 {
                        Cell::Null
                    } else if (libpq.ftype)(result, column) == TYPE_BIGINT
                        && let Ok(number) = text.parse()
                    {
                        Cell::Number(number)
                    } else {
                        Cell::Text(text)
                    });
                }
                rows.push(cells);
            }
            (libpq.clear)(result);
            Ok(rows)
        }
    }

    fn last_refusal(&self) -> Refusal {
        // SAFETY: the handle is live or null, and libpq has a message for both.
        let message = unsafe { copied((self.libpq.error_message)(self.handle)) };
        Refusal { code: String::new(), message: one_line(&message) }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: the handle is live or null, and is never used again.
        unsafe { (self.libpq.finish)(self.handle) }
    }
}

fn c_text(text: impl Into<Vec<u8>>) -> Result<CString, Refusal> {
    CString::new(text).map_err(|_| Refusal {
        code: String::new(),
        message: "PostgreSQL takes no text with a NUL character".to_owned(),
    })
}

/// # Safety
///
/// `text` is null, which gives empty text, or a C string.
unsafe fn copied(text: Text) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller promises it.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

fn one_line(message: &str) -> String {
    message.lines().map(str::trim).collect::<Vec<_>>().join("; ")
}
