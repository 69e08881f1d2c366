//! Items of a list or a map whose templates wait until something reads them.
//!
//! Ansible renders an item only when it is read. Rendering a whole container at once is quicker,
//! lets hosts share it, and comes to the same, unless an item has [`Effects`]. So such an item is
//! left in the container as a [`Postponed`], and is rendered by whatever looks at it.

use foldhash::HashMap;

use super::Runtime;
use super::calls::Given;
use super::effects::Effects;
use super::session::{Owner, Variables};
use crate::error::{PluginKind, Result};
use crate::python::{Args, Foreign, downcast, foreign};
use crate::value::{Kind, Map, Value};

#[derive(Clone, PartialEq)]
pub(super) struct Postponed {
    pub owner: Owner,
    pub node: Value,
}

impl Foreign for Postponed {
    fn type_name(&self) -> &'static str {
        "template"
    }
}

pub(super) fn is_postponed(value: &Value) -> bool {
    downcast::<Postponed>(value).is_some()
}

#[inline]
pub(super) fn holds_postponed(value: &Value) -> bool {
    value.holds_internal() && (is_postponed(value) || value.children().any(holds_postponed))
}

/// Whether it is data but for postponed items.
pub(super) fn is_postponed_or_data(value: &Value) -> bool {
    match value.kind() {
        _ if !value.holds_internal() => true,
        Kind::List(_) | Kind::Map(_) => value.children().all(is_postponed_or_data),
        _ => is_postponed(value),
    }
}

/// A pending container with its items rendered, except for those that have effects. The flag says
/// whether it has any of those.
pub(crate) fn render_items(variables: &dyn Variables, container: &Value) -> (Value, bool) {
    let mut postpones = false;
    let rendered = container.map_children(|item| {
        if !matches!(item.kind(), Kind::Template(_)) {
            return variables.resolve(None, item);
        }
        let (value, effects) = variables.session().attempt(|| variables.resolve(None, item));
        if effects == Effects::empty() {
            return value;
        }
        postpones = true;
        foreign(Postponed { owner: None, node: item.clone() })
    });
    (rendered, postpones)
}

/// A host's value as other hosts get it: its postponed items are still rendered for that host.
pub(crate) fn owned_by(value: Value, host: usize) -> Value {
    if !holds_postponed(&value) {
        return value;
    }
    match downcast(&value) {
        Some(Postponed { owner: None, node }) => {
            foreign(Postponed { owner: Some(host), node: node.clone() })
                .secret_if(value.is_secret())
        }
        _ => value.map_children(|child| owned_by(child.clone(), host)),
    }
}

/// How far a plugin looks into its arguments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reads {
    Everything,
    /// It counts or moves items, and gets what it looks at from the runtime.
    Nothing,
    /// As `Nothing`, but it compares or prints what it gets from the runtime.
    Attributes,
    /// The items of lists, at any depth.
    ListItems,
    /// The values of the keys that several maps have.
    SharedKeys,
    /// One key of each item.
    Member,
}

impl Reads {
    #[rustfmt::skip]
    pub fn of(kind: PluginKind, name: &str, args: Args) -> Self {
        use PluginKind::{Filter, Lookup, Test};
        match (kind, name) {
            (Filter,
                "attr" | "batch" | "count" | "d" | "default" | "dict2items" | "extract" | "first"
                | "items" | "last" | "length" | "list" | "mandatory" | "map" | "product" | "reject"
                | "random" | "rejectattr" | "reverse" | "select" | "selectattr" | "shuffle" | "slice"
                | "ternary" | "type_debug" | "zip" | "zip_longest" | "community.general.json_query")
            | (Test,
                "boolean" | "defined" | "float" | "integer" | "iterable" | "mapping" | "none"
                | "number" | "sequence" | "string" | "undefined")
            | (Lookup, "dict" | "list" | "vars") => Self::Nothing,
            (Filter, "dictsort") => Self::Attributes,
            (Filter, "groupby") if args.positional.first().is_some_and(is_text) => Self::Attributes,
            (Filter, "groupby" | "join" | "max" | "min" | "sort" | "sum" | "unique")
                if args.keyword("attribute").is_some_and(is_text) => Self::Attributes,
            (Filter, "flatten") => Self::ListItems,
            (Filter, "combine") => Self::SharedKeys,
            (Filter, "items2dict" | "rekey_on_member" | "subelements") => Self::Member,
            _ => Self::Everything,
        }
    }

    /// Whether what the plugin gets from the runtime may hold postponed items.
    pub fn takes_postponed(self) -> bool {
        matches!(self, Self::Nothing | Self::SharedKeys)
    }
}

/// The key that a [`Reads::Member`] filter looks at, if its arguments spell it out.
fn member_read_by(filter: &str, args: Args) -> Option<Value> {
    let argument = |name| args.positional.first().or(args.keyword(name));
    match filter {
        "items2dict" => Some(argument("key_name").cloned().unwrap_or_else(|| "key".into())),
        "rekey_on_member" => argument("key").cloned(),
        "subelements" => Some(argument("subelements")?.as_str()?.split('.').next()?.into()),
        _ => None,
    }
}

fn is_text(value: &Value) -> bool {
    value.as_str().is_some()
}

