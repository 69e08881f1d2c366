//! Whatever a plan calls known is what a run then does.

use std::collections::BTreeMap;

use serde_json::Value;
use sha1::{Digest, Sha1};

use crate::common::case::Case;
use crate::common::{self, KKVARS, Outcome, Project};

/// The flags of `run` that `plan` lacks, and that don't change which tasks run.
const ONLY_OF_RUN: [&str; 3] = ["-v", "--diff", "--check"];

/// A host, and the file and line of a task.
type Place = (String, String, u64);

/// What both sides say of one place, over all the times that the host comes there.
#[derive(Default, Debug)]
struct Visits {
    module: String,
    /// The plan's calls.
    calls: Vec<Value>,
    /// The run's results: of each item, or of the task if it has no loop.
    results: Vec<Value>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn place(host: &Value, task: &Value) -> Place {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    (text(host), text(&task["file"]), task["line"].as_u64().unwrap_or(0))
}

fn visits(plan: &Value, events: &str) -> BTreeMap<Place, Visits> {
    let mut visits = BTreeMap::<Place, Visits>::new();
    for task in list(&plan["plays"]).iter().flat_map(|play| list(&play["tasks"])) {
        for outcome in list(&task["outcomes"]) {
            for host in list(&outcome["hosts"]) {
                let visit = visits.entry(place(host, task)).or_default();
                visit.module = short_name(&task["module"]);
                visit.calls.extend_from_slice(list(&outcome["calls"]));
            }
        }
    }
    let mut tasks = BTreeMap::new();
    let mut in_loop = BTreeMap::new();
    for event in events.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
        let kind = event["event"].as_str().unwrap();
        if kind == "task" {
            tasks.insert(event["name"].to_string(), event);
        } else if matches!(kind, "item" | "result")
            && let Some(task) = tasks.get(&event["task"].to_string())
        {
            let place = place(&event["host"], task);
            let sums_up =
                in_loop.insert(place.clone(), kind == "item") == Some(true) && kind == "result";
            // A module that finds nothing to do, as under `creates`, was still called.
            let was_called = event["status"] != "skipped"
                || event["result"].get("skip_reason").is_none()
                    && event["result"].get("msg").is_some();
            if !sums_up && was_called {
                let visit = visits.entry(place).or_default();
                visit.module = short_name(&task["module"]);
                visit.results.push(event);
            }
        }
    }
    visits
}

fn short_name(module: &Value) -> String {
    module.as_str().unwrap().trim_start_matches("ansible.builtin.").to_owned()
}

/// The part of a module's result that the plan foretells, if it calls that known.
fn foretold(module: &str, call: &Value) -> Option<(&'static str, Value)> {
    if call["arguments"].to_string().contains("__unresolved") || call.get("error").is_some() {
        return None;
    }
    match (module, list(&call["files"])) {
        ("debug" | "fail", _) => Some(("msg", call["arguments"].get("msg")?.clone())),
        ("set_fact", _) => {
            let mut facts = call["arguments"].as_object()?.clone();
            facts.retain(|name, _| name != "cacheable");
            // A name that is a template is shown as it is written.
            let has_plain_names = !facts.keys().any(|name| name.contains("{{"));
            // Before 2.19, set_fact itself turns such text into a boolean.
            let words = ["true", "false", "yes", "no"];
            let mut texts = facts.values().filter_map(Value::as_str);
            let may_convert = texts.any(|text| words.contains(&text.to_lowercase().as_str()));
            if has_plain_names && !may_convert {
                Some(("ansible_facts", facts.into()))
            } else {
                None
            }
        }
        // A plan shows the text, and the checksum is of its bytes.
        ("template", _) if call["arguments"].get("output_encoding").is_some() => None,
        ("template" | "copy", [file]) if file["known"] == true => {
            Some(("checksum", hex::encode(Sha1::digest(file["content"].as_str()?)).into()))
        }
        _ => None,
    }
}

#[derive(Default, Debug)]
struct Proof {
    calls: usize,
    values: usize,
    mismatches: Vec<String>,
}

impl Proof {
    /// `words` follow `run` or `plan`.
    fn add(&mut self, name: &str, project: &Project, environment: &[String], words: &[String]) {
        let kkvars = |command: &str, more: &[&str]| -> Outcome {
            let mut kkvars = project.command(KKVARS);
            kkvars.envs(environment.iter().filter_map(|pair| pair.split_once('=')));
            let words = words.iter().filter(|word| !ONLY_OF_RUN.contains(&word.as_str()));
            // To `plan`, `-c` is a KubeKey Config.
            let words = words.map(|word| match word.as_str() {
                "-c" => "-e",
                "local" => "ansible_connection=local",
                word => word,
            });
            kkvars.arg(command).args(words).args(["-o", "json", "--show-secrets"]).args(more);
            kkvars.output().unwrap().into()
        };
        let planned = kkvars("plan", &[]);
        let checks = words.iter().any(|word| word == "--check");
        let run = kkvars("run", if checks { &["-v", "--check"] } else { &["-v"] });
        let Ok(plan) = serde_json::from_str::<Value>(&planned.stdout) else {
            if run.code == Some(0) {
                self.mismatches
                    .push(format!("{name}: it runs, but has no plan: {}", planned.stderr));
            }
            return;
        };
        // A failure ends the run early, and check mode skips commands.
        let is_complete = run.code == Some(0) && !checks;
        let is_whole = list(&plan["unfollowed"]).is_empty();
        for (place, visit) in visits(&plan, &run.stdout) {
            if let Err(problem) = self.compare(&visit, is_complete, is_whole) {
                self.mismatches.push(format!("{name}, {place:?}: {problem}"));
            }
        }
    }

