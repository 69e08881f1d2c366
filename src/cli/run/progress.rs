//! What a terminal shows of a long run: the tasks under way, and at the end the slowest.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use kkvars::run::Title;
use kkvars::value::Origin;
use parking_lot::Mutex;
use rustix::termios::{LocalModes, tcgetattr};

use crate::cli::human::{FAINT, PLACE, STRONG, paint, shortened, visible};

/// A quicker task is in neither list.
const SLOW: Duration = Duration::from_secs(1);
const MOST_ROWS: usize = 10;
const WIDEST_NAME: usize = 100;
const REFRESH: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Progress {
    /// By host.
    running: HashMap<String, Running>,
    /// The longest that each slow task took on any host, by its place and name.
    slow: HashMap<(Origin, String), Slow>,
    /// The rows on the screen, while there are any.
    rows: Option<ProgressBar>,
    /// Whether a question of the run's own waits for an answer.
    is_asking: bool,
    logins_at_terminal: Arc<AtomicUsize>,
}

struct Running {
    task: String,
    since: Instant,
}

struct Slow {
    took: Duration,
    host: String,
}

impl Progress {
    /// Keeps the screen up to date until it is dropped.
    pub fn start(logins_at_terminal: Arc<AtomicUsize>) -> io::Result<Arc<Mutex<Self>>> {
        let progress = Arc::new(Mutex::new(Self { logins_at_terminal, ..Self::default() }));
        let weak = Arc::downgrade(&progress);
        std::thread::Builder::new().spawn(move || keep_refreshing(&weak))?;
        Ok(progress)
    }

    pub fn task_started(&mut self, task: &Title, host: &str) {
        let running = Running { task: task.name.clone(), since: Instant::now() };
        self.running.insert(host.to_owned(), running);
    }

    pub fn task_ended(&mut self, task: &Title, host: &str) {
        let Some((host, running)) = self.running.remove_entry(host) else { return };
        let took = running.since.elapsed();
        let key = (task.origin, running.task);
        if took >= SLOW && self.slow.get(&key).is_none_or(|known| known.took < took) {
            self.slow.insert(key, Slow { took, host });
        }
    }

    pub fn set_asking(&mut self, is_asking: bool) {
        self.is_asking = is_asking;
        self.refresh();
    }

    /// Calls `print` with the rows out of the way.
    pub fn beneath(&self, print: impl FnOnce()) {
        match &self.rows {
            Some(rows) => rows.suspend(print),
            None => print(),
        }
    }

    /// Clears the rows, and returns the table of the slowest tasks so far.
    pub fn finish(&mut self) -> String {
        self.running.clear();
        self.refresh();
        let mut slow: Vec<_> = self.slow.drain().collect();
        if slow.is_empty() {
            return String::new();
        }
        slow.sort_by_key(|(_, slow)| std::cmp::Reverse(slow.took));
        let mut table = paint(STRONG, "Slowest tasks") + "\n";
        for ((origin, name), Slow { took, host }) in slow.iter().take(MOST_ROWS) {
            let (host, place) = (paint(FAINT, format!("on {host}")), paint(PLACE, origin));
            let name = shortened(name, WIDEST_NAME);
            table +=
                &format!("{:>7.1}s  {}  {host}  {place}\n", took.as_secs_f64(), visible(&name));
        }
        table
    }

    fn refresh(&mut self) {
        let text = if self.is_question_open() { String::new() } else { self.listing() };
        if !text.is_empty() {
            self.rows.get_or_insert_with(new_rows).set_message(text);
        } else if let Some(rows) = self.rows.take() {
            rows.finish_and_clear();
        }
    }

    /// Drawing would erase it. A terminal that doesn't echo is reading a password.
    fn is_question_open(&self) -> bool {
        self.is_asking
            || self.logins_at_terminal.load(Ordering::Relaxed) > 0
            || tcgetattr(io::stderr()).is_ok_and(|terminal| {
                let modes = terminal.local_modes;
                modes.contains(LocalModes::ICANON) && !modes.contains(LocalModes::ECHO)
            })
    }

    /// A row for each host that has been in its task for a while, the longest first.
    fn listing(&self) -> String {
        let mut waiting: Vec<_> = self.running.iter().collect();
        waiting.retain(|(_, running)| running.since.elapsed() >= SLOW);
        waiting.sort_by_key(|(host, running)| (running.since, *host));
        let mut rows = Vec::new();
        for (host, Running { task, since }) in waiting.iter().take(MOST_ROWS) {
            let (seconds, task) = (since.elapsed().as_secs(), shortened(task, WIDEST_NAME));
            rows.push(format!("running for {seconds}s on {}: {}", visible(host), visible(&task)));
        }
        if waiting.len() > MOST_ROWS {
            rows.push(format!("and on {} more hosts", waiting.len() - MOST_ROWS));
        }
        rows.join("\n")
    }
}

fn keep_refreshing(progress: &Weak<Mutex<Progress>>) {
    loop {
        std::thread::sleep(REFRESH);
        let Some(progress) = progress.upgrade() else { return };
        progress.lock().refresh();
    }
}

fn new_rows() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg}");
    ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}
