//! `wait_for_connection` and `reboot`, which outlive a connection.

use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};
use crate::remote::modules::support::map;
use crate::remote::modules::support::options::Options;
use crate::remote::request::Request;
use crate::remote::transport::Shell;
use crate::remote::{Connection, Output, Script, quote};
use crate::value::Map;

/// Prints something that differs after each boot, on Linux or BSD.
const READ_BOOT: &str = "cat /proc/sys/kernel/random/boot_id || sysctl kern.boottime";

fn seconds(options: &Options, name: &str, default: u64) -> Result<Duration> {
    let seconds = match options.integer(name)? {
        Some(given) => given.max(0).unsigned_abs(),
        None => default,
    };
    Ok(Duration::from_secs(seconds))
}

/// How to try again.
#[derive(Clone, Copy)]
struct Attempts {
    each: Duration,
    pause: Duration,
    in_all: Duration,
}

enum Waited {
    Ready,
    /// With what last went wrong.
    TimedOut(String),
}

impl Attempts {
    /// Runs `script` on new connections until `accept` likes its output.
    fn until(
        self,
        shell: &Shell<'_>,
        script: &str,
        accept: impl Fn(&Output) -> bool,
    ) -> Result<Waited> {
        let start = Instant::now();
        loop {
            shell.reset();
            let attempt =
                shell.with_deadline(shell.deadline.at_most(self.each)).run(Script::new(script));
            let cause = match attempt.and_then(Output::success) {
                Ok(output) if accept(&output) => return Ok(Waited::Ready),
                Ok(_) => "the host has not restarted".to_owned(),
                Err(error) if may_pass(&error) => error.message().to_owned(),
                Err(error) => return Err(error),
            };
            shell.deadline.sleep(self.pause.min(self.in_all.saturating_sub(start.elapsed())))?;
            if start.elapsed() >= self.in_all {
                return Ok(Waited::TimedOut(cause));
            }
        }
    }
}

/// Whether a host that is still starting could be the cause.
fn may_pass(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Io | ErrorKind::Refused)
}

pub(super) fn wait_for_connection(request: Request<'_>) -> Result<Map> {
    let options = Options::parse(
        "wait_for_connection",
        &["connect_timeout delay sleep timeout"],
        request.call.args,
    )?;
    let attempts = Attempts {
        each: seconds(&options, "connect_timeout", 5)?.max(Duration::from_secs(1)),
        pause: seconds(&options, "sleep", 1)?.max(Duration::from_millis(50)),
        in_all: seconds(&options, "timeout", 600)?,
    };
    if request.call.settings.check {
        return Ok(map! {"skipped": true});
    }
    let start = Instant::now();
    request.shell.deadline.sleep(seconds(&options, "delay", 0)?)?;
    let mut result = match attempts.until(request.shell, ":", |_| true)? {
        Waited::Ready => Map::new(),
        Waited::TimedOut(cause) => {
            map! {"failed": true, "msg": format!("timed out waiting for the connection: {cause}")}
        }
    };
    result.insert("elapsed", start.elapsed().as_secs());
    Ok(result)
}

pub(super) fn reboot(request: Request<'_>) -> Result<Map> {
    const OPTIONS: &str = "boot_time_command connect_timeout|connect_timeout_sec msg \
        post_reboot_delay pre_reboot_delay reboot_command reboot_timeout|reboot_timeout_sec \
        search_paths test_command";
    let shell = request.shell;
    let options = Options::parse("reboot", &[OPTIONS], request.call.args)?;
    let attempts = Attempts {
        each: seconds(&options, "connect_timeout", 30)?.max(Duration::from_secs(1)),
        pause: Duration::from_secs(1),
        in_all: seconds(&options, "reboot_timeout", 600)?,
    };
    let settling = seconds(&options, "post_reboot_delay", 0)?;
    if shell.vars.is_local()? {
        return Err(Error::invalid("reboot over a local connection would restart the controller"));
    }
    if request.call.settings.check {
        return Ok(map! {"changed": true, "elapsed": 0, "rebooted": true});
    }
    let command = reboot_command(&options)?;
    let read_boot = options.text_or("boot_time_command", READ_BOOT);
    let old_boot = shell.run(Script::new(&read_boot))?.success()?.stdout;
    let start = Instant::now();
    // The shutdown may kill the command, or the connection, before it answers.
    match shell.run(Script::new(&command)) {
        Ok(output) if output.status >= 128 => {}
        Ok(output) => {
            output.success().map_err(|error| error.context("reboot failed"))?;
        }
        Err(error) if error.kind() == ErrorKind::Unreachable => {}
        Err(error) => return Err(error),
    }
    shell.deadline.sleep(settling)?;

    let is_new_boot = |now: &Output| !now.stdout.is_empty() && now.stdout != old_boot;
    let mut waited = attempts.until(shell, &read_boot, is_new_boot)?;
    if let Waited::Ready = waited {
        waited = attempts.until(shell, &options.text_or("test_command", "whoami"), |_| true)?;
    }
    let mut result = map! {"changed": true, "elapsed": start.elapsed().as_secs(), "rebooted": true};
    if let Waited::TimedOut(cause) = waited {
        result.insert("changed", false);
        result.insert("failed", true);
        result.insert("msg", format!("timed out waiting for the reboot: {cause}"));
    }
    Ok(result)
}

fn reboot_command(options: &Options) -> Result<String> {
    let minutes = seconds(options, "pre_reboot_delay", 0)?.as_secs() / 60;
    let message = quote(&options.text_or("msg", "Reboot initiated by kkvars"));
    let usual = format!(
        "if command -v shutdown >/dev/null; then shutdown -r +{minutes} {message}; else reboot; fi"
    );
    let folders = if options.has("search_paths") {
        options.list("search_paths").join(":")
    } else {
        "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin".to_owned()
    };
    Ok(format!("PATH={}:$PATH\n{}", quote(&folders), options.text_or("reboot_command", &usual)))
}
