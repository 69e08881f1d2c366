//! Variables that need each other.

use super::Scope;
use super::rendering::id_of;
use crate::error::{Error, ErrorKind};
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
        let chain =
            &in_progress[in_progress.iter().position(|other| id_of(other) == id_of(node))?..];
        let paths: Vec<_> = chain.iter().chain([node]).map(|link| self.path_of(link)).collect();
        let names: Vec<_> = paths
            .iter()
            .map(|path| path.as_ref().map_or("(a template)".to_owned(), VarPath::to_string))
            .collect();
        let error = |what| {
            Error::new(ErrorKind::Cycle, format!("{what}: {}", names.join(" -> ")))
                .at(node.origin())
        };
        Some(match paths.as_slice() {
            [Some(path), _] if !node.is_secret() => {
                error("a variable is defined in terms of itself")
                    .with_hint(advice(path, &node.to_string()))
            }
            _ => error("variables need each other"),
        })
    }

    /// Where among the host's variables `node` is written.
    fn path_of(&self, node: &Value) -> Option<VarPath> {
        fn within(value: &Value, node: &Value, path: VarPath) -> Option<VarPath> {
            let descend = |step, child: &Value| {
                child.is_pending().then(|| within(child, node, path.join(step))).flatten()
            };
            match value.kind() {
                Kind::List(items) => (0..)
                    .zip(items.iter())
                    .find_map(|(index, item)| descend(Step::Index(index), item)),
                Kind::Map(map) => map
                    .iter()
                    .find_map(|(key, item)| descend(Step::Key(key.to_string().into()), item)),
                _ => (id_of(value) == id_of(node)).then_some(path),
            }
        }
        let variables = self.vars.layers.iter().rev().flat_map(|layer| layer.vars.iter());
        let mut pending = variables.filter(|(_, value)| value.is_pending());
        pending.find_map(|(name, value)| {
            within(value, node, VarPath::variable(name.as_written()?.clone()))
        })
    }
}

/// What the author of a variable that reads itself most likely meant.
fn advice(path: &VarPath, source: &str) -> String {
    let uses = |words: &[&str]| words.iter().any(|word| source.contains(word));
    let policy = match () {
        () if uses(&["combine"]) => "deep",
        () if uses(&["union", "unique"]) => "union",
        () if uses(&[&format!("+ {path}"), &format!("+{path}")]) => "prepend",
        () if uses(&["+"]) => "append",
        () => {
            return "it can't see the value that it overrides; give the two different names"
                .to_owned();
        }
    };
    format!(
        "it can't see the value that it overrides; to extend that, write only the new part, and put \
         `rules: [{{path: {path}, merge: {policy}}}]` in kkvars.yml"
    )
}
