//! `kkvars apply`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use kkvars::inventory::HostId;
use kkvars::store::Snapshot;
use kkvars::{Map, Value};

use super::combine::input;
use super::writing::WriteArgs;

/// Like set, but also remove what the file held when it was last applied and no longer does
#[derive(clap::Args)]
pub struct Args {
    /// The hosts to write to
    pattern: String,
    /// A map of variables, or - for stdin
    #[arg(short, long = "file", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// What to compare with and record under [default: the file's path in the project]
    #[arg(long)]
    name: Option<String>,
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
    let write = args.write.record(&[])?;
    let state = args.write.sources.state(&loader)?;
    let name = match (&args.name, args.files.as_slice()) {
        (Some(name), _) => name.clone(),
        (None, [file]) if !input::is_stdin(file) => state.path_in_project(file, &loader),
        (None, _) => {
            bail!("give --name, since stdin or several files have no name to be recorded under")
        }
    };
    let nodes = args.write.documents(&loader, &args.files, args.secret)?;
    let change = state
        .apply(&store, &write, &name, |snapshot| render(&args, snapshot, &nodes))
        .map_err(|error| args.write.discreet(args.secret, error))?;
    args.write.report(&change, &loader)
}

/// Each target with its document.
fn render(args: &Args, snapshot: &Snapshot, nodes: &[Value]) -> kkvars::Result<Vec<(HostId, Map)>> {
    let hosts = args.write.targets(snapshot, &args.pattern)?;
    if let Some(source) = &args.from {
        let document = snapshot.resolver().host(source)?.render_nodes(nodes)?;
        return Ok(hosts.into_iter().map(|host| (host, document.clone())).collect());
    }
    let mut documents = Vec::with_capacity(hosts.len());
    let keep = |host, document| {
        documents.push((host, document));
        Ok(())
    };
    snapshot.for_hosts(&hosts, |scope| scope.render_nodes(nodes), keep)?;
    Ok(documents)
}
