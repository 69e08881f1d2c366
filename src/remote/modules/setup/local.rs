//! The host's own facts: files in `fact_path` that hold, or print, JSON or INI.

use super::{Host, Subset};
use crate::format::parse_plain_json;
use crate::limits::Limits;
use crate::remote::modules::support::map;
use crate::remote::modules::support::shell::Steps;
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
        let text = file.text("text").unwrap_or_default();
        // Playbooks tell a broken fact by its first words, which are therefore Ansible's.
        let value: Value = if file.word("dangles").is_some() {
            format!("Could not stat fact ({path}): it is a link to nothing").into()
        } else if let Some(status) = file.word("status") {
            format!("Failure executing fact script ({path}), rc: {status}").into()
        } else if let Ok(json) = parse_plain_json(&text, Source::default(), &Limits::default()) {
            json
        } else if let Some(sections) = ini(&text) {
            sections.into()
        } else {
            format!("error loading facts as ini or JSON: {path}").into()
        };
        facts.insert(base_name(&path).trim_end_matches(".fact"), value);
    }
    map! {"local": facts}
}

struct Section<'t> {
    name: &'t str,
    pairs: Vec<(String, String)>,
}

/// Sections of text values, with keys in lower case as Python's `configparser` gives them.
fn ini(text: &str) -> Option<Map> {
    let mut sections: Vec<Section<'_>> = Vec::new();
    for written in text.lines() {
        let line = written.trim();
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if written.starts_with([' ', '\t'])
            && let Some(section) = sections.last_mut()
            && let Some((_, value)) = section.pairs.last_mut()
        {
            value.extend(["\n", line]);
        } else if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sections.push(Section { name, pairs: Vec::new() });
        } else {
            let (key, value) = line.split_once(['=', ':'])?;
            sections.last_mut()?.pairs.push((key.trim().to_lowercase(), value.trim().to_owned()));
        }
    }
    let mut defaults = Map::new();
    for section in sections.extract_if(.., |section| section.name == "DEFAULT") {
        defaults.extend(section.pairs);
    }
    let mut facts = Map::new();
    for section in sections {
        let mut values = defaults.clone();
        values.extend(section.pairs);
        facts.insert(section.name, values);
    }
    Some(facts)
}
