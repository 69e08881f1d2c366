//! `script`: runs a file from the controller on the host.

use super::command::{Terminal, ended};
use super::support::options::{Options, Spec};
use super::support::shell::Steps;
use super::support::source::{Source, locate};
use super::support::words::{base_name, expanded, split_first};
use super::support::{Outcome, failure, map, skipped};
use crate::remote::{Task, quote};

pub const OPTIONS: Spec = &["_raw_params cmd chdir creates removes executable decrypt"];

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    options.exclusive(&["_raw_params", "cmd"])?;
    let line = options.text("_raw_params").or(options.text("cmd")).unwrap_or_default();
    let (name, arguments) =
        split_first(&line)?.ok_or_else(|| failure("script needs the name of a file to run"))?;
    let folder = options.filled("chdir");
    if folder.as_ref().is_some_and(|folder| !folder.starts_with('/')) {
        return Err(options.wrong("chdir", "an absolute path").into());
    }
    let path = locate(task, "files", &name)?;
    let source = Source::open(task.loader, &path, options.flag("decrypt", true)?)?;

    let terminal = Terminal::of(task)?;
    let mut steps = Steps::new();
    for (name, stops) in [("creates", "&&"), ("removes", "||")] {
        if let Some(path) = options.filled(name) {
            steps.add(format!(
                "[ -e {} ] {stops} {{ k_put {name} {}; exit; }}",
                expanded(&path),
                quote(&path)
            ));
        }
    }
    let reply = if !task.settings.check {
        steps.must("k_workspace");
        steps.add(format!("k_script=$k_scratch/{}", quote(base_name(&name))));
        steps.must("cat >\"$k_script\"").must("chmod 700 \"$k_script\"");
        if let Some(folder) = folder {
            steps.must(format!("cd {}", quote(&folder)));
        }
        // As in Ansible, the interpreter and the arguments are shell text.
        let interpreter = options.text_or("executable", "");
        let command = |script: &str| quote(&format!("{interpreter} {script} {arguments}"));
        steps.add(terminal.step(&format!("/bin/sh -c {} \"$k_script\"", command("\"$0\""))));
        let (command, redirection) = (command("\"$k_script\""), terminal.redirection());
        steps.add(format!("k_rest; (eval {command}) </dev/null{redirection}; exit"));
        terminal.shown(source.feed(task, &steps)?)
    } else if steps.is_empty() {
        return Ok(skipped("script has no check mode without 'creates' or 'removes'"));
    } else {
        steps.run(task)?
    };
    Ok(match (reply.text("creates"), reply.text("removes")) {
        (Some(path), _) => skipped(format!("{path} exists, matching creates option")),
        (_, Some(path)) => skipped(format!("{path} does not exist, matching removes option")),
        _ if task.settings.check => map! {"changed": true},
        _ => ended(reply, source.is_secret() || options.secret(&["_raw_params", "cmd"])),
    })
}
