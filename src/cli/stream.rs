//! Prints many hosts' values without holding them all.

mod repeats;

use std::io::{self, BufWriter, IsTerminal, Write};

use indexmap::IndexMap;
use kkvars::inventory::HostId;
use kkvars::store::{Scope, Snapshot};
use kkvars::value::Origin;
use kkvars::{Error, ErrorKind, Map, Value, format};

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
    let closing_margin = format!("\n{}", "  ".repeat(level));
    let entry = |scope: &Scope| {
        let (value, failures) = read(scope)?;
        let name = Value::from(snapshot.inventory().name(scope.host()));
        let mut text = String::with_capacity(if value.as_map().is_some() { 4096 } else { 0 });
        if format == Format::Json {
            text.extend([&closing_margin, "  "]);
            format::write_json(&mut text, &name, level + 1);
            text.push_str(": ");
            repeats::write(&mut text, &value, level + 1);
        } else {
            format::write_yaml(&mut text, &Map::from_iter([(name, value)]).into());
        }
        Ok((text, failures))
    };
    // On a terminal the output itself shows the progress.
    let progress = if io::stdout().is_terminal() {
        indicatif::ProgressBar::hidden()
    } else {
        output::progress(hosts.len())
    };
    let mut out = BufWriter::with_capacity(1 << 16, output::stdout());
    let mut warnings = Warnings::default();
    let mut is_first = true;
    snapshot.for_hosts(hosts, entry, |_, (text, failures)| {
        warnings.add(failures);
        progress.inc(1);
        let separator = match format {
            Format::Json if is_first => "{",
            Format::Json => ",",
            Format::Yaml => "",
        };
        is_first = false;
        let written = write!(out, "{separator}{text}");
        written.map_err(|cause| Error::new(ErrorKind::Io, cause.to_string()))
    })?;
    if hosts.is_empty() {
        write!(out, "{{}}")?;
    } else if format == Format::Json {
        write!(out, "{closing_margin}}}")?;
    }
    out.flush()?;
    Ok(warnings)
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
