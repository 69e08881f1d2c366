//! The immutable value tree, paths into it, and where each node came from.

mod convert;
mod flags;
mod in_templates;
mod map;
mod origin;
mod path;
mod permanent;
pub(crate) mod python;
mod secrets;
mod time;
mod unknown;

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arcstr::ArcStr;
use num_bigint::BigInt;

use flags::Flags;
pub(crate) use map::HashedKey;
pub use map::Map;
pub use origin::{Origin, Source};
pub use path::{Step, VarPath};
#[doc(hidden)]
pub use permanent::free_all_text;
pub(crate) use permanent::permanent;
pub use secrets::MASK;
pub use time::Timestamp;

use crate::error::{Error, Result};

/// A node of data. Cloning is cheap, since text and containers are shared.
///
/// `==` compares content strictly: `1`, `1.0` and `true` all differ. It ignores origins, secrecy
/// and the order of keys.
#[derive(Default)]
pub struct Value {
    kind: Kind,
    origin: Origin,
    flags: Flags,
    /// Roughly the bytes that it prints as. Sharing lets this far exceed the memory that it takes.
    weight: u32,
    depth: u16,
}

/// What a value weighs beside its text and its items.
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
    pub const NULL: Self = Self {
        kind: Kind::Null,
        origin: Origin::UNKNOWN,
        flags: Flags::empty(),
        weight: NODE_WEIGHT,
        depth: 0,
    };

    /// A value with no origin.
    #[inline]
    pub fn new(kind: Kind) -> Self {
        let mut value = Self::NULL;
        let mut bytes = 0;
        match &kind {
            Kind::List(items) => {
                for item in items.iter() {
                    value.count_child(item);
                }
            }
            Kind::Map(map) => {
                for (key, item) in map.iter() {
                    value.count_child(key);
                    value.count_child(item);
                }
            }
            Kind::Str(text) => bytes = text.len(),
            Kind::Bytes(data) => bytes = data.len(),
            Kind::Template(_) => value.flags = Flags::HOLDS_PENDING,
            Kind::Vault(_) => {
                value.flags = Flags::HOLDS_PENDING | Flags::HOLDS_SECRET | Flags::SECRET
            }
            Kind::Failed(_) => value.flags = Flags::HOLDS_FAILURE,
            Kind::Omit | Kind::Object(_) => value.flags = Flags::HOLDS_INTERNAL,
            _ => {}
        }
        value.weight = value.weight.saturating_add(bytes.try_into().unwrap_or(u32::MAX));
        value.kind = kind;
        value
    }

    /// Adds a child to its flags, weight and depth.
    fn count_child(&mut self, child: &Self) {
        self.flags |= child.flags & Flags::INHERITED;
        self.weight = self.weight.saturating_add(child.weight);
        self.depth = self.depth.max(child.depth.saturating_add(1));
    }

    /// Appends to a list, in place if nothing else holds it.
    pub(crate) fn push(&mut self, item: Self) {
        self.count_child(&item);
        if let Kind::List(items) = &mut self.kind {
            Arc::make_mut(items).push(item);
        }
    }

    /// Sets a key of a map, in place if nothing else holds it.
    pub(crate) fn insert(&mut self, key: Self, item: Self) {
        self.count_child(&key);
        self.count_child(&item);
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
        value.flags |= Flags::HOLDS_TRUSTED;
        value
    }

    /// The same value with templates of its own. The resolver knows a template by its address, and
    /// two that read alike must each draw their own chance and run their own commands.
    pub(crate) fn with_own_templates(mut self) -> Self {
        if let Kind::Template(text) = &mut self.kind {
            *text = text.as_str().into();
        } else if self.is_pending() {
            return self.map_children(|child| child.clone().with_own_templates());
        }
        self
    }

    /// Whether it is text as its author wrote it in a trusted file, which may serve as an
    /// expression.
    pub(crate) fn is_trusted(&self) -> bool {
        self.flags.contains(Flags::HOLDS_TRUSTED) && self.as_written().is_some()
    }

    /// A null that was written as nothing at all, which kustomize tells from `null`.
    pub(crate) fn blank() -> Self {
        Self { flags: Flags::BLANK, ..Self::NULL }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.flags.contains(Flags::BLANK)
    }

    /// Binary data.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Kind::Bytes(Arc::new(bytes.into())))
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

    /// Whether it holds a template to render or a vault envelope to open.
    pub fn is_pending(&self) -> bool {
        self.flags.contains(Flags::HOLDS_PENDING)
    }

    /// The same value with each template in it turned into plain text.
    #[must_use]
    pub fn into_plain(self) -> Self {
        if !self.flags.intersects(Flags::HOLDS_PENDING | Flags::HOLDS_TRUSTED) {
            return self;
        }
        match &self.kind {
            Kind::Template(text) | Kind::Str(text) => {
                let mut plain = Self::from(text.clone()).at(self.origin());
                plain.flags |= self.flags & (Flags::FROM_YAML | Flags::HOLDS_UNSAFE);
                plain.secret_if(self.is_secret())
            }
            _ => self.map_children(|child| child.clone().into_plain()),
        }
    }

    /// A list's items or a map's values; nothing for a scalar.
    pub fn children(&self) -> impl Iterator<Item = &Value> {
        let items = self.as_list().into_iter().flatten();
        let values = self.as_map().into_iter().flat_map(Map::values);
        items.chain(values)
    }

    /// A container like this one, with `change` applied to each item. A scalar is returned as it
    /// is.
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
            changed.flags |= Flags::TUPLE | Flags::HOLDS_TUPLE | (self.flags & Flags::SUBCLASS);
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

    /// A list's items, nothing for null, or else the value alone: for a setting that takes either.
    pub(crate) fn one_or_many(&self) -> &[Value] {
        match &self.kind {
            Kind::Null => &[],
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The entries, if it is a map.
    pub fn as_map(&self) -> Option<&Map> {
        self.as_shared_map().map(Arc::as_ref)
    }

    pub(crate) fn as_shared_map(&self) -> Option<&Arc<Map>> {
        if let Kind::Map(map) = &self.kind { Some(map) } else { None }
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
