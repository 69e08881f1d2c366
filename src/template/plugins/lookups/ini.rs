//! The `ini` lookup.

use indexmap::IndexMap;

use super::find_or_fail;
use super::options::{Options, push_found};
use crate::error::{Error, ErrorKind, Result};
use crate::format::ini::{self, Entry, Sections};
use crate::python::regex::{Flags, Regex};
use crate::python::{Args, decode, string};
use crate::template::Runtime;
use crate::value::{Value, python};

const OPTIONS: [&str; 9] = [
    "type",
    "file",
    "section",
    "re",
    "encoding",
    "default",
    "case_sensitive",
    "allow_no_value",
    "interpolation",
];
const PROPERTIES_SECTION: &str = "java_properties";

pub(super) fn ini(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let mut options = Options::of(args);
    // Ansible takes these three only as keywords, and ignores them inside a term.
    let interpolates = options.flag("interpolation", true);
    let dialect = ini::Options {
        keeps_case: options.get("case_sensitive").is_some_and(python::truthy),
        allows_bare_keys: options.flag("allow_no_value", options.flag("allow_none", false)),
        ..ini::Options::default()
    };
    let mut results = Vec::new();
    for term in args.positional {
        let key = read_term(string(term)?, &mut options)?;
        let (sections, name) = read_file(runtime, &options, dialect)?;
        let Some(entries) = sections.entries(&name) else {
            let file = options.text_or("file", "ansible.ini");
            return Err(Error::template(format!("{file} has no section [{name}]")));
        };
        let section = Section { runtime, entries, dialect, interpolates };
        if options.flag("re", false) {
            let pattern = Regex::new(&key, Flags::default(), runtime.limits())?;
            for (key, entry) in &section.entries {
                let value = section.value(entry)?;
                if pattern.match_start(key)?.is_some() {
                    results.push(value);
                }
            }
        } else {
            let value = match section.entries.get(dialect.key(&key).as_str()) {
                Some(entry) => section.value(entry)?,
                None => options.get("default").cloned().unwrap_or("".into()),
            };
            push_found(&mut results, value);
        }
    }
    Ok(results)
}

/// The key of a term such as `port section=db file=my app.ini`, in which keys and values may hold
/// spaces.
fn read_term(term: &str, options: &mut Options) -> Result<String> {
    let mut phrases: Vec<String> = Vec::new();
    for word in term.split_whitespace() {
        let starts_option = word.split_once('=').is_some_and(|(name, _)| OPTIONS.contains(&name));
        match phrases.last_mut() {
            Some(phrase) if !starts_option => phrase.extend([" ", word]),
            _ => phrases.push(word.to_owned()),
        }
    }
    let mut key = None;
    for phrase in &phrases {
        match phrase.split_once('=') {
            Some((name, value)) if OPTIONS.contains(&name) && !value.contains('=') => {
                options.set(name, value)
            }
            Some(_) => {
                return Err(Error::template(format!("'{phrase}' is not one of its options")));
            }
            None => key = Some(phrase.clone()),
        }
    }
    key.ok_or_else(|| Error::template("a term must start with the key to look up"))
}

/// The file, and the name of the section to look in.
fn read_file(
    runtime: &Runtime,
    options: &Options,
    dialect: ini::Options,
) -> Result<(Sections, String)> {
    let first_section = match options.text_or("type", "ini").as_str() {
        "ini" => None,
        "properties" => Some(PROPERTIES_SECTION),
        other => {
            return Err(Error::template(format!(
                "the type is 'ini' or 'properties', not '{other}'"
            )));
        }
    };
    let path = find_or_fail(runtime, "files", &options.text_or("file", "ansible.ini"))?;
    let contents = runtime.loader().read(&path)?;
    let source = runtime.loader().source(&path);
    if contents.secret {
        runtime.taint();
    }
    let text = decode(&contents.data, &options.text_or("encoding", "utf-8"), "strict")
        .map_err(|error| error.at(source.line(0)))?;
    runtime.charge(text.len() / 16)?;
    let sections = Sections::parse(&text, source, ini::Options { first_section, ..dialect })?;
    let name = match first_section {
        Some(name) => name.to_owned(),
        None => options.text_or("section", "global"),
    };
    Ok((sections, name))
}

struct Section<'a> {
    runtime: &'a Runtime<'a>,
    entries: IndexMap<&'a str, &'a Entry>,
    dialect: ini::Options<'a>,
    interpolates: bool,
}

impl Section<'_> {
    fn value(&self, entry: &Entry) -> Result<Value> {
        if entry.is_bare {
            return Ok(Value::NULL);
        }
        if !self.interpolates {
            return Ok(Value::from(&entry.text));
        }
        let account = |size| {
            self.runtime.charge(1)?;
            self.runtime.check_size(size)
        };
        match ini::interpolate(&entry.text, &self.entries, self.dialect, &account) {
            Ok(text) => Ok(text.into()),
            Err(error) if error.kind() == ErrorKind::Template => Err(error
                .at(entry.origin)
                .with_hint("pass interpolation=false to read the value as it is")),
            Err(error) => Err(error.at(entry.origin)),
        }
    }
}
