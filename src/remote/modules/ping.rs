//! `ping`: checks that the host runs a script.

use super::support::options::{Options, Spec};
use super::support::shell::Steps;
use super::support::{Outcome, failure, map};
use crate::remote::Task;

pub const OPTIONS: Spec = &["data"];

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    Steps::new().run(task)?;
    match options.text_or("data", "pong") {
        data if data == "crash" => Err(failure("ping was asked to crash")),
        data => Ok(map! {"ping": data, "changed": false}),
    }
}
