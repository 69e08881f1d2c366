//! Names what put one definition above another. The resolver has decided which is higher.

use std::cmp::Ordering::{Equal, Greater, Less};
use std::fmt;

use arcstr::ArcStr;

use super::is_of_group;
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
    /// The winner's group has a higher `ansible_group_priority`. The numbers are its priority and
    /// the loser's.
    Priority(ArcStr, i64, i64),
    /// Only the names decide, and this group's sorts later.
    Name(ArcStr),
    /// The winner is in the same layer, and is read later.
    Order,
}

impl Reason {
    pub(super) fn between(inventory: &Inventory, winner: &Definition, loser: &Definition) -> Self {
        let (high, low) = (&winner.layer, &loser.layer);
        // `all` has a rank of its own, but users know it as the shallowest group.
        if high.rank.name() != low.rank.name() {
            return Self::Layer(high.rank);
        }
        if !is_of_group(high.rank) || high.owner == low.owner {
            return Self::Order;
        }
        let (Some(high), Some(low)) = (inventory.group(&high.owner), inventory.group(&low.owner))
        else {
            return Self::Order;
        };
        let name = high.name().clone();
        if inventory.dialect() == Dialect::KubeKey {
            return if low.name() == "all" { Self::Depth(name, 1, 0) } else { Self::Name(name) };
        }
        // A later `group_vars` folder beats an earlier one, whatever their groups are.
        if low.name() != "all" && folder_of(winner, inventory) != folder_of(loser, inventory) {
            return Self::Order;
        }
        match (high.depth().cmp(&low.depth()), high.priority().cmp(&low.priority())) {
            (Greater, _) => Self::Depth(name, high.depth(), low.depth()),
            (Equal, Greater) => Self::Priority(name, high.priority(), low.priority()),
            (Equal, Equal) => Self::Name(name),
            (Less, _) | (Equal, Less) => Self::Order,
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

/// Which of the inventory's `group_vars` folders holds a definition.
fn folder_of(definition: &Definition, inventory: &Inventory) -> Option<usize> {
    let file = definition.key.origin().source().name()?;
    inventory.group_vars_folders().position(|folder| file.starts_with(folder))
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
