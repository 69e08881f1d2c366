//! Mistakes that only a file's text shows: repeated keys, and text that loses something by being typed.

use foldhash::HashSet;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::{Code, Findings, Used};
use crate::error::Error;
use crate::format::{self, EventKind, ScalarStyle};
use crate::layer::Dialect;
use crate::store::Snapshot;
use crate::value::{Kind, Origin, Source, Value, python};

const VERSION_WORDS: [&str; 4] = ["version", "release", "tag", "ver"];
const AMOUNT_WORDS: [&str; 14] = [
    "ratio",
    "price",
    "cost",
    "factor",
    "rate",
    "timeout",
    "threshold",
    "weight",
    "percent",
    "scale",
    "interval",
    "seconds",
    "delay",
    "multiplier",
];
const PERMISSION_WORDS: [&str; 6] = ["mode", "mask", "umask", "perm", "perms", "permissions"];
const PLACE_WORDS: [&str; 10] = [
    "country",
    "countries",
    "lang",
    "language",
    "languages",
    "locale",
    "region",
    "keymap",
    "layout",
    "province",
];

/// One file, and the layers that come from it.
struct File<'u> {
    source: Source,
    layers: Vec<&'u Used>,
    dialect: Dialect,
    /// The variables that some layer sets to text.
    textual: &'u HashSet<&'u str>,
}

pub(super) fn mistakes(snapshot: &Snapshot, used: &[Used], findings: &mut Findings) {
    let inventory = snapshot.inventory();
    let mut files: IndexMap<Source, Vec<&Used>> =
        inventory.files().iter().map(|file| (Source::named(file), Vec::new())).collect();
    let mut textual = HashSet::default();
    for used in used {
        let mut source = None;
        for (key, value) in used.layer.vars.iter() {
            // Extra variables come from several files.
            if source.replace(key.origin().source()) != Some(key.origin().source()) {
                files.entry(key.origin().source()).or_default().push(used);
            }
            let is_word = value
                .as_str()
                .is_some_and(|text| !text.is_empty() && python::boolean(value).is_none());
            textual.extend(key.as_str().filter(|_| is_word));
        }
    }
    let files: Vec<File> = files
        .into_iter()
        .map(|(source, layers)| File {
            source,
            layers,
            dialect: inventory.dialect(),
            textual: &textual,
        })
        .collect();
    let found: Vec<_> =
        files.par_iter().map(|file| file.mistakes(snapshot).unwrap_or_default()).collect();
    for (file, mistakes) in files.iter().zip(found) {
        let variables = std::cell::LazyCell::new(|| file.variables());
        for (code, problem) in mistakes {
            let owner = variable_of(&problem, &variables);
            let problem = owner
                .into_iter()
                .fold(problem, |problem, (name, ..)| problem.in_variable(name.to_string()));
            findings.add(
                code,
                problem,
                owner.into_iter().flat_map(|(.., used)| used.hosts.iter().copied()),
            );
        }
    }
}

/// A variable's name and value, and the layer that holds it.
type Variable<'u> = (&'u Value, &'u Value, &'u Used);

/// The variable that a problem's line belongs to, among `variables` in the order of their lines.
fn variable_of<'v, 'u>(problem: &Error, variables: &'v [Variable<'u>]) -> Option<&'v Variable<'u>> {
    let before =
        &variables[..variables.partition_point(|(key, ..)| key.origin() <= problem.origin())];
    let last @ (last_key, ..) = before.last()?;
    let mut on_that_line =
        before.iter().rev().take_while(|(key, ..)| key.origin() == last_key.origin());
    let found @ (key, value, _) =
        on_that_line.find(|(key, ..)| key.as_str() == problem.variable()).unwrap_or(last);
    (problem.origin() <= last_line(value).max(key.origin())).then_some(found)
}

