//! `async`, `poll` and `async_status`. A job is a private folder on the host, and outlives the connection.

use std::cell::Cell;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use chrono::{DateTime, Local};

use crate::error::{Error, ErrorKind, Result};
use crate::format::{JsonOptions, parse_plain_json, python_json};
use crate::remote::bridge::{CODE_FOLDER, Launch, parse_reply};
use crate::remote::modules::support::map;
use crate::remote::modules::support::options::Options;
use crate::remote::modules::{self, Module};
use crate::remote::pool::Request;
use crate::remote::transport::{Code, Patience, STOP_TREE};
use crate::remote::{Background, Connection, Output, Script, Settings, Task, quote};
use crate::value::{Map, Origin, Value};

/// The kind of a job whose output is a module's JSON.
pub(super) const BRIDGED: &str = "bridged";

/// The native modules that are one script, and so can be a job.
const ONE_SCRIPT: [&str; 2] = ["command", "shell"];

/// `async: 0` means an ordinary task.
pub(crate) fn background(request: &Request<'_>) -> Option<Background> {
    request.call.settings.background.filter(|background| !background.limit.is_zero())
}

/// Stands in for the host: first to learn a module's script, and later to hand it the script's output.
#[derive(Default)]
struct Deferred {
    asked: Cell<Option<Launch>>,
    answer: Cell<Option<Output>>,
}

impl Connection for Deferred {
    fn run(&self, script: Script<'_>) -> Result<Output> {
        self.asked
            .set(Some(Launch { script: script.text.to_owned(), stdin: script.stdin.to_vec() }));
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
    if !ONE_SCRIPT.contains(&name) {
        return match ["copy", "fetch", "raw", "script", "template", "unarchive"].contains(&name) {
            true => Err(Error::invalid(format!("{name} can't run with async"))),
            false => request.run_builtin(name),
        };
    }
    let deferred = Deferred::default();
    let outcome = module(&request.task(&deferred));
    deferred.asked.take().map_or(outcome, |launch| run(request, name, &launch, background))
}

/// Starts a job, and waits for it unless `poll` is 0.
pub(super) fn run(
    request: Request<'_>,
    kind: &str,
    launch: &Launch,
    background: Background,
) -> Result<Map> {
    let job = Job::new(
        request,
        format!("j{}.{}", rand::random_range(0..10u64.pow(12)), std::process::id()),
    )?;
    let usual =
        request.loader().config().integer("DEFAULT_POLL_INTERVAL").and_then(|n| n.try_into().ok());
    let interval = background.poll.unwrap_or(Duration::from_secs(usual.unwrap_or(15)));
    let outcome =
        job.start(kind, launch, background.limit).and_then(|started| match interval.is_zero() {
            true => Ok(started),
            false => job.wait(background.limit, interval),
        });
    let has_no_shell =
        |error: &Error| matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Refused);
    // This must happen after Ctrl-C too.
    if !interval.is_zero() && !outcome.as_ref().is_err_and(has_no_shell) {
        let stop = format!(
            "{STOP_TREE}{}read -r pid <\"$job/pid\" && kk_stop \"$pid\"; rm -rf \"$job\"",
            job.locate
        );
        let shell =
            request.shell.with_patience(Patience::default().at_most(Some(Duration::from_secs(3))));
        let _ = shell.run(Script::new(&stop));
    }
    outcome
}

pub(super) fn status(request: Request<'_>) -> Result<Map> {
    let options = Options::parse("async_status", &["jid mode"], request.call.args)?;
    let job = Job::new(request, options.required("jid")?)?;
    let erase = options.choice("mode", &["status", "cleanup"])? == "cleanup";
    let mut result = job.state()?.unwrap_or_else(|running| running);
    if erase && result.get("msg").and_then(Value::as_str) != Some(NO_JOB) {
        request.shell.run(Script::new(&format!("{}rm -rf \"$job\"", job.locate)))?.success()?;
        let erased = result.remove("results_file");
        result =
            map! {"ansible_job_id": &job.id, "erased": erased, "started": false, "finished": false};
    }
    Ok(result)
}

