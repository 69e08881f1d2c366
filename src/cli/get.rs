//! `kkvars get`.

mod table;
mod variables;

use std::io::Write;
use std::process::ExitCode;

use kkvars::inventory::HostId;
use kkvars::store::{Scope, Snapshot};
use kkvars::{Error, ErrorKind, Map, Project, Value, VarPath, View};

use self::variables::Variables;
use super::output::{self, Format};
use super::sources::{SourceArgs, TaskArg};
use super::stream::{self, Warnings};

#[derive(clap::Args)]
pub struct Args {
    /// A host's name, or a pattern such as 'web:&prod'
    #[arg(value_name = "HOST_OR_PATTERN")]
    target: String,
    /// Variables, paths into them, or globs of names such as 'kube_*'
    #[arg(value_name = "PATH", value_parser = wanted)]
    paths: Vec<Wanted>,
    /// Print the winning definitions as written
    #[arg(long)]
    raw: bool,
    /// Fail on a variable that can't be resolved, instead of printing it as {__unresolved: TEXT}
    #[arg(long)]
    strict: bool,
    #[arg(short, long, value_enum, default_value = "yaml", ignore_case = true)]
    output: Layout,
    #[command(flatten)]
    task: TaskArg,
    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Layout {
    Yaml,
    Json,
    Table,
}

#[derive(Clone)]
enum Wanted {
    Path(VarPath),
    Glob(glob::Pattern),
}

fn wanted(text: &str) -> anyhow::Result<Wanted> {
    if text.contains(['*', '?']) && !text.contains(['.', '[']) {
        return Ok(Wanted::Glob(text.parse()?));
    }
    Ok(Wanted::Path(text.parse()?))
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let project = args.sources.project_at(&args.task)?;
    let format = if args.output == Layout::Json { Format::Json } else { Format::Yaml };
    let warnings = match args.sources.playbook {
        Some(_) => args.print_in_playbook(project, format)?,
        None => args.print_plain(project, format)?,
    };
    warnings.print();
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn print_plain(&self, project: &Project, format: Format) -> anyhow::Result<Warnings> {
        let snapshot = &project.snapshot();
        let hosts = project.select(&self.target)?;
        let read = |scope: &Scope| self.read(Variables::Plain(scope));
        match (snapshot.inventory().host(&self.target), self.output) {
            (_, Layout::Table) => self.print_plain_table(snapshot, &hosts),
            (Some(host), _) => {
                self.ensure_selected(hosts.contains(&host))?;
                let (value, failures) = read(&snapshot.resolver().scope(host)?)?;
                output::print(&value, format)?;
                let mut warnings = Warnings::default();
                warnings.add(failures);
                Ok(warnings)
            }
            (None, _) => {
                let warnings = stream::by_host(snapshot, &hosts, format, 0, read)?;
                if format == Format::Json || hosts.is_empty() {
                    output::stdout().write_all(b"\n")?;
                }
                Ok(warnings)
            }
        }
    }

    fn print_plain_table(&self, snapshot: &Snapshot, hosts: &[HostId]) -> anyhow::Result<Warnings> {
        let mut warnings = Warnings::default();
        let mut rows = Vec::new();
        let add_row = |host, (value, failures)| {
            warnings.add(failures);
            rows.push((snapshot.inventory().name(host).as_str(), value));
            Ok(())
        };
        snapshot.for_hosts(hosts, |scope| self.read(Variables::Plain(scope)), add_row)?;
        self.print_table(&rows)?;
        Ok(warnings)
    }

    fn print_in_playbook(&self, project: &Project, format: Format) -> anyhow::Result<Warnings> {
        let views = project.views(&self.target)?;
        if project.snapshot().inventory().host(&self.target).is_some() {
            self.ensure_selected(!views.is_empty())?;
        }
        let read = |view: &View, latest: &Scope| {
            let (value, mut failures) = self.read(Variables::InPlaybook(view, latest))?;
            // Every registered variable is unknown, which is no fault.
            failures.retain(|failure| failure.kind() != ErrorKind::Unknown);
            Ok((value, failures))
        };
        let is_one_host = matches!(views.as_slice(), [only] if only.name() == self.target);
        if !is_one_host && self.output != Layout::Table {
            let warnings = stream::by_view(&views, format, read)?;
            if format == Format::Json || views.is_empty() {
                output::stdout().write_all(b"\n")?;
            }
            return Ok(warnings);
        }
        let mut warnings = Warnings::default();
        let mut values = Vec::new();
        View::for_all(&views, read, |(value, failures)| {
            warnings.add(failures);
            values.push(value);
            Ok(())
        })?;
        if self.output == Layout::Table {
            self.print_table(&views.iter().map(View::name).zip(values).collect::<Vec<_>>())?;
        } else {
            output::print(&values[0], format)?;
        }
        Ok(warnings)
    }

    fn ensure_selected(&self, is_selected: bool) -> anyhow::Result<()> {
        anyhow::ensure!(is_selected, "--limit or --where leaves out {}", self.target);
        Ok(())
    }

    fn print_table(&self, rows: &[(&str, Value)]) -> anyhow::Result<()> {
        let table = match self.paths.as_slice() {
            [] => table::render(None, rows),
            [Wanted::Path(path)] => table::render(Some(path), rows),
            _ => table::render_columns(rows),
        };
        Ok(output::stdout().write_all(table.as_bytes())?)
    }

    /// What to print for one host, and the variables in it that couldn't be resolved.
    fn read(&self, variables: Variables) -> kkvars::Result<(Value, Vec<Error>)> {
        let (value, failures) = match (self.paths.as_slice(), self.raw) {
            ([], true) => (variables.raw()?.into(), Vec::new()),
            ([], false) => {
                let resolved = variables.all()?;
                (resolved.values.into(), resolved.failures)
            }
            ([Wanted::Path(path)], _) => (self.read_path(variables, path)?, Vec::new()),
            _ => self.read_several(variables)?,
        };
        match failures.iter().find(|failure| self.strict || failure.kind() == ErrorKind::Limit) {
            Some(failure) => Err(variables.explained(failure.clone())),
            None => Ok((self.sources.shown(&value), failures)),
        }
    }

    /// A map from each path to its value. A variable that only a glob asks for may fail.
    fn read_several(&self, variables: Variables) -> kkvars::Result<(Value, Vec<Error>)> {
        let (mut values, mut failures) = (Map::new(), Vec::new());
        for wanted in &self.paths {
            let glob = match wanted {
                Wanted::Glob(glob) => glob,
                Wanted::Path(path) => {
                    values.insert(path.to_string(), self.read_path(variables, path)?);
                    continue;
                }
            };
            for name in variables.names()?.into_iter().filter(|name| glob.matches(name)) {
                let value = self.read_path(variables, &VarPath::variable(&name));
                let value = value.unwrap_or_else(|failure| {
                    let marked = Map::from_iter([("__unresolved", failure.message())]);
                    failures.push(failure);
                    marked.into()
                });
                values.insert(name, value);
            }
        }
        Ok((values.into(), failures))
    }

    fn read_path(&self, variables: Variables, path: &VarPath) -> kkvars::Result<Value> {
        if !self.raw {
            return variables.get(path);
        }
        let written = variables.raw()?;
        path.find(&written).cloned().ok_or_else(|| {
            Error::new(ErrorKind::Undefined, format!("nothing is written at '{path}'"))
                .for_host(variables.host())
                .suggesting(path.name(), written.names())
        })
    }
}
