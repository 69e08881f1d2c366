//! What the operator sees of a long run, and after a failure.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::common::{KKVARS, Outcome, Project, tool};

const SITE: &str = "\
- hosts: all
  gather_facts: false
  tasks:
    - {fail: , ignore_errors: true}
    - block: [fail: ]
      rescue: [set_fact: {colour: red}]
- hosts: all
  gather_facts: false
  roles: [{role: app, when: is_wanted}]
";

fn failing_project() -> Project {
    Project::new(&[
        ("my hosts.ini", "web[1:2]\n[all:vars]\nansible_connection=local\nport=80\n"),
        ("site.yml", SITE),
        ("more.yml", "is_wanted: true\nfolder: out"),
        (
            "roles/app/tasks/main.yml",
            "- name: Write it\n  template: {src: app.j2, dest: '{{ folder }}/app'}\n",
        ),
        ("roles/app/templates/app.j2", "{{ port }} {{ colour }} {{ forgotten }}"),
    ])
}

#[test]
fn a_failure_ends_with_a_command_that_shows_the_tasks_variables() {
    let project = failing_project();
    let outcome = project.kkvars("run site.yml -i 'my hosts.ini' -e @more.yml -e pin=31337");
    assert_eq!(outcome.code, Some(2), "{outcome:?}");
    assert!(!format!("{outcome:?}").contains("31337"), "{outcome:?}");
    let ending: Vec<_> = outcome.stderr.lines().skip_while(|l| !l.starts_with("failed:")).collect();
    let [place, _, command, note] = ending[..] else { panic!("{outcome:?}") };
    assert_eq!(
        place,
        "failed: web1, web2 at roles/app/tasks/main.yml:1, in the task 'app : Write it'"
    );
    assert_eq!(note, "  Add the run's -e values.");

    let shown = project.kkvars(command.trim().strip_prefix("kkvars ").unwrap()).success();
    for line in [
        r#"folder = "out"  more.yml:2"#,
        "is_wanted = true  more.yml:1",
        "port = 80  my hosts.ini:4",
        "forgotten is undefined",
    ] {
        assert!(shown.lines().any(|known| known == line), "no {line:?} in {shown}");
    }
    assert!(shown.contains("colour"), "{shown}");
}

#[test_with::executable(script)]
#[test]
fn a_terminal_shows_what_runs_and_what_was_slowest() {
    let tasks = "\
- hosts: all
  gather_facts: false
  tasks:
    - name: Wait for the test
      shell: for i in $(seq 600); do [ -e go ] || sleep 0.1; done
      when: inventory_hostname == 'web2'
";
    let project = failing_project();
    project.write("site.yml", tasks);
    let line = format!("'{KKVARS}' run site.yml -i 'my hosts.ini'");
    let mut script = project.command(tool("script"));
    script.args(["-qc", &line, "/dev/null"]).env("TERM", "xterm").env("NO_COLOR", "1");
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let _open_input = child.stdin.take();

    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains("s on web2: Wait for the test") {
        let mut chunk = [0; 1024];
        let count = child.stdout.as_mut().unwrap().read(&mut chunk).unwrap();
        assert!(count > 0, "{}", String::from_utf8_lossy(&shown));
        shown.write_all(&chunk[..count]).unwrap();
    }
    project.write("go", "");
    let rest = Outcome::from(child.wait_with_output().unwrap()).stdout;
    let (_, slowest) = rest.split_once("Slowest tasks").expect(&rest);
    assert!(slowest.contains("s  Wait for the test  on web2  site.yml:4"), "{slowest}");
}
