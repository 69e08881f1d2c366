//! `http_get_file` and `prometheus`.

use serde_json::json;

use crate::web_server::{response, serve};
use crate::{fails, project, project_with, registered, run};

#[test]
fn a_download_sends_its_login_to_its_own_server_only() {
    let echo = serve(|head| response("200 OK", head));
    let elsewhere = echo.clone();
    let mover = serve(move |_| response(&format!("302 Found\r\nLocation: {elsewhere}/moved"), ""));
    let project = project();
    let tasks = format!(
        "
    - http_get_file: {{url: '{echo}/a', dest: out/basic, username: u, password: p}}
    - http_get_file: {{url: '{echo}/a', dest: out/token, token: t, headers: {{X-Lab: one}}}}
    - http_get_file: {{url: '{mover}/a', dest: out/moved, token: t, timeout: 1m30s}}"
    );
    run(&project, &tasks).success();
    assert!(project.read("out/basic").contains("Basic dTpw"));
    let with_token = project.read("out/token");
    assert!(with_token.contains("Bearer t") && with_token.contains("x-lab: one"), "{with_token}");
    let moved = project.read("out/moved");
    assert!(moved.starts_with("GET /moved ") && !moved.contains("Bearer"), "{moved}");
}

#[test]
fn only_a_whole_answer_with_status_200_replaces_the_file() {
    let server = serve(|head| match head.split(' ').nth(1) {
        Some("/cut") => "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\npart".to_owned(),
        Some("/partial") => response("206 Partial Content", "part"),
        Some("/slow") => loop {
            std::thread::park();
        },
        _ => response("404 Not Found", "no"),
    });
    let project = project();
    project.write("out/kept", "old");
    for (path, timeout, words) in [
        ("cut", "60s", "can't be fetched"),
        ("partial", "60s", "206"),
        ("absent", "60s", "404"),
        ("slow", "50ms", "timeout"),
    ] {
        let task = format!(
            "http_get_file: {{url: '{server}/{path}', dest: out/kept, timeout: {timeout}}}"
        );
        fails(&project, &task, words);
    }
    assert_eq!(project.read("out/kept"), "old");
    assert_eq!(project.root().join("out").read_dir().unwrap().count(), 1);
}

#[test]
fn prometheus_answers_in_the_format_that_is_asked_for() {
    let sample = json!({"metric": {"__name__": "up", "job": "api"}, "value": [1700000000.2, "1"]});
    let reply = json!({"status": "success", "data": {"resultType": "vector", "result": [sample]}});
    let body = reply.to_string();
    let url = serve(move |head| {
        if head.starts_with("GET /api/v1/query?query=up+%3E+0 ") && head.contains("Bearer t") {
            response("200 OK", &body)
        } else {
            response("400 Bad Request", r#"{"error": "parse error"}"#)
        }
    });
    let project =
        project_with(json!({"connector": {"type": "prometheus", "url": url, "token": "t"}}));
    for (format, printed) in [
        ("value", "1"),
        ("table", "METRIC\tVALUE\tTIMESTAMP\nup{job=\"api\"}\t1\t1700000000"),
        ("raw", &reply.to_string()),
        ("''", &format!("{reply:#}")),
    ] {
        let task = format!("prometheus: {{query: up > 0, format: {format}}}");
        assert_eq!(registered(&project, &task)["stdout"], printed);
    }
    fails(&project, "prometheus: {query: '('}", "parse error");
}
