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
    /// A value that only a run can know. Its [`Cause`] says what it waits for.
    Unknown,
}

/// Why it went wrong, where code acts on the reason. Ask this, never the message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// No variable has this name.
    MissingVariable(String),
    /// A map or an object has no key or attribute of this name.
    MissingAttribute(String),
    /// `hostvars` has no host of this name.
    MissingHost(String),
    /// No filter, test or lookup has this name.
    UnknownPlugin {
        /// Which of the three the template asked for.
        kind: PluginKind,
        /// The name as the template spells it.
        name: String,
    },
    /// The input is past this limit.
    PastLimit(Limit),
    /// A host refused the key or the password.
    LoginDenied,
    /// A host has no Python for a module that needs one.
    NoPython,
    /// What was given as an option, such as the extra variables, has the wrong form.
    WrongOption,
    /// Only a run knows how this task ends.
    WaitsForTask {
        /// Its name as written, or else its module.
        name: String,
        /// Where it starts.
        origin: Origin,
    },
    /// Only a run knows this fact.
    WaitsForFact(String),
    /// Only a run knows the answer to this item of `vars_prompt`.
    WaitsForPrompt(String),
    /// Only a run knows what this call gives: it draws on chance or the clock, or has effects.
    WaitsForCall(String),
}

impl Cause {
    /// Whether it holds text from the user's data, which could be a secret.
    fn quotes_input(&self) -> bool {
        match self {
            Self::MissingVariable(_)
            | Self::MissingAttribute(_)
            | Self::MissingHost(_)
            | Self::UnknownPlugin { .. } => true,
            Self::PastLimit(_)
            | Self::LoginDenied
            | Self::NoPython
            | Self::WrongOption
            | Self::WaitsForTask { .. }
            | Self::WaitsForFact(_)
            | Self::WaitsForPrompt(_)
            | Self::WaitsForCall(_) => false,
        }
    }
}

/// The kinds of plugin that a template calls by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PluginKind {
    /// `value | name`
    Filter,
    /// `value is name`
    Test,
    /// `lookup('name')`
    Lookup,
}

impl fmt::Display for PluginKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Filter => "filter",
            Self::Test => "test",
            Self::Lookup => "lookup",
        })
    }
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
    hint: Option<String>,
    cause: Option<Cause>,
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
            hint: None,
            cause: None,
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
            .with_cause(Cause::MissingVariable(name.to_owned()))
    }

    /// What stands for a value that only a run can know.
    pub(crate) fn unknown(cause: Cause) -> Self {
        let awaited = match &cause {
            Cause::WaitsForTask { name, origin } => {
                format!("the result of the task '{name}' ({origin})")
            }
            Cause::WaitsForFact(name) if name == "ansible_facts" => "the host's facts".to_owned(),
            Cause::WaitsForFact(name) => format!("the fact '{name}'"),
            Cause::WaitsForPrompt(name) => format!("the answer to the prompt '{name}'"),
            Cause::WaitsForCall(name) => format!("the result of {name}"),
            _ => "this".to_owned(),
        };
        let error = Self::new(ErrorKind::Unknown, format!("only a run knows {awaited}"));
        if matches!(cause, Cause::WaitsForFact(_)) {
            return error.with_cause(cause).with_hint("give the host's facts with --facts");
        }
        error.with_cause(cause)
    }

    pub(crate) fn is_unknown(&self) -> bool {
        self.kind() == ErrorKind::Unknown
    }

    /// Whether it depends on how much was already in progress, and not on the value alone.
    pub(crate) fn is_too_deep(&self) -> bool {
        matches!(self.cause(), Some(Cause::PastLimit(Limit::TemplateDepth | Limit::Work)))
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

    /// The same for any host. Hosts share work only where their unknowns are the same.
    pub(crate) fn without_host(self) -> Self {
        self.edit(|details| details.host = None)
    }

    /// Sets the variable that was asked for.
    #[must_use]
    pub fn in_variable(self, variable: impl Into<String>) -> Self {
        self.edit(|details| details.variable = Some(variable.into()))
    }

    /// Sets the reason that code may act on.
    #[must_use]
    #[doc(hidden)]
    pub fn with_cause(self, cause: Cause) -> Self {
        self.edit(|details| details.cause = Some(cause))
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
            details.hint = None;
            if details.cause.as_ref().is_some_and(Cause::quotes_input) {
                details.cause = None;
            }
        })
    }

    /// Hints at the `candidates` that are spelt nearly like `wrong`, if there are any.
    #[must_use]
    #[doc(hidden)]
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

    /// The reason, if it is one that code may act on.
    pub fn cause(&self) -> Option<&Cause> {
        self.0.cause.as_ref()
    }

    /// What happened, without its place, host, variable or hint.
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
        match self.cause() {
            Some(Cause::MissingVariable(name)) => Some(name),
            _ => None,
        }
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
    let mut near = Vec::new();
    for candidate in candidates {
        let name = candidate.as_ref();
        if name == wrong || name.len().abs_diff(wrong.len()) > allowed {
            continue;
        }
        // The distance is slow to work out, and a project has thousands of long names.
        if wrong.is_ascii() && name.is_ascii() && unshared_letters(wrong, name) > 2 * allowed {
            continue;
        }
        let distance = strsim::osa_distance(&lower, &name.to_lowercase());
        if distance <= allowed {
            near.push((distance, name.to_owned()));
        }
    }
    near.sort();
    near.dedup();
    near.into_iter().take(3).map(|(_, name)| name).collect()
}

/// How many letters one ASCII text has and the other lacks. An edit changes that by two at most.
fn unshared_letters(first: &str, second: &str) -> usize {
    let mut balance = [0_i16; 128];
    for (text, step) in [(first, 1), (second, -1)] {
        for letter in text.bytes() {
            let count = &mut balance[usize::from(letter.to_ascii_lowercase())];
            *count = count.saturating_add(step);
        }
    }
    balance.iter().map(|count| usize::from(count.unsigned_abs())).sum()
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
        if let Some(hint) = self.hint() {
            write!(f, "; {hint}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}
