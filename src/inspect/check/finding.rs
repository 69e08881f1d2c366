//! What `check` reports.

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::Code;
use crate::error::{Cause, Error};
use crate::inspect::place_entries;
use crate::inventory::{HostId, Inventory};
use crate::value::{Map, Origin, Source, Value};

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// A value can't be resolved, or breaks its schema.
    Error,
    /// The project resolves, but probably not as its author meant.
    Warning,
}

impl Severity {
    /// `error` or `warning`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

/// One problem, with all the hosts that it affects. It quotes no secret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub code: Code,
    /// What is wrong. Where the details differ between hosts, they are the first host's.
    pub message: String,
    /// How to mend it.
    pub hint: Option<String>,
    /// The place to look at.
    pub origin: Origin,
    /// The variable that it concerns.
    pub variable: Option<String>,
    /// The variable that was read and that nothing defines, if that is what is wrong.
    pub missing: Option<String>,
    /// The hosts that it affects. A file that nothing reads affects none.
    pub hosts: Vec<ArcStr>,
}

impl Finding {
    /// The JSON form.
    pub fn to_value(&self) -> Value {
        let mut fields = Map::from_iter([
            ("code", self.code.name()),
            ("severity", self.code.severity().name()),
            ("message", &self.message),
        ]);
        fields.extend(place_entries(self.origin));
        fields.insert("variable", self.variable.as_deref());
        fields.insert("hosts", self.hosts.iter().collect::<Value>());
        if let Some(hint) = &self.hint {
            fields.insert("hint", hint.as_str());
        }
        fields.into()
    }

    /// Errors first, then by place.
    pub(super) fn sort(findings: &mut [Self]) {
        findings.sort_by_cached_key(|Self { code, origin, message, variable, .. }| {
            let place = (origin.source().name(), origin.line());
            (code.severity(), place, *code, message.clone(), variable.clone())
        });
    }
}

/// What makes a problem on two hosts the same problem.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    code: Code,
    origin: Origin,
    variable: Option<String>,
    detail: Option<String>,
}

/// The findings so far. The same problem on another host joins the finding that it already has.
#[derive(Default)]
pub(super) struct Findings {
    all: IndexMap<Identity, (Error, IndexSet<HostId>)>,
    /// The position of the first finding for each fault, whichever variable it showed in.
    by_fault: HashMap<Identity, usize>,
    /// The variables, keys and plugins that each file lacks.
    missing: HashSet<(Source, String)>,
}

impl Identity {
    fn new(code: Code, problem: &Error, variable: Option<&str>) -> Self {
        let detail = match code {
            // A template's message may quote values, which differ between hosts.
            Code::Undefined | Code::TemplateError | Code::MergeError | Code::Cycle => {
                match problem.cause() {
                    Some(Cause::UnknownPlugin { name, .. }) => Some(name.as_str()),
                    _ => problem.missing_variable(),
                }
            }
            _ => Some(problem.message()),
        };
        let (variable, detail) = (variable.map(String::from), detail.map(String::from));
        Self { code, origin: problem.origin(), variable, detail }
    }
}

impl Findings {
    pub fn add(&mut self, code: Code, problem: Error, hosts: &[HostId]) {
        let entry = self.all.entry(Identity::new(code, &problem, problem.variable()));
        if let indexmap::map::Entry::Vacant(_) = entry {
            self.by_fault.entry(Identity::new(code, &problem, None)).or_insert(entry.index());
            if let Some(
                Cause::MissingVariable(name)
                | Cause::MissingAttribute(name)
                | Cause::UnknownPlugin { name, .. },
            ) = problem.cause()
            {
                self.missing.insert((problem.origin().source(), name.clone()));
            }
        }
        let (_, affected) = entry.or_insert_with(|| (problem, IndexSet::new()));
        affected.extend(hosts);
    }

    /// For a fault that many tasks may come to. It concerns the variable that is missing, if any.
    pub fn add_once(&mut self, code: Code, problem: Error, hosts: &[HostId]) {
        if let Some(&position) = self.by_fault.get(&Identity::new(code, &problem, None)) {
            let (_, affected) = &mut self.all[position];
            return affected.extend(hosts);
        }
        match problem.missing_variable() {
            Some(name) => self.add(code, problem.clone().in_variable(name), hosts),
            None => self.add(code, problem, hosts),
        }
    }

    /// Whether an error says that a variable, key or plugin of this name is missing in `file`.
    pub fn names(&self, name: &str, file: Source) -> bool {
        self.missing.contains(&(file, name.to_owned()))
    }

    pub fn finish(self, inventory: &Inventory) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (Identity { code, origin, variable, .. }, (problem, hosts)) in self.all {
            findings.push(Finding {
                code,
                message: problem.message().to_owned(),
                hint: problem.hint().map(String::from),
                origin,
                variable,
                missing: problem.missing_variable().map(String::from),
                hosts: hosts.into_iter().map(|host| inventory.name(host).clone()).collect(),
            });
        }
        Finding::sort(&mut findings);
        findings
    }
}
