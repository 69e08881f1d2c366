//! Values while a Go template runs. Unlike kkvars's own, they have Go's types, and maps are shared
//! and can be changed.

use std::cell::{OnceCell, Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use arcstr::ArcStr;
use chrono::{DateTime, FixedOffset};
use foldhash::HashSet;

use super::functions::{Addresses, Version};
use super::reader::Unread;

#[derive(Clone, Default)]
pub(super) enum GoValue {
    /// What a key that isn't there gives. A field of it is missing too.
    #[default]
    Missing,
    /// A null in the data. A field of it is an error.
    Nil,
    Bool(bool),
    /// Go's `int`: a literal, a length or an index.
    Int(i64),
    /// Go's `int64`: a whole number in the data, or the result of arithmetic.
    Int64(i64),
    Float(f64),
    Text(ArcStr),
    List(Rc<List>),
    Dict(Rc<Dict>),
    /// A list of IP addresses that is too long to spell out.
    Addresses(Rc<Addresses>),
    Version(Rc<Version>),
    Time(DateTime<FixedOffset>),
}

pub(super) struct List {
    pub items: Vec<GoValue>,
    pub type_name: &'static str,
    /// A nil slice is empty, but JSON writes it as null.
    pub is_nil: bool,
    /// How deep lists nest directly in it.
    pub depth: usize,
    texts: OnceCell<HashSet<ArcStr>>,
}

impl List {
    /// Whether one of its items is this text.
    pub fn has_text(&self, text: &str) -> bool {
        let as_text =
            |item: &GoValue| if let GoValue::Text(it) = item { Some(it.clone()) } else { None };
        self.texts.get_or_init(|| self.items.iter().filter_map(as_text).collect()).contains(text)
    }
}

pub(super) const ANY_LIST: &str = "[]interface {}";
pub(super) const TEXT_LIST: &str = "[]string";
pub(super) const ANY_DICT: &str = "map[string]interface {}";
pub(super) const GROUPS_DICT: &str = "map[string][]string";

pub(super) type Entries = BTreeMap<ArcStr, GoValue>;

/// A map. One that stands for variables gets each entry from the [`Reader`](super::Reader) when it
/// is first asked for.
pub(super) struct Dict {
    pub entries: RefCell<Entries>,
    /// Where the other entries come from, until all have been read.
    pub unread: RefCell<Option<Unread>>,
    pub type_name: &'static str,
}

impl Dict {
    /// The entries that have been read, which after [`Reader::load`](super::Reader::load) is all.
    pub fn loaded(&self) -> Ref<'_, Entries> {
        self.entries.borrow()
    }
}

impl GoValue {
    pub fn typed_list(type_name: &'static str, items: Vec<Self>) -> Self {
        let depth_of = |item: &Self| if let Self::List(list) = item { list.depth } else { 0 };
        let depth = 1 + items.iter().map(depth_of).max().unwrap_or(0);
        Self::List(Rc::new(List { items, type_name, is_nil: false, depth, texts: OnceCell::new() }))
    }

    pub fn nil_list(type_name: &'static str) -> Self {
        Self::List(Rc::new(List {
            items: Vec::new(),
            type_name,
            is_nil: true,
            depth: 1,
            texts: OnceCell::new(),
        }))
    }

    pub fn texts(texts: impl IntoIterator<Item = impl Into<ArcStr>>) -> Self {
        Self::typed_list(TEXT_LIST, texts.into_iter().map(|text| Self::Text(text.into())).collect())
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Missing | Self::Nil)
    }

    /// The value as a list or a map holds it.
    pub fn stored(&self) -> Self {
        if self.is_nil() { Self::Nil } else { self.clone() }
    }

    pub fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Int(number) | Self::Int64(number) => Some(*number),
            _ => None,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "<nil>",
            Self::List(list) => list.type_name,
            Self::Dict(dict) => dict.type_name,
            Self::Addresses(_) => TEXT_LIST,
            Self::Version(_) => "*semver.Version",
            Self::Time(_) => "time.Time",
            _ => self.kind_name(),
        }
    }

    pub fn kind_name(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::List(_) | Self::Addresses(_) => "slice",
            Self::Dict(_) => "map",
            Self::Version(_) => "ptr",
            Self::Time(_) => "struct",
        }
    }

    /// Go's `reflect.DeepEqual` on loaded values: the types must be the same too.
    pub fn deep_equals(&self, other: &Self) -> bool {
        if self.type_name() != other.type_name() {
            return false;
        }
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) | (Self::Int64(a), Self::Int64(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Time(a), Self::Time(b)) => a == b,
            (Self::Version(a), Self::Version(b)) => a.original == b.original,
            (Self::List(a), Self::List(b)) => {
                a.is_nil == b.is_nil
                    && a.items.len() == b.items.len()
                    && a.items.iter().zip(&b.items).all(|(a, b)| a.deep_equals(b))
            }
            (Self::Dict(a), Self::Dict(b)) => {
                let (a, b) = (a.loaded(), b.loaded());
                a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| a.deep_equals(b))
            }
            _ => self.is_nil(),
        }
    }
}

impl From<bool> for GoValue {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<&str> for GoValue {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for GoValue {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<Vec<GoValue>> for GoValue {
    fn from(items: Vec<GoValue>) -> Self {
        Self::typed_list(ANY_LIST, items)
    }
}
