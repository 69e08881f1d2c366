//! A key that one YAML or JSON map has twice. `never_wins` comes upon those of an INI file.

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::format;
use crate::inspect::check::source_file::{Language, SourceFile};
use crate::inspect::check::{CheckedProject, Code, Findings};
use crate::limits::Limits;

pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    let limits = project.snapshot.loader().limits();
    let found: Vec<_> = project.files.par_iter().map(|file| duplicates(file, limits)).collect();
    for (file, problems) in project.files.iter().zip(found) {
        file.report(Code::DuplicateKey, problems, findings);
    }
    Ok(())
}

fn duplicates(file: &SourceFile, limits: &Limits) -> Vec<Error> {
    if !matches!(file.language, Language::Yaml | Language::Json) {
        return Vec::new();
    }
    // Some JSON is not YAML, and goes unchecked.
    let Ok(duplicates) = format::duplicate_keys(&file.text, file.source, limits) else {
        return Vec::new();
    };
    let mut problems = Vec::new();
    for format::DuplicateKey { key, earlier, .. } in duplicates {
        let message =
            format!("'{}' is already set at {earlier}, and that value is lost", key.shown());
        problems.push(Error::invalid(message).at(key.origin()));
    }
    problems
}
