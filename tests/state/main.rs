//! Stored layers: one suite that runs on both back ends, and what is particular to each.

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod faults;
mod input;
mod inventories;
mod library;
mod migration;
mod postgres;
mod saving;
mod server;
mod sqlite;

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::{KKVARS, Outcome, Project};
use kkvars::loader::{Loader, LoaderOptions};
use serde_json::Value as Json;
use server::Server;

/// Makes two tests of each function that takes a [`Site`].
macro_rules! on_both_back_ends {
    ($($test:ident),+ $(,)?) => {
        mod on_sqlite {
            $(#[test] fn $test() { super::$test(&crate::Site::sqlite()) })+
        }
        mod on_postgres {
            $(
                #[test_with::executable(target/tools/bin/initdb, openssl)]
                #[test]
                fn $test() { super::$test(&crate::Site::postgres(crate::Server::shared())) }
            )+
        }
    };
}
use on_both_back_ends;

const INVENTORY: &str = "
all:
  vars: {app: {port: 80, name: shop}, count: 0, packages: [curl, ntp], users: [{name: deploy}, {name: guest}]}
  children:
    web: {hosts: {web1: {rack: 1}, web2: {rack: 2}}}
    db: {hosts: {db1: {rack: 3}}}
";

/// A project and its state.
struct Site<'s> {
    project: Project,
    location: String,
    server: Option<&'s Server>,
}

impl<'s> Site<'s> {
    fn sqlite() -> Self {
        let project =
            Project::new(&[("inventory/hosts.yml", INVENTORY), ("password", "vault words")]);
        let location = project.root().join(".kkvars/state.db").display().to_string();
        Self { project, location, server: None }
    }

    fn postgres(server: &'s Server) -> Self {
        Self { location: server.database(), server: Some(server), ..Self::sqlite() }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.project.command(KKVARS);
        command.args(shlex::split(line).unwrap()).env("KKVARS_STATE", &self.location);
        command
    }

    fn run(&self, line: &str) -> Outcome {
        self.command(line).output().unwrap().into()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Json {
        self.run(&format!("{line} -o json")).json()
    }

    /// The numbers that `history` lists with these arguments.
    #[track_caller]
    fn revisions(&self, arguments: &str) -> Vec<u64> {
        let history = self.json(&format!("history {arguments}"));
        history
            .as_array()
            .unwrap()
            .iter()
            .map(|revision| revision["revision"].as_u64().unwrap())
            .collect()
    }

    /// Runs SQL behind kkvars' back, and returns the first column, which must be text.
    fn sql(&self, sql: &str) -> Vec<String> {
        if let Some(server) = self.server {
            return server.sql(&self.location, sql);
        }
        let connection = rusqlite::Connection::open(&self.location).unwrap();
        let mut statement = connection.prepare(sql).unwrap();
        statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// The URL for a new role that has this privilege on the tables of a schema.
    fn new_role(&self, privilege: &str, schema: &str) -> String {
        let role = format!("role_{}", self.location.rsplit('/').next().unwrap());
        self.sql(&format!(
            "CREATE ROLE {role} LOGIN PASSWORD '{}';
            GRANT {privilege} ON ALL TABLES IN SCHEMA {schema} TO {role}",
            server::PASSWORD
        ));
        self.location.replace("//kk:", &format!("//{role}:"))
    }

    fn loader(&self) -> Arc<Loader> {
        let mut options = LoaderOptions::default();
        options.root = self.project.root().to_owned();
        Arc::new(Loader::open(options).unwrap())
    }

    /// All that is stored, as text.
    fn dump(&self) -> String {
        if self.server.is_none() {
            return std::fs::read(&self.location)
                .unwrap_or_default()
                .into_iter()
                .map(char::from)
                .collect();
        }
        let tables = self
            .sql("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public' ORDER BY 1");
        tables
            .iter()
            .map(|table| {
                format!("{table}{:?}", self.sql(&format!("SELECT t::text FROM {table} t")))
            })
            .collect()
    }
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}
