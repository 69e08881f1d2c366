//! The commands that only read, as a user meets them: output, bad input, limits and `--untrusted`.

mod common;

use std::io::Read;
use std::process::Stdio;

use common::{KKVARS, Project};
use serde_json::json;

fn with_vars(vars: &str) -> Project {
    Project::new(&[
        ("inventory/hosts", "[web]\nweb1\nweb2 port=81\n"),
        ("inventory/group_vars/all.yml", vars),
    ])
}

#[test]
fn an_error_names_the_file_line_host_and_variable_and_shows_the_line() {
    let project = with_vars("db_host: db1\ndsn: \"pg://{{ db_hots }}\"\n");
    let words = [
        "group_vars/all.yml:2",
        "pg://{{ db_hots }}",
        "host web1",
        "variable dsn",
        "did you mean 'db_host'",
    ];
    project.kkvars("get web1 dsn").fails_with(&words);
    project.kkvars("get web1 --strict").fails_with(&words);
}

#[test]
fn a_misspelt_name_suggests_near_ones() {
    let project = with_vars("app: {workers: 2}\n");
    project.kkvars("get wbe1").fails_with(&["web1"]);
    project.kkvars("eval wbe1 1").fails_with(&["web1"]);
    project.kkvars("get web1 apq").fails_with(&["did you mean 'app'"]);
    project.kkvars("get web1 app.wrokers").fails_with(&["did you mean 'workers'"]);
    project.kkvars("eval web1 'app | lenght'").fails_with(&["did you mean 'length'"]);
}

#[test]
fn a_cycle_prints_its_chain() {
    let project = with_vars(
        "a: '{{ b.x }}'\nb: {x: '{{ c }}'}\nc: '{{ a }}'\nusers: \"{{ users + ['ops'] }}\"\n",
    );
    project.kkvars("get web1 a").fails_with(&["a -> b.x -> c -> a"]);
    project.kkvars("get web1 c").fails_with(&["c -> a -> b.x -> c"]);
    project
        .kkvars("get web1 users")
        .fails_with(&["users -> users", "{path: users, merge: append}"]);
}

#[test]
fn a_map_may_pass_itself_to_a_filter_and_may_read_itself_under_a_rule() {
    let siblings: String = (0..30)
        .map(|n| format!("  d{n}: \"{{{{ (app | default({{}})).home }}}}/{n}\"\n"))
        .collect();
    let project =
        with_vars(&format!("app:\n  name: shop\n  home: /srv/{{{{ app.name }}}}\n{siblings}"));
    assert_eq!(project.kkvars("get web1 app -o json").json()["d29"], "/srv/shop/29");
    project.write("kkvars.yml", "rules: [{path: app, merge: deep}]");
    project.write("inventory/host_vars/web1.yml", "app: {name: blog}");
    assert_eq!(project.kkvars("get web1 app -o json").json()["d29"], "/srv/blog/29");
}

#[test]
fn a_template_file_error_names_its_own_line() {
    let project = with_vars("");
    project.write("main.j2", "one\n{% include 'part.j2' %}\n");
    project.write("part.j2", "\n{# two\nlines #}\n{{ nope }}\n");
    project.write("broken.j2", "a\n{{ 1 }}\n{% if %}\n");
    project.kkvars("render web1 main.j2").fails_with(&["part.j2:4", "'nope' is undefined"]);
    project.kkvars("render web1 broken.j2").fails_with(&["broken.j2:3", "syntax error"]);
}

#[test]
fn one_warning_covers_every_host_with_the_same_failure() {
    let outcome = with_vars("dsn: '{{ nope }}'\n").kkvars("get all -o json");
    assert_eq!(outcome.stderr.lines().count(), 1, "{}", outcome.stderr);
    assert_eq!(outcome.json()["web2"]["dsn"]["__unresolved"], "{{ nope }}");
}

#[test]
fn where_and_limit_narrow_the_hosts() {
    let project = with_vars("port: 80\n");
    assert_eq!(project.kkvars("hosts all --where 'port > 80' -o json").json(), json!(["web2"]));
    assert_eq!(project.kkvars("get all port --limit web1 -o json").json(), json!({"web1": 80}));
    assert_eq!(project.kkvars("get all port --where 'port > 99' -o json").json(), json!({}));
    assert_eq!(
        project.kkvars("get web port -o table").success(),
        "HOST  port\nweb1  80\nweb2  81\n"
    );
    project.kkvars("hosts all --where port").fails_with(&["true or false"]);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let project = Project::new(&[("inventory", "h[1:5000]\n")]);
    let mut command = project.command(KKVARS);
    let mut child =
        command.args(["get", "all"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &b""[..]));
}

