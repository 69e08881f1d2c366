//! Unquoted text that loses something by being read as a number or a boolean.

use foldhash::HashSet;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::format::{self, EventKind, ScalarStyle};
use crate::inspect::check::source_file::{Language, SourceFile};
use crate::inspect::check::{CheckedProject, Code, Findings};
use crate::layer::Dialect;
use crate::passwords::may_hold_password;
use crate::value::{Kind, Origin, Value, python};

// Words in a key that tell what its value is meant to be.
const VERSION_WORDS: &str = "version release tag ver";
const AMOUNT_WORDS: &str = "ratio price cost factor rate timeout threshold weight percent scale \
    interval seconds delay multiplier";
const PERMISSION_WORDS: &str = "mode mask umask perm perms permissions";
const PLACE_WORDS: &str =
    "country countries lang language languages locale region keymap layout province";

const QUOTE_IT: &str = "put it in quotes if it is text";

pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    let dialect = project.snapshot.inventory().dialect();
    let textual = textual_variables(project);
    let problems_of = |file: &SourceFile| match file.language {
        Language::Yaml => YamlScan::new(file, dialect, &textual).problems(),
        Language::Ini => ini_problems(file),
        Language::Json | Language::Toml => Vec::new(),
    };
    let found: Vec<_> = project.files.par_iter().map(problems_of).collect();
    for (file, problems) in project.files.iter().zip(found) {
        file.report(Code::LossyType, problems, findings);
    }
    Ok(())
}

/// The variables that some layer sets to text, other than a word for true or false.
fn textual_variables<'a>(project: &CheckedProject<'a>) -> HashSet<&'a str> {
    let mut names = HashSet::default();
    for used in project.layers {
        for (name, value) in used.layer.vars.iter() {
            if let (Some(name), Some(text)) = (name.as_str(), value.as_str())
                && !text.is_empty()
                && python::boolean(value).is_none()
            {
                names.insert(name);
            }
        }
    }
    names
}

fn ini_problems(file: &SourceFile) -> Vec<Error> {
    let lines: Vec<&str> = file.text.lines().collect();
    let mut problems = Vec::new();
    for (name, value) in file.layers.iter().flat_map(|used| used.layer.vars.iter()) {
        if let (Some(name), Kind::Float(number)) = (name.as_str(), value.kind())
            && let Some(line) = value.origin().line().and_then(|line| lines.get(line - 1))
            && let Some(word) = number_as_written(line, name, *number)
            && loses_zeros(word, name)
        {
            let problem = if file.is_encrypted || value.holds_secret() {
                misread_secret(value.origin())
            } else {
                misread(word, value, value.origin()).with_hint(format!(
                    "write {name}=\"'{word}'\" on a host's line, or {name}=\"{word}\" under :vars"
                ))
            };
            problems.push(problem.in_variable(name));
        }
    }
    problems
}

/// The word after `name=` in a line of an INI file, which was read as `number`.
fn number_as_written<'l>(line: &'l str, name: &str, number: f64) -> Option<&'l str> {
    for (at, _) in line.match_indices(name) {
        let Some(rest) = line[at + name.len()..].trim_start().strip_prefix('=') else { continue };
        let word = rest.split_whitespace().next()?.trim_matches(['"', '\'']);
        if word.parse() == Ok(number) {
            return Some(word);
        }
    }
    None
}

/// A list or a map whose end is still to come.
#[derive(Default)]
struct Container {
    is_map: bool,
    /// The key that a list is under, or a map's latest key.
    key: String,
    awaits_value: bool,
    /// Whether one of its items, or of a map's keys, is plain text.
    has_text: bool,
    /// Those that are a word such as `no`. They are mistakes only among text.
    boolean_words: Vec<Error>,
}

/// Goes through a file's events, since a value no longer knows how it was spelt.
struct YamlScan<'a> {
    file: &'a SourceFile<'a>,
    dialect: Dialect,
    textual: &'a HashSet<&'a str>,
    /// The container that the next event is in, and those around it.
    current: Container,
    around: Vec<Container>,
    problems: Vec<Error>,
}

impl<'a> YamlScan<'a> {
    fn new(file: &'a SourceFile, dialect: Dialect, textual: &'a HashSet<&str>) -> Self {
        let current = Container::default();
        Self { file, dialect, textual, current, around: Vec::new(), problems: Vec::new() }
    }

    fn problems(mut self) -> Vec<Error> {
        for event in format::yaml_events(&self.file.text, self.file.source) {
            let Ok(event) = event else { break };
            if matches!(event.kind, EventKind::SequenceEnd | EventKind::MappingEnd) {
                self.close();
                continue;
            }
            let is_key = self.current.is_map && !self.current.awaits_value;
            self.current.awaits_value = is_key;
            match event.kind {
                EventKind::SequenceStart { .. } => self.open(false),
                EventKind::MappingStart { .. } => self.open(true),
                EventKind::Scalar(word, style) => {
                    let is_plain = style == ScalarStyle::Plain && event.tag.is_none();
                    self.scalar(&word, is_plain, is_key, event.origin);
                }
                _ => {}
            }
        }
        self.problems
    }

