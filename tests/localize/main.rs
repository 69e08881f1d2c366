//! `kkvars localize`. Each test copies the folder `source` of its project to `copy`.

#[path = "../common/mod.rs"]
mod common;

mod kustomize;
mod playbook;
mod refusals;
mod remote;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;

use common::{KKVARS, Outcome, Project};
use walkdir::WalkDir;

fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::new(&[]);
    files.iter().for_each(|(name, text)| write(&project, name, text));
    project
}

/// Writes a file of the source, in which `@SOURCE` stands for the source's absolute path.
fn write(project: &Project, name: &str, text: &str) {
    let source = project.root().canonicalize().unwrap().join("source");
    project.write(&format!("source/{name}"), text.replace("@SOURCE", source.to_str().unwrap()));
}

fn run_in(project: &Project, folder: &str, program: impl AsRef<OsStr>, line: &str) -> Outcome {
    let mut command = project.command(program);
    command
        .current_dir(project.root().join(folder))
        .args(shlex::split(line).unwrap())
        .output()
        .unwrap()
        .into()
}

/// The content of each file under `folder`.
fn contents(project: &Project, folder: &str) -> BTreeMap<String, String> {
    let top = project.root().join(folder);
    let files =
        WalkDir::new(&top).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let entry = |file: walkdir::DirEntry| {
        let text = String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned();
        (file.path().strip_prefix(&top).unwrap().display().to_string(), text)
    };
    files.map(entry).collect()
}

/// Localizes from inside the source, which must stay as it is. A failure must leave nothing behind.
#[track_caller]
fn localize(project: &Project, target: &str, flags: &str) -> Outcome {
    let before = contents(project, "source");
    let outcome = run_in(project, "source", KKVARS, &format!("localize {target} ../copy {flags}"));
    assert_eq!(contents(project, "source"), before);
    let names = project
        .root()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let made = Vec::from_iter(names.filter(|name| name == "copy" || name.contains("localize")));
    assert_eq!(made, Vec::from_iter((outcome.code == Some(0)).then_some("copy")), "{outcome:?}");
    if outcome.code == Some(0) {
        let checked = run_in(project, "copy", "sha256sum", "-c SHA256SUMS").success();
        assert_eq!(checked.lines().count(), contents(project, "copy").len() - 1);
    }
    outcome
}

/// Asserts that the copy has each file of the source, apart from those with `unused` in their path.
#[track_caller]
fn assert_copied_exactly(project: &Project) {
    let wanted = Vec::from_iter(
        contents(project, "source").into_keys().filter(|name| !name.contains("unused")),
    );
    assert_eq!(
        Vec::from_iter(contents(project, "copy").into_keys().filter(|name| name != "SHA256SUMS")),
        wanted
    );
}

fn remove(project: &Project, folder: &str) {
    fs::remove_dir_all(project.root().join(folder)).unwrap();
}
