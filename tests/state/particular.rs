//! What only one of the back ends has.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::Site;
use crate::common::{Outcome, checkout};
use crate::server::{PASSWORD, Server};

#[test]
fn the_default_file_is_for_its_owner_only() {
    let site = Site::sqlite();
    site.project.kkvars("set web1 a=1").success();
    assert_eq!(fs::metadata(&site.location).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(site.project.kkvars("get web1 a -o json").json(), 1);
    assert_eq!(fs::read_dir(site.project.root().join(".kkvars")).unwrap().count(), 2);
}

#[test]
fn a_file_that_is_not_a_whole_state_is_refused_and_left_alone() {
    let site = Site::sqlite();
    site.json("set web1 a=1");
    let whole = fs::read(&site.location).unwrap();
    fs::remove_file(&site.location).unwrap();
    site.sql("CREATE TABLE notes (text TEXT)");
    let foreign = fs::read(&site.location).unwrap();
    let overwritten = [&whole[..4096], &vec![0xff; whole.len() - 4096]].concat();
    for content in [&b"just some text"[..], b"x", &whole[..whole.len() / 2], &overwritten, &foreign]
    {
        fs::write(&site.location, content).unwrap();
        for line in ["get web1", "set web1 a=2"] {
            site.run(line).fails_with(&["state.db", "left untouched"]);
        }
        assert!(fs::read(&site.location).unwrap() == content);
    }
}

/// Every later release must pass this with the sample as it is. Never write the sample again.
#[test]
fn the_version_1_sample_opens_and_takes_a_write() {
    let sample = Site::sqlite();
    sample
        .project
        .write(".kkvars/state.db", fs::read(checkout().join("tests/state/version-1.db")).unwrap());
    let postgres = Server::shared().map(|server| {
        let site = Site::postgres(server);
        let dump = fs::read_to_string(checkout().join("tests/state/version-1.sql")).unwrap();
        server.sql(&site.location, &dump);
        site
    });
    for site in [Some(sample), postgres].into_iter().flatten() {
        assert_eq!(site.revisions(""), [6, 5, 4, 3, 2, 1]);
        assert_eq!(site.json("get web1 app --at 1"), json!({"port": 81, "name": "shop"}));
        let all =
            "[app.port, motd, pin, kkvars_result.ready, big | string, ports[80], day.year, banner]";
        let read =
            site.json(&format!("eval web1 '{all}' --vault-password-file password --show-secrets"));
        assert_eq!(
            read,
            json!([82, "{{ plain }}", 1234, true, "18446744073709551616", "http", 2001, "sale"])
        );
        site.project.write("site.yml", "{}");
        assert_eq!(site.json("apply web1 -f site.yml")["revision"], 7);
        site.run("get web1 banner").fails_with(&["banner"]);
    }
}

#[test]
fn postgres_checks_the_certificate_as_sslmode_asks() {
    let Some(server) = Server::shared() else { return };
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

#[test]
fn the_password_of_postgres_never_appears() {
    let Some(server) = Server::shared() else { return };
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
