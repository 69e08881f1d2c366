//! Merging files of several documents, in which different Kubernetes objects stay apart.

use foldhash::HashMap;

use super::cursor::MergeCursor;
use super::merged_container;
use super::rules::Rules;
use crate::error::{Error, ErrorKind, Result};
use crate::format::Scalars;
use crate::value::{Kind, Map, Origin, Value};

impl Rules {
    /// Merges each document of each file over the earlier one that it names. A Kubernetes object
    /// that names none is added.
    pub fn combine_documents(&self, files: &[Vec<Value>]) -> Result<Vec<Value>> {
        let mut documents = Documents::default();
        for file in files {
            let earlier = documents.slots.len();
            for patch in objects_in(file) {
                let Some(slot) = documents.find(patch, earlier)? else {
                    let first = self.combine(None, patch)?;
                    if first.is_null() && ObjectId::of(patch).is_some() {
                        return Err(refusal(
                            patch,
                            "this deletes an object that no earlier file has",
                        ));
                    }
                    documents.add(first)?;
                    continue;
                };
                let merged = self.combine(Some(&documents.slots[slot]), patch)?;
                documents.set(slot, without_blanks(&MergeCursor::root(self), &merged));
            }
        }
        documents.slots.retain(|document| !document.is_null());
        Ok(documents.slots)
    }

    /// [`three_way`](Self::three_way) for each Kubernetes object of three files, or for the one
    /// document of each. An object that `recorded` had and `new` lacks is deleted.
    pub fn three_way_documents(
        &self,
        recorded: &[Value],
        live: &[Value],
        new: &[Value],
    ) -> Result<Vec<Value>> {
        let (recorded, live, new) =
            (Documents::apart(recorded)?, Documents::apart(live)?, Documents::apart(new)?);
        if [&recorded, &live, &new].iter().all(|side| side.by_id.is_empty()) {
            let only = |side: &Documents| side.slots.first().cloned().unwrap_or_default();
            return Ok(vec![self.three_way(&only(&recorded), &only(&live), &only(&new))?]);
        }

        let mut merged = Vec::new();
        let mut is_updated = vec![false; live.slots.len()];
        for document in &new.slots {
            let (old_slot, live_slot) =
                (recorded.find(document, usize::MAX)?, live.find(document, usize::MAX)?);
            if let Some(slot) = live_slot {
                is_updated[slot] = true;
            }
            merged.push(self.three_way(recorded.at(old_slot), live.at(live_slot), document)?);
        }
        for document in &recorded.slots {
            if let Some(slot) = live.find(document, usize::MAX)? {
                is_updated[slot] = true;
            }
        }
        for (slot, document) in live.slots.into_iter().enumerate() {
            if !is_updated[slot] {
                merged.push(document);
            }
        }
        merged.retain(|document| !document.is_null());
        Ok(merged)
    }

    /// Whose types the scalars of these files should have. Manifests are kustomize's to read.
    #[doc(hidden)]
    pub fn scalars_for(&self, files: &[Vec<Value>]) -> Scalars {
        let mut ids = files.iter().flat_map(|file| objects_in(file)).filter_map(ObjectId::of);
        if self.is_for_pod_specs || ids.any(|id| id.name.is_some()) {
            Scalars::Kustomize
        } else {
            Scalars::Ansible
        }
    }
}

/// What tells one Kubernetes object from another.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ObjectId {
    /// The `apiVersion` without its version: one object has several of those.
    group: String,
    kind: String,
    name: Option<String>,
    namespace: Option<String>,
}

impl ObjectId {
    /// `None` for a document that isn't a Kubernetes object.
    fn of(document: &Value) -> Option<Self> {
        let api_version = document.get("apiVersion")?.as_str()?;
        let metadata = |field: &str| {
            let value = document.get("metadata")?.get(field)?;
            if value.is_null() || value.text().is_empty() {
                None
            } else {
                Some(value.text().into())
            }
        };
        Some(Self {
            group: api_version.rsplit_once('/').unwrap_or_default().0.to_owned(),
            kind: document.get("kind")?.as_str()?.to_owned(),
            name: metadata("name").or_else(|| metadata("generateName")),
            namespace: metadata("namespace"),
        })
    }

    /// This id without its namespace, its name, or both.
    fn shortened(&self) -> [Self; 3] {
        [
            Self { namespace: None, ..self.clone() },
            Self { name: None, ..self.clone() },
            Self { name: None, namespace: None, ..self.clone() },
        ]
    }
}

/// Documents in order, which a patch finds by their ids.
#[derive(Default)]
struct Documents {
    /// A deleted document leaves null.
    slots: Vec<Value>,
    by_id: HashMap<ObjectId, usize>,
    /// Under each of their [shortened](ObjectId::shortened) ids. A slot may be listed twice.
    by_short_id: HashMap<ObjectId, Vec<usize>>,
    /// The first document, if that was no object.
    nameless_start: Option<Origin>,
}