impl Runtime<'_> {
    /// `value`, rendered if it is itself postponed. What is inside it may still be.
    #[inline]
    pub(super) fn reached(&self, value: Value) -> Value {
        if value.holds_internal()
            && let Some(postponed) = downcast::<Postponed>(&value)
        {
            return self.render_postponed(&value, postponed).secret_if(value.is_secret());
        }
        value
    }

    #[cold]
    fn render_postponed(&self, item: &Value, postponed: &Postponed) -> Value {
        if let Some(known) = self.already_reached(item) {
            return known;
        }
        let value = self.variables.resolve(postponed.owner, &postponed.node);
        if self.tracks_identities() { self.own_item(item, postponed, value) } else { value }
    }

    /// `value` with nothing postponed in it.
    #[inline]
    pub fn completed(&self, value: Value) -> Result<Value> {
        if !holds_postponed(&value) {
            return Ok(value);
        }
        self.limits().admit(self.complete(&value, &mut HashMap::default())?)
    }

    /// `done` has each container so far beside its copy, so that what was one object stays one.
    fn complete(&self, value: &Value, done: &mut HashMap<usize, (Value, Value)>) -> Result<Value> {
        let Some(address) = value.address() else { return Ok(value.clone()) };
        if !holds_postponed(value) {
            return Ok(value.clone());
        }
        if let Some((_, copy)) = done.get(&address) {
            return Ok(copy.clone().secret_if(value.is_secret()));
        }
        self.charge(1)?;
        let copy = self.session.nested(|| {
            if is_postponed(value) {
                return self.complete(&self.frozen(self.reached(value.clone()))?, done);
            }
            let copy = value.try_map_children(|child| self.complete(child, done))?;
            self.note_copy(&copy, value);
            Ok(copy)
        })?;
        done.insert(address, (value.clone(), copy.clone()));
        Ok(copy)
    }

    /// Runs `work`, and says whether [`item`](Self::item) and its kin may give it postponed items.
    pub(super) fn giving_postponed<T>(&self, gives: bool, work: impl FnOnce() -> T) -> T {
        let outer = self.gives_postponed.replace(gives);
        let result = work();
        self.gives_postponed.set(outer);
        result
    }

    /// `value` as the running plugin can take it.
    pub(super) fn for_plugin(&self, value: Value) -> Result<Value> {
        if self.gives_postponed.get() { Ok(self.reached(value)) } else { self.completed(value) }
    }

    /// A plugin's input and arguments, with the postponed items that it will look at rendered.
    pub(super) fn as_far_as_read(
        &self,
        reads: Reads,
        name: &str,
        input: &Value,
        args: Args,
    ) -> Result<(Value, Given)> {
        let prepare = |value: &Value| match reads {
            Reads::Everything | Reads::Member => self.completed(value.clone()),
            Reads::Nothing | Reads::Attributes => Ok(self.reached(value.clone())),
            Reads::ListItems => self.with_list_items(value),
            Reads::SharedKeys => self.opened_throughout(&self.with_list_items(value)?),
        };
        let mut given = Given::converted(args, prepare)?;
        let mut input = match member_read_by(name, given.as_args()) {
            Some(key) => self.with_members(input, &key)?,
            None => prepare(input)?,
        };
        // Without options, a later value replaces an earlier one whatever they are.
        if reads == Reads::SharedKeys && !args.named.is_empty() {
            given.positional.insert(0, input);
            self.reach_shared_keys_of_terms(&mut given.positional)?;
            input = given.positional.remove(0);
        }
        Ok((input, given))
    }

    fn with_members(&self, items: &Value, key: &Value) -> Result<Value> {
        self.reached(items.clone()).try_map_children(|item| {
            let mut item = self.reached(item.clone());
            let Some(map) = item.as_map() else { return self.completed(item) };
            if let Some(member) = map.get_key(key)
                && holds_postponed(member)
            {
                let (member, original) = (self.completed(member.clone())?, item.clone());
                item.insert(key.clone(), member);
                self.note_copy(&item, &original);
            }
            Ok(item)
        })
    }

    fn with_list_items(&self, value: &Value) -> Result<Value> {
        let value = self.reached(value.clone());
        if value.as_list().is_none() || !holds_postponed(&value) {
            return Ok(value);
        }
        self.session.nested(|| value.try_map_children(|item| self.with_list_items(item)))
    }

    /// Each of `combine`'s terms is a map or a list of maps.
    fn reach_shared_keys_of_terms(&self, terms: &mut [Value]) -> Result<()> {
        let mut maps = Vec::new();
        for term in terms.iter() {
            maps.extend_from_slice(term.as_list().unwrap_or(std::slice::from_ref(term)));
        }
        self.reach_shared_keys(&mut maps)?;
        let mut maps = maps.into_iter();
        for term in terms {
            *term = match term.as_list() {
                Some(_) => term.map_children(|_| maps.next().unwrap_or_default()),
                None => maps.next().unwrap_or_default(),
            };
        }
        Ok(())
    }

    /// Renders what a deep merge of `values` has to look at.
    fn reach_shared_keys(&self, values: &mut [Value]) -> Result<()> {
        if values.len() < 2 || !values.iter().any(holds_postponed) {
            return Ok(());
        }
        let mut holders: indexmap::IndexMap<Value, Vec<usize>> = Default::default();
        for (index, value) in values.iter_mut().enumerate() {
            *value = self.opened_throughout(&self.reached(value.clone()))?;
            if value.as_list().is_some() {
                *value = self.completed(value.clone())?;
            }
            for key in value.as_map().into_iter().flat_map(Map::keys) {
                holders.entry(key.clone()).or_default().push(index);
            }
        }
        for (key, indexes) in holders {
            let under_key = |index: &usize| values[*index].as_map()?.get_key(&key).cloned();
            let mut shared: Vec<Value> = indexes.iter().filter_map(under_key).collect();
            self.session.nested(|| self.reach_shared_keys(&mut shared))?;
            for (index, item) in indexes.into_iter().zip(shared) {
                values[index].insert(key.clone(), item);
            }
        }
        Ok(())
    }
}
