//! `command`, `shell` and `raw`. The first two make exactly one call to the connection, which lets
//! them run in the background.

use chrono::{DateTime, FixedOffset, Local, NaiveDateTime, TimeDelta};

use super::support::ending::{ended, run_as_ssh_command, run_program};
use super::support::options::{Options, Spec};
use super::support::shell::{Reply, Steps};
use super::support::words::{self, base_name, expanded, pattern};
use super::support::{Outcome, failure, map, require_utf8, warn};
use crate::remote::interpreter::limit_open_files;
use crate::remote::{Task, quote};
use crate::value::{Map, Value};

const SHARED_OPTIONS: &str = "_raw_params cmd argv chdir creates removes executable stdin \
    stdin_add_newline strip_empty_ends";
pub const COMMAND_OPTIONS: Spec = &[SHARED_OPTIONS, "expand_argument_vars _uses_shell"];
pub const SHELL_OPTIONS: Spec = &[SHARED_OPTIONS];
pub const RAW_OPTIONS: Spec = &["_raw_params executable"];

/// The options that say what to run.
const COMMAND: [&str; 3] = ["_raw_params", "cmd", "argv"];

const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S%.6f";

/// A program to start.
struct Program {
    /// The result's `cmd`.
    shown: Value,
    /// Steps that leave the program and its arguments in `$@`.
    arguments: Steps,
}

pub fn command(task: &Task<'_>, options: &Options) -> Outcome {
    if options.flag("_uses_shell", false)? {
        return shell(task, options);
    }
    let arguments = match command_line(options)? {
        Some(line) => words::split(&line)?,
        None => options.list("argv"),
    };
    let word = if options.flag("expand_argument_vars", true)? { expanded } else { quote };
    let words: Vec<_> = arguments.iter().map(|text| word(text)).collect();
    let mut steps = Steps::new();
    steps.add(format!("set -- {}", words.join(" ")));
    let program = Program { shown: arguments.iter().collect(), arguments: steps };
    let mut result = execute(task, options, program)?;
    if options.has("executable") {
        warn(&mut result, "command ignores 'executable', which only shell uses");
    }
    Ok(result)
}

pub fn shell(task: &Task<'_>, options: &Options) -> Outcome {
    let (shown, line) = match command_line(options)? {
        Some(line) => (Value::from(&line), line),
        None => {
            let arguments = options.list("argv");
            let words: Vec<_> = arguments.iter().map(|text| quote(text)).collect();
            (arguments.iter().collect(), words.join(" "))
        }
    };
    let shell = match options.filled("executable") {
        Some(shell) => shell,
        None => task.connection_vars.executable()?,
    };
    execute(task, options, Program { shown, arguments: shell_arguments(options, &shell, &line) })
}

