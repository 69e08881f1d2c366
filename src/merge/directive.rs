//! `$patch` and `$remove`.

use foldhash::HashSet;

use super::cursor::MergeCursor;
use super::merged_container;
use super::rules::Policy;
use crate::error::Result;
use crate::value::{Kind, Map, Value};

pub(super) const PATCH: &str = "$patch";
const REMOVE: &str = "$remove";

/// Kubernetes' other directives, which would otherwise pass for data.
const UNSUPPORTED: &[&str] = &["$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/"];

/// What a patch asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Action {
    #[default]
    Merge,
    Replace,
    Delete,
}

/// What `value` asks for, if it is a map. Refuses a misspelt or misplaced directive among its keys.
pub(super) fn action(cursor: &MergeCursor, value: &Value) -> Result<Action> {
    let mut action = Action::Merge;
    for (key, word) in value.as_map().into_iter().flat_map(Map::iter) {
        let Some(name) = key.as_str().filter(|name| name.starts_with('$')) else { continue };
        let refuse = |culprit: &Value, problem: &str| {
            let message = format!("{} {problem}", cursor.quote(value, culprit));
            cursor.error(culprit, message).at(value.origin())
        };
        if name == PATCH {
            action = match word.defined()?.as_str() {
                Some("merge") => Action::Merge,
                Some("replace") => Action::Replace,
                Some("delete") => Action::Delete,
                _ => {
                    return Err(refuse(word, "is not a known $patch directive")
                        .with_hint("use replace or delete"));
                }
            };
        } else if name == REMOVE {
            return Err(refuse(key, "must be the only key of a list's element"));
        } else if UNSUPPORTED.iter().any(|known| name.starts_with(known)) {
            return Err(refuse(key, "is a directive that kkvars does not support"));
        } else if is_misspelt(name) {
            return Err(refuse(key, "is not a directive")
                .with_hint("the directives are $patch and $remove"));
        }
    }
    Ok(action)
}

/// Whether `patch` deletes the value that it is merged over.
pub(super) fn deletes(cursor: &MergeCursor, patch: &Value) -> Result<bool> {
    Ok(match patch.kind() {
        Kind::Null => cursor.deletes_nulls(),
        Kind::List(_) => ListPatch::read(cursor, patch)?.action == Action::Delete,
        _ => action(cursor, patch)? == Action::Delete,
    })
}

/// Keys such as `$ref`, `$schema` and MongoDB's `$match` are data.
fn is_misspelt(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_near = |directive| strsim::osa_distance(&name, directive) <= 1;
    name != "$match"
        && (matches!(name.as_str(), "$delete" | "$replace") || is_near(PATCH) || is_near(REMOVE))
}

pub(super) fn is_directive_key(key: &Value) -> bool {
    key.as_str() == Some(PATCH)
}

/// `patch`, a map or a list, marked to hide whatever lies below it.
pub(super) fn replacing(patch: &Value) -> Value {
    let mut marker: Map = [(PATCH, "replace")].into_iter().collect();
    match patch.kind() {
        Kind::Map(map) => {
            marker.extend(map.iter().filter(|(key, _)| !is_directive_key(key)));
            merged_container(marker, None, patch)
        }
        Kind::List(items) => merged_container(
            items.iter().cloned().chain([marker.into()]).collect::<Value>(),
            None,
            patch,
        ),
        _ => patch.clone(),
    }
}

/// A list, with its directives told from its content.
pub(super) struct ListPatch<'v> {
    pub list: &'v Value,
    /// What a lone `{$patch: …}` element asks for.
    pub action: Action,
    /// The values of `{$remove: …}` elements.
    pub removed: HashSet<&'v Value>,
    /// Each element that is a directive and no content, in order.
    pub directives: Vec<&'v Value>,
    /// The other elements, and those with `$patch: delete`, each with its index in the list.
    pub elements: Vec<Element<'v>>,
}

#[derive(Clone, Copy)]
pub(super) struct Element<'v> {
    pub index: usize,
    pub value: &'v Value,
    pub deletes: bool,
}

impl<'v> ListPatch<'v> {
    fn empty(list: &'v Value) -> Self {
        Self {
            list,
            action: Action::Merge,
            removed: HashSet::default(),
            directives: Vec::new(),
            elements: Vec::with_capacity(list.as_list().map_or(0, <[_]>::len)),
        }
    }

    pub fn read(cursor: &MergeCursor, list: &'v Value) -> Result<Self> {
        let mut patch = Self::empty(list);
        for (index, value) in list.as_list().unwrap_or_default().iter().enumerate() {
            match value.as_map() {
                Some(map) if has_dollar_key(map) => {
                    let here = cursor.element(index).within(list);
                    patch.read_directive(&here, index, value, map)?;
                }
                _ => patch.elements.push(Element { index, value, deletes: false }),
            }
        }
        Ok(patch)
    }

