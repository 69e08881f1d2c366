//! Replays dry runs that were recorded from KubeKey, and compares each host's steps.
//!
//! The playbooks would rewrite this machine, so three things keep them from it: a recorder stands
//! in for every module, the loader may start no program, and it sees no files but the replay's own.

mod compare;
mod recorder;
mod recordings;
mod sandbox;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use kkvars::loader::settings::ConfigFile;
use kkvars::loader::{Loader, LoaderOptions};
use kkvars::run::{Options, Runner};
use kkvars::store::{Sources, Store};
use kkvars::{Dialect, Value};
use serde_json::Value as Json;

use recorder::Recorder;
pub use recordings::{Recordings, Run};
use sandbox::Sandbox;

pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// The `work_dir` of the recordings.
const RECORDED_WORK_DIR: &str = "/srv/kk";

/// The number of steps, if the run is as it was recorded. Otherwise, how it differs.
pub fn replay(project: &Path, recordings: &Recordings, run: &Run) -> Outcome<usize> {
    let project = project.canonicalize()?;
    let temporary = tempfile::tempdir()?;
    let root = temporary.path().canonicalize()?;
    let work_dir = root.join("work");
    let work_dir_text = work_dir.to_str().ok_or("the temporary folder's name isn't UTF-8")?;
    fs::create_dir(&work_dir)?;
    fs::write(root.join("inventory.yaml"), recordings.read("inventory.yaml")?)?;
    let config = recordings.read(&format!("runs/{}/config.yaml", run.name))?;
    fs::write(root.join("config.yaml"), config.replace(RECORDED_WORK_DIR, work_dir_text))?;

    let store = open_store(&root, &project)?;
    let recorder = Arc::new(Recorder::new(recordings.stand_ins(run)?, work_dir.clone()));
    let ending = play(&store, &project.join(&run.playbook), run, &recorder);

    let as_recorded = |json: &Json| -> Outcome<Json> {
        Ok(serde_json::from_str(&json.to_string().replace(work_dir_text, RECORDED_WORK_DIR))?)
    };
    let steps = recorder.steps().iter().map(as_recorded).collect::<Outcome<Vec<_>>>()?;
    let mut differences = Vec::from_iter(ending.err().map(|error| error.to_string()));
    differences.extend(compare::steps(&recordings.steps(run)?, &steps));
    for (host, expected) in recordings.final_variables(run)? {
        let found = as_recorded(&variables(&store, &host)?)?;
        differences.extend(compare::values(&format!("{host}'s variables"), &expected, &found));
    }
    if differences.is_empty() { Ok(steps.len()) } else { Err(differences.join("\n").into()) }
}

fn open_store(root: &Path, project: &Path) -> Outcome<Store> {
    let mut options = LoaderOptions::default();
    options.root = root.to_owned();
    options.files = Arc::new(Sandbox([root.to_owned(), project.to_owned()]));
    options.config_file = ConfigFile::None;
    options.permissions.runs_nothing = true;
    options.chance = |_| 0;
    let mut sources = Sources::default();
    sources.inventories = vec!["inventory.yaml".to_owned()];
    sources.kubekey_config = Some("config.yaml".into());
    sources.dialect = Some(Dialect::KubeKey);
    Ok(Store::open(&sources, Arc::new(Loader::open(options)?))?)
}

fn play(store: &Store, playbook: &Path, run: &Run, recorder: &Arc<Recorder>) -> Outcome<()> {
    let snapshot = store.snapshot();
    let mut options = Options::new(snapshot.loader().config());
    options.tags.clone_from(&run.tags);
    options.skip_tags.clone_from(&run.skip_tags);
    options.full_results = true;
    options.show_secrets = true;
    options.connection.stand_in = Some(recorder.clone());
    let runner = Runner::new(store, options, &**recorder);
    let playbook = snapshot.load_playbook(playbook)?;
    runner.check(&playbook)?;
    match runner.run(&playbook)?.exit_code() {
        0 => Ok(()),
        _ => Err(format!("the run failed: {}", recorder.last_failure()).into()),
    }
}

fn variables(store: &Store, host: &str) -> Outcome<Json> {
    let snapshot = store.snapshot();
    let resolver = snapshot.resolver();
    let scope = resolver.host(host)?;
    let mut all = serde_json::Map::new();
    for name in scope.names().iter().map(|name| name.as_str()).chain(["groups"]) {
        all.insert(name.to_string(), json(&scope.get(&name.parse()?)?));
    }
    Ok(all.into())
}

fn json(value: &Value) -> Json {
    serde_json::to_value(value.revealed()).unwrap_or_else(|error| error.to_string().into())
}
