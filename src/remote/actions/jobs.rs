//! `async`, `poll` and `async_status`. A job is a private folder on the host, and outlives the
//! connection.

use std::cell::Cell;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use chrono::{DateTime, Local};

use crate::error::{Error, ErrorKind, Result};
use crate::format::{JsonOptions, parse_plain_json, python_json};
use crate::remote::bridge::{CODE_FOLDER, Launch, parse_reply};
use crate::remote::connection::quote_from_home;
use crate::remote::modules::support::options::Options;
use crate::remote::modules::support::{map, text};
use crate::remote::modules::{self, Module};
use crate::remote::request::Request;
use crate::remote::transport::{Deadline, PluginOption, STOP_TREE, ScriptKind};
use crate::remote::{Background, Connection, Output, Script, Settings, Task, quote};
use crate::value::{Map, Source, Value};

/// The kind of a job whose output is a module's JSON. Any other kind is a native module's name.
pub(super) const BRIDGED: &str = "bridged";

/// The native modules that are one script, and so can be a job.
const ONE_SCRIPT: [&str; 2] = ["command", "shell"];

/// The native modules that need the controller while they run.
const NEVER_ASYNC: [&str; 6] = ["copy", "fetch", "raw", "script", "template", "unarchive"];

const ASYNC_DIR: PluginOption = PluginOption {
    vars: &["ansible_async_dir"],
    connector: None,
    env: &["ANSIBLE_ASYNC_DIR"],
    ini: &["defaults.async_dir"],
};

/// How long past its limit a job has to report that it was stopped.
const GRACE: Duration = Duration::from_secs(2);

/// `async: 0` means an ordinary task.
pub(crate) fn background(request: &Request<'_>) -> Option<Background> {
    request.call.settings.background.filter(|background| !background.limit.is_zero())
}

/// Stands in for the host: first to learn a module's script, and later to hand it the script's
/// output.
#[derive(Default)]
struct Deferred {
    asked: Cell<Option<Launch>>,
    answer: Cell<Option<Output>>,
}

impl Connection for Deferred {
    fn run(&self, script: Script<'_>) -> Result<Output> {
        let launch =
            Launch { script: script.text.to_owned(), stdin: script.stdin.to_vec(), fork: None };
        self.asked.set(Some(launch));
        self.answer.take().ok_or_else(|| Error::invalid("the job has not run"))
    }

    fn run_from(&self, _: Script<'_>, _: &mut dyn Read, _: u64) -> Result<Output> {
        Err(Error::unsupported("a job can't stream"))
    }

    fn run_into(&self, _: Script<'_>, _: &mut dyn Write) -> Result<Output> {
        Err(Error::unsupported("a job can't stream"))
    }
}

pub(crate) fn run_native_job(
    request: Request<'_>,
    name: &str,
    module: Module,
    background: Background,
) -> Result<Map> {
    if NEVER_ASYNC.contains(&name) {
        return Err(Error::invalid(format!("{name} can't run with async")));
    }
    if !ONE_SCRIPT.contains(&name) {
        return request.run_builtin(name);
    }
    let deferred = Deferred::default();
    let outcome = module(&request.task(&deferred));
    match deferred.asked.take() {
        Some(launch) => run(request, name, &launch, background),
        // It refused its options before it came to the host.
        None => outcome,
    }
}

/// Starts a job, and waits for it unless `poll` is 0.
pub(super) fn run(
    request: Request<'_>,
    kind: &str,
    launch: &Launch,
    Background { limit, poll }: Background,
) -> Result<Map> {
    let id = format!("j{}.{}", rand::random_range(0..10u64.pow(12)), std::process::id());
    let job = Job::new(request, id)?;
    let usual = request.loader().config().poll_interval.max(0).unsigned_abs();
    let interval = poll.unwrap_or(Duration::from_secs(usual));
    if interval.is_zero() {
        return job.start(kind, launch, limit);
    }
    let outcome = job.start(kind, launch, limit).and_then(|_| job.wait(limit, interval));
    match &outcome {
        // There is no shell to clean up with.
        Err(error) if matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Refused) => {}
        _ => job.stop_and_remove(),
    }
    outcome
}

/// `async_status`.
pub(super) fn status(request: Request<'_>) -> Result<Map> {
    let options = Options::parse("async_status", &["jid mode"], request.call.args)?;
    let job = Job::new(request, options.required("jid")?)?;
    let erases = options.choice("mode", &["status", "cleanup"])? == "cleanup";
    let (state, mut result) = job.report()?;
    if !erases || state == State::Missing {
        return Ok(result);
    }
    request.shell.run(Script::new(&format!("{}rm -rf \"$job\"", job.locate)))?.success()?;
    let erased = result.remove("results_file");
    Ok(map! {"ansible_job_id": &job.id, "erased": erased, "started": false, "finished": false})
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Missing,
    Running,
    Finished,
}

