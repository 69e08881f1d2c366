//! `copy`, `template` and `fetch`.

use std::path::{Path, PathBuf};

use super::arguments::{Form, Parameters};
use super::host::{Host, with_host};
use super::output_file::OutputFile;
use super::{Job, answer};
use crate::error::{Error, Result};
use crate::project::{FileKind, Metadata};
use crate::python::raw_bytes;
use crate::remote::connection::quote_from_home;
use crate::remote::transport::ScriptKind;
use crate::remote::{Connection, Script, quote};
use crate::value::{Map, Value};

pub(super) const COPY: Parameters =
    &[("src", Form::Text), ("content", Form::Text), ("dest", Form::Text), ("mode", Form::Mode)];
pub(super) const TEMPLATE: Parameters =
    &[("src", Form::Text), ("dest", Form::Text), ("mode", Form::Mode)];
pub(super) const FETCH: Parameters = &[("src", Form::Text), ("dest", Form::Text)];

/// KubeKey's 0777 would let anybody on the host rewrite the file.
const CONTENT_MODE: u32 = 0o644;

/// What `copy` or `template` writes.
#[derive(Default)]
pub(super) struct Plan {
    pub uploads: Vec<Upload>,
    /// The mode to give `dest`, where that is a folder.
    folder_mode: Option<u32>,
}

pub(super) struct Upload {
    pub dest: String,
    pub content: Content,
    mode: u32,
}

pub(super) enum Content {
    Bytes(Vec<u8>),
    File { path: PathBuf, length: u64 },
}

/// Every file is found and rendered before the first is sent.
pub(super) fn plan(job: &Job) -> Result<Plan> {
    let dest = job.args.required("dest")?;
    let is_template = job.call.module == "template";
    if !is_template && job.args.text("src").is_none() {
        return Ok(Plan { uploads: vec![content_upload(job, dest)?], folder_mode: None });
    }
    let subfolder = if is_template { "templates" } else { "files" };
    let source = job.renderer.folder().join(subfolder).join(job.args.required("src")?);
    let source = job.loader.absolute(source);
    if metadata(job, &source)?.kind != FileKind::Folder {
        let name = Path::new(source.file_name().unwrap_or_default());
        let dest = if dest.ends_with('/') { joined(dest, name) } else { dest.to_owned() };
        let upload = file_upload(job, &source, dest, job.args.mode())?;
        return Ok(Plan { uploads: vec![upload], folder_mode: None });
    }

    if is_template && !dest.ends_with('/') {
        return Err(job.args.wrong("dest", "must end in / where 'src' is a folder"));
    }
    let (file_mode, folder_mode) =
        if is_template { (job.args.mode(), None) } else { (None, job.args.mode()) };
    let mut uploads = Vec::new();
    for entry in job.loader.walk(&source, usize::MAX, |_| true)? {
        if !entry.is_dir() {
            let below = entry.path.strip_prefix(&source).unwrap_or(&entry.path);
            uploads.push(file_upload(job, &entry.path, joined(dest, below), file_mode)?);
        }
    }
    Ok(Plan { uploads, folder_mode })
}

fn content_upload(job: &Job, dest: &str) -> Result<Upload> {
    let Some(content) = job.args.text("content") else {
        return Err(job.args.wrong("content", "or 'src' must be given, and not be empty"));
    };
    if dest.ends_with('/') {
        return Err(job.args.wrong("dest", "must name a file where 'content' is given"));
    }
    Ok(Upload {
        dest: dest.to_owned(),
        content: Content::Bytes(raw_bytes::to_bytes(content)),
        mode: job.args.mode().unwrap_or(CONTENT_MODE),
    })
}

fn file_upload(job: &Job, path: &Path, dest: String, mode: Option<u32>) -> Result<Upload> {
    let found = metadata(job, path)?;
    if found.kind != FileKind::File {
        return Err(Error::io(path, "this is not a regular file"));
    }
    let content = if job.call.module == "template" {
        let file = job.loader.read_template(path)?;
        let template = Value::template(file.data).at(job.loader.source(path).line(0));
        let printed = job.renderer.render(&template.secret_if(file.secret), &Map::new())?;
        Content::Bytes(raw_bytes::to_bytes(&printed.text()))
    } else {
        Content::File { path: path.to_owned(), length: found.len }
    };
    Ok(Upload { dest, content, mode: mode.unwrap_or(found.mode & 0o7777) })
}

fn metadata(job: &Job, path: &Path) -> Result<Metadata> {
    job.loader.metadata(path)?.ok_or_else(|| Error::io(path, "no such file or folder"))
}

fn joined(folder: &str, below: &Path) -> String {
    Path::new(folder).join(below).to_string_lossy().into_owned()
}

pub(super) fn send(job: &Job) -> Result<Map> {
    let plan = plan(job)?;
    with_host(job, ScriptKind::Native, |host| {
        for upload in &plan.uploads {
            put(job, host, upload)?;
        }
        if let Some(mode) = plan.folder_mode {
            let dest = quote(job.args.required("dest")?);
            let script = host.script(&format!("mkdir -p -- {dest} && chmod -- {mode:o} {dest}"));
            host.shell.run(Script::new(&script))?.success()?;
        }
        Ok(answer("success"))
    })
}

fn put(job: &Job, host: &Host, upload: &Upload) -> Result<()> {
    let settings = format!("dest={}\nmode={:o}\n", quote(&upload.dest), upload.mode);
    let script = host.script(&(settings + include_str!("put.sh")));
    let script = Script::new(&script);
    let output = match &upload.content {
        Content::Bytes(bytes) => host.shell.run(script.stdin(bytes))?,
        Content::File { path, length } => {
            host.shell.run_from(script, &mut job.loader.stream(path)?, *length)?
        }
    };
    output.success()?;
    Ok(())
}

pub(super) fn fetch(job: &Job) -> Result<Map> {
    let (source, dest) = (job.args.required("src")?, job.args.required("dest")?);
    let mode = job.loader.metadata(dest)?.map_or(0o666, |earlier| earlier.mode & 0o777);
    let mut file = OutputFile::create(job.loader, dest, mode)?;
    with_host(job, ScriptKind::Native, |host| {
        let script = host.script(&format!("cat -- {}", quote_from_home(source)));
        host.shell.run_into(Script::new(&script), &mut file)?.success()
    })?;
    file.finish()?;
    Ok(answer("success"))
}
