//! `unarchive`: unpacks a tar or zip archive into a folder, unless the folder has its files already.
//!
//! GNU tar compares an archive with a folder itself. Any other archive is unpacked into a scratch folder for that.

use std::collections::BTreeSet;

use super::support::attributes::{self, Attributes, BATCH};
use super::support::options::{Options, Spec};
use super::support::shell::{Reply, Steps};
use super::support::source::{Source, locate};
use super::support::status::{Node, Status};
use super::support::tree::{self, Links, Pair};
use super::support::words::{expanded, join, literal, operand};
use super::support::{Outcome, failure, map, skipped, text};
use crate::error::Result;
use crate::remote::{Task, quote};
use crate::value::Value;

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

/// An archive's members, and whether the folder differs from them.
struct Survey {
    names: Vec<Vec<u8>>,
    differs: bool,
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
        let magic = reply
            .text("magic")
            .unwrap_or_default()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let archive = Archive {
            task,
            options,
            attributes,
            path: reply.text("archive").unwrap_or_default(),
            dest: dest.path.clone(),
            handler: FORMATS
                .iter()
                .find(|(start, _)| magic.starts_with(start))
                .map_or("TarArchive", |format| format.1),
            has_gnu_tar: reply.text("tar").is_some_and(|version| version.contains("GNU tar")),
            is_root: reply.word("user").is_some_and(|uid| uid == "0"),
        };
        archive.unpack(if on_host { &src } else { &scratch })
    });
    if is_temporary {
        Steps::new().add(format!("rm -f {}", quote(&scratch))).run(task)?;
    }
    outcome
}

