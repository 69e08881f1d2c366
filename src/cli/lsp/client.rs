//! What the server tells the editor.

use std::io;

use kkvars::Error;
use lsp_server::{Message, Notification};
use serde_json::{Value as Json, json};

/// The protocol's levels, for findings and for messages alike.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Error = 1,
    Warning = 2,
    Information = 3,
}

pub fn send(message: impl Into<Message>) {
    // An editor that has stopped reading also closes the input, which ends the server.
    let _ = message.into().write(&mut io::stdout().lock());
}

pub fn notify(method: &str, params: Json) {
    send(Notification::new(method.to_owned(), params));
}

pub fn show(level: Level, text: &str) {
    let message = format!("kkvars: {text}");
    notify("window/showMessage", json!({"type": level as u8, "message": message}));
}

/// An error on one line, with its place and its hint.
pub fn describe(error: &Error) -> String {
    let mut text = error.message().to_owned();
    if error.origin().is_known() {
        text = format!("{}: {text}", error.origin());
    }
    if let Some(hint) = error.hint() {
        text = format!("{text} ({hint})");
    }
    text
}
