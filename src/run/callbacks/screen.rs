//! The console, for as long as no stdout callback has taken its place.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::run::{Console, Event};

pub(in crate::run) struct Screen<'a> {
    console: &'a dyn Console,
    is_taken: AtomicBool,
}

impl<'a> Screen<'a> {
    pub fn new(console: &'a dyn Console) -> Self {
        Self { console, is_taken: AtomicBool::new(false) }
    }

    pub(super) fn set_taken(&self, is_taken: bool) {
        self.is_taken.store(is_taken, Ordering::Relaxed);
    }

    pub fn show(&self, event: Event<'_>) {
        // A callback prints none of these.
        let is_ours = matches!(
            event,
            Event::Note(_)
                | Event::Warning(_)
                | Event::Printed { .. }
                | Event::HostStarted { .. }
                | Event::HostEnded { .. }
        );
        if is_ours || !self.is_taken.load(Ordering::Relaxed) {
            self.console.show(event);
        }
    }

    pub fn ask(&self, prompt: &str, echo: bool) -> Option<String> {
        self.console.ask(prompt, echo)
    }
}
