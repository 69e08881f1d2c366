//! `include_tasks` and `import_tasks` take the file that Ansible takes.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::common::Project;

/// A chain of includes, and the folders in which Ansible looks for the last file.
struct Layout {
    chain: &'static str,
    order: Vec<String>,
}

fn layouts() -> Vec<Layout> {
    let lines = include_str!("include-order.txt").lines();
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let layout = |pair: &[&'static str]| Layout {
        chain: pair[0],
        order: pair[1].split(' ').map(spelt_out).collect(),
    };
    lines.chunks(2).map(layout).collect()
}

fn spelt_out(path: &str) -> String {
    path.replace("ROLE", "PLAY/roles/app").replace("PLAY", "play")
}

/// Writes the playbook, and returns the file in which the chain starts.
fn start(project: &Project, how: &str) -> &'static str {
    let mut first_file = "play/roles/app/tasks/main.yml";
    let body = match how {
        "role" => "roles: [app]",
        "include_role" => "tasks: [include_role: {name: app}]",
        "import_role" => "tasks: [import_role: {name: app}]",
        "tasks_from" => {
            first_file = "play/roles/app/tasks/a/one.yml";
            "tasks: [include_role: {name: app, tasks_from: a/one.yml}]"
        }
        "handler" => {
            project.write(first_file, "- {debug: {}, changed_when: true, notify: step}");
            first_file = "play/roles/app/handlers/main.yml";
            "roles: [app]"
        }
        "nested_role" => {
            project.write("play/roles/outer/tasks/main.yml", "- include_tasks: o/one.yml");
            project.write("play/roles/outer/tasks/o/one.yml", "- include_role: {name: app}");
            "roles: [outer]"
        }
        "play" | "play_in_role" => {
            if how == "play_in_role" {
                project.write("play/tasks/main.yml", "[]");
            }
            first_file = "play/site.yml";
            "tasks:"
        }
        _ => panic!("no chain starts with {how}"),
    };
    project
        .write("play/site.yml", format!("- hosts: localhost\n  gather_facts: false\n  {body}\n"));
    first_file
}

fn project_with(chain: &str) -> Project {
    let project = Project::new(&[]);
    let mut steps = chain.split(" > ");
    let mut file = start(&project, steps.next().unwrap()).to_owned();
    for step in steps {
        let (how, target) = step.split_once(' ').unwrap_or((step, "probe.yml="));
        let (name, next_file) = target.split_once('=').unwrap();
        let before = fs::read_to_string(project.root().join(&file)).unwrap_or_default();
        let task = json!({"name": "step", format!("{how}_tasks"): name});
        project.write(&file, format!("{before}  - {task}\n"));
        file = spelt_out(next_file);
    }
    project
}

/// Puts the file in all `folders`, and takes away the one that runs until none does.
fn order_of_search(chain: &str, folders: &BTreeSet<String>) -> Vec<String> {
    let project = project_with(chain);
    for folder in folders {
        let task = format!("- {{name: step, debug: {{msg: '<<{folder}>>'}}}}");
        project.write(&format!("{folder}/probe.yml"), task);
    }
    let mut order = Vec::new();
    loop {
        let outcome = project.kkvars("run play/site.yml");
        let Some((_, rest)) = outcome.stdout.split_once("<<") else {
            assert!(outcome.stderr.contains("'probe.yml' was not found"), "{chain}: {outcome:?}");
            return order;
        };
        let (folder, _) = rest.split_once(">>").unwrap();
        fs::remove_file(project.root().join(folder).join("probe.yml")).unwrap();
        order.push(folder.to_owned());
    }
}

#[test]
fn files_are_tried_in_ansibles_order_and_nowhere_else() {
    let layouts = layouts();
    let mut folders: BTreeSet<_> = layouts.iter().flat_map(|layout| layout.order.clone()).collect();
    folders.extend(["play/roles/outer/tasks".into(), "play/roles/outer/tasks/o".into()]);
    for Layout { chain, order } in layouts {
        assert_eq!(order_of_search(chain, &folders), order, "{chain}");
    }
}
