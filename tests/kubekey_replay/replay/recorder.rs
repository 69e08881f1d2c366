//! The recording connection: it answers for the hosts, and notes each step as KubeKey's did.

use std::fs;
use std::path::PathBuf;

use kkvars::run::{Console, Event, Report, StandIn, Status, Step};
use kkvars::{Error, ErrorKind, Map, Result, Value};
use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use super::json;
use super::recordings::StandIns;

/// The field of a result that says which entry of `effects` belongs to it.
const EFFECT: &str = "effect";
const MADE_UP_CONTENT: &[u8] = b"stand-in\n";

pub struct Recorder {
    answers: StandIns,
    work_dir: PathBuf,
    /// The `args` and `files` of each call, until its report says whose step it was.
    effects: Mutex<Vec<Json>>,
    steps: Mutex<Vec<Json>>,
    last_failure: Mutex<String>,
}

impl Recorder {
    pub fn new(answers: StandIns, work_dir: PathBuf) -> Self {
        let (effects, steps, last_failure) = Default::default();
        Self { answers, work_dir, effects, steps, last_failure }
    }

    pub fn steps(&self) -> Vec<Json> {
        self.steps.lock().clone()
    }

    pub fn last_failure(&self) -> String {
        self.last_failure.lock().clone()
    }

    /// Writes only below `work_dir`, which holds no links, since nothing else writes there.
    fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        let path = path_clean::clean(path);
        let Some(folder) = path.parent().filter(|it| it.starts_with(&self.work_dir)) else {
            return Ok(());
        };
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&path, content))
            .map_err(|cause| Error::new(ErrorKind::Io, format!("{}: {cause}", path.display())))
    }

    fn answer_command(&self, script: &str, host: &str, result: &mut Map) {
        let answer = self.answers.commands.iter().find(|answer| {
            let is_for_host = answer.hosts.is_empty() || answer.hosts.iter().any(|it| it == host);
            is_for_host && script.contains(&answer.contains)
        });
        result.insert("stdout", "");
        if let Some(answer) = answer {
            result.insert("stdout", &answer.stdout);
            result.insert("stderr", &answer.stderr);
            if answer.rc != 0 {
                result.insert("error", format!("exit status {}", answer.rc));
            }
        }
    }

    /// The files that `copy` or `template` sends. Those for the controller are written.
    fn send(&self, step: &Step) -> Result<Json> {
        let mut files = json!({});
        for (path, content) in step.files()? {
            if step.host() == "localhost" {
                self.write(&path, &content)?;
            }
            files[path] = String::from_utf8_lossy(&content).into();
        }
        Ok(files)
    }

    fn note(&self, report: &Report) {
        let result = report.result.as_ref().map(json).unwrap_or_default();
        let module = report.task.module.as_str();
        let mut step = match (result[EFFECT].as_u64(), module) {
            (Some(index), _) => self.effects.lock()[index as usize].take(),
            (None, "set_fact") => json!({"vars": result["vars"]}),
            (None, "add_hostvars") => {
                json!({"args": {"hosts": result["hosts"]}, "vars": result["vars"]})
            }
            (None, "include_vars") => json!({"args": {"file": result["file"]}}),
            (None, _) => json!({}),
        };
        step["host"] = report.host.into();
        step["task"] = report.task.name.as_str().into();
        step["module"] = module.into();
        if let Some(item) = report.item.as_ref().filter(|item| !item.is_null()) {
            step["item"] = json(item);
        }
        if let Some(delegate) = report.delegate.filter(|name| *name != report.host) {
            step["on"] = delegate.into();
        }
        if report.status == Status::Failed {
            step["failed"] = true.into();
            let why = report.error.as_ref().map_or(result.to_string(), Error::to_string);
            *self.last_failure.lock() = format!("{} on {}: {why}", report.task.name, report.host);
        }
        self.steps.lock().push(step);
    }
}

impl StandIn for Recorder {
    fn perform(&self, step: &Step<'_>) -> Result<Map> {
        let text = |name| step.args().get(name).and_then(Value::as_str).unwrap_or_default();
        let mut result = Map::from_iter([("stdout", "success"), ("stderr", ""), ("error", "")]);
        let mut effect = json!({"args": recorded_args(step.args())});
        match step.module() {
            "command" | "shell" => self.answer_command(text("cmd"), step.host(), &mut result),
            "setup" => {
                result.insert("facts", self.answers.facts.get(step.host()));
                effect = json!({});
            }
            // Such a file is one that a download would have made.
            "copy" if text("src").starts_with('/') => {
                let mut dest = text("dest").to_owned();
                if dest.ends_with('/') {
                    dest.extend(text("src").rsplit('/').next());
                }
                if step.host() == "localhost" {
                    self.write(&dest, MADE_UP_CONTENT)?;
                }
            }
            "copy" | "template" => effect["files"] = self.send(step)?,
            "http_get_file" | "fetch" => self.write(text("dest"), MADE_UP_CONTENT)?,
            "gen_cert" => {
                self.write(text("out_key"), MADE_UP_CONTENT)?;
                self.write(text("out_cert"), MADE_UP_CONTENT)?;
            }
            _ => {}
        }
        let mut effects = self.effects.lock();
        result.insert(EFFECT, effects.len());
        effects.push(effect);
        Ok(result)
    }
}

fn recorded_args(args: &Map) -> Json {
    let mut recorded = json!({});
    for (name, value) in args.iter() {
        let name = name.text();
        recorded[&*name] = match (&*name, value.as_i64(), value.as_written()) {
            ("content", ..) => continue,
            ("mode", Some(bits), _) => format!("{bits:04o}").into(),
            ("auths", ..) if value.is_null() => json!([]),
            (_, _, Some(text)) => text.as_str().into(),
            _ => json(value),
        };
    }
    recorded
}

impl Console for Recorder {
    fn show(&self, event: Event<'_>) {
        if let Event::Item(report) | Event::Result(report) = event
            && report.status != Status::Skipped
            && !report.sums_up_items
        {
            self.note(report);
        }
    }
}
