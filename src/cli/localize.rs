//! `kkvars localize`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use kkvars::localize::{Options, localize};
use kkvars::value::Source;

use super::output;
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
    let place = |text: &String| {
        let numbered =
            text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let (file, line) = numbered.unwrap_or((text, 0));
        loader.source(file).line(line)
    };
    let mut options = Options::default();
    options.ignored = args.ignore.iter().map(place).collect();
    options.scope = args.scope;
    options.sources = args.sources.sources();
    options.skip_verification = args.no_verify;
    let copy = localize(&args.target, &args.destination, &options, &loader)?;
    output::flush_warnings();
    let [target, manifest] = [copy.target, copy.manifest]
        .map(|path| Source::named(path).short_name().unwrap_or_default());
    let verified = if copy.verified { "verified" } else { "not verified" };
    writeln!(
        io::stdout(),
        "{target}: {} files copied, {verified}; checksums are in {manifest}",
        copy.files
    )?;
    Ok(ExitCode::SUCCESS)
}
