use serde_json::{Value, json};

use crate::common::{KKVARS, Outcome, Project};
use crate::{HOSTS, WEB};

fn results(outcome: &Outcome) -> Vec<Value> {
    let log: Value = serde_json::from_str(&outcome.stdout).unwrap();
    log["runs"][0]["results"].as_array().unwrap().clone()
}

fn uri(result: &Value) -> &Value {
    &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
}

#[test]
fn each_result_has_a_rule_and_a_place() {
    let project =
        Project::new(&[HOSTS, (WEB, "\na: 1.10\n"), ("inventory/group_vars/a b.yml", "")]);
    let run = &project.kkvars("check -o sarif").json()["runs"][0];
    let place = |at: usize| &run["results"][at]["locations"][0]["physicalLocation"];
    assert_eq!(place(0)["artifactLocation"]["uri"], "inventory/group_vars/a%20b.yml");
    assert_eq!(*place(1), json!({"artifactLocation": {"uri": WEB}, "region": {"startLine": 2}}));
    assert_eq!(
        (&run["results"][1]["ruleId"], &run["results"][1]["level"]),
        (&json!("lossy-type"), &json!("warning"))
    );
    assert!(
        run["tool"]["driver"]["rules"]
            .as_array()
            .unwrap()
            .iter()
            .any(|rule| rule["id"] == "lossy-type")
    );
}

#[test]
fn a_finding_from_no_file_still_has_a_location() {
    let outcome = Project::new(&[HOSTS]).kkvars("check -o sarif -e 'tag={{ nope }}'");
    let result = &results(&outcome)[0];
    assert_eq!(uri(result), HOSTS.0);
    assert!(result["message"]["text"].as_str().unwrap().contains("source: --extra-vars"));
}

#[test]
fn paths_start_at_the_top_of_the_repository() {
    let project = Project::new(&[
        (".git/HEAD", ""),
        ("common/hosts", "web1 a=1.10\n"),
        ("deploy/group_vars/all.yml", "b: 1.10\n"),
    ]);
    let mut check = project.command(KKVARS);
    check.current_dir(project.root().join("deploy")).args(["check", "-osarif", "-i../common"]);
    let results = results(&check.output().unwrap().into());
    assert_eq!([uri(&results[0]), uri(&results[1])], ["common/hosts", "deploy/group_vars/all.yml"]);
}

#[test]
fn users_text_is_no_placeholder_and_no_link() {
    let web = "a: \"{{ {}['{0}[1]'] }}\"\nb: \"{{ {}['[here](x)'] }}\"\n";
    let results = results(&Project::new(&[HOSTS, (WEB, web)]).kkvars("check -o sarif"));
    for (result, text) in results.iter().zip(["{{0}}[1]", r"\[here\](x)"]) {
        assert!(result["message"]["text"].as_str().unwrap().contains(text), "{result}");
    }
    assert_eq!(results.len(), 2);
}

#[test]
fn errors_are_kept_where_there_are_more_results_than_code_scanning_takes() {
    let web = format!("ports:\n{}last: '{{{{ nope }}}}'\n", "- 22:22\n".repeat(25_000));
    let outcome = Project::new(&[HOSTS, (WEB, &web)]).kkvars("check web1 -o sarif");
    let results = results(&outcome);
    assert_eq!((results.len(), &results[0]["ruleId"]), (25_000, &json!("undefined")));
    assert!(outcome.stdout.contains("1 more finding would not fit"));
}