struct Job<'a> {
    request: Request<'a>,
    id: String,
    /// A line of shell that puts the job's folder in `$job`.
    locate: String,
}

impl<'a> Job<'a> {
    fn new(request: Request<'a>, id: String) -> Result<Self> {
        if id.is_empty() || id.starts_with('.') || id.contains('/') {
            return Err(Error::invalid(format!("'{id}' isn't a job's id")));
        }
        let folder = request.shell.vars.option(&ASYNC_DIR, None)?;
        let path = format!("{}/{id}", folder.as_deref().unwrap_or("~/.ansible_async"));
        Ok(Self { request, id, locate: format!("job={}\n", quote_from_home(&path)) })
    }

    fn describe(&self, folder: &[u8], finished: bool) -> Map {
        let folder = String::from_utf8_lossy(folder);
        map! {
            "ansible_job_id": &self.id,
            "started": true,
            "finished": finished,
            "results_file": folder,
        }
    }

    fn start(&self, kind: &str, launch: &Launch, limit: Duration) -> Result<Map> {
        let call = self.request.call;
        let saved = SavedTask {
            kind: kind.to_owned(),
            args: call.args.clone(),
            check: call.settings.check,
        };
        let (locate, task, script) =
            (&self.locate, quote(&saved.to_json()?), quote(&launch.script));
        let supervisor = quote(&format!("{STOP_TREE}{}", include_str!("job.sh")));
        // The session's folder goes when the connection does.
        let keep_code = if kind == BRIDGED {
            format!("cp -Rp \"$KKVARS_TMP/{CODE_FOLDER}\" \"$job\" || exit")
        } else {
            String::new()
        };
        let seconds = limit.as_secs().max(1);
        let script = format!(
            r#"{locate}command -p mkdir -p "${{job%/*}}" && command -p mkdir -m 700 "$job" || exit
            command -p cat >"$job/input" || exit
            printf '%s\n' {task} >"$job/task" && printf %s {script} >"$job/script" &&
                printf %s {supervisor} >"$job/run" ||
                {{ echo "the disk of $job is full" >&2; exit 1; }}
            {keep_code}
            $(command -pv setsid || command -pv nohup) /bin/sh "$job/run" "$job" {seconds} \
                </dev/null >/dev/null 2>&1 &
            printf %s "$job""#
        );
        let shell = self.request.shell;
        let output = shell.run(Script::new(&script).stdin(&launch.stdin))?.success()?;
        let mut result = self.describe(&output.stdout, false);
        result.insert("changed", true);
        Ok(result)
    }