pub fn raw(task: &Task<'_>, options: &Options) -> Outcome {
    let line = options.text("_raw_params").ok_or_else(|| failure("raw needs a command"))?;
    if task.settings.check {
        return Ok(map! {"changed": false, "skipped": true});
    }
    let vars = task.connection_vars;
    let steps = match options.filled("executable") {
        Some(shell) => shell_arguments(options, &shell, &line),
        None if vars.is_local()? || vars.is_become()? => {
            shell_arguments(options, &vars.executable()?, &line)
        }
        // Ansible hands the text to ssh, which gives it to the login shell.
        None => {
            let mut steps = shell_arguments(options, "/bin/sh", &line);
            steps.add(r#"[ ! -x "$SHELL" ] || { shift; set -- "$SHELL" "$@"; }"#);
            steps
        }
    };
    Ok(ended(run_as_ssh_command(task, steps)?, options.secret(&COMMAND)))
}

/// The command as one text, or `None` if it is in `argv`.
fn command_line(options: &Options) -> Outcome<Option<String>> {
    options.exclusive(&COMMAND)?;
    let line =
        options.text("_raw_params").or(options.text("cmd")).filter(|line| !line.trim().is_empty());
    if line.is_none() && options.list("argv").is_empty() {
        return Err(failure("no command was given").with(map! {"rc": 257}));
    }
    Ok(line)
}

fn shell_arguments(options: &Options, shell: &str, line: &str) -> Steps {
    let is_posix = ["sh", "bash", "dash", "ash", "ksh", "zsh"].contains(&base_name(shell));
    let mut steps = Steps::new();
    if is_posix && options.secret(&COMMAND) {
        // Other users can read a process's arguments, but not its environment.
        steps.add(format!("export KKVARS_COMMAND={}", quote(line)));
        steps.add(format!(
            "set -- {} -c 'eval \"unset KKVARS_COMMAND; $KKVARS_COMMAND\"'",
            expanded(shell)
        ));
    } else {
        steps.add(format!("set -- {} -c {}", expanded(shell), quote(line)));
    }
    steps
}

/// Steps that enter `chdir`, and stop with a record if that, `creates` or `removes` forbids the
/// command.
fn guards(options: &Options) -> Steps {
    let mut steps = Steps::new();
    if let Some(folder) = options.filled("chdir") {
        steps.add(format!("k_operand {}", expanded(&folder)));
        steps.add("CDPATH='' cd -P \"$k_p\" 2>/dev/null || { k_put chdir \"$k_p\"; exit; }");
    }
    for (name, stops) in [("creates", "&&"), ("removes", "||")] {
        let Some(path) = options.filled(name) else { continue };
        let exists = r#"[ -e "$k_f" ] || [ -h "$k_f" ]"#;
        steps.add(format!("for k_f in {}; do {exists} && break; done", pattern(&path)));
        steps.add(format!("{exists} {stops} {{ k_put {name} {}; exit; }}", expanded(&path)));
    }
    steps
}

fn execute(task: &Task<'_>, options: &Options, program: Program) -> Outcome {
    let mut stdin = options.text_or("stdin", "");
    if options.flag("stdin_add_newline", true)? && !stdin.is_empty() {
        stdin.push('\n');
    }
    let strip = options.flag("strip_empty_ends", true)?;
    let mut steps = guards(options);
    let is_guarded = options.filled("creates").or(options.filled("removes")).is_some();
    let start = Local::now();
    let mut reply = if task.settings.check {
        steps.attempt(task, &[])?
    } else {
        steps.add(limit_open_files(task.connection_vars)?);
        steps.append(&program.arguments).must("k_runnable \"$1\"");
        steps.add(r#"case $1 in -*) shift; set -- "$k_file" "$@" ;; esac"#);
        steps.add("k_from clock command -p date '+%s %z %N' 2>/dev/null");
        run_program(task, steps, stdin.as_bytes())?
    };
    let taken = Local::now() - start;
    let start = host_time(&reply).unwrap_or(start.naive_local());

    let cmd = program.shown.secret_if(options.secret(&COMMAND));
    let mut result = map! {
        "changed": false, "stdout": "", "stderr": "", "rc": 0, "cmd": &cmd,
        "start": Value::NULL, "end": Value::NULL, "delta": Value::NULL, "msg": "",
    };
    if let Some(folder) = reply.text("chdir") {
        result.insert("rc", Value::NULL);
        return Err(failure(format!("can't change to the folder {folder}")).with(result));
    }
    if let Some(errno) = reply.word("errno").and_then(|number| number.parse().ok()) {
        let cause = std::io::Error::from_raw_os_error(errno);
        let message = format!("can't start {}: {cause}", cmd.shown());
        return Err(
            failure(message).with(map! {"rc": errno, "stdout": "", "stderr": "", "cmd": cmd})
        );
    }
    for (guard, why) in [("creates", "exists"), ("removes", "does not exist")] {
        if let Some(path) = reply.text(guard) {
            let verb = if task.settings.check { "Would" } else { "Did" };
            result.insert("stdout", format!("skipped, since {path} {why}"));
            result.insert("msg", format!("{verb} not run command since '{path}' {why}"));
            return Ok(result);
        }
    }
    if task.settings.check {
        // Only a guard can tell that the command would change something.
        result.insert(if is_guarded { "changed" } else { "skipped" }, true);
        result.insert("msg", "Command would have run if not in check mode");
        return Ok(result);
    }
    let outputs = [reply.rest.as_deref().unwrap_or_default(), &reply.stderr];
    if outputs.iter().any(|output| str::from_utf8(output).is_err()) {
        require_utf8(task.connection_vars)?;
    }
    if strip {
        strip_line_ends(reply.rest.get_or_insert_default());
        strip_line_ends(&mut reply.stderr);
    }
    result.extend(times(start, taken).iter());
    result.extend(ended(reply, options.secret(&COMMAND) || options.secret(&["stdin"])).iter());
    Ok(result)
}

fn strip_line_ends(output: &mut Vec<u8>) {
    while output.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {}
}

/// When the program started, by the host's clock and in its zone.
fn host_time(reply: &Reply) -> Option<NaiveDateTime> {
    let line = reply.line("clock")?;
    let [seconds, offset, nanos] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    // Only GNU date knows nanoseconds.
    let utc = DateTime::from_timestamp(seconds.parse().ok()?, nanos.parse().unwrap_or(0))?;
    Some(utc.with_timezone(&offset.parse::<FixedOffset>().ok()?).naive_local())
}

/// Corrects `end` and `delta` in the result of a program that ran in the background.
pub fn set_duration(result: &mut Map, taken: TimeDelta) {
    if let Some(start) = result.get("start")
        && let Ok(start) = NaiveDateTime::parse_from_str(&start.text(), TIME_FORMAT)
    {
        result.extend(times(start, taken).iter());
    }
}

fn times(start: NaiveDateTime, taken: TimeDelta) -> Map {
    let show = |time: NaiveDateTime| time.format(TIME_FORMAT).to_string();
    let end = start.checked_add_signed(taken).unwrap_or(start);
    let taken = taken.to_std().unwrap_or_default();
    let (seconds, micros) = (taken.as_secs(), taken.subsec_micros());
    let delta =
        format!("{}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    map! {"start": show(start), "end": show(end), "delta": delta}
}
