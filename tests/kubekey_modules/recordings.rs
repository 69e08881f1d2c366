//! The replay of recorded dry runs: it tells a difference, and runs nothing.

use serde_json::json;

use crate::replay::{Recordings, replay};
use crate::{project, write_tasks};

#[test]
fn a_replay_compares_steps_and_leaves_the_machine_alone() {
    let project = project();
    let outside = project.root().join("proof");
    let outside = outside.to_str().unwrap();
    let tasks = r#"
    - {name: Ask, command: 'touch OUTSIDE # {{ randInt 4 99 }} {{ fileExists "/etc" }}', register: r}
    - {name: Write, copy: {content: '{{ .r.stdout }} {{ .work_dir }}', dest: OUTSIDE}, delegate_to: localhost}"#;
    write_tasks(&project, &tasks.replace("OUTSIDE", outside));
    let runs = json!([{"name": "one", "playbook": "site.yaml", "standins": "answers.json"}]);
    project.write("runs.json", runs.to_string());
    project.write("runs/one/config.yaml", "{kind: Config, spec: {work_dir: /srv/kk}}");
    project.write("texts/long.txt", format!("touch {outside} # 4 false"));
    let ask =
        json!({"host": "a", "task": "Ask", "module": "command", "args": {"cmd": {"text": "long"}}});
    let write = json!({"host": "a", "task": "Write", "module": "copy", "on": "localhost",
        "args": {"dest": outside}, "files": {outside: "yes /srv/kk"}});
    project.write("runs/one/steps.jsonl", format!("{ask}\n{write}\n"));

    let answered = |stdout: &str| {
        let answers = json!({"commands": [{"contains": "touch", "stdout": stdout}]});
        project.write("answers.json", answers.to_string());
        let recordings = Recordings::open(project.root()).unwrap();
        replay(project.root(), &recordings, &recordings.runs[0]).map_err(|error| error.to_string())
    };
    assert_eq!(answered("yes"), Ok(2));
    assert!(answered("no").unwrap_err().contains(r#"expected "yes /srv/kk", found "no /srv/kk""#));
    assert!(!project.root().join("proof").exists());
}
