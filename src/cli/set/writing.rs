//! What the commands that write have in common.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use kkvars::inventory::HostId;
use kkvars::loader::Loader;
use kkvars::state::{self, Change, Edit, State, Write};
use kkvars::store::{Snapshot, Store};
use kkvars::value::MASK;
use kkvars::{Error, ErrorKind, Map, Value};

use crate::cli::combine::input;
use crate::cli::output::{self, Format};
use crate::cli::sources::{SourceArgs, current_folder};

#[derive(clap::Args)]
pub struct WriteArgs {
    /// Print the change and store nothing
    #[arg(long)]
    pub dry_run: bool,
    /// How to print
    #[arg(short, long, value_enum, default_value = "yaml")]
    pub output: Format,
    #[command(flatten)]
    pub sources: SourceArgs,
}

impl WriteArgs {
    /// The project. Unlike a read, a write lets lookups run commands, and create passwords unless it is a dry run.
    pub fn open(&self) -> Result<Store> {
        let mut permissions = self.sources.permissions();
        permissions.exec = !permissions.untrusted;
        permissions.write = !permissions.untrusted && !self.dry_run;
        Ok(Store::open(
            &self.sources.sources(),
            self.sources.loader_with(&current_folder()?, permissions)?,
        )?)
    }

    /// The state to write to, and what its revision will record. `secrets` are `NAME=VALUE` arguments to mask.
    pub fn begin(&self, loader: &Loader, secrets: &[String]) -> Result<(State, Write)> {
        ensure!(
            self.sources.at.is_none(),
            "a write starts from the latest revision, so it can't take --at; see rollback"
        );
        let mut write = Write::new(recorded_command(secrets));
        write.dry_run = self.dry_run;
        Ok((self.sources.state(loader)?, write))
    }

    /// An error about values that are `secret`, without the line at fault or a cause that could quote one.
    pub fn discreet(&self, secret: bool, error: impl Into<anyhow::Error>) -> anyhow::Error {
        let error = error.into();
        let Some(cause) =
            error.downcast_ref::<Error>().filter(|_| secret && !self.sources.show_secrets)
        else {
            return error;
        };
        match cause.kind() {
            ErrorKind::Syntax
            | ErrorKind::Template
            | ErrorKind::Undefined
            | ErrorKind::Unsupported => {
                anyhow!(
                    "{}: a secret value can't be parsed or rendered; --show-secrets says why",
                    cause.origin()
                )
            }
            _ => anyhow!("{cause}"),
        }
    }

