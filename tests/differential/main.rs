//! Compares kkvars with ansible-core on generated templates. docs/differences.md says how to run more of them.

#[path = "../common/mod.rs"]
mod common;
mod generator;
mod oracle;
mod postponing;
mod secrecy;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::{env, fs};

use kkvars::inventory::Inventory;
use kkvars::loader::settings::ConfigFile;
use kkvars::loader::{Loader, LoaderOptions};
use kkvars::store::Store;
use kkvars::{ErrorKind, Map, Value};
use regex::Regex;

use common::Project;
use generator::Grammar;
use oracle::Answer;

fn folder() -> PathBuf {
    common::checkout().join("tests/differential")
}

fn setting<T: FromStr>(name: &str) -> Option<T> {
    let text = env::var(format!("KKVARS_DIFFERENTIAL_{name}")).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is not valid")))
}

/// An ansible-core to compare with, and the program that runs its Python.
#[derive(Clone, Copy)]
struct Release {
    version: &'static str,
    python: &'static str,
}

const USUAL: Release = Release { version: "2.19", python: "ansible-python" };
const OLDER: Release = Release { version: "2.18", python: "ansible-older-python" };

fn loader() -> Loader {
    loader_for(USUAL)
}

fn loader_for(release: Release) -> Loader {
    let mut options = LoaderOptions::default();
    options.ansible_version = Some(setting("VERSION").unwrap_or(release.version.parse().unwrap()));
    options.root = folder().join("project");
    options.config_file = ConfigFile::None;
    Loader::open(options).unwrap()
}

/// The variables that the oracle has.
fn variables() -> Value {
    loader().load(folder().join("project/variables.yml")).unwrap()
}

/// A store with one host.
fn store_with(variables: Value) -> Store {
    store_for(USUAL, variables)
}

fn store_for(release: Release, variables: Value) -> Store {
    let under = |key, value| Value::from(Map::from_iter([(key, value)]));
    let loader = Arc::new(loader_for(release));
    let inventory =
        Inventory::from_value(&under("all", under("hosts", under("host1", variables))), &loader)
            .unwrap();
    Store::new(inventory, loader)
}

fn store() -> Store {
    store_with(variables())
}

fn render(store: &Store, template: &str) -> kkvars::Result<Value> {
    store.snapshot().resolver().host("host1")?.render(&Value::template(template))
}

/// The words of each message that docs/differences.md lists, in the last column of its tables.
fn listed_messages() -> Vec<String> {
    let page = fs::read_to_string(common::checkout().join("docs/differences.md")).unwrap();
    Regex::new(r"(?m)\| `+([^|]+?) ?`+ \|$")
        .unwrap()
        .captures_iter(&page)
        .map(|row| row[1].to_owned())
        .collect()
}

/// Before 2.19, Python now and then has no use for an undefined value that it was given.
const PASSED_OVER: &str = "kkvars alone fails: something undefined that 2.18 passes over";

/// Prints each difference and the counts, and fails unless every difference is an error that the docs list.
fn compare(release: Release, templates: &[String]) -> BTreeMap<String, usize> {
    let python = setting("PYTHON").unwrap_or_else(|| common::tool(release.python));
    let answers = oracle::answers(&python, templates, setting::<PathBuf>("CACHE").as_deref());
    let (store, listed) = (store_for(release, variables()), listed_messages());
    let (mut counts, mut faults) = (BTreeMap::new(), 0);
    for (template, answer) in templates.iter().zip(answers) {
        let ours =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| render(&store, template)));
        let ours = ours.unwrap_or_else(|_| panic!("kkvars panicked on {template}"));
        let (outcome, is_allowed) = match (&answer, &ours) {
            (Answer::Value(theirs), Ok(ours)) if *theirs == format!("{ours:?}") => {
                ("same value".to_owned(), true)
            }
            (Answer::Error(_), Err(_)) => ("both fail".to_owned(), true),
            (Answer::Exhausted(what), _) => {
                (format!("not compared, past the oracle's limit on {what}"), true)
            }
            (Answer::Value(theirs), Err(_)) if theirs.to_lowercase().contains("undefined(hint") => {
                ("Ansible prints an undefined value, and kkvars fails".to_owned(), true)
            }
            (Answer::Value(_), Err(error)) => {
                match listed.iter().find(|words| error.message().contains(*words)) {
                    Some(words) => (format!("kkvars alone fails: {words}"), true),
                    None if release.version == OLDER.version
                        && error.kind() == ErrorKind::Undefined =>
                    {
                        (PASSED_OVER.to_owned(), true)
                    }
                    None => ("kkvars alone fails, NOT LISTED".to_owned(), false),
                }
            }
            (Answer::Error(_), Ok(_)) => ("ANSIBLE ALONE FAILS".to_owned(), false),
            (Answer::Value(_), Ok(_)) => ("DIFFERENT VALUE".to_owned(), false),
        };
        if let Answer::Value(theirs) | Answer::Error(theirs) = &answer
            && (!is_allowed || outcome.starts_with("kkvars"))
        {
            let ours =
                ours.map_or_else(|error| error.message().to_owned(), |ours| format!("{ours:?}"));
            println!("[{outcome}] {template}\n  Ansible: {theirs:.400}\n  kkvars:  {ours:.400}");
        }
        faults += usize::from(!is_allowed);
        *counts.entry(outcome).or_default() += 1;
    }
    println!("{} templates: {counts:#?}", templates.len());
    let passed_over = counts.get(PASSED_OVER).copied().unwrap_or(0);
    assert!(passed_over <= templates.len() / 500, "too much is undefined for kkvars alone");
    assert_eq!(faults, 0, "some templates give another answer than Ansible's");
    counts
}