    fn read_directive(
        &mut self,
        cursor: &MergeCursor,
        index: usize,
        value: &'v Value,
        map: &'v Map,
    ) -> Result<()> {
        let is_alone = map.len() == 1;
        if is_alone && let Some(removed) = map.get(REMOVE) {
            if removed.wholly_defined()?.as_list().is_some() {
                let error = cursor.error(value, "$remove takes one value");
                return Err(error.with_hint("write one $remove for each"));
            }
            self.removed.insert(removed);
            self.directives.push(value);
            return Ok(());
        }
        let asked = action(cursor, value)?;
        if is_alone && map.contains(PATCH) {
            if asked != Action::Merge {
                self.action = asked;
            }
            self.directives.push(value);
            return Ok(());
        }
        let deletes = asked == Action::Delete;
        self.elements.push(Element { index, value, deletes });
        if deletes {
            self.directives.push(value);
        }
        Ok(())
    }

    /// A list whose elements are all data.
    pub fn plain(list: &'v Value) -> Self {
        let mut patch = Self::empty(list);
        for (index, value) in list.as_list().unwrap_or_default().iter().enumerate() {
            patch.elements.push(Element { index, value, deletes: false });
        }
        patch
    }

    /// The elements that aren't directives.
    pub fn content(&self) -> impl Iterator<Item = Element<'v>> {
        self.elements.iter().copied().filter(|element| !element.deletes)
    }

    pub fn values(&self) -> impl Iterator<Item = &'v Value> {
        self.content().map(|element| element.value)
    }

    /// The content, without the directives inside it.
    pub fn stripped(&self, cursor: &MergeCursor) -> Result<Vec<Value>> {
        let mut kept = Vec::with_capacity(self.elements.len());
        for Element { index, value, .. } in self.content() {
            if holds_dollar_key(value) {
                kept.extend(strip(&cursor.element(index).within(self.list), value)?);
            } else {
                kept.push(value.clone());
            }
        }
        Ok(kept)
    }

    /// `base`, if this patch builds on it under `policy` and doesn't replace it.
    pub fn inherited<'b>(
        &self,
        cursor: &MergeCursor,
        policy: &Policy,
        base: Option<&'b Value>,
    ) -> Result<Option<&'b Value>> {
        let base = base.filter(|base| self.action == Action::Merge && base.as_list().is_some());
        if base.is_some() || policy.merges_lists() {
            self.refuse_misfits(cursor, policy)?;
        }
        Ok(if policy.merges_lists() { base } else { None })
    }

    /// Refuses a directive that only another kind of list could carry out.
    fn refuse_misfits(&self, cursor: &MergeCursor, policy: &Policy) -> Result<()> {
        if !matches!(policy, Policy::Join(_) | Policy::Union(_))
            && let Some(removal) = self.directives.iter().find(|value| value.get(REMOVE).is_some())
        {
            let message = "$remove needs an append, prepend or union rule for this list";
            return Err(cursor.error(removal, message));
        }
        if !matches!(policy, Policy::Keyed(..))
            && let Some(deletion) = self.elements.iter().find(|element| element.deletes)
        {
            let message = "$patch: delete in an element needs a keyed rule";
            return Err(cursor.error(deletion.value, message));
        }
        Ok(())
    }
}

/// `value` as it stands with nothing below it: without its directives, or `None` if it deletes
/// itself.
pub(super) fn strip(cursor: &MergeCursor, value: &Value) -> Result<Option<Value>> {
    if !holds_dollar_key(value) {
        return Ok(Some(value.clone()));
    }
    let content = if let Some(map) = value.as_map() {
        if action(cursor, value)? == Action::Delete {
            return Ok(None);
        }
        let mut kept = Map::with_capacity(map.len());
        for (key, item) in map.iter().filter(|(key, _)| !is_directive_key(key)) {
            if let Some(item) = strip(&cursor.key(key).within(value), item)? {
                kept.insert(key, item);
            }
        }
        Value::from(kept)
    } else {
        let list = ListPatch::read(cursor, value)?;
        if list.action == Action::Delete {
            return Ok(None);
        }
        list.stripped(cursor)?.into()
    };
    Ok(Some(merged_container(content, None, value)))
}

fn has_dollar_key(map: &Map) -> bool {
    map.names().any(|name| name.starts_with('$'))
}

fn holds_dollar_key(value: &Value) -> bool {
    match value.kind() {
        Kind::Map(map) => has_dollar_key(map) || map.values().any(holds_dollar_key),
        Kind::List(items) => items.iter().any(holds_dollar_key),
        _ => false,
    }
}
