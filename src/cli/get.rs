//! `kkvars get`.

mod table;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;

use indexmap::IndexMap;
use kkvars::inventory::HostId;
use kkvars::store::{Scope, Snapshot};
use kkvars::{Error, ErrorKind, Map, Value, VarPath, format};

use super::output::{self, Format};
use super::sources::SourceArgs;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kkvars get host1
  kkvars get host1 'site.listeners[1].port'
  kkvars get 'web:&prod' app.port -o table
  kkvars get all --playbook site.yml --facts facts -o json")]
pub struct Args {
    /// A host's name, or a pattern such as 'web:&prod'
    #[arg(value_name = "HOST_OR_PATTERN")]
    target: String,
    /// One variable, or a path into it
    path: Option<VarPath>,
    /// Print the winning definitions as written
    #[arg(long)]
    raw: bool,
    /// Fail on a variable that can't be resolved, instead of printing it as written
    #[arg(long)]
    strict: bool,
    #[arg(short, long, value_enum, default_value = "yaml", ignore_case = true)]
    output: Layout,
    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Layout {
    Yaml,
    Json,
    Table,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let snapshot = args.sources.open()?.snapshot();
    let hosts = args.sources.select(&snapshot, &args.target)?;
    let format = if args.output == Layout::Json { Format::Json } else { Format::Yaml };
    let mut warnings = Warnings::default();
    match (snapshot.inventory().host(&args.target), args.output) {
        (_, Layout::Table) => {
            let mut rows = Vec::new();
            snapshot.for_hosts(
                &hosts,
                |scope| args.read(scope),
                |host, (value, failures)| {
                    warnings.add(failures);
                    rows.push((snapshot.inventory().name(host).as_str(), value));
                    Ok(())
                },
            )?;
            io::stdout().write_all(table::render(args.path.as_ref(), &rows).as_bytes())?;
        }
        (Some(host), _) => {
            anyhow::ensure!(hosts.contains(&host), "--limit or --where leaves out {}", args.target);
            let (value, failures) = args.read(&snapshot.resolver().scope(host)?)?;
            warnings.add(failures);
            output::print(&value, format)?;
        }
        (None, _) => stream(&args, &snapshot, &hosts, format, &mut warnings)?,
    }
    warnings.print();
    // The process is about to end, and freeing a large inventory takes as long as reading it.
    std::mem::forget(snapshot);
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// What to print for one host, and the variables in it that couldn't be resolved.
    fn read(&self, scope: &Scope) -> kkvars::Result<(Value, Vec<Error>)> {
        let (value, failures) = match (&self.path, self.raw) {
            (None, true) => (scope.raw_variables().into(), Vec::new()),
            (Some(path), true) => (raw_at(scope, path)?, Vec::new()),
            (Some(path), false) => (scope.get(path)?, Vec::new()),
            (None, false) => {
                let resolved = scope.variables();
                (resolved.values.into(), resolved.failures)
            }
        };
        match failures.iter().find(|failure| self.strict || failure.kind() == ErrorKind::Limit) {
            Some(failure) => Err(scope.explained(failure.clone())),
            None => Ok((self.sources.shown(&value), failures)),
        }
    }
}

fn raw_at(scope: &Scope, path: &VarPath) -> kkvars::Result<Value> {
    let variables = scope.raw_variables();
    path.find(&variables).cloned().ok_or_else(|| {
        Error::new(ErrorKind::Undefined, format!("nothing is written at '{path}'"))
            .for_host(scope.snapshot().inventory().name(scope.host()))
            .suggesting(path.name(), variables.names())
    })
}

/// Prints a map from host to value, each entry as soon as it is ready.
fn stream(
    args: &Args,
    snapshot: &Snapshot,
    hosts: &[HostId],
    format: Format,
    warnings: &mut Warnings,
) -> anyhow::Result<()> {
    let entry = |scope: &Scope| {
        let (value, failures) = args.read(scope)?;
        let name = Value::from(snapshot.inventory().name(scope.host()));
        let mut text = String::with_capacity(if args.path.is_some() { 0 } else { 4096 });
        if format == Format::Json {
            text.push_str("\n  ");
            format::write_json(&mut text, &name, 1);
            text.push_str(": ");
            format::write_json(&mut text, &value, 1);
        } else {
            format::write_yaml(&mut text, &Map::from_iter([(name, value)]).into());
        }
        Ok((text, failures))
    };
    let progress =
        if io::stdout().is_terminal() { indicatif::ProgressBar::hidden() } else { output::progress(hosts.len()) };
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let (mut separator, mut unwritten) = ("{", None);
    let streamed = snapshot.for_hosts(hosts, entry, |_, (text, failures)| {
        warnings.add(failures);
        progress.inc(1);
        let before = if format == Format::Json { std::mem::replace(&mut separator, ",") } else { "" };
        unwritten = out.write_all(before.as_bytes()).and_then(|()| out.write_all(text.as_bytes())).err();
        unwritten.as_ref().map_or(Ok(()), |_| Err(Error::new(ErrorKind::Io, "the output is closed")))
    });
    unwritten.map_or(Ok(()), Err)?;
    streamed?;
    out.write_all(match format {
        _ if hosts.is_empty() => b"{}\n",
        Format::Json => b"\n}\n",
        Format::Yaml => b"",
    })?;
    Ok(out.flush()?)
}

/// One warning per failing variable and place, however many hosts it concerns.
#[derive(Default)]
struct Warnings(IndexMap<(Option<String>, kkvars::value::Origin), (Error, usize)>);

impl Warnings {
    fn add(&mut self, failures: Vec<Error>) {
        for failure in failures {
            self.0.entry((failure.variable().map(str::to_owned), failure.origin())).or_insert((failure, 0)).1 += 1;
        }
    }

    fn print(self) {
        for (failure, hosts) in self.0.into_values() {
            output::warn(&match hosts {
                1 => failure,
                _ => failure.with_hint(format!("it is left as written on {hosts} hosts")),
            });
        }
    }
}
