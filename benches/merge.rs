//! How the cost of list merges grows from 10,000 elements to 100,000. Linear growth is a ratio of
//! 10.

use std::hint::black_box;
use std::time::{Duration, Instant};

use kkvars::merge::Rules;
use kkvars::{Map, Value};

/// The command's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SMALL: usize = 10_000;
const LARGE: usize = 100_000;
const ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 9 };

struct Workload {
    name: &'static str,
    rule: &'static str,
    element: fn(usize) -> Value,
}

fn named(number: usize) -> Value {
    Map::from_iter([("name", Value::from(format!("user{number}"))), ("uid", number.into())]).into()
}

/// The hard case for several keys: the first one tells nothing apart.
fn same_port(number: usize) -> Value {
    Map::from_iter([("port", Value::from(53)), ("protocol", format!("p{number}").into())]).into()
}

fn package(number: usize) -> Value {
    format!("package{number}").into()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workloads = [
        Workload { name: "keyed", rule: "merge: keyed", element: named },
        Workload {
            name: "keyed, two keys",
            rule: "merge: keyed, keys: [port, protocol]",
            element: same_port,
        },
        Workload { name: "union", rule: "merge: union", element: package },
    ];
    println!("{:<28}{SMALL:>12}{LARGE:>12}{:>8}", "elements", "ratio");
    for Workload { name, rule, element } in workloads {
        let document: serde_yaml::Value =
            serde_yaml::from_str(&format!("rules: [{{path: ., {rule}}}]"))?;
        let rules = Rules::parse(&document.into())?;
        // Each list shares half of its elements with the next.
        let lists = |size: usize| {
            [0, 1, 2].map(|nth| (0..size).map(|at| element(at + nth * size / 2)).collect::<Value>())
        };
        // The small size cycles through as much data as the large one, so that both start from a
        // cold cache.
        let (small, large): (Vec<_>, _) =
            ((0..LARGE / SMALL).map(|_| lists(SMALL)).collect(), [lists(LARGE)]);
        for three_way in [false, true] {
            let time = |inputs: &[[Value; 3]]| -> kkvars::Result<Duration> {
                let start = Instant::now();
                for [old, live, new] in inputs {
                    black_box(if three_way {
                        rules.three_way(old, live, new)?
                    } else {
                        rules.combine(Some(live), new)?
                    });
                }
                Ok(start.elapsed().div_f64(inputs.len() as f64))
            };
            let mut best = [Duration::MAX; 2];
            for _ in 0..ROUNDS {
                best = [best[0].min(time(&small)?), best[1].min(time(&large)?)];
            }
            let label = format!("{name}{}", if three_way { ", three-way" } else { "" });
            println!(
                "{label:<28}{:>12.2?}{:>12.2?}{:>8.1}",
                best[0],
                best[1],
                best[1].div_duration_f64(best[0])
            );
        }
    }
    Ok(())
}
