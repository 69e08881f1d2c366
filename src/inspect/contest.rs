//! Names what put one definition above another. The resolver has already decided which is higher.

use std::fmt;

use arcstr::ArcStr;

use crate::inventory::Inventory;
use crate::layer::{Dialect, Rank};
use crate::store::Definition;

/// Why a definition ranks below the winner.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The winner is in this higher layer.
    Layer(Rank),
    /// The winner's group is deeper. The numbers are its depth and the loser's.
    Depth(ArcStr, usize, usize),
    /// The winner's group has a higher `ansible_group_priority`. The numbers are its priority and the loser's.
    Priority(ArcStr, i64, i64),
    /// Only the names decide, and this group's sorts later.
    Name(ArcStr),
    /// The winner is in the same layer, and is read later.
    Order,
}

/// Whether the inventory's groups own the layers of this rank.
pub(super) fn is_of_group(rank: Rank) -> bool {
    use Rank::{
        InventoryAllFile, InventoryGroup, InventoryGroupFile, PlaybookAllFile, PlaybookGroupFile,
    };
    matches!(
        rank,
        InventoryGroup
            | InventoryAllFile
            | PlaybookAllFile
            | InventoryGroupFile
            | PlaybookGroupFile
    )
}

impl Reason {
    pub(super) fn between(inventory: &Inventory, winner: &Definition, loser: &Definition) -> Self {
        let (high, low) = (&winner.layer, &loser.layer);
        // `all` has a rung of its own, but users know it as the shallowest group.
        if high.rank.name() != low.rank.name() {
            return Self::Layer(high.rank);
        }
        let groups = inventory.group(&high.owner).zip(inventory.group(&low.owner));
        let Some((high, low)) =
            groups.filter(|_| is_of_group(high.rank) && high.owner != low.owner)
        else {
            return Self::Order;
        };
        let folder = |definition: &Definition| {
            let file = definition.key.origin().source().name()?;
            inventory.group_vars_folders().position(|folder| file.starts_with(folder))
        };
        let name = high.name().clone();
        match inventory.dialect() {
            Dialect::KubeKey if low.name() == "all" => Self::Depth(name, 1, 0),
            Dialect::KubeKey => Self::Name(name),
            _ if low.name() != "all" && folder(winner) != folder(loser) => Self::Order,
            _ if high.depth() > low.depth() => Self::Depth(name, high.depth(), low.depth()),
            _ if high.depth() < low.depth() || high.priority() < low.priority() => Self::Order,
            _ if high.priority() > low.priority() => {
                Self::Priority(name, high.priority(), low.priority())
            }
            _ => Self::Name(name),
        }
    }

    /// One word for it: `layer`, `depth`, `priority`, `name` or `order`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Layer(_) => "layer",
            Self::Depth(..) => "depth",
            Self::Priority(..) => "priority",
            Self::Name(_) => "name",
            Self::Order => "order",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Layer(rank) => write!(f, "layer: {} ranks higher", rank.name()),
            Self::Depth(group, high, low) => {
                write!(f, "group depth: {group} is at {high}, this is at {low}")
            }
            Self::Priority(group, high, low) => {
                write!(f, "group priority: {group} has {high}, this has {low}")
            }
            Self::Name(group) => {
                write!(f, "name order: {group} sorts later, and nothing else decides")
            }
            Self::Order => f.write_str("order: the winner is read later in the same layer"),
        }
    }
}
