//! `setup`.

use serde_json::json;

use crate::{project_with, run};

#[test]
fn cached_facts_hold_until_they_are_forced() {
    for (kind, extension) in [("jsonfile", "json"), ("yamlfile", "yaml")] {
        let project = project_with(json!({"connector": {"type": "local"}, "ansible_become": false,
            "work_dir": "work", "fact_caching": kind}));
        let system = |arguments: &str| {
            let tasks = "\n    - setup: ARGS\n    - copy: {content: '{{ .os.type }}', dest: seen}";
            run(&project, &tasks.replace("ARGS", arguments)).success();
            project.read("seen")
        };
        assert_eq!(system("{}"), "Linux");
        let cache = format!("work/runtime/gather_facts_caches/a.{extension}");
        assert!(project.read(&cache).contains("MemTotal"));
        project.write(&cache, r#"{"os": {"type": "{{ .no_template }}"}}"#);
        assert_eq!(system("{}"), "{{ .no_template }}");
        assert_eq!(system("{force: true}"), "Linux");
    }
}

#[test]
fn facts_gather_stores_kubekeys_facts() {
    let project = crate::project();
    project.kkvars("facts a --gather -i inventory.yaml").success();
    assert_eq!(project.kkvars("get a os.type -i inventory.yaml -o json").json(), "Linux");
}
