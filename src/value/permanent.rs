//! Text that is never freed, so that threads can share it for nothing.
//!
//! Cloning shared text writes to its counter, and two cores that do so in turn wait on each other.
//! That costs more than resolving a host does. Permanent text has no counter to write.

use std::sync::atomic::{AtomicUsize, Ordering};

use arcstr::ArcStr;

use super::{Kind, Value};

/// The bytes that a process may still keep for good. Past that, text is counted and freed as usual.
static BUDGET: AtomicUsize = AtomicUsize::new(4 << 20);
/// What one allocation costs beside its text.
const OVERHEAD: usize = 32;
/// One larger value would use up the budget of many small ones.
const HEAVIEST: usize = 1 << 20;

/// Has all text freed as usual from now on, for a process that reads its files again and again.
pub fn free_all_text() {
    BUDGET.store(0, Ordering::Relaxed);
}

fn keep_if_affordable(text: &ArcStr) {
    let spend = |left: usize| left.checked_sub(text.len() + OVERHEAD);
    if BUDGET.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_ok() {
        text.leak();
    }
}

/// Text that every host will read.
pub(crate) fn permanent(text: &str) -> ArcStr {
    let text = ArcStr::from(text);
    keep_if_affordable(&text);
    text
}

impl Value {
    /// Makes its text permanent, unless that is secret or large. No other thread may have seen the
    /// value yet.
    pub(crate) fn make_permanent(&self) {
        if self.is_secret() || self.weight() > HEAVIEST {
            return;
        }
        match self.kind() {
            Kind::Str(text) | Kind::Template(text) => keep_if_affordable(text),
            Kind::List(items) => {
                for item in items.iter() {
                    item.make_permanent();
                }
            }
            Kind::Map(map) => {
                for (key, item) in map.iter() {
                    key.make_permanent();
                    item.make_permanent();
                }
            }
            _ => {}
        }
    }
}
