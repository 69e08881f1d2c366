//! A throwaway PostgreSQL on loopback.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::common::{Outcome, tool};
use crate::wait_until;

/// It has characters that a URL would rather have percent-encoded.
pub const PASSWORD: &str = "open@sesame/42";

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Server {
    folder: PathBuf,
    programs: PathBuf,
    pub port: u16,
    /// Stops the server and deletes it when its stdin closes, however the tests end.
    janitor: Child,
    databases: AtomicUsize,
}

impl Server {
    pub fn shared() -> &'static Self {
        // SCRAM is slow on purpose, and these tests connect hundreds of times.
        static SHARED: LazyLock<Server> = LazyLock::new(|| Server::new("password"));
        &SHARED
    }

    pub fn new(authentication: &str) -> Self {
        let programs = tool("initdb").canonicalize().unwrap().parent().unwrap().to_owned();
        let openssl = tool("openssl");
        let folder = tempfile::tempdir().unwrap().keep();
        if rustix::process::geteuid().is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let script = r#"read _; "$0/pg_ctl" stop -D data -m immediate; rm -rf "$PWD""#;
        let mut janitor = command(&folder, "sh");
        janitor
            .args(["-c", script])
            .arg(&programs)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let janitor = janitor.process_group(0).spawn().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { folder, programs, port, janitor, databases: AtomicUsize::new(0) };

        fs::write(server.file("password"), PASSWORD).unwrap();
        fs::set_permissions(server.file("password"), fs::Permissions::from_mode(0o644)).unwrap();
        let initdb =
            "-D data -U kk --pwfile password -E UTF8 --no-locale --no-sync --wal-segsize 1";
        server.run(server.programs.join("initdb"), &format!("{initdb} -A {authentication}"));
        let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        for authority in ["ca", "stranger"] {
            server.run(
                &openssl,
                &format!("{certificate} -subj /CN={authority} -keyout {authority}.key -out {authority}.crt"),
            );
        }
        let signed = "-subj /CN=db -CA ca.crt -CAkey ca.key -keyout data/server.key -out data/server.crt \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        server.run(&openssl, &format!("{certificate} {signed}"));
        // The last three are defaults that a writer has to overcome.
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = ''\nssl = on\nfsync = off\n\
             dynamic_shared_memory_type = mmap\nshared_buffers = 16MB\n\
             default_transaction_isolation = 'repeatable read'\nlock_timeout = 50\nsynchronous_commit = off\n"
        );
        fs::write(server.file("data/postgresql.conf"), settings).unwrap();
        server.start("unlimited");
        server
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn run(&self, program: impl AsRef<Path>, arguments: &str) {
        Outcome::from(
            command(&self.folder, program).args(arguments.split_whitespace()).output().unwrap(),
        )
        .success();
    }

    /// Starts it, with a limit on the size of its files, in blocks of 512 bytes.
    pub fn start(&self, file_size: &str) {
        let script = r#"ulimit -f "$1"; exec "$0/pg_ctl" start -w -D data -l log"#;
        let started = command(&self.folder, "sh")
            .args(["-c", script])
            .arg(&self.programs)
            .arg(file_size)
            .output();
        assert!(started.unwrap().status.success(), "{:?}", fs::read_to_string(self.file("log")));
        wait_until(|| self.psql("postgres").args(["-c", ""]).output().unwrap().status.success());
    }

    /// Stops it as a crash would.
    pub fn stop(&self) {
        self.run(self.programs.join("pg_ctl"), "stop -w -D data -m immediate");
    }

    /// `psql` for a database, or for the one that a URL ends with.
    pub fn psql(&self, database: &str) -> Command {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.env_clear().env("PGPASSWORD", PASSWORD).env("PGOPTIONS", "-c lock_timeout=0");
        psql.env("PGSSLMODE", "disable").stdin(Stdio::null());
        psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-U", "kk"]);
        psql.args(["-p", &self.port.to_string(), "-d", database.rsplit('/').next().unwrap()]);
        psql
    }

    /// Runs SQL, and returns the lines that it prints.
    #[track_caller]
    pub fn sql(&self, database: &str, sql: &str) -> Vec<String> {
        let output = self.psql(database).arg(format!("--command={sql}")).output().unwrap();
        Outcome::from(output).success().lines().map(str::to_owned).collect()
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name}"));
        format!("postgres://kk:{PASSWORD}@127.0.0.1:{}/{name}", self.port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        self.janitor.wait().unwrap();
    }
}

fn command(folder: &Path, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).stdin(Stdio::null());
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
