//! What `check` reports.

use arcstr::ArcStr;
use indexmap::{IndexMap, IndexSet};

use crate::error::Error;
use crate::inspect::place_entries;
use crate::inventory::{HostId, Inventory};
use crate::value::{Map, Origin, Value};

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

macro_rules! codes {
    ($($variant:ident, $name:literal, $severity:ident, $summary:literal;)+) => {
        /// A kind of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $summary] $variant,)+
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            fn row(self) -> (&'static str, Severity, &'static str) {
                match self {
                    $(Self::$variant => ($name, Severity::$severity, $summary),)+
                }
            }
        }
    };
}

codes! {
    Undefined, "undefined", Error, "A template reads a variable, key or index that doesn't exist.";
    Cycle, "cycle", Error, "Variables need each other.";
    TemplateError, "template-error", Error, "A template doesn't parse, or fails as it runs.";
    MergeError, "merge-error", Error, "The merge rules can't combine a variable's definitions.";
    Schema, "schema", Error, "A value breaks a role's argument specs or a JSON Schema.";
    NameOrderTie, "name-order-tie", Warning, "Sibling groups disagree, and only their names decide.";
    NeverWins, "never-wins", Warning, "Something higher hides an inventory setting on every host.";
    UnreadFile, "unread-file", Warning, "A file of group or host variables is never read.";
    LossyType, "lossy-type", Warning, "Unquoted text is read as another type, and changes.";
    DuplicateKey, "duplicate-key", Warning, "A key is written twice, so its first value is lost.";
    PriorityIgnored, "priority-ignored", Warning, "A group's priority is set where it has no effect.";
    NotInherited, "not-inherited", Warning, "A KubeKey group's variables don't reach its child groups' hosts.";
}

impl Code {
    /// The name that output and `kkvars.yml` use, such as `never-wins`.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// Whether it is an error or a warning.
    pub fn severity(self) -> Severity {
        self.row().1
    }

    /// What it means, in one sentence.
    pub fn summary(self) -> &'static str {
        self.row().2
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
    /// The hosts that it affects. A file that nothing reads affects none.
    pub hosts: Vec<ArcStr>,
}

impl Finding {
    /// The JSON form.
    pub fn to_value(&self) -> Value {
        let (code, severity) = (self.code.name(), self.code.severity().name());
        let mut fields =
            Map::from_iter([("code", code), ("severity", severity), ("message", &self.message)]);
        fields.extend(place_entries(self.origin));
        fields.insert("variable", self.variable.as_deref());
        fields.insert("hosts", self.hosts.iter().collect::<Value>());
        fields.extend(self.hint.as_deref().map(|hint| ("hint", hint)));
        fields.into()
    }
}

/// A code, a place, a variable and a message.
type Problem = (Code, Origin, Option<String>, String);

/// The findings so far. The same problem on another host joins the finding that it already has.
#[derive(Default)]
pub(super) struct Findings(IndexMap<Problem, (Error, IndexSet<HostId>)>);

impl Findings {
    pub fn add(&mut self, code: Code, problem: Error, hosts: impl IntoIterator<Item = HostId>) {
        // A template's message may quote values, which differ between hosts that have the same problem.
        let detail = match code {
            Code::Undefined | Code::TemplateError | Code::MergeError | Code::Cycle => {
                problem.missing_variable()
            }
            _ => Some(problem.message()),
        };
        let key = (
            code,
            problem.origin(),
            problem.variable().map(String::from),
            detail.unwrap_or_default().to_owned(),
        );
        self.0.entry(key).or_insert_with(|| (problem, IndexSet::new())).1.extend(hosts);
    }

    /// Errors first, then by place.
    pub fn finish(self, inventory: &Inventory) -> Vec<Finding> {
        let finding =
            |((code, origin, variable, _), (problem, hosts)): (_, (Error, IndexSet<HostId>))| {
                Finding {
                    code,
                    message: problem.message().to_owned(),
                    hint: problem.hint().map(String::from),
                    origin,
                    variable,
                    hosts: hosts.into_iter().map(|host| inventory.name(host).clone()).collect(),
                }
            };
        let mut findings: Vec<Finding> = self.0.into_iter().map(finding).collect();
        findings.sort_by_cached_key(|Finding { code, origin, message, variable, .. }| {
            (
                code.severity(),
                origin.source().name(),
                origin.line(),
                *code,
                message.clone(),
                variable.clone(),
            )
        });
        findings
    }
}
