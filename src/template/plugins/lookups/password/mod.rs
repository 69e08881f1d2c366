//! The `password` lookup, which keeps a generated password in a file.

mod record;

use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rand::seq::IndexedRandom;

use super::from_playbook;
use super::options::{Options, each_term};
use crate::error::{Error, ErrorKind, Result};
use crate::format::parse_key_values;
use crate::python::Args;
use crate::template::Runtime;
use crate::template::plugins::ansible::crypt::{Scheme, random_salt};
use crate::template::plugins::ansible::random::Random;
use crate::value::Value;
use record::Record;

const OPTIONS: [&str; 5] = ["length", "encrypt", "chars", "ident", "seed"];
/// The file name that asks for a password that isn't kept.
const NOWHERE: &str = "/dev/null";

pub(super) fn password(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    each_term(args, |term| {
        let mut options = Options::of(args);
        let path = file_path(runtime, read_term(term, &mut options)?)?;
        let record = if path == Path::new(NOWHERE) {
            unkept_record(runtime, &options)?
        } else {
            kept_record(runtime, &path, &options)?
        };
        Ok(Value::from(password_or_hash(runtime, record, &options)?).secret_if(true))
    })
}

/// The file's name, from a term such as `credentials/db length=15 chars=digits`.
fn read_term<'a>(term: &'a str, options: &mut Options) -> Result<&'a str> {
    let Some((name, rest)) = term.split_once(' ') else { return Ok(term) };
    let parsed = parse_key_values(rest)?;
    options.set_inline(&parsed.pairs, &OPTIONS)?;
    if let Some(written) = parsed.pairs.get("chars").and_then(Value::as_written) {
        let mut sets = Vec::from_iter(written.split(',').filter(|set| !set.is_empty()));
        // Two commas stand for the comma itself.
        if written.contains(",,") {
            sets.insert(0, ",");
        }
        options.set("chars", Value::from_iter(sets));
    }
    if parsed.free_form.is_empty() {
        return Ok(name);
    }
    // The name has spaces in it.
    match rest.strip_prefix(&parsed.free_form) {
        Some(after) => Ok(&term[..term.len() - after.len()]),
        None => Err(Error::template("the file's name must come before the options")),
    }
}

/// As in Ansible, a variable can't make a name absolute: `$HOME/db` is in the playbook's folder.
fn file_path(runtime: &Runtime, name: &str) -> Result<PathBuf> {
    let mut expanded = runtime.loader().expand_vars(name)?;
    if !name.starts_with(['/', '~']) {
        expanded.insert_str(0, "./");
    }
    Ok(runtime.loader().absolute(from_playbook(runtime, &expanded)))
}

fn unkept_record(runtime: &Runtime, options: &Options) -> Result<Record> {
    if options.text_or("seed", "").is_empty() || options.get("encrypt").is_some() {
        runtime.mark_random();
    }
    with_salt(generate(runtime, options)?, options)
}

fn kept_record(runtime: &Runtime, path: &Path, options: &Options) -> Result<Record> {
    // Hosts are resolved in parallel, and must all get the one password that is kept.
    static WRITER: Mutex<()> = Mutex::new(());
    let _guard = WRITER.lock();
    let loader = runtime.loader();
    let exists = loader.metadata(path)?.is_some();
    let found = if exists { Record::read(path, loader)? } else { generate(runtime, options)? };
    let record = with_salt(found.clone(), options)?;
    if exists && record == found {
        return Ok(record);
    }
    if !loader.permissions().write || loader.permissions().untrusted {
        let name = loader.source(path).line(0);
        let lack = if exists { "has no salt" } else { "does not exist" };
        return Err(Error::new(ErrorKind::Refused, format!("the password file {name} {lack} yet"))
            .with_hint("a command that only reads writes no file; running the playbook does"));
    }
    match record.write(&loader.on_disk(loader.real_path(path)?), exists) {
        Ok(()) => Ok(record),
        // Another process was first.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Record::read(path, loader),
        Err(error) => Err(Error::io(path, error)),
    }
}

fn generate(runtime: &Runtime, options: &Options) -> Result<Record> {
    let usual = || ["ascii_letters", "digits", ".,:-_"].map(Into::into).into();
    let sets = options.texts("chars")?.unwrap_or_else(usual);
    let mut alphabet: Vec<char> = sets.iter().flat_map(|set| characters(set)).collect();
    alphabet.retain(|c| !matches!(c, '"' | '\''));
    let length = usize::try_from(options.integer("length")?.unwrap_or(20)).unwrap_or(0);
    runtime.charge(length)?;
    if alphabet.is_empty() {
        return Err(Error::template("'chars' leaves no character to choose from"));
    }
    let password = match options.text("seed") {
        Some(seed) if !seed.is_empty() => {
            let mut predictable = Random::new(runtime, Some(&seed.into()))?;
            (0..length).filter_map(|_| predictable.choose(&alphabet)).collect()
        }
        _ => (0..length).filter_map(|_| alphabet.choose(&mut rand::rng())).collect(),
    };
    Ok(Record { password, salt: None, ident: None })
}

/// With the salt and the ident that the `encrypt` option needs.
fn with_salt(mut record: Record, options: &Options) -> Result<Record> {
    let ident = options.text("ident");
    if let (Some(stored), Some(asked)) = (&record.ident, &ident)
        && stored != asked
    {
        return Err(Error::template(format!("the file has the ident {stored}, not {asked}")));
    }
    if let Some(scheme) = scheme(options)?
        && record.salt.is_none()
    {
        let mut salt = random_salt(scheme.longest_salt());
        if scheme == Scheme::Bcrypt {
            // Only two bits of the last character count, and the others must be zero.
            salt.pop();
            salt.push('.');
            record.ident = Some(ident.unwrap_or_else(|| "2b".to_owned()));
        }
        record.salt = Some(salt);
    }
    Ok(record)
}

fn password_or_hash(runtime: &Runtime, record: Record, options: &Options) -> Result<String> {
    let Record { password, salt, ident } = record;
    let (Some(scheme), Some(salt)) = (scheme(options)?, salt) else { return Ok(password) };
    let ident = ident.or_else(|| options.text("ident"));
    scheme.hash(runtime, password.as_bytes(), &salt, None, ident.as_deref())
}

fn scheme(options: &Options) -> Result<Option<Scheme>> {
    match options.text_or("encrypt", "").as_str() {
        "" => Ok(None),
        name if name.ends_with("crypt") => Scheme::named(name).map(Some),
        _ => Err(Error::template("'encrypt' is md5_crypt, sha256_crypt, sha512_crypt or bcrypt")),
    }
}

/// A constant of Python's `string` module, or else the characters of `set` itself.
fn characters(set: &str) -> Vec<char> {
    let joined = |sets: &[&str]| sets.iter().flat_map(|set| characters(set)).collect();
    match set {
        "ascii_lowercase" => ('a'..='z').collect(),
        "ascii_uppercase" => ('A'..='Z').collect(),
        "ascii_letters" => joined(&["ascii_lowercase", "ascii_uppercase"]),
        "digits" => ('0'..='9').collect(),
        "hexdigits" => joined(&["digits", "abcdefABCDEF"]),
        "octdigits" => ('0'..='7').collect(),
        "punctuation" => ('!'..='~').filter(char::is_ascii_punctuation).collect(),
        "whitespace" => joined(&[" \t\n\r\x0b\x0c"]),
        "printable" => joined(&["digits", "ascii_letters", "punctuation", "whitespace"]),
        _ => set.chars().collect(),
    }
}
