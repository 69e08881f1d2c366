//! Files that are named on the command line, where `-` is stdin.

use std::path::Path;

use anyhow::{Context, Result};
use kkvars::format::{parse_json, parse_yaml_documents};
use kkvars::loader::Loader;
use kkvars::value::Source;
use kkvars::{Limits, Value, vault};

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// The text of a file or of stdin, decrypted if need be.
pub struct Input {
    text: String,
    source: Source,
    was_encrypted: bool,
}

impl Input {
    pub fn read(loader: &Loader, path: &Path) -> Result<Self> {
        if !is_stdin(path) {
            let contents = loader.read_text(path)?;
            let source = loader.source(path);
            return Ok(Self { text: contents.data, source, was_encrypted: contents.secret });
        }
        let mut text = std::io::read_to_string(std::io::stdin()).context("stdin")?;
        let was_encrypted = vault::is_encrypted(text.as_bytes());
        if was_encrypted {
            text = String::from_utf8(loader.keyring().decrypt(&text)?)?;
        }
        Ok(Self { text, source: Source::named("stdin"), was_encrypted })
    }

    /// What `parse` makes of it. If it was encrypted, each scalar is a secret.
    pub fn parse(
        &self,
        limits: &Limits,
        parse: impl FnOnce(&str, Source, &Limits) -> kkvars::Result<Value>,
    ) -> Result<Value> {
        match parse(&self.text, self.source, limits) {
            Ok(value) if self.was_encrypted => Ok(value.with_secret_leaves()),
            Ok(value) => Ok(value),
            // Only the hint can quote the text.
            Err(error) if self.was_encrypted => {
                Err(error.with_hint("this is in the decrypted text").into())
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// What `parse` makes of a file.
pub fn read(
    loader: &Loader,
    path: &Path,
    parse: impl FnOnce(&str, Source, &Limits) -> kkvars::Result<Value>,
) -> Result<Value> {
    Input::read(loader, path)?.parse(loader.limits(), parse)
}

/// The documents of a YAML or JSON file that aren't empty.
pub fn documents(loader: &Loader, path: &Path) -> Result<Vec<Value>> {
    let all = read(loader, path, |text, source, limits| match parse_json(text, source, limits) {
        Ok(document) => Ok(vec![document].into()),
        Err(_) => Ok(parse_yaml_documents(text, source, limits)?.into()),
    })?;
    Ok(all.children().filter(|document| !document.is_null()).cloned().collect())
}
