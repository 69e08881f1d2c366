//! The immutable value tree, paths into it, and where each node came from.

mod convert;
mod map;
mod origin;
mod path;
mod permanent;
pub(crate) mod python;
mod time;

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arcstr::ArcStr;
use num_bigint::BigInt;

pub use map::Map;
pub use origin::{Origin, Source};
pub use path::{Step, VarPath};
pub(crate) use permanent::permanent;
pub use time::Timestamp;

use crate::error::{Error, Result};

/// What a secret prints as.
pub const MASK: &str = "********";

/// A node of data. Cloning is cheap, since text and containers are shared.
///
/// `==` compares content strictly: `1`, `1.0` and `true` all differ. It ignores origins, secrecy and
/// the order of keys.
#[derive(Default)]
pub struct Value {
    kind: Kind,
    origin: Origin,
    flags: u16,
    /// Roughly the bytes that it prints as. Sharing lets this far exceed the memory that it takes.
    weight: u32,
    depth: u16,
}

const SECRET: u16 = 1;
const TUPLE: u16 = 1 << 1;
const HOLDS_SECRET: u16 = 1 << 2;
const HOLDS_PENDING: u16 = 1 << 3;
const HOLDS_FAILURE: u16 = 1 << 4;
const HOLDS_INTERNAL: u16 = 1 << 5;
const DECRYPTED: u16 = 1 << 6;
const HOLDS_TUPLE: u16 = 1 << 7;
const HOLDS_TRUSTED: u16 = 1 << 8;
const SUBCLASS: u16 = 1 << 9;
/// The flags that a container takes from its items, so that most walks can skip it whole.
const INHERITED: u16 =
    HOLDS_SECRET | HOLDS_PENDING | HOLDS_FAILURE | HOLDS_INTERNAL | HOLDS_TUPLE | HOLDS_TRUSTED;
const NODE_WEIGHT: u32 = 8;

/// The content of a [`Value`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[repr(u64)] // Two whole words are quicker to copy than a byte and padding.
pub enum Kind {
    /// YAML's null, Python's `None`.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// An integer that does not fit [`Kind::Int`].
    BigInt(Arc<BigInt>),
    /// A floating-point number.
    Float(f64),
    /// Plain text, which is never rendered, whatever it looks like.
    Str(ArcStr),
    /// Binary data.
    Bytes(Arc<Vec<u8>>),
    /// A date, with or without a time.
    Timestamp(Arc<Timestamp>),
    /// A list.
    List(Arc<Vec<Value>>),
    /// A map, in the order that its keys were written.
    Map(Arc<Map>),
    /// Jinja source that has yet to be rendered. A resolved value holds none.
    Template(ArcStr),
    /// An Ansible Vault envelope that has yet to be opened. A resolved value holds none.
    Vault(ArcStr),
    /// Inside a template: something undefined or broken, which is an error only once it is used.
    #[doc(hidden)]
    Failed(Error),
    /// Inside a template: `omit`.
    #[doc(hidden)]
    Omit,
    /// Inside a template: something that isn't data, such as a macro or `hostvars`.
    #[doc(hidden)]
    Object(Object),
}

/// Something that only the template engine understands.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Object(Arc<Box<dyn Any + Send + Sync>>);

impl Value {
    /// Null, from nowhere.
    pub const NULL: Self =
        Self { kind: Kind::Null, origin: Origin::UNKNOWN, flags: 0, weight: NODE_WEIGHT, depth: 0 };

    /// A value with no origin.
    #[inline]
    pub fn new(kind: Kind) -> Self {
        let mut value = Self::NULL;
        let mut bytes = 0;
        match &kind {
            Kind::List(items) => items.iter().for_each(|item| value.absorb(item)),
            Kind::Map(map) => {
                map.iter().flat_map(<[_; 2]>::from).for_each(|item| value.absorb(item))
            }
            Kind::Str(text) => bytes = text.len(),
            Kind::Bytes(data) => bytes = data.len(),
            Kind::Template(_) => value.flags = HOLDS_PENDING,
            Kind::Vault(_) => value.flags = HOLDS_PENDING | HOLDS_SECRET | SECRET,
            Kind::Failed(_) => value.flags = HOLDS_FAILURE,
            Kind::Omit | Kind::Object(_) => value.flags = HOLDS_INTERNAL,
            _ => {}
        }
        value.weight = value.weight.saturating_add(bytes.try_into().unwrap_or(u32::MAX));
        value.kind = kind;
        value
    }

