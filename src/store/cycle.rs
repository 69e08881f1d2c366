//! Variables that need each other.

use super::Scope;
use super::rendering::id_of;
use crate::error::{Error, ErrorKind};
use crate::template::{Form, Variables};
use crate::value::{Kind, Step, Value, VarPath};

/// Whether a value failed because of what was in progress when it was asked for. Asked for on its
/// own it may succeed, so it isn't kept.
#[inline]
pub(super) fn is_provisional(value: &Value) -> bool {
    value.holds_failure()
        && match value.kind() {
            Kind::Failed(error) => error.kind() == ErrorKind::Cycle || error.is_too_deep(),
            _ => value.children().any(is_provisional),
        }
}

impl Scope<'_> {
    /// The error for rendering `node` now, if it is already being rendered.
    pub(super) fn cycle_through(&self, node: &Value) -> Option<Error> {
        let in_progress = self.vars.rendered.in_progress.borrow();
        let start = in_progress.iter().position(|other| id_of(other) == id_of(node))?;
        let chain = in_progress[start..].iter().chain([node]);
        let paths: Vec<_> = chain.map(|link| self.path_of(link)).collect();
        let name = |path: &Option<VarPath>| match path {
            Some(path) => path.to_string(),
            None => "(a template)".to_owned(),
        };
        let names = paths.iter().map(name).collect::<Vec<_>>().join(" -> ");
        let error = match paths.as_slice() {
            [Some(path), _] if !node.is_secret() => {
                let message = format!("a variable is defined in terms of itself: {names}");
                Error::new(ErrorKind::Cycle, message).with_hint(self.advice(path, node))
            }
            _ => Error::new(ErrorKind::Cycle, format!("variables need each other: {names}")),
        };
        Some(error.at(node.origin()))
    }

    /// What the author of a variable that reads itself most likely meant.
    fn advice(&self, path: &VarPath, node: &Value) -> String {
        const CAUSE: &str = "it can't see the value that it overrides";
        let template = self.session().compile(&node.text().into(), Form::Inline);
        match template.ok().and_then(|template| template.intended_policy(path.name())) {
            Some(policy) => format!(
                "{CAUSE}; to extend that, write only the new part, and put \
                 `rules: [{{path: {path}, merge: {policy}}}]` in kkvars.yml"
            ),
            None => format!("{CAUSE}; give the two different names"),
        }
    }

    /// Where among the host's variables `node` is written.
    fn path_of(&self, node: &Value) -> Option<VarPath> {
        for layer in self.layers().rev() {
            for (name, value) in layer.vars.iter() {
                if value.is_pending()
                    && let Some(name) = name.as_written()
                    && let Some(path) = path_within(value, VarPath::variable(name.clone()), node)
                {
                    return Some(path);
                }
            }
        }
        None
    }
}

/// The path to `node` inside `value`, which is itself at `path`.
fn path_within(value: &Value, path: VarPath, node: &Value) -> Option<VarPath> {
    let children: Vec<(Step, &Value)> = match value.kind() {
        Kind::List(items) => (0..).map(Step::Index).zip(items.iter()).collect(),
        Kind::Map(map) => {
            map.iter().map(|(key, item)| (Step::Key(key.shown().into()), item)).collect()
        }
        _ if id_of(value) == id_of(node) => return Some(path),
        _ => return None,
    };
    let mut pending = children.into_iter().filter(|(_, child)| child.is_pending());
    pending.find_map(|(step, child)| path_within(child, path.join(step), node))
}
