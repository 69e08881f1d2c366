//! Every kind of input, saved in every way that people save files.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::{Outcome, Project};
use crate::{PASSWORD, encrypted};

const HOSTS: (&str, &str) = ("hosts", "[web]\nweb1\n");
const PLAY: (&str, &str) = ("site.yml", "- hosts: web\n  roles: [app]\n");
const VARS: &str = "first: 1\nv:\n  port: 80\n  text: |\n    a\n    b\nlast: 2\n";

/// A file, and a command whose output depends on it. In the command, `FILE` stands for the file.
struct Input {
    name: &'static str,
    text: String,
    command: &'static str,
    others: Vec<(&'static str, String)>,
}

fn inputs() -> Vec<Input> {
    let input = |name, text: &str, command, others: &[(&'static str, &str)]| Input {
        name,
        text: text.to_owned(),
        command,
        others: others.iter().map(|(name, text)| (*name, (*text).to_owned())).collect(),
    };
    let (locked, inline) = (
        encrypted(VARS),
        format!("v: !vault |\n  {}\n", encrypted("s").trim().replace('\n', "\n  ")),
    );
    let unlocked = [HOSTS, ("password", PASSWORD)];
    let unlock = "get web1 v -i hosts --vault-password-file password --show-secrets";
    let kubekey = "apiVersion: kubekey.kubesphere.io/v1\nkind: Inventory\nspec:\n  hosts:\n    web1:\n      v: 80\n";
    let config = "apiVersion: kubekey.kubesphere.io/v1\nkind: Config\nspec:\n  v: 81\n";
    let constructed = "plugin: ansible.builtin.constructed\ncompose:\n  v: 1 + 1\n";
    vec![
        input(
            "hosts.ini",
            "[web]\nweb1 a=1 b=x\n[web:vars]\nv={{ a }}{{ b }}\n",
            "get web v -i FILE",
            &[],
        ),
        input("hosts.yml", "web:\n  hosts:\n    web1:\n      v: 80\n", "get web v -i FILE", &[]),
        input(
            "hosts.json",
            "{\"web\": {\n  \"hosts\": {\n    \"web1\": {\"v\": 1e3}}}}\n",
            "get web v -i FILE",
            &[],
        ),
        input("hosts.toml", "[web.hosts.web1]\n  v = 80\n", "get web v -i FILE", &[]),
        input("kubekey.yaml", kubekey, "get web1 v -i FILE", &[]),
        input(
            "config.yaml",
            config,
            "get web1 v -i kubekey.yaml -c FILE",
            &[("kubekey.yaml", kubekey)],
        ),
        input("compose.yml", constructed, "get web1 v -i hosts -i FILE", &[HOSTS]),
        input("inventory/hosts", "[web]\nweb1 v=80\n", "get all v", &[]),
        input("ansible.cfg", "[defaults]\ninventory = hosts\n", "hosts all", &[HOSTS]),
        input("limit", "web1\nweb2\n", "hosts all -i web1,web2,web3 --limit @FILE", &[]),
        input("group_vars/web.yml", VARS, "get web1 v -i hosts", &[HOSTS]),
        input("group_vars/web/main.yml", VARS, "get web1 v -i hosts", &[HOSTS]),
        input("host_vars/web1.json", "{\n  \"v\": 1e3\n}\n", "get web1 v -i hosts", &[HOSTS]),
        input("extra.yml", VARS, "get web1 v -i hosts -e @FILE", &[HOSTS]),
        input("facts/web1", "{\n  \"v\": 80\n}\n", "get web1 v -i hosts --facts facts", &[HOSTS]),
        input(
            "play.yml",
            "- hosts: web\n  vars:\n    v: 80\n",
            "get web1 v -i hosts --playbook FILE",
            &[HOSTS],
        ),
        input(
            "roles/app/defaults/main.yml",
            VARS,
            "get web1 v -i hosts --playbook site.yml",
            &[HOSTS, PLAY],
        ),
        input("group_vars/all.yml", &locked, unlock, &unlocked),
        input("host_vars/web1.yml", &inline, unlock, &unlocked),
        input(
            "password",
            &format!("{PASSWORD}\n"),
            unlock,
            &[HOSTS, ("group_vars/all.yml", &locked)],
        ),
        input("patch.yml", "v:\n  - 2\n", "combine base.yml FILE", &[("base.yml", "v: [1]")]),
        input(
            "rules.yml",
            "rules:\n  - {path: v, merge: append}\n",
            "combine --rules FILE base.yml base.yml",
            &[("base.yml", "v: [1]")],
        ),
        input("ansible.ini", "[global]\nv = 80\n", "eval h \"lookup('ini', 'v')\" -i h,", &[]),
        input(
            "ansible.csv",
            "v\t80\nw\t81\n",
            "eval h \"lookup('csvfile', 'v') | int\" -i h,",
            &[],
        ),
    ]
}

/// What a way of saving must lead to.
enum Expect {
    Same,
    /// The clean file's result, or else a failure whose message has one of these words.
    SameOr(&'static [&'static str]),
    /// Anything but a crash, since the content itself is different.
    NoCrash,
}

/// `None` if the way doesn't apply to the input.
type Save = fn(&Input) -> Option<Vec<u8>>;

const WAYS: &[(&str, Save, Expect)] = &[
    ("CRLF", |input| Some(input.text.replace('\n', "\r\n").into()), Expect::Same),
    ("BOM", |input| Some(format!("\u{feff}{}", input.text).into()), Expect::Same),
    (
        "BOM and CRLF",
        |input| Some(format!("\u{feff}{}", input.text.replace('\n', "\r\n")).into()),
        Expect::Same,
    ),
    ("no final newline", |input| Some(input.text.trim_end().into()), Expect::Same),
    ("blank lines", |input| Some(format!("\n\n{}\n\n", input.text).into()), Expect::Same),
    (
        "trailing spaces",
        |input| Some(outside_block(input, |line| format!("{line}  "))),
        Expect::Same,
    ),
    ("trailing tabs", |input| Some(outside_block(input, |line| format!("{line}\t"))), Expect::Same),
    ("tabs", |input| Some(input.text.replace("  ", "\t").into()), Expect::SameOr(&["tab"])),
    (
        "--- and ...",
        |input| is_yaml(input).then(|| format!("---\n{}...\n", input.text).into()),
        Expect::Same,
    ),
    (
        "a final ---",
        |input| is_yaml(input).then(|| format!("{}---\n", input.text).into()),
        Expect::SameOr(&["document"]),
    ),
    ("UTF-16", |input| Some(utf16(&input.text)), Expect::SameOr(&["UTF-8", "utf-8"])),
    ("empty", |_| Some(Vec::new()), Expect::NoCrash),
];

fn is_yaml(input: &Input) -> bool {
    input.name.ends_with("ml") && !input.name.ends_with(".toml") && !input.text.starts_with('$')
}

/// White space in the lines of a `|` block is content.
fn outside_block(input: &Input, change: fn(&str) -> String) -> Vec<u8> {
    let line =
        |line| if matches!(line, "    a" | "    b") { line.to_owned() } else { change(line) };
    input.text.lines().map(|text| line(text) + "\n").collect::<String>().into()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

impl Input {
    fn project(&self, content: impl AsRef<[u8]>) -> Project {
        let project = Project::new(&[]);
        self.others.iter().for_each(|(name, text)| project.write(name, text));
        project.write(self.name, content);
        project
    }

    fn run(&self, project: &Project) -> Outcome {
        project.kkvars(&self.command.replace("FILE", self.name))
    }

    fn clean_result(&self) -> String {
        self.run(&self.project(&self.text)).success()
    }
}

#[test]
fn each_way_of_saving_gives_the_clean_result_or_names_the_cause() {
    let mut faults = Vec::new();
    for input in inputs() {
        let clean = input.clean_result();
        for (way, save, expect) in WAYS {
            let Some(content) = save(&input) else { continue };
            let outcome = input.run(&input.project(content));
            let is_same = outcome.code == Some(0) && outcome.stdout == clean;
            let names = |words: &[&str]| {
                outcome.code == Some(1) && words.iter().any(|word| outcome.stderr.contains(word))
            };
            let holds = match expect {
                // To Ansible the mark is part of the password.
                Expect::Same if input.name == "password" && way.contains("BOM") => {
                    names(&["byte order mark"])
                }
                Expect::Same => is_same,
                Expect::SameOr(words) => is_same || names(words),
                Expect::NoCrash => matches!(outcome.code, Some(0 | 1)),
            };
            if !holds {
                faults.push(format!("{}, {way}: {outcome:?}", input.name));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn backups_links_and_odd_paths_change_nothing() {
    for input in inputs() {
        let clean = input.clean_result();

        let project = input.project(&input.text);
        let file = project.root().join(input.name);
        let name = file.file_name().unwrap().to_str().unwrap();
        for backup in [
            format!("{name}~"),
            format!("{name}.bak"),
            format!("{name}.orig"),
            format!(".{name}.swp"),
        ] {
            fs::write(file.with_file_name(backup), "v: [stale").unwrap();
        }
        symlink("someone@host.1234", file.with_file_name(format!(".#{name}"))).unwrap();
        assert_eq!(input.run(&project).success(), clean, "{} with backups", input.name);

        let project = input.project(&input.text);
        let (file, target) = (project.root().join(input.name), project.root().join("élan vital"));
        fs::rename(&file, &target).unwrap();
        symlink(target, file).unwrap();
        assert_eq!(input.run(&project).success(), clean, "{} as a link", input.name);

        let project = Project::new(&[]);
        let files = input
            .others
            .iter()
            .map(|(name, text)| (*name, text))
            .chain([(input.name, &input.text)]);
        files.for_each(|(name, text)| project.write(&format!("mon été [1]/{name}"), text));
        let mut command = project.command(crate::common::KKVARS);
        command.current_dir(project.root().join("mon été [1]"));
        let output = command
            .args(shlex::split(&input.command.replace("FILE", input.name)).unwrap())
            .output()
            .unwrap();
        assert_eq!(
            Outcome::from(output).success(),
            clean,
            "{} in a folder with spaces and accents",
            input.name
        );
    }
}
