//! The one Python process that runs the project's plugins, in the user's own Ansible.
//!
//! A request is a conversation: Python may call back any number of times before it answers. One
//! conversation at a time has the turn, and it gives the turn up while Rust serves a call. So
//! serving may wait for another thread that needs Python, and a crash or a hang has one suspect.

mod prints;
mod process;
mod wire;

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Loader, refusal};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;
use crate::value::{Map, Origin, Value};
use process::{Breakdown, Process};
use wire::{Held, Reply};

/// Serves a call from Python, given its name and its map of arguments.
pub(crate) type Serve<'a> = &'a dyn Fn(&str, &Value) -> Result<Value>;

/// For a request that makes no calls of its own.
pub(crate) fn no_calls(call: &str, _arguments: &Value) -> Result<Value> {
    Err(Error::unsupported(format!("a plugin of this kind can't ask for '{call}'")))
}

/// Whether all that a plugin gives is a secret, whatever went in.
pub(crate) fn gives_secrets(plugin: &str) -> bool {
    plugin.starts_with("community.sops.")
}

/// What a plugin gave, with `origin` as the place of everything in it.
pub(crate) fn written_at(value: &Value, origin: Origin) -> Value {
    let placed = match value.as_map() {
        Some(map) => {
            let place =
                |(key, item): (&Value, _)| (key.clone().at(origin), written_at(item, origin));
            Value::from(map.iter().map(place).collect::<Map>())
        }
        None => value.map_children(|child| written_at(child, origin)),
    };
    placed.at(origin)
}

/// One job for Python.
pub(crate) struct Request {
    /// `module.function`, in the folder `python`.
    kind: &'static str,
    /// What messages call it, such as "the filter 'x'".
    subject: String,
    arguments: Map,
    /// How many times the limit it may stay silent.
    patience: u64,
    is_repeatable: bool,
    finds_secrets: bool,
    opened_vault: Cell<bool>,
}

impl Request {
    pub fn new(kind: &'static str, subject: impl Into<String>) -> Self {
        Self {
            kind,
            subject: subject.into(),
            arguments: Map::new(),
            patience: 1,
            is_repeatable: false,
            finds_secrets: false,
            opened_vault: Cell::new(false),
        }
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.arguments.insert(name, value);
        self
    }

    /// It may take ten times the limit, as a cloud's API can.
    pub fn slow(mut self) -> Self {
        self.patience = 10;
        self
    }

    /// It starts over if another plugin ends the process while this one waits.
    pub fn repeatable(mut self) -> Self {
        self.is_repeatable = true;
        self
    }

    /// It is for this plugin, which may be one that finds secrets by itself.
    pub fn for_plugin(mut self, name: &str) -> Self {
        self.finds_secrets = gives_secrets(name);
        self
    }

    /// Whether Python took a vault password while it served this.
    pub fn opened_vault(&self) -> bool {
        self.opened_vault.get()
    }
}

/// Its lock is the turn.
#[derive(Default)]
pub(super) struct Sidecar(Mutex<State>);

#[derive(Default)]
struct State {
    process: Option<Process>,
    /// How many conversations have begun.
    conversations: usize,
    /// By subject, so that a plugin that hangs is waited for once and not for every host.
    hangs: HashMap<String, Error>,
}

impl Loader {
    /// Has Python serve `request`, and starts it if it isn't running.
    pub(crate) fn ask_python(&self, request: impl AsRef<Request>, serve: Serve) -> Result<Value> {
        let request = request.as_ref();
        if self.permissions.untrusted {
            return Err(refusal(format!("run {}", request.subject)));
        }
        loop {
            if let Some(answer) = self.converse(request, serve)? {
                return Ok(answer);
            }
            if !request.is_repeatable {
                let message =
                    format!("{} was cut off: another plugin ended Python", request.subject);
                return Err(Error::new(ErrorKind::Io, message));
            }
        }
    }

