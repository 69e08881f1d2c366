//! A throwaway sshd, and projects whose hosts all lead to it.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::common::{KKVARS, Outcome, Project, checkout, tool};

/// The users of [`Server::with_users`], by what `sudo` lets them do, and the password of all.
pub const TRUSTED: &str = "kkvars-trusted";
pub const ADMIN: &str = "kkvars-admin";
pub const PLAIN: &str = "kkvars-plain";
pub const PASSWORD: &str = "it's $x made-up-5d41402a";

pub struct Server {
    pub files: Project,
    pub port: u16,
    sshd: Child,
}

impl Server {
    pub fn start() -> Self {
        Self::with_options(&[])
    }

    pub fn with_options(options: &[&str]) -> Self {
        Self::spawn(options, |files| files.command(checkout().join("tests/sshd")))
    }

    /// A server with users of its own. It needs root.
    pub fn with_users(options: &[&str]) -> Self {
        let unshare = tool("unshare");
        Self::spawn(options, |files| {
            let mut command = files.command(&unshare);
            command.arg("--mount").arg(checkout().join("tests/sshd-with-users"));
            command.env("PASSWORD", PASSWORD);
            command
        })
    }

    fn spawn(options: &[&str], program: impl Fn(&Project) -> Command) -> Self {
        let files =
            Project::new(&[("banner", "Authorised users only {\n"), ("controller/.keep", "")]);
        fs::set_permissions(files.root(), Permissions::from_mode(0o755)).unwrap();
        files.write("home/.bashrc", "printf 'noise without a line end'; echo more noise >&2\n");
        let port = free_port();
        let mut command = program(&files);
        command
            .arg(files.root())
            .arg(port.to_string())
            .arg(format!("-oBanner={}/banner", files.root().display()));
        let mut server = Self { sshd: command.args(options).spawn().unwrap(), files, port };
        let pid_file = server.path("pid");
        wait_until("sshd listens", || {
            assert_eq!(server.sshd.try_wait().unwrap(), None, "sshd has ended");
            pid_file.exists()
        });
        server
    }

    pub fn pid(&self) -> u32 {
        self.sshd.id()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.files.root().join(name)
    }

    pub fn ssh_args(&self) -> String {
        format!("-F {}", self.path("ssh_config").display())
    }

    /// kkvars, with `line` for its arguments.
    pub fn command(&self, project: &Project, line: &str) -> Command {
        let mut command = project.command(KKVARS);
        command
            .env("ANSIBLE_SSH_COMMON_ARGS", self.ssh_args())
            .env("TMPDIR", self.path("controller"));
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, project: &Project, flags: &str) -> Outcome {
        self.command(project, &format!("{RUN} {flags}")).output().unwrap().into()
    }

    /// Runs `tasks` on one host that has `vars`.
    pub fn run_with(&self, vars: serde_json::Value, tasks: &str) -> Outcome {
        let project = project("a", tasks);
        project.write("host_vars/a.json", vars.to_string());
        self.run(&project, "")
    }

    pub fn logins(&self) -> usize {
        self.files.read("log").matches("Accepted ").count()
    }

    /// No temporary file at either end, and no ssh.
    #[track_caller]
    pub fn assert_nothing_left(&self) {
        let names = |folder| {
            fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().file_name())
        };
        let left: Vec<_> =
            names("tmp").chain(names("controller")).filter(|name| name != ".keep").collect();
        assert!(left.is_empty(), "{left:?}");
        assert_eq!(processes_with(&self.ssh_args()), Vec::<String>::new());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.sshd.kill().unwrap();
        self.sshd.wait().unwrap();
    }
}

pub const RUN: &str = "run site.yml -i hosts.ini";

/// A project with one play on `hosts`, which are lines of an inventory.
pub fn project(hosts: &str, tasks: &str) -> Project {
    let play = format!("- hosts: all\n  gather_facts: false\n  tasks:{tasks}\n");
    Project::new(&[("hosts.ini", &format!("{hosts}\n")), ("site.yml", &play)])
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The command lines that hold `text`.
pub fn processes_with(text: &str) -> Vec<String> {
    let listing = Command::new("ps").args(["-Aww", "-o", "args="]).output().unwrap().stdout;
    String::from_utf8_lossy(&listing)
        .lines()
        .filter(|line| line.contains(text))
        .map(str::to_owned)
        .collect()
}

pub fn signal(name: &str, pid: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", "kill -s $0 $1", name, pid.trim()])
            .status()
            .unwrap()
            .success()
    );
}

/// Asserts the exit code, and that the output holds each of `words`.
#[track_caller]
pub fn assert_ends(outcome: &Outcome, code: i32, words: &[&str]) {
    let printed = format!("{}{}", outcome.stdout, outcome.stderr);
    assert_eq!(outcome.code, Some(code), "{printed}");
    for word in words {
        assert!(printed.contains(word), "no {word:?} in: {printed}");
    }
}