/// A list or a map whose end is still to come.
#[derive(Default)]
struct Container {
    is_map: bool,
    /// The key that it is under, or for a map whose value is next, that value's key.
    key: String,
    awaits_value: bool,
    /// Whether one of its items, or of a map's keys, is plain text.
    has_text: bool,
    /// Those that are a word such as `no`, which is read as a boolean.
    boolean_words: Vec<Error>,
}

impl File<'_> {
    /// `None` if the source is not a file.
    fn mistakes(&self, snapshot: &Snapshot) -> Option<Vec<(Code, Error)>> {
        let (loader, path) =
            (snapshot.loader(), self.source.name().filter(|path| path.is_absolute())?);
        let contents = loader.read_text(&path).ok()?;
        let (mut duplicates, mut lossy) = (Vec::new(), Vec::new());
        let is_source = snapshot.inventory().files().iter().any(|file| **file == *path);
        let extension = path.extension().and_then(|extension| extension.to_str());
        let may_be_yaml = !matches!(extension, Some("ini" | "toml"));
        if !is_source
            || (may_be_yaml && loader.load(&path).is_ok_and(|document| document.as_map().is_some()))
        {
            duplicates = format::duplicate_keys(&contents.data, self.source, loader.limits())
                .unwrap_or_default();
            if extension != Some("json") {
                lossy = self.lossy_yaml(&contents.data);
            }
        } else if extension != Some("toml") {
            lossy = self.lossy_ini(&contents.data);
        }
        let duplicate = |found: format::DuplicateKey| {
            let message = format!(
                "'{}' is already set at {}, and that value is lost",
                found.key, found.earlier
            );
            (Code::DuplicateKey, Error::invalid(message).at(found.key.origin()))
        };
        let unquoted = |problem: Error| match contents.secret {
            true => (Code::LossyType, problem.reworded("this unquoted secret is not read as text")),
            false => (Code::LossyType, problem),
        };
        Some(duplicates.into_iter().map(duplicate).chain(lossy.into_iter().map(unquoted)).collect())
    }

    fn variables(&self) -> Vec<Variable<'_>> {
        let all = self
            .layers
            .iter()
            .flat_map(|used| used.layer.vars.iter().map(move |(key, value)| (key, value, *used)));
        let mut variables: Vec<_> =
            all.filter(|(key, ..)| key.origin().source() == self.source).collect();
        variables.sort_by_key(|(key, ..)| key.origin());
        variables
    }

    fn lossy_ini(&self, text: &str) -> Vec<Error> {
        let lines = std::cell::LazyCell::new(|| text.lines().collect::<Vec<_>>());
        let entries = self.layers.iter().flat_map(|used| used.layer.vars.iter());
        let lossy = |(key, value): (&Value, &Value)| {
            let Kind::Float(_) = value.kind() else { return None };
            let (name, line) = (key.as_str()?, lines.get(value.origin().line()? - 1)?);
            let after_name =
                line.match_indices(name).map(|(at, _)| line[at + name.len()..].trim_start());
            let mut words =
                after_name.filter_map(|rest| rest.strip_prefix('=')?.split_whitespace().next());
            let word = words.find_map(|word| {
                Some(word.trim_matches(['"', '\'']))
                    .filter(|word| word.parse().ok() == python::float(value))
            })?;
            let hint = format!(
                "write {name}=\"'{word}'\" on a host's line, or {name}=\"{word}\" under :vars"
            );
            loses_zeros(word, name)
                .then(|| misread(word, value, value.origin()).in_variable(name).with_hint(hint))
        };
        entries.filter_map(lossy).collect()
    }

    fn lossy_yaml(&self, text: &str) -> Vec<Error> {
        let (mut found, mut open) = (Vec::new(), vec![Container::default()]);
        for event in format::yaml_events(text, self.source).map_while(Result::ok) {
            let is_top = open.len() == 2;
            let Some(parent) = open.last_mut() else { break };
            let is_key = parent.is_map && !parent.awaits_value;
            match event.kind {
                EventKind::SequenceEnd | EventKind::MappingEnd => {
                    found.extend(
                        open.pop()
                            .filter(|closed| closed.has_text)
                            .into_iter()
                            .flat_map(|closed| closed.boolean_words),
                    );
                    continue;
                }
                _ => parent.awaits_value = is_key,
            }
            match event.kind {
                EventKind::SequenceStart { .. } | EventKind::MappingStart { .. } => {
                    let (is_map, key) =
                        (matches!(event.kind, EventKind::MappingStart { .. }), parent.key.clone());
                    open.push(Container { is_map, key, ..Container::default() });
                }
                EventKind::Scalar(word, style) => {
                    let is_plain = style == ScalarStyle::Plain && event.tag.is_none();
                    let typed = (is_plain && format::is_typed_when_plain(&word))
                        .then(|| format::plain_scalar(&word).ok())
                        .flatten();
                    let is_member = is_key || !parent.is_map;
                    if is_key {
                        parent.key = word.to_string();
                    }
                    let Some(value) = typed else {
                        parent.has_text |= is_member
                            && !word.contains("{{")
                            && python::boolean(&word.as_ref().into()).is_none();
                        continue;
                    };
                    let problem = || {
                        misread(&word, &value, event.origin)
                            .with_hint("put it in quotes if it is text")
                    };
                    let is_boolean_word = value.as_bool().is_some() && word.len() <= 3;
                    if is_boolean_word && is_member {
                        parent.boolean_words.push(problem());
                    } else if is_boolean_word {
                        let is_a_place = has_word(&parent.key, &PLACE_WORDS, true)
                            && matches!(&*word, "no" | "NO" | "ON");
                        found.extend(
                            (is_a_place || (is_top && self.textual.contains(parent.key.as_str())))
                                .then(problem),
                        );
                    } else if self.is_misread_number(&word, &value, &parent.key) {
                        found.push(problem());
                    }
                }
                _ => {}
            }
        }
        found
    }

    fn is_misread_number(&self, word: &str, value: &Value, key: &str) -> bool {
        let is_base_60 = word.contains(':') && self.dialect == Dialect::Ansible;
        let is_padded = word.len() > 1
            && word.starts_with('0')
            && word.bytes().all(|byte| byte.is_ascii_digit());
        let is_permission = has_word(key, &PERMISSION_WORDS, false)
            || matches!(word.as_bytes(), [b'0', b'4'..=b'7', _, _]);
        match value.kind() {
            Kind::Float(_) => is_base_60 || loses_zeros(word, key),
            // Up to 07, only the zeros go.
            Kind::Int(number) => is_base_60 || (is_padded && *number > 7 && !is_permission),
            _ => false,
        }
    }
}