/// Distinct templates, as the settings choose them.
fn generated(usual_count: u64) -> Vec<String> {
    let (count, seed) = (setting("COUNT").unwrap_or(usual_count), setting("SEED").unwrap_or(1));
    let (grammar, start) =
        (Grammar::load(), setting("RULE").unwrap_or_else(|| "TEMPLATE".to_owned()));
    let mut seen = HashSet::new();
    let generated = (0..count * 20).map(|number| grammar.generate(&start, seed, number));
    generated.filter(|template| seen.insert(template.clone())).take(count as usize).collect()
}

fn corners() -> Vec<String> {
    corners_in("corners.txt")
}

/// The templates of this file, or of the one that the settings name.
fn corners_in(file: &str) -> Vec<String> {
    let file = setting("CORNERS").unwrap_or_else(|| folder().join(file));
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    lines.map(|line| line.replace('⏎', "\n")).collect()
}

fn compare_generated(release: Release, usual_count: u64) {
    let templates = generated(usual_count);
    let same = compare(release, &templates)["same value"];
    assert!(
        same > templates.len() / 3,
        "too few templates give a value for the comparison to mean much"
    );
}

#[test_with::executable(target/tools/bin/ansible-python)]
#[test]
fn generated_templates_give_ansibles_answers() {
    compare_generated(USUAL, 3000);
}

#[test_with::executable(target/tools/bin/ansible-older-python)]
#[test]
fn older_rules_give_the_answers_of_2_18() {
    compare_generated(OLDER, 3000);
}

#[test_with::executable(target/tools/bin/ansible-python)]
#[test]
fn written_corners_give_ansibles_answers() {
    compare(USUAL, &corners());
}

#[test_with::executable(target/tools/bin/ansible-older-python)]
#[test]
fn older_corners_give_the_answers_of_2_18() {
    compare(OLDER, &corners_in("older-corners.txt"));
}

/// The short names that `ansible-doc` lists for one kind of plugin.
fn documented(kind: &str) -> Vec<String> {
    let project = Project::new(&[]);
    let mut command = project.command(common::tool("ansible-doc"));
    let listing = common::Outcome::from(
        command.args(["-l", "--json", "-t", kind, "ansible.builtin"]).output().unwrap(),
    );
    let names: Vec<_> = listing
        .json()
        .as_object()
        .unwrap()
        .keys()
        .map(|name| name.replace("ansible.builtin.", ""))
        .collect();
    assert!(names.len() > 20, "{names:?}");
    names
}

#[test_with::executable(target/tools/bin/ansible-doc)]
#[test]
fn every_documented_filter_and_test_is_implemented_and_generated() {
    let (store, grammar) = (store(), generator::source());
    let words: HashSet<_> = grammar.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    for kind in ["filter", "test"] {
        for name in documented(kind) {
            let known = render(
                &store,
                &format!("{{{{ '{name}' is {kind} and 'ansible.builtin.{name}' is {kind} }}}}"),
            );
            assert_eq!(known.unwrap(), true.into(), "the {kind} {name} is missing");
            // These two give secrets, which can't be compared as they print. The vault cases cover them.
            assert!(
                words.contains(name.as_str()) || name.ends_with("vault"),
                "the grammar never uses {name}"
            );
        }
    }
}

#[test_with::executable(target/tools/bin/ansible-doc)]
#[test]
fn every_documented_lookup_is_implemented() {
    let store = store();
    // An undefined term stops a lookup that exists before it can do anything.
    let failure =
        |name: &str| render(&store, &format!("{{{{ lookup('{name}', missing) }}}}")).unwrap_err();
    assert_ne!(failure("absent").kind(), ErrorKind::Undefined);
    for name in documented("lookup") {
        for name in [format!("ansible.builtin.{name}"), name] {
            assert_eq!(failure(&name).kind(), ErrorKind::Undefined, "{}", failure(&name));
        }
    }
}
