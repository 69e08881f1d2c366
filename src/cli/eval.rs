//! `kkvars eval`.

use std::process::ExitCode;

use kkvars::Value;
use kkvars::value::Source;

use super::output::{self, Format};
use super::sources::SourceArgs;

#[derive(clap::Args)]
pub struct Args {
    host: String,
    /// A Jinja expression, with or without {{ }} around it
    #[arg(allow_hyphen_values = true)]
    expression: String,
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let snapshot = args.sources.snapshot()?;
    let resolver = snapshot.resolver();
    let scope = resolver.host(&args.host)?;
    let origin = Source::named("the expression").line(0);
    let is_template = ["{{", "{%"].iter().any(|opener| args.expression.starts_with(opener));
    let value = if is_template {
        scope.render(&Value::template(&args.expression).at(origin))
    } else {
        scope.evaluate(&args.expression, origin)
    };
    output::print(&args.sources.shown(&value?), args.output)?;
    Ok(ExitCode::SUCCESS)
}
