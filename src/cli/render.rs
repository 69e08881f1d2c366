//! `kkvars render`.

use std::io::Write;
use std::process::ExitCode;

use kkvars::store::RenderOptions;

use super::output;
use super::sources::SourceArgs;

#[derive(clap::Args)]
pub struct Args {
    host: String,
    /// The template. One that isn't here is looked for in the playbook's templates folder
    file: String,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let snapshot = args.sources.snapshot()?;
    let resolver = snapshot.resolver();
    let scope = resolver.host(&args.host)?;
    let here = snapshot.loader().absolute(&args.file);
    let file =
        if here.exists() { here } else { scope.find_file("templates", &args.file).unwrap_or(here) };
    let text = scope.render_file(&file, &RenderOptions::default())?;
    output::stdout()
        .write_all(args.sources.shown(&text).as_str().unwrap_or_default().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
