use crate::common::Project;
use crate::{ALL, HOSTS};

#[test]
fn the_group_tree_can_be_narrowed_to_a_host() {
    let project = Project::new(&[(
        "inventory",
        "[web]\nweb1\nweb2\n[db]\ndb1\n[prod:children]\nweb\ndb\n[eu:children]\nweb\n",
    )]);
    let whole = "\
@all
├─ @ungrouped
├─ @prod
│  ├─ @web
│  │  ├─ web1
│  │  └─ web2
│  └─ @db
│     └─ db1
└─ @eu
   └─ @web (see above)
";
    assert_eq!(project.kkvars("graph").success(), whole);
    assert_eq!(project.kkvars("graph db1").success(), "@all\n└─ @prod\n   └─ @db\n      └─ db1\n");
}

#[test]
fn a_variables_dependencies_are_drawn_once_each() {
    let project = Project::new(&[
        HOSTS,
        (ALL, "a: '{{ b }}{{ c }}'\nb: '{{ c }}'\nc: 1\nloop: '{{ loop }}'\n"),
    ]);
    assert_eq!(
        project.kkvars("graph web1 a -o mermaid").success(),
        "flowchart LR\n  n0[\"a\"]\n  n1[\"b\"]\n  n2[\"c\"]\n  n0 --> n1\n  n0 --> n2\n  n1 --> n2\n"
    );
    assert!(project.kkvars("graph web1 loop -o dot").success().contains("n0 -> n0;"));
    project.kkvars("graph web1 lop").fails_with(&["did you mean 'loop'"]);
}

#[test]
fn names_stay_text_in_each_format() {
    let project =
        Project::new(&[("inventory", r#"{"g": {"hosts": {"a\"\\N<b>`\n\u001b": null}}}"#)]);
    let last_node = |format: &str| {
        let text = project.kkvars(&format!("graph -o {format}")).success();
        text.lines().find(|line| line.contains('N')).unwrap().trim().to_owned()
    };
    assert_eq!(last_node("text"), r#"└─ a"\N<b>`\n\u{1b}"#);
    assert_eq!(last_node("dot"), r#"n3 [label="a\"\\N<b>`\\n\\u{1b}", shape=ellipse];"#);
    assert_eq!(last_node("mermaid"), r#"n3(["a#34;#92;N#60;b#62;#96;#92;n#92;u#123;1b#125;"])"#);
}

#[test]
fn mermaid_finds_no_markdown_or_statement_in_a_name() {
    let hosts =
        r#"{"g": {"hosts": {"www.example.net": , "- direction TB": , "db-1.example.net": }}}"#;
    let chart = Project::new(&[("inventory", hosts)]).kkvars("graph -o mermaid").success();
    for label in ["www#46;example.net", "#45;#32;direction#32;TB", "db-1.example.net"] {
        assert!(chart.contains(&format!("([\"{label}\"])")), "{chart}");
    }
}

#[test]
fn a_large_chart_is_folded_until_mermaid_draws_it() {
    let chart = |inventory: &str| {
        let chart = Project::new(&[("inventory", inventory)]).kkvars("graph -o mermaid").success();
        assert!(chart.matches("-->").count() <= 500 && chart.len() <= 50_000, "{chart}");
        chart
    };
    let groups = |count| (0..count).map(|n| format!("[rack{n}]\nhost{n}\n")).collect::<String>();

    assert!(chart("[web]\nweb[1:498]\n").contains("\"web498\""));
    assert!(chart("[web]\nweb[1:499]\n").contains("\"web (499 hosts)\""));
    assert_eq!(chart(&groups(700)).matches("(1 host)").count(), 700);
    assert!(chart(&groups(3000)).contains("more do not fit"));
}
