//! Prints many hosts' values without holding them all.

mod repeats;

use std::io::{self, BufWriter, IsTerminal, Write};

use indexmap::IndexMap;
use indicatif::ProgressBar;
use kkvars::inventory::HostId;
use kkvars::store::{Scope, Snapshot};
use kkvars::value::Origin;
use kkvars::{Error, ErrorKind, Map, Value, View, format};

use super::output::{self, Format};

/// Prints a map from host to what `read` gives, each entry as soon as it is ready. JSON is indented
/// as if it were nested `level` deep. No newline follows a closing brace.
pub fn by_host(
    snapshot: &Snapshot,
    hosts: &[HostId],
    format: Format,
    level: usize,
    read: impl Fn(&Scope) -> kkvars::Result<(Value, Vec<Error>)> + Sync,
) -> anyhow::Result<Warnings> {
    let mut printer = Printer::new(hosts.len(), format, level);
    let work = |scope: &Scope| {
        let (value, failures) = read(scope)?;
        Ok((entry(snapshot.inventory().name(scope.host()), value, format, level), failures))
    };
    snapshot.for_hosts(hosts, work, |_, (text, failures)| printer.add(&text, failures))?;
    printer.finish()
}

/// The same for hosts in a playbook.
pub fn by_view(
    views: &[View],
    format: Format,
    read: impl Fn(&View, &Scope) -> kkvars::Result<(Value, Vec<Error>)> + Sync,
) -> anyhow::Result<Warnings> {
    let mut printer = Printer::new(views.len(), format, 0);
    let work = |view: &View, latest: &Scope| {
        let (value, failures) = read(view, latest)?;
        Ok((entry(view.name(), value, format, 0), failures))
    };
    View::for_all(views, work, |(text, failures)| printer.add(&text, failures))?;
    printer.finish()
}

/// One host's part of the output. The threads make these, which leaves the printer little to do.
fn entry(host: &str, value: Value, format: Format, level: usize) -> String {
    let mut text = String::with_capacity(if value.as_map().is_some() { 4096 } else { 0 });
    if format == Format::Json {
        text.push('\n');
        text.extend(std::iter::repeat_n("  ", level + 1));
        format::write_json(&mut text, &host.into(), level + 1);
        text.push_str(": ");
        repeats::write(&mut text, &value, level + 1);
    } else {
        format::write_yaml(&mut text, &Map::from_iter([(host, value)]).into());
    }
    text
}

struct Printer {
    out: BufWriter<output::Stdout>,
    progress: ProgressBar,
    format: Format,
    level: usize,
    is_empty: bool,
    warnings: Warnings,
}

impl Printer {
    fn new(hosts: usize, format: Format, level: usize) -> Self {
        // On a terminal the output itself shows the progress.
        let progress = if io::stdout().is_terminal() {
            ProgressBar::hidden()
        } else {
            output::progress(hosts)
        };
        let out = BufWriter::with_capacity(1 << 16, output::stdout());
        Self { out, progress, format, level, is_empty: true, warnings: Warnings::default() }
    }

    fn add(&mut self, entry: &str, failures: Vec<Error>) -> kkvars::Result<()> {
        self.warnings.add(failures);
        self.progress.inc(1);
        let separator = match self.format {
            Format::Json if self.is_empty => "{",
            Format::Json => ",",
            Format::Yaml => "",
        };
        self.is_empty = false;
        let failed = |cause: io::Error| Error::new(ErrorKind::Io, cause.to_string());
        self.out.write_all(separator.as_bytes()).map_err(failed)?;
        self.out.write_all(entry.as_bytes()).map_err(failed)
    }

    fn finish(mut self) -> anyhow::Result<Warnings> {
        if self.is_empty {
            write!(self.out, "{{}}")?;
        } else if self.format == Format::Json {
            write!(self.out, "\n{}}}", "  ".repeat(self.level))?;
        }
        self.out.flush()?;
        Ok(self.warnings)
    }
}

/// One warning per failing variable and place, however many hosts it concerns.
#[derive(Default)]
pub struct Warnings {
    by_variable_and_place: IndexMap<(Option<String>, Origin), Repeated>,
}

struct Repeated {
    failure: Error,
    hosts: usize,
}

impl Warnings {
    pub fn add(&mut self, failures: Vec<Error>) {
        for failure in failures {
            let key = (failure.variable().map(str::to_owned), failure.origin());
            let known = self.by_variable_and_place.entry(key);
            known.or_insert(Repeated { failure, hosts: 0 }).hosts += 1;
        }
    }

    pub fn print(self) {
        for Repeated { failure, hosts } in self.by_variable_and_place.into_values() {
            if hosts == 1 {
                output::warn(&failure);
            } else {
                output::warn(&failure.with_hint(format!("it is unresolved on {hosts} hosts")));
            }
        }
    }
}