fn last_line(value: &Value) -> Origin {
    value.children().map(last_line).fold(value.origin(), Origin::max)
}

fn misread(word: &str, value: &Value, origin: Origin) -> Error {
    let read = value
        .as_bool()
        .map_or_else(|| format!("the number {value}"), |flag| format!("the boolean {flag}"));
    Error::invalid(format!("{word} is read as {read}")).at(origin)
}

/// Whether a number such as 1.10 is probably a version, which is another one without its last zero.
fn loses_zeros(word: &str, key: &str) -> bool {
    let Some((whole, fraction)) = word.split_once('.') else { return false };
    let is_likely = whole != "0"
        && fraction.bytes().any(|digit| digit != b'0')
        && !has_word(key, &AMOUNT_WORDS, false);
    fraction.len() > 1
        && fraction.ends_with('0')
        && fraction.bytes().all(|digit| digit.is_ascii_digit())
        && (is_likely || has_word(key, &VERSION_WORDS, false))
}

/// With `at_end`, the word must end the key or come just before `code`, as in `country_code` but not `use_locale_files`.
fn has_word(key: &str, words: &[&str], at_end: bool) -> bool {
    let key = key.to_ascii_lowercase();
    let parts =
        key.trim_end_matches("code").rsplit(['_', '-', '.']).filter(|part| !part.is_empty());
    parts.take(if at_end { 1 } else { usize::MAX }).any(|part| words.contains(&part))
}
