//! `script`: runs a file from the controller on the host.

use super::support::ending::{ended, run_as_ssh_command};
use super::support::options::{Options, Spec};
use super::support::shell::{Steps, unreadable};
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
    if options.filled("chdir").is_some_and(|folder| !folder.starts_with('/')) {
        return Err(options.wrong("chdir", "an absolute path").into());
    }
    let path = locate(task, "files", &name)?;
    let source = Source::open(task.loader, &path, options.flag("decrypt", true)?)?;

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
        steps.add("trap - EXIT; k_put script \"$k_script\"");
        source.feed(task, &steps)?.success()?
    } else if steps.is_empty() {
        return Ok(skipped("script has no check mode without 'creates' or 'removes'"));
    } else {
        steps.run(task)?
    };
    if let Some(path) = reply.text("creates") {
        return Ok(skipped(format!("{path} exists, matching creates option")));
    }
    if let Some(path) = reply.text("removes") {
        return Ok(skipped(format!("{path} does not exist, matching removes option")));
    }
    if task.settings.check {
        return Ok(map! {"changed": true});
    }
    let script = reply.text("script").ok_or_else(|| unreadable("temporary file"))?;
    let reply = run_as_ssh_command(task, command(options, &script, arguments))?;
    Ok(ended(reply, source.is_secret() || options.secret(&["_raw_params", "cmd"])))
}

/// Steps that leave in `$@` a command that runs the host's file `script`, and removes its folder.
fn command(options: &Options, script: &str, arguments: &str) -> Steps {
    let (scratch, _) = script.rsplit_once('/').unwrap_or_default();
    let mut line =
        format!("trap {} EXIT; ", quote(&format!("command -p rm -rf {}", quote(scratch))));
    if let Some(folder) = options.filled("chdir") {
        line += &format!("cd {} && ", quote(&folder));
    }
    // As in Ansible, the interpreter and the arguments are shell text.
    line += &format!("{} {} {arguments}", options.text_or("executable", ""), quote(script));
    let mut steps = Steps::new();
    steps.add(format!("set -- /bin/sh -c {}", quote(&line)));
    steps
}