    /// Prints the new revision, or what a dry run would have changed.
    pub fn report(&self, change: &Change, loader: &Loader) -> Result<ExitCode> {
        let report = match change.revision() {
            Some(revision) => Map::from_iter([
                ("revision", Value::from(revision)),
                ("changed_hosts", change.hosts().len().into()),
            ]),
            None => {
                let edits = shown(change.edits()?, loader, &self.sources)?;
                Map::from_iter([("changes", edits.iter().map(edit_value).collect::<Value>())])
            }
        };
        output::print(&report.into(), self.output)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// `edits` with their secrets masked, or decrypted under `--show-secrets`.
pub fn shown(edits: Vec<Edit>, loader: &Loader, sources: &SourceArgs) -> Result<Vec<Edit>> {
    let show = |edit: Edit| {
        let mut edit = if sources.show_secrets { edit.opened(loader.keyring())? } else { edit };
        [&mut edit.before, &mut edit.after]
            .into_iter()
            .flatten()
            .for_each(|side| *side = sources.shown(side));
        Ok(edit)
    };
    edits.into_iter().map(show).collect()
}

pub fn edit_value(edit: &Edit) -> Value {
    let fields = [
        ("host", edit.host.as_ref().map(Value::from)),
        ("layer", Some(edit.part.name().into())),
        ("path", Some(edit.path.to_string().into())),
        ("before", edit.before.clone()),
        ("after", edit.after.clone()),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect::<Map>().into()
}

/// The hosts to write to. It runs inside the transaction, so that `--where` sees the latest stored values.
pub fn targets(
    sources: &SourceArgs,
    snapshot: &Snapshot,
    pattern: &str,
) -> kkvars::Result<Vec<HostId>> {
    let hosts = sources.select(snapshot, pattern).map_err(|error| {
        error
            .downcast()
            .unwrap_or_else(|other| Error::new(ErrorKind::Invalid, format!("{other:#}")))
    })?;
    if hosts.is_empty() {
        snapshot.loader().warn(Error::new(
            ErrorKind::UnknownHost,
            format!("'{pattern}' leaves no host to write to"),
        ));
    }
    Ok(hosts)
}

pub fn names(snapshot: &Snapshot, hosts: &[HostId]) -> Vec<String> {
    hosts.iter().map(|host| snapshot.inventory().name(*host).to_string()).collect()
}

/// The maps of variables in `files`.
pub fn nodes(store: &Store, files: &[PathBuf], secret: bool) -> Result<Vec<Value>> {
    let mut nodes = Vec::new();
    for file in files {
        for node in input::documents(store.snapshot().loader(), file)? {
            ensure!(node.as_map().is_some(), "{}: expected a map of variables", node.origin());
            nodes.push(if secret { node.with_secret_leaves() } else { node });
        }
    }
    Ok(nodes)
}

/// This process's command line, without the state's password, inline extra variables or the values of `secrets`.
fn recorded_command(secrets: &[String]) -> String {
    redacted(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()), secrets)
}

fn redacted(words: impl Iterator<Item = String>, secrets: &[String]) -> String {
    // Extra variables often carry passwords that nothing marks as secret.
    let extra_vars =
        |vars: &str| if vars.starts_with('@') { vars.to_owned() } else { MASK.to_owned() };
    let ends_with_e = |word: &str| {
        word.strip_prefix('-').is_some_and(|flags| flags.trim_start_matches(SWITCHES) == "e")
    };
    let (mut line, mut previous) = (String::from("kkvars"), String::new());
    for word in words {
        let short = word
            .strip_prefix('-')
            .and_then(|flags| flags.trim_start_matches(SWITCHES).strip_prefix('e'));
        let safe = match word.split_once('=') {
            _ if previous == "--state" => state::redact(&word),
            _ if previous == "--extra-vars" || ends_with_e(&previous) => extra_vars(&word),
            Some((flag @ "--state", location)) => format!("{flag}={}", state::redact(location)),
            Some((flag @ "--extra-vars", vars)) => format!("{flag}={}", extra_vars(vars)),
            // The vault and unvault filters take a password.
            Some((name, value)) if secrets.contains(&word) || value.contains("vault(") => {
                format!("{name}={MASK}")
            }
            _ => match short.filter(|vars| !vars.is_empty()) {
                Some(vars) => format!("{}{}", &word[..word.len() - vars.len()], extra_vars(vars)),
                None => word.clone(),
            },
        };
        let is_plain = !safe.is_empty()
            && safe
                .replace(MASK, "")
                .chars()
                .all(|c| c.is_alphanumeric() || "-_=./:@,+".contains(c));
        line.push(' ');
        line.push_str(&if is_plain { safe } else { format!("'{}'", safe.replace('\'', r"'\''")) });
        previous = word;
    }
    line
}

/// The short flags that take no value, and so can come before `e` in one word.
const SWITCHES: &[char] = &['v', 'b', 'k', 'K', 'C', 'D', 'J'];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_command_holds_no_password() {
        let line = "set db* pw=a -e b=c -ed=e -ve f=g --extra-vars=h=i -e @j.yml --state postgres://u:k@db/x --state=postgres://u:l@db";
        assert_eq!(
            redacted(line.split(' ').map(str::to_owned), &["pw=a".to_owned()]).replace(MASK, "#"),
            "kkvars set 'db*' pw=# -e # -e# -ve # --extra-vars=# -e @j.yml --state postgres://u@db/x --state=postgres://u@db"
        );
    }
}
