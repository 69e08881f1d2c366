//! The output of `--syntax-check` and the `--list` flags.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use kkvars::Value;
use kkvars::run::Outline;

use super::{Args, Format};
use crate::cli::output;

pub fn print(args: &Args, playbook: &Path, plays: &[Outline]) -> io::Result<()> {
    let mut out = output::stdout();
    if args.output == Format::Json {
        let object = serde_json::json!({"playbook": playbook.to_string_lossy(), "plays": plays});
        return writeln!(out, "{object}");
    }
    writeln!(out, "\nplaybook: {}", playbook.display())?;
    for (number, play) in (1..).zip(plays) {
        let patterns = play.patterns.join(",");
        let tags = joined(&play.tags);
        writeln!(out, "\n  play #{number} ({patterns}): {}\tTAGS: [{tags}]", play.name)?;
        if args.list_hosts {
            writeln!(out, "    pattern: {}", Value::from_iter(&play.patterns).shown())?;
            writeln!(out, "    hosts ({}):", play.hosts.len())?;
            for host in &play.hosts {
                writeln!(out, "      {host}")?;
            }
        }
        if args.list_tasks {
            writeln!(out, "    tasks:")?;
            for task in &play.tasks {
                writeln!(out, "      {}\tTAGS: [{}]", task.name, joined(&task.tags))?;
            }
        }
        if args.list_tags {
            let all = play.tasks.iter().flat_map(|task| task.tags.iter().cloned()).collect();
            writeln!(out, "      TASK TAGS: [{}]", joined(&all))?;
        }
    }
    Ok(())
}

fn joined(tags: &BTreeSet<String>) -> String {
    tags.iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}
