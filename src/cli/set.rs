//! `kkvars set`.

mod assignment;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use kkvars::store::merges;

use super::writing::{self, WriteArgs};

/// Render values for each host and merge them into its runtime layer
#[derive(clap::Args)]
pub struct Args {
    /// The hosts to write to
    pattern: String,
    /// VALUE is stored as typed. One in brackets, braces or quotes is YAML, and {{ }} is rendered
    #[arg(value_name = "PATH=VALUE", required_unless_present = "files")]
    assignments: Vec<String>,
    /// A map of variables, or - for stdin. Files are merged first, in order
    #[arg(short, long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Render once, in this host's context, for every target
    #[arg(long, value_name = "HOST")]
    from: Option<String>,
    /// Mark the values secret, and store them encrypted with the vault password
    #[arg(long)]
    secret: bool,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let store = args.write.open()?;
    let loader = store.snapshot().loader().clone();
    let write = args.write.record(if args.secret { &args.assignments } else { &[] })?;
    let mut nodes = args.write.documents(&loader, &args.files, args.secret)?;
    let mut has_secrets = args.secret;
    for (index, text) in args.assignments.iter().enumerate() {
        let is_secret = args.secret || kkvars::may_hold_password(text);
        has_secrets |= is_secret;
        match assignment::parse(text, loader.limits()) {
            Ok(node) if args.secret => nodes.push(node.with_secret_leaves()),
            Ok(node) => nodes.push(node),
            // The cause could quote the secret.
            Err(_) if is_secret => anyhow::bail!(
                "assignment {} is not PATH=VALUE, or its brackets or quotes are not YAML; \
                 try PATH='\"VALUE\"'",
                index + 1
            ),
            Err(error) => return Err(error.context(format!("can't set '{text}'"))),
        }
    }
    let change = args.write.sources.state(&loader)?.write(&store, &write, |draft| {
        let hosts = writing::names(draft, &args.write.targets(draft, &args.pattern)?);
        match &args.from {
            Some(source) => merges::runtime_from(source, &hosts, &nodes)(draft),
            None => merges::runtime(&hosts, &nodes)(draft),
        }
    });
    let change = change.map_err(|error| args.write.discreet(has_secrets, error))?;
    args.write.report(&change, &loader)
}
