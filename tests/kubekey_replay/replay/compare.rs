//! How a replay differs from its recording.

use std::collections::BTreeSet;

use serde_json::Value as Json;

/// Of one value's differences, so that a wrong layer doesn't fill the screen.
const MOST_SHOWN: usize = 12;

/// For each host, the first step that differs. The order between hosts doesn't count.
pub fn steps(expected: &[Json], found: &[Json]) -> Vec<String> {
    let hosts: BTreeSet<_> =
        expected.iter().chain(found).filter_map(|step| step["host"].as_str()).collect();
    let mut differences = Vec::new();
    for host in hosts {
        let [expected, found] = [expected, found]
            .map(|steps| steps.iter().filter(|step| step["host"] == host).collect::<Vec<_>>());
        for index in 0..expected.len().max(found.len()) {
            let place = format!("{host}, step {}", index + 1);
            let of_step = step(&place, expected.get(index).copied(), found.get(index).copied());
            if !of_step.is_empty() {
                differences.extend(of_step);
                break;
            }
        }
    }
    differences
}

fn step(place: &str, expected: Option<&Json>, found: Option<&Json>) -> Vec<String> {
    let name = |step: Option<&Json>| match step {
        Some(step) => format!("{} ({})", step["task"], step["module"]),
        None => "the end".to_owned(),
    };
    match (expected, found) {
        (Some(recorded), Some(replayed)) if is_same_task(recorded, replayed) => {
            let mut differences = Vec::new();
            for key in ["item", "on", "args", "files", "vars", "failed"] {
                let place = format!("{place}, {}: {key}", name(expected));
                differences.extend(values(&place, &recorded[key], &replayed[key]));
            }
            differences
        }
        _ => vec![format!("{place}: expected {}, found {}", name(expected), name(found))],
    }
}

/// A title starts with the task's role, and has the module in place of a missing name.
fn is_same_task(recorded: &Json, replayed: &Json) -> bool {
    let name = recorded["task"].as_str().filter(|name| !name.is_empty());
    let name = name.or(recorded["module"].as_str()).unwrap_or_default();
    let title = replayed["task"].as_str().unwrap_or_default();
    recorded["module"] == replayed["module"]
        && (title == name || title.ends_with(&format!(" : {name}")))
}

pub fn values(place: &str, expected: &Json, found: &Json) -> Vec<String> {
    let mut differences = Vec::new();
    match (expected, found) {
        (Json::Object(expected), Json::Object(found)) => {
            for key in expected.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
                let place = format!("{place}.{key}");
                match (expected.get(key), found.get(key)) {
                    (Some(expected), Some(found)) => {
                        differences.extend(values(&place, expected, found));
                    }
                    (Some(_), None) => differences.push(format!("{place} is missing")),
                    (None, _) => differences.push(format!("{place} was not recorded")),
                }
            }
        }
        (Json::Array(expected), Json::Array(found)) if expected.len() == found.len() => {
            for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
                differences.extend(values(&format!("{place}[{index}]"), expected, found));
            }
        }
        (Json::String(expected), Json::String(found)) if expected != found => {
            let [mut expected, mut found] = [expected, found].map(|it| it.split_inclusive('\n'));
            for line in 1.. {
                let (expected, found) = (expected.next(), found.next());
                if expected != found {
                    let [expected, found] = [expected, found].map(Option::unwrap_or_default);
                    return vec![format!("{place}:{line}: expected {expected:?}, found {found:?}")];
                }
            }
        }
        // Go writes the float 1.0 as 1.
        (Json::Number(expected), Json::Number(found)) if expected.as_f64() == found.as_f64() => {}
        _ if expected == found => {}
        _ => differences.push(format!("{place}: expected {expected}, found {found}")),
    }
    differences.truncate(MOST_SHOWN);
    differences
}
