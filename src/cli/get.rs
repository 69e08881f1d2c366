//! `kkvars get`.

mod table;

use std::io::Write;
use std::process::ExitCode;

use kkvars::inventory::HostId;
use kkvars::store::{Scope, Snapshot};
use kkvars::{Error, ErrorKind, Value, VarPath};

use super::output::{self, Format};
use super::sources::SourceArgs;
use super::stream::{self, Warnings};

#[derive(clap::Args)]
pub struct Args {
    /// A host's name, or a pattern such as 'web:&prod'
    #[arg(value_name = "HOST_OR_PATTERN")]
    target: String,
    /// One variable, or a path into it
    path: Option<VarPath>,
    /// Print the winning definitions as written
    #[arg(long)]
    raw: bool,
    /// Fail on a variable that can't be resolved, instead of printing it as {__unresolved: TEXT}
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
    let project = args.sources.project()?;
    let snapshot = &project.snapshot();
    let hosts = project.select(&args.target)?;
    let format = if args.output == Layout::Json { Format::Json } else { Format::Yaml };
    let warnings = match (snapshot.inventory().host(&args.target), args.output) {
        (_, Layout::Table) => args.print_table(snapshot, &hosts)?,
        (Some(host), _) => {
            anyhow::ensure!(hosts.contains(&host), "--limit or --where leaves out {}", args.target);
            args.print_host(&snapshot.resolver().scope(host)?, format)?
        }
        (None, _) => args.print_hosts(snapshot, &hosts, format)?,
    };
    warnings.print();
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn print_table(&self, snapshot: &Snapshot, hosts: &[HostId]) -> anyhow::Result<Warnings> {
        let mut warnings = Warnings::default();
        let mut rows = Vec::new();
        let add_row = |host, (value, failures)| {
            warnings.add(failures);
            rows.push((snapshot.inventory().name(host).as_str(), value));
            Ok(())
        };
        snapshot.for_hosts(hosts, |scope| self.read(scope), add_row)?;
        output::stdout().write_all(table::render(self.path.as_ref(), &rows).as_bytes())?;
        Ok(warnings)
    }

    fn print_host(&self, scope: &Scope, format: Format) -> anyhow::Result<Warnings> {
        let (value, failures) = self.read(scope)?;
        output::print(&value, format)?;
        let mut warnings = Warnings::default();
        warnings.add(failures);
        Ok(warnings)
    }

    fn print_hosts(
        &self,
        snapshot: &Snapshot,
        hosts: &[HostId],
        format: Format,
    ) -> anyhow::Result<Warnings> {
        let warnings = stream::by_host(snapshot, hosts, format, 0, |scope| self.read(scope))?;
        if format == Format::Json || hosts.is_empty() {
            output::stdout().write_all(b"\n")?;
        }
        Ok(warnings)
    }

    /// What to print for one host, and the variables in it that couldn't be resolved.
    fn read(&self, scope: &Scope) -> kkvars::Result<(Value, Vec<Error>)> {
        let (value, failures) = match (&self.path, self.raw) {
            (None, true) => (scope.raw_variables().into(), Vec::new()),
            (Some(path), true) => (raw_at(scope, path)?, Vec::new()),
            (Some(path), false) => (scope.get(path)?, Vec::new()),
            (None, false) => {
                let resolved = scope.marked_variables();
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
