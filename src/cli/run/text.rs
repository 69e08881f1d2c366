//! A run's events in the layout of `ansible-playbook`.

use std::collections::HashSet;

use anstyle::{AnsiColor, Style};
use kkvars::loader::settings::Config;
use kkvars::run::{Event, Report, Status, Summary, Title, json_text};
use kkvars::value::Origin;
use kkvars::{Error, Value};

const OK: Style = AnsiColor::Green.on_default();
const CHANGED: Style = AnsiColor::Yellow.on_default();
const SKIPPED: Style = AnsiColor::Cyan.on_default();
const FAILED: Style = AnsiColor::Red.on_default();
const UNREACHABLE: Style = FAILED.bold();
const NOTED: Style = AnsiColor::BrightBlack.on_default();
const PLAIN: Style = Style::new();

pub struct Printer {
    verbosity: u8,
    shows_skipped: bool,
    shows_ok: bool,
    shows_stats: bool,
    /// The task whose banner was printed last.
    announced: Option<Title>,
    explained: HashSet<(Origin, String)>,
    out: String,
}

impl Printer {
    pub fn new(verbosity: u8, config: &Config) -> Self {
        let is_set = |variable, key| {
            let text = config.setting(&[variable], "defaults", key)?;
            Some(
                ["y", "yes", "on", "1", "true", "t"].contains(&text.trim().to_lowercase().as_str()),
            )
        };
        Self {
            verbosity,
            shows_skipped: config.flag("DISPLAY_SKIPPED_HOSTS"),
            shows_ok: is_set("ANSIBLE_DISPLAY_OK_HOSTS", "display_ok_hosts").unwrap_or(true),
            shows_stats: is_set("ANSIBLE_SHOW_CUSTOM_STATS", "show_custom_stats").unwrap_or(false),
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
            Event::Task(task) => {
                self.announced.take_if(|_| task.in_lockstep);
                if task.in_lockstep && self.shows_skipped && self.shows_ok {
                    self.announce(task);
                }
            }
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
                let item = item.map(|item| format!(" => (item={item})")).unwrap_or_default();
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
        report
            .error
            .clone()
            .filter(|error| self.explained.insert((error.origin(), error.message().to_owned())))
    }

    fn line(&mut self, style: Style, text: &str) {
        self.out.push_str(&format!("{style}{text}{style:#}\n"));
    }

    fn banner(&mut self, text: &str) {
        let stars = "*".repeat(79_usize.saturating_sub(text.chars().count()).max(3));
        self.line(PLAIN, &format!("\n{text} {stars}"));
    }

    fn announce(&mut self, task: &Title) {
        if self.announced.as_ref() != Some(task) {
            self.announced = Some(task.clone());
            self.banner(&format!(
                "{} [{}]",
                if task.is_handler { "RUNNING HANDLER" } else { "TASK" },
                task.name
            ));
            if self.verbosity >= 2 {
                self.line(NOTED, &format!("task path: {}", task.origin));
            }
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
        let result =
            report.result.as_ref().map(|result| format!(" => {}", json_text(result, is_indented)));
        let result = result.unwrap_or_default();
        let item =
            report.item.as_ref().map(|item| format!(" => (item={item})")).unwrap_or_default();
        match (report.status, &report.item) {
            (Status::Ok, _) => self.line(OK, &format!("ok: {host}{item}{result}")),
            (Status::Changed, _) => self.line(CHANGED, &format!("changed: {host}{item}{result}")),
            (Status::Skipped, _) => self.line(SKIPPED, &format!("skipping: {host}{item}{result}")),
            (_, Some(item)) => self.line(FAILED, &format!("failed: {host} (item={item}){result}")),
            (Status::Failed, None) if report.sums_up_items => {}
            (Status::Failed, None) => self.line(FAILED, &format!("fatal: {host}: FAILED!{result}")),
            (Status::Unreachable, None) => {
                self.line(UNREACHABLE, &format!("fatal: {host}: UNREACHABLE!{result}"))
            }
        }
        if report.is_ignored && report.item.is_none() {
            self.line(SKIPPED, "...ignoring");
        }
    }

    fn diff(&mut self, diff: &str) {
        for line in diff.lines().chain([""]) {
            let marks = [('+', OK), ('-', FAILED), ('@', SKIPPED)];
            self.line(
                marks
                    .iter()
                    .find(|(mark, _)| line.starts_with(*mark))
                    .map_or(PLAIN, |(_, style)| *style),
                line,
            );
        }
    }

    fn recap(&mut self, summary: &Summary) {
        self.banner("PLAY RECAP");
        for (host, counts) in &summary.hosts {
            let columns = [
                ("ok", counts.ok, OK),
                ("changed", counts.changed, CHANGED),
                ("unreachable", counts.unreachable, UNREACHABLE),
                ("failed", counts.failed, FAILED),
                ("skipped", counts.skipped, SKIPPED),
                ("rescued", counts.rescued, OK),
                ("ignored", counts.ignored, AnsiColor::Magenta.on_default()),
            ];
            let cells = columns.map(|(name, count, style)| {
                let style = if count == 0 { PLAIN } else { style };
                format!("{style}{name}={count:<4}{style:#}")
            });
            let style = if counts.failed + counts.unreachable > 0 {
                FAILED
            } else if counts.changed > 0 {
                CHANGED
            } else {
                OK
            };
            self.line(PLAIN, &format!("{style}{host:<26}{style:#} : {}", cells.join(" ")));
        }
        self.line(PLAIN, "");
        let of_run = Some(("RUN", &summary.stats)).filter(|(_, stats)| !stats.is_null());
        let stats: Vec<(&str, &Value)> = summary
            .host_stats
            .iter()
            .map(|(host, stats)| (host.as_str(), stats))
            .chain(of_run)
            .collect();
        if self.shows_stats && !stats.is_empty() {
            self.banner("CUSTOM STATS:");
            stats.iter().for_each(|(owner, stats)| {
                self.line(PLAIN, &format!("\t{owner}: {}", json_text(stats, false)))
            });
        }
    }
}
