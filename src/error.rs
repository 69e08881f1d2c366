//! The library's one error type.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::limits::Limit;
use crate::value::{Origin, Source};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that handle some failures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file or a process could not be read, written or started.
    Io,
    /// Text that does not parse.
    Syntax,
    /// Input that parses but makes no sense.
    Invalid,
    /// A host, group or pattern that names nothing.
    UnknownHost,
    /// A variable, key or index that does not exist.
    Undefined,
    /// Variables that need each other.
    Cycle,
    /// A template that fails as it runs.
    Template,
    /// Values that the merge rules can't combine.
    Merge,
    /// Encrypted data that can't be opened.
    Vault,
    /// Input past one of the [`Limits`](crate::Limits).
    Limit,
    /// Something that the original tool does and kkvars does not.
    Unsupported,
    /// Something that the settings forbid, such as running a command.
    Refused,
    /// Stored layers that can't be read or written.
    State,
    /// A host that can't be reached.
    Unreachable,
}

/// A failure or a warning, with the place, host and variable that it concerns. Cheap to clone.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    origin: Origin,
    host: Option<String>,
    variable: Option<String>,
    missing: Option<String>,
    hint: Option<String>,
    limit: Option<Limit>,
}

impl Error {
    /// An error with no place yet.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details {
            kind,
            message: message.into(),
            origin: Origin::default(),
            host: None,
            variable: None,
            missing: None,
            hint: None,
            limit: None,
        }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn syntax(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Syntax, message)
    }

    pub(crate) fn template(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Template, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn io(path: impl AsRef<Path>, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Io, cause.to_string()).at(Source::named(path).line(0))
    }

    pub(crate) fn undefined_variable(name: &str) -> Self {
        Self::new(ErrorKind::Undefined, format!("'{name}' is undefined"))
            .edit(|details| details.missing = Some(name.to_owned()))
    }

    pub(crate) fn past(limit: Limit, message: String) -> Self {
        Self::new(ErrorKind::Limit, message).edit(|details| details.limit = Some(limit))
    }

    /// Whether it depends on how much was already in progress, and not on the value alone.
    pub(crate) fn is_too_deep(&self) -> bool {
        matches!(self.0.limit, Some(Limit::TemplateDepth | Limit::Work))
    }

    fn edit(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Sets the place, unless the error already has one: the innermost is the most useful.
    #[must_use]
    pub fn at(self, origin: Origin) -> Self {
        if self.0.origin.is_known() || !origin.is_known() {
            return self;
        }
        self.edit(|details| details.origin = origin)
    }

    /// Sets the host, unless the error already names one.
    #[must_use]
    pub fn for_host(self, host: &str) -> Self {
        if self.0.host.is_some() {
            return self;
        }
        self.edit(|details| details.host = Some(host.to_owned()))
    }

    /// Sets the variable that was asked for.
    #[must_use]
    pub fn in_variable(self, variable: impl Into<String>) -> Self {
        self.edit(|details| details.variable = Some(variable.into()))
    }

    /// Adds advice on how to mend it.
    #[must_use]
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        self.edit(|details| details.hint = Some(hint.into()))
    }

    /// Puts `context: ` before the message.
    #[must_use]
    pub fn context(self, context: impl fmt::Display) -> Self {
        self.edit(|details| details.message = format!("{context}: {}", details.message))
    }

    /// Replaces a message that may quote a secret.
    pub(crate) fn reworded(self, message: impl Into<String>) -> Self {
        self.edit(|details| {
            details.message = message.into();
            details.missing = None;
            details.hint = None;
        })
    }

    /// Hints at the `candidates` that are spelt nearly like `wrong`, if there are any.
    #[must_use]
    pub fn suggesting<S: AsRef<str>>(
        self,
        wrong: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Self {
        match near_names(wrong, candidates).as_slice() {
            [] => self,
            names => self.with_hint(format!("did you mean '{}'?", names.join("', '"))),
        }
    }

    /// The class of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without its place, host, variable or hint.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file and line at fault.
    pub fn origin(&self) -> Origin {
        self.0.origin
    }

    /// The host that it happened for.
    pub fn host(&self) -> Option<&str> {
        self.0.host.as_deref()
    }

    /// The variable that was asked for.
    pub fn variable(&self) -> Option<&str> {
        self.0.variable.as_deref()
    }

    /// The variable that does not exist, if that is the cause.
    pub fn missing_variable(&self) -> Option<&str> {
        self.0.missing.as_deref()
    }

    /// Advice on how to mend it.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }
}

/// Up to three candidates that are spelt nearly like `wrong`, the nearest first.
pub(crate) fn near_names<S: AsRef<str>>(
    wrong: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Vec<String> {
    let lower = wrong.to_lowercase();
    let allowed = (wrong.chars().count() / 3).clamp(1, 3);
    let mut near: Vec<(usize, String)> = candidates
        .into_iter()
        .filter_map(|name| {
            let name = name.as_ref();
            if name == wrong || name.len().abs_diff(wrong.len()) > allowed {
                return None;
            }
            let distance = strsim::osa_distance(&lower, &name.to_lowercase());
            (distance <= allowed).then(|| (distance, name.to_owned()))
        })
        .collect();
    near.sort();
    near.dedup();
    near.into_iter().take(3).map(|(_, name)| name).collect()
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.origin.is_known() {
            write!(f, "{}: ", self.0.origin)?;
        }
        f.write_str(&self.0.message)?;
        match (self.host(), self.variable()) {
            (Some(host), Some(variable)) => write!(f, " (host {host}, variable {variable})")?,
            (Some(host), None) => write!(f, " (host {host})")?,
            (None, Some(variable)) => write!(f, " (variable {variable})")?,
            (None, None) => {}
        }
        self.hint().map_or(Ok(()), |hint| write!(f, "; {hint}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}
