//! The same answers through `kkvars::Project`.

use kkvars::inspect::{Code, HostChange};

use crate::common::Project;
use crate::{ALL, HOSTS};

fn open(project: &Project) -> kkvars::Project {
    kkvars::Project::open(project.root()).unwrap()
}

#[test]
fn answers_outlive_their_project() {
    let files = Project::new(&[HOSTS, (ALL, "port: 80\nurl: '{{ port }}'\nbad: '{{ nope }}'\n")]);
    files.kkvars("set web1 app.port=81").success();
    files.kkvars("set web1 app.name=shop").success();
    let explanation = open(&files).explain("web1", "app.port").unwrap();
    let findings = open(&files).check("db").unwrap();
    let reads = open(&files).variable_graph("web1", "url").unwrap();
    let groups = open(&files).group_graph(Some("db1")).unwrap();

    assert_eq!(explanation.definitions[0].revision(), Some(1));
    assert_eq!((findings.len(), findings[0].code), (1, Code::Undefined));
    assert_eq!(reads.nodes[1].label, "port");
    assert_eq!(
        groups.nodes.iter().map(|node| &node.label).collect::<Vec<_>>(),
        ["all", "db", "db1"]
    );
}

#[test]
fn two_projects_can_be_compared() {
    let before = Project::new(&[("inventory", "web1 port=80\n")]);
    let after = Project::new(&[("inventory", "web1 port=81\nweb2\n")]);
    let comparison = open(&before).diff(&open(&after), "all").unwrap();
    assert_eq!(comparison.changes[0].after.as_ref().and_then(kkvars::Value::as_i64), Some(81));
    let comparison = open(&before).diff(&open(&after), "web2").unwrap();
    assert_eq!(comparison.hosts, [HostChange::Added("web2".into())]);
}