/// Gets the archive onto the host, at `scratch` unless it is there already, and finds out what can open it.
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
        input = Source::open(task, &locate(task, "files", src)?, options.flag("decrypt", true)?)?;
        steps.must("cat >\"$k_p\"");
    } else if src.contains("://") {
        let (curl, wget) = if options.flag("validate_certs", true)? {
            ("", "")
        } else {
            ("-k", "--no-check-certificate")
        };
        // An address may hold a password, so curl reads it from its input.
        let escaped =
            src.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
        input =
            Source::Memory { bytes: format!("url = \"{escaped}\"\n").into_bytes(), secret: false };
        let fallback = match options.secret(&["src"]) {
            true => "echo 'downloading from a secret address needs curl' >&2; false".to_owned(),
            false => format!("wget -q {wget} -O \"$k_p\" -- {}", quote(src)),
        };
        steps.must(format!(
            "if k_has curl; then curl -fsSLg {curl} -K - -o \"$k_p\"; else {fallback}; fi"
        ));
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

impl Archive<'_> {
    fn is_zip(&self) -> bool {
        self.handler == "ZipArchive"
    }

    fn unpack(&self, src: &str) -> Outcome {
        let check = self.task.settings.check;
        if check && !self.is_zip() {
            return Ok(skipped("unarchive has no check mode for tar archives"));
        }
        let survey = if self.has_gnu_tar && !self.is_zip() {
            self.ask_gnu_tar()
        } else {
            self.compare_with_scratch()
        };
        let Survey { names, differs } =
            survey.map_err(|error| error.context("can't read the archive"))?;
        let mut result = map! {"handler": self.handler, "dest": &self.dest, "src": src};
        if differs && !check {
            let command = self.extraction(&operand(&self.dest))?;
            let reply =
                Steps::new().add(format!("k_rest; {command}; exit")).attempt(self.task, &[])?;
            let (out, err) = (
                text(reply.rest.as_deref().unwrap_or_default(), false),
                text(&reply.stderr, false),
            );
            result.insert(
                "extract_results",
                map! {"cmd": command, "rc": reply.status, "out": out, "err": &err},
            );
            if reply.status != 0 {
                return Err(
                    failure(format!("failed to unpack {src} to {}: {err}", self.dest)).with(result)
                );
            }
        }
        let mut steps = if check && differs { Steps::new() } else { self.attribute_steps(&names)? };
        result.insert("changed", differs || !steps.is_empty());
        if check {
            steps = Steps::new();
        }
        if self.options.flag("list_files", false)? {
            result.insert("files", names.iter().map(|name| text(name, false)).collect::<Value>());
        }
        Ok(Node::first(&steps.must(format!("k_node {}", literal(&self.dest))).run(self.task)?)?
            .summarized(result))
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

    /// The command that unpacks into the folder that the shell word `folder` names.
    fn extraction(&self, folder: &str) -> Result<String> {
        let keep_newer = self.options.flag("keep_newer", false)?;
        if !self.is_zip() {
            return Ok(self.tar(if keep_newer { "-x --keep-newer-files" } else { "-x" }, folder));
        }
        let (extra, include) = (self.words("extra_opts", ""), self.words("include", ""));
        let exclude = Some(self.words("exclude", "")).filter(|words| !words.is_empty());
        let exclude = exclude.map(|words| format!(" -x{words}")).unwrap_or_default();
        let flags = if keep_newer { "-ou" } else { "-o" };
        Ok(format!("unzip {flags}{extra} {}{include}{exclude} -d {folder}", quote(&self.path)))
    }

    fn ask_gnu_tar(&self) -> Result<Survey> {
        let dest = operand(&self.dest);
        let list = self.tar("-t --show-transformed-names --quoting-style=escape", &dest);
        let mut steps = Steps::new();
        steps.add(format!("export LC_ALL=C; k_list() {list}; k_diff() {}", self.tar("-d", &dest)));
        let reply = steps
            .must("k_from names k_list")
            .add("k_from differences k_diff 2>&1")
            .run(self.task)?;
        // An attribute that the task sets, or that this user can't, differs from the archive's for good.
        let matters = |line: &str| match line.rsplit(": ").next().unwrap_or_default() {
            "Uid differs" => self.is_root && self.options.filled("owner").is_none(),
            "Gid differs" => self.is_root && self.options.filled("group").is_none(),
            "Mode differs" => self.options.filled("mode").is_none(),
            last => {
                last.contains(" differ")
                    || ["No such file or directory", "Not a directory"].contains(&last)
            }
        };
        let names = reply.text("names").unwrap_or_default().lines().map(unescape).collect();
        Ok(Survey {
            names,
            differs: reply.text("differences").unwrap_or_default().lines().any(matters),
        })
    }

    fn compare_with_scratch(&self) -> Result<Survey> {
        let mut steps = Steps::new();
        steps.must("k_workspace").add("k_s=$k_scratch/files").must("mkdir \"$k_s\"");
        steps.must(format!("{} >/dev/null", self.extraction("\"$k_s\"")?));
        steps.append(&tree::compare("\"$k_s\"", &operand(&self.dest), Links::Keep));
        if self.is_zip() {
            steps.add(format!("k_from names unzip -Z1 {} 2>/dev/null", quote(&self.path)));
        }
        let reply = steps.run(self.task)?;
        let (keep_newer, sets_mode) =
            (self.options.flag("keep_newer", false)?, self.options.filled("mode").is_some());
        let differs = |Pair { source, other, same_content }: &Pair| match other {
            Some(other)
                if source.is_regular() && keep_newer && other.modified >= source.modified =>
            {
                false
            }
            Some(other) if source.is_regular() => {
                !same_content
                    || other.modified != source.modified
                    || !sets_mode && other.mode != source.mode
            }
            Some(other) => !(*same_content || source.is_folder() && other.is_link()),
            None => true,
        };
        let pairs = tree::pairs(&reply)?;
        let name = |Pair { source, .. }: &Pair| {
            if source.is_folder() { join(&source.name, "") } else { source.name.clone() }
        };
        let unpacked: BTreeSet<_> = pairs.iter().map(name).collect();
        // The archive's own list has its order, and lacks the folders that it only implies.
        let listed = reply
            .bytes("names")
            .unwrap_or_default()
            .split(|byte| *byte == b'\n')
            .map(<[u8]>::to_vec);
        let listed: Vec<_> = listed.filter(|name| unpacked.contains(name)).collect();
        let is_file = |name: &&Vec<u8>| !name.ends_with(b"/");
        let is_whole =
            listed.iter().filter(is_file).count() == unpacked.iter().filter(is_file).count();
        Ok(Survey {
            names: if is_whole { listed } else { unpacked.into_iter().collect() },
            differs: pairs.iter().any(differs),
        })
    }

    /// The steps that give the task's attributes to the members, and to the top folders that they imply.
    fn attribute_steps(&self, names: &[Vec<u8>]) -> Result<Steps> {
        if self.attributes.is_empty() {
            return Ok(Steps::new());
        }
        let mut paths = BTreeSet::new();
        for name in names {
            let parts: Vec<_> =
                name.split(|byte| *byte == b'/').filter(|part| !part.is_empty()).collect();
            if let (Some(top), false) = (parts.first(), parts.contains(&b"..".as_slice())) {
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

/// A name that GNU tar printed with C's escapes.
fn unescape(name: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), name);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let octal = escape.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        let control = "abtnvfr"
            .bytes()
            .zip(7..)
            .find(|(letter, _)| escape.as_bytes().first() == Some(letter));
        bytes.extend(octal.or(control.map(|(_, byte)| byte)).or(escape.bytes().next()));
        rest = escape.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    bytes
}
