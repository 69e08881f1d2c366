//! Reads a rules file.

use std::sync::Arc;

use arcstr::ArcStr;

use super::keyed::MOST_KEYS;
use super::pattern::{self, ObjectKinds, Segment};
use super::rules::{Order, Policy, Rule, Rules, Settings};
use crate::error::{Error, Result};
use crate::format::parse_yaml;
use crate::limits::Limits;
use crate::value::{Map, Source, Value};

const POD_SPEC: &str = "pod-spec";

/// The ready rule sets, each a rules file.
const SETS: &[(&str, &str)] = &[
    (POD_SPEC, include_str!("sets/pod-spec.yml")),
    ("node-config", include_str!("sets/node-config.yml")),
];

const FILE_KEYS: &[&str] = &[
    "nulls",
    "empty",
    "rules",
    "include",
    // These belong to other parts of kkvars.
    "ansible_version",
    "check",
    "schemas",
    "localize",
    "limits",
    "inventory_names",
    "project",
];

const RULE_KEYS: &[&str] =
    &["path", "apiVersion", "kind", "merge", "keys", "order", "optional", "nulls", "empty"];

impl Rules {
    /// Reads the `nulls`, `empty`, `rules` and `include` of a rules file. An unknown word is an
    /// error.
    pub fn parse(document: &Value) -> Result<Self> {
        if document.is_null() {
            return Ok(Self::default());
        }
        let mut rules = parse_file(&document.clone().into_plain())?;
        for rule in &rules.list {
            if let Some(Segment::Key(name)) = rule.path.first() {
                rules.variables.insert(name.clone());
            }
        }
        Ok(rules)
    }
}

fn parse_file(document: &Value) -> Result<Rules> {
    let file = fields(document, "a rules file", FILE_KEYS)?;
    let mut rules = Rules::default();
    let mut confined = Vec::new();
    for entry in file.get("include").map(Value::one_or_many).unwrap_or_default() {
        let name = match entry.as_map() {
            Some(_) => required(fields(entry, "an include", &["set", "under"])?, "set", entry)?,
            None => entry,
        };
        let set = ready_set(name)?;
        let Some(under) = entry.get("under") else {
            rules.is_for_pod_specs |= name.as_str() == Some(POD_SPEC);
            rules.list.extend(set);
            continue;
        };
        let under = parse_path(under)?;
        for rule in set {
            confined.push(Rule { path: [&under[..], &rule.path].concat(), ..rule });
        }
    }

    // The file's settings beat those of a set that covers everything, and yield to those of a
    // confined one.
    let settings = parse_settings(file)?;
    if settings != Settings::default() {
        let path = vec![Segment::AnySteps];
        rules.list.push(Rule { path, policy: None, settings, is_optional: false });
    }
    rules.list.append(&mut confined);

    if let Some(own) = file.get("rules").filter(|own| !own.is_null()) {
        let Some(own) = own.as_list() else {
            return Err(Error::invalid("'rules' must be a list").at(own.origin()));
        };
        for rule in own {
            rules.list.extend(parse_rule(rule)?);
        }
    }
    Ok(rules)
}

fn ready_set(name: &Value) -> Result<Vec<Rule>> {
    let text = choice(name, "rule set", SETS)?;
    Ok(parse_file(&parse_yaml(text, Source::default(), &Limits::default())?)?.list)
}

/// One rule for each of its paths.
fn parse_rule(node: &Value) -> Result<Vec<Rule>> {
    let rule = fields(node, "a rule", RULE_KEYS)?;
    let settings = parse_settings(rule)?;
    let has_only_settings = !rule.contains("merge") && settings != Settings::default();
    let policy = if has_only_settings { Policy::Deep } else { parse_policy(rule, node)? };
    refuse_needless_fields(rule, &policy)?;
    let is_optional = match rule.get("optional") {
        Some(flag) => flag
            .as_bool()
            .ok_or_else(|| Error::invalid("'optional' must be true or false").at(flag.origin()))?,
        None => false,
    };
    let object = parse_object_kinds(rule)?;

    let paths = required(rule, "path", node)?.one_or_many();
    if paths.is_empty() {
        return Err(Error::invalid("'path' is empty").at(node.origin()));
    }
    let mut rules = Vec::with_capacity(paths.len());
    for path in paths {
        let path = object.iter().cloned().chain(parse_path(path)?).collect();
        rules.push(Rule { path, policy: Some(policy.clone()), settings, is_optional });
    }
    Ok(rules)
}

