//! The keywords that a task inherits from its play, roles, blocks and imports.

use crate::error::{Error, Result};
use crate::value::{Kind, Value, python};

use super::{one_or_many, wrong_type};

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
        pub enum Keyword {
            $(#[doc = concat!("`", $name, "`.")] $variant,)+
        }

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
        TABLE.iter().find(|(_, name, _)| key.as_str() == Some(name)).map(|(keyword, ..)| *keyword)
    }

    /// Its name in a playbook.
    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }
}

/// Keywords as written, from the outermost place to the innermost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keywords(Vec<(Keyword, Value)>);

impl Keywords {
    /// Each value of `keyword`, the outermost first. For `when`, `tags`, `collections`, `environment` and
    /// `module_defaults` they add up, one item at a time; for the others the last one counts.
    pub fn all(&self, keyword: Keyword) -> impl DoubleEndedIterator<Item = &Value> {
        self.0.iter().filter(move |(known, _)| *known == keyword).map(|(_, value)| value)
    }

    /// The innermost value of `keyword`.
    pub fn get(&self, keyword: Keyword) -> Option<&Value> {
        self.all(keyword).next_back()
    }

    pub(super) fn add(&mut self, keyword: Keyword, value: &Value) -> Result<()> {
        let shape = TABLE[keyword as usize].2;
        match (keyword, shape, value.as_str()) {
            (Keyword::Tags, _, Some(text)) => {
                self.0.extend(
                    text.split(',')
                        .map(|tag| (keyword, Value::from(tag.trim()).at(value.origin()))),
                );
            }
            (Keyword::Notify, ..) => {
                one_or_many(value).iter().try_for_each(|name| check(name, "notify", shape))?;
                self.0.push((keyword, value.clone()));
            }
            (_, Shape::Items | Shape::Maps, _) => {
                for item in one_or_many(value) {
                    check(item, keyword.name(), shape)?;
                    self.0.push((keyword, item.clone()));
                }
            }
            _ => {
                check(value, keyword.name(), shape)?;
                self.0.push((keyword, value.clone()));
            }
        }
        Ok(())
    }

    pub(super) fn extend(&mut self, inner: &Self) {
        self.0.extend_from_slice(&inner.0);
    }

    pub(super) fn only(&self, keyword: Keyword) -> Self {
        Self(self.all(keyword).map(|value| (keyword, value.clone())).collect())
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
        Shape::Number => (python::text(value).trim().parse::<f64>().is_ok(), "a number"),
        Shape::Text => (value.as_list().is_none() && value.as_map().is_none(), "text"),
        Shape::Items => (value.as_map().is_none(), "text or a list of text"),
        Shape::Maps => (value.as_map().is_some(), "a map"),
    };
    if fits { Ok(()) } else { Err(wrong_type(value, &format!("'{name}'"), wanted)) }
}

/// The error for a key that `place` does not take.
pub(super) fn unknown(key: &Value, place: &str, own: &[&'static str]) -> Error {
    let error = Error::syntax(format!("'{key}' is not a keyword of {place}")).at(key.origin());
    error.suggesting(&key.to_string(), names().chain(own.iter().copied()))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.iter().map(|(_, name, _)| *name)
}
