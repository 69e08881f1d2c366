//! Paths into a variable, such as `site.listeners[1].port`.

use std::fmt;
use std::str::FromStr;

use arcstr::ArcStr;

use super::{Kind, Map, Value};
use crate::error::{Error, Result};

/// One step into a container.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// `.name` or `["any text"]`.
    Key(ArcStr),
    /// `[1]`, or `[-1]` for the last item. On a map it is an integer key.
    Index(i64),
}

impl Step {
    /// The child of `parent` that this step leads to. `.0` works like `[0]`, as it does in Jinja.
    pub fn child<'v>(&self, parent: &'v Value) -> Option<&'v Value> {
        match (self, parent.kind()) {
            (Self::Key(key), _) => match parent.get(key) {
                Some(child) => Some(child),
                None => Self::Index(key.parse().ok()?).child(parent),
            },
            (Self::Index(index), Kind::Map(map)) => map.get_key(&(*index).into()),
            (Self::Index(index), Kind::List(items)) => {
                items.get(super::python::position(*index, items.len())?)
            }
            _ => None,
        }
    }
}

impl From<&Step> for Value {
    fn from(step: &Step) -> Self {
        match step {
            Step::Key(key) => key.into(),
            Step::Index(index) => (*index).into(),
        }
    }
}

/// A variable's name, and the steps into its value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VarPath {
    name: ArcStr,
    steps: Vec<Step>,
}

impl VarPath {
    /// The path of a whole variable, whatever characters its name holds.
    pub fn variable(name: impl Into<ArcStr>) -> Self {
        Self { name: name.into(), steps: Vec::new() }
    }

    /// This path, one step longer.
    #[must_use]
    pub fn join(&self, step: Step) -> Self {
        let mut longer = self.clone();
        longer.steps.push(step);
        longer
    }

    /// The variable's name.
    pub fn name(&self) -> &ArcStr {
        &self.name
    }

    /// The steps after the name.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// What it leads to among `vars`. Templates on the way are not rendered.
    pub fn find<'v>(&self, vars: &'v Map) -> Option<&'v Value> {
        let mut found = vars.get(&self.name)?;
        for step in &self.steps {
            found = step.child(found)?;
        }
        Some(found)
    }
}

/// Splits the first step off `text`.
fn next_step(text: &str) -> Option<(Step, &str)> {
    let Some(inside) = text.strip_prefix('[') else {
        let (key, rest) = text.split_at(text.find(['.', '[', ']']).unwrap_or(text.len()));
        return if key.is_empty() { None } else { Some((Step::Key(key.into()), rest)) };
    };
    match inside.chars().next()? {
        quote @ ('"' | '\'') => {
            let (key, rest) = inside[1..].split_once(&format!("{quote}]"))?;
            Some((Step::Key(key.into()), rest))
        }
        _ => {
            let (index, rest) = inside.split_once(']')?;
            Some((Step::Index(index.trim().parse().ok()?), rest))
        }
    }
}

impl FromStr for VarPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || {
            Error::syntax(format!("'{text}' is not a path"))
                .with_hint("a path looks like site.listeners[1][\"a.key\"]")
        };
        let Some((Step::Key(name), mut rest)) = next_step(text) else { return Err(invalid()) };
        let mut path = Self::variable(name);
        while !rest.is_empty() {
            let next = if rest.starts_with('[') { Some(rest) } else { rest.strip_prefix('.') };
            let (step, after) = next.and_then(next_step).ok_or_else(invalid)?;
            path.steps.push(step);
            rest = after;
        }
        Ok(path)
    }
}

fn write_key(f: &mut fmt::Formatter<'_>, dot: &str, key: &str) -> fmt::Result {
    if !key.is_empty() && !key.contains(['.', '[', ']', ' ']) {
        write!(f, "{dot}{key}")
    } else if key.contains('"') && !key.contains("']") {
        write!(f, "['{key}']")
    } else {
        write!(f, "[\"{key}\"]")
    }
}

impl fmt::Display for VarPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_key(f, "", &self.name)?;
        for step in &self.steps {
            match step {
                Step::Key(key) => write_key(f, ".", key)?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_prints_as_it_parses() {
        for text in
            ["a", "site.listeners[1].port", "a[-1][0]", "sysctl[\"vm.swappiness\"]", "[\"a.b\"].c"]
        {
            assert_eq!(text.parse::<VarPath>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_broken_path_is_refused() {
        for text in ["", "a.", "a..b", "a[", "a[x]", "a['x", "[0]", "a]", "a[0]b"] {
            assert!(text.parse::<VarPath>().is_err(), "{text}");
        }
    }
}
