//! Callback plugins, which hear of a run's events in Python. They are told only what may be shown.
//!
//! Each callback has a request of its own for each event, so that a hang or a crash has one
//! suspect.

mod events;
mod finding;
mod results;
mod screen;
mod variables;

use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;
use parking_lot::Mutex;

pub(super) use screen::Screen;

use super::{Event, Runner};
use crate::error::{Error, Result};
use crate::playbook::Playbook;
use crate::project::sidecar::{Request, no_calls};
use crate::store::Context;
use crate::value::{Map, Value, python};
use finding::AskedBy;

const PLAYBOOK_START: &str = "v2_playbook_on_start";
const PLAY_START: &str = "v2_playbook_on_play_start";
const TASK_START: &str = "v2_playbook_on_task_start";
const HANDLER_START: &str = "v2_playbook_on_handler_task_start";

#[derive(Default)]
pub(super) struct Callbacks {
    /// Spares a run without callbacks the lock.
    are_any: AtomicBool,
    /// Spares a run the events of single hosts, if its callbacks only count or time tasks.
    any_hears_hosts: AtomicBool,
    /// Its lock keeps the events in one order for all callbacks.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    listening: IndexMap<String, AskedBy>,
    /// Also those that failed or take no part, so that none is loaded twice.
    tried: Vec<String>,
    /// The starts of the playbook, play and task under way, for a callback that must start over.
    starts: Vec<Message>,
    /// The variables of the play under way.
    context: Context,
}

/// An event, and the name of the method that takes it.
#[derive(Clone)]
struct Message {
    method: &'static str,
    event: Value,
}

impl Message {
    /// How many other starts it lies within, if it is one.
    fn depth(&self) -> Option<usize> {
        match self.method {
            PLAYBOOK_START => Some(0),
            PLAY_START => Some(1),
            TASK_START | HANDLER_START => Some(2),
            _ => None,
        }
    }
}

impl Runner<'_> {
    /// As in Ansible, the run needs its stdout callback, and goes on without any other that can't
    /// be loaded. Without Ansible none could be, which is too much to leave to a warning.
    pub(super) fn load_callbacks(&self, playbook: &Playbook) -> Result<()> {
        let mut state = self.callbacks.state.lock();
        for (name, asked_by) in finding::wanted(self, playbook)? {
            if state.tried.contains(&name) {
                continue;
            }
            state.tried.push(name.clone());
            match self.load_callback(&name, asked_by) {
                Ok(true) => {
                    state.listening.insert(name, asked_by);
                    self.callbacks.are_any.store(true, Ordering::Relaxed);
                    if asked_by == AskedBy::StdoutCallback {
                        self.console.set_taken(true);
                    }
                }
                Ok(false) => {}
                Err(error) if asked_by == AskedBy::StdoutCallback => return Err(error),
                Err(error) if self.loader.ansible_install()?.is_none() => return Err(error),
                Err(error) => self.warn(error),
            }
        }
        Ok(())
    }

    /// Whether it takes part.
    fn load_callback(&self, name: &str, asked_by: AskedBy) -> Result<bool> {
        let request = Request::new("callbacks.load", subject(name))
            .with("name", name)
            .with("asked_by", asked_by.name())
            .with("flags", self.describe_flags());
        let reply = self.loader.ask_python(request, &no_calls)?;
        self.show_printed(&reply);
        if let Some(failure) = failure_in(&reply, name, "can't be loaded") {
            return Err(failure);
        }
        let Some(hears_hosts) = reply.get("answer").and_then(|it| it.get("hears_hosts")) else {
            return Ok(false);
        };
        self.callbacks.any_hears_hosts.fetch_or(python::truthy(hears_hosts), Ordering::Relaxed);
        Ok(true)
    }

    pub(super) fn has_callbacks(&self) -> bool {
        self.callbacks.are_any.load(Ordering::Relaxed)
    }

    fn callbacks_hear_hosts(&self) -> bool {
        self.callbacks.any_hears_hosts.load(Ordering::Relaxed)
    }

    fn tell(&self, method: &'static str, event: Map) {
        let message = Message { method, event: event.into() };
        let mut state = self.callbacks.state.lock();
        if let Some(depth) = message.depth() {
            state.starts.truncate(depth);
        }
        for (name, asked_by) in state.listening.clone() {
            // Ctrl-C ends Python too.
            if self.is_cancelled() {
                return self.console.set_taken(false);
            }
            let Err(error) = self.tell_one(&name, asked_by, &message, &state) else { continue };
            state.listening.shift_remove(&name);
            if asked_by == AskedBy::StdoutCallback {
                self.console.set_taken(false);
            }
            if !self.is_cancelled() {
                self.warn(error.with_hint("the run goes on without it"));
            }
        }
        if message.depth().is_some() {
            state.starts.push(message);
        }
    }

    /// An error means that the callback is of no more use. One that only raises hears on.
    fn tell_one(
        &self,
        name: &str,
        asked_by: AskedBy,
        message: &Message,
        state: &State,
    ) -> Result<()> {
        let send = |message: &Message| {
            let request = Request::new("callbacks.tell", subject(name))
                .with("name", name)
                .with("method", message.method)
                .with("event", &message.event)
                .repeatable();
            self.loader.ask_python(request, &|call, arguments| {
                variables::serve(self, &state.context, call, arguments)
            })
        };
        let mut reply = send(message)?;
        if reply.is_null() {
            self.warn(Error::template(format!(
                "{} starts over and forgets earlier tasks, since another plugin ended Python",
                subject(name)
            )));
            self.load_callback(name, asked_by)?;
            for start in &state.starts {
                send(start)?;
            }
            reply = send(message)?;
        }
        self.show_printed(&reply);
        if let Some(failure) = failure_in(&reply, name, &format!("fails in {}", message.method)) {
            self.warn(failure);
        }
        Ok(())
    }

    /// Shows what `printing.py` collected.
    pub(super) fn show_printed(&self, printed: &Value) {
        for (stream, is_stderr) in [("stdout", false), ("stderr", true)] {
            let pieces = printed.get(stream).into_iter().flat_map(Value::children);
            let text: String = pieces.map(Value::text).collect();
            if !text.is_empty() {
                self.console.show(Event::Printed { text: &self.masker().text(&text), is_stderr });
            }
        }
    }
}

fn subject(name: &str) -> String {
    format!("the callback '{name}'")
}

fn failure_in(reply: &Value, name: &str, what: &str) -> Option<Error> {
    let cause = reply.get("failure")?.text();
    Some(Error::template(format!("{} {what}: {cause}", subject(name))))
}
