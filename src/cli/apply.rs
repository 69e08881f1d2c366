//! `kkvars apply`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::combine::input;
use super::set::writing::{self, WriteArgs};

/// Like set, but also remove what the file held when it was last applied and no longer does
#[derive(clap::Args)]
pub struct Args {
    /// The hosts to write to
    pattern: String,
    /// A map of variables, or - for stdin
    #[arg(short, long = "file", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// What to compare with and record under [default: the file's name, without its folder]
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
    let name = match (&args.name, args.files.as_slice()) {
        (Some(name), _) => name.into(),
        (None, [file]) if !input::is_stdin(file) => {
            file.file_name().unwrap_or_default().to_string_lossy()
        }
        (None, _) => {
            bail!("give --name, since stdin or several files have no name to be recorded under")
        }
    };
    let store = args.write.open()?;
    let (state, write) = args.write.begin(store.snapshot().loader(), &[])?;
    let nodes = writing::nodes(&store, &args.files, args.secret)
        .map_err(|error| args.write.discreet(args.secret, error))?;
    let change = state.apply(&store, &write, &name, |snapshot| {
        let hosts = writing::targets(&args.write.sources, snapshot, &args.pattern)?;
        let mut documents = Vec::with_capacity(hosts.len());
        if let Some(source) = &args.from {
            let document = snapshot.resolver().host(source)?.render_nodes(&nodes)?;
            documents.extend(hosts.iter().map(|host| (*host, document.clone())));
        } else {
            snapshot.for_hosts(
                &hosts,
                |scope| scope.render_nodes(&nodes),
                |host, document| {
                    documents.push((host, document));
                    Ok(())
                },
            )?;
        }
        Ok(documents)
    });
    args.write.report(
        &change.map_err(|error| args.write.discreet(args.secret, error))?,
        store.snapshot().loader(),
    )
}
