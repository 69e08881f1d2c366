//! `unarchive`: unpacks a tar or zip archive into a folder, unless the folder has its files
//! already.

mod survey;
mod zip;

use std::collections::BTreeSet;

use survey::Survey;
use zip::exact_pattern;

use super::support::attributes::{self, Attributes, BATCH};
use super::support::options::{Options, Spec};
use super::support::shell::{Reply, Steps};
use super::support::source::{Source, locate};
use super::support::status::{Node, Status};
use super::support::words::{expanded, join, literal, operand};
use super::support::{Outcome, failure, map, skipped, text};
use crate::error::Result;
use crate::remote::{Task, quote};
use crate::value::{Map, Value};

pub const OPTIONS: Spec = &[
    "src dest remote_src copy creates decrypt exclude include extra_opts keep_newer list_files",
    "io_buffer_size validate_certs",
    attributes::OPTIONS,
];

/// The first bytes of each format, and its `handler` in the result.
const FORMATS: [(&str, &str); 5] = [
    ("50 4b 0", "ZipArchive"),
    ("1f 8b", "TgzArchive"),
    ("42 5a 68", "TarBzipArchive"),
    ("fd 37 7a 58", "TarXzArchive"),
    ("28 b5 2f fd", "TarZstdArchive"),
];

struct Archive<'a> {
    task: &'a Task<'a>,
    options: &'a Options,
    attributes: Attributes,
    /// On the host, from the root.
    path: String,
    dest: String,
    handler: &'static str,
    has_gnu_tar: bool,
    is_root: bool,
}

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    options.exclusive(&["copy", "remote_src"])?;
    options.exclusive(&["include", "exclude"])?;
    let (src, mut attributes) = (options.required("src")?, Attributes::parse(options)?);
    let mut steps = attributes.query();
    if let Some(creates) = options.filled("creates") {
        steps.add(format!("[ -e {0} ] && {{ k_put creates {0}; exit; }}", expanded(&creates)));
    }
    steps.must(format!("k_node {}", expanded(&options.required("dest")?)));
    let reply = steps.add("k_put scratch \"$KKVARS_TMP\"").run(task)?;
    if let Some(creates) = reply.text("creates") {
        return Ok(skipped(format!("skipped, since {creates} exists")));
    }
    attributes.learn(&reply)?;
    let dest = Node::first(&reply)?;
    if !dest.followed().is_some_and(Status::is_folder) {
        return Err(failure(format!("dest '{}' must be an existing directory", dest.path)));
    }

    let on_host = options.flag("remote_src", !options.flag("copy", true)?)?;
    let scratch =
        format!("{}/m.{:x}", reply.text("scratch").unwrap_or_default(), rand::random::<u64>());
    let is_temporary = !on_host || src.contains("://");
    let outcome = obtain(task, options, &src, on_host, &scratch).and_then(|reply| {
        let archive = Archive {
            task,
            options,
            attributes,
            path: reply.text("archive").unwrap_or_default(),
            dest: dest.path.clone(),
            handler: handler(&reply.text("magic").unwrap_or_default()),
            has_gnu_tar: reply.text("tar").is_some_and(|version| version.contains("GNU tar")),
            is_root: reply.word("user").as_deref() == Some("0"),
        };
        archive.unpack(if on_host { &src } else { &scratch })
    });
    if is_temporary {
        Steps::new().add(format!("rm -f {}", quote(&scratch))).run(task)?;
    }
    outcome
}

/// `magic` is what `od` printed of the archive's first bytes.
fn handler(magic: &str) -> &'static str {
    let magic = magic.split_whitespace().collect::<Vec<_>>().join(" ");
    match FORMATS.iter().find(|(start, _)| magic.starts_with(start)) {
        Some((_, handler)) => handler,
        None => "TarArchive",
    }
}

/// Gets the archive onto the host, at `scratch` unless it is there already, and finds out what can
/// open it.
fn obtain(
    task: &Task<'_>,
    options: &Options,
    src: &str,
    on_host: bool,
    scratch: &str,
) -> Outcome<Reply> {
    let mut steps = Steps::new();
    let mut input = Source::Memory { bytes: Vec::new(), secret: false };
    steps.add(format!("k_p={}", quote(scratch)));
    if !on_host {
        let path = locate(task, "files", src)?;
        input = Source::open(task.loader, &path, options.flag("decrypt", true)?)?;
        steps.must("cat >\"$k_p\"");
    } else if src.contains("://") {
        input = download(options, src, &mut steps)?;
    } else {
        steps.add(format!("k_p={}; case $k_p in /*) ;; *) k_p=$PWD/$k_p ;; esac", expanded(src)));
        steps.add(
            "[ -e \"$k_p\" ] || { printf 'the source %s does not exist' \"$k_p\" >&2; exit 1; }",
        );
    }
    steps.add("k_put archive \"$k_p\"; k_from user id -u; k_from tar tar --version 2>/dev/null");
    steps.must("k_from magic od -An -tx1 -N4 \"$k_p\"");
    Ok(input.feed(task, &steps)?.success()?)
}

