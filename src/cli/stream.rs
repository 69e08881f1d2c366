//! Prints many hosts' values without holding them all.

mod repeats;

use std::io::{self, BufWriter, IsTerminal, Write};

use indexmap::IndexMap;
use kkvars::inventory::HostId;
use kkvars::store::{Scope, Snapshot};
use kkvars::{Error, ErrorKind, Map, Value, format};

use super::output::{self, Format};

/// Prints a map from host to what `read` gives, each entry as soon as it is ready. JSON is indented as if it were
/// nested `level` deep. No newline follows a closing brace.
pub fn by_host(
    snapshot: &Snapshot,
    hosts: &[HostId],
    format: Format,
    level: usize,
    read: impl Fn(&Scope) -> kkvars::Result<(Value, Vec<Error>)> + Sync,
) -> anyhow::Result<Warnings> {
    let new_line = format!("\n{}", "  ".repeat(level));
    let entry = |scope: &Scope| {
        let (value, failures) = read(scope)?;
        let name = Value::from(snapshot.inventory().name(scope.host()));
        let mut text = String::with_capacity(if value.as_map().is_some() { 4096 } else { 0 });
        if format == Format::Json {
            text.extend([&new_line, "  "]);
            format::write_json(&mut text, &name, level + 1);
            text.push_str(": ");
            repeats::write(&mut text, &value, level + 1);
        } else {
            format::write_yaml(&mut text, &Map::from_iter([(name, value)]).into());
        }
        Ok((text, failures))
    };
    let progress = if io::stdout().is_terminal() {
        indicatif::ProgressBar::hidden()
    } else {
        output::progress(hosts.len())
    };
    let mut out = BufWriter::with_capacity(1 << 16, output::stdout());
    let (mut separator, mut unwritten, mut warnings) = ("{", None, Warnings::default());
    let streamed = snapshot.for_hosts(hosts, entry, |_, (text, failures)| {
        warnings.add(failures);
        progress.inc(1);
        let before =
            if format == Format::Json { std::mem::replace(&mut separator, ",") } else { "" };
        unwritten =
            out.write_all(before.as_bytes()).and_then(|()| out.write_all(text.as_bytes())).err();
        unwritten
            .as_ref()
            .map_or(Ok(()), |_| Err(Error::new(ErrorKind::Io, "the output is closed")))
    });
    unwritten.map_or(Ok(()), Err)?;
    streamed?;
    match format {
        _ if hosts.is_empty() => write!(out, "{{}}")?,
        Format::Json => write!(out, "{new_line}}}")?,
        Format::Yaml => {}
    }
    out.flush()?;
    Ok(warnings)
}

/// One warning per failing variable and place, however many hosts it concerns.
#[derive(Default)]
pub struct Warnings(IndexMap<(Option<String>, kkvars::value::Origin), (Error, usize)>);

impl Warnings {
    pub fn add(&mut self, failures: Vec<Error>) {
        for failure in failures {
            self.0
                .entry((failure.variable().map(str::to_owned), failure.origin()))
                .or_insert((failure, 0))
                .1 += 1;
        }
    }

    pub fn print(self) {
        for (failure, hosts) in self.0.into_values() {
            output::warn(&match hosts {
                1 => failure,
                _ => failure.with_hint(format!("it is left as written on {hosts} hosts")),
            });
        }
    }
}
