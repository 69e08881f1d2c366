//! A run's events in the layout of `ansible-playbook`.

use std::collections::HashSet;

use anstyle::{AnsiColor, Style};
use kkvars::loader::settings::Config;
use kkvars::run::{Counts, Event, Report, Status, Summary, Title, json_text};
use kkvars::value::Origin;
use kkvars::{Error, Value};

use crate::cli::output::harmless;

const OK: Style = AnsiColor::Green.on_default();
const CHANGED: Style = AnsiColor::Yellow.on_default();
const SKIPPED: Style = AnsiColor::Cyan.on_default();
const FAILED: Style = AnsiColor::Red.on_default();
const UNREACHABLE: Style = FAILED.bold();
const NOTED: Style = AnsiColor::BrightBlack.on_default();
const IGNORED: Style = AnsiColor::Magenta.on_default();
const PLAIN: Style = Style::new();

pub struct Printer {
    verbosity: u8,
    shows_skipped: bool,
    shows_ok: bool,
    shows_stats: bool,
    /// The task whose banner was printed last.
    announced: Option<Title>,
    /// The faults that have been printed, by place and message.
    explained: HashSet<(Origin, String)>,
    out: String,
}

impl Printer {
    pub fn new(verbosity: u8, config: &Config) -> Self {
        Self {
            verbosity,
            shows_skipped: config.display_skipped_hosts,
            shows_ok: callback_flag(config, "ANSIBLE_DISPLAY_OK_HOSTS", "display_ok_hosts")
                .unwrap_or(true),
            shows_stats: callback_flag(config, "ANSIBLE_SHOW_CUSTOM_STATS", "show_custom_stats")
                .unwrap_or(false),
            announced: None,
            explained: HashSet::new(),
            out: String::new(),
        }
    }

    pub fn lines(&mut self, event: Event<'_>) -> String {
        match event {
            Event::Play(name) => self.banner(&format!("PLAY [{name}]")),
            Event::NoHostsMatched => self.line(SKIPPED, "skipping: no hosts matched"),
            Event::NoHostsLeft => self.banner("NO MORE HOSTS LEFT"),
            Event::Task(task) => self.start_task(task),
            Event::Item(report) | Event::Result(report) => self.report(report),
            Event::Retry { task, host, left } => {
                self.announce(task);
                self.line(
                    NOTED,
                    &format!("FAILED - RETRYING: [{host}]: {} ({left} retries left).", task.name),
                );
            }
            Event::Included { task, name, hosts, item } => {
                self.announce(task);
                let item = item_note(item);
                self.line(SKIPPED, &format!("included: {name} for {}{item}", hosts.join(", ")));
            }
            Event::Note(note) => self.line(PLAIN, note),
            Event::Recap(summary) => self.recap(summary),
            _ => {}
        }
        std::mem::take(&mut self.out)
    }

    /// The fault behind an event, unless another host has met the same one.
    pub fn new_error(&mut self, event: Event<'_>) -> Option<Error> {
        let (Event::Item(report) | Event::Result(report)) = event else { return None };
        let error = report.error.as_ref()?;
        let is_new = self.explained.insert((error.origin(), error.message().to_owned()));
        if is_new { Some(error.clone()) } else { None }
    }

    /// All text passes through here or [`painted`], since any of it may have come from a host.
    fn line(&mut self, style: Style, text: &str) {
        self.out += &painted(style, text);
        self.out += "\n";
    }

    fn banner(&mut self, text: &str) {
        let stars = "*".repeat(79_usize.saturating_sub(text.chars().count()).max(3));
        self.line(PLAIN, &format!("\n{text} {stars}"));
    }

    /// Where results may be hidden, or tasks mingle, a banner waits for the first line under it.
    fn start_task(&mut self, task: &Title) {
        if task.in_lockstep {
            self.announced = None;
            if self.shows_skipped && self.shows_ok {
                self.announce(task);
            }
        }
    }

    fn announce(&mut self, task: &Title) {
        if self.announced.as_ref() == Some(task) {
            return;
        }
        self.announced = Some(task.clone());
        let kind = if task.is_handler { "RUNNING HANDLER" } else { "TASK" };
        self.banner(&format!("{kind} [{}]", task.name));
        if self.verbosity >= 2 {
            self.line(NOTED, &format!("task path: {}", task.origin));
        }
    }

