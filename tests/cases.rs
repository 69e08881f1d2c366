//! Runs each recorded case in `tests/cases` as a test of its own.

mod common;

use std::process::ExitCode;

use common::case::Case;
use libtest_mimic::{Arguments, Failed, Trial};

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for case in Case::all("*") {
        let lacks_tool = case.header.get("needs").is_some_and(|tool| !common::is_installed(tool));
        let name = format!("{}::{}", case.folder, case.name);
        trials.push(Trial::test(name, move || check(&case)).with_ignored_flag(lacks_tool));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(case: &Case) -> Result<(), Failed> {
    let project = case.unpack();
    let mismatches = case.mismatches(&project, &case.run(&project, &[]));
    if mismatches.is_empty() { Ok(()) } else { Err(mismatches.join("\n").into()) }
}
