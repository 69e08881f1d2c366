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

/// What `parse` makes of a file. If that was encrypted, each scalar is a secret.
pub fn read(
    loader: &Loader,
    path: &Path,
    parse: impl FnOnce(&str, Source, &Limits) -> kkvars::Result<Value>,
) -> Result<Value> {
    let (text, secret, source) = if is_stdin(path) {
        let text = std::io::read_to_string(std::io::stdin()).context("stdin")?;
        let secret = vault::is_encrypted(text.as_bytes());
        let text = if secret { String::from_utf8(loader.keyring().decrypt(&text)?)? } else { text };
        (text, secret, Source::named("stdin"))
    } else {
        let contents = loader.read_text(path)?;
        (contents.data, contents.secret, loader.source(path))
    };
    match parse(&text, source, loader.limits()) {
        Ok(value) => Ok(if secret { value.with_secret_leaves() } else { value }),
        // Only the hint can quote the text.
        Err(error) if secret => Err(error.with_hint("this is in the decrypted text").into()),
        Err(error) => Err(error.into()),
    }
}

/// The documents of a YAML or JSON file that aren't empty.
pub fn documents(loader: &Loader, path: &Path) -> Result<Vec<Value>> {
    let all = read(loader, path, |text, source, limits| {
        let json = parse_json(text, source, limits).map(|document| vec![document]);
        json.or_else(|_| parse_yaml_documents(text, source, limits)).map(Value::from)
    })?;
    Ok(all.children().filter(|document| !document.is_null()).cloned().collect())
}