fn parse_policy(rule: &Map, node: &Value) -> Result<Policy> {
    let order = match rule.get("order") {
        Some(word) => {
            choice(word, "order", &[("append", Order::Append), ("prepend", Order::Prepend)])?
        }
        None => Order::Append,
    };
    let keys = names(rule, "keys")?;
    if keys.len() > MOST_KEYS {
        let message = format!("'keys' must be a list of at most {MOST_KEYS} names");
        return Err(Error::invalid(message).at(node.origin()));
    }
    let policies = [
        Policy::Deep,
        Policy::Replace,
        Policy::Join(Order::Append),
        Policy::Join(Order::Prepend),
        Policy::Union(order),
        Policy::Keyed(keys, order),
    ];
    let choices = policies.map(|policy| (policy.name(), policy));
    choice(required(rule, "merge", node)?, "merge policy", &choices)
}

fn refuse_needless_fields(rule: &Map, policy: &Policy) -> Result<()> {
    let needless: &[&str] = match policy {
        Policy::Keyed(..) => &[],
        Policy::Union(_) => &["keys", "optional"],
        _ => &["keys", "order", "optional"],
    };
    for field in needless {
        if let Some((key, _)) = rule.entry(field) {
            let message = format!("'{field}' has no meaning with 'merge: {}'", policy.name());
            return Err(Error::invalid(message).at(key.origin()));
        }
    }
    Ok(())
}

/// The segment that a rule's `apiVersion` and `kind` put before its path.
fn parse_object_kinds(rule: &Map) -> Result<Option<Segment>> {
    let (api_versions, kinds) = (names(rule, "apiVersion")?, names(rule, "kind")?);
    if api_versions.is_empty() && kinds.is_empty() {
        return Ok(None);
    }
    Ok(Some(Segment::Object(Arc::new(ObjectKinds { api_versions, kinds }))))
}

/// The name or names under `field`. None if it is absent.
fn names(rule: &Map, field: &str) -> Result<Vec<ArcStr>> {
    let Some(node) = rule.get(field) else { return Ok(Vec::new()) };
    let names: Option<Vec<ArcStr>> =
        node.one_or_many().iter().map(|name| name.as_written().cloned()).collect();
    match names {
        Some(names) if !names.is_empty() => Ok(names),
        _ => Err(Error::invalid(format!("'{field}' must be a name or a list of names"))
            .at(node.origin())),
    }
}

fn parse_settings(map: &Map) -> Result<Settings> {
    let flag = |name: &str, off: &str, on: &str| -> Result<Option<bool>> {
        let Some(word) = map.get(name) else { return Ok(None) };
        Ok(Some(choice(word, &format!("'{name}' setting"), &[(off, false), (on, true)])?))
    };
    Ok(Settings {
        delete_nulls: flag("nulls", "keep", "delete")?,
        ignore_empty: flag("empty", "override", "ignore")?,
    })
}

fn parse_path(node: &Value) -> Result<Vec<Segment>> {
    const HINT: &str = "a path holds keys, [\"quoted.keys\"], * for one key, [] for a list's \
        elements and ** for any steps";
    node.as_str().and_then(pattern::parse).ok_or_else(|| {
        let message = format!("'{}' is not a rule's path", node.shown());
        Error::invalid(message).with_hint(HINT).at(node.origin())
    })
}

/// `node` as a map with only `known` keys.
fn fields<'v>(node: &'v Value, what: &str, known: &[&str]) -> Result<&'v Map> {
    let Some(map) = node.as_map() else {
        return Err(Error::invalid(format!("{what} must be a map")).at(node.origin()));
    };
    for key in map.keys() {
        if !key.as_str().is_some_and(|name| known.contains(&name)) {
            return Err(unknown(key, &format!("key of {what}"), known).at(node.origin()));
        }
    }
    Ok(map)
}

fn required<'v>(map: &'v Map, field: &str, node: &Value) -> Result<&'v Value> {
    map.get(field).ok_or_else(|| Error::invalid(format!("'{field}' is missing")).at(node.origin()))
}

fn choice<T: Clone>(word: &Value, what: &str, choices: &[(&str, T)]) -> Result<T> {
    for (name, chosen) in choices {
        if word.as_str() == Some(name) {
            return Ok(chosen.clone());
        }
    }
    let known: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
    Err(unknown(word, what, &known))
}

fn unknown(word: &Value, what: &str, known: &[&str]) -> Error {
    let shown = word.shown();
    Error::invalid(format!("'{shown}' is not a known {what}"))
        .with_hint(format!("use one of {}", known.join(", ")))
        .suggesting(&shown, known)
        .at(word.origin())
}
