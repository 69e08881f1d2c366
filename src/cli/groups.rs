//! `kkvars groups`.

use std::collections::HashSet;
use std::process::ExitCode;

use kkvars::{Map, Value};

use super::output::{self, Format};
use super::sources::SourceArgs;

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let snapshot = args.sources.snapshot()?;
    let inventory = snapshot.inventory();
    let kept: HashSet<_> =
        args.sources.narrow(snapshot, inventory.hosts().collect())?.into_iter().collect();
    let members = |group| {
        let hosts = inventory.members(group).iter().filter(|host| kept.contains(host));
        hosts.map(|host| inventory.name(*host)).collect::<Value>()
    };
    output::print(
        &inventory.groups().map(|group| (group.name(), members(group))).collect::<Map>().into(),
        args.output,
    )?;
    Ok(ExitCode::SUCCESS)
}