    fn absorb(&mut self, child: &Self) {
        self.flags |= child.flags & INHERITED;
        self.weight = self.weight.saturating_add(child.weight);
        self.depth = self.depth.max(child.depth.saturating_add(1));
    }

    /// Appends to a list, in place if nothing else holds it.
    pub(crate) fn push(&mut self, item: Self) {
        self.absorb(&item);
        if let Kind::List(items) = &mut self.kind {
            Arc::make_mut(items).push(item);
        }
    }

    /// Sets a key of a map, in place if nothing else holds it.
    pub(crate) fn insert(&mut self, key: Self, item: Self) {
        self.absorb(&key);
        self.absorb(&item);
        if let Kind::Map(map) = &mut self.kind
            && let Some(old) = Arc::make_mut(map).insert(key.clone(), item)
        {
            self.weight = self.weight.saturating_sub(key.weight).saturating_sub(old.weight);
        }
    }

    /// Roughly how many bytes it prints as.
    pub(crate) fn weight(&self) -> usize {
        self.weight as usize
    }

    /// How deep containers nest in it.
    pub(crate) fn depth(&self) -> usize {
        self.depth.into()
    }

    /// Text from a trusted file: a template if it holds Jinja's delimiters, else plain text.
    pub fn template(text: impl Into<ArcStr>) -> Self {
        let text = text.into();
        let opens_tag = text
            .match_indices('{')
            .any(|(at, _)| matches!(text.as_bytes().get(at + 1), Some(b'{' | b'%' | b'#')));
        let is_template = opens_tag || text.starts_with("#jinja2:");
        let mut value = Self::new(if is_template { Kind::Template(text) } else { Kind::Str(text) });
        value.flags |= HOLDS_TRUSTED;
        value
    }

    /// Whether it is text as its author wrote it in a trusted file, which may serve as an expression.
    pub(crate) fn is_trusted(&self) -> bool {
        self.flags & HOLDS_TRUSTED != 0 && self.as_written().is_some()
    }

