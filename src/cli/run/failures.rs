//! Where each host of a run failed, and the command that shows its variables there.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use kkvars::run::{Status, Title};

use crate::cli::human::{BAD, PLACE, paint, visible};
use crate::cli::sources::SourceArgs;

const MOST_TASKS: usize = 5;
const MOST_HOSTS: usize = 5;

#[derive(Default)]
pub struct Failures {
    tasks: Vec<FailedTask>,
    /// Only a host's first failure is kept, since later ones are often its effects.
    hosts: HashSet<String>,
}

struct FailedTask {
    task: Title,
    play: usize,
    status: Status,
    hosts: Vec<String>,
}

impl Failures {
    pub fn add(&mut self, task: &Title, host: &str, play: usize, status: Status) {
        if !self.hosts.insert(host.to_owned()) {
            return;
        }
        let is_same = |known: &&mut FailedTask| {
            known.task.origin == task.origin && known.play == play && known.status == status
        };
        match self.tasks.iter_mut().find(is_same) {
            Some(known) => known.hosts.push(host.to_owned()),
            None => {
                let hosts = vec![host.to_owned()];
                self.tasks.push(FailedTask { task: task.clone(), play, status, hosts });
            }
        }
    }

    pub fn describe(mut self, playbook: &Path, sources: &SourceArgs) -> String {
        let (flags, left_out) = flags_of(sources);
        let mut text = String::new();
        for FailedTask { task, play, status, hosts } in self.tasks.iter_mut().take(MOST_TASKS) {
            hosts.sort();
            let what = if *status == Status::Unreachable { "unreachable" } else { "failed" };
            let (what, place) = (paint(BAD, what), paint(PLACE, task.origin));
            let (names, name) = (some_of(hosts), visible(&task.name));
            text += &format!("{what}: {} at {place}, in the task '{name}'\n", visible(&names));

            let (playbook, play) = (playbook.to_string_lossy(), play.to_string());
            let place = task.origin.to_string();
            let mut words = vec!["kkvars", "explain", &hosts[0], "--task", &place];
            words.extend(["--playbook", &playbook, "--play", &play]);
            words.extend(flags.iter().map(String::as_str));
            let words: Vec<_> = words.into_iter().map(shell_word).collect();
            text += &format!("  To see its variables there:\n    {}\n", visible(&words.join(" ")));
            if !left_out.is_empty() {
                text += &format!("  Add the run's {}.\n", left_out.join(" and "));
            }
        }
        if self.tasks.len() > MOST_TASKS {
            text += &format!("Hosts failed in {} more tasks.\n", self.tasks.len() - MOST_TASKS);
        }
        text
    }
}

fn some_of(hosts: &[String]) -> String {
    match hosts.split_at_checked(MOST_HOSTS) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => hosts.join(", "),
    }
}

fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), Into::into)
}

/// The run's flags that decide its variables. Those that may hold a password are only named.
fn flags_of(sources: &SourceArgs) -> (Vec<String>, Vec<&'static str>) {
    let path = |path: &PathBuf| path.to_string_lossy().into_owned();
    let (files, typed): (Vec<_>, Vec<_>) =
        sources.extra_vars.iter().cloned().partition(|vars| vars.starts_with('@'));
    let dialect = sources.dialect.and_then(|name| name.to_possible_value());
    let valued: [(&str, Vec<String>); 12] = [
        ("-i", sources.inventories.clone()),
        ("-e", files),
        ("--config", sources.config.iter().map(path).collect()),
        ("--dialect", dialect.iter().map(|name| name.get_name().to_owned()).collect()),
        ("--ansible-version", sources.ansible_version.iter().map(ToString::to_string).collect()),
        ("--facts", sources.facts.iter().map(path).collect()),
        ("--rules", sources.rules.iter().map(path).collect()),
        ("--inventory-name", Vec::from_iter(sources.inventory_name.clone())),
        ("--at", sources.at.iter().map(ToString::to_string).collect()),
        ("--limit", Vec::from_iter(sources.limit.clone())),
        ("--vault-password-file", sources.vault_password_file.iter().map(path).collect()),
        ("--vault-id", sources.vault_id.clone()),
    ];
    let mut flags = Vec::new();
    for (flag, values) in valued {
        for value in values {
            flags.extend([flag.to_owned(), value]);
        }
    }
    if sources.ask_vault_pass {
        flags.push("--ask-vault-pass".to_owned());
    }

    let mut left_out = Vec::new();
    if !typed.is_empty() {
        left_out.push("-e values");
    }
    if sources.state.is_some() {
        left_out.push("--state");
    }
    (flags, left_out)
}
