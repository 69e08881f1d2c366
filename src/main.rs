//! The `kkvars` command.

mod cli;

use std::io;
use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::completions::answer_shell();
    let outcome = cli::run(cli::Cli::parse());
    cli::output::flush_warnings();
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` has all that it wants.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        cli::output::report(&error);
        ExitCode::FAILURE
    })
}
