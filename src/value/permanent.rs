//! Text that is never freed, so that threads can share it for nothing.
//!
//! Cloning shared text writes to its counter, and two cores that do so in turn wait on each other. That
//! costs more than resolving a host does. Permanent text has no counter to write.

use std::sync::atomic::{AtomicUsize, Ordering};

use arcstr::ArcStr;

use super::{Kind, Value};

/// The bytes that a process may still keep for good. Past that, text is counted and freed as usual.
static BUDGET: AtomicUsize = AtomicUsize::new(4 << 20);
const OVERHEAD: usize = 32;

fn can_spend(bytes: usize) -> bool {
    BUDGET
        .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes))
        .is_ok()
}

/// Text that every host will read.
pub(crate) fn permanent(text: &str) -> ArcStr {
    let text = ArcStr::from(text);
    if can_spend(text.len() + OVERHEAD) {
        text.leak();
    }
    text
}

impl Value {
    /// Makes its text permanent, unless that is secret or large. No other thread may have seen the value yet.
    pub(crate) fn make_permanent(&self) {
        match self.kind() {
            _ if self.is_secret() || self.weight() > 1 << 20 => {}
            Kind::Str(text) | Kind::Template(text) if can_spend(text.len() + OVERHEAD) => {
                _ = text.leak()
            }
            Kind::List(items) => items.iter().for_each(Self::make_permanent),
            Kind::Map(map) => map.iter().flat_map(<[_; 2]>::from).for_each(Self::make_permanent),
            _ => {}
        }
    }
}
