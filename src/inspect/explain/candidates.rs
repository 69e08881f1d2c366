//! The definitions of an explained value, and the part that each plays in it.

use arcstr::ArcStr;

use crate::inspect::{Reason, is_open, origin_of, place_entries, place_of};
use crate::layer::Rank;
use crate::store::{Definition, Scope};
use crate::value::{Kind, Map, Origin, Step, Value, VarPath};

/// One definition of an explained value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// Its layer.
    pub rank: Rank,
    /// The group, host, role or play that it belongs to.
    pub owner: ArcStr,
    /// Where it is written.
    pub origin: Origin,
    /// What is written at the path, or the template that the path leads into. `None` if it
    /// lacks the path.
    pub raw: Option<Value>,
    /// The part that it plays in the value.
    pub role: Role,
    /// Why it ranks below the winner.
    pub reason: Option<Reason>,
}

/// The part that a definition plays in a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is the highest.
    Wins,
    /// The higher ones merge over it.
    Merges,
    /// A higher one replaces it.
    Loses,
}

/// What a definition has at the path that is explained.
struct Written {
    origin: Origin,
    raw: Value,
}

/// The definitions that bear on `path`, the highest first. `value` is what the path resolves to.
pub(super) fn find(scope: &Scope, path: &VarPath, value: Option<&Value>) -> Vec<Candidate> {
    let snapshot = scope.snapshot();
    let definitions = scope.definitions(path.name());
    let contributing = definitions.iter().filter(|found| found.contributes).count();
    // Where rules combine lists, an index into the result means nothing in any one definition.
    let combines_lists = contributing > 1 && snapshot.rules().governs(path.name());
    let is_combined_list = |value: &Value| combines_lists && value.as_list().is_some();
    let written: Vec<Option<Written>> =
        definitions.iter().map(|found| written_at(found, path.steps(), combines_lists)).collect();

    // A value that no merge splits comes from one place, and knows which.
    let whole = value.filter(|value| value.as_map().is_none() && !is_combined_list(value));
    let winner = find_winner(&written[..contributing], whole.map(Value::origin));

    let mut candidates = Vec::new();
    for (index, (definition, written)) in definitions.iter().zip(written).enumerate().skip(winner) {
        let role = match &written {
            _ if index == winner => Role::Wins,
            None => continue,
            // The value is an item of the winner's list, and this list lost nothing to it.
            Some(written) if whole.is_some() && is_combined_list(&written.raw) => continue,
            Some(_) if whole.is_none() && definition.contributes => Role::Merges,
            Some(_) => Role::Loses,
        };
        let reason = match role {
            Role::Wins => None,
            _ => Some(Reason::between(snapshot.inventory(), &definitions[winner], definition)),
        };
        let (origin, raw) = match written {
            Some(Written { origin, raw }) => (origin, Some(raw.with_unknowns_as_text())),
            None => (place_of(definition), None),
        };
        let (rank, owner) = (definition.layer.rank, definition.layer.owner.clone());
        candidates.push(Candidate { rank, owner, origin, raw, role, reason });
    }
    candidates
}

/// A definition that has `path`, as one that loses.
pub(super) fn at_path(definition: &Definition, path: &VarPath) -> Option<Candidate> {
    let Written { origin, raw } = written_at(definition, path.steps(), false)?;
    let (rank, owner) = (definition.layer.rank, definition.layer.owner.clone());
    let raw = Some(raw.with_unknowns_as_text());
    Some(Candidate { rank, owner, origin, raw, role: Role::Loses, reason: None })
}

/// The definition that holds `origin`, even if a template above it could have given the value.
/// Failing that, the highest that has the path.
fn find_winner(contributing: &[Option<Written>], origin: Option<Origin>) -> usize {
    if let Some(origin) = origin
        && origin.is_known()
        && let Some(index) = contributing
            .iter()
            .position(|written| written.as_ref().is_some_and(|it| holds(&it.raw, origin)))
    {
        return index;
    }
    contributing.iter().position(Option::is_some).unwrap_or(0)
}

fn holds(raw: &Value, origin: Origin) -> bool {
    raw.origin() == origin || raw.children().any(|child| holds(child, origin))
}

/// Follows `steps` into a definition, as far as it is written out. `None` if it lacks the path.
fn written_at(definition: &Definition, steps: &[Step], stops_at_lists: bool) -> Option<Written> {
    let mut origin = place_of(definition);
    let mut value = &definition.value;
    for step in steps {
        let is_unrendered = matches!(value.kind(), Kind::Template(_) | Kind::Vault(_));
        if is_unrendered || !is_open(value) || (stops_at_lists && value.as_list().is_some()) {
            break;
        }
        let child = step.child(value)?;
        let inner = if let (Some(map), Step::Key(name)) = (value.as_map(), step)
            && let Some((key, _)) = map.entry(name)
        {
            origin_of(key, child)
        } else {
            child.origin()
        };
        if inner.is_known() {
            origin = inner;
        }
        value = child;
    }
    Some(Written { origin, raw: value.clone() })
}

impl Candidate {
    /// The revision that stored it, if it comes from stored layers.
    pub fn revision(&self) -> Option<u64> {
        self.origin.source().name()?.to_str()?.strip_prefix("revision ")?.parse().ok()
    }

    /// Whether it has a template whose result is a secret whatever it reads, as
    /// `ansible_password: "{{ admin_password }}"` has.
    pub(super) fn makes_a_password(&self) -> bool {
        fn has_such_template(raw: &Value) -> bool {
            let is_template = matches!(raw.kind(), Kind::Template(_));
            raw.holds_secret() && (is_template || raw.children().any(has_such_template))
        }
        self.role != Role::Loses && self.raw.as_ref().is_some_and(has_such_template)
    }

    pub(super) fn to_value(&self) -> Value {
        let mut fields = Map::from_iter([("layer", self.rank.name())]);
        fields.extend(place_entries(self.origin));
        if let Some(raw) = &self.raw {
            fields.insert("raw", raw);
        }
        fields.insert("wins", self.role == Role::Wins);
        fields.insert("merges", self.role == Role::Merges);
        if !self.owner.is_empty() {
            fields.insert("owner", &self.owner);
        }
        if let Some(reason) = &self.reason {
            fields.insert("reason", reason.name());
        }
        if let Some(revision) = self.revision() {
            fields.insert("revision", revision);
        }
        fields.into()
    }
}