    fn open(&mut self, is_map: bool) {
        let inner = Container { is_map, key: self.current.key.clone(), ..Container::default() };
        self.around.push(std::mem::replace(&mut self.current, inner));
    }

    fn close(&mut self) {
        let closed = std::mem::replace(&mut self.current, self.around.pop().unwrap_or_default());
        if closed.has_text {
            self.problems.extend(closed.boolean_words);
        }
    }

    fn scalar(&mut self, word: &str, is_plain: bool, is_key: bool, origin: Origin) {
        if is_key {
            self.current.key = word.to_owned();
        }
        // A list's items are usually of one type, and so are a map's keys.
        let has_peers = is_key || !self.current.is_map;
        if !is_plain || !format::is_typed_when_plain(word) {
            if has_peers && reads_as_text(word) {
                self.current.has_text = true;
            }
            return;
        }
        let Ok(value) = format::plain_scalar(word) else { return };
        // `true` and `false` mean what they say. The short words are yes, no, on and off.
        let is_boolean_word = value.as_bool().is_some() && word.len() <= 3;
        if is_boolean_word && has_peers {
            let problem = self.problem(word, &value, origin);
            self.current.boolean_words.push(problem);
        } else if (is_boolean_word && self.expects_text(word)) || self.is_misread(word, &value) {
            self.problems.push(self.problem(word, &value, origin));
        }
    }

    /// Whether the current key's value, a word such as `no`, is probably meant as text.
    fn expects_text(&self, word: &str) -> bool {
        let key = self.current.key.as_str();
        // Norway, Norwegian and Ontario.
        let is_place = matches!(word, "no" | "NO" | "ON") && ends_with_word(key, PLACE_WORDS);
        let is_variable = self.around.len() == 1;
        is_place || (is_variable && self.textual.contains(key))
    }

    fn is_misread(&self, word: &str, value: &Value) -> bool {
        let key = &self.current.key;
        let is_base_60 = word.contains(':') && self.dialect == Dialect::Ansible;
        match value.kind() {
            Kind::Float(_) => is_base_60 || loses_zeros(word, key),
            // Up to 07, only the zeros go.
            Kind::Int(number) => is_base_60 || (*number > 7 && is_octal_by_mistake(word, key)),
            _ => false,
        }
    }

    fn problem(&self, word: &str, value: &Value, origin: Origin) -> Error {
        // The keys decide, since the file may hold passwords of hosts that aren't being checked.
        let containers = self.around.iter().chain([&self.current]);
        let keys: Vec<&str> = containers.map(|container| container.key.as_str()).collect();
        if self.file.is_encrypted || may_hold_password(&keys.join(" ")) {
            misread_secret(origin)
        } else {
            misread(word, value, origin).with_hint(QUOTE_IT)
        }
    }
}

/// A template could give any type.
fn reads_as_text(word: &str) -> bool {
    let value = Value::template(word);
    !value.is_pending() && python::boolean(&value).is_none()
}

fn misread(word: &str, value: &Value, origin: Origin) -> Error {
    let read = match value.as_bool() {
        Some(flag) => format!("the boolean {flag}"),
        None => format!("the number {}", value.shown()),
    };
    Error::invalid(format!("{word} is read as {read}")).at(origin)
}

fn misread_secret(origin: Origin) -> Error {
    Error::invalid("this unquoted secret is not read as text").at(origin)
}

/// Whether digits with a zero before them are something other than a file's mode.
fn is_octal_by_mistake(word: &str, key: &str) -> bool {
    let is_padded = word.starts_with('0') && word.bytes().all(|byte| byte.is_ascii_digit());
    let looks_like_mode = matches!(word.as_bytes(), [b'0', b'4'..=b'7', _, _]);
    is_padded && !looks_like_mode && !has_word(key, PERMISSION_WORDS)
}

/// Whether a number such as 1.10 is probably a version, which is another one without its last zero.
fn loses_zeros(word: &str, key: &str) -> bool {
    let Some((whole, fraction)) = word.split_once('.') else { return false };
    let is_digits = fraction.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits || fraction.len() < 2 || !fraction.ends_with('0') {
        return false;
    }
    let is_amount =
        whole == "0" || fraction.bytes().all(|digit| digit == b'0') || has_word(key, AMOUNT_WORDS);
    !is_amount || has_word(key, VERSION_WORDS)
}

fn has_word(key: &str, words: &str) -> bool {
    words_of(key).iter().any(|word| is_among(word, words))
}

/// True of `country` and `country_code`, but not of `use_locale_files`.
fn ends_with_word(key: &str, words: &str) -> bool {
    words_of(key).last().is_some_and(|word| is_among(word, words))
}

fn words_of(key: &str) -> Vec<String> {
    let key = key.to_ascii_lowercase();
    let words = key.trim_end_matches("code").split(['_', '-', '.']);
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}
