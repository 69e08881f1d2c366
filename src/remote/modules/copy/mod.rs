//! `copy`: puts content, a file or a folder on the host.

mod diff;
mod folder;
mod remote;

use std::path::Path;

use md5::Md5;
use sha1::Sha1;

use super::file::gives_diff;
use super::support::attributes::{self, Attributes, Change};
use super::support::mode::Mode;
use super::support::options::{Options, Spec};
use super::support::shell::Steps;
use super::support::source::{Source, local_mode, locate};
use super::support::status::{Node, Status};
use super::support::words::{base_name, expanded, literal, operand};
use super::support::write::{self, Writer, written};
use super::support::{Outcome, failure, map};
use crate::error::Result;
use crate::format::{JsonOptions, python_json};
use crate::python::raw_bytes;
use crate::remote::{Task, quote};
use crate::value::{Kind, Map, Value};

pub const OPTIONS: Spec = &[
    "src content dest force follow local_follow remote_src directory_mode checksum decrypt",
    attributes::OPTIONS,
    write::OPTIONS,
];

/// The mode that `preserve` finds on `content`, which Ansible keeps in a private file.
const CONTENT_MODE: u32 = 0o600;

/// One file's content, on the controller.
pub struct Item {
    pub source: Source,
    /// What it is called when it is copied into a folder.
    pub name: Option<String>,
    /// Where it came from.
    pub origin: Option<String>,
    /// For `mode: preserve`.
    pub mode: u32,
}

/// What to do about the folders above a file that the host lacked.
#[derive(Clone, Copy)]
enum Folders {
    Required,
    ToMake,
    Made,
}

/// The options that all kinds of copy share.
pub struct Copier<'a> {
    task: &'a Task<'a>,
    options: &'a Options,
    dest: String,
    attributes: Attributes,
    preserve_mode: bool,
    folder_mode: Option<Mode>,
    writer: Writer,
    force: bool,
    follow: bool,
}

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let src = options.filled("src");
    let copy = Copier::parse(task, options)?;
    let src = match (src, options.value("content")) {
        (Some(_), Some(_)) => {
            return Err(failure("the options 'src' and 'content' of copy are mutually exclusive"));
        }
        (None, None) => return Err(failure("copy needs the option 'src' or 'content'")),
        (None, Some(content)) => {
            let source =
                Source::Memory { bytes: content_bytes(content)?, secret: content.holds_secret() };
            return copy.one(&Item { source, name: None, origin: None, mode: CONTENT_MODE });
        }
        (Some(src), None) => src,
    };
    if options.flag("remote_src", false)? {
        return copy.on_host(&src);
    }
    let path = locate(task, "files", &src)?;
    if task.loader.is_dir(&path) {
        return copy.folder(&path, src.ends_with('/'));
    }
    let item = copy.item(&path, base_name(&src))?;
    copy.one(&item)
}

fn content_bytes(content: &Value) -> Result<Vec<u8>> {
    Ok(match content.kind() {
        Kind::Bytes(bytes) => bytes.to_vec(),
        Kind::List(_) | Kind::Map(_) => {
            python_json(content, &JsonOptions { as_ansible: true, ..JsonOptions::default() })?
                .into_bytes()
        }
        _ => raw_bytes::to_bytes(&content.text()),
    })
}

