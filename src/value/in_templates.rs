//! What only a template sees in a value: failures, objects, and Python's tuples and subclasses.

use std::any::Any;
use std::sync::Arc;

use super::{Flags, Kind, Object, Value};
use crate::error::{Error, Result};

impl Value {
    pub(crate) fn failed(error: Error) -> Self {
        Self::new(Kind::Failed(error))
    }

    /// This failed value, with another account of its failure.
    pub(crate) fn with_failure(&self, error: Error) -> Self {
        Self { kind: Kind::Failed(error), ..*self }
    }

    pub(crate) fn holds_failure(&self) -> bool {
        self.flags.contains(Flags::HOLDS_FAILURE)
    }

    /// Raises this value's own failure, as using an undefined value does.
    #[inline]
    pub(crate) fn defined(&self) -> Result<&Self> {
        match &self.kind {
            Kind::Failed(error) => Err(error.clone()),
            _ => Ok(self),
        }
    }

    /// Raises the first failure anywhere in this value.
    pub(crate) fn wholly_defined(&self) -> Result<&Self> {
        if self.holds_failure() {
            self.defined()?;
            for child in self.children() {
                child.wholly_defined()?;
            }
        }
        Ok(self)
    }

    pub(crate) fn object<T: Any + Send + Sync>(object: T) -> Self {
        Self::new(Kind::Object(Object(Arc::new(Box::new(object)))))
    }

    pub(crate) fn as_object<T: Any>(&self) -> Option<&T> {
        if let Kind::Object(object) = &self.kind { object.0.downcast_ref() } else { None }
    }

    /// Whether it is or holds `omit` or an object.
    pub(crate) fn holds_internal(&self) -> bool {
        self.flags.contains(Flags::HOLDS_INTERNAL)
    }

    /// A list that templates see as a Python tuple.
    pub(crate) fn tuple(items: impl Into<Vec<Value>>) -> Self {
        let mut tuple = Self::from(items.into());
        tuple.flags |= Flags::TUPLE | Flags::HOLDS_TUPLE;
        tuple
    }

    pub(crate) fn is_tuple(&self) -> bool {
        self.flags.contains(Flags::TUPLE)
    }

    pub(crate) fn holds_tuple(&self) -> bool {
        self.flags.contains(Flags::HOLDS_TUPLE)
    }

    /// The same text as Jinja's `Markup`, or the same tuple as a group of `groupby`.
    pub(crate) fn into_subclass(mut self) -> Self {
        self.flags |= Flags::SUBCLASS;
        self
    }

    pub(crate) fn is_subclass(&self) -> bool {
        self.flags.contains(Flags::SUBCLASS)
    }

    /// The same value, marked or not as text that is never read as a list or a map.
    pub(crate) fn verbatim_if(mut self, is_verbatim: bool) -> Self {
        self.flags.set(Flags::VERBATIM, is_verbatim);
        self
    }

    /// The same text, marked as spelt out in a trusted YAML file.
    pub(crate) fn spelt_in_yaml(mut self) -> Self {
        self.flags |= Flags::FROM_YAML;
        self
    }

    pub(crate) fn is_spelt_in_yaml(&self) -> bool {
        self.flags.contains(Flags::FROM_YAML)
    }

    /// The same value, marked if it is a fact, a result or the like. Its items aren't marked.
    pub(crate) fn unsafe_if(mut self, is_unsafe: bool) -> Self {
        if is_unsafe {
            self.flags |= Flags::HOLDS_UNSAFE | Flags::WHOLLY_UNSAFE;
        }
        self
    }

    pub(crate) fn is_wholly_unsafe(&self) -> bool {
        self.flags.contains(Flags::WHOLLY_UNSAFE)
    }

    pub(crate) fn holds_unsafe(&self) -> bool {
        self.flags.contains(Flags::HOLDS_UNSAFE)
    }

    pub(crate) fn is_verbatim(&self) -> bool {
        self.flags.contains(Flags::VERBATIM)
    }

    /// Whether it holds nothing that only a template may hold.
    pub(crate) fn is_finished(&self) -> bool {
        !self.flags.intersects(Flags::HOLDS_FAILURE | Flags::HOLDS_INTERNAL | Flags::HOLDS_TUPLE)
    }

    /// Whether no template could tell the two apart: as `==`, and alike in key order and secrecy
    /// too.
    pub(crate) fn is_identical(&self, other: &Self) -> bool {
        if self.flags != other.flags || self.weight != other.weight {
            return false;
        }
        match (&self.kind, &other.kind) {
            (Kind::List(a), Kind::List(b)) => {
                Arc::ptr_eq(a, b)
                    || (a.len() == b.len()
                        && a.iter().zip(b.iter()).all(|(a, b)| a.is_identical(b)))
            }
            (Kind::Map(a), Kind::Map(b)) => {
                let same_keys = || a.keys().zip(b.keys()).all(|(a, b)| a.is_identical(b));
                let same_values = || a.values().zip(b.values()).all(|(a, b)| a.is_identical(b));
                Arc::ptr_eq(a, b) || (a.len() == b.len() && same_keys() && same_values())
            }
            (Kind::Failed(a), Kind::Failed(b)) => {
                self == other && a.origin() == b.origin() && a.host() == b.host()
            }
            // Its errors name its line, and its lookups search beside its file.
            (Kind::Template(_), _) => self == other && self.origin() == other.origin(),
            _ => self == other,
        }
    }
}
