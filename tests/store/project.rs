//! `Project`, as an embedder holds it.

use std::sync::Arc;
use std::thread;

use kkvars::loader::{Loader, LoaderOptions};
use kkvars::{ProjectOptions, Value};

use crate::common::Project;

fn files() -> Project {
    Project::new(&[
        ("ansible.cfg", "[defaults]\ninventory = hosts\n"),
        ("hosts", "[web]\nweb1 port=80\nweb2 port=81\n"),
        (
            "group_vars/web.yml",
            "url: 'http://{{ inventory_hostname }}:{{ port }}'\nbad: '{{ no }}'",
        ),
        ("templates/site.j2", "{{ url }}/\n"),
    ])
}

#[test]
fn it_answers_as_the_command_line_does_from_any_folder_and_thread() {
    let files = files();
    files.kkvars("set web1 port=8080").success();
    let project = kkvars::Project::open(files.root()).unwrap();
    let url = thread::scope(|threads| threads.spawn(|| project.get("web1", "url")).join().unwrap());
    assert_eq!(url.unwrap(), Value::from("http://web1:8080"));
    assert_eq!(project.groups().unwrap()["web"], ["web1", "web2"]);
    assert_eq!(project.eval("web2", "port + 1").unwrap(), Value::from(82));
    assert_eq!(project.render("web2", "site.j2").unwrap(), Value::from("http://web2:81/\n"));
    assert_eq!(project.variables("web1").unwrap().failures[0].variable(), Some("bad"));
    let findings = project.check("all").unwrap();
    assert!(findings.iter().any(|finding| finding.message.contains("'no' is undefined")));
}

#[test]
fn options_narrow_the_hosts() {
    let files = files();
    let mut loader = LoaderOptions::default();
    loader.root = files.root().to_owned();
    let mut options = ProjectOptions::default();
    options.selection.condition = Some("port > 80".to_owned());
    let project = kkvars::Project::open_with(Arc::new(Loader::open(loader).unwrap()), &options);
    assert_eq!(project.unwrap().hosts("web").unwrap(), ["web2"]);
}
