//! `find`: lists the files below some folders that pass a set of tests.

use std::collections::HashMap;
use std::sync::Arc;

use super::stat::ALGORITHMS;
use super::support::mode::Mode;
use super::support::options::{Options, Spec};
use super::support::shell::{Reply, Steps};
use super::support::status::Status;
use super::support::tree::{self, Links};
use super::support::words::{Wildcard, expanded, join, operand, parent};
use super::support::{Outcome, map, warn};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::python::regex::{Flags, Regex};
use crate::remote::Task;
use crate::template::python::decode;
use crate::value::{Map, Value};

pub const OPTIONS: Spec = &[
    "paths|name|path patterns|pattern excludes|exclude use_regex contains read_whole_file encoding file_type hidden",
    "age age_stamp size mode exact_mode recurse depth follow limit get_checksum checksum_algorithm|checksum|checksum_algo",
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
    fn matches(&self, name: &str) -> Result<bool> {
        match self {
            Self::Wildcard(wildcard) => Ok(wildcard.matches(name)),
            Self::Regex(regex) => Ok(regex.match_start(name)?.is_some()),
        }
    }
}

struct Found {
    path: Vec<u8>,
    status: Status,
}

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let filter = Filter::parse(task, options)?;
    let limit = options
        .integer("limit")?
        .map(|limit| usize::try_from(limit).ok().filter(|limit| *limit > 0));
    let limit =
        limit.map(|limit| limit.ok_or_else(|| options.wrong("limit", "above 0"))).transpose()?;
    let recurse = options.flag("recurse", false)?;
    let depth =
        if recurse { options.integer("depth")?.filter(|depth| *depth > 0) } else { Some(1) };
    let reply =
        list(options, depth.map(|depth| depth.saturating_add(recurse.into())))?.run(task)?;
    let now = reply.word("now").and_then(|now| now.parse().ok()).unwrap_or_default();

    let (mut found, mut examined, mut skipped) = (Vec::new(), 0, Map::new());
    for section in reply.sections("root") {
        let root = section.text("root").unwrap_or_default();
        if !section.has("tree") {
            skipped.insert(&root, format!("'{root}' is not a directory"));
        } else if section.has("incomplete") {
            skipped.insert(&root, String::from_utf8_lossy(&reply.stderr).trim());
        }
        let entries = in_walk_order(tree::entries(&section)?);
        examined += entries.len();
        for status in entries {
            let level = status.name.split(|byte| *byte == b'/').count();
            if depth.is_none_or(|depth| level as i64 <= depth) && filter.accepts(&status, now)? {
                found.push(Found { path: join(&root, &status.name), status });
            }
        }
    }
    if let Some(pattern) = options.filled("contains").filter(|_| filter.kind == "file") {
        found = containing(task, options, &pattern, found)?;
    }
    found.truncate(limit.unwrap_or(usize::MAX));

    let message = match limit {
        Some(limit) if found.len() == limit => "Limit of matches reached",
        _ if skipped.is_empty() => "All paths examined",
        _ => "Not all paths examined, check warnings for details",
    };
    let files = describe(task, options, &found)?;
    let mut result = map! {"changed": false, "files": files, "matched": found.len(), "examined": examined, "msg": message};
    skipped.iter().for_each(|(path, why)| {
        warn(&mut result, format!("find skipped all or part of {path}: {why}"))
    });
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
    for path in options.list("paths") {
        steps.add(format!("k_d={}; k_put root \"$k_d\"; k_operand \"$k_d\"", expanded(&path)));
        steps.add(format!(
            "[ ! -d \"$k_p\" ] || {} || k_put incomplete ''",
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
        let use_regex = options.flag("use_regex", false)?;
        let patterns = |name| -> Result<Vec<_>> {
            let compile = |pattern: String| match use_regex {
                true => {
                    Regex::new(&pattern, Flags::default(), task.loader.limits()).map(Pattern::Regex)
                }
                false => Ok(Pattern::Wildcard(Wildcard::new(&pattern))),
            };
            options
                .list(name)
                .into_iter()
                .filter(|pattern| !pattern.is_empty())
                .map(compile)
                .collect()
        };
        Ok(Self {
            patterns: patterns("patterns")?,
            excludes: patterns("excludes")?,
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
        let name = String::from_utf8_lossy(
            status.name.rsplit(|byte| *byte == b'/').next().unwrap_or_default(),
        );
        let any = |patterns: &[Pattern]| -> Result<bool> {
            patterns.iter().try_fold(false, |found, pattern| Ok(found || pattern.matches(&name)?))
        };
        // A negative bound is an upper one.
        let within = |bound: Option<f64>, value| {
            bound.is_none_or(|bound| if bound < 0.0 { value <= -bound } else { value >= bound })
        };
        let stamp = match self.age_stamp {
            "atime" => status.accessed,
            "ctime" => status.changed,
            _ => status.modified,
        };
        let kind = match self.kind {
            "file" => status.is_regular(),
            "directory" => status.is_folder(),
            "link" => status.is_link(),
            _ => true,
        };
        Ok(kind
            && (self.hidden || !name.starts_with('.'))
            && within(self.age, now - stamp.floor())
            && (!status.is_regular() || within(self.size, status.size as f64))
            && self.mode.is_none_or(|mode| {
                if self.exact_mode { status.mode == mode } else { status.mode & mode != 0 }
            })
            && (self.patterns.is_empty() || any(&self.patterns)?)
            && !any(&self.excludes)?)
    }
}

/// A whole number with an optional unit, such as `-2d`.
fn amount(options: &Options, name: &str, units: &[(char, f64)]) -> Result<Option<f64>> {
    let Some(text) = options.text(name).map(|text| text.to_lowercase()) else { return Ok(None) };
    let with_unit =
        units.iter().find_map(|(unit, factor)| Some((text.strip_suffix(*unit)?, *factor)));
    let (number, factor) = with_unit.unwrap_or((&text, 1.0));
    let letters: String = units.iter().map(|(unit, _)| unit).collect();
    let wrong = |_| {
        options.wrong(name, &format!("a whole number, perhaps with one of the units {letters}"))
    };
    Ok(Some(number.parse::<i64>().map_err(wrong)? as f64 * factor))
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
    let (whole, encoding) =
        (options.flag("read_whole_file", false)?, options.text_or("encoding", "utf-8"));
    let matches = |content: &[u8]| -> Result<bool> {
        let text = decode(content, &encoding, "replace")?.replace("\r\n", "\n");
        if whole {
            return Ok(regex.search(&text)?.is_some());
        }
        text.split_inclusive('\n')
            .try_fold(false, |found, line| Ok(found || regex.match_start(line)?.is_some()))
    };
    let (mut kept, mut files) = (Vec::new(), files.into_iter().peekable());
    while files.peek().is_some() {
        let (mut batch, mut size) = (Vec::new(), 0);
        while let Some(file) = files.next_if(|_| size < READ_BATCH) {
            size += file.status.size;
            batch.push(file);
        }
        for (content, file) in read(task, &batch)?.into_iter().zip(batch) {
            kept.extend(matches(&content)?.then_some(file));
        }
    }
    Ok(kept)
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
    let separator =
        regex::bytes::Regex::new(&mark).map_err(|error| Error::invalid(error.to_string()))?;
    Ok(separator.split(&all).map(<[u8]>::to_vec).collect())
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
    let describe = |Found { path, status }: &Found| {
        let mut details = status.details(&String::from_utf8_lossy(path));
        let name = |name: &Option<String>| name.clone().unwrap_or_default();
        details.extend([("pw_name", name(&status.user)), ("gr_name", name(&status.group))]);
        if status.is_regular() {
            details.extend(sums.next().map(|sum| ("checksum", sum.word("checksum"))));
        }
        details
    };
    Ok(files.iter().map(describe).collect())
}
