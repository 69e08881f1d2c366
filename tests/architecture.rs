//! Holds the code to the table in `docs/architecture.md` of which module may use which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// For each module of the code map, the modules that it may use.
fn permitted() -> BTreeMap<String, BTreeSet<String>> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let name = Regex::new(r"`(\w+)`").unwrap();
    let names = |cell: &str| -> BTreeSet<String> {
        name.captures_iter(cell).map(|found| found[1].to_owned()).collect()
    };
    let code_map = page.split("\n## ").find(|section| section.starts_with("Code map")).unwrap();
    let mut permitted = BTreeMap::<String, BTreeSet<String>>::new();
    for row in code_map.lines().filter(|line| line.starts_with("| `")) {
        let [_, modules, _, uses, _] = row.split('|').collect::<Vec<_>>()[..] else {
            panic!("a row of the code map has three cells: {row}");
        };
        let mut allowed =
            if uses.contains("each other") { names(modules) } else { BTreeSet::new() };
        for used in names(uses) {
            allowed.extend(permitted[&used].clone());
            allowed.insert(used);
        }
        for module in names(modules) {
            permitted.insert(module, allowed.clone());
        }
    }
    permitted
}

#[test]
fn each_module_uses_only_those_that_the_code_map_allows() {
    let permitted = permitted();
    let path_from_root = Regex::new(r"\bcrate::(?:\{(.*)\}|([a-z_]+))").unwrap();
    let source = Path::new(ROOT).join("src");
    let mut violations = Vec::new();
    for file in glob::glob(source.join("**/*.rs").to_str().unwrap()).unwrap() {
        let file = file.unwrap();
        let top = file.strip_prefix(&source).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        // The binary is a crate of its own, so the compiler holds it to the public API.
        if ["lib", "main", "cli"].contains(&module) {
            continue;
        }
        let allowed =
            permitted.get(module).unwrap_or_else(|| panic!("the code map lacks {module}"));
        let text = fs::read_to_string(&file).unwrap();
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
            for found in path_from_root.captures_iter(line) {
                let paths = found.get(1).or(found.get(2)).unwrap().as_str();
                for used in paths.split(", ").filter_map(|path| path.split("::").next()) {
                    if used != module && !allowed.contains(used) {
                        violations.push(format!("{}: {line}", file.display()));
                    }
                }
            }
        }
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}
