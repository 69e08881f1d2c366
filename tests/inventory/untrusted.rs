//! `--untrusted` reads no environment variable, and no file that isn't the project's own.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::common::{KKVARS, Outcome, Project};

/// Stands in every outside file and environment variable.
const PRIVATE: &str = "private-4711";

/// A project beside a home folder that it must not see.
struct Checkout {
    project: Project,
    home: Project,
}

impl Checkout {
    fn new(files: &[(&str, &str)]) -> Self {
        let settings = format!("[defaults]\nansible_managed = {PRIVATE}\n");
        let vars = format!("x: {PRIVATE}\n");
        let home = Project::new(&[
            (".ansible.cfg", &settings),
            ("vars/all.yml", &vars),
            (".ansible/roles/web/defaults/main.yml", &vars),
            (".ansible/collections/ansible_collections/a/b/roles/web/defaults/main.yml", &vars),
        ]);
        Self { project: Project::new(&[&[("inventory", "web1")], files].concat()), home }
    }

    fn link(&self, name: &str, in_home: &str) {
        symlink(self.home.root().join(in_home), self.project.root().join(name)).unwrap();
    }

    fn git(&self, line: &str) {
        let output = self.project.command("git").args(line.split(' ')).output().unwrap();
        Outcome::from(output).success();
    }

    fn trusting(&self, line: &str) -> Outcome {
        let mut command = self.project.command(KKVARS);
        command.args(shlex::split(line).unwrap()).env("HOME", self.home.root());
        command.env("TOKEN", PRIVATE).env("ANSIBLE_REMOTE_USER", PRIVATE);
        command.output().unwrap().into()
    }

    /// Also asserts that nothing private is printed.
    #[track_caller]
    fn kkvars(&self, line: &str) -> Outcome {
        let outcome = self.trusting(&format!("{line} --untrusted"));
        assert!(!format!("{outcome:?}").contains(PRIVATE), "{line}: {outcome:?}");
        outcome
    }

    #[track_caller]
    fn eval(&self, expression: &str) -> Outcome {
        self.kkvars(&format!("eval web1 \"{expression}\" -o json"))
    }
}

#[test]
fn the_settings_come_from_the_projects_own_file_alone() {
    let checkout = Checkout::new(&[("banner.j2", "{{ ansible_managed }}")]);
    assert_eq!(checkout.trusting("render web1 banner.j2").success(), PRIVATE);
    assert_eq!(checkout.kkvars("render web1 banner.j2").success(), "Ansible managed");
    checkout.link("ansible.cfg", ".ansible.cfg");
    checkout.kkvars("render web1 banner.j2").fails_with(&["--untrusted", "ansible.cfg"]);
}

#[test]
fn paths_in_the_settings_are_not_expanded() {
    for (setting, cause) in [
        ("inventory = hosts-$TOKEN", "hosts-$TOKEN"),
        ("inventory = ~/vars/all.yml", "--untrusted"),
        ("roles_path = roles-${TOKEN}", "not found"),
        ("roles_path = ~/.ansible/roles", "not found"),
    ] {
        let settings = format!("[defaults]\n{setting}");
        let checkout = Checkout::new(&[
            ("ansible.cfg", &settings),
            ("site.yml", "[{hosts: all, roles: [web]}]"),
        ]);
        let playbook = if setting.starts_with("roles") { "--playbook site.yml" } else { "" };
        checkout.kkvars(&format!("get all {playbook}")).fails_with(&[cause]);
    }
}

#[test]
fn installed_roles_and_collections_are_passed_over() {
    let checkout = Checkout::new(&[
        ("role.yml", "[{hosts: all, roles: [web]}]"),
        ("collection.yml", "[{hosts: all, roles: [a.b.web]}]"),
    ]);
    for playbook in ["role.yml", "collection.yml"] {
        let line = format!("get web1 x -o json --playbook {playbook}");
        assert_eq!(checkout.trusting(&line).json(), PRIVATE);
        checkout.kkvars(&line).fails_with(&["not found"]);
    }
    checkout.project.write("ansible.cfg", "[defaults]\nroles_path = ~/.ansible/roles:/opt:own");
    checkout.project.write("own/web/defaults/main.yml", "x: own");
    assert_eq!(checkout.kkvars("get web1 x -o json --playbook role.yml").json(), "own");
}