    /// Binary data.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Kind::Bytes(Arc::new(bytes.into())))
    }

    /// A list that templates see as a Python tuple.
    pub(crate) fn tuple(items: impl Into<Vec<Value>>) -> Self {
        let mut tuple = Self::from(items.into());
        tuple.flags |= TUPLE | HOLDS_TUPLE;
        tuple
    }

    pub(crate) fn failed(error: Error) -> Self {
        Self::new(Kind::Failed(error))
    }

    pub(crate) fn object<T: Any + Send + Sync>(object: T) -> Self {
        Self::new(Kind::Object(Object(Arc::new(Box::new(object)))))
    }

    /// The content.
    #[inline]
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Where it was written.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The same value, written at `origin`.
    #[must_use]
    pub fn at(mut self, origin: Origin) -> Self {
        self.origin = origin;
        self
    }

    /// Whether the whole value is a secret, a container's keys and length included.
    pub fn is_secret(&self) -> bool {
        self.flags & SECRET != 0
    }

    /// Whether it or anything in it is a secret.
    pub fn holds_secret(&self) -> bool {
        self.flags & HOLDS_SECRET != 0
    }

    /// The same value, as a whole a secret if `secret` is true. A secret stays one.
    #[must_use]
    pub fn secret_if(mut self, secret: bool) -> Self {
        if secret {
            self.flags |= SECRET | HOLDS_SECRET;
        }
        self
    }

    /// The same template, whose text may be shown although its result is a secret.
    pub(crate) fn giving_secret(mut self) -> Self {
        self.flags |= HOLDS_SECRET;
        self
    }

    /// The same value with every scalar in it a secret. Its keys stay readable.
    #[must_use]
    pub fn with_secret_leaves(&self) -> Self {
        match self.kind {
            Kind::List(_) | Kind::Map(_) => self.map_children(Self::with_secret_leaves),
            _ => self.clone().secret_if(true),
        }
    }

    /// The value as it may be shown, with [`MASK`] for each secret.
    #[must_use]
    pub fn masked(&self) -> Self {
        let secret_key = || self.as_map().is_some_and(|map| map.keys().any(Self::holds_secret));
        if !self.holds_secret() {
            self.clone()
        } else if self.is_secret() || secret_key() {
            Self::from(MASK).at(self.origin())
        } else {
            self.map_children(Self::masked)
        }
    }

    /// The value with nothing in it marked as a secret, for a caller that means to write it out.
    #[must_use]
    pub fn revealed(&self) -> Self {
        if !self.holds_secret() {
            return self.clone();
        }
        let mut clear = self.clone();
        match &self.kind {
            Kind::List(items) => {
                clear.kind = Kind::List(Arc::new(items.iter().map(Self::revealed).collect()));
            }
            Kind::Map(map) => {
                let entries = map.iter().map(|(key, item)| (key.revealed(), item.revealed()));
                clear.kind = Kind::Map(Arc::new(entries.collect()));
            }
            _ => {}
        }
        clear.flags &= !(SECRET | HOLDS_SECRET | DECRYPTED);
        clear
    }

    /// The text that Python's `str` gives, with secrets in the clear: for use as data, such as a name
    /// to compare or a path to open. For a message, use [`shown`](Self::shown).
    pub fn text(&self) -> Cow<'_, str> {
        python::text(self)
    }

    /// The text that Python's `str` gives, with [`MASK`] for each secret: for people to read. All
    /// secrets look alike here, so never compare or store it.
    pub fn shown(&self) -> String {
        self.masked().text().into_owned()
    }

    /// Whether it holds a template to render or a vault envelope to open.
    pub fn is_pending(&self) -> bool {
        self.flags & HOLDS_PENDING != 0
    }

    /// The same value with each template in it turned into plain text.
    #[must_use]
    pub fn into_plain(self) -> Self {
        match &self.kind {
            _ if self.flags & (HOLDS_PENDING | HOLDS_TRUSTED) == 0 => self,
            Kind::Template(text) | Kind::Str(text) => {
                Self::from(text.clone()).at(self.origin()).secret_if(self.is_secret())
            }
            _ => self.map_children(|child| child.clone().into_plain()),
        }
    }

    /// The same value, as the secret content of an inline vault envelope.
    pub(crate) fn into_decrypted(mut self) -> Self {
        self.flags |= DECRYPTED;
        self.secret_if(true)
    }

    /// Whether it came straight out of an inline vault envelope.
    pub(crate) fn is_decrypted(&self) -> bool {
        self.flags & DECRYPTED != 0
    }

    pub(crate) fn holds_failure(&self) -> bool {
        self.flags & HOLDS_FAILURE != 0
    }

    /// Whether it is or holds `omit` or an object.
    pub(crate) fn holds_internal(&self) -> bool {
        self.flags & HOLDS_INTERNAL != 0
    }

    /// The same text as Jinja's `Markup`, or the same tuple as a group of `groupby`.
    pub(crate) fn into_subclass(mut self) -> Self {
        self.flags |= SUBCLASS;
        self
    }

    pub(crate) fn is_subclass(&self) -> bool {
        self.flags & SUBCLASS != 0
    }

    /// Whether it holds nothing that only a template may hold.
    pub(crate) fn is_finished(&self) -> bool {
        self.flags & (HOLDS_FAILURE | HOLDS_INTERNAL | HOLDS_TUPLE) == 0
    }

    /// This failed value, with another account of its failure.
    pub(crate) fn with_failure(&self, error: Error) -> Self {
        Self { kind: Kind::Failed(error), ..*self }
    }

    pub(crate) fn holds_tuple(&self) -> bool {
        self.flags & HOLDS_TUPLE != 0
    }

    /// Whether no template could tell the two apart: as `==`, and alike in key order and secrecy too.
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
                let mut entries = a.iter().zip(b.iter());
                Arc::ptr_eq(a, b)
                    || (a.len() == b.len()
                        && entries.all(|(a, b)| a.0.is_identical(b.0) && a.1.is_identical(b.1)))
            }
            (Kind::Failed(a), Kind::Failed(b)) => {
                self == other && a.origin() == b.origin() && a.host() == b.host()
            }
            (Kind::Template(_), _) => self == other && self.origin() == other.origin(),
            _ => self == other,
        }
    }

    pub(crate) fn is_tuple(&self) -> bool {
        self.flags & TUPLE != 0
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
            self.children().try_for_each(|child| child.wholly_defined().map(drop))?;
        }
        Ok(self)
    }

    /// A list's items or a map's values; nothing for a scalar.
    pub fn children(&self) -> impl Iterator<Item = &Value> {
        self.as_list().into_iter().flatten().chain(self.as_map().into_iter().flat_map(Map::values))
    }

    /// A container like this one, with `change` applied to each item. A scalar is returned as it is.
    #[must_use]
    pub fn map_children(&self, mut change: impl FnMut(&Value) -> Value) -> Self {
        let Ok(changed) =
            self.try_map_children(|child| Ok::<_, std::convert::Infallible>(change(child)));
        changed
    }

    /// Like [`map_children`](Self::map_children), for a change that can fail.
    pub fn try_map_children<E>(
        &self,
        mut change: impl FnMut(&Value) -> Result<Value, E>,
    ) -> Result<Self, E> {
        let changed = match &self.kind {
            Kind::List(items) => items.iter().map(change).collect::<Result<Self, E>>()?,
            Kind::Map(map) => {
                let mut copy = Map::clone(map);
                for item in copy.values_mut() {
                    *item = change(item)?;
                }
                copy.into()
            }
            _ => return Ok(self.clone()),
        };
        let mut changed = changed.at(self.origin()).secret_if(self.is_secret());
        if self.is_tuple() {
            changed.flags |= TUPLE | HOLDS_TUPLE | self.flags & SUBCLASS;
        }
        Ok(changed)
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    /// The boolean, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Kind::Bool(flag) = self.kind { Some(flag) } else { None }
    }

    /// The integer, if it is one that fits.
    pub fn as_i64(&self) -> Option<i64> {
        if let Kind::Int(number) = self.kind { Some(number) } else { None }
    }

    /// The text, if it is plain text.
    pub fn as_str(&self) -> Option<&str> {
        if let Kind::Str(text) = &self.kind { Some(text) } else { None }
    }

    /// The text as written, if it is plain text or a template.
    pub fn as_written(&self) -> Option<&ArcStr> {
        if let Kind::Str(text) | Kind::Template(text) = &self.kind { Some(text) } else { None }
    }

    /// The items, if it is a list.
    pub fn as_list(&self) -> Option<&[Value]> {
        if let Kind::List(items) = &self.kind { Some(items) } else { None }
    }

    /// The entries, if it is a map.
    pub fn as_map(&self) -> Option<&Map> {
        self.as_shared_map().map(Arc::as_ref)
    }

    pub(crate) fn as_shared_map(&self) -> Option<&Arc<Map>> {
        if let Kind::Map(map) = &self.kind { Some(map) } else { None }
    }

    pub(crate) fn as_object<T: Any>(&self) -> Option<&T> {
        if let Kind::Object(object) = &self.kind { object.0.downcast_ref() } else { None }
    }

    /// The value under `key`, if it is a map that has one.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// The address of its shared content, which identifies it for as long as a clone lives.
    pub(crate) fn address(&self) -> Option<usize> {
        match &self.kind {
            Kind::List(items) => Some(Arc::as_ptr(items).addr()),
            Kind::Map(map) => Some(Arc::as_ptr(map).addr()),
            Kind::Template(text) | Kind::Vault(text) => Some(text.as_ptr().addr()),
            Kind::Object(object) => Some(Arc::as_ptr(&object.0).addr()),
            _ => None,
        }
    }
}

