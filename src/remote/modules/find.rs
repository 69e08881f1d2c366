//! `find`: lists the files below some folders that pass a set of tests.

use std::collections::HashMap;
use std::sync::Arc;

use memchr::memmem;

use super::stat::ALGORITHMS;
use super::support::mode::Mode;
use super::support::options::{Options, Spec};
use super::support::shell::{Reply, Steps};
use super::support::status::Status;
use super::support::tree::{self, Links};
use super::support::words::{Wildcard, base_name, expanded, join, operand, parent};
use super::support::{Outcome, map, warn};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::python::decode;
use crate::python::regex::{Flags, Regex};
use crate::remote::Task;
use crate::value::{Map, Value};

pub const OPTIONS: Spec = &[
    "paths|name|path patterns|pattern excludes|exclude use_regex file_type hidden",
    "contains read_whole_file encoding age age_stamp size mode exact_mode",
    "recurse depth follow limit get_checksum checksum_algorithm|checksum|checksum_algo",
];

const AGE_UNITS: &[(char, f64)] =
    &[('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0), ('w', 604_800.0)];
const SIZE_UNITS: &[(char, f64)] = &[
    ('b', 1.0),
    ('k', 1024.0),
    ('m', 1_048_576.0),
    ('g', 1_073_741_824.0),
    ('t', 1_099_511_627_776.0),
];

/// How many bytes of files one round trip brings for `contains`, unless one file alone is larger.
const READ_BATCH: u64 = 4 << 20;

/// The tests that need only a file's name and status.
struct Filter {
    patterns: Vec<Pattern>,
    excludes: Vec<Pattern>,
    kind: &'static str,
    hidden: bool,
    age: Option<f64>,
    age_stamp: &'static str,
    size: Option<f64>,
    mode: Option<u32>,
    exact_mode: bool,
}

enum Pattern {
    Wildcard(Wildcard),
    Regex(Arc<Regex>),
}

impl Pattern {
    fn parse_all(task: &Task<'_>, options: &Options, name: &str) -> Result<Vec<Self>> {
        let use_regex = options.flag("use_regex", false)?;
        let mut patterns = Vec::new();
        for text in options.list(name).iter().filter(|text| !text.is_empty()) {
            patterns.push(if use_regex {
                Self::Regex(Regex::new(text, Flags::default(), task.loader.limits())?)
            } else {
                Self::Wildcard(Wildcard::new(text))
            });
        }
        Ok(patterns)
    }

    fn any_matches(patterns: &[Self], name: &str) -> Result<bool> {
        for pattern in patterns {
            let matches = match pattern {
                Self::Wildcard(wildcard) => wildcard.matches(name),
                Self::Regex(regex) => regex.match_start(name)?.is_some(),
            };
            if matches {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

struct Found {
    path: Vec<u8>,
    status: Status,
    /// How many entries have been examined once its folder has.
    examined: usize,
}

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let filter = Filter::parse(task, options)?;
    let limit = match options.integer("limit")? {
        Some(limit) if limit <= 0 => return Err(options.wrong("limit", "above 0").into()),
        Some(limit) => usize::try_from(limit).unwrap_or(usize::MAX),
        None => usize::MAX,
    };
    let (depth, listed_depth) = if !options.flag("recurse", false)? {
        (1, Some(1))
    } else if let Some(depth @ 1..) = options.integer("depth")? {
        // Ansible counts one more level among the `examined`.
        (depth, Some(depth.saturating_add(1)))
    } else {
        (i64::MAX, None)
    };
    let reply = list(options, listed_depth)?.run(task)?;
    let now = reply.word("now").and_then(|now| now.parse().ok()).unwrap_or_default();

    let mut found = Vec::new();
    let mut examined = 0;
    let mut skipped = Map::new();
    for section in reply.sections("root") {
        let root = section.text("root").unwrap_or_default();
        if !section.has("tree") {
            skipped.insert(&root, format!("'{root}' is not a directory"));
        } else if section.has("closed") {
            for folder in section.all("closed").map(String::from_utf8_lossy) {
                skipped.insert(&*folder, format!("[Errno 13] Permission denied: '{folder}'"));
            }
        } else if section.has("incomplete") {
            skipped.insert(&root, String::from_utf8_lossy(&reply.stderr).trim());
        }
        let entries = in_walk_order(tree::entries(&section)?);
        for siblings in entries.chunk_by(|one, next| parent(&one.name) == parent(&next.name)) {
            examined += siblings.len();
            for status in siblings {
                let level = status.name.split(|byte| *byte == b'/').count();
                if level as i64 <= depth && filter.accepts(status, now)? {
                    let path = join(&root, &status.name);
                    found.push(Found { path, status: status.clone(), examined });
                }
            }
        }
    }
    if filter.kind == "file"
        && let Some(pattern) = options.filled("contains")
    {
        found = containing(task, options, &pattern, found)?;
    }
    found.truncate(limit);
    if let Some(last) = found.get(limit - 1) {
        examined = last.examined;
    }

    let message = if found.len() == limit {
        "Limit of matches reached"
    } else if skipped.is_empty() {
        "All paths examined"
    } else {
        "Not all paths examined, check warnings for details"
    };
    let mut result = map! {
        "changed": false,
        "files": describe(task, options, &found)?,
        "matched": found.len(),
        "examined": examined,
        "msg": message,
    };
    for (path, why) in skipped.iter() {
        warn(&mut result, format!("find skipped all or part of {}: {}", path.shown(), why.shown()));
    }
    result.insert("skipped_paths", skipped);
    Ok(result)
}

fn list(options: &Options, depth: Option<i64>) -> Result<Steps> {
    options.required("paths")?;
    let links = if options.flag("follow", false)? { Links::Enter } else { Links::Keep };
    let mut steps = Steps::new();
    if options.has("age") {
        steps.must("k_from now date +%s");
    }
    let opened = depth.map(|depth| format!("-maxdepth {}", depth - 1)).unwrap_or_default();
    for path in options.list("paths") {
        steps.add(format!("k_d={}; k_put root \"$k_d\"; k_operand \"$k_d\"", expanded(&path)));
        steps.add(format!(
            "[ ! -d \"$k_p\" ] || {} || k_closed \"$k_p\" {opened}",
            tree::list("\"$k_p\"", links, depth)
        ));
    }
    Ok(steps)
}

/// The order of Python's `os.walk`: a folder's files, then its folders, then what those hold.
fn in_walk_order(mut entries: Vec<Status>) -> Vec<Status> {
    let positions: HashMap<_, _> =
        entries.iter().enumerate().map(|(at, entry)| (entry.name.clone(), at)).collect();
    entries.sort_by_cached_key(|entry| {
        (positions.get(parent(&entry.name)).copied(), entry.is_folder())
    });
    entries
}

impl Filter {
    fn parse(task: &Task<'_>, options: &Options) -> Result<Self> {
        Ok(Self {
            patterns: Pattern::parse_all(task, options, "patterns")?,
            excludes: Pattern::parse_all(task, options, "excludes")?,
            kind: options.choice("file_type", &["file", "any", "directory", "link"])?,
            hidden: options.flag("hidden", false)?,
            age: amount(options, "age", AGE_UNITS)?,
            age_stamp: options.choice("age_stamp", &["mtime", "atime", "ctime"])?,
            size: amount(options, "size", SIZE_UNITS)?,
            mode: Mode::option(options, "mode")?.map(|mode| mode.applied(0, false, 0)),
            exact_mode: options.flag("exact_mode", true)?,
        })
    }

    fn accepts(&self, status: &Status, now: f64) -> Result<bool> {
        let path = String::from_utf8_lossy(&status.name);
        Ok(self.accepts_status(status, now) && self.accepts_name(base_name(&path))?)
    }

    fn accepts_name(&self, name: &str) -> Result<bool> {
        if name.starts_with('.') && !self.hidden {
            return Ok(false);
        }
        let is_wanted = self.patterns.is_empty() || Pattern::any_matches(&self.patterns, name)?;
        Ok(is_wanted && !Pattern::any_matches(&self.excludes, name)?)
    }

    fn accepts_status(&self, status: &Status, now: f64) -> bool {
        let stamp = match self.age_stamp {
            "atime" => status.accessed,
            "ctime" => status.changed,
            _ => status.modified,
        };
        let has_kind = match self.kind {
            "file" => status.is_regular(),
            "directory" => status.is_folder(),
            "link" => status.is_link(),
            _ => true,
        };
        let has_mode = match self.mode {
            Some(mode) if self.exact_mode => status.mode == mode,
            Some(mode) => status.mode & mode != 0,
            None => true,
        };
        let has_size = !status.is_regular() || is_within(status.size as f64, self.size);
        has_kind && has_mode && has_size && is_within(now - stamp.floor(), self.age)
    }
}

/// A negative bound is an upper one.
fn is_within(value: f64, bound: Option<f64>) -> bool {
    match bound {
        Some(bound) if bound < 0.0 => value <= -bound,
        Some(bound) => value >= bound,
        None => true,
    }
}

/// A whole number with an optional unit, such as `-2d`.
fn amount(options: &Options, name: &str, units: &[(char, f64)]) -> Result<Option<f64>> {
    let Some(text) = options.text(name).map(|text| text.to_lowercase()) else { return Ok(None) };
    let with_unit =
        units.iter().find_map(|(unit, factor)| Some((text.strip_suffix(*unit)?, *factor)));
    let (number, factor) = with_unit.unwrap_or((&text, 1.0));
    let Ok(number) = number.parse::<i64>() else {
        let letters: String = units.iter().map(|(unit, _)| unit).collect();
        let expected = format!("a whole number, perhaps with one of the units {letters}");
        return Err(options.wrong(name, &expected));
    };
    Ok(Some(number as f64 * factor))
}

/// The files whose content matches. They are read here, since the pattern is Python's.
fn containing(
    task: &Task<'_>,
    options: &Options,
    pattern: &str,
    files: Vec<Found>,
) -> Result<Vec<Found>> {
    let limits = task.loader.limits();
    if files.iter().any(|file| file.status.size > limits.get(Limit::ValueSize) as u64) {
        return Err(Error::unsupported(
            "kkvars's own find can't apply 'contains' to a file past the value-size limit",
        ));
    }
    let regex = Regex::new(pattern, Flags::default(), limits)?;
    let whole = options.flag("read_whole_file", false)?;
    let encoding = options.text_or("encoding", "utf-8");
    let matches = |content: &[u8]| -> Result<bool> {
        // What Ansible makes of such a file depends on its release, and on where the bytes are.
        let text = decode(content, &encoding, "strict").map_err(|_| {
            Error::unsupported(format!(
                "kkvars's own find can't apply 'contains' to a file that isn't {encoding}"
            ))
        })?;
        let text = text.replace("\r\n", "\n");
        if whole {
            return Ok(regex.search(&text)?.is_some());
        }
        for line in text.split_inclusive('\n') {
            if regex.match_start(line)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let mut kept = Vec::new();
    for batch in batches(files) {
        for (content, file) in read(task, &batch)?.into_iter().zip(batch) {
            if matches(&content)? {
                kept.push(file);
            }
        }
    }
    Ok(kept)
}

fn batches(files: Vec<Found>) -> Vec<Vec<Found>> {
    let mut batches = Vec::new();
    let mut batch = Vec::new();
    let mut size = 0;
    for file in files {
        size += file.status.size;
        batch.push(file);
        if size >= READ_BATCH {
            batches.push(std::mem::take(&mut batch));
            size = 0;
        }
    }
    if !batch.is_empty() {
        batches.push(batch);
    }
    batches
}

/// Each file's content, which is empty if it can't be read.
fn read(task: &Task<'_>, files: &[Found]) -> Result<Vec<Vec<u8>>> {
    let mark = format!("{:032x}", rand::random::<u128>());
    let mut steps = Steps::new();
    steps.add("k_rest");
    for file in files {
        steps.add(format!("cat {}; printf {mark}", operand(&file.path)));
    }
    let all = steps.run(task)?.rest.unwrap_or_default();
    let mut contents = Vec::new();
    let mut start = 0;
    for end in memmem::find_iter(&all, &mark) {
        contents.push(all[start..end].to_vec());
        start = end + mark.len();
    }
    Ok(contents)
}

fn describe(task: &Task<'_>, options: &Options, files: &[Found]) -> Result<Value> {
    let algorithm = options.choice("checksum_algorithm", ALGORITHMS)?;
    let mut steps = Steps::new();
    if options.flag("get_checksum", false)? {
        for file in files.iter().filter(|file| file.status.is_regular()) {
            steps.add(format!("k_from checksum k_sum {algorithm} {}", operand(&file.path)));
        }
    }
    let sums = if steps.is_empty() { Reply::default() } else { steps.run(task)? };
    let mut sums = sums.sections("checksum").into_iter();
    let mut described = Vec::new();
    for Found { path, status, .. } in files {
        let mut details = status.details(&String::from_utf8_lossy(path));
        details.insert("pw_name", status.user.clone().unwrap_or_default());
        details.insert("gr_name", status.group.clone().unwrap_or_default());
        if status.is_regular()
            && let Some(sum) = sums.next()
        {
            details.insert("checksum", sum.word("checksum"));
        }
        described.push(Value::from(details));
    }
    Ok(described.into())
}
