//! `kkvars lsp`, a language server.
//!
//! One thread reads messages, one answers them in order, and each project has one that checks it.

mod client;
mod completion;
mod disk;
mod findings;
mod hover;
mod navigation;
mod publisher;
mod rename;
mod revision;
mod server;
mod settings;
mod symbol;
mod text;
mod workspace;

use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use lsp_server::Message;

use server::Server;

#[derive(clap::Args)]
pub struct Args {
    /// Changes nothing: some editors pass it
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(_: Args) -> anyhow::Result<ExitCode> {
    kkvars::value::free_all_text();
    Server::default().serve(&incoming()?)
}

/// The editor's messages. They are taken off the standard input, which a password script inherits.
fn incoming() -> io::Result<Receiver<io::Result<Message>>> {
    let mut input = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        while let Some(message) = Message::read(&mut input).transpose() {
            if sender.send(message).is_err() {
                break;
            }
        }
    });
    Ok(receiver)
}