#[test]
fn wrong_usage_exits_2_and_reading_creates_nothing() {
    let project = with_vars("");
    assert_eq!(project.kkvars("get").code, Some(2));
    project.kkvars("get web1").success();
    assert_eq!(project.root().read_dir().unwrap().count(), 1);
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    for (name, limit, vars) in common::hostile::inputs() {
        let project = with_vars(&vars);
        // A lower bound on work keeps the unoptimized build quick.
        let message =
            project.kkvars("get web1 --max work=1500000").fails_with(&[&format!("{limit} limit")]);
        assert!(message.len() < 1500, "{name}: {} bytes of message", message.len());
    }
    Project::new(&[("inventory", "m[1:99999999999]\n")])
        .kkvars("hosts")
        .fails_with(&["host-range limit"]);
}

#[test]
fn a_limit_can_be_raised_and_large_ordinary_input_passes() {
    let chain = |length| {
        (0..length).map(|n| format!("v{n}: '{{{{ v{} }}}}'\n", n + 1)).collect::<String>()
            + &format!("v{length}: end\n")
    };
    assert_eq!(with_vars(&chain(100)).kkvars("get web1 v0").success(), "end\n");
    let long = with_vars(&chain(3000));
    long.kkvars("get web1 v0").fails_with(&["--max template-depth="]);
    assert_eq!(long.kkvars("get web1 v0 --max template-depth=4000").success(), "end\n");
    let rows: String = (0..200_000).map(|n| format!("- {{id: {n}}}\n")).collect();
    let large =
        with_vars(&format!("total: \"{{{{ rows | map(attribute='id') | sum }}}}\"\nrows:\n{rows}"));
    assert_eq!(large.kkvars("get web1 total").success(), "19999900000\n");
}

#[test]
fn untrusted_runs_nothing_and_reads_nothing_outside() {
    let outside =
        Project::new(&[("private.yml", "leak: outside-text\n"), ("hosts", "outside-text\n")]);
    let private = outside.root().join("private.yml");
    let script = "#!/bin/sh\ntouch ran\necho '{}'\n";
    let attempts = [
        (
            "inventory/group_vars/all.yml",
            format!("x: \"{{{{ lookup('file', '{}') }}}}\"", private.display()),
        ),
        (
            "inventory/group_vars/all.yml",
            format!("x: \"{{{{ lookup('template', '{}') }}}}\"", private.display()),
        ),
        ("inventory/group_vars/all.yml", "x: \"{{ lookup('env', 'HOME') }}\"".to_owned()),
        ("inventory/group_vars/all.yml", "x: \"{{ '$HOME' | expandvars }}\"".to_owned()),
        (
            "inventory/group_vars/all.yml",
            "x: \"{{ lookup('pipe', 'touch ran', errors='ignore') }}\"".to_owned(),
        ),
        ("inventory/script", script.to_owned()),
        ("ansible.cfg", format!("[defaults]\ninventory = {}/hosts\n", outside.root().display())),
    ];
    for (file, text) in attempts {
        let project = with_vars("x: 1");
        project.write(file, &text);
        let message = project.kkvars("get all x --untrusted").fails_with(&["untrusted"]);
        assert!(
            !message.contains("outside-text") && !project.root().join("ran").exists(),
            "{text}"
        );
    }
    let linked = with_vars("");
    std::os::unix::fs::symlink(&private, linked.root().join("inventory/group_vars/web.yml"))
        .unwrap();
    linked.kkvars("get web1 --untrusted").fails_with(&["untrusted"]);
    let asks_for_script = with_vars("x: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  3030\n");
    asks_for_script.write("ansible.cfg", "[defaults]\nvault_password_file = pass.sh\n");
    asks_for_script.write("pass.sh", script);
    asks_for_script.kkvars("get web1 x --untrusted").fails_with(&[]);
    assert!(!asks_for_script.root().join("ran").exists());
}
