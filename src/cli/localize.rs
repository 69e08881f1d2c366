//! `kkvars localize`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use kkvars::loader::Loader;
use kkvars::localize::{Options, STAGING_PREFIX, localize};
use kkvars::value::{Origin, Source};

use super::output;
use super::scratch::Scratch;
use super::sources::{SourceArgs, current_folder};

#[derive(clap::Args)]
pub struct Args {
    /// A playbook, or a kustomization's folder or git URL
    target: PathBuf,
    /// The folder to make
    #[arg(value_name = "DEST")]
    destination: PathBuf,
    /// The folder whose layout is mirrored, and that no reference may leave
    /// [default: the current folder for a playbook, a kustomization's own]
    #[arg(long, value_name = "DIR")]
    scope: Option<PathBuf>,
    /// Only warn where a reference in this file, folder or line of a playbook can't be copied
    #[arg(long, value_name = "FILE[:LINE]")]
    ignore: Vec<String>,
    /// Don't compare the copy with the original
    #[arg(long)]
    no_verify: bool,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let SourceArgs { playbook, limit, condition, at, .. } = &args.sources;
    anyhow::ensure!(
        playbook.is_none() && limit.is_none() && condition.is_none() && at.is_none(),
        "localize copies its target for every host, from the files alone, so it takes no --playbook, --limit, --where or --at"
    );
    let loader = args.sources.loader_at(&current_folder()?)?;
    let destination = loader.absolute(&args.destination);
    let beside = destination.parent().unwrap_or(&destination);
    let staging = Scratch::new(beside, STAGING_PREFIX)
        .with_context(|| format!("nothing can be written in {}", beside.display()))?;

    let mut options = Options::default();
    options.ignored = args.ignore.iter().map(|place| ignored_place(place, &loader)).collect();
    options.scope = args.scope;
    options.sources = args.sources.sources();
    options.skip_verification = args.no_verify;
    options.staging = Some(staging.path().to_owned());
    let copy = localize(&args.target, &destination, &options, &loader)?;

    output::flush_warnings();
    let shown = |path: PathBuf| Source::named(path).short_name().unwrap_or_default();
    let verified = if copy.verified { "verified" } else { "not verified" };
    writeln!(
        output::stdout(),
        "{}: {} files copied, {verified}; checksums are in {}",
        shown(copy.target),
        copy.files,
        shown(copy.manifest),
    )?;
    Ok(ExitCode::SUCCESS)
}

/// Reads `FILE[:LINE]`.
fn ignored_place(text: &str, loader: &Loader) -> Origin {
    if let Some((file, line)) = text.rsplit_once(':')
        && let Ok(line) = line.parse()
    {
        return loader.source(file).line(line);
    }
    loader.source(text).line(0)
}
