//! Filters that merge, reshape and look into dicts.

use super::lists::flatten;
use crate::error::{Error, Result};
use crate::python::{Args, expected, given, hashable, unread};
use crate::template::Runtime;
use crate::template::plugins::arguments::{check_defined, is_on, named_only, text_or, true_list};
use crate::template::plugins::jinja::pairs;
use crate::template::plugins::{Filter, Input};
use crate::value::{Kind, Map, Value, python};

pub(super) const FILTERS: &[Filter] = &[
    Filter::new("combine", combine).taking(Input::Shallow).structural(),
    Filter::new("dict2items", dict2items).taking(Input::Lazy).structural(),
    Filter::new("items2dict", items2dict).taking(Input::Shallow).structural(),
    Filter::new("extract", extract).taking(Input::Lazy).structural(),
    Filter::new("rekey_on_member", rekey_on_member).taking(Input::Shallow).structural(),
    Filter::new("subelements", subelements).taking(Input::Shallow).structural(),
];

const LIST_MERGES: [&str; 6] = ["replace", "keep", "append", "prepend", "append_rp", "prepend_rp"];

/// The options of `combine`. Unlike [`crate::merge::deep`], it leaves equal dicts unmerged at any
/// depth.
pub(crate) struct Combiner<'a> {
    recursive: bool,
    list_merge: Option<&'a Value>,
}

impl<'a> Combiner<'a> {
    pub fn new(args: Args<'a>) -> Result<Self> {
        let [recursive, list_merge] = named_only(args).bind(["recursive", "list_merge"])?;
        Ok(Self { recursive: is_on(recursive), list_merge })
    }

    pub fn combine(&self, base: &Value, patch: &Value) -> Result<Value> {
        let list_merge = text_or(self.list_merge, "replace")?;
        if !LIST_MERGES.contains(&list_merge) {
            return Err(Error::template(format!(
                "list_merge must be one of {}",
                LIST_MERGES.join(", ")
            )));
        }
        let entries = |value| Value::as_map(value).ok_or_else(|| expected("dicts", value));
        let (old, new) = (entries(base)?, entries(patch)?);
        if old.is_empty() || (!base.holds_failure() && python::equal(base, patch)) {
            return Ok(patch.clone());
        }
        defined_children([base, patch])?;
        let mut merged = old.clone();
        for (key, later) in new.iter() {
            let value = match old.get_key(key) {
                Some(earlier) => self.combine_values(earlier, later, list_merge)?,
                None => later.clone(),
            };
            merged.insert(key, value);
        }
        // Ansible compares the two first, and how far that reads into dicts of one size can't be
        // told.
        if old.len() == new.len() && (base.holds_failure() || patch.holds_failure()) {
            for (key, later) in new.iter() {
                if let Some(earlier) = old.get_key(key) {
                    check_comparable(earlier, later)?;
                }
            }
        }
        Ok(Value::from(merged).secret_if(base.is_secret() || patch.is_secret()))
    }

    fn combine_values(&self, earlier: &Value, later: &Value, list_merge: &str) -> Result<Value> {
        match (earlier.kind(), later.kind()) {
            (Kind::Map(_), Kind::Map(_)) if self.recursive => self.combine(earlier, later),
            (Kind::List(_), Kind::List(_)) if !earlier.is_tuple() && !later.is_tuple() => {
                combine_lists(earlier, later, list_merge)
            }
            _ => Ok(later.clone()),
        }
    }
}

/// What lies deeper in them may be undefined.
fn defined_children<'v>(containers: impl IntoIterator<Item = &'v Value>) -> Result<()> {
    for container in containers {
        if container.holds_failure() {
            check_defined(container.children())?;
        }
    }
    Ok(())
}

/// Whether Python's comparison would come upon an undefined item in them can't be told.
fn check_comparable(earlier: &Value, later: &Value) -> Result<()> {
    for value in [earlier, later] {
        value.wholly_defined().map_err(|failure| unread(failure, "it"))?;
    }
    Ok(())
}

fn combine_lists(earlier: &Value, later: &Value, list_merge: &str) -> Result<Value> {
    match list_merge {
        "replace" => return Ok(later.clone()),
        "keep" => return Ok(earlier.clone()),
        _ => defined_children([earlier, later])?,
    }
    // `_rp` removes the earlier items that are present in the later list.
    let mut present = Map::new();
    if list_merge.ends_with("_rp") {
        check_comparable(earlier, later)?;
        present.extend(later.children().map(|item| (item, true)));
    }
    let kept = earlier.children().filter(|item| present.get_key(item).is_none());
    let joined: Value = if list_merge.starts_with("append") {
        kept.chain(later.children()).collect()
    } else {
        later.children().chain(kept).collect()
    };
    Ok(joined.secret_if(earlier.is_secret() || later.is_secret()))
}

fn combine(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let combiner = Combiner::new(args)?;
    let terms =
        [value].into_iter().chain(args.positional).map(|term| runtime.opened_throughout(term));
    let terms = terms.collect::<Result<Vec<_>>>()?;
    defined_children(&terms)?;
    let mut dicts = flatten(runtime, &terms, Some(1), true)?;
    defined_children(&dicts)?;
    let mut combined = dicts.pop().unwrap_or_else(|| Map::new().into());
    // From the right, as Ansible does: the order shows where a value changes its type.
    for base in dicts.iter().rev() {
        combined = combiner.combine(base, &combined)?;
    }
    Ok(combined)
}

