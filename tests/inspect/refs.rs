use crate::common::Project;
use crate::{ALL, HOSTS};

/// Each reference as `kind holder file:line`. Its span must hold `written`.
#[track_caller]
fn refs(project: &Project, line: &str, written: &str) -> Vec<String> {
    let rows = project.kkvars(&format!("refs -o json {line}")).json();
    let mut found = Vec::new();
    for row in rows.as_array().unwrap() {
        let text = |key: &str| row[key].as_str().unwrap();
        let [start, end] = [0, 1].map(|at| row["span"][at].as_u64().unwrap() as usize);
        assert!(project.read(text("file"))[start..end].contains(written), "{row}");
        let file = text("file").rsplit('/').next().unwrap();
        found.push(format!("{} {} {file}:{}", text("kind"), text("in"), row["line"]));
    }
    found
}

#[test]
fn every_kind_of_place_is_found_with_its_bytes() {
    let site = "- hosts: nobody\n  vars_files: [settings/more.yml]\n  roles: [{role: app, port: 1, size: 2}]\n\
        \x20 tasks:\n  - set_fact: port=2\n  - {command: id, register: port}\n\
        \x20 - template: {src: odd.conf, dest: x, variable_start_string: '[[', variable_end_string: ']]'}\n";
    let project = Project::new(&[
        ("inventory/hosts.ini", "[web]\nweb[1:2] port=3\n"),
        (ALL, "\u{feff}é: 1\r\nurl: >-\r\n  a\r\n  {{ hostvars.web1.port }}\r\n"),
        ("site.yml", site),
        ("settings/more.yml", "port: 4\n"),
        ("odd.conf", "{{ port }}\n[[ port ]]\n"),
        ("roles/app/tasks/main.yml", "- assert:\n    that: port > 0\n"),
        (
            "roles/app/templates/a.j2",
            "{# port #}{% for port in [] %}{{ port }}{% endfor %}\n{{ port }}",
        ),
    ]);
    let expected = [
        "definition inventory hosts.ini:2",
        "definition variables more.yml:1",
        "definition task site.yml:5",
        "definition task site.yml:6",
        "use inventory all.yml:4",
        "use template odd.conf:2",
        "use condition main.yml:2",
        "use template a.j2:2",
    ];
    assert_eq!(refs(&project, "port --playbook site.yml", "port"), expected);
    assert_eq!(refs(&project, "p?r*", "port"), expected);
    // On a role, `port` is a keyword.
    assert_eq!(refs(&project, "size", "size"), ["definition parameter site.yml:3"]);
}

#[test]
fn a_computed_name_is_listed_for_the_names_that_fit() {
    let project =
        Project::new(&[HOSTS, (ALL, "port_a: 1\nb: \"{{ vars['port_' + 'a' | lower] }}\"\n")]);
    assert_eq!(
        refs(&project, "port_a", "port_"),
        ["use inventory all.yml:2", "definition inventory all.yml:1"]
    );
}

#[test]
fn an_unknown_name_fails_with_a_near_one() {
    let outcome = Project::new(&[HOSTS, (ALL, "port: 1")]).kkvars("refs prot");
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stderr.contains("did you mean 'port'?"), "{outcome:?}");
}
