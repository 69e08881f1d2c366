//! The hosts as `hostvars` shows them.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Snapshot;
use super::rendering::CallLogs;
use super::scope::HostVars;
use crate::error::Result;
use crate::inventory::{HostId, Inventory};
use crate::value::Value;

/// How many hosts that were read only once are remembered.
const MOST_NEWCOMERS: usize = 256;

pub(super) struct Peers {
    /// `None` for the snapshot's own inventory.
    pub variant: Option<Variant>,
    memory: RefCell<Memory>,
    pub calls: OnceCell<Rc<CallLogs>>,
}

/// The inventory as another playbook folder sees it.
#[derive(Clone)]
pub(super) struct Variant {
    pub inventory: Arc<Inventory>,
    /// Its identity tells results that read one inventory from those that read another.
    pub hostvars: Value,
}

/// A template that reads every host is usually rendered once and shared, so a host is kept for good
/// only when it is asked for again after it was forgotten.
#[derive(Default)]
struct Memory {
    hosts: HashMap<HostId, Rc<HostVars<'static>>>,
    newcomers: Vec<HostId>,
    forgotten: HashSet<HostId>,
}

impl Peers {
    pub fn new(variant: Option<Variant>) -> Self {
        Self { variant, memory: RefCell::default(), calls: OnceCell::new() }
    }

    pub fn inventory<'a>(&'a self, snapshot: &'a Snapshot) -> &'a Arc<Inventory> {
        match &self.variant {
            Some(variant) => &variant.inventory,
            None => &snapshot.inventory,
        }
    }

    pub fn hostvars(&self, snapshot: &Snapshot) -> Value {
        match &self.variant {
            Some(variant) => variant.hostvars.clone(),
            None => snapshot.project.hostvars.clone(),
        }
    }

    pub fn were_read(&self) -> bool {
        !self.memory.borrow().hosts.is_empty()
    }

    /// A host's variables, which `stack` builds unless they are remembered.
    pub fn host(
        &self,
        host: HostId,
        stack: impl FnOnce() -> Result<HostVars<'static>>,
    ) -> Result<Rc<HostVars<'static>>> {
        if let Some(vars) = self.memory.borrow().hosts.get(&host) {
            return Ok(vars.clone());
        }
        let vars = Rc::new(stack()?);
        self.memory.borrow_mut().remember(host, vars.clone());
        Ok(vars)
    }
}

impl Memory {
    fn remember(&mut self, host: HostId, vars: Rc<HostVars<'static>>) {
        if self.newcomers.len() == MOST_NEWCOMERS {
            for newcomer in self.newcomers.drain(..) {
                // One that is in use knows which of its templates are in progress, and so finds
                // cycles.
                if self.hosts.get(&newcomer).is_some_and(|vars| Rc::strong_count(vars) == 1) {
                    self.hosts.remove(&newcomer);
                    self.forgotten.insert(newcomer);
                }
            }
        }
        if !self.forgotten.remove(&host) {
            self.newcomers.push(host);
        }
        self.hosts.insert(host, vars);
    }
}