fn field_names(container: &Value, args: Args) -> Result<[Value; 2]> {
    let [key, value] = args.bind(["key_name", "value_name"])?;
    // With no items, Python never comes to use the names.
    let name = |given: Option<&Value>, default: Value| match given {
        Some(name) if python::truthy(container) => hashable(name).cloned(),
        _ => Ok(default),
    };
    Ok([name(key, arcstr::literal!("key").into())?, name(value, arcstr::literal!("value").into())?])
}

fn dict2items(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [key_name, value_name] = field_names(value, args)?;
    let names = [&key_name, &value_name];
    Ok(pairs(runtime, value)?
        .iter()
        .map(|pair| names.into_iter().zip(pair.children()).collect::<Map>())
        .collect())
}

/// Python's `container[key]`, which unlike Jinja's never finds a method.
fn member(runtime: &Runtime, container: &Value, key: &Value) -> Result<Option<Value>> {
    let container = runtime.opened(container.defined()?)?;
    let found = match (container.kind(), python::integer(key)) {
        (Kind::Map(map), _) => map.get_key(hashable(key)?),
        (Kind::List(items), Some(index)) => {
            python::position(index, items.len()).and_then(|at| items.get(at))
        }
        _ => return Err(expected(&format!("a dict with the key {key:?}"), &container)),
    };
    let Some(found) = found else { return Ok(None) };
    Ok(Some(found.defined()?.clone().secret_if(container.is_secret())))
}

fn required_member(runtime: &Runtime, container: &Value, key: &Value) -> Result<Value> {
    member(runtime, container, key)?.ok_or_else(|| no_key(key))
}

fn no_key(key: &Value) -> Error {
    Error::template(format!("an item has no key {key:?}"))
}

fn items2dict(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [key_name, value_name] = field_names(value, args)?;
    let mut map = Map::new();
    for item in value.as_list().ok_or_else(|| expected("a list", value))? {
        // Ansible's own message shows the whole list, so an undefined item anywhere comes first.
        let field = |name| {
            required_member(runtime, item, name)
                .map_err(|error| value.wholly_defined().err().unwrap_or(error))
        };
        map.insert(hashable(&field(&key_name)?)?, field(&value_name)?);
    }
    Ok(map.into())
}

fn extract(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [container, more] = args.bind(["container", "morekeys"])?;
    let mut found = runtime.item(container.ok_or_else(|| Args::missing("container"))?, value)?;
    if let Some(more) = given(more) {
        for key in true_list(more).unwrap_or(std::slice::from_ref(more)) {
            found = runtime.item(&found, key)?;
        }
    }
    Ok(found)
}

fn rekey_on_member(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [key, duplicates] = args.bind(["key", "duplicates"])?;
    let key = key.ok_or_else(|| Args::missing("key"))?;
    let overwrite = match text_or(duplicates, "error")? {
        "error" => false,
        "overwrite" => true,
        _ => return Err(Error::template("duplicates must be error or overwrite")),
    };
    if !matches!(value.kind(), Kind::List(_) | Kind::Map(_)) {
        return Err(expected("a list or a dict", value));
    }
    let mut map = Map::new();
    for item in value.children() {
        if item.as_list().is_some() {
            return Err(expected("dicts", item));
        }
        let name = required_member(runtime, item, key)?;
        if map.insert(hashable(&name)?, item).is_some() && !overwrite {
            return Err(Error::template(format!("more than one item has the key {name:?}")));
        }
    }
    Ok(map.into())
}

fn subelements(runtime: &Runtime, value: &Value, args: Args) -> Result<Value> {
    let [path, skip_missing] = args.bind(["subelements", "skip_missing"])?;
    let path = path.ok_or_else(|| Args::missing("subelements"))?;
    let steps: Vec<Value> = match path.kind() {
        Kind::Str(dotted) => dotted.split('.').map(Value::from).collect(),
        Kind::List(steps) if !path.is_tuple() => steps.to_vec(),
        _ => return Err(expected("a name or a list of names", path)),
    };
    if !matches!(value.kind(), Kind::List(_) | Kind::Map(_)) || value.is_tuple() {
        return Err(expected("a list or a dict", value));
    }
    let mut pairs = Vec::new();
    'items: for item in value.children() {
        let mut inner = item.clone();
        for step in &steps {
            inner = match member(runtime, &inner, step)? {
                Some(found) => found,
                None if is_on(skip_missing) && inner.as_list().is_none() => continue 'items,
                None => {
                    // Ansible's own message shows the item, so anything undefined in it comes
                    // first.
                    item.wholly_defined()?;
                    return Err(no_key(step));
                }
            };
        }
        let elements =
            true_list(&inner).ok_or_else(|| expected(&format!("a list under {path:?}"), &inner))?;
        runtime.charge(elements.len())?;
        for element in elements {
            pairs.push(Value::tuple([
                item.clone(),
                element.defined()?.clone().secret_if(inner.is_secret()),
            ]));
        }
    }
    Ok(pairs.into())
}
