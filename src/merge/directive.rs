//! `$patch` and `$remove`.

use foldhash::HashSet;

use super::joined;
use super::place::Place;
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
pub(super) fn action(place: &Place, value: &Value) -> Result<Action> {
    let mut action = Action::Merge;
    for (key, word) in value.as_map().into_iter().flat_map(Map::iter) {
        let Some(name) = key.as_str().filter(|name| name.starts_with('$')) else { continue };
        let refuse = |culprit: &Value, problem: &str| {
            place
                .error(culprit, format!("{} {problem}", place.quote(value, culprit)))
                .at(value.origin())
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
            joined(marker, None, patch)
        }
        Kind::List(items) => {
            joined(items.iter().cloned().chain([marker.into()]).collect::<Value>(), None, patch)
        }
        _ => patch.clone(),
    }
}

/// A list, with its directives told from its content.
#[derive(Default)]
pub(super) struct ListPatch<'v> {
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
    pub fn read(place: &Place, list: &'v Value) -> Result<Self> {
        let items = list.as_list().unwrap_or_default();
        let mut patch = Self { elements: Vec::with_capacity(items.len()), ..Self::default() };
        for (index, value) in items.iter().enumerate() {
            let Some(map) =
                value.as_map().filter(|map| map.names().any(|name| name.starts_with('$')))
            else {
                patch.elements.push(Element { index, value, deletes: false });
                continue;
            };
            let here = place.element(index).within(list);
            if let Some(removed) = map.get(REMOVE).filter(|_| map.len() == 1) {
                if removed.wholly_defined()?.as_list().is_some() {
                    return Err(here
                        .error(value, "$remove takes one value")
                        .with_hint("write one $remove for each"));
                }
                patch.removed.insert(removed);
                patch.directives.push(value);
                continue;
            }
            let asked = action(&here, value)?;
            if map.len() == 1 && map.contains(PATCH) {
                patch.action = if asked == Action::Merge { patch.action } else { asked };
                patch.directives.push(value);
            } else {
                patch.elements.push(Element { index, value, deletes: asked == Action::Delete });
                patch.directives.extend((asked == Action::Delete).then_some(value));
            }
        }
        Ok(patch)
    }

    /// A list whose elements are all data.
    pub fn plain(list: &'v Value) -> Self {
        let elements = list.children().enumerate().map(|(index, value)| Element {
            index,
            value,
            deletes: false,
        });
        Self { elements: elements.collect(), ..Self::default() }
    }

    pub fn content(&self) -> impl Iterator<Item = Element<'v>> {
        self.elements.iter().copied().filter(|element| !element.deletes)
    }

    /// Refuses a directive that only another kind of list could carry out.
    pub fn refuse_misfits(&self, place: &Place, can_remove: bool, can_delete: bool) -> Result<()> {
        if let Some(removal) =
            self.directives.iter().find(|it| !can_remove && it.get(REMOVE).is_some())
        {
            return Err(place
                .error(removal, "$remove needs an append, prepend or union rule for this list"));
        }
        match self.elements.iter().find(|element| element.deletes && !can_delete) {
            Some(element) => {
                Err(place.error(element.value, "$patch: delete in an element needs a keyed rule"))
            }
            None => Ok(()),
        }
    }
}

/// `value` as it stands with nothing below it: without its directives, or `None` if it deletes itself.
pub(super) fn strip(place: &Place, value: &Value) -> Result<Option<Value>> {
    if !holds_dollar_key(value) {
        return Ok(Some(value.clone()));
    }
    let content = if let Some(map) = value.as_map() {
        if action(place, value)? == Action::Delete {
            return Ok(None);
        }
        let mut kept = Map::with_capacity(map.len());
        for (key, item) in map.iter().filter(|(key, _)| !is_directive_key(key)) {
            kept.extend(strip(&place.key(key).within(value), item)?.map(|item| (key, item)));
        }
        Value::from(kept)
    } else {
        let list = ListPatch::read(place, value)?;
        if list.action == Action::Delete {
            return Ok(None);
        }
        strip_elements(place, value, &list)?.into()
    };
    Ok(Some(joined(content, None, value)))
}

/// The content of `patch`, which was read from `list`, without directives.
pub(super) fn strip_elements(place: &Place, list: &Value, patch: &ListPatch) -> Result<Vec<Value>> {
    let mut kept = Vec::with_capacity(patch.elements.len());
    for Element { index, value, .. } in patch.content() {
        if holds_dollar_key(value) {
            kept.extend(strip(&place.element(index).within(list), value)?);
        } else {
            kept.push(value.clone());
        }
    }
    Ok(kept)
}

fn holds_dollar_key(value: &Value) -> bool {
    match value.kind() {
        Kind::Map(map) => {
            map.names().any(|name| name.starts_with('$')) || map.values().any(holds_dollar_key)
        }
        Kind::List(items) => items.iter().any(holds_dollar_key),
        _ => false,
    }
}
