//! `file`: makes or removes folders, links and empty files, and sets attributes.

mod link;
mod times;

use std::collections::HashSet;

use times::Times;

use super::support::attributes::{self, Attributes};
use super::support::options::{Options, Spec};
use super::support::shell::{Reply, Steps};
use super::support::status::{Node, REGULAR, Status};
use super::support::tree::{self, Links};
use super::support::words::{expanded, join, operand};
use super::support::{Failure, Outcome, failure, map, warn};
use crate::remote::Task;
use crate::value::{Map, Value};

pub const OPTIONS: Spec = &[
    "path|dest|name state src force follow recurse",
    "modification_time modification_time_format access_time access_time_format",
    attributes::OPTIONS,
    ACTION_OPTIONS,
];

/// What Ansible's own action plugins pass to its `file`.
const ACTION_OPTIONS: &str = "_diff_peek _original_basename";

const STATES: &[&str] = &["file", "absent", "directory", "hard", "link", "touch"];

/// How a path is, and what is to be done to it.
struct Plan<'a> {
    task: &'a Task<'a>,
    node: &'a Node,
    reply: &'a Reply,
    attributes: Attributes,
    times: Times,
    follow: bool,
    steps: Steps,
    before: Map,
    after: Map,
}

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let mut result = apply(task, options)?;
    if !gives_diff(task) {
        result.remove("diff");
    }
    Ok(result)
}

/// Before 2.19 the result has a diff even if nobody asked for one.
pub(super) fn gives_diff(task: &Task<'_>) -> bool {
    task.settings.diff || !task.loader.follows_at_least(19)
}

fn apply(task: &Task<'_>, options: &Options) -> Outcome {
    if let Some(name) = ACTION_OPTIONS.split(' ').find(|name| options.has(name)) {
        return Err(options.unsupported(name).into());
    }
    let path = expanded(&options.required("path")?);
    let state = if options.has("state") { Some(options.choice("state", STATES)?) } else { None };
    let recurse = options.flag("recurse", false)?;
    let follow = options.flag("follow", true)?;
    let force = options.flag("force", false)?;
    let src = options.filled("src");
    if state == Some("absent") {
        check_options("absent", recurse, src.is_some())?;
        return remove(task, &path);
    }

    let mut attributes = Attributes::parse(options)?;
    let mut times = Times::parse(options, state == Some("touch"))?;
    let mut steps = attributes.query();
    steps.append(&times.query()).must(format!("k_node {path}")).add("k_missing \"$k_p\"");
    if recurse {
        steps.must(format!("[ ! -d \"$k_p\" ] || {}", tree::list("\"$k_p\"", Links::Keep, None)));
    }
    if let Some(src) = &src {
        steps.append(&link::query(src, state == Some("hard")));
    }
    if task.settings.check {
        steps.append(&attributes.query_numbers());
    }
    let reply = steps.run(task)?;
    let warnings = if task.settings.check { attributes.unknown_ids(&reply) } else { Vec::new() };
    attributes.learn(&reply)?;
    times.learn(&reply)?;

    let node = Node::first(&reply)?;
    let state = match (state, &node.status) {
        (Some(state), _) => state,
        (None, Some(status)) => status.state(),
        (None, None) if recurse => "directory",
        (None, None) => "file",
    };
    check_options(state, recurse, src.is_some())?;
    let plan = Plan {
        task,
        node: &node,
        reply: &reply,
        attributes,
        times,
        follow,
        steps: Steps::new(),
        before: Map::new(),
        after: Map::new(),
    };
    let outcome = match state {
        "directory" => plan.folder(recurse),
        "touch" => plan.touch(),
        "link" => plan.symbolic_link(force),
        "hard" => plan.hard_link(force),
        _ => plan.file(),
    };
    let mut remarks = Map::new();
    for warning in warnings {
        warn(&mut remarks, warning);
    }
    match outcome {
        Ok(mut result) => {
            result.extend(remarks.iter());
            Ok(result)
        }
        Err(failure) => {
            remarks.insert("path", &node.path);
            Err(failure.also_with(node.summarized(remarks)))
        }
    }
}

fn check_options(state: &str, recurse: bool, has_src: bool) -> Outcome<()> {
    if recurse && state != "directory" {
        return Err(failure("'recurse' needs state=directory"));
    }
    if has_src && state != "link" && state != "hard" {
        return Err(failure("'src' needs state=link or state=hard"));
    }
    Ok(())
}