const NO_JOB: &str = "could not find job";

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
        let lookup = &request.shell.lookup;
        let folder = lookup
            .text(&["ansible_async_dir"])?
            .or(lookup.setting(&["ANSIBLE_ASYNC_DIR"], &["defaults.async_dir"]));
        let path = format!("{}/{id}", folder.as_deref().unwrap_or("~/.ansible_async"));
        let word = path
            .strip_prefix("~/")
            .map_or_else(|| quote(&path), |rest| format!("\"$HOME\"/{}", quote(rest)));
        Ok(Self { request, id, locate: format!("job={word}\n") })
    }

    fn describe(&self, folder: &[u8], finished: bool) -> Map {
        let folder = String::from_utf8_lossy(folder);
        map! {"ansible_job_id": &self.id, "started": true, "finished": finished, "results_file": folder}
    }

    fn start(&self, kind: &str, launch: &Launch, limit: Duration) -> Result<Map> {
        // Whoever asks for the result, perhaps in another run, needs the task to make sense of the output.
        let args = self.request.call.args;
        let secrets: Value =
            args.iter().filter(|(_, value)| value.holds_secret()).map(|(name, _)| name).collect();
        let task = map! {"kind": kind, "args": args.clone(), "secrets": secrets, "check": self.request.call.settings.check};
        let task = quote(&python_json(&task.into(), &JsonOptions::default())?);
        let (script, supervisor) =
            (quote(&launch.script), quote(&format!("{STOP_TREE}{}", include_str!("job.sh"))));
        let code = if kind == BRIDGED {
            format!("cp -Rp \"$KKVARS_TMP/{CODE_FOLDER}\" \"$job\"")
        } else {
            String::new()
        };
        let script = format!(
            "{}command -p mkdir -p \"${{job%/*}}\" && command -p mkdir -m 700 \"$job\" && command -p cat >\"$job/input\" || exit
            printf '%s\\n' {task} >\"$job/task\"; printf %s {script} >\"$job/script\"; printf %s {supervisor} >\"$job/run\"
            {code}
            $(command -pv setsid || command -pv nohup) /bin/sh \"$job/run\" \"$job\" {} </dev/null >/dev/null 2>&1 &
            printf %s \"$job\"",
            self.locate,
            limit.as_secs().max(1),
        );
        let output =
            self.request.shell.run(Script::new(&script).stdin(&launch.stdin))?.success()?;
        self.request.shell.code.set(Code::Own);
        let mut result = self.describe(&output.stdout, false);
        result.insert("changed", true);
        Ok(result)
    }

    /// Asks ever less often, up to `interval`. The job may be restarting the network, so a lost host is asked again.
    fn wait(&self, limit: Duration, interval: Duration) -> Result<Map> {
        let (start, mut pause) = (Instant::now(), Duration::from_millis(20));
        loop {
            self.request.shell.patience.sleep(pause)?;
            pause = pause
                .saturating_mul(2)
                .min(interval)
                .min(limit.saturating_sub(start.elapsed()).max(Duration::from_millis(100)));
            let overdue = start.elapsed().saturating_sub(limit) > Duration::from_secs(2);
            match self.state() {
                Ok(Ok(result)) => return Ok(result),
                Ok(Err(_)) if overdue => return Ok(expired(limit.as_secs())),
                Err(error) if overdue || error.kind() != ErrorKind::Unreachable => {
                    return Err(error);
                }
                _ => {}
            }
        }
    }

    /// The job's result, or as the inner error its description while it runs.
    fn state(&self) -> Result<Result<Map, Map>> {
        let script = format!(
            "{}printf '%s\\n' \"$job\"; cd \"$job\" 2>/dev/null || exit 1; [ -f status ] || exit 2
            cat errors >&2; cat status task output",
            self.locate
        );
        let Output { status, stdout, stderr } = self.request.shell.run(Script::new(&script))?;
        let mut lines = stdout.splitn(4, |byte| *byte == b'\n');
        let [folder, ending, task, stdout] = [(); 4].map(|()| lines.next().unwrap_or_default());
        let mut result = match status {
            0 => self.result(
                &String::from_utf8_lossy(ending),
                &String::from_utf8_lossy(task),
                stdout,
                stderr,
            )?,
            2 => map! {"stdout": "", "stderr": ""},
            _ => map! {"failed": true, "msg": NO_JOB},
        };
        result.extend(self.describe(folder, status != 2).cloned());
        Ok(if status == 2 { Err(result) } else { Ok(result) })
    }

    fn result(&self, ending: &str, task: &str, stdout: &[u8], stderr: Vec<u8>) -> Result<Map> {
        let limits = self.request.loader().limits();
        let mut fields = ending.split(' ');
        let status = fields.next().and_then(|status| status.parse().ok());
        let [start, end] = [(); 2].map(|()| fields.next().and_then(moment).unwrap_or_default());
        let Some(status) = status else {
            return Ok(expired((end - start).num_seconds().unsigned_abs()));
        };
        let output = Output { status, stdout: stdout.to_vec(), stderr };

        let task = parse_plain_json(task, Origin::default().source(), limits)?;
        let is_secret = |name: &Value| {
            task.get("secrets").is_some_and(|names| names.children().any(|known| known == name))
        };
        let args = task.get("args").and_then(Value::as_map).into_iter().flat_map(Map::iter);
        let args: Map =
            args.map(|(name, value)| (name, value.clone().secret_if(is_secret(name)))).collect();
        let kind =
            task.get("kind").and_then(Value::as_str).filter(|kind| ONE_SCRIPT.contains(kind));
        let Some(module) = kind.and_then(modules::find) else {
            let (result, secret) =
                (parse_reply(&output, limits), args.values().any(Value::holds_secret));
            let marked = |value: &Value| {
                if secret && value.as_bool().is_none() {
                    value.with_secret_leaves()
                } else {
                    value.clone()
                }
            };
            return Ok(result.iter().map(|(name, value)| (name, marked(value))).collect());
        };
        let deferred = Deferred { answer: Cell::new(Some(output)), ..Deferred::default() };
        let settings = Settings {
            check: task.get("check").and_then(Value::as_bool) == Some(true),
            ..Settings::default()
        };
        let mut result =
            module(&Task { args: &args, settings: &settings, ..self.request.task(&deferred) })?;
        if result.get("start").is_some_and(|start| !start.is_null()) {
            result.extend(modules::times(start, end).cloned());
        }
        Ok(result)
    }
}

fn expired(seconds: u64) -> Map {
    map! {"failed": true, "msg": format!("async task did not complete within the requested time - {seconds}s")}
}

/// What `date +%s.%N` printed. Not every `date` knows `%N`.
fn moment(text: &str) -> Option<DateTime<Local>> {
    let (seconds, nanoseconds) = text.split_once('.')?;
    DateTime::from_timestamp(seconds.parse().ok()?, nanoseconds.parse().unwrap_or(0))
        .map(Into::into)
}
