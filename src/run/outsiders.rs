//! What `delegate_facts` has given to delegates that aren't in the inventory.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::error::Result;
use crate::flow::{HostLayer, InventoryChange, Write};
use crate::layer::{Layer, Rank};
use crate::store::Draft;
use crate::value::{Map, Value};

/// The store has no place for them until `add_host` makes their delegate a host.
#[derive(Default)]
pub(super) struct Outsiders(Mutex<HashMap<String, Vec<(HostLayer, Map)>>>);

impl Outsiders {
    /// Follows a write that has just been applied to `draft`.
    pub fn follow(&self, write: &Write, draft: &mut Draft) -> Result<()> {
        match write {
            Write::Variables { layer, vars, delegate: Some(name) }
                if draft.inventory().host(&name.text()).is_none() =>
            {
                let mut kept = self.0.lock();
                kept.entry(name.text().into_owned()).or_default().push((*layer, vars.clone()));
            }
            Write::Inventory(InventoryChange::AddHost { name, .. }) => {
                let Some(host) = draft.inventory().host(&name.text()) else { return Ok(()) };
                let kept = self.0.lock().remove(&*name.text());
                for (layer, vars) in kept.unwrap_or_default() {
                    Write::variables(layer, vars).apply(draft, &[host])?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The variables of the delegate called `name`, the latest last.
    pub fn layers(&self, name: &Value) -> Vec<Layer> {
        let kept = self.0.lock();
        let mut layers = Vec::new();
        for (layer, vars) in kept.get(&*name.text()).into_iter().flatten() {
            let rank = match layer {
                HostLayer::Facts => Rank::Remote,
                HostLayer::Included => Rank::IncludeVars,
                HostLayer::Runtime => Rank::Runtime,
            };
            layers.push(Layer::new(rank, name.shown(), vars.clone()));
        }
        layers
    }
}
