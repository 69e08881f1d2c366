//! Environment variables, accounts and commands.

#![allow(clippy::disallowed_methods, reason = "this is the way to the environment")]

use std::borrow::Cow;
use std::convert::Infallible;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use super::paths::failure;
use super::{Files, Loader, refusal};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;

/// Tells a command how many kkvars processes are among its ancestors.
const GENERATION: &str = "KKVARS_GENERATION";
const LAST_GENERATION: u32 = 4;

const ACCOUNTS: &str = "/etc/passwd";
const NAME_FIELD: usize = 0;
const UID_FIELD: usize = 2;
const HOME_FIELD: usize = 5;

/// The environment variables that a project sees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Environment {
    Process,
    /// None are set, and there is no home folder.
    #[default]
    Empty,
}

impl Environment {
    pub fn variable(self, name: &str) -> Option<String> {
        match self {
            Self::Process => Some(env::var_os(name)?.to_string_lossy().into_owned()),
            Self::Empty => None,
        }
    }

    pub fn home(self) -> Option<PathBuf> {
        match self {
            Self::Process => env::home_dir(),
            Self::Empty => None,
        }
    }

    /// Puts a home folder in place of a leading `~` or `~user`.
    pub(crate) fn expand_home(self, path: &Path) -> Cow<'_, Path> {
        if !path.as_os_str().as_encoded_bytes().starts_with(b"~") {
            return path.into();
        }
        let mut parts = path.iter();
        let home = match parts.next().and_then(OsStr::to_str).map(|first| &first[1..]) {
            Some("") => self.home(),
            Some(user) if self == Self::Process => {
                account_field(NAME_FIELD, user, HOME_FIELD).map(PathBuf::from)
            }
            _ => None,
        };
        match home {
            Some(home) => home.join(parts.as_path()).into(),
            None => path.into(),
        }
    }

    /// A path of the settings: with `$NAME` and `~` expanded, and absolute from `base`.
    pub(crate) fn expand_path(self, text: &str, base: &Path) -> PathBuf {
        let Ok(text) = expand_variables(text, |name| Ok::<_, Infallible>(self.variable(name)));
        path_clean::clean(base.join(self.expand_home(Path::new(&text))))
    }
}

/// Replaces `$NAME` and `${NAME}` as Python's `os.path.expandvars` does: what isn't set stays as
/// written. `shellexpand` differs, since it also reads `$$` and `${NAME:-default}`.
fn expand_variables<E>(
    text: &str,
    mut variable: impl FnMut(&str) -> Result<Option<String>, E>,
) -> Result<String, E> {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = match piece.strip_prefix('{') {
            Some(braced) => braced.split_once('}').unwrap_or(("", piece)),
            None => {
                let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
                piece.split_at(end.unwrap_or(piece.len()))
            }
        };
        let value = if name.is_empty() { None } else { variable(name)? };
        match value {
            Some(value) => expanded.extend([&value, rest]),
            None => expanded.extend(["$", piece]),
        }
    }
    Ok(expanded)
}

/// `path` from the process's current folder.
pub(super) fn from_current_folder(path: &Path) -> io::Result<PathBuf> {
    std::path::absolute(Path::new(".").join(path))
}

/// A program that the user or the project names, if `files` permits it.
pub(super) fn users_program(files: &dyn Files, program: &Path) -> io::Result<Command> {
    files.permit_run(program)?;
    Ok(if program.is_absolute() {
        Command::new(files.on_disk(program))
    } else {
        Command::new(program)
    })
}

/// The field `wanted` of the account whose field `known` is `value`.
fn account_field(known: usize, value: &str, wanted: usize) -> Option<String> {
    // A container may have no accounts.
    let accounts = std::fs::read_to_string(ACCOUNTS).unwrap_or_default();
    let line = accounts.lines().find(|line| line.split(':').nth(known) == Some(value))?;
    line.split(':').nth(wanted).map(str::to_owned)
}