    /// Asks ever less often, up to `interval`.
    fn wait(&self, limit: Duration, interval: Duration) -> Result<Map> {
        let start = Instant::now();
        let mut pause = Duration::from_millis(20);
        loop {
            self.request.shell.deadline.sleep(pause)?;
            let left = limit.saturating_sub(start.elapsed()).max(Duration::from_millis(100));
            pause = pause.saturating_mul(2).min(interval).min(left);
            let is_overdue = start.elapsed().saturating_sub(limit) > GRACE;
            match self.report() {
                Ok((State::Running, _)) if is_overdue => return Ok(expired(limit.as_secs())),
                Ok((State::Running, _)) => {}
                Ok((_, result)) => return Ok(result),
                // The job may be restarting the network.
                Err(error) if error.kind() == ErrorKind::Unreachable && !is_overdue => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn stop_and_remove(&self) {
        let locate = &self.locate;
        let script = format!(
            r#"{STOP_TREE}{locate}read -r pid <"$job/pid" && kk_stop "$pid"; rm -rf "$job""#
        );
        // This must happen after Ctrl-C too. If it fails, the task's own outcome matters more.
        let shell = self.request.shell.with_deadline(Deadline::after(Duration::from_secs(3)));
        let _ = shell.run(Script::new(&script));
    }

    /// How far the job is, and the task's result so far.
    fn report(&self) -> Result<(State, Map)> {
        let locate = &self.locate;
        let script = format!(
            r#"{locate}printf '%s\n' "$job"; cd "$job" 2>/dev/null || exit 1
            [ -f status ] || exit 2
            cat errors >&2; cat status task output"#
        );
        // The job's errors are data, which must arrive exactly.
        self.request.shell.script_kind.set(ScriptKind::Module);
        let Output { status, stdout, stderr } = self.request.shell.run(Script::new(&script))?;
        let mut lines = stdout.splitn(4, |byte| *byte == b'\n');
        let mut next = || lines.next().unwrap_or_default();
        let (folder, ending, task, stdout) = (next(), next(), next(), next());
        let (state, mut result) = match status {
            0 => {
                let ending = Ending::parse(&String::from_utf8_lossy(ending));
                (State::Finished, self.result(&ending, task, stdout, stderr)?)
            }
            2 => (State::Running, map! {"stdout": "", "stderr": ""}),
            _ => (State::Missing, map! {"failed": true, "msg": "could not find job"}),
        };
        result.extend(self.describe(folder, state != State::Running).iter());
        Ok((state, result))
    }

    fn result(&self, ending: &Ending, task: &[u8], stdout: &[u8], stderr: Vec<u8>) -> Result<Map> {
        let Some(status) = ending.status else {
            return Ok(expired((ending.end - ending.start).num_seconds().unsigned_abs()));
        };
        let output = Output { status, stdout: stdout.to_vec(), stderr };
        let limits = self.request.loader().limits();
        let task = parse_plain_json(&String::from_utf8_lossy(task), Source::default(), limits)?;
        let task = SavedTask::from_json(&task);
        let module = match modules::find(&task.kind) {
            Some(module) if ONE_SCRIPT.contains(&task.kind.as_str()) => module,
            _ => {
                let mut result = parse_reply(&self.request, &output)?;
                // Unlike a task in the foreground, a job keeps what its module printed there.
                if !output.stderr.is_empty() && !result.contains("module_stderr") {
                    result.insert("stderr", text(&output.stderr, false));
                }
                return Ok(task.hide_echoes(result));
            }
        };
        let deferred = Deferred { answer: Cell::new(Some(output)), ..Deferred::default() };
        let settings = Settings { check: task.check, ..Settings::default() };
        let mut result = module(&Task {
            args: &task.args,
            settings: &settings,
            ..self.request.task(&deferred)
        })?;
        modules::set_duration(&mut result, ending.end - ending.start);
        Ok(result)
    }
}

/// What is kept of a task in its job's folder. Whoever asks for the result, perhaps in another run,
/// needs it to make sense of the output.
struct SavedTask {
    kind: String,
    args: Map,
    check: bool,
}

impl SavedTask {
    fn to_json(&self) -> Result<String> {
        let secret_args = self.args.iter().filter(|(_, value)| value.holds_secret());
        let secrets: Value = secret_args.map(|(name, _)| name).collect();
        let task = map! {
            "kind": &self.kind,
            "args": self.args.clone(),
            "secrets": secrets,
            "check": self.check,
        };
        python_json(&task.into(), &JsonOptions::default())
    }

    fn from_json(task: &Value) -> Self {
        let field = |name| task.get(name).cloned().unwrap_or_default();
        let mut args = field("args").as_map().cloned().unwrap_or_default();
        for name in field("secrets").children() {
            if let Some(value) = args.get_key_mut(name) {
                *value = value.clone().secret_if(true);
            }
        }
        let kind = field("kind").text().into_owned();
        Self { kind, args, check: field("check").as_bool() == Some(true) }
    }

    /// The task that asks doesn't know the job's secrets, so any field but a flag may repeat one.
    fn hide_echoes(&self, mut result: Map) -> Map {
        if self.args.values().any(Value::holds_secret) {
            for value in result.values_mut() {
                if value.as_bool().is_none() {
                    *value = value.with_secret_leaves();
                }
            }
        }
        result
    }
}

/// The line that `job.sh` writes last.
struct Ending {
    /// `None` if the job was stopped at its limit.
    status: Option<i32>,
    start: DateTime<Local>,
    end: DateTime<Local>,
}

impl Ending {
    fn parse(line: &str) -> Self {
        let mut fields = line.split(' ');
        Self {
            status: fields.next().and_then(|status| status.parse().ok()),
            start: fields.next().and_then(moment).unwrap_or_default(),
            end: fields.next().and_then(moment).unwrap_or_default(),
        }
    }
}

fn expired(seconds: u64) -> Map {
    let message = format!("async task did not complete within the requested time - {seconds}s");
    map! {"failed": true, "msg": message}
}

/// What `date +%s.%N` printed. Not every `date` knows `%N`.
fn moment(text: &str) -> Option<DateTime<Local>> {
    let (seconds, nanoseconds) = text.split_once('.')?;
    let utc = DateTime::from_timestamp(seconds.parse().ok()?, nanoseconds.parse().unwrap_or(0))?;
    Some(utc.into())
}
