//! `kkvars combine`.

pub mod input;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use kkvars::format::{Scalars, Spellings};
use kkvars::loader::Loader;
use kkvars::merge::{self, Rules};
use kkvars::value::Kind;
use kkvars::{Map, Value};

use super::output::{self, Format};
use super::sources::{SourceArgs, current_folder};
use input::Input;

/// Merge YAML or JSON documents by the merge rules
#[derive(clap::Args)]
pub struct Args {
    /// The documents, or - for stdin. Later ones override earlier ones
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Merge three ways: this was applied last, and the two files are LIVE and NEW
    #[arg(long, value_name = "OLD")]
    recorded: Option<PathBuf>,
    /// How to print
    #[arg(short, long, value_enum, default_value = "yaml", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let paths: Vec<&Path> = args.recorded.iter().chain(&args.files).map(PathBuf::as_path).collect();
    if paths.iter().filter(|path| input::is_stdin(path)).count() > 1 {
        clap::Error::raw(ErrorKind::ArgumentConflict, "stdin can be read only once\n").exit();
    }
    if args.recorded.is_some() && args.files.len() != 2 {
        let message = "--recorded OLD needs two more files: LIVE NEW\n";
        clap::Error::raw(ErrorKind::WrongNumberOfValues, message).exit();
    }

    let loader = args.sources.loader_at(&current_folder()?)?;
    let rules = match args.sources.sources().rules {
        Some(file) => Rules::parse(&loader.load(file)?)?,
        None if loader.exists("kkvars.yml") => Rules::parse(&loader.load("kkvars.yml")?)?,
        None => Rules::default(),
    };
    let inputs: Vec<Input> =
        paths.iter().map(|path| Input::read(&loader, path)).collect::<Result<_>>()?;

    let parse = |scalars| Parsed::new(&inputs, scalars, &loader, args.sources.show_secrets);
    let mut parsed = parse(Scalars::Ansible)?;
    let merged = if args.recorded.is_some() {
        // kubectl, which this follows, reads `on` as true.
        rules.three_way_documents(&parsed.files[0], &parsed.files[1], &parsed.files[2])?
    } else {
        // Only the documents can tell whether they are manifests.
        let scalars = rules.scalars_for(&parsed.files);
        if scalars != Scalars::Ansible {
            parsed = parse(scalars)?;
        }
        rules.combine_documents(&parsed.files)?
    };

    let shown = merged.iter().map(|document| args.sources.shown(document)).collect();
    output::stdout().write_all(written(shown, &parsed.spellings, args.output).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// The documents of each file as plain data, without the empty ones.
struct Parsed {
    files: Vec<Vec<Value>>,
    spellings: Spellings,
}

impl Parsed {
    fn new(
        inputs: &[Input],
        scalars: Scalars,
        loader: &Loader,
        show_secrets: bool,
    ) -> Result<Self> {
        let keyring = loader.keyring();
        // An inline secret that will be masked anyway needs no password.
        let opens_secrets = show_secrets || !keyring.is_empty();
        let mut spellings = Spellings::new(scalars);
        let mut files = Vec::with_capacity(inputs.len());
        for input in inputs {
            let mut documents = input.parse(loader.limits(), |text, source, limits| {
                Ok(spellings.read(text, source, limits)?.into())
            })?;
            documents = with_secret_passwords(&documents).into_plain();
            if opens_secrets {
                documents = merge::open_all(&documents, &|secret| keyring.open(secret))?;
            }
            files.push(documents.children().filter(|one| !one.is_null()).cloned().collect());
        }
        Ok(Self { files, spellings })
    }
}

/// Connection passwords are secrets at any depth, since a document may be a whole inventory.
fn with_secret_passwords(value: &Value) -> Value {
    let value = value.map_children(with_secret_passwords);
    let Kind::Map(map) = value.kind() else { return value };
    Value::from(kkvars::with_secret_passwords(map.clone())).at(value.origin())
}

fn written(mut documents: Vec<Value>, spellings: &Spellings, format: Format) -> String {
    if documents.is_empty() {
        documents.push(Value::NULL);
    }
    let mut text = String::new();
    match format {
        Format::Yaml => {
            for (index, document) in documents.iter().enumerate() {
                if index > 0 {
                    text.push_str("---\n");
                }
                spellings.write_yaml(&mut text, document);
            }
        }
        Format::Json => {
            spellings.write_json(&mut text, &as_one_document(documents));
            text.push('\n');
        }
    }
    text
}

/// JSON has one document, so several objects become a `List`, as kubectl prints and reads them.
fn as_one_document(documents: Vec<Value>) -> Value {
    if let [only] = documents.as_slice() {
        return only.clone();
    }
    let mut list = Map::from_iter([("apiVersion", "v1"), ("kind", "List")]);
    list.insert("items", documents);
    list.into()
}
