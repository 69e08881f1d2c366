//! The host's own facts: files in `fact_path` that hold, or print, JSON or INI.

use super::super::support::map;
use super::super::support::shell::Steps;
use super::super::support::words::{base_name, expanded};
use super::{Host, Subset};
use crate::format::parse_plain_json;
use crate::limits::Limits;
use crate::value::{Map, Source, Value};

pub const SUBSETS: &[Subset] = &[Subset { names: "local", facts: local, ..Subset::BASIC }];

pub fn script(folder: &str) -> Steps {
    let mut steps = Steps::new();
    steps.add(format!(
        "for k_f in {}/*.fact; do [ -f \"$k_f\" ] || continue; k_put fact \"$k_f\"",
        expanded(folder)
    ));
    steps
        .add(r#"if [ -x "$k_f" ]; then k_from text "$k_f"; else k_from text cat <"$k_f"; fi || k_put status $?; done"#);
    steps
}

fn local(host: &Host) -> Map {
    let mut facts = Map::new();
    for file in host.reply.sections("fact") {
        let (path, text) =
            (file.text("fact").unwrap_or_default(), file.text("text").unwrap_or_default());
        let json = || parse_plain_json(&text, Source::default(), &Limits::default()).ok();
        let value = match file.word("status") {
            Some(status) => format!("{path} ended with status {status}").into(),
            None => json()
                .or_else(|| ini(&text).map(Value::from))
                .unwrap_or_else(|| format!("{path} is neither JSON nor INI").into()),
        };
        facts.insert(base_name(&path).trim_end_matches(".fact"), value);
    }
    map! {"local": facts}
}

/// Sections of text values, with keys in lower case as Python's `configparser` gives them.
fn ini(text: &str) -> Option<Map> {
    let mut sections: Vec<(&str, Vec<(String, String)>)> = Vec::new();
    for raw in
        text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';']))
    {
        let line = raw.trim();
        if let Some((_, value)) = sections
            .last_mut()
            .and_then(|(_, pairs)| pairs.last_mut())
            .filter(|_| raw.starts_with([' ', '\t']))
        {
            value.extend(["\n", line]);
        } else if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sections.push((name, Vec::new()));
        } else {
            let (key, value) = line.split_once(['=', ':'])?;
            sections.last_mut()?.1.push((key.trim().to_lowercase(), value.trim().to_owned()));
        }
    }
    let (defaults, named): (Vec<_>, Vec<_>) =
        sections.into_iter().partition(|(name, _)| *name == "DEFAULT");
    let shared = || defaults.iter().flat_map(|(_, pairs)| pairs.clone());
    Some(
        named
            .into_iter()
            .map(|(name, pairs)| (name, shared().chain(pairs).collect::<Map>()))
            .collect(),
    )
}
