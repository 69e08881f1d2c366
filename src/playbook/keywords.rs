//! The keywords that a task inherits from its play, roles, blocks and imports.

use super::syntax::wrong_type;
use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

/// What a keyword's value must be, unless it is a template.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Flag,
    Number,
    Text,
    /// One item or a list. Each item is kept on its own.
    Items,
    /// One map or a list of maps.
    Maps,
}

macro_rules! keywords {
    ($($variant:ident $name:literal $shape:ident,)+) => {
        /// A keyword that tasks inherit.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Keyword {
            $(#[doc = concat!("`", $name, "`.")] $variant,)+
        }

        /// In the order of the variants.
        const TABLE: &[(Keyword, &str, Shape)] = &[$((Keyword::$variant, $name, Shape::$shape),)+];
    };
}

keywords! {
    AnyErrorsFatal "any_errors_fatal" Flag,
    Become "become" Flag,
    BecomeExe "become_exe" Text,
    BecomeFlags "become_flags" Text,
    BecomeMethod "become_method" Text,
    BecomeUser "become_user" Text,
    CheckMode "check_mode" Flag,
    Collections "collections" Items,
    Connection "connection" Text,
    Debugger "debugger" Text,
    DelegateFacts "delegate_facts" Flag,
    DelegateTo "delegate_to" Text,
    Diff "diff" Flag,
    Environment "environment" Maps,
    IgnoreErrors "ignore_errors" Flag,
    IgnoreUnreachable "ignore_unreachable" Flag,
    ModuleDefaults "module_defaults" Maps,
    NoLog "no_log" Flag,
    Notify "notify" Text,
    Port "port" Number,
    RemoteUser "remote_user" Text,
    RunOnce "run_once" Flag,
    Tags "tags" Items,
    Throttle "throttle" Number,
    Timeout "timeout" Number,
    When "when" Items,
}

impl Keyword {
    pub(super) fn from_key(key: &Value) -> Option<Self> {
        let (keyword, _, _) = TABLE.iter().find(|(_, name, _)| key.as_str() == Some(name))?;
        Some(*keyword)
    }

    /// Its name in a playbook.
    pub fn name(self) -> &'static str {
        let (_, name, _) = TABLE[self as usize];
        name
    }

    fn shape(self) -> Shape {
        let (_, _, shape) = TABLE[self as usize];
        shape
    }
}

/// Keywords as written, from the outermost place to the innermost.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Keywords(Vec<(Keyword, Value)>);

impl Keywords {
    /// Each value of `keyword`, the outermost first. For `when`, `tags`, `environment` and
    /// `module_defaults` they add up, one item at a time; for the others the last one counts.
    pub fn all(&self, keyword: Keyword) -> impl DoubleEndedIterator<Item = &Value> {
        self.0.iter().filter(move |(known, _)| *known == keyword).map(|(_, value)| value)
    }

    /// The innermost value of `keyword`.
    pub fn get(&self, keyword: Keyword) -> Option<&Value> {
        self.all(keyword).next_back()
    }

    pub(super) fn add(&mut self, keyword: Keyword, value: &Value) -> Result<()> {
        let (name, shape) = (keyword.name(), keyword.shape());
        if keyword == Keyword::Tags
            && let Some(text) = value.as_str()
        {
            for tag in text.split(',') {
                let tag = Value::from(tag.trim()).at(value.origin()).secret_if(value.is_secret());
                self.0.push((keyword, tag));
            }
        } else if matches!(keyword, Keyword::Notify | Keyword::Collections) {
            // An inner list replaces an outer one, so it is kept whole.
            for item in value.one_or_many() {
                check(item, name, shape)?;
            }
            self.0.push((keyword, value.clone()));
        } else if matches!(shape, Shape::Items | Shape::Maps) {
            for item in value.one_or_many() {
                // What is left of a condition that was commented out.
                if keyword == Keyword::When && item.is_null() {
                    continue;
                }
                check(item, name, shape)?;
                self.0.push((keyword, item.clone()));
            }
        } else {
            check(value, name, shape)?;
            self.0.push((keyword, value.clone()));
        }
        Ok(())
    }

    pub(super) fn extend(&mut self, inner: &Self) {
        self.0.extend_from_slice(&inner.0);
    }

    pub(super) fn remove(&mut self, keyword: Keyword) {
        self.0.retain(|(known, _)| *known != keyword);
    }
}

/// Refuses a value that can never have the right type.
pub(super) fn check(value: &Value, name: &str, shape: Shape) -> Result<()> {
    if value.is_null() || matches!(value.kind(), Kind::Template(_) | Kind::Vault(_)) {
        return Ok(());
    }
    let (fits, wanted) = match shape {
        Shape::Flag => (python::boolean(value).is_some(), "true or false"),
        Shape::Number => (value.text().trim().parse::<f64>().is_ok(), "a number"),
        Shape::Text => (value.as_list().is_none() && value.as_map().is_none(), "text"),
        Shape::Items => (value.as_map().is_none(), "text or a list of text"),
        Shape::Maps => (value.as_map().is_some(), "a map"),
    };
    if fits { Ok(()) } else { Err(wrong_type(value, &format!("'{name}'"), wanted)) }
}

/// The error for a key that `place` does not take.
pub(super) fn unknown(key: &Value, place: &str, own: &[&'static str]) -> Error {
    let name = key.shown();
    let error = Error::syntax(format!("'{name}' is not a keyword of {place}")).at(key.origin());
    error.suggesting(&name, names().chain(own.iter().copied()))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.iter().map(|(_, name, _)| *name)
}