#[test]
fn a_template_reads_no_environment_variable() {
    let checkout = Checkout::new(&[]);
    for expression in [
        "'$TOKEN' | expandvars",
        "'~' | expanduser",
        "'~root' | expanduser",
        "lookup('file', '~/vars/all.yml')",
        "q('fileglob', '~/vars/*')",
        "lookup('config', 'ANSIBLE_HOME')",
        "lookup('config', 'DEFAULT_ROLES_PATH')",
    ] {
        checkout.eval(expression).fails_with(&["--untrusted"]);
    }
    assert_eq!(checkout.eval("lookup('config', 'DEFAULT_REMOTE_USER')").json(), json!(null));
}

#[test]
fn what_exists_outside_makes_no_difference() {
    let checkout = Checkout::new(&[("inside", "")]);
    let (home, root) = (checkout.home.root().display(), checkout.project.root().display());
    for name in ["vars", "missing"] {
        checkout.link(name, name);
        for path in [
            format!("{home}/{name}/all.yml"),
            format!("{name}/all.yml"),
            // This one ends inside, but only if the folder on the way exists.
            format!("{home}/{name}/../../../../../../../../..{root}/inside"),
        ] {
            for expression in [
                format!("'{path}' is exists"),
                format!("'{path}' is file"),
                format!("'{path}' is link"),
                format!("'{path}' | realpath"),
                format!("'{path}*' | fileglob"),
            ] {
                checkout.eval(&expression).fails_with(&["--untrusted"]);
            }
        }
        for lookup in ["'file', 'PATH'", "'first_found', ['PATH', 'inside']", "'fileglob', 'PATH'"]
        {
            let lookup = lookup.replace("PATH", &format!("{name}/all.yml"));
            checkout.eval(&format!("q({lookup}, errors='ignore')")).fails_with(&["--untrusted"]);
        }
    }
    assert_eq!(checkout.eval("['inside' is file, 'other' is exists]").json(), json!([true, false]));
}

#[test]
fn a_link_out_of_the_project_is_an_error_and_not_a_missing_file() {
    for name in ["group_vars", "host_vars/web1.yml", "host_vars/web1/a.yml", "kkvars.yml"] {
        for target in ["vars/all.yml", "missing"] {
            let checkout = Checkout::new(&[]);
            std::fs::create_dir_all(checkout.project.root().join(name).parent().unwrap()).unwrap();
            checkout.link(name, target);
            checkout.kkvars("get web1").fails_with(&["--untrusted", name]);
        }
    }
}

#[test]
fn the_project_may_be_named_through_a_link() {
    let checkout = Checkout::new(&[]);
    let link = checkout.home.root().join("work");
    symlink(checkout.project.root(), &link).unwrap();
    let line = format!("hosts all -o json -i {}/inventory", link.display());
    assert_eq!(checkout.kkvars(&line).json(), json!(["web1"]));
}

#[test]
fn only_what_git_tracks_is_read() {
    let checkout = Checkout::new(&[("motd", "welcome"), (".gitignore", ".env\nmotd\n")]);
    checkout.git("init -q");
    checkout.git(&format!("config http.extraheader {PRIVATE}"));
    checkout.project.write(".env", PRIVATE);
    symlink(".env", checkout.project.root().join("link")).unwrap();
    checkout.eval("lookup('file', '.env')").fails_with(&["git does not track"]);

    checkout.git("add --force inventory motd link");
    // A pull request can change what git ignores.
    checkout.project.write(".gitignore", "");
    assert_eq!(checkout.eval("lookup('file', 'motd')").json(), "welcome");
    for file in [".env", "link", ".git/config", "./.git/../.git/config"] {
        for lookup in ["file", "template", "unvault"] {
            checkout.eval(&format!("lookup('{lookup}', '{file}')")).fails_with(&["--untrusted"]);
        }
    }
    checkout.project.write("group_vars/all.yml", "x: 1");
    checkout.kkvars("get web1").fails_with(&["group_vars/all.yml", "git does not track"]);
}

#[test]
fn the_repositorys_own_configuration_starts_no_program() {
    let checkout = Checkout::new(&[("monitor", "#!/bin/sh\ntouch ran\n")]);
    checkout.git("init -q");
    checkout.git("add .");
    checkout.git("config core.fsmonitor ./monitor");
    assert_eq!(checkout.kkvars("hosts all -o json").json(), json!(["web1"]));
    assert!(!checkout.project.root().join("ran").exists());
}