    /// `None` if another conversation ended the process meanwhile.
    fn converse(&self, request: &Request, serve: Serve) -> Result<Option<Value>> {
        let folders = self.folders_with_plugins();
        let held = Held::default();
        let mut state = self.sidecar.0.lock();
        if let Some(hang) = state.hangs.get(&request.subject) {
            return Err(hang.clone());
        }
        state.conversations += 1;
        let number = state.conversations;
        if state.process.is_none() {
            let started = Process::start(self, number);
            let context = |error: Error| error.context(format!("{} can't run", request.subject));
            state.process = Some(started.map_err(context)?);
        }
        let seconds = self.limits.get(Limit::PluginSeconds) as u64;
        let patience = Duration::from_secs(seconds.saturating_mul(request.patience).max(1));
        let mut message = vec![
            "request".into(),
            number.into(),
            request.kind.into(),
            request.arguments.clone().into(),
            Value::NULL,
        ];
        let mut new_folders = Some(folders);
        loop {
            let Some(process) = &mut state.process else { return Ok(None) };
            if process.first_conversation > number {
                return Ok(None);
            }
            if let Some(folders) = new_folders.take() {
                message[4] = self.untold_folders(process, &folders);
            }
            let sent = Value::from(message);
            process.prints.follow_a_secret |=
                sent.holds_secret() || request.finds_secrets || request.opened_vault();
            let line = held.encode(&sent)?;
            let most_bytes = self.limits.get(Limit::ValueSize).saturating_mul(2);
            let reply = process.exchange(line, patience, most_bytes);
            if let Some(warning) = process.prints.take_warning(&request.subject) {
                self.warn(warning);
            }
            let line = match reply {
                Ok(line) => line,
                Err(breakdown) => return Err(self.broke_down(&mut state, request, breakdown)),
            };
            let (call, arguments) = match held.decode(&line) {
                Ok(Reply::Call(call, arguments)) => (call, arguments),
                Ok(Reply::Result(value)) => return Ok(Some(value)),
                Ok(Reply::Refusal(error)) => return Err(error),
                Ok(Reply::Failure(error)) | Err(error) => {
                    return Err(error.context(&request.subject));
                }
            };
            drop(state);
            message = match self.serve_call(request, &call, &arguments, serve) {
                Ok(value) => vec!["answer".into(), number.into(), value],
                Err(error) => vec!["refusal".into(), number.into(), Value::failed(error)],
            };
            state = self.sidecar.0.lock();
        }
    }

    /// The playbooks' and roles' folders that Python has yet to search.
    fn untold_folders(&self, process: &mut Process, folders: &[PathBuf]) -> Value {
        let untold = folders.get(process.folders_told..).unwrap_or_default();
        process.folders_told += untold.len();
        untold.iter().map(|folder| Value::from(&*self.on_disk(folder))).collect()
    }

    /// The calls that any request may make, and then its own.
    fn serve_call(
        &self,
        request: &Request,
        call: &str,
        arguments: &Value,
        serve: Serve,
    ) -> Result<Value> {
        match call {
            "vault_labels" => Ok(self.keyring.labels().collect()),
            "vault_password" => {
                request.opened_vault.set(true);
                let index = arguments.get("index").and_then(Value::as_i64).unwrap_or_default();
                Ok(self.keyring.password_at(index as usize)?.map(Value::bytes).into())
            }
            _ => serve(call, arguments),
        }
    }

    fn broke_down(&self, state: &mut State, request: &Request, breakdown: Breakdown) -> Error {
        let subject = &request.subject;
        let status = state.process.take().and_then(Process::kill);
        match breakdown {
            Breakdown::Silent => {
                // Unlike past the other limits, the other values are still worth working out.
                let hang = Error::unsupported(format!("{subject} hangs"))
                    .with_hint("if it is only slow, raise its limit with --max plugin-seconds=N");
                state.hangs.insert(subject.clone(), hang.clone());
                hang
            }
            Breakdown::TooLong => self.limits.exceeded(Limit::ValueSize).context(subject),
            Breakdown::Ended => Error::template(match status {
                Some(status) => format!("{subject} ended Python ({status})"),
                None => format!("{subject} ended Python"),
            }),
        }
    }
}

impl AsRef<Request> for Request {
    fn as_ref(&self) -> &Self {
        self
    }
}