impl Clone for Value {
    /// Most values are short scalars, which a call would take longer to return than to copy.
    #[inline(always)]
    fn clone(&self) -> Self {
        let kind = match &self.kind {
            Kind::Str(text) => Kind::Str(text.clone()),
            Kind::Null => Kind::Null,
            Kind::Int(number) => Kind::Int(*number),
            other => other.clone(),
        };
        Self { kind, ..*self }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        use Kind::*;
        match (&self.kind, &other.kind) {
            (Null, Null) | (Omit, Omit) => true,
            (Bool(a), Bool(b)) => a == b,
            (Int(a), Int(b)) => a == b,
            (BigInt(a), BigInt(b)) => a == b,
            (Float(a), Float(b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            (Str(a), Str(b)) | (Template(a), Template(b)) | (Vault(a), Vault(b)) => a == b,
            (Bytes(a), Bytes(b)) => a == b,
            (Timestamp(a), Timestamp(b)) => a == b,
            (List(a), List(b)) => a == b,
            (Map(a), Map(b)) => a == b,
            (Failed(a), Failed(b)) => a.kind() == b.kind() && a.message() == b.message(),
            (Object(a), Object(b)) => Arc::ptr_eq(&a.0, &b.0),
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        python::hash(self, state);
    }
}

/// Never shows a secret.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&python::repr(&self.masked()))
    }
}

/// As [`Value::shown`].
// Only for the library's users. In this crate a `to_string()` would pass the mask off as data, so
// CI compiles it once without this.
#[cfg(not(no_value_display))]
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown())
    }
}
