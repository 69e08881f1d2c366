//! `slurp` and `fetch`: a host's file as a value, or as a file on the controller.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::Md5;
use sha1::Sha1;

use super::support::options::{Options, Spec};
use super::support::shell::{Reply, Steps};
use super::support::source::Source;
use super::support::words::{base_name, expanded};
use super::support::{Outcome, failure, map, skipped};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::remote::{Script, Task, quote};
use crate::value::Value;

pub const SLURP_OPTIONS: Spec = &["src|path"];
pub const FETCH_OPTIONS: Spec = &["src dest flat fail_on_missing validate_checksum"];

/// Steps that leave `src` in `$k_p`, or stop with a `problem` if it can't be read.
fn open(options: &Options) -> Result<Steps> {
    let mut steps = Steps::new();
    steps.add(format!("k_p={}; k_put path \"$k_p\"", expanded(&options.required("src")?)));
    for (test, problem) in
        [("! -e", "does not exist"), ("-d", "is a directory"), ("! -r", "is not readable")]
    {
        steps.add(format!("[ {test} \"$k_p\" ] && {{ k_put problem '{problem}'; exit; }}"));
    }
    Ok(steps)
}

fn path_and_problem(reply: &Reply) -> (String, Option<String>) {
    let path = reply.text("path").unwrap_or_default();
    let problem = reply.text("problem").map(|problem| format!("the remote file {path} {problem}"));
    (path, problem)
}

pub fn slurp(task: &Task<'_>, options: &Options) -> Outcome {
    let limits = task.loader.limits();
    let most = limits.get(Limit::ValueSize).saturating_add(1);
    let reply = open(options)?.must(format!("k_rest; head -c {most} <\"$k_p\"")).run(task)?;
    let (path, problem) = path_and_problem(&reply);
    if let Some(problem) = problem {
        // Roles look for these words, to tell a missing file from other failures.
        return Err(failure(if problem.ends_with("exist") {
            format!("File not found: {path}")
        } else {
            problem
        }));
    }
    let content = reply.rest.unwrap_or_default();
    limits.check(Limit::ValueSize, content.len())?;
    Ok(
        map! {"changed": false, "content": BASE64_STANDARD.encode(content), "source": path, "encoding": "base64"},
    )
}

pub fn fetch(task: &Task<'_>, options: &Options) -> Outcome {
    let (strict, validate) =
        (options.flag("fail_on_missing", true)?, options.flag("validate_checksum", true)?);
    let mut steps = open(options)?;
    if task.settings.check {
        return Ok(skipped("fetch has no check mode"));
    }
    let reply = steps.must("k_from checksum k_sum sha1 \"$k_p\"").run(task)?;
    let (src, problem) = path_and_problem(&reply);
    match problem {
        Some(problem) if strict => return Err(failure(problem)),
        Some(problem) => {
            let mut result = map! {"changed": false, "msg": format!("{problem}, ignored")};
            result.extend((!problem.ends_with("directory")).then_some(("file", src)));
            return Ok(result);
        }
        None => {}
    }
    let dest = destination(task, options, &src)?;
    let remote_checksum = reply.word("checksum").unwrap_or_default();
    let local = Source::File(dest.clone());
    let mut result = map! {"dest": dest.to_string_lossy()};
    if dest.is_file() && local.digest::<Sha1>()? == remote_checksum {
        result.extend(map! {"changed": false, "file": src, "checksum": remote_checksum}.cloned());
    } else {
        let checksum = download(task, &src, &dest, validate.then_some(&remote_checksum))?;
        let sums = map! {"checksum": checksum, "remote_checksum": remote_checksum, "remote_md5sum": Value::NULL};
        result.extend(sums.cloned());
        result.insert("changed", true);
    }
    result.insert("md5sum", local.digest::<Md5>()?);
    Ok(result)
}

fn destination(task: &Task<'_>, options: &Options, src: &str) -> Outcome<PathBuf> {
    let variable = |name| {
        Ok::<_, Error>(
            task.vars.variable(name)?.and_then(|value| value.as_str().map(str::to_owned)),
        )
    };
    let dest = options.required("dest")?;
    let folder = match variable("playbook_dir")? {
        Some(playbook_dir) if !dest.starts_with('~') => {
            task.loader.absolute(Path::new(&playbook_dir).join(&dest))
        }
        _ => task.loader.absolute(&dest),
    };
    if options.flag("flat", false)? {
        return match dest.ends_with('/') {
            true => Ok(folder.join(base_name(src))),
            false if folder.is_dir() => {
                Err(failure(format!("{dest} is a folder; end it with / to fetch into it")))
            }
            false => Ok(folder),
        };
    }
    let host =
        variable("inventory_hostname")?.unwrap_or_else(|| task.connection_vars.host.to_owned());
    let below = format!("{host}/{src}");
    let below: PathBuf =
        Path::new(&below).components().filter(|part| *part != Component::RootDir).collect();
    let file = task.loader.absolute(folder.join(below));
    if !file.starts_with(&folder) {
        return Err(failure(format!("{src} would be stored outside {dest}")));
    }
    Ok(file)
}

/// Streams a file into place atomically, and returns its checksum.
fn download(task: &Task<'_>, src: &str, dest: &Path, expected: Option<&String>) -> Outcome<String> {
    let io = |cause| Error::io(dest, cause);
    let dest = &fs::canonicalize(dest).unwrap_or_else(|_| dest.to_owned());
    let folder = dest.parent().unwrap_or(dest);
    fs::create_dir_all(folder).map_err(io)?;
    let mut staged = tempfile::Builder::new().prefix(".kkvars.").tempfile_in(folder).map_err(io)?;
    let read = format!("cat <{}", quote(src));
    task.connection.run_into(Script::new(&read), &mut staged)?.success()?;
    let checksum = Source::File(staged.path().to_owned()).digest::<Sha1>()?;
    if expected.is_some_and(|expected| *expected != checksum) {
        return Err(failure(format!("checksum mismatch: {src} changed while it was fetched")));
    }
    // An empty file shows the mode that the umask gives, which can't be read without changing it.
    let new_file =
        || tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
    let model = dest.metadata().or_else(|_| new_file()?.as_file().metadata()).map_err(io)?;
    staged.as_file().set_permissions(model.permissions()).map_err(io)?;
    staged.persist(dest).map_err(|failed| io(failed.error))?;
    Ok(checksum)
}
