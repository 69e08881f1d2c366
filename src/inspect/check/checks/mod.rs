//! The table of checks. To add one, write its module and give it a row.

mod duplicate_key;
mod kubekey;
mod lossy_type;
mod misspelt;
mod name_order_tie;
mod never_wins;
mod not_inherited;
mod priority_ignored;
mod schema;
mod unread_file;
mod unused;

pub(super) use schema::Schemas;

use super::{CheckedHost, CheckedProject, Findings, Severity};
use crate::error::{Error, Result};
use Finder::{EachHost, Project, Resolver};

/// What finds the problems of one kind.
pub(super) enum Finder {
    /// They are the errors of the resolver and of the walk, which `failures` sorts.
    Resolver,
    /// It is called for each host, on every core.
    EachHost(fn(&CheckedHost) -> Result<Vec<Error>>),
    /// It is called once.
    Project(fn(&CheckedProject, &mut Findings) -> Result<()>),
}

macro_rules! checks {
    ($($variant:ident, $name:literal, $severity:ident, $finder:expr, $summary:literal;)+) => {
        /// A kind of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $summary] $variant,)+
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that output and `kkvars.yml` use, such as `never-wins`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            /// Whether it is an error or a warning.
            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity,)+ }
            }

            /// What it means, in one sentence.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $summary,)+ }
            }

            pub(super) fn finder(self) -> Finder {
                match self { $(Self::$variant => $finder,)+ }
            }
        }
    };
}

checks! {
    Undefined, "undefined", Error, Resolver,
        "A template reads a variable, key or index that doesn't exist.";
    Cycle, "cycle", Error, Resolver,
        "Variables need each other.";
    TemplateError, "template-error", Error, Resolver,
        "A template doesn't parse, or fails as it runs.";
    MergeError, "merge-error", Error, Resolver,
        "The merge rules can't combine a variable's definitions.";
    Schema, "schema", Error, EachHost(schema::find),
        "A value breaks a role's argument specs or a JSON Schema.";
    NameOrderTie, "name-order-tie", Warning, EachHost(name_order_tie::find),
        "Sibling groups disagree, and only their names decide.";
    NeverWins, "never-wins", Warning, Project(never_wins::find),
        "Something higher hides an inventory setting on every host.";
    UnreadFile, "unread-file", Warning, Project(unread_file::find),
        "A file of group or host variables is never read.";
    LossyType, "lossy-type", Warning, Project(lossy_type::find),
        "Unquoted text is read as another type, and changes.";
    DuplicateKey, "duplicate-key", Warning, Project(duplicate_key::find),
        "A key is written twice, so its first value is lost.";
    PriorityIgnored, "priority-ignored", Warning, Project(priority_ignored::find),
        "A group's priority is set where it has no effect.";
    NotInherited, "not-inherited", Warning, Project(not_inherited::find),
        "A KubeKey group's variables don't reach its child groups' hosts.";
    NoEffect, "no-effect", Warning, Project(kubekey::idle_keywords),
        "KubeKey takes a keyword of a playbook and does nothing with it.";
    Unused, "unused", Warning, Project(unused::find),
        "Nothing can read an inventory variable.";
    Misspelt, "misspelt", Warning, Project(misspelt::find),
        "A name that the project has nowhere else is one letter off one that it has.";
    MissingFile, "missing-file", Error, Resolver,
        "A role or a file that the playbook needs doesn't exist.";
    PlaybookError, "playbook-error", Error, Resolver,
        "A play or a task isn't valid.";
}
