//! What a state holds as a whole, and the part of it that is one inventory's.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::version_1::Commands;

/// The layers that belong to no inventory. An inventory reads them until its first write, which
/// copies them.
pub(super) const SHARED_NAME: &str = "*";
pub(super) const SHARED_ID: i64 = 0;

pub(super) struct Catalog {
    pub schema: Schema,
    /// Those that can be read. Revision 0 is the empty state, until it is pruned.
    pub revisions: RangeInclusive<i64>,
    /// The inventories that have been written to. Their ids count from 1, in this order.
    pub inventories: Vec<String>,
}

#[derive(Clone)]
pub(super) enum Schema {
    /// Nothing has been written.
    Absent,
    /// Entries have no inventory, so the recorded commands have to tell.
    Version1(Arc<Commands>),
    Current,
}

/// Where one inventory's entries are.
#[derive(Clone)]
pub(super) struct Partition {
    pub name: String,
    /// The inventory whose entries it reads: itself, or [`SHARED_ID`] before its first write.
    pub id: i64,
    pub schema: Schema,
    pub revisions: RangeInclusive<i64>,
}

impl Catalog {
    pub const EMPTY: Self =
        Self { schema: Schema::Absent, revisions: 0..=0, inventories: Vec::new() };

    pub fn partition(&self, name: &str) -> Partition {
        Partition {
            name: name.to_owned(),
            id: id_among(&self.inventories, name),
            schema: self.schema.clone(),
            revisions: self.revisions.clone(),
        }
    }

    /// `None` for the shared layers.
    pub fn name(&self, id: i64) -> Option<&String> {
        let index = usize::try_from(id).ok()?.checked_sub(1)?;
        self.inventories.get(index)
    }
}

/// [`SHARED_ID`] if `name` isn't among `inventories`.
pub(super) fn id_among(inventories: &[String], name: &str) -> i64 {
    match inventories.iter().position(|known| known == name) {
        Some(index) => index as i64 + 1,
        None => SHARED_ID,
    }
}

impl Partition {
    pub fn latest(&self) -> i64 {
        *self.revisions.end()
    }

    /// Whether the inventory has yet to be written to.
    pub fn is_new(&self) -> bool {
        self.id == SHARED_ID && self.name != SHARED_NAME
    }
}