/// A program that kkvars itself chooses, even for an untrusted project. It starts outside the
/// project, so that a `.` on the `PATH` can't lead to a file there.
pub(super) fn own_tool(name: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(name);
    command.current_dir("/");
    command
}

impl Loader {
    /// An environment variable.
    #[doc(hidden)]
    pub fn env(&self, name: &str) -> Result<Option<String>> {
        if self.permissions.untrusted {
            return Err(refusal(format!("read the environment variable {name}")));
        }
        Ok(self.environment.variable(name))
    }

    /// `text` with `$NAME` and `${NAME}` replaced. A name that isn't set stays as written.
    pub(crate) fn expand_vars(&self, text: &str) -> Result<String> {
        let mut size = text.len();
        expand_variables(text, |name| {
            let value = self.env(name)?;
            size += value.as_ref().map_or(0, String::len);
            self.limits.check(Limit::ValueSize, size)?;
            Ok(value)
        })
    }

    /// `path` with the home folder in place of a leading `~`. In an untrusted project the `~`
    /// stays, and reading the path is refused.
    pub(crate) fn expand_home<'p>(&self, path: &'p Path) -> Cow<'p, Path> {
        self.environment.expand_home(path)
    }

    /// The user's home folder.
    pub(crate) fn home(&self) -> Result<Option<PathBuf>> {
        if self.permissions.untrusted {
            return Err(refusal("read the environment variable HOME".to_owned()));
        }
        Ok(self.environment.home())
    }

    /// The home folder of the account called `name`.
    pub(crate) fn user_home(&self, name: &str) -> Result<Option<PathBuf>> {
        Ok(self.account_field(NAME_FIELD, name, HOME_FIELD)?.map(PathBuf::from))
    }

    /// The name of the account with this number.
    pub(crate) fn user_name(&self, uid: u32) -> Result<Option<String>> {
        self.account_field(UID_FIELD, &uid.to_string(), NAME_FIELD)
    }

    fn account_field(&self, known: usize, value: &str, wanted: usize) -> Result<Option<String>> {
        self.permit_read(ACCOUNTS)?;
        Ok(account_field(known, value, wanted))
    }

    /// Where a program is: beside this one, or else on the `PATH`.
    pub(crate) fn which(&self, program: &str) -> Result<Option<PathBuf>> {
        let path = self.env("PATH")?;
        let own_folder = || Some(env::current_exe().ok()?.parent()?.to_owned());
        let folder = self.installed_in.clone().or_else(own_folder);
        let beside = which::which_in(program, folder, &self.root);
        Ok(beside.or_else(|_| which::which_in(program, path, &self.root)).ok())
    }

    /// Where a command finds the project's file at `path`. Give it this as an argument.
    pub(crate) fn on_disk(&self, path: impl AsRef<Path>) -> PathBuf {
        self.files.on_disk(&self.absolute(path))
    }

    /// Refuses a file that may not be run. Ask this of what an installed program is given to run.
    pub(crate) fn permit_run(&self, file: &Path) -> Result<()> {
        self.files.permit_run(file).map_err(|cause| failure(file, cause))
    }

    /// A command that starts in the root.
    #[doc(hidden)]
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let program = Path::new(&program);
        if self.permissions.runs_nothing {
            let message = format!("{} may not be run here", program.display());
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let mut command =
            users_program(&*self.files, program).map_err(|cause| failure(program, cause))?;
        // An inventory script may wrap kkvars, which may find that script as its inventory.
        let generation = match env::var(GENERATION) {
            Ok(count) => count.parse().unwrap_or(0),
            Err(_) => 0,
        };
        if generation >= LAST_GENERATION {
            let message = format!("kkvars keeps starting itself through {}", program.display());
            return Err(Error::new(ErrorKind::Cycle, message)
                .with_hint("name the real inventory there, with -i"));
        }
        command.current_dir(self.files.on_disk(&self.root));
        command.env(GENERATION, (generation + 1).to_string());
        Ok(command)
    }
}
