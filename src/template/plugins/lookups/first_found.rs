//! The `first_found` lookup.

use std::path::Path;

use super::find;
use super::options::Options;
use crate::error::{Error, ErrorKind, Result};
use crate::python::{Args, expected, string};
use crate::template::Runtime;
use crate::value::{Kind, Value};

/// `with_first_found` also looks under `files`, `vars` or `templates`. It says which in a first
/// term with this key.
const SUBFOLDER_KEY: &str = "_subfolder";

pub(super) fn first_found(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    let (subfolder, terms) = match args.positional.split_first() {
        Some((first, rest)) if let Some(subfolder) = first.get(SUBFOLDER_KEY) => {
            (string(subfolder)?, rest)
        }
        // Only ansible-core 2.19 and 2.20 don't look under `files`.
        _ if runtime.older().is_some() || runtime.loader().follows_at_least(21) => {
            ("files", args.positional)
        }
        _ => ("", args.positional),
    };
    let mut search = Search { options: Options::of(args), candidates: Vec::new() };
    if terms.is_empty() {
        search.add_listed_files()?;
    }
    for term in terms {
        search.add(term)?;
    }
    for candidate in &search.candidates {
        runtime.charge(1)?;
        if let Some(path) = find(runtime, subfolder, candidate)? {
            return Ok(vec![runtime.loader().absolute(path).to_string_lossy().into()]);
        }
    }
    if search.options.flag("skip", false) {
        return Ok(Vec::new());
    }
    let message = format!("no file was found among: {}", search.candidates.join(", "));
    Err(Error::new(ErrorKind::Io, message).with_hint("pass skip=true if that is fine"))
}

struct Search {
    /// A map among the terms replaces these, for itself and for the terms after it.
    options: Options,
    candidates: Vec<String>,
}

impl Search {
    fn add(&mut self, term: &Value) -> Result<()> {
        match term.kind() {
            Kind::Str(names) => self.add_files(&[names.to_string()]),
            Kind::List(terms) => {
                for term in terms.iter() {
                    self.add(term)?;
                }
                Ok(())
            }
            Kind::Map(map) => {
                for name in ["files", "paths", "skip"] {
                    self.options.set(name, map.get(name));
                }
                self.add_listed_files()
            }
            _ => Err(expected("text, a list or a map", term)),
        }
    }

    fn add_listed_files(&mut self) -> Result<()> {
        self.add_files(&self.options.texts("files")?.unwrap_or_default())
    }

    fn add_files(&mut self, files: &[String]) -> Result<()> {
        let mut paths = self.options.texts("paths")?.unwrap_or_default();
        if paths.is_empty() {
            paths.push(String::new());
        }
        for folder in paths.iter().flat_map(|path| path.split([',', ':', ';'])) {
            for name in files.iter().flat_map(|file| file.split([',', ';'])) {
                self.candidates.push(Path::new(folder).join(name).display().to_string());
            }
        }
        Ok(())
    }
}
