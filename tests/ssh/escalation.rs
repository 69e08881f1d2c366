//! `become` and passwords. These add users to the machine, so they run only as root with `KKVARS_TEST_USERS=1`.

use std::fs;
use std::process::Command;

use crate::common::{Outcome, tool};
use crate::server::{Server, assert_ends, processes_with, project, wait_until};

struct User {
    name: String,
    password: String,
}

impl User {
    /// `rule` is the rest of the user's line in sudoers.
    fn add(rule: Option<&str>) -> Option<Self> {
        if std::env::var_os("KKVARS_TEST_USERS").is_none() {
            eprintln!(
                "SKIPPED: set KKVARS_TEST_USERS=1, as root, to let the tests add and remove users"
            );
            return None;
        }
        tool("sudo")?;
        let name = format!("kkvars{:08x}", rand::random::<u32>());
        let user = Self { name, password: format!("it's $x {:x}", rand::random::<u128>()) };
        user.administer(
            r#"useradd -M -d / -s /bin/sh "$NAME" && echo "$NAME:$PASSWORD" | chpasswd"#,
        );
        if let Some(rule) = rule {
            user.administer(&format!(r#"umask 337; echo "$NAME {rule}" >"/etc/sudoers.d/$NAME""#));
        }
        Some(user)
    }

    fn administer(&self, script: &str) {
        // The user database takes one change at a time.
        let lock = fs::File::open("/etc/sudoers").unwrap();
        lock.lock().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", &format!("PATH=$PATH:/usr/sbin; {script}")]);
        Outcome::from(
            command.env("NAME", &self.name).env("PASSWORD", &self.password).output().unwrap(),
        )
        .success();
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.administer(r#"rm -f "/etc/sudoers.d/$NAME"; userdel -f "$NAME""#);
    }
}

/// Runs `tasks` as `login`, with `vars` in a file.
fn run_as(server: &Server, login: &User, vars: serde_json::Value, tasks: &str) -> Outcome {
    let project = project(&format!("a ansible_user={}", login.name), tasks);
    project.write("host_vars/a.json", vars.to_string());
    server.run(&project, "")
}

const WHO: &str = "
    - {command: id -un, register: plain}
    - {command: id -un, register: first, become: true}
    - {command: id -un, register: second, become: true, become_user: '{{ other }}'}
    - {command: id -un, register: again}
    - assert: {that: [plain.stdout == ansible_user, first.stdout == 'root', second.stdout == other, again.stdout == ansible_user]}";

#[test]
fn sudo_without_a_password_shares_the_connection() {
    let (Some(server), Some(user)) = (Server::start(), User::add(Some("ALL=(ALL) NOPASSWD: ALL")))
    else {
        return;
    };
    run_as(&server, &user, serde_json::json!({"other": "nobody"}), WHO).success();
    assert_eq!(server.logins(), 1);
    server.assert_nothing_left();
}

#[test]
fn sudo_takes_a_password_and_names_a_missing_or_wrong_one() {
    let (Some(server), Some(user)) = (Server::start(), User::add(Some("ALL=(ALL) ALL"))) else {
        return;
    };
    let with = |password: Option<&str>| {
        run_as(
            &server,
            &user,
            serde_json::json!({"other": "nobody", "ansible_become_password": password}),
            WHO,
        )
    };
    with(Some(&user.password)).success();
    assert_ends(&with(None), 2, &["Missing sudo password"]);
    assert_ends(&with(Some("wrong")), 2, &["Incorrect sudo password"]);
}

#[test]
fn su_works_with_and_without_a_password() {
    let (Some(server), Some(user), Some(other)) =
        (Server::start(), User::add(None), User::add(None))
    else {
        return;
    };
    let tasks = format!(
        "
    - {{command: id -un, register: who, become: true, become_method: su, become_user: {0}}}
    - assert: {{that: who.stdout == '{0}'}}",
        other.name
    );
    let with = |password: Option<&str>| {
        run_as(&server, &user, serde_json::json!({"ansible_become_pass": password}), &tasks)
    };
    with(Some(&other.password)).success();
    assert_ends(&with(None), 2, &["Missing su password"]);
    assert_ends(&with(Some("wrong")), 2, &["Incorrect su password"]);
    server.run(&project("a\nb ansible_connection=local", &tasks), "").success();
}

#[test]
fn passwords_log_in_and_stay_out_of_arguments_and_files() {
    let Some(user) = User::add(Some("ALL=(ALL) ALL")) else { return };
    let Some(server) =
        Server::with_options(&["-oPasswordAuthentication=yes", "-oPubkeyAuthentication=no"])
    else {
        return;
    };
    let root = server.files.root().display();
    let tasks = format!(
        " [{{shell: 'cd {root}; touch waiting; until [ -f go ]; do sleep 0.05; done', become: true}}]"
    );
    let vars = serde_json::json!({"ansible_password": user.password, "ansible_become_password": user.password});
    let random_part = user.password.rsplit(' ').next().unwrap();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| run_as(&server, &user, vars, &tasks));
        wait_until("the task runs", || server.path("waiting").exists() || run.is_finished());
        let processes = processes_with(random_part);
        let files =
            server.files.command("grep").args(["-rlD", "skip", random_part, "."]).output().unwrap();
        server.files.write("go", "");
        run.join().unwrap().success();
        assert_eq!((processes, files.stdout), (vec![], vec![]));
    });
    let wrong =
        run_as(&server, &user, serde_json::json!({"ansible_password": "wrong"}), " [ping: ]");
    assert_ends(&wrong, 4, &["UNREACHABLE!", "Permission denied"]);
}
