//! The `password` lookup, which keeps a generated password in a file.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use parking_lot::Mutex;
use rand::seq::IndexedRandom;
use tempfile::NamedTempFile;

use super::options::{Options, each_term};
use super::playbook_folder;
use crate::error::{Error, ErrorKind, Result};
use crate::format::parse_key_values;
use crate::template::Runtime;
use crate::template::plugins::Args;
use crate::template::plugins::ansible::crypt::{Scheme, random_salt};
use crate::template::plugins::ansible::random::Random;
use crate::template::python::strings;
use crate::value::Value;

const OPTIONS: [&str; 5] = ["length", "encrypt", "chars", "ident", "seed"];
/// The file name that asks for a password that isn't kept.
const NOWHERE: &str = "/dev/null";

pub(super) fn password(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    each_term(args, |term| {
        let mut options = Options::of(args);
        let name = read_term(term, &mut options)?;
        let record = if name == NOWHERE {
            if options.text_or("seed", "").is_empty() || options.get("encrypt").is_some() {
                runtime.mark_impure();
            }
            Record::generate(runtime, &options)?.completed(&options)?
        } else {
            kept_record(
                runtime,
                &playbook_folder(runtime).join(runtime.loader().expand_home(name.as_ref())),
                &options,
            )?
        };
        record.into_value(runtime, &options)
    })
}

/// The file's name, from a term such as `credentials/db length=15 chars=digits`.
fn read_term<'a>(term: &'a str, options: &mut Options) -> Result<&'a str> {
    let Some((name, rest)) = term.split_once(' ') else { return Ok(term) };
    let parsed = parse_key_values(rest)?;
    options.set_inline(&parsed.pairs, &OPTIONS)?;
    if let Some(sets) = parsed.pairs.get("chars").and_then(Value::as_written) {
        // Two commas stand for the comma itself.
        let comma = sets.contains(",,").then_some(",");
        options.set(
            "chars",
            Value::from_iter(
                comma.into_iter().chain(sets.split(',').filter(|set| !set.is_empty())),
            ),
        );
    }
    match rest.strip_prefix(&parsed.free_form) {
        _ if parsed.free_form.is_empty() => Ok(name),
        Some(after) => Ok(&term[..term.len() - after.len()]),
        None => Err(Error::template("the file's name must come before the options")),
    }
}

fn kept_record(runtime: &Runtime, path: &Path, options: &Options) -> Result<Record> {
    // Hosts are resolved in parallel, and must all get the one password that is kept.
    static WRITER: Mutex<()> = Mutex::new(());
    let _turn = WRITER.lock();
    let loader = runtime.loader();
    let path = &loader.absolute(path);
    loader.permit_read(path)?;
    let stored = path.exists().then(|| Record::parse(path, loader.read_raw(path)?)).transpose()?;
    let record = stored
        .clone()
        .map_or_else(|| Record::generate(runtime, options), Ok)?
        .completed(options)?;
    if stored.as_ref() == Some(&record) {
        return Ok(record);
    }
    if !loader.permissions().write || loader.permissions().untrusted {
        let (name, lack) = (
            loader.source(path).line(0),
            if stored.is_some() { "has no salt" } else { "does not exist" },
        );
        return Err(Error::new(ErrorKind::Refused, format!("the password file {name} {lack} yet"))
            .with_hint("a command that only reads writes no file; running the playbook does"));
    }
    match record.write(path, stored.is_some()) {
        // Another process was first.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            Record::parse(path, loader.read_raw(path)?)
        }
        outcome => outcome.map(|()| record).map_err(|error| Error::io(path, error)),
    }
}

/// What a password file holds: `PASSWORD[ salt=SALT][ ident=IDENT]`.
#[derive(Clone, PartialEq)]
struct Record {
    password: String,
    salt: Option<String>,
    ident: Option<String>,
}

impl Record {
    fn parse(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let text =
            String::from_utf8(bytes).map_err(|_| Error::io(path, "the file is not UTF-8 text"))?;
        let text = strings::strip(&text, None, false, true);
        let (password, rest) = text
            .rsplit_once(" salt=")
            .map_or((text, None), |(password, rest)| (password, Some(rest)));
        let (salt, ident) = rest.and_then(|rest| rest.rsplit_once(" ident=")).unzip();
        let owned = |part: Option<&str>| part.filter(|part| !part.is_empty()).map(str::to_owned);
        Ok(Self { password: password.to_owned(), salt: owned(salt.or(rest)), ident: owned(ident) })
    }

    fn generate(runtime: &Runtime, options: &Options) -> Result<Self> {
        let sets = options
            .texts("chars")?
            .unwrap_or_else(|| ["ascii_letters", "digits", ".,:-_"].map(Into::into).into());
        let alphabet: Vec<char> =
            sets.iter().flat_map(|set| characters(set)).filter(|c| !"\"'".contains(*c)).collect();
        let length = usize::try_from(options.integer("length")?.unwrap_or(20)).unwrap_or(0);
        runtime.charge(length)?;
        if alphabet.is_empty() {
            return Err(Error::template("'chars' leaves no character to choose from"));
        }
        let password = match options.text("seed").filter(|seed| !seed.is_empty()) {
            Some(seed) => {
                let mut predictable = Random::new(runtime, Some(&seed.into()))?;
                (0..length).filter_map(|_| predictable.choose(&alphabet)).collect()
            }
            None => (0..length).filter_map(|_| alphabet.choose(&mut rand::rng())).collect(),
        };
        Ok(Self { password, salt: None, ident: None })
    }

    /// With the salt and the ident that the `encrypt` option needs.
    fn completed(mut self, options: &Options) -> Result<Self> {
        let ident = options.text("ident");
        if let Some((stored, asked)) =
            self.ident.as_ref().zip(ident.as_ref()).filter(|(stored, asked)| stored != asked)
        {
            return Err(Error::template(format!("the file has the ident {stored}, not {asked}")));
        }
        if let Some(scheme) = scheme(options)?.filter(|_| self.salt.is_none()) {
            let mut salt = random_salt(scheme.longest_salt());
            if scheme == Scheme::Bcrypt {
                // Only two bits of the last character count, and the others must be zero.
                salt.pop();
                salt.push('.');
                self.ident = ident.or_else(|| Some("2b".to_owned()));
            }
            self.salt = Some(salt);
        }
        Ok(self)
    }

    /// The file appears whole, and only its owner can read it.
    fn write(&self, path: &Path, replaces: bool) -> io::Result<()> {
        let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        let field = |name, text: &Option<String>| {
            text.as_ref().map(|text| format!(" {name}={text}")).unwrap_or_default()
        };
        writeln!(
            file,
            "{}{}{}",
            self.password,
            field("salt", &self.salt),
            field("ident", &self.ident)
        )?;
        file.as_file().sync_all()?;
        if replaces { file.persist(path) } else { file.persist_noclobber(path) }?;
        Ok(())
    }

    fn into_value(self, runtime: &Runtime, options: &Options) -> Result<Value> {
        let Some((scheme, salt)) = scheme(options)?.zip(self.salt) else {
            return Ok(self.password.into());
        };
        let ident = self.ident.or_else(|| options.text("ident"));
        Ok(scheme.hash(runtime, self.password.as_bytes(), &salt, None, ident.as_deref())?.into())
    }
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