/// Takes one round trip, as there is nothing to decide.
fn remove(task: &Task<'_>, path: &str) -> Outcome {
    let mut steps = Steps::new();
    steps.must(format!("k_node {path}")).add("[ -e \"$k_p\" ] || [ -h \"$k_p\" ] || exit 0");
    // With a final slash, rm would empty the folder that a link leads to.
    steps.add(r#"case $k_p in */) [ -h "${k_p%"${k_p##*[!/]}"}" ] &&"#);
    steps.add(r#"echo "$k_p leads through a link" >&2 && exit 1 ;; esac"#);
    if task.settings.diff {
        steps.add(format!(
            "[ -h \"$k_p\" ] || [ ! -d \"$k_p\" ] || {}",
            tree::list("\"$k_p\"", Links::Keep, None)
        ));
    }
    if !task.settings.check {
        steps.must("rm -rf \"$k_p\"");
    }
    let reply = steps.run(task)?;
    let node = Node::first(&reply)?;
    let mut result = map! {"changed": node.status.is_some(), "path": &node.path, "state": "absent"};
    let Some(status) = &node.status else { return Ok(result) };
    let mut before = map! {"path": &node.path, "state": status.state()};
    if reply.has("tree") {
        let (mut folders, mut files) = (Vec::new(), Vec::new());
        for entry in tree::entries(&reply)? {
            let path = Value::from(String::from_utf8_lossy(&join(&node.path, &entry.name)));
            if entry.is_folder() { folders.push(path) } else { files.push(path) }
        }
        before.insert("path_content", map! {"directories": folders, "files": files});
    }
    let after = map! {"path": &node.path, "state": "absent"};
    result.insert("diff", map! {"before": before, "after": after});
    Ok(if task.settings.check { node.summarized(result) } else { result })
}

fn state_of(status: Option<&Status>) -> &'static str {
    status.map_or("absent", Status::state)
}

impl Plan<'_> {
    fn file(mut self) -> Outcome {
        let (path, old) = self.node.resolved(self.follow);
        match old {
            Some(old) if !old.is_folder() && !old.is_link() => self.set_attributes(path, old)?,
            _ => {
                let state = state_of(old);
                let details = self.node.summarized(map! {"path": path, "state": state});
                return Err(failure(format!("{path} is {state}, not a file")).with(details));
            }
        }
        self.note_state(old, "file");
        self.finish("path", path)
    }

    fn touch(mut self) -> Outcome {
        let (path, old) = self.node.resolved(self.follow);
        self.note_state(self.node.status.as_ref(), "touch");
        match old {
            Some(old) => self.set_attributes(path, old)?,
            None if self.task.settings.check => {
                return Ok(map! {"changed": true, "dest": &self.node.path});
            }
            None => {
                self.steps.must(format!("true >>{}", operand(path)));
                // As in Ansible, a new file that can't be given its attributes is taken back.
                self.steps.add(format!("k_new={}; trap 'rm -f \"$k_new\"' EXIT", operand(path)));
                self.set_attributes(path, &self.attributes.fresh(REGULAR))?;
                self.steps.add("trap - EXIT");
            }
        }
        let path = &self.node.path;
        self.finish("dest", path)
    }

    fn folder(mut self, recurse: bool) -> Outcome {
        let (path, old) = self.node.resolved(self.follow);
        self.note_state(old, "directory");
        match old {
            Some(old) if !old.is_folder() => {
                return Err(self.refusal(format!("{path} already exists as a {}", old.state())));
            }
            Some(old) => {
                if recurse {
                    self.recurse(path)?;
                }
                self.set_attributes(path, old)?;
            }
            None if self.task.settings.check => self.steps = Steps::placeholder(),
            None => {
                let fresh = self.attributes.fresh_folder(self.reply);
                self.attributes.change(&fresh)?.record(&fresh, &mut self.before, &mut self.after);
                self.steps.must(format!("mkdir -p {}", operand(path)));
                self.steps.append(&self.attributes.make_folders(self.reply)?);
                self.times.apply(&operand(path), &fresh, &mut self.steps);
            }
        }
        self.finish("path", path)
    }

    fn recurse(&mut self, root: &str) -> Outcome<()> {
        let entries = tree::entries(self.reply)?;
        let targets = if self.follow { self.behind_links(root, &entries)? } else { Vec::new() };
        let path_of = |entry: &Status| join(root, &entry.name);
        let files = entries.iter().map(|entry| (path_of(entry), entry));
        self.steps.append(&self.attributes.apply_all(files)?);
        for target in &targets {
            let real_path = format!("\"$(k_real {})\"", operand(path_of(target)));
            self.attributes.change(target)?.apply(&real_path, &mut self.steps);
        }
        for entry in entries.iter().filter(|entry| !entry.is_link()).chain(&targets) {
            self.times.apply(&operand(path_of(entry)), entry, &mut self.steps);
        }
        Ok(())
    }

    /// What the links among `entries` lead to, and what is in the folders among that.
    fn behind_links(&self, root: &str, entries: &[Status]) -> Outcome<Vec<Status>> {
        if !entries.iter().any(Status::is_link) {
            return Ok(Vec::new());
        }
        // A loop of links makes find and stat complain, and they go on.
        let list = tree::list(&operand(root), Links::Follow, None);
        let mut targets = tree::entries(&Steps::new().add(list).run(self.task)?)?;
        let known: HashSet<_> =
            entries.iter().filter(|entry| !entry.is_link()).map(|entry| &entry.name).collect();
        targets.retain(|target| !known.contains(&target.name) && !target.is_link());
        Ok(targets)
    }

    fn note_state(&mut self, old: Option<&Status>, new: &str) {
        if state_of(old) != new {
            self.before.insert("state", state_of(old));
            self.after.insert("state", new);
        }
    }

    fn set_attributes(&mut self, path: &str, old: &Status) -> Outcome<()> {
        let change = self.attributes.change(old)?;
        change.record(old, &mut self.before, &mut self.after);
        change.apply(&operand(path), &mut self.steps);
        self.times.record(old, &mut self.before, &mut self.after);
        self.times.apply(&operand(path), old, &mut self.steps);
        Ok(())
    }

    fn refusal(&self, message: String) -> Failure {
        failure(message).with(self.node.summarized(map! {"path": &self.node.path}))
    }

    /// Runs the steps. The result has `path`, which is the task's or where that leads, under `key`.
    fn finish(self, key: &str, path: &str) -> Outcome {
        let side = |changes: &Map| {
            let mut side = map! {"path": path};
            side.extend(changes.iter());
            side
        };
        let changed = !self.steps.is_empty();
        let diff = map! {"before": side(&self.before), "after": side(&self.after)};
        let mut result = map! {"changed": changed, "diff": diff};
        result.insert(key, path);
        let follow = path != self.node.path;
        let node = if changed && !self.task.settings.check {
            &Node::after(self.task, self.steps, path)?
        } else {
            self.node
        };
        if let Some(status) = node.status(follow)
            && node.followed().is_some()
        {
            status.summarize(&mut result);
        }
        Ok(result)
    }
}
