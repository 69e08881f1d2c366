//! `wait_for_connection` and `reboot`, which outlive a connection.

use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};
use crate::remote::modules::support::map;
use crate::remote::modules::support::options::Options;
use crate::remote::pool::Request;
use crate::remote::{Connection, Output, Script, quote};
use crate::value::Map;

fn seconds(options: &Options, name: &str, default: u64) -> Result<Duration> {
    Ok(Duration::from_secs(
        options.integer(name)?.map_or(default, |given| given.try_into().unwrap_or(0)),
    ))
}

/// How to try again.
#[derive(Clone, Copy)]
struct Attempts {
    each: Duration,
    pause: Duration,
    in_all: Duration,
}

impl Attempts {
    /// Runs `script` on new connections until `accept` likes its output. Otherwise returns what last went wrong.
    fn until(
        self,
        request: Request<'_>,
        script: &str,
        accept: impl Fn(&Output) -> bool,
    ) -> Result<Option<String>> {
        let (start, patience) = (Instant::now(), request.shell.patience);
        loop {
            request.shell.reset();
            let attempt = request
                .shell
                .with_patience(patience.at_most(Some(self.each)))
                .run(Script::new(script));
            let cause = match attempt.and_then(Output::success) {
                Ok(output) if accept(&output) => return Ok(None),
                Ok(_) => "the host has not restarted".to_owned(),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::Unreachable | ErrorKind::Io | ErrorKind::Refused
                    ) =>
                {
                    error.message().to_owned()
                }
                Err(error) => return Err(error),
            };
            patience.sleep(self.pause.min(self.in_all.saturating_sub(start.elapsed())))?;
            if start.elapsed() >= self.in_all {
                return Ok(Some(cause));
            }
        }
    }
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
    request.shell.patience.sleep(seconds(&options, "delay", 0)?)?;
    let mut result = match attempts.until(request, ":", |_| true)? {
        None => Map::new(),
        Some(cause) => {
            map! {"failed": true, "msg": format!("timed out waiting for the connection: {cause}")}
        }
    };
    result.insert("elapsed", start.elapsed().as_secs());
    Ok(result)
}

pub(super) fn reboot(request: Request<'_>) -> Result<Map> {
    const OPTIONS: &str = "boot_time_command connect_timeout|connect_timeout_sec msg post_reboot_delay \
        pre_reboot_delay reboot_command reboot_timeout|reboot_timeout_sec search_paths test_command";
    let (shell, options) =
        (request.shell, Options::parse("reboot", &[OPTIONS], request.call.args)?);
    let attempts = Attempts {
        each: seconds(&options, "connect_timeout", 30)?.max(Duration::from_secs(1)),
        pause: Duration::from_secs(1),
        in_all: seconds(&options, "reboot_timeout", 600)?,
    };
    let settling = seconds(&options, "post_reboot_delay", 0)?;
    if shell.lookup.is_local()? {
        return Err(Error::invalid("reboot over a local connection would restart the controller"));
    }
    if request.call.settings.check {
        return Ok(map! {"changed": true, "elapsed": 0, "rebooted": true});
    }
    let minutes = seconds(&options, "pre_reboot_delay", 0)?.as_secs() / 60;
    let message = quote(&options.text_or("msg", "Reboot initiated by kkvars"));
    let usual = format!(
        "if command -v shutdown >/dev/null; then shutdown -r +{minutes} {message}; else reboot; fi"
    );
    let folders = options.has("search_paths").then(|| options.list("search_paths").join(":"));
    let folders =
        quote(folders.as_deref().unwrap_or("/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin"));
    let command = format!("PATH={folders}:$PATH\n{}", options.text_or("reboot_command", &usual));

    let boot = options.text_or(
        "boot_time_command",
        "cat /proc/sys/kernel/random/boot_id || sysctl kern.boottime",
    );
    let before = shell.run(Script::new(&boot))?.success()?.stdout;
    let start = Instant::now();
    match shell.run(Script::new(&command)) {
        // The shutdown may kill the command, or the connection, before it answers.
        Ok(output) if output.status < 128 => {
            drop(output.success().map_err(|error| error.context("reboot failed"))?)
        }
        Err(error) if error.kind() != ErrorKind::Unreachable => return Err(error),
        _ => {}
    }
    shell.patience.sleep(settling)?;
    let cause = match attempts
        .until(request, &boot, |now| !now.stdout.is_empty() && now.stdout != before)?
    {
        None => attempts.until(request, &options.text_or("test_command", "whoami"), |_| true)?,
        cause => cause,
    };
    let mut result =
        map! {"changed": cause.is_none(), "elapsed": start.elapsed().as_secs(), "rebooted": true};
    if let Some(cause) = cause {
        result.extend(
            map! {"failed": true, "msg": format!("timed out waiting for the reboot: {cause}")}
                .cloned(),
        );
    }
    Ok(result)
}
