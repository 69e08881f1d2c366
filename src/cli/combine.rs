//! `kkvars combine`.

pub mod input;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::error::ErrorKind;
use kkvars::Value;
use kkvars::loader::Loader;
use kkvars::merge::{self, Rules};

use super::output::{self, Format};
use super::sources::{SourceArgs, current_folder};

/// Merge YAML or JSON documents by the merge rules
#[derive(clap::Args)]
pub struct Args {
    /// The documents, or - for stdin. Later ones override earlier ones
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Merge three ways: this was applied last, and the two files are LIVE and NEW
    #[arg(long, value_name = "OLD")]
    recorded: Option<PathBuf>,
    /// How to print
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.files.iter().chain(&args.recorded).filter(|path| input::is_stdin(path)).count() > 1 {
        clap::Error::raw(ErrorKind::ArgumentConflict, "stdin can be read only once\n").exit();
    }
    let loader = args.sources.loader_at(&current_folder()?)?;
    let default = Some(PathBuf::from("kkvars.yml")).filter(|file| file.exists());
    let rules = match args.sources.sources().rules.or(default) {
        Some(file) => Rules::parse(&loader.load(file)?)?,
        None => Rules::default(),
    };
    let read = |path: &Path| documents(&loader, path, args.sources.show_secrets);
    let merged = match (&args.recorded, args.files.as_slice()) {
        (Some(old), [live, new]) => {
            let one = |path: &Path| {
                let mut documents = read(path)?;
                ensure!(
                    documents.len() <= 1,
                    "{}: a three-way merge takes one document from each file",
                    path.display()
                );
                Ok(documents.pop().unwrap_or_default())
            };
            rules.three_way(&one(old)?, &one(live)?, &one(new)?)?
        }
        (Some(_), _) => clap::Error::raw(
            ErrorKind::WrongNumberOfValues,
            "--recorded OLD needs two more files: LIVE NEW\n",
        )
        .exit(),
        (None, files) => {
            let mut merged = None;
            for file in files {
                for document in read(file)? {
                    merged = Some(rules.combine(merged.as_ref(), &document)?);
                }
            }
            merged.unwrap_or_default()
        }
    };
    output::print(&args.sources.shown(&merged), args.output)?;
    Ok(ExitCode::SUCCESS)
}

/// A file's documents as plain data. An inline secret that will be masked anyway needs no password.
fn documents(loader: &Loader, path: &Path, show_secrets: bool) -> Result<Vec<Value>> {
    let keyring = loader.keyring();
    let open = |secret: &Value| {
        if show_secrets || !keyring.is_empty() { keyring.open(secret) } else { Ok(secret.clone()) }
    };
    input::documents(loader, path)?
        .into_iter()
        .map(|document| Ok(merge::open_all(&document.into_plain(), &open)?))
        .collect()
}
