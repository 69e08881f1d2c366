//! A folder of recordings.
//!
//! `runs.json` lists the runs, which share `inventory.yaml`. Each has `runs/NAME/config.yaml` and
//! `steps.jsonl`, and may have `vars-HOST.json`. `{"text": ID}` in a step stands for `texts/ID.txt`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value as Json;

use super::Outcome;

pub struct Recordings {
    folder: PathBuf,
    pub runs: Vec<Run>,
}

#[derive(Deserialize)]
pub struct Run {
    pub name: String,
    pub playbook: String,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub skip_tags: Vec<String>,
    standins: String,
}

/// What the hosts answered.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StandIns {
    pub facts: BTreeMap<String, serde_yaml::Value>,
    pub commands: Vec<Answer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub contains: String,
    pub hosts: Vec<String>,
    pub stdout: String,
    pub stderr: String,
    pub rc: i32,
}

impl Recordings {
    pub fn open(folder: &Path) -> Outcome<Self> {
        let mut recordings = Self { folder: folder.to_owned(), runs: Vec::new() };
        recordings.runs = serde_json::from_str(&recordings.read("runs.json")?)?;
        Ok(recordings)
    }

    pub fn read(&self, name: &str) -> Outcome<String> {
        let path = self.folder.join(name);
        fs::read_to_string(&path).map_err(|cause| format!("{}: {cause}", path.display()).into())
    }

    pub fn stand_ins(&self, run: &Run) -> Outcome<StandIns> {
        Ok(serde_json::from_str(&self.read(&run.standins)?)?)
    }

    pub fn steps(&self, run: &Run) -> Outcome<Vec<Json>> {
        let lines = self.read(&format!("runs/{}/steps.jsonl", run.name))?;
        let mut steps = Vec::new();
        for step in serde_json::Deserializer::from_str(&lines).into_iter::<Json>() {
            let mut step = step?;
            if let Some(command) = step.pointer_mut("/args/cmd") {
                self.fill_in(command)?;
            }
            if let Some(Json::Object(files)) = step.get_mut("files") {
                for content in files.values_mut() {
                    self.fill_in(content)?;
                }
            }
            steps.push(step);
        }
        Ok(steps)
    }

    fn fill_in(&self, text: &mut Json) -> Outcome<()> {
        if let Some(id) = text["text"].as_str() {
            *text = self.read(&format!("texts/{id}.txt"))?.into();
        }
        Ok(())
    }

    /// By host, for those that have them recorded.
    pub fn final_variables(&self, run: &Run) -> Outcome<BTreeMap<String, Json>> {
        let mut hosts = BTreeMap::new();
        for entry in fs::read_dir(self.folder.join("runs").join(&run.name))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Some(host) = name.strip_prefix("vars-").and_then(|it| it.strip_suffix(".json")) {
                hosts.insert(host.to_owned(), serde_json::from_slice(&fs::read(entry.path())?)?);
            }
        }
        Ok(hosts)
    }
}
