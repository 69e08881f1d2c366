//! The `kkvars` command.

mod cli;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::completions::answer_shell();
    let outcome = run();
    cli::output::flush_warnings();
    match outcome {
        Ok(status) => status,
        Err(error) => {
            cli::output::report(&error);
            ExitCode::FAILURE
        }
    }
}

fn run() -> anyhow::Result<ExitCode> {
    // Without a current folder, messages give whole paths.
    if let Ok(folder) = std::env::current_dir() {
        kkvars::value::Source::show_relative_to(folder);
    }
    let status = cli::run(cli::Cli::parse())?;
    // A last line without a newline is still in the buffer, and the disk may be full.
    cli::output::stdout().flush()?;
    Ok(status)
}
