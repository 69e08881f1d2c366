//! `slurp` and `fetch`: a host's file as a value, or as a file on the controller.
#![allow(clippy::disallowed_methods, reason = "fetch writes where the task says, on the real disk")]

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::Md5;
use sha1::{Digest, Sha1};

use super::support::options::{Options, Spec};
use super::support::shell::Steps;
use super::support::source::digest;
use super::support::words::{base_name, expanded};
use super::support::{Outcome, failure, map, skipped};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::remote::{Script, Task, quote};
use crate::value::Value;

pub const SLURP_OPTIONS: Spec = &["src|path"];
pub const FETCH_OPTIONS: Spec = &["src dest flat fail_on_missing validate_checksum"];

const MISSING: &str = "does not exist";
const FOLDER: &str = "is a directory";
const UNREADABLE: &str = "is not readable";

/// Steps that leave `src` in `$k_p`, or stop with a `problem` if it can't be read.
fn open(options: &Options) -> Result<Steps> {
    let mut steps = Steps::new();
    steps.add(format!("k_p={}; k_put path \"$k_p\"", expanded(&options.required("src")?)));
    for (test, problem) in [("! -e", MISSING), ("-d", FOLDER), ("! -r", UNREADABLE)] {
        steps.add(format!("[ {test} \"$k_p\" ] && {{ k_put problem '{problem}'; exit; }}"));
    }
    Ok(steps)
}

pub fn slurp(task: &Task<'_>, options: &Options) -> Outcome {
    let limits = task.loader.limits();
    let most = limits.get(Limit::ValueSize).saturating_add(1);
    let reply = open(options)?.must(format!("k_rest; head -c {most} <\"$k_p\"")).run(task)?;
    let path = reply.text("path").unwrap_or_default();
    match reply.text("problem").as_deref() {
        // Roles look for these words, to tell a missing file from other failures.
        Some(MISSING) => return Err(failure(format!("File not found: {path}"))),
        Some(problem) => return Err(failure(format!("the remote file {path} {problem}"))),
        None => {}
    }
    let content = reply.rest.unwrap_or_default();
    limits.check(Limit::ValueSize, content.len())?;
    let content = BASE64_STANDARD.encode(content);
    Ok(map! {"changed": false, "content": content, "source": path, "encoding": "base64"})
}

pub fn fetch(task: &Task<'_>, options: &Options) -> Outcome {
    let fails_on_missing = options.flag("fail_on_missing", true)?;
    let validates = options.flag("validate_checksum", true)?;
    let mut steps = open(options)?;
    if task.settings.check {
        return Ok(skipped("fetch has no check mode"));
    }
    let reply = steps.must("k_from checksum k_sum sha1 \"$k_p\"").run(task)?;
    let src = reply.text("path").unwrap_or_default();
    if let Some(problem) = reply.text("problem") {
        let message = format!("the remote file {src} {problem}");
        if fails_on_missing {
            return Err(failure(message));
        }
        let mut result = map! {"changed": false, "msg": format!("{message}, ignored")};
        if problem != FOLDER {
            result.insert("file", src);
        }
        return Ok(result);
    }
    let dest = destination(task, options, &src)?;
    let remote_checksum = reply.word("checksum").unwrap_or_default();
    let mut result = map! {"dest": dest.to_string_lossy()};
    if dest.is_file() && file_digest::<Sha1>(&dest)? == remote_checksum {
        result.insert("changed", false);
        result.insert("file", src);
        result.insert("checksum", remote_checksum);
    } else {
        let expected = if validates { Some(remote_checksum.as_str()) } else { None };
        result.insert("checksum", download(task, &src, &dest, expected)?);
        result.insert("remote_checksum", remote_checksum);
        result.insert("remote_md5sum", Value::NULL);
        result.insert("changed", true);
    }
    result.insert("md5sum", file_digest::<Md5>(&dest)?);
    Ok(result)
}

fn file_digest<D: Digest>(path: &Path) -> Result<String> {
    let mut file = File::open(path).map_err(|cause| Error::io(path, cause))?;
    digest::<D>(&mut file).map_err(|cause| Error::io(path, cause))
}

fn destination(task: &Task<'_>, options: &Options, src: &str) -> Outcome<PathBuf> {
    let dest = options.required("dest")?;
    let folder = match task.vars.variable("playbook_dir")? {
        Some(playbook_dir) if !dest.starts_with('~') => {
            task.loader.absolute(Path::new(&*playbook_dir.text()).join(&dest))
        }
        _ => task.loader.absolute(&dest),
    };
    if options.flag("flat", false)? {
        if dest.ends_with('/') {
            return Ok(folder.join(base_name(src)));
        }
        if folder.is_dir() {
            return Err(failure(format!("{dest} is a folder; end it with / to fetch into it")));
        }
        return Ok(folder);
    }
    // Under `delegate_to`, the folder is still that of the task's own host.
    let host = task.vars.variable("inventory_hostname")?;
    let host = host.unwrap_or_else(|| task.connection_vars.host.into());
    let below = format!("{}/{src}", host.text());
    let below: PathBuf =
        Path::new(&below).components().filter(|part| *part != Component::RootDir).collect();
    let file = task.loader.absolute(folder.join(below));
    if !file.starts_with(&folder) {
        return Err(failure(format!("{src} would be stored outside {dest}")));
    }
    Ok(file)
}

/// Streams a file into place atomically, and returns its checksum.
fn download(task: &Task<'_>, src: &str, dest: &Path, expected: Option<&str>) -> Outcome<String> {
    let io = |cause| Error::io(dest, cause);
    // A link at `dest` stays, and the file that it leads to is replaced.
    let dest = &fs::canonicalize(dest).unwrap_or_else(|_| dest.to_owned());
    let folder = dest.parent().unwrap_or(dest);
    fs::create_dir_all(folder).map_err(io)?;
    let mut staged = tempfile::Builder::new().prefix(".kkvars.").tempfile_in(folder).map_err(io)?;
    let read = format!("cat <{}", quote(src));
    task.connection.run_into(Script::new(&read), &mut staged)?.success()?;
    let checksum = file_digest::<Sha1>(staged.path())?;
    if expected.is_some_and(|expected| expected != checksum) {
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