    fn report(&mut self, report: &Report) {
        let is_hidden = match report.status {
            Status::Ok => !self.shows_ok || report.sums_up_items,
            Status::Changed => report.sums_up_items,
            Status::Skipped => !self.shows_skipped,
            Status::Failed | Status::Unreachable => false,
        };
        if is_hidden {
            return;
        }
        self.announce(report.task);
        if let Some(diff) = &report.diff {
            self.diff(diff);
        }
        let host = match report.delegate {
            Some(delegate) if report.status != Status::Skipped => {
                format!("[{} -> {delegate}]", report.host)
            }
            _ => format!("[{}]", report.host),
        };
        let is_indented = report.is_prominent || self.verbosity >= 3;
        let result = match &report.result {
            Some(result) => format!(" => {}", json_text(result, is_indented)),
            None => String::new(),
        };
        let item = item_note(report.item.as_ref());
        match (report.status, &report.item) {
            (Status::Ok, _) => self.line(OK, &format!("ok: {host}{item}{result}")),
            (Status::Changed, _) => self.line(CHANGED, &format!("changed: {host}{item}{result}")),
            (Status::Skipped, _) => self.line(SKIPPED, &format!("skipping: {host}{item}{result}")),
            (Status::Failed | Status::Unreachable, Some(label)) => {
                self.line(FAILED, &format!("failed: {host} (item={}){result}", label.shown()));
            }
            (Status::Failed, None) if report.sums_up_items => {}
            (Status::Failed, None) => self.line(FAILED, &format!("fatal: {host}: FAILED!{result}")),
            (Status::Unreachable, None) => {
                self.line(UNREACHABLE, &format!("fatal: {host}: UNREACHABLE!{result}"));
            }
        }
        if report.is_ignored && report.item.is_none() {
            self.line(SKIPPED, "...ignoring");
        }
    }

    fn diff(&mut self, diff: &str) {
        for line in diff.lines() {
            let style = match line.chars().next() {
                Some('+') => OK,
                Some('-') => FAILED,
                Some('@') => SKIPPED,
                _ => PLAIN,
            };
            self.line(style, line);
        }
        self.line(PLAIN, "");
    }

    fn recap(&mut self, summary: &Summary) {
        self.banner("PLAY RECAP");
        for (host, counts) in &summary.hosts {
            self.out += &recap_row(host, counts);
        }
        self.line(PLAIN, "");

        let mut stats: Vec<_> =
            summary.host_stats.iter().map(|(host, stats)| (host.as_str(), stats)).collect();
        if !summary.stats.is_null() {
            stats.push(("RUN", &summary.stats));
        }
        if self.shows_stats && !stats.is_empty() {
            self.banner("CUSTOM STATS:");
            for (owner, values) in stats {
                self.line(PLAIN, &format!("\t{owner}: {}", json_text(values, false)));
            }
        }
    }
}

/// An option of Ansible's default callback, if it is set.
fn callback_flag(config: &Config, variable: &str, key: &str) -> Option<bool> {
    let text = config.setting(&[variable], "defaults", key)?.trim().to_lowercase();
    Some(matches!(text.as_str(), "y" | "yes" | "on" | "1" | "true" | "t"))
}

fn painted(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", harmless(text))
}

fn item_note(label: Option<&Value>) -> String {
    match label {
        Some(label) => format!(" => (item={})", label.shown()),
        None => String::new(),
    }
}

fn recap_row(host: &str, counts: &Counts) -> String {
    let host_style = if counts.failed + counts.unreachable > 0 {
        FAILED
    } else if counts.changed > 0 {
        CHANGED
    } else {
        OK
    };
    let columns = [
        ("ok", counts.ok, OK),
        ("changed", counts.changed, CHANGED),
        ("unreachable", counts.unreachable, UNREACHABLE),
        ("failed", counts.failed, FAILED),
        ("skipped", counts.skipped, SKIPPED),
        ("rescued", counts.rescued, OK),
        ("ignored", counts.ignored, IGNORED),
    ];
    let mut row = painted(host_style, &format!("{host:<26}")) + " :";
    for (name, count, style) in columns {
        row += " ";
        row += &painted(if count == 0 { PLAIN } else { style }, &format!("{name}={count:<4}"));
    }
    row + "\n"
}
