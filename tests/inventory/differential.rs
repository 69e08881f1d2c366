//! Seeded small inventories, compared with ansible-core. `KKVARS_INVENTORIES=2000` makes the run longer.

use std::fmt::Write;
use std::sync::Arc;

use kkvars::loader::settings::ConfigFile;
use kkvars::loader::{Loader, LoaderOptions};
use kkvars::store::{Sources, Store};
use rand::prelude::*;
use serde_json::{Value, json};

use crate::common::{Outcome, Project, checkout, tool};

const GROUPS: &[&str] = &["web", "db", "eu", "Prod", "web-2", "a.b", "_z", "zone9"];
const HOSTS: &[&str] = &["w1", "w2", "w3", "db1.example.net", "db2.example.net", "192.0.2.1"];
const VARIABLES: &[&str] =
    &["a", "b", "c", "d", "ansible_port", "ansible_group_priority", "group_names"];

struct Generator {
    random: StdRng,
    project: Project,
    /// A group's children come after it, so most inventories have no cycle.
    groups: Vec<&'static str>,
    /// Each value is unique, so that a wrong winner shows.
    last_value: u32,
}

impl Generator {
    fn pick(&mut self, items: &[&'static str]) -> &'static str {
        items.choose(&mut self.random).unwrap()
    }

    fn some(&mut self, items: &[&'static str], chance: f64) -> Vec<&'static str> {
        let mut chosen: Vec<_> =
            items.iter().copied().filter(|_| self.random.random_bool(chance)).collect();
        chosen.shuffle(&mut self.random);
        chosen
    }

    fn vars(&mut self, priority_chance: f64) -> serde_json::Map<String, Value> {
        let mut vars = serde_json::Map::new();
        for name in self.some(&VARIABLES[..4], 0.35) {
            self.last_value += 1;
            vars.insert(name.into(), self.last_value.into());
        }
        if self.random.random_bool(priority_chance) {
            vars.insert("ansible_group_priority".into(), self.random.random_range(-1..4).into());
        }
        vars
    }

    fn hosts(&mut self) -> Vec<&'static str> {
        let mut hosts = self.some(HOSTS, 0.25);
        hosts.extend(self.some(&["w[1:2]", "w3:2200", "db[1:2].example.net:22"], 0.08));
        hosts
    }

    fn children(&mut self, group: &str) -> Vec<&'static str> {
        let first = self.groups.iter().position(|name| *name == group).map_or(0, |at| at + 1);
        let first = if self.random.random_bool(0.01) { 0 } else { first };
        if group == "ungrouped" {
            Vec::new()
        } else {
            self.some(&self.groups.clone()[first..], 0.25)
        }
    }

    fn sections(&mut self) -> Vec<&'static str> {
        let mut sections = self.some(&self.groups.clone(), 0.99);
        for special in self.some(&["all", "ungrouped"], 0.4) {
            sections.insert(self.random.random_range(0..=sections.len()), special);
        }
        sections
    }

    fn ini(&mut self) -> String {
        let pairs = |vars: serde_json::Map<_, _>, end| -> String {
            vars.iter().map(|(name, value)| format!("{name}={value}{end}")).collect()
        };
        let mut sections = Vec::new();
        for group in self.sections() {
            let mut text = format!("[{group}]\n");
            for host in self.hosts() {
                writeln!(text, "{host} {}", pairs(self.vars(0.02), " ")).unwrap();
            }
            sections.push(text);
            let children = self.children(group);
            if !children.is_empty() {
                sections.push(format!("[{group}:children]\n{}\n", children.join("\n")));
            }
            if self.random.random_bool(0.7) {
                let vars = format!("[{group}:vars]\n{}", pairs(self.vars(0.3), "\n"));
                let earliest = if self.random.random_bool(0.05) { 0 } else { sections.len() };
                sections.insert(self.random.random_range(earliest..=sections.len()), vars);
            }
        }
        format!("{}\n{}", self.some(HOSTS, 0.1).join("\n"), sections.concat())
    }

    fn group(&mut self, name: &str, depth: usize) -> Value {
        let hosts: Value = self.hosts().into_iter().map(|host| (host, self.vars(0.02))).collect();
        let children = self.children(name).into_iter().map(|child| {
            (
                child,
                if depth < 2 && self.random.random_bool(0.3) {
                    self.group(child, depth + 1)
                } else {
                    Value::Null
                },
            )
        });
        let children: Value = children.collect();
        json!({"children": children, "hosts": hosts, "vars": self.vars(0.3)})
    }

    fn document(&mut self) -> String {
        self.sections()
            .into_iter()
            .map(|name| (name, self.group(name, 0)))
            .collect::<Value>()
            .to_string()
    }

    fn script(&mut self) -> String {
        let group = |name| {
            (
                name,
                json!({"hosts": self.some(HOSTS, 0.25), "children": self.children(name), "vars": self.vars(0.3)}),
            )
        };
        let mut listing: Value = GROUPS[..4].iter().copied().map(group).collect();
        listing["_meta"] = json!({"hostvars": HOSTS.iter().map(|host| (*host, self.vars(0.0))).collect::<Value>()});
        format!("#!/bin/sh\necho '{listing}'\n")
    }

    fn vars_files(&mut self, folder: &str) {
        let groups = [GROUPS, &["all", "all", "ungrouped"]].concat();
        for (kind, owners) in [("group_vars", groups.as_slice()), ("host_vars", HOSTS)] {
            for owner in self.some(owners, 0.3) {
                for ending in
                    self.some(&[".yml", ".yaml", ".json", "/b.yml", "/a/x.yml", "/c"], 0.3)
                {
                    let vars = Value::from(self.vars(0.05));
                    self.project
                        .write(&format!("{folder}/{kind}/{owner}{ending}"), vars.to_string());
                }
            }
        }
    }

    fn pattern(&mut self) -> String {
        const OTHERS: &[&str] =
            &["all", "*", "w*", "*b*", "w?", "w[!1]", "~w[12]", r"~.*\.net$", "nope", "localhost"];
        let separator = self.pick(&[",", ":", ", "]);
        let terms = (0..self.random.random_range(1..4)).map(|_| {
            let names = *[GROUPS, GROUPS, HOSTS, OTHERS].choose(&mut self.random).unwrap();
            let subscript = if self.random.random_bool(0.2) {
                &["[0]", "[-1]", "[1:]", "[0:1]", "[2]"][..]
            } else {
                &[""]
            };
            [self.pick(&["", "", "", "!", "&"]), self.pick(names), self.pick(subscript)].concat()
        });
        terms.collect::<Vec<_>>().join(separator)
    }
}

struct Question {
    project: Project,
    sources: Vec<String>,
    patterns: Vec<String>,
}

fn generate(seed: u64) -> Question {
    let mut generator = Generator {
        random: StdRng::seed_from_u64(seed),
        project: Project::new(&[]),
        groups: Vec::new(),
        last_value: 0,
    };
    generator.groups = generator.some(GROUPS, 0.7);
    let mut sources = Vec::new();
    for number in 0..generator.random.random_range(1..=2) {
        let folder = generator.pick(&["one", "two", "."]);
        let (extension, text) = match generator.random.random_range(0..7) {
            0..3 => ("ini", generator.ini()),
            3..6 => ("yml", generator.document()),
            _ => ("sh", generator.script()),
        };
        let file = format!("{folder}/hosts{number}.{extension}");
        generator.project.write(&file, text);
        sources.push(if folder != "." && generator.random.random_bool(0.3) {
            folder.to_owned()
        } else {
            file
        });
    }
    ["one", "two", "."].into_iter().for_each(|folder| generator.vars_files(folder));
    let patterns: Vec<_> = (0..12).map(|_| generator.pattern()).collect();
    let question = json!({"sources": sources, "patterns": patterns, "variables": VARIABLES});
    generator.project.write("question.json", question.to_string());
    Question { project: generator.project, sources, patterns }
}

fn answer(question: &Question) -> Option<Value> {
    let mut options = LoaderOptions::default();
    options.root = question.project.root().to_owned();
    options.config_file = ConfigFile::None;
    let loader = Loader::open(options).unwrap();
    let mut sources = Sources::default();
    sources.inventories.clone_from(&question.sources);
    let snapshot = Store::open(&sources, Arc::new(loader)).ok()?.snapshot();
    let (inventory, resolver) = (snapshot.inventory(), snapshot.resolver());
    let variables = |host| -> Value {
        let scope = resolver.scope(host).unwrap();
        VARIABLES
            .iter()
            .filter_map(|name| Some((*name, json!(scope.variable(name).unwrap()?))))
            .collect()
    };
    let select = |pattern: &String| -> Option<Vec<_>> {
        Some(
            inventory
                .select(pattern)
                .ok()?
                .into_iter()
                .map(|host| inventory.name(host).as_str())
                .collect(),
        )
    };
    let hosts = inventory.select("all").unwrap().into_iter();
    Some(json!({
        "groups": inventory.groups_value(),
        "hosts": hosts.map(|host| (inventory.name(host).as_str(), variables(host))).collect::<Value>(),
        "patterns": question.patterns.iter().map(select).collect::<Vec<_>>(),
    }))
}

#[test_with::executable(target/tools/bin/ansible-python)]
#[test]
fn generated_inventories_agree_with_ansible() {
    let python = tool("ansible-python");
    let count = std::env::var("KKVARS_INVENTORIES").map_or(60, |count| count.parse().unwrap());
    let questions: Vec<_> = (0..count).map(generate).collect();
    let mut oracle = questions[0].project.command(python);
    oracle
        .arg(checkout().join("tests/inventory/oracle.py"))
        .args(questions.iter().map(|asked| asked.project.root()));
    let answers = Outcome::from(
        oracle.env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "1").output().unwrap(),
    )
    .json();
    let mut compared = 0;
    for (seed, question) in questions.iter().enumerate() {
        let (want, got) = (&answers[seed], answer(question));
        let about = format!("seed {seed}, sources {:?}", question.sources);
        assert_eq!(got.is_some(), !want.is_null(), "whether it loads: {about}");
        let Some(got) = got else { continue };
        let is_ordered = want["ordered"] == true;
        let hosts = |list: &Value| {
            let mut names: Option<Vec<String>> = serde_json::from_value(list.clone()).unwrap();
            names.iter_mut().filter(|_| !is_ordered).for_each(|names| names.sort());
            names
        };
        let groups = |answer: &Value| -> Vec<_> {
            answer["groups"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, list)| (name.clone(), hosts(list)))
                .collect()
        };
        assert_eq!(groups(&got), groups(want), "{about}");
        assert_eq!(got["hosts"], want["hosts"], "{about}");
        for (at, pattern) in question
            .patterns
            .iter()
            .enumerate()
            .filter(|(_, text)| is_ordered || !text.contains('['))
        {
            assert_eq!(
                hosts(&got["patterns"][at]),
                hosts(&want["patterns"][at]),
                "{pattern}: {about}"
            );
        }
        compared += 1;
    }
    assert!(compared > count / 2, "only {compared} of {count} inventories were valid");
    eprintln!("{compared} of {count} inventories were valid, and Ansible refuses the rest too");
}
