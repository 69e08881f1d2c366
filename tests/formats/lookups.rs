//! The lookups that have side effects, and what `--untrusted` refuses. The recorded cases cover the rest.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::{fs, thread};

use serde_json::json;

use crate::common::{Outcome, Project};

fn eval(project: &Project, expression: &str, flags: &str) -> Outcome {
    project
        .kkvars(&format!("eval h {} -i h, -o json {flags}", shlex::try_quote(expression).unwrap()))
}

#[test]
fn commands_run_only_when_allowed() {
    let project = Project::new(&[]);
    for lookup in ["lookup('pipe', 'touch ran')", "q('lines', 'touch ran', errors='ignore')"] {
        eval(&project, lookup, "").fails_with(&["--allow-exec"]);
        assert_ne!(eval(&project, lookup, "--allow-exec --untrusted").code, Some(0));
    }
    assert!(!project.root().join("ran").exists());
    assert_eq!(eval(&project, "lookup('pipe', 'echo \" a \"')", "--allow-exec").json(), " a");
    assert_eq!(
        eval(&project, "q('lines', 'echo a; echo; echo b')", "--allow-exec").json(),
        json!(["a", "", "b"])
    );
    eval(&project, "lookup('pipe', 'exit 3')", "--allow-exec").fails_with(&["exit 3"]);
    eval(&project, "lookup('pipe', 'yes')", "--allow-exec --max value-size=10000")
        .fails_with(&["value-size"]);
}

#[test]
fn only_a_run_writes_a_password_file_and_all_hosts_share_it() {
    let play = r#"
- hosts: all
  gather_facts: false
  tasks:
  - debug:
      msg: "{{ lookup('password', 'keys/db length=12 chars=digits') }} {{ lookup('password', 'keys/root encrypt=md5_crypt') }}"
"#;
    let project = Project::new(&[("site.yml", play)]);
    eval(&project, "lookup('password', 'keys/db')", "").fails_with(&["keys/db"]);
    assert!(!project.root().join("keys").exists());

    let printed = project.kkvars("run site.yml -i a,b,c,d -c local").success();
    let password = project.read("keys/db").trim_end().to_owned();
    assert!(
        password.len() == 12 && password.bytes().all(|byte| byte.is_ascii_digit()),
        "{password}"
    );
    let hash = eval(&project, "lookup('password', 'keys/root encrypt=md5_crypt')", "").json();
    assert_eq!(
        printed.matches(&format!("{password} {}", hash.as_str().unwrap())).count(),
        4,
        "{printed}"
    );
    assert_eq!(
        fs::metadata(project.root().join("keys/db")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(eval(&project, "lookup('password', 'keys/db')", "").json(), password);

    eval(&project, "lookup('password', 'keys/db encrypt=md5_crypt')", "").fails_with(&["salt"]);
    assert_eq!(project.read("keys/db").trim_end(), password);
}

/// Serves a few fixed pages on loopback, and returns its address.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (status, body) = match head.split(' ').nth(1).unwrap() {
                "/lines" => ("200 OK", "a\nb\n"),
                "/echo" => ("200 OK", head.as_str()),
                "/moved" => ("302 Found\r\nLocation: /lines", ""),
                "/private" if head.contains("Basic dTpw") => ("200 OK", "welcome"),
                "/private" => ("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"x\"", ""),
                _ => ("404 Not Found", ""),
            };
            write!(
                stream,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    address
}

#[test]
fn url_fetches_only_when_allowed() {
    let (project, server) = (Project::new(&[]), serve());
    let fetch = |rest: &str| eval(&project, &format!("q('url', '{server}{rest})"), "--allow-exec");
    eval(&project, &format!("q('url', '{server}/lines')"), "").fails_with(&["--allow-exec"]);
    assert_eq!(fetch("/moved'").json(), json!(["a", "b"]));
    assert_eq!(fetch("/lines', split_lines=false").json(), json!(["a\nb\n"]));
    fetch("/moved', follow_redirects='none'").fails_with(&["302"]);
    fetch("/absent'").fails_with(&["404"]);
    let echoed =
        fetch("/echo', headers={'x-site': 7}, http_agent='probe', username='u', password='p'")
            .success();
    assert!(
        echoed.contains("x-site: 7") && echoed.contains("probe") && !echoed.contains("Basic"),
        "{echoed}"
    );

    assert!(
        !fetch("/private', username='u', password='wr0ng'").fails_with(&["401"]).contains("dTp3")
    );
    assert_eq!(fetch("/private', username='u', password='p'").json(), json!(["welcome"]));
    project.write(
        ".netrc",
        "machine other.example login x password y\nmachine 127.0.0.1 login u password p\n",
    );
    assert_eq!(fetch("/private'").json(), json!(["welcome"]));
    fetch("/private', use_netrc=false").fails_with(&["401"]);
}

#[test]
fn an_untrusted_project_reads_nothing_outside_itself() {
    let outside = Project::new(&[
        ("key", "[global]\nkey=elsewhere\n"),
        ("sub/file", ""),
        ("vars/all.yml", "v: elsewhere"),
    ]);
    let project = Project::new(&[("inside", "here")]);
    symlink(outside.root().join("key"), project.root().join("link")).unwrap();
    symlink(outside.root().join("sub"), project.root().join("folder")).unwrap();
    let away = outside.root().display();
    for expression in [
        format!("lookup('file', '{away}/key')"),
        format!("lookup('file', '{away}/absent', errors='ignore')"),
        format!("q('fileglob', '{away}/*')"),
        format!("q('first_found', '{away}/key', skip=true)"),
        format!("'{away}/key' is vaulted_file"),
        "lookup('file', '../key')".into(),
        "q('fileglob', 'folder/*')".into(),
        "lookup('file', 'link')".into(),
        "lookup('template', 'link')".into(),
        "lookup('password', 'link')".into(),
        "lookup('ini', 'key file=link')".into(),
        "lookup('csvfile', 'key file=link')".into(),
        "lookup('env', 'HOME')".into(),
    ] {
        let message = eval(&project, &expression, "--untrusted").fails_with(&["--untrusted"]);
        assert!(!message.contains("elsewhere"), "{message}");
    }
    assert_eq!(eval(&project, "lookup('file', 'inside')", "--untrusted").json(), "here");

    symlink(outside.root().join("vars"), project.root().join("group_vars")).unwrap();
    assert_eq!(eval(&project, "v", "").json(), "elsewhere");
    eval(&project, "v", "--untrusted").fails_with(&["--untrusted"]);
}