impl Documents {
    /// One side of a three-way merge, in which no document patches another.
    fn apart(file: &[Value]) -> Result<Self> {
        let mut documents = Self::default();
        for document in objects_in(file) {
            if documents.find(document, 0)?.is_some() {
                let problem = "a three-way merge takes one document from each file, or one for \
                    each Kubernetes object";
                return Err(refusal(document, problem));
            }
            documents.add(document.clone())?;
        }
        Ok(documents)
    }

    fn at(&self, slot: Option<usize>) -> &Value {
        match slot {
            Some(slot) => &self.slots[slot],
            None => const { &Value::NULL },
        }
    }

    fn add(&mut self, document: Value) -> Result<()> {
        if let Some(start) = self.nameless_start {
            return Err(names_no_object(start));
        }
        if ObjectId::of(&document).is_none() {
            self.nameless_start = Some(document.origin());
        }
        self.slots.push(Value::NULL);
        self.set(self.slots.len() - 1, document);
        Ok(())
    }

    fn set(&mut self, slot: usize, document: Value) {
        // A patch may have given the object a name or a namespace, or deleted it.
        let (old_id, new_id) = (ObjectId::of(&self.slots[slot]), ObjectId::of(&document));
        self.slots[slot] = document;
        if old_id == new_id {
            return;
        }
        if let Some(id) = old_id {
            self.by_id.remove(&id);
        }
        if let Some(id) = new_id {
            for short in id.shortened() {
                self.by_short_id.entry(short).or_default().push(slot);
            }
            self.by_id.insert(id, slot);
        }
    }

    /// The slot of the document that `patch` names. A name or a namespace that one side leaves out
    /// matches any, but only in the `earlier` slots, which other files filled.
    fn find(&self, patch: &Value, earlier: usize) -> Result<Option<usize>> {
        let Some(id) = ObjectId::of(patch) else {
            return match self.slots.len() {
                0 => Ok(None),
                1 => Ok(Some(0)),
                _ => Err(names_no_object(patch.origin())),
            };
        };
        if self.nameless_start.is_some() && self.by_id.is_empty() {
            return Ok(Some(0));
        }
        let namespace = id.namespace.as_deref().unwrap_or("default");
        let with_namespace = ObjectId { namespace: Some(namespace.to_owned()), ..id.clone() };
        if let Some(slot) = self.by_id.get(&id).or(self.by_id.get(&with_namespace)) {
            return Ok(Some(*slot));
        }

        let mut candidates = self.by_short_id.get(&id).cloned().unwrap_or_default();
        for short in id.shortened() {
            candidates.extend(self.by_id.get(&short));
        }
        candidates.retain(|slot| *slot < earlier && !self.slots[*slot].is_null());
        candidates.sort_unstable();
        candidates.dedup();
        match candidates[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            [first, second, ..] => {
                let (first, second) = (self.slots[first].origin(), self.slots[second].origin());
                let problem = format!("this could patch the object at {first} or that at {second}");
                Err(refusal(patch, &problem).with_hint("give its metadata.name and namespace"))
            }
        }
    }
}

/// The documents of a file, with each `kind: List` replaced by its items.
fn objects_in(file: &[Value]) -> impl Iterator<Item = &Value> {
    file.iter().flat_map(|document| {
        let is_list = ObjectId::of(document).is_some_and(|id| id.kind.ends_with("List"));
        match document.get("items").and_then(Value::as_list) {
            Some(items) if is_list && items.iter().all(|item| ObjectId::of(item).is_some()) => {
                items
            }
            _ => std::slice::from_ref(document),
        }
    })
}

/// kustomize drops the fields that a patched object left blank, in every map and keyed list.
fn without_blanks(cursor: &MergeCursor, value: &Value) -> Value {
    let in_object = cursor.in_object(None, value);
    let cursor = in_object.as_ref().unwrap_or(cursor);
    match value.kind() {
        Kind::Map(map) => {
            let mut kept = Map::with_capacity(map.len());
            for (key, item) in map.iter() {
                let here = cursor.key(key);
                if !(item.is_blank() && here.deletes_nulls()) {
                    kept.insert(key, without_blanks(&here, item));
                }
            }
            merged_container(kept, None, value)
        }
        Kind::List(_) if cursor.is_keyed() => {
            let of_element = cursor.element(0);
            value.map_children(|element| without_blanks(&of_element, element))
        }
        _ => value.clone(),
    }
}

fn refusal(document: &Value, problem: &str) -> Error {
    Error::new(ErrorKind::Merge, problem).at(document.origin())
}

fn names_no_object(document: Origin) -> Error {
    let problem = "there are several Kubernetes objects, and this document names none of them";
    Error::new(ErrorKind::Merge, problem)
        .at(document)
        .with_hint("give it an apiVersion, a kind and a metadata.name")
}