/// Adds the step that downloads `url` to `$k_p`, and returns its input.
fn download(options: &Options, url: &str, steps: &mut Steps) -> Result<Source> {
    let is_checked = options.flag("validate_certs", true)?;
    let (curl, wget) = if is_checked { ("", "") } else { ("-k", "--no-check-certificate") };
    let fallback = if options.secret(&["src"]) {
        "echo 'downloading from a secret address needs curl' >&2; false".to_owned()
    } else {
        format!("wget -q {wget} -O \"$k_p\" -- {}", quote(url))
    };
    steps.must(format!(
        "if k_has curl; then curl -fsSLg {curl} -K - -o \"$k_p\"; else {fallback}; fi"
    ));
    // An address may hold a password, so curl reads it from its input.
    let escaped =
        url.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
    Ok(Source::Memory { bytes: format!("url = \"{escaped}\"\n").into_bytes(), secret: false })
}

impl Archive<'_> {
    fn is_zip(&self) -> bool {
        self.handler == "ZipArchive"
    }

    fn unpack(&self, src: &str) -> Outcome {
        let check = self.task.settings.check;
        if check && !self.is_zip() {
            return Ok(skipped("unarchive has no check mode for tar archives"));
        }
        let Survey { names, differs, itemized, kept } =
            self.survey().map_err(|error| error.context("can't read the archive"))?;
        let mut result = map! {"handler": self.handler, "dest": &self.dest, "src": src};
        if differs && !check {
            self.extract(src, &kept, &mut result)?;
        }
        if !itemized.is_empty() {
            result.insert("diff", map! {"prepared": text(&itemized, false)});
        }
        // In check mode, members that differ may not be there to look at.
        let steps = if check && differs { Steps::new() } else { self.attribute_steps(&names)? };
        result.insert("changed", differs || !steps.is_empty());
        if self.options.flag("list_files", false)? {
            result.insert("files", names.iter().map(|name| text(name, false)).collect::<Value>());
        }
        let steps = if check { Steps::new() } else { steps };
        Ok(Node::after(self.task, steps, &self.dest)?.summarized(result))
    }

    /// Unpacks into `dest`, and adds what the program said to `result`.
    fn extract(&self, src: &str, kept: &[Vec<u8>], result: &mut Map) -> Outcome<()> {
        let command = self.extraction(&operand(&self.dest), kept)?;
        let reply = Steps::new().add(format!("k_rest; {command}; exit")).attempt(self.task, &[])?;
        let out = text(&reply.rest.unwrap_or_default(), false);
        let err = String::from_utf8_lossy(&reply.stderr).into_owned();
        let said = map! {"cmd": command, "rc": reply.status, "out": out, "err": &err};
        result.insert("extract_results", said);
        if reply.status != 0 {
            let message = format!("failed to unpack {src} to {}: {err}", self.dest);
            return Err(failure(message).with(result.clone()));
        }
        Ok(())
    }

    /// The items of a list option as shell words, each after `prefix`.
    fn words(&self, name: &str, prefix: &str) -> String {
        let items = self.options.list(name).into_iter().filter(|item| !item.is_empty());
        items.map(|item| format!(" {prefix}{}", quote(&item))).collect()
    }

    /// A tar command that does `action` in the folder that the shell word `folder` names.
    fn tar(&self, action: &str, folder: &str) -> String {
        let (extra, exclude) = (self.words("extra_opts", ""), self.words("exclude", "--exclude="));
        let include = self.words("include", "");
        let end = if include.is_empty() { "" } else { " --" };
        // Not -C, whose argument GNU tar reads backslashes in.
        format!(
            "(CDPATH='' cd {folder} && exec tar {action}{extra}{exclude} -f {}{end}{include})",
            quote(&self.path)
        )
    }

    /// The command that unpacks into the folder that the shell word `folder` names. It leaves out
    /// the `kept` members of a zip archive.
    fn extraction(&self, folder: &str, kept: &[Vec<u8>]) -> Result<String> {
        if !self.is_zip() {
            let keep_newer = self.options.flag("keep_newer", false)?;
            return Ok(self.tar(if keep_newer { "-x --keep-newer-files" } else { "-x" }, folder));
        }
        let extra = self.words("extra_opts", "");
        Ok(format!("unzip -o{extra} {} -d {folder}", self.zip_selection(kept)))
    }

    /// The shell words for `unzip` that name the archive, and the members that the task is about.
    fn zip_selection(&self, kept: &[Vec<u8>]) -> String {
        let mut exclude = self.words("exclude", "");
        for name in kept {
            exclude += &format!(" {}", literal(exact_pattern(name)));
        }
        if !exclude.is_empty() {
            exclude.insert_str(0, " -x");
        }
        format!("{}{}{exclude}", quote(&self.path), self.words("include", ""))
    }

    /// The steps that give the task's attributes to the members, and to the top folders that they
    /// imply.
    fn attribute_steps(&self, names: &[Vec<u8>]) -> Result<Steps> {
        if self.attributes.is_empty() {
            return Ok(Steps::new());
        }
        let mut paths = BTreeSet::new();
        for name in names {
            let parts: Vec<_> =
                name.split(|byte| *byte == b'/').filter(|part| !part.is_empty()).collect();
            // tar leaves out a member that would land outside the folder.
            if let Some(top) = parts.first()
                && !parts.contains(&b"..".as_slice())
            {
                paths.extend([join(&self.dest, top), join(&self.dest, parts.join(&b'/'))]);
            }
        }
        let mut steps = Steps::new();
        steps.add("k_rest");
        for batch in paths.iter().map(operand).collect::<Vec<_>>().chunks(BATCH) {
            steps.add(format!("k_stat {} 2>/dev/null", batch.join(" ")));
        }
        let members = Status::parse_all(&steps.run(self.task)?.rest.unwrap_or_default())?;
        self.attributes.apply_all(members.iter().map(|status| (status.name.clone(), status)))
    }
}
