//! The `check` section of `kkvars.yml`, which silences findings.

use std::path::{Path, PathBuf};

use arcstr::ArcStr;
use foldhash::HashSet;
use glob::{MatchOptions, Pattern};

use super::{Code, Finding};
use crate::error::{Error, Result};
use crate::inventory::HostId;
use crate::playbook::one_or_many;
use crate::store::Snapshot;
use crate::value::Value;

/// Refuses anything but a map with some of the `known` keys.
pub(super) fn expect_keys(settings: &Value, what: &str, known: &[&str]) -> Result<()> {
    let map = settings
        .as_map()
        .ok_or_else(|| Error::invalid(format!("{what} must be a map")).at(settings.origin()))?;
    match map.keys().find(|key| !key.as_str().is_some_and(|key| known.contains(&key))) {
        Some(key) => {
            let error =
                Error::invalid(format!("{what} has no '{key}'; it takes {}", known.join(", ")));
            Err(error.at(key.origin()).suggesting(&key.to_string(), known))
        }
        None => Ok(()),
    }
}

pub(super) fn text<'v>(setting: &'v Value, key: &str) -> Result<&'v str> {
    setting
        .as_str()
        .ok_or_else(|| Error::invalid(format!("'{key}' must be text")).at(setting.origin()))
}

/// The folder that a path in `kkvars.yml` is relative to.
pub(super) fn folder_of(setting: &Value, snapshot: &Snapshot) -> PathBuf {
    let file = setting.origin().source().name();
    snapshot.loader().absolute(file.as_deref().and_then(Path::parent).unwrap_or(Path::new(".")))
}

/// The hosts of an entry's `hosts` pattern, if it has one.
pub(super) fn hosts_of(entry: &Value, snapshot: &Snapshot) -> Result<Option<Vec<HostId>>> {
    let select = |pattern: &Value| {
        snapshot
            .inventory()
            .select(text(pattern, "hosts")?)
            .map_err(|error| error.at(pattern.origin()))
    };
    entry.get("hosts").map(select).transpose()
}

/// Each part that is present must match.
struct Silence {
    codes: Vec<Code>,
    files: Vec<Pattern>,
    line: Option<i64>,
    variables: Vec<Pattern>,
    hosts: Option<HashSet<ArcStr>>,
}

pub(super) struct Silences(Vec<Silence>);

impl Silences {
    pub fn parse(snapshot: &Snapshot) -> Result<Self> {
        let Some(section) = snapshot.settings().get("check").filter(|section| !section.is_null())
        else {
            return Ok(Self(Vec::new()));
        };
        expect_keys(section, "'check'", &["ignore"])?;
        let entries = section.get("ignore").map(one_or_many).unwrap_or_default();
        entries.iter().map(|entry| Silence::parse(entry, snapshot)).collect::<Result<_>>().map(Self)
    }

    /// Takes the silenced hosts out of a finding, and says whether anything of it is left.
    pub fn keep(&self, finding: &mut Finding) -> bool {
        self.0.iter().all(|silence| match &silence.hosts {
            _ if !silence.matches(finding) => true,
            Some(_) if finding.hosts.is_empty() => true,
            Some(hosts) => {
                finding.hosts.retain(|host| !hosts.contains(host));
                !finding.hosts.is_empty()
            }
            None => false,
        })
    }
}

impl Silence {
    fn parse(entry: &Value, snapshot: &Snapshot) -> Result<Self> {
        if entry.as_str().is_none() {
            expect_keys(
                entry,
                "an item of 'ignore'",
                &["code", "file", "line", "variable", "hosts"],
            )?;
            if entry.children().all(|part| one_or_many(part).is_empty()) {
                return Err(Error::invalid("an empty item of 'ignore' would silence everything")
                    .at(entry.origin()));
            }
        }
        let values = |key| entry.get(key).map(one_or_many).unwrap_or_default().iter();
        let glob = |setting: &Value, glob: &str| {
            Pattern::new(glob).map_err(|cause| {
                Error::syntax(format!("not a valid glob: {}", cause.msg)).at(setting.origin())
            })
        };
        let file = |setting: &Value| {
            let folder = Pattern::escape(&folder_of(setting, snapshot).to_string_lossy());
            glob(
                setting,
                &snapshot
                    .loader()
                    .absolute(Path::new(&folder).join(text(setting, "file")?))
                    .to_string_lossy(),
            )
        };
        let line = |line: &Value| {
            line.as_i64().ok_or_else(|| Error::invalid("'line' must be a number").at(line.origin()))
        };
        let names = |hosts: Vec<HostId>| {
            hosts.into_iter().map(|host| snapshot.inventory().name(host).clone()).collect()
        };
        Ok(Self {
            codes: values("code")
                .chain(entry.as_str().map(|_| entry))
                .map(code_named)
                .collect::<Result<_>>()?,
            files: values("file").map(file).collect::<Result<_>>()?,
            line: entry.get("line").map(line).transpose()?,
            variables: values("variable")
                .map(|name| glob(name, text(name, "variable")?))
                .collect::<Result<_>>()?,
            hosts: hosts_of(entry, snapshot)?.map(names),
        })
    }

    fn matches(&self, finding: &Finding) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let file = finding.origin.source().name();
        let holds_file = |glob: &Pattern| {
            file.iter()
                .flat_map(|file| file.ancestors())
                .any(|path| glob.matches_path_with(path, options))
        };
        let names_variable =
            |glob: &Pattern| finding.variable.as_deref().is_some_and(|name| glob.matches(name));
        (self.codes.is_empty() || self.codes.contains(&finding.code))
            && (self.files.is_empty() || self.files.iter().any(holds_file))
            && self.line.is_none_or(|line| usize::try_from(line).ok() == finding.origin.line())
            && (self.variables.is_empty() || self.variables.iter().any(names_variable))
    }
}

fn code_named(setting: &Value) -> Result<Code> {
    let name = text(setting, "code")?;
    Code::ALL.iter().copied().find(|code| code.name() == name).ok_or_else(|| {
        let error = Error::invalid(format!("there is no finding with the code '{name}'"))
            .at(setting.origin());
        error.suggesting(name, Code::ALL.iter().map(|code| code.name()))
    })
}
