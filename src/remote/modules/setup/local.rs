//! The host's own facts: files in `fact_path` that hold, or print, JSON or INI.

use std::cell::Cell;

use super::{Host, Subset};
use crate::error::Result;
use crate::format::ini::{self, Sections};
use crate::format::parse_plain_json;
use crate::limits::{Limit, Limits};
use crate::remote::modules::support::map;
use crate::remote::modules::support::shell::{Reply, Steps};
use crate::remote::modules::support::words::{base_name, expanded};
use crate::value::{Map, Source, Value};

pub const SUBSETS: &[Subset] = &[Subset { names: "local", facts: local, ..Subset::MINIMAL }];

pub fn script(folder: &str) -> Steps {
    let mut steps = Steps::new();
    steps.add(format!("for k_f in {}/*.fact; do", expanded(folder)));
    steps.add(r#"[ -f "$k_f" ] || [ -h "$k_f" ] || continue; k_put fact "$k_f""#);
    steps.add(r#"[ -e "$k_f" ] || { k_put dangles yes; continue; }"#);
    steps.add(r#"if [ -x "$k_f" ]; then k_from text "$k_f"; else k_from text cat <"$k_f"; fi ||"#);
    steps.add("k_put status $?; done");
    steps
}

fn local(host: &Host) -> Map {
    let mut facts = Map::new();
    for file in host.reply.sections("fact") {
        let path = file.text("fact").unwrap_or_default();
        let name = base_name(&path).trim_end_matches(".fact");
        facts.insert(name, read(&file).unwrap_or_else(Value::from));
    }
    map! {"local": facts}
}

/// What is wrong with each broken file.
pub fn faults(host: &Host) -> Vec<String> {
    host.reply.sections("fact").iter().filter_map(|file| read(file).err()).collect()
}

/// Playbooks tell a broken fact by its first words, which are therefore Ansible's.
fn read(file: &Reply) -> Result<Value, String> {
    let path = file.text("fact").unwrap_or_default();
    let text = file.text("text").unwrap_or_default();
    if file.has("dangles") {
        return Err(format!("Could not stat fact ({path}): it is a link to nothing"));
    }
    if let Some(status) = file.word("status") {
        return Err(format!("Failure executing fact script ({path}), rc: {status}"));
    }
    if let Ok(json) = parse_plain_json(&text, Source::default(), &Limits::default()) {
        return Ok(json);
    }
    let sections = Sections::parse(&text, Source::default(), ini::Options::default())
        .map_err(|_| format!("error loading facts as JSON or ini: {path}"))?;
    ini_facts(&sections)
        .map_err(|error| format!("error loading facts as ini: {path}: {}", error.message()))
}

fn ini_facts(sections: &Sections) -> Result<Value> {
    let (limits, steps) = (Limits::default(), Cell::new(0));
    let account = |size: usize| {
        steps.set(steps.get() + 1);
        limits.check(Limit::ValueSize, size + steps.get())
    };
    let mut facts = Map::new();
    for (name, keys) in sections.keys() {
        let entries = sections.entries(name).unwrap_or_default();
        let mut values = Map::new();
        for key in keys {
            let text = entries.get(key).map_or("", |entry| &entry.text);
            let value = ini::interpolate(text, &entries, ini::Options::default(), &account)?;
            steps.set(steps.get() + value.len());
            values.insert(key, value);
        }
        facts.insert(name, values);
    }
    Ok(facts.into())
}
