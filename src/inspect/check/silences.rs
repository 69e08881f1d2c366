//! `check.ignore` in `kkvars.yml`, which silences findings.

use std::path::Path;

use arcstr::ArcStr;
use foldhash::HashSet;
use glob::{MatchOptions, Pattern};

use super::settings::{expect_keys, folder_of, hosts_of, text};
use super::{Code, Finding};
use crate::error::{Error, Result};
use crate::store::Snapshot;
use crate::value::Value;

pub(super) struct Silences(Vec<Silence>);

/// One item of the list. Each part that is present must match.
#[derive(Default)]
struct Silence {
    codes: Vec<Code>,
    files: Vec<Pattern>,
    line: Option<i64>,
    variables: Vec<Pattern>,
    hosts: Option<HashSet<ArcStr>>,
}

impl Silences {
    pub fn parse(snapshot: &Snapshot) -> Result<Self> {
        let mut silences = Vec::new();
        if let Some(section) = snapshot.settings().get("check")
            && !section.is_null()
        {
            expect_keys(section, "'check'", &["ignore"])?;
            for entry in items(section, "ignore") {
                silences.push(Silence::parse(entry, snapshot)?);
            }
        }
        Ok(Self(silences))
    }

    /// Takes out the silenced findings, and the silenced hosts of the others.
    pub fn apply(&self, findings: &mut Vec<Finding>) {
        for silence in &self.0 {
            findings.retain_mut(|finding| !silence.matches(finding) || silence.leaves(finding));
        }
    }
}

impl Silence {
    fn parse(entry: &Value, snapshot: &Snapshot) -> Result<Self> {
        let mut silence = Self::default();
        if entry.as_str().is_some() {
            silence.codes.push(code_named(entry)?);
            return Ok(silence);
        }
        expect_keys(entry, "an item of 'ignore'", &["code", "file", "line", "variable", "hosts"])?;
        if entry.children().all(|part| part.one_or_many().is_empty()) {
            let message = "an empty item of 'ignore' would silence everything";
            return Err(Error::invalid(message).at(entry.origin()));
        }
        for code in items(entry, "code") {
            silence.codes.push(code_named(code)?);
        }
        for file in items(entry, "file") {
            let folder = Pattern::escape(&folder_of(file, snapshot).to_string_lossy());
            let path = snapshot.loader().absolute(Path::new(&folder).join(text(file, "file")?));
            silence.files.push(glob(&path.to_string_lossy(), file)?);
        }
        if let Some(line) = entry.get("line") {
            let not_a_number = || Error::invalid("'line' must be a number").at(line.origin());
            silence.line = Some(line.as_i64().ok_or_else(not_a_number)?);
        }
        for variable in items(entry, "variable") {
            silence.variables.push(glob(text(variable, "variable")?, variable)?);
        }
        if let Some(hosts) = hosts_of(entry, snapshot)? {
            let names = hosts.into_iter().map(|host| snapshot.inventory().name(host).clone());
            silence.hosts = Some(names.collect());
        }
        Ok(silence)
    }

    /// Whether everything but the hosts matches.
    fn matches(&self, finding: &Finding) -> bool {
        let is_variable =
            |glob: &Pattern| finding.variable.as_deref().is_some_and(|name| glob.matches(name));
        (self.codes.is_empty() || self.codes.contains(&finding.code))
            && (self.files.is_empty() || self.files.iter().any(|glob| is_under(finding, glob)))
            && self.line.is_none_or(|line| usize::try_from(line).ok() == finding.origin.line())
            && (self.variables.is_empty() || self.variables.iter().any(is_variable))
    }

    /// Takes its hosts out of a finding that it matches, and says whether any of that is left.
    fn leaves(&self, finding: &mut Finding) -> bool {
        let Some(hosts) = &self.hosts else { return false };
        // A finding that concerns no host concerns none of these.
        if finding.hosts.is_empty() {
            return true;
        }
        finding.hosts.retain(|host| !hosts.contains(host));
        !finding.hosts.is_empty()
    }
}

/// Whether `glob` names the finding's file, or a folder above it.
fn is_under(finding: &Finding, glob: &Pattern) -> bool {
    let Some(file) = finding.origin.source().name() else { return false };
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    file.ancestors().any(|path| glob.matches_path_with(path, options))
}

fn items<'v>(map: &'v Value, key: &str) -> &'v [Value] {
    map.get(key).map(Value::one_or_many).unwrap_or_default()
}

fn glob(pattern: &str, setting: &Value) -> Result<Pattern> {
    Pattern::new(pattern).map_err(|cause| {
        Error::syntax(format!("not a valid glob: {}", cause.msg)).at(setting.origin())
    })
}

fn code_named(setting: &Value) -> Result<Code> {
    let name = text(setting, "code")?;
    if let Some(code) = Code::ALL.iter().find(|code| code.name() == name) {
        return Ok(*code);
    }
    let error = Error::invalid(format!("there is no finding with the code '{name}'"));
    Err(error.at(setting.origin()).suggesting(name, Code::ALL.iter().map(|code| code.name())))
}