/// Steps that describe the file that the shell word `path` names, with its checksum and the folders
/// that it lacks.
fn describe(path: &str, steps: &mut Steps) {
    steps.must(format!("k_node {path}"));
    steps.add(r#"if [ ! -f "$k_p" ]; then k_missing_above "$k_p""#);
    steps.must(r#"elif [ -r "$k_p" ]; then k_from checksum k_sum sha1 "$k_p"; fi"#);
}

impl<'a> Copier<'a> {
    pub fn parse(task: &'a Task<'a>, options: &'a Options) -> Outcome<Self> {
        let preserve_mode = options.text("mode").is_some_and(|mode| mode == "preserve");
        let mode = if preserve_mode { None } else { Mode::option(options, "mode")? };
        Ok(Self {
            task,
            options,
            dest: options.filled("dest").ok_or_else(|| options.missing("dest"))?,
            attributes: Attributes::with_mode(options, mode)?,
            preserve_mode,
            folder_mode: Mode::option(options, "directory_mode")?,
            writer: Writer::parse(task, options)?,
            force: options.flag("force", true)?,
            follow: options.flag("follow", false)?,
        })
    }

    fn item(&self, path: &Path, name: &str) -> Result<Item> {
        Ok(Item {
            source: Source::open(self.task.loader, path, self.options.flag("decrypt", true)?)?,
            name: Some(name.to_owned()),
            origin: Some(path.to_string_lossy().into_owned()),
            mode: local_mode(self.task.loader, path)?,
        })
    }

    /// The attributes of a file whose source has `mode`.
    fn file_attributes(&self, mode: u32) -> Attributes {
        if self.preserve_mode {
            self.attributes.and_mode(Some(Mode::Bits(mode)))
        } else {
            self.attributes.clone()
        }
    }

    fn folder_attributes(&self) -> Attributes {
        self.attributes.and_mode(self.folder_mode.clone())
    }

    fn folders(&self) -> Folders {
        if self.dest.ends_with('/') { Folders::ToMake } else { Folders::Required }
    }

    /// Steps that describe where a file called `name` goes, which is inside `dest` if that is a
    /// folder.
    fn describe_dest(&self, name: &str, steps: &mut Steps) {
        steps.add(format!("k_d={}", expanded(&self.dest)));
        let inside = format!("{{ k_put inside ''; k_d=${{k_d%/}}/{}; }}", quote(name));
        if self.dest.ends_with('/') {
            steps.add(inside);
        } else {
            steps.add(format!("[ -d \"$k_d\" ] && {inside}"));
        }
        describe("\"$k_d\"", steps);
    }

    /// Copies one file to `dest`.
    pub fn one(mut self, item: &Item) -> Outcome {
        let mut steps = self.attributes.query();
        self.describe_dest(item.name.as_deref().unwrap_or_default(), &mut steps);
        if self.task.settings.diff {
            steps
                .add(format!("[ -f \"$k_p\" ] && k_rest && head -c {} <\"$k_p\"", diff::LIMIT + 1));
        }
        let reply = steps.run(self.task)?;
        if item.name.is_none() && reply.has("inside") {
            return Err(failure(format!(
                "{} is a folder, and content needs a file's name",
                self.dest
            )));
        }
        self.attributes.learn(&reply)?;
        self.place(item, &Node::first(&reply)?, reply.rest.as_deref(), self.folders())
    }

    /// Makes the file at `node` equal to `item`. `before` is its content, for a diff.
    fn place(&self, item: &Item, node: &Node, before: Option<&[u8]>, folders: Folders) -> Outcome {
        let (path, old) = node.resolved(self.follow);
        if old.is_some() && !self.force {
            return Ok(map! {"changed": false, "dest": &node.path, "src": item.origin.clone()});
        }
        let secret = item.source.is_secret();
        let checksum = item.source.digest::<Sha1>(self.task.loader)?;
        let attributes = self.file_attributes(item.mode);
        let mut result = map! {"dest": path, "checksum": Value::from(&checksum).secret_if(secret)};
        if let Some(old) = self.holding(node, &checksum) {
            let (mut before, mut after) = (map! {"path": path}, map! {"path": path});
            self.keep(path, old, &attributes, &mut result)?.record(old, &mut before, &mut after);
            result.insert("path", path);
            if gives_diff(self.task) {
                result.insert("diff", map! {"before": before, "after": after});
            } else {
                result.insert("diff", Vec::<Value>::new());
            }
            return Ok(result);
        }
        let mut diff = Vec::new();
        if self.task.settings.diff {
            diff.push(Value::from(diff::of(self.task.loader, item, &node.path, before)?));
        }
        if self.task.settings.check {
            return Ok(map! {"changed": true, "diff": diff});
        }
        self.verify(&checksum, secret)?;
        let steps = self.write_steps(node, &attributes, folders)?;
        let reply = written(item.source.feed(self.task, &steps)?, secret)?;
        if !path.contains('/') {
            result.insert("dest", format!("./{path}"));
        }
        let md5 = Value::from(item.source.digest::<Md5>(self.task.loader)?).secret_if(secret);
        result.insert("changed", true);
        result.insert("diff", diff);
        result.insert("src", item.origin.clone());
        result.insert("md5sum", md5);
        if let Some(backup) = reply.text("backup") {
            result.insert("backup_file", backup);
        }
        Ok(Node::first(&reply)?.summarized(result))
    }

    /// The file at `node`, if it has the content already.
    fn holding<'n>(&self, node: &'n Node, checksum: &str) -> Option<&'n Status> {
        let same = node.records.word("checksum").is_some_and(|found| found == checksum);
        node.status(self.follow).filter(|old| same && old.is_regular())
    }

    /// Gives the attributes to a file whose content is right, and says so in `result`.
    fn keep(
        &self,
        path: &str,
        old: &Status,
        attributes: &Attributes,
        result: &mut Map,
    ) -> Result<Change> {
        let change = attributes.change(old)?;
        result.insert("changed", !change.is_empty());
        if change.is_empty() || self.task.settings.check {
            old.summarize(result);
        } else {
            let mut steps = Steps::new();
            change.apply(&operand(path), &mut steps);
            let node = Node::after(self.task, steps, path)?;
            node.followed().unwrap_or(old).summarize(result);
        }
        Ok(change)
    }

    fn verify(&self, checksum: &str, secret: bool) -> Outcome<()> {
        let Some(expected) = self.options.filled("checksum") else { return Ok(()) };
        if expected == checksum {
            return Ok(());
        }
        let checksum = Value::from(checksum).secret_if(secret);
        let details = map! {"checksum": checksum, "expected_checksum": expected};
        Err(failure("the content does not match the expected checksum").with(details))
    }

    /// The steps that put their input at `node`, and then describe it.
    fn write_steps(
        &self,
        node: &Node,
        attributes: &Attributes,
        folders: Folders,
    ) -> Outcome<Steps> {
        let (path, old) = node.resolved(self.follow);
        if old.is_some_and(|old| old.is_folder()) {
            return Err(failure(format!("{path} is a folder, which a file can't replace")));
        }
        let mut steps = match (node.records.text("missing"), folders) {
            (None, _) | (_, Folders::Made) => Steps::new(),
            (Some(_), Folders::ToMake) => self.folder_attributes().make_folders(&node.records)?,
            (Some(folder), Folders::Required) => {
                return Err(failure(format!("the destination directory {folder} does not exist")));
            }
        };
        steps.append(&self.writer.steps(path.as_bytes(), old, attributes)?);
        steps.must(format!("k_node {}", literal(path)));
        Ok(steps)
    }
}
