//! `kkvars man`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use super::{Cli, output};

#[derive(clap::Args)]
pub struct Args {
    /// Write a page for every command into this folder, instead of printing the main page
    folder: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.folder {
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .with_context(|| format!("the pages can't be written to {}", folder.display()))?,
        None => clap_mangen::Man::new(Cli::command()).render(&mut output::stdout())?,
    }
    Ok(ExitCode::SUCCESS)
}
