//! A collection's `requires_ansible`.

use std::cmp::Ordering;
use std::path::Path;

use super::Loader;
use super::settings::Reaction;
use crate::error::{Error, Result};

impl Loader {
    /// Refuses a collection that was made for another Ansible, if the settings ask for that.
    pub(super) fn check_requirement(&self, name: &str, folder: &Path) -> Result<()> {
        let file = folder.join("meta/runtime.yml");
        if self.config.collections_on_ansible_version_mismatch != Reaction::Error
            || !self.is_file(&file)
        {
            return Ok(());
        }
        let runtime = self.load(&file)?;
        let Some(required) = runtime.get("requires_ansible") else { return Ok(()) };
        let version = self.ansible_version().version.numbers().map(|n| n.to_string()).join(".");
        if required.text().split(',').all(|clause| meets(&version, clause.trim())) {
            return Ok(());
        }
        let required = required.shown();
        let message = format!("the collection {name} needs Ansible {required}, and not {version}");
        let hint = "collections_on_ansible_version_mismatch makes this an error";
        Err(Error::io(&file, message).with_hint(hint))
    }
}

/// Whether a version meets one clause, such as `>=2.15.0`. As in Ansible, a clause that can't be
/// read rules nothing out.
fn meets(version: &str, clause: &str) -> bool {
    let wanted = clause.trim_start_matches(['<', '>', '=', '!', '~']);
    let operator = &clause[..clause.len() - wanted.len()];
    let is_series = wanted.ends_with(".*");
    let (mut version, mut wanted) = (numbers(version), numbers(wanted.trim()));
    let shares_series = version.starts_with(&wanted[..wanted.len().saturating_sub(1)]);
    if is_series {
        version.truncate(wanted.len());
    }
    let length = version.len().max(wanted.len());
    version.resize(length, 0);
    wanted.resize(length, 0);
    let order = version.cmp(&wanted);
    match operator {
        "<" => order == Ordering::Less,
        "<=" => order != Ordering::Greater,
        ">" => order == Ordering::Greater,
        ">=" => order != Ordering::Less,
        "==" | "===" => order == Ordering::Equal,
        "!=" => order != Ordering::Equal,
        "~=" => order != Ordering::Less && shares_series,
        _ => true,
    }
}

/// The numbers of a release, without a suffix such as `rc1`.
fn numbers(version: &str) -> Vec<u64> {
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
    version[..end].split('.').map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::meets;

    #[test]
    fn clauses_compare_releases() {
        for clause in [">=2.9.10", "<2.20", "==2.19.*", "~=2.15", "!=2.19", ">= 2.19.0rc1", ""] {
            assert!(meets("2.19.15", clause), "{clause}");
        }
        for clause in ["<2.10", ">2.19.15", "==2.19", "~=2.18.1", "!=2.*", "<=2.19"] {
            assert!(!meets("2.19.15", clause), "{clause}");
        }
    }
}
