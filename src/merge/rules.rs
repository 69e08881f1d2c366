//! The rules file.

use arcstr::ArcStr;
use foldhash::HashSet;

use super::pattern::{self, Segment};
use crate::error::{Error, Result};
use crate::value::{Map, Value};

/// The ready rule sets, each a rules file.
const SETS: &[(&str, &str)] = &[
    ("pod-spec", include_str!("sets/pod-spec.yml")),
    ("node-config", include_str!("sets/node-config.yml")),
];

/// The last four belong to other parts of kkvars.
const FILE_KEYS: &[&str] =
    &["nulls", "empty", "rules", "include", "check", "schemas", "localize", "limits"];

/// Which keys an element has is kept in the bits of a `u16`.
const MOST_KEYS: usize = 16;

/// How values combine at each path. The default merges maps deeply and replaces everything else.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// In rising precedence.
    pub(super) list: Vec<Rule>,
    variables: HashSet<ArcStr>,
}

#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub path: Vec<Segment>,
    /// `None` for a file's own `nulls` and `empty`, which hold wherever the matching rule is silent.
    pub policy: Option<Policy>,
    pub settings: Settings,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Policy {
    Deep,
    Replace,
    /// `append` or `prepend`.
    Join(Order),
    Union(Order),
    /// No keys means that they are inferred.
    Keyed(Vec<ArcStr>, Order),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Append,
    Prepend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Settings {
    pub delete_nulls: Option<bool>,
    pub ignore_empty: Option<bool>,
}

impl Policy {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Deep => "deep",
            Self::Replace => "replace",
            Self::Join(Order::Append) => "append",
            Self::Join(Order::Prepend) => "prepend",
            Self::Union(_) => "union",
            Self::Keyed(..) => "keyed",
        }
    }

    pub fn merges_lists(&self) -> bool {
        !matches!(self, Self::Deep | Self::Replace)
    }
}

impl Rules {
    /// Reads the `nulls`, `empty`, `rules` and `include` of a rules file. An unknown word is an error.
    pub fn parse(document: &Value) -> Result<Self> {
        let list = if document.is_null() {
            Vec::new()
        } else {
            parse_file(&document.clone().into_plain())?
        };
        let first_keys = list.iter().filter_map(|rule| match rule.path.first() {
            Some(Segment::Key(name)) => Some(name.clone()),
            _ => None,
        });
        Ok(Self { variables: first_keys.collect(), list })
    }

    /// Whether some rule names `variable` as its literal first key, so that rules apply to it across layers.
    #[inline]
    pub fn governs(&self, variable: &str) -> bool {
        self.variables.contains(variable)
    }
}

fn parse_file(document: &Value) -> Result<Vec<Rule>> {
    let file = fields(document, "a rules file", FILE_KEYS)?;
    let (mut list, mut scoped) = (Vec::new(), Vec::new());
    for entry in file.get("include").map_or(&[][..], one_or_many) {
        let (name, under) = match entry.as_map() {
            Some(_) => (
                required(fields(entry, "an include", &["set", "under"])?, "set", entry)?,
                entry.get("under"),
            ),
            None => (entry, None),
        };
        let set = ready_set(name)?;
        match under.map(parse_path).transpose()? {
            Some(under) => {
                scoped.extend(
                    set.into_iter()
                        .map(|rule| Rule { path: [&under[..], &rule.path].concat(), ..rule }),
                );
            }
            None => list.extend(set),
        }
    }
    // The file's settings beat those of a set that covers everything, and yield to those of one with a place.
    let settings = parse_settings(file)?;
    if settings != Settings::default() {
        list.push(Rule { path: vec![Segment::AnySteps], policy: None, settings });
    }
    list.append(&mut scoped);
    if let Some(rules) = file.get("rules").filter(|rules| !rules.is_null()) {
        for rule in rules
            .as_list()
            .ok_or_else(|| Error::invalid("'rules' must be a list").at(rules.origin()))?
        {
            parse_rule(rule, &mut list)?;
        }
    }
    Ok(list)
}

fn ready_set(name: &Value) -> Result<Vec<Rule>> {
    let text = choice(name, "rule set", SETS)?;
    let document: serde_yaml::Value =
        serde_yaml::from_str(text).map_err(|cause| Error::syntax(cause.to_string()))?;
    parse_file(&document.into())
}

