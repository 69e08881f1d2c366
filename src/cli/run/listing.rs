//! The output of `--syntax-check` and the `--list` flags.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use kkvars::Value;
use kkvars::run::Outline;

use super::{Args, Format};

pub fn print(args: &Args, playbook: &Path, plays: &[Outline]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if args.output == Format::Json {
        return writeln!(
            out,
            "{}",
            serde_json::json!({"playbook": playbook.to_string_lossy(), "plays": plays})
        );
    }
    writeln!(out, "\nplaybook: {}", playbook.display())?;
    for (number, play) in (1..).zip(plays) {
        writeln!(
            out,
            "\n  play #{number} ({}): {}\tTAGS: [{}]",
            play.patterns.join(","),
            play.name,
            joined(&play.tags)
        )?;
        if args.list_hosts {
            writeln!(out, "    pattern: {}", play.patterns.iter().collect::<Value>())?;
            writeln!(out, "    hosts ({}):", play.hosts.len())?;
            play.hosts.iter().try_for_each(|host| writeln!(out, "      {host}"))?;
        }
        if args.list_tasks {
            writeln!(out, "    tasks:")?;
            play.tasks.iter().try_for_each(|task| {
                writeln!(out, "      {}\tTAGS: [{}]", task.name, joined(&task.tags))
            })?;
        }
        if args.list_tags {
            writeln!(
                out,
                "      TASK TAGS: [{}]",
                joined(play.tasks.iter().flat_map(|task| &task.tags))
            )?;
        }
    }
    Ok(())
}

fn joined<'t>(tags: impl IntoIterator<Item = &'t String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(tags.into_iter().map(String::as_str))).join(", ")
}