    fn compare(&mut self, visit: &Visits, is_complete: bool, is_whole: bool) -> Result<(), String> {
        let Visits { module, calls, results } = visit;
        // These report no result of their own.
        if module == "meta" || module.starts_with("include_") && module != "include_vars" {
            return Ok(());
        }
        let count = |runs: &str| calls.iter().filter(|call| call["runs"] == runs).count();
        let is_open = calls.iter().any(|call| call["item"].get("__unresolved").is_some());
        let (will, may, ran) = (count("will"), count("may"), results.len());
        if (is_complete && ran < will) || (is_whole && !is_open && ran > will + may) {
            return Err(format!("{will} calls will be made and {may} may, but {ran} were"));
        }
        self.calls += will + count("wont");
        if ran != will + may || is_open {
            return Ok(());
        }
        for (call, result) in calls.iter().filter(|call| call["runs"] != "wont").zip(results) {
            if call["runs"] == "will" && call.get("error").is_some() && result["status"] != "failed"
            {
                return Err(format!("it was to fail with {}", call["error"]));
            }
            if let Some((field, planned)) = foretold(module, call)
                && let Some(real) = result["result"].get(field)
            {
                if *real != planned {
                    return Err(format!("{field} was to be {planned}, but is {real}"));
                }
                self.values += 1;
            }
        }
        Ok(())
    }
}

#[test]
fn the_playbooks_of_all_cases_run_as_planned() {
    let mut proof = Proof::default();
    for case in Case::all("*") {
        let words = |header| shlex::split(case.header.get(header).map_or("", String::as_str));
        let lacks_tool = case.header.get("needs").is_some_and(|tool| !common::is_installed(tool));
        if let Some((command, words_after)) = words("run").unwrap().split_first()
            && command == "run"
            && !lacks_tool
            && !words_after.iter().any(|word| word == "--start-at-task")
        {
            proof.add(&case.name, &case.unpack(), &words("env").unwrap(), words_after);
        }
    }
    assert!(proof.mismatches.is_empty(), "{}", proof.mismatches.join("\n"));
    assert!(proof.calls > 200 && proof.values > 50, "too little was known: {proof:?}");
    println!("{proof:?}");
}

#[test]
fn the_sample_installs_as_planned() {
    let mut proof = Proof::default();
    proof.add("install", &crate::sample(), &[], &["playbooks/install.yml".into()]);
    assert!(proof.mismatches.is_empty(), "{}", proof.mismatches.join("\n"));
    assert!(proof.values >= 2, "too little was known: {proof:?}");
}

#[test]
fn files_are_written_as_planned() {
    let project = Project::new(&[
        (
            "templates/plain.j2",
            "  {% if true %}\n{{ template_destpath | basename }}\n  {% endif %}\n\n",
        ),
        ("templates/other.j2", "[% for n in [1, 2] %]\n<< n >> {{ kept }}\n[% endfor %]\n"),
        ("files/as-is", "{{ kept }}\r\n"),
        (
            "site.yml",
            r#"
- hosts: localhost
  gather_facts: false
  tasks:
    - template: {src: plain.j2, dest: "{{ playbook_dir }}/a"}
    - template: {src: plain.j2, dest: "{{ playbook_dir }}/b", lstrip_blocks: yes}
    - template: {src: plain.j2, dest: "{{ playbook_dir }}/c", trim_blocks: no, newline_sequence: '\r\n'}
    - template:
        src: other.j2
        dest: "{{ playbook_dir }}/out/"
        block_start_string: "[%"
        block_end_string: "%]"
        variable_start_string: "<<"
        variable_end_string: ">>"
    - copy: {src: as-is, dest: "{{ playbook_dir }}/d"}
    - copy: {content: "{{ item }}", dest: "{{ playbook_dir }}/e"}
      loop: [text, 5, {a: [1, é]}]
"#,
        ),
    ]);
    let mut proof = Proof::default();
    proof.add("files", &project, &[], &["site.yml".into()]);
    assert!(proof.mismatches.is_empty(), "{}", proof.mismatches.join("\n"));
    assert_eq!(proof.values, 8);
}