fn parse_rule(node: &Value, list: &mut Vec<Rule>) -> Result<()> {
    let rule = fields(node, "a rule", &["path", "merge", "keys", "order", "nulls", "empty"])?;
    let settings = parse_settings(rule)?;
    let only_settings = !rule.contains("merge") && settings != Settings::default();
    let policy = if only_settings { Policy::Deep } else { parse_policy(rule, node)? };
    let keyed = matches!(policy, Policy::Keyed(..));
    for (field, fits) in [("keys", keyed), ("order", keyed || matches!(policy, Policy::Union(_)))] {
        if let Some((key, _)) = rule.entry(field).filter(|_| !fits) {
            let message = format!("'{field}' has no meaning with 'merge: {}'", policy.name());
            return Err(Error::invalid(message).at(key.origin()));
        }
    }
    let paths = one_or_many(required(rule, "path", node)?);
    if paths.is_empty() {
        return Err(Error::invalid("'path' is empty").at(node.origin()));
    }
    for path in paths {
        list.push(Rule { path: parse_path(path)?, policy: Some(policy.clone()), settings });
    }
    Ok(())
}

fn parse_policy(rule: &Map, node: &Value) -> Result<Policy> {
    let orders = [("append", Order::Append), ("prepend", Order::Prepend)];
    let order =
        rule.get("order").map_or(Ok(Order::Append), |order| choice(order, "order", &orders))?;
    let keys = rule.get("keys").map(parse_keys).transpose()?.unwrap_or_default();
    let policies = [
        Policy::Deep,
        Policy::Replace,
        Policy::Join(Order::Append),
        Policy::Join(Order::Prepend),
        Policy::Union(order),
        Policy::Keyed(keys, order),
    ];
    choice(
        required(rule, "merge", node)?,
        "merge policy",
        &policies.map(|policy| (policy.name(), policy)),
    )
}

fn parse_keys(node: &Value) -> Result<Vec<ArcStr>> {
    let keys: Option<Vec<_>> =
        one_or_many(node).iter().map(|key| key.as_written().cloned()).collect();
    keys.filter(|keys| (1..=MOST_KEYS).contains(&keys.len())).ok_or_else(|| {
        Error::invalid(format!("'keys' must be a list of 1 to {MOST_KEYS} names")).at(node.origin())
    })
}

fn parse_settings(map: &Map) -> Result<Settings> {
    let flag = |name: &str, off, on| {
        let what = format!("'{name}' setting");
        map.get(name).map(|word| choice(word, &what, &[(off, false), (on, true)])).transpose()
    };
    Ok(Settings {
        delete_nulls: flag("nulls", "keep", "delete")?,
        ignore_empty: flag("empty", "override", "ignore")?,
    })
}

fn parse_path(node: &Value) -> Result<Vec<Segment>> {
    node.as_str().and_then(pattern::parse).ok_or_else(|| {
        Error::invalid(format!("'{node}' is not a rule's path"))
            .with_hint(
                "a path holds keys, [\"quoted.keys\"], * for one key, [] for a list's elements and ** for any steps",
            )
            .at(node.origin())
    })
}

fn one_or_many(node: &Value) -> &[Value] {
    if node.is_null() { &[] } else { node.as_list().unwrap_or(std::slice::from_ref(node)) }
}

fn fields<'v>(node: &'v Value, what: &str, known: &[&str]) -> Result<&'v Map> {
    let map = node
        .as_map()
        .ok_or_else(|| Error::invalid(format!("{what} must be a map")).at(node.origin()))?;
    match map.keys().find(|key| !key.as_str().is_some_and(|name| known.contains(&name))) {
        Some(key) => Err(unknown(key, &format!("key of {what}"), known).at(node.origin())),
        None => Ok(map),
    }
}

fn required<'v>(map: &'v Map, field: &str, node: &Value) -> Result<&'v Value> {
    map.get(field).ok_or_else(|| Error::invalid(format!("'{field}' is missing")).at(node.origin()))
}

fn choice<T: Clone>(word: &Value, what: &str, choices: &[(&str, T)]) -> Result<T> {
    match choices.iter().find(|(name, _)| word.as_str() == Some(name)) {
        Some((_, chosen)) => Ok(chosen.clone()),
        None => {
            Err(unknown(word, what, &choices.iter().map(|(name, _)| *name).collect::<Vec<_>>()))
        }
    }
}

fn unknown(word: &Value, what: &str, known: &[&str]) -> Error {
    Error::invalid(format!("'{word}' is not a known {what}"))
        .with_hint(format!("use one of {}", known.join(", ")))
        .suggesting(&word.to_string(), known)
        .at(word.origin())
}
