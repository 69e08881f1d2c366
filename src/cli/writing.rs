//! What the commands that write have in common.

pub mod record;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use kkvars::inventory::HostId;
use kkvars::loader::Loader;
use kkvars::state::{Change, Edit, Write};
use kkvars::store::{Snapshot, Store};
use kkvars::{Error, ErrorKind, Map, Value};

use super::combine::input;
use super::output::{self, Format};
use super::sources::{SourceArgs, current_folder};

#[derive(clap::Args)]
pub struct WriteArgs {
    /// Print the change and store nothing
    #[arg(long)]
    pub dry_run: bool,
    /// How to print
    #[arg(short, long, value_enum, default_value = "yaml", ignore_case = true)]
    pub output: Format,
    #[command(flatten)]
    pub sources: SourceArgs,
}

impl WriteArgs {
    /// The project. A real write lets lookups run commands and create passwords, and a dry run
    /// allows only what a read does.
    pub fn open(&self) -> Result<Store> {
        let mut permissions = self.sources.permissions();
        if !self.dry_run && !permissions.untrusted {
            permissions.exec = true;
            permissions.write = true;
        }
        let loader = self.sources.loader_with(&current_folder()?, permissions)?;
        Ok(Store::open(&self.sources.sources(), loader)?)
    }

    /// What the revision will record. `secrets` are `NAME=VALUE` arguments to mask.
    pub fn record(&self, secrets: &[String]) -> Result<Write> {
        ensure!(
            self.sources.at.is_none(),
            "a write starts from the latest revision, so it can't take --at; see rollback"
        );
        let mut write = Write::new(record::this_command(secrets));
        write.dry_run = self.dry_run;
        Ok(write)
    }

    /// The hosts to write to. Called inside the transaction, `--where` sees the latest values.
    pub fn targets(&self, snapshot: &Snapshot, pattern: &str) -> kkvars::Result<Vec<HostId>> {
        let hosts = self.sources.select(snapshot, pattern).map_err(|error| {
            match error.downcast::<Error>() {
                Ok(error) => error,
                Err(other) => Error::new(ErrorKind::Invalid, format!("{other:#}")),
            }
        })?;
        if !hosts.is_empty() {
            return Ok(hosts);
        }
        let mut selection = format!("'{pattern}'");
        if let Some(limit) = &self.sources.limit {
            selection += &format!(" with --limit '{limit}'");
        }
        if self.sources.condition.is_some() {
            selection += " under --where";
        }
        Err(Error::new(ErrorKind::UnknownHost, format!("{selection} leaves no host to write to")))
    }

    /// The maps of variables in `files`.
    pub fn documents(
        &self,
        loader: &Loader,
        files: &[PathBuf],
        secret: bool,
    ) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for file in files {
            let documents =
                input::documents(loader, file).map_err(|error| self.discreet(secret, error))?;
            if documents.is_empty() {
                return Err(empty_file(file));
            }
            for document in documents {
                let origin = document.origin();
                ensure!(document.as_map().is_some(), "{origin}: expected a map of variables");
                all.push(if secret { document.with_secret_leaves() } else { document });
            }
        }
        Ok(all)
    }

    /// An error about values that are `secret`, without the line at fault or a cause that could
    /// quote one.
    pub fn discreet(&self, secret: bool, error: impl Into<anyhow::Error>) -> anyhow::Error {
        let error = error.into();
        if !secret || self.sources.show_secrets {
            return error;
        }
        let Some(cause) = error.downcast_ref::<Error>() else { return error };
        match cause.kind() {
            ErrorKind::Syntax
            | ErrorKind::Template
            | ErrorKind::Undefined
            | ErrorKind::Unsupported => anyhow!(
                "{}: a secret value can't be parsed or rendered; --show-secrets says why",
                cause.origin()
            ),
            _ => anyhow!("{cause}"),
        }
    }

    /// Prints the new revision, or what a dry run would have changed.
    pub fn report(&self, change: &Change, loader: &Loader) -> Result<ExitCode> {
        let mut report = Map::new();
        if let Some(revision) = change.revision() {
            report.insert("revision", revision);
            report.insert("changed_hosts", change.hosts().len());
        } else {
            let mut edits = change.edits()?;
            prepare_to_show(&mut edits, loader, &self.sources)?;
            report.insert("changes", edits.iter().map(edit_value).collect::<Value>());
        }
        output::print(&report.into(), self.output)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// An empty file is what a failed job leaves behind, and storing it could wipe a layer.
pub fn empty_file(file: &Path) -> anyhow::Error {
    let name = if input::is_stdin(file) { Path::new("stdin") } else { file };
    let error = Error::new(ErrorKind::Invalid, format!("{} is empty", name.display()));
    error.with_hint("if no values are what you mean, write {}").into()
}

/// Masks the secrets in `edits`, or decrypts them under `--show-secrets`.
pub fn prepare_to_show(edits: &mut [Edit], loader: &Loader, sources: &SourceArgs) -> Result<()> {
    for edit in edits {
        if sources.show_secrets {
            *edit = edit.opened(loader.keyring())?;
        }
        for value in [&mut edit.before, &mut edit.after].into_iter().flatten() {
            *value = sources.shown(value);
        }
    }
    Ok(())
}

pub fn edit_value(edit: &Edit) -> Value {
    let mut fields = Map::new();
    if let Some(host) = &edit.host {
        fields.insert("host", host);
    }
    fields.insert("layer", edit.part.name());
    fields.insert("path", edit.path.to_string());
    if let Some(before) = &edit.before {
        fields.insert("before", before);
    }
    if let Some(after) = &edit.after {
        fields.insert("after", after);
    }
    fields.into()
}

pub fn names(snapshot: &Snapshot, hosts: &[HostId]) -> Vec<String> {
    hosts.iter().map(|host| snapshot.inventory().name(*host).to_string()).collect()
}
