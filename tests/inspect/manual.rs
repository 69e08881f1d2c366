//! Keeps the examples in the README and the docs true.

use std::path::Path;

use regex::Regex;

use crate::common::{KKVARS, Outcome, Project, checkout};

/// Runs one `console` block's `$` lines on a committed copy of the sample project, and returns what a user would see.
fn transcript(block: &str) -> String {
    let project = Project::new(&[]);
    let run = |line: &str| {
        let script = format!("PATH=\"$1:$PATH\" CHECKOUT=\"$2\"; {line}");
        let mut shell = project.command("sh");
        shell.args(["-c", &script, "sh"]).args([Path::new(KKVARS).parent().unwrap(), checkout()]);
        Outcome::from(shell.output().unwrap())
    };
    run("cp -R \"$CHECKOUT/inventory\" \"$CHECKOUT/playbooks\" \"$CHECKOUT/kkvars.yml\" . && git init -q && git add -A")
        .success();
    run("git -c user.name=test -c user.email=test@example.net commit -qm sample").success();
    block
        .lines()
        .filter_map(|line| line.strip_prefix("$ "))
        .map(|line| format!("$ {line}\n{}", run(line).stdout))
        .collect()
}

#[test_with::executable(git)]
#[test]
fn the_examples_show_real_output() {
    let blocks = Regex::new(r"(?s)```console\n(.*?)```").unwrap();
    let inspects = Regex::new(r"(?m)^\$ kkvars (explain|check|diff|graph)").unwrap();
    let mut examples = 0;
    for page in ["README.md", "docs/explain.md", "docs/check.md", "docs/diff.md", "docs/graph.md"] {
        let text = std::fs::read_to_string(checkout().join(page)).unwrap();
        for block in blocks.captures_iter(&text).filter(|block| inspects.is_match(&block[1])) {
            assert_eq!(transcript(&block[1]), block[1], "in {page}");
            examples += 1;
        }
    }
    assert!(examples >= 4, "only {examples} examples were found");
}
