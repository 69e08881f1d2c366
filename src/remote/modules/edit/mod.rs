//! The modules that edit a file: it is read, changed on the controller, and written back if it
//! differs.

pub mod block;
pub mod line;
pub mod replace;

use std::sync::Arc;

use super::support::attributes::Attributes;
use super::support::options::Options;
use super::support::shell::Steps;
use super::support::status::{Node, REGULAR};
use super::support::words::{expanded, operand};
use super::support::write::{Writer, written};
use super::support::{Failure, Outcome, failure, map, text};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;
use crate::python::regex::{Flags, Regex};
use crate::remote::Task;
use crate::value::{Map, Value};

const PATH_OPTION: &str = "path|dest|destfile|name";

/// A file on the host, or the place for one.
struct Document<'a> {
    task: &'a Task<'a>,
    node: Node,
    content: Option<Vec<u8>>,
    attributes: Attributes,
    writer: Writer,
    /// Whether the task works with a secret, which the file then holds or held.
    secret: bool,
}

/// What saving a [`Document`] did.
struct Saved {
    changed: bool,
    message: String,
    backup: Option<String>,
    /// The diff of the attributes, unless there is no file.
    attributes: Option<Map>,
}

impl<'a> Document<'a> {
    fn open(task: &'a Task<'a>, options: &Options) -> Outcome<Self> {
        let (mut attributes, writer) = (Attributes::parse(options)?, Writer::parse(task, options)?);
        let limits = task.loader.limits();
        let mut steps = attributes.query();
        steps.must(format!("k_node {}", expanded(&options.required("path")?)));
        let read =
            format!("k_rest; head -c {} <\"$k_p\"", limits.get(Limit::ValueSize).saturating_add(1));
        steps.add(r#"if [ ! -e "$k_p" ]; then k_missing_above "$k_p""#);
        steps.must(format!("elif [ ! -d \"$k_p\" ]; then {read}; fi"));
        let reply = steps.run(task)?;
        attributes.learn(&reply)?;
        let node = Node::first(&reply)?;
        if node.followed().is_some_and(|status| status.is_folder()) {
            return Err(failure(format!("{} is a directory", node.path)).with(map! {"rc": 256}));
        }
        limits.check(Limit::ValueSize, reply.rest.as_ref().map_or(0, Vec::len))?;
        let secret = task.args.values().any(Value::holds_secret);
        Ok(Self { task, node, content: reply.rest, attributes, writer, secret })
    }

    fn absent(&self) -> Failure {
        failure(format!("{} does not exist", self.node.path)).with(map! {"rc": 257})
    }

    fn bytes(&self) -> &[u8] {
        self.content.as_deref().unwrap_or_default()
    }

    /// Writes `new`, if there is any, and sets the attributes. `message` says how the content
    /// changed.
    fn save(&self, new: Option<&[u8]>, message: &str) -> Outcome<Saved> {
        let (path, old) = self.node.resolved(true);
        let mut saved = Saved {
            changed: new.is_some(),
            message: message.to_owned(),
            backup: None,
            attributes: None,
        };
        if old.is_none() && (self.task.settings.check || new.is_none()) {
            return Ok(saved);
        }
        let start = old.cloned().unwrap_or_else(|| self.attributes.fresh(REGULAR));
        let change = self.attributes.change(&start)?;
        let mut diff = self.headers(" (file attributes)");
        if !change.is_empty() {
            let (mut before, mut after) = (Map::new(), Map::new());
            change.record(&start, &mut before, &mut after);
            diff.extend([("before", before), ("after", after)]);
            if saved.changed {
                saved.message += " and ";
            }
            saved.message += "ownership, perms or SE linux context changed";
            saved.changed = true;
        }
        saved.attributes = Some(diff);
        if !saved.changed || self.task.settings.check {
            return Ok(saved);
        }
        let mut steps = Steps::new();
        if let Some(folder) = self.node.records.bytes("missing") {
            steps.must(format!("mkdir -p {}", operand(folder)));
        }
        match new {
            Some(_) => {
                steps.append(&self.writer.steps(path.as_bytes(), old, &self.attributes)?);
            }
            None => change.apply(&operand(path), &mut steps),
        }
        let reply = written(steps.attempt(self.task, new.unwrap_or_default())?, self.secret);
        // Unlike copy, these modules give only the message of a failed check.
        saved.backup = reply.map_err(|failure| failure.with(Map::new()))?.text("backup");
        Ok(saved)
    }

    fn headers(&self, suffix: &str) -> Map {
        let header = format!("{}{suffix}", self.node.path);
        map! {"before_header": &header, "after_header": &header}
    }

    /// The diff of the content, whose sides are empty unless the run shows diffs.
    fn diff(&self, before: &[u8], after: &[u8], suffix: &str) -> Map {
        let side =
            |bytes| if self.task.settings.diff { text(bytes, self.secret) } else { "".into() };
        let mut diff = self.headers(suffix);
        diff.extend([("before", side(before)), ("after", side(after))]);
        diff
    }

    /// Saves the lines if `message` says how they changed. Gives the result that lineinfile and
    /// blockinfile share, and any backup's name.
    fn save_lines(
        &self,
        lines: &[String],
        message: Option<&str>,
    ) -> Outcome<(Map, Option<String>)> {
        let after = from_byte_text(&lines.concat());
        let saved = match message {
            Some(message) => self.save(Some(&after), message)?,
            None => self.save(None, "")?,
        };
        let content = self.diff(self.bytes(), &after, " (content)");
        let diff = match saved.attributes {
            Some(attributes) => [content, attributes].into_iter().collect(),
            None => Value::from(content),
        };
        Ok((map! {"changed": saved.changed, "msg": saved.message, "diff": diff}, saved.backup))
    }
}

/// Text with one character for each byte. lineinfile and blockinfile work on bytes, whatever the
/// encoding.
fn byte_text(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().copied().map(char::from).collect()
}

/// The reverse of [`byte_text`].
fn from_byte_text(text: &str) -> Vec<u8> {
    text.chars().filter_map(|c| u8::try_from(c).ok()).collect()
}

fn compile(task: &Task<'_>, option: &str, pattern: &str, flags: Flags) -> Result<Arc<Regex>> {
    match Regex::new(pattern, flags, task.loader.limits()) {
        Ok(regex) => Ok(regex),
        // Ansible's own module then takes the task.
        Err(error) if error.kind() == ErrorKind::Unsupported => Err(error),
        Err(error) => {
            Err(Error::invalid(format!("the option '{option}' can't be used: {}", error.message())))
        }
    }
}

/// The pattern in an option, for [`byte_text`]. As in Python's bytes patterns, classes such as `\w`
/// are ASCII only.
fn byte_regex(task: &Task<'_>, option: &str, pattern: &str) -> Result<Arc<Regex>> {
    compile(task, option, &format!("(?a){}", byte_text(pattern)), Flags::default())
}
