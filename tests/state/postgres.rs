//! Reaching PostgreSQL as `psql` does, and what only it has.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use crate::Site;
use crate::common::Outcome;
use crate::server::{PASSWORD, Server};

#[test_with::executable(target/tools/bin/initdb, openssl)]
#[test]
fn postgres_checks_the_certificate_as_sslmode_asks() {
    let server = Server::shared();
    let site = Site::postgres(server);
    let trusting = |name: &str| format!("sslrootcert={}", server.file(name).display());
    let set = |url: &str, query: &str| site.run(&format!("set web1 a=1 --state '{url}?{query}'"));
    let url = &site.location;
    // The certificate names only the address.
    let by_name = url.replace("127.0.0.1", "localhost");
    set(url, "sslmode=require").success();
    set(url, &format!("sslmode=verify-full&{}", trusting("ca.crt"))).success();
    set(&by_name, &format!("hostaddr=127.0.0.1&sslmode=verify-ca&{}", trusting("ca.crt")))
        .success();
    set(&by_name, &format!("hostaddr=127.0.0.1&sslmode=verify-full&{}", trusting("ca.crt")))
        .fails_with(&["certificate", "localhost"]);
    set(url, &format!("sslmode=require&{}", trusting("stranger.crt"))).fails_with(&["certificate"]);
    set(url, "sslmode=verify-full").fails_with(&["certificate"]);
    set(url, "sslmode=verify").fails_with(&["sslmode"]);
}

#[test_with::executable(target/tools/bin/initdb, openssl)]
#[test]
fn the_password_of_postgres_never_appears() {
    let server = Server::shared();
    let site = Site::postgres(server);
    let url = &site.location;
    let bare = url.replace(&format!(":{PASSWORD}"), "");
    let mut seen = String::new();
    for good in
        [url.clone(), url.replace("open@", "open%40"), format!("{bare}?password={PASSWORD}")]
    {
        seen += &site.run(&format!("set web1 a=1 --state '{good}'")).success();
    }
    Outcome::from(
        site.command(&format!("get web1 a --state {bare}"))
            .env("PGPASSWORD", PASSWORD)
            .output()
            .unwrap(),
    )
    .success();
    let typos = [
        ("sesame", "sesame!"),
        ("/test", "/none"),
        ("postgres:", "postgress:"),
        ("127.0.0.1:", "127.0.0.1:x"),
    ];
    for bad in typos
        .map(|(from, to)| url.replace(from, to))
        .into_iter()
        .chain([format!("{bare}?password=a&sesame=b")])
    {
        seen += &site.run(&format!("set web1 a=1 --state '{bad}'")).fails_with(&[]);
    }
    seen += &(site.dump() + &site.run("set --help").success());
    assert!(!seen.contains("sesame"), "{seen}");
}

#[test_with::executable(target/tools/bin/initdb, openssl)]
#[test]
fn the_environment_the_password_file_and_keywords_lead_to_the_same_state() {
    let server = Server::shared();
    let site = Site::postgres(server);
    site.json("set web1 a=1");
    let (port, database) = (server.port.to_string(), site.location.rsplit('/').next().unwrap());
    site.project.write(".pgpass", format!("*:*:{database}:kk:{PASSWORD}\n"));
    let owner_only = fs::Permissions::from_mode(0o600);
    fs::set_permissions(site.project.root().join(".pgpass"), owner_only).unwrap();
    let keywords = format!("dbname={database} user=kk host=127.0.0.1 port={port}");
    site.project.write(".pg_service.conf", format!("[shop]\n{}\n", keywords.replace(' ', "\n")));
    for location in [&keywords, "service=shop"] {
        assert_eq!(site.json(&format!("get web1 a --state '{location}'")), 1);
    }
    let mut command = site.command("get web1 a -o json --state postgresql://");
    command.env("PGHOST", "127.0.0.1").env("PGPORT", &port);
    command.env("PGUSER", "kk").env("PGDATABASE", database);
    assert_eq!(Outcome::from(command.output().unwrap()).json(), 1);

    site.run(&format!("get web1 a --state '{}?ssl_mode=require'", site.location))
        .fails_with(&["ssl_mode"]);
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://kk@{}/shop?connect_timeout=2", silent.local_addr().unwrap());
    Site::sqlite().run(&format!("get web1 --state {url}")).fails_with(&["timeout"]);
}

#[test_with::executable(target/tools/bin/initdb, openssl)]
#[test]
fn a_state_that_the_role_cannot_see_is_not_taken_for_an_empty_one() {
    let server = Server::shared();
    let site = Site::postgres(server);
    site.sql("CREATE SCHEMA shop; GRANT ALL ON SCHEMA public TO PUBLIC");
    let search_path = "?options=-csearch_path%3Dshop,public";
    site.json(&format!("set web1 a=1 --state {}{search_path}", site.location));
    let role = site.new_role("SELECT", "shop") + search_path;
    for line in ["get web1", "set web1 a=2"] {
        site.run(&format!("{line} --state {role}")).fails_with(&["schema, shop", "USAGE"]);
    }
    site.sql("GRANT USAGE ON SCHEMA shop TO PUBLIC");
    assert_eq!(site.json(&format!("get web1 a --state {role}")), 1);

    site.project.write("site.yml", crate::saving::TOUCHES_MARKER);
    site.run(&format!("run site.yml --save --state {role}")).fails_with(&["permission denied"]);
    assert!(!site.project.root().join("marker").exists());

    site.sql("ALTER TABLE shop.kkvars_entries ENABLE ROW LEVEL SECURITY");
    site.run(&format!("get web1 --state {role}")).fails_with(&["row-level security"]);
}

#[test_with::executable(target/tools/bin/initdb, openssl)]
#[test]
fn a_fleet_takes_few_statements() {
    let server = Server::new("password");
    let site = Site::postgres(&server);
    site.project.write("inventory/hosts.yml", "all: {hosts: {'web[0001:1200]': }}");
    site.project.write("site.yml", "label: '{{ inventory_hostname }}'");
    site.json("set all release=1");
    site.sql("ALTER ROLE kk SET log_statement = 'all'");
    let statements = || fs::read_to_string(server.file("log")).unwrap().matches("LOG:").count();
    for line in
        ["set all release=2", "apply all -f site.yml", "unset all release", "rollback 3", "get all"]
    {
        let before = statements();
        site.json(line);
        let sent = statements() - before;
        assert!((1..60).contains(&sent), "{line} sends {sent}");
    }
    let before = statements();
    site.json("eval web0001 \"groups.all | reverse | map('extract', hostvars, 'label') | list\"");
    assert!(statements() - before < 60);
    assert_eq!(site.json("eval web0777 '[release, label]'"), serde_json::json!([2, "web0777"]));
}

#[test]
#[cfg(target_os = "linux")]
fn without_libpq_only_a_postgres_state_fails_and_names_the_package() {
    let site = Site::sqlite();
    // The loader stops at the first file of that name.
    site.project.write("broken/libpq.so.5", "");
    let folder = site.project.root().join("broken");
    let run = |line: &str| {
        Outcome::from(site.command(line).env("LD_LIBRARY_PATH", &folder).output().unwrap())
    };
    run("set web1 a=1").success();
    run(&format!("get web1 --state host={}", folder.display())).fails_with(&["install libpq5"]);
}
