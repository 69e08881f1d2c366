//! A value with its definitions, and the tree of what it read.

use arcstr::ArcStr;
use foldhash::HashSet;

use super::{Reason, is_open, place_entries, step_to};
use crate::error::Result;
use crate::inventory::HostId;
use crate::layer::Rank;
use crate::store::{Definition, Read, Scope, Snapshot};
use crate::value::{Kind, Map, Origin, Step, Value, VarPath};

/// One value of one host, and where it comes from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The host whose variable it is.
    pub host: ArcStr,
    /// Whether it was read through `hostvars`, which doesn't see the play's variables.
    pub through_hostvars: bool,
    /// The variable, or a part of it.
    pub path: VarPath,
    /// The resolved value, or why there is none.
    pub value: Result<Value>,
    /// Its definitions, the highest first. A magic variable has none.
    pub definitions: Vec<Candidate>,
    /// If several definitions merge, each leaf of the value. A leaf knows its origin.
    pub parts: Vec<(VarPath, Value)>,
    /// What its templates read, in order.
    pub reads: Vec<Explanation>,
    /// Whether it appears earlier in the tree. Its `reads` are listed only there.
    pub repeated: bool,
}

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
    /// What is written at the path, or the template that the path leads into. `None` if it lacks the path.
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

/// Explains a host's value at `path`. A value that fails is explained too, as far as it got.
pub fn explain(snapshot: &Snapshot, host: HostId, path: &VarPath) -> Result<Explanation> {
    let resolver = snapshot.resolver();
    let (scope, mut explainer) =
        (resolver.scope(host)?, Explainer { snapshot, seen: HashSet::default() });
    if let ("hostvars", [Step::Key(other), Step::Key(name), rest @ ..]) =
        (path.name().as_str(), path.steps())
        && let Some(other) = snapshot.inventory().host(other)
    {
        let path = rest.iter().fold(VarPath::variable(name), |path, step| path.join(step.clone()));
        return explainer.explain(&scope.through_hostvars(other)?, true, &path);
    }
    explainer.explain(&scope, false, path)
}

/// What a definition has at the path that is explained, and where.
type Written = Option<(Origin, Value)>;

struct Explainer<'s> {
    snapshot: &'s Snapshot,
    seen: HashSet<(HostId, bool, VarPath)>,
}

impl Explainer<'_> {
    fn explain(
        &mut self,
        scope: &Scope,
        through_hostvars: bool,
        path: &VarPath,
    ) -> Result<Explanation> {
        let is_first = self.seen.insert((scope.host(), through_hostvars, path.clone()));
        let (value, direct_reads) = if is_first {
            let trace = scope.trace(path);
            (trace.value, trace.reads)
        } else {
            (scope.get(path), Vec::new())
        };
        let definitions = self.candidates(&scope.definitions(path.name()), path, &value);
        let mut parts = Vec::new();
        if let Ok(value) = &value
            && definitions.iter().any(|definition| definition.role == Role::Merges)
        {
            collect_leaves(path.clone(), value, &mut parts);
        }
        let mut reads = Vec::new();
        // What is taken out of `hostvars` or `vars` is a read of its own.
        let is_whole_scope = |read: &Read| {
            let name = read.path.name();
            matches!(name.as_str(), "hostvars" | "vars")
                && scope.definitions(name).iter().all(|found| found.layer.rank == Rank::Magic)
        };
        for read in
            direct_reads.into_iter().filter(|read| read.host.is_some() || !is_whole_scope(read))
        {
            reads.push(stacker::maybe_grow(128 << 10, 2 << 20, || match read.host {
                Some(host) => self.explain(&scope.through_hostvars(host)?, true, &read.path),
                None => self.explain(scope, through_hostvars, &read.path),
            })?);
        }
        let host = self.snapshot.inventory().name(scope.host()).clone();
        Ok(Explanation {
            host,
            through_hostvars,
            path: path.clone(),
            value,
            definitions,
            parts,
            reads,
            repeated: !is_first,
        })
    }

    fn candidates(
        &self,
        definitions: &[Definition],
        path: &VarPath,
        value: &Result<Value>,
    ) -> Vec<Candidate> {
        // Where rules combine lists, an index into the result means nothing in any one definition.
        let follows_rules = self.snapshot.rules().governs(path.name())
            && definitions.iter().filter(|found| found.contributes).count() > 1;
        let written: Vec<_> = definitions
            .iter()
            .map(|found| written_at(found, path.steps(), !follows_rules))
            .collect();
        let suppliers = || {
            let contributing =
                written.iter().enumerate().filter(|(index, _)| definitions[*index].contributes);
            contributing.filter_map(|(index, written)| Some((index, &written.as_ref()?.1)))
        };
        let is_list = |value: &Value| value.as_list().is_some();
        let is_whole =
            |value: &Value| value.as_map().is_none() && !(follows_rules && is_list(value));
        // A value that no merge splits knows where it was written, even below a template that lacks it.
        let source = value.as_ref().ok().filter(|value| is_whole(value)).map(Value::origin);
        let by_origin = suppliers()
            .find(|(_, raw)| source.is_some_and(|origin| origin.is_known() && holds(raw, origin)));
        let winner = by_origin.or(suppliers().next()).map_or(0, |(index, _)| index);
        let can_merge = source.is_none();
        let candidate = |(index, (definition, written)): (usize, (&Definition, Written))| {
            let role = match () {
                _ if index == winner => Role::Wins,
                _ if written.is_none() || index < winner => return None,
                _ if !can_merge
                    && follows_rules
                    && written.as_ref().is_some_and(|(_, raw)| is_list(raw)) =>
                {
                    return None;
                }
                _ if definition.contributes && can_merge => Role::Merges,
                _ => Role::Loses,
            };
            let (origin, raw) = written.unzip();
            Some(Candidate {
                rank: definition.layer.rank,
                owner: definition.layer.owner.clone(),
                origin: origin.unwrap_or(origin_of(&definition.key, &definition.value)),
                raw,
                role,
                reason: (index > winner).then(|| {
                    Reason::between(self.snapshot.inventory(), &definitions[winner], definition)
                }),
            })
        };
        definitions.iter().zip(written).enumerate().filter_map(candidate).collect()
    }
}

/// A key's line, since a block's value starts on the next.
pub(super) fn origin_of(key: &Value, value: &Value) -> Origin {
    if key.origin().line().is_some() || !value.origin().is_known() {
        key.origin()
    } else {
        value.origin()
    }
}

fn written_at(
    definition: &Definition,
    steps: &[Step],
    enters_lists: bool,
) -> Option<(Origin, Value)> {
    let (mut origin, mut value) =
        (origin_of(&definition.key, &definition.value), &definition.value);
    for step in steps {
        if matches!(value.kind(), Kind::Template(_) | Kind::Vault(_))
            || !is_open(value)
            || (!enters_lists && value.as_list().is_some())
        {
            break;
        }
        let child = step.child(value)?;
        let key = value.as_map().and_then(|map| map.entry(Value::from(step).as_str()?));
        let inner = key.map_or(child.origin(), |(key, _)| origin_of(key, child));
        (origin, value) = (if inner.is_known() { inner } else { origin }, child);
    }
    Some((origin, value.clone()))
}

fn holds(raw: &Value, origin: Origin) -> bool {
    raw.origin() == origin || raw.children().any(|child| holds(child, origin))
}

fn collect_leaves(path: VarPath, value: &Value, leaves: &mut Vec<(VarPath, Value)>) {
    if !is_open(value) || value.children().next().is_none() {
        return leaves.push((path, value.clone()));
    }
    let keys = value.as_map().into_iter().flat_map(Map::keys).map(step_to);
    for (step, child) in keys.chain((0..).map(Step::Index)).zip(value.children()) {
        let origin = if child.origin().is_known() { child.origin() } else { value.origin() };
        collect_leaves(path.join(step), &child.clone().at(origin), leaves);
    }
}

impl Candidate {
    /// The revision that stored it, if it comes from stored layers.
    pub fn revision(&self) -> Option<u64> {
        self.origin.source().name()?.to_str()?.strip_prefix("revision ")?.parse().ok()
    }

    fn to_value(&self) -> Value {
        let mut fields = Map::from_iter([("layer", self.rank.name())]);
        fields.extend(place_entries(self.origin));
        fields.extend(self.raw.clone().map(|raw| ("raw", raw)));
        fields.insert("wins", self.role == Role::Wins);
        fields.insert("merges", self.role == Role::Merges);
        fields.extend((!self.owner.is_empty()).then_some(("owner", &self.owner)));
        fields.extend(self.reason.as_ref().map(|reason| ("reason", reason.name())));
        fields.extend(self.revision().map(|revision| ("revision", revision)));
        fields.into()
    }
}

impl Explanation {
    /// The JSON form. A value that fails has `error` in place of `value`.
    pub fn to_value(&self) -> Value {
        let mut fields = Map::from_iter([
            ("host", Value::from(&self.host)),
            ("path", self.path.to_string().into()),
        ]);
        match &self.value {
            Ok(value) => fields.insert("value", value),
            Err(error) => fields.insert("error", error.to_string()),
        };
        fields.insert(
            "definitions",
            self.definitions.iter().map(Candidate::to_value).collect::<Value>(),
        );
        let part = |(path, value): &(VarPath, Value)| {
            let fields = [("path", path.to_string().into()), ("value", value.clone())];
            fields.into_iter().chain(place_entries(value.origin())).collect::<Map>()
        };
        fields.extend(
            (!self.parts.is_empty())
                .then(|| ("parts", self.parts.iter().map(part).collect::<Value>())),
        );
        fields.insert("reads", self.reads.iter().map(Self::to_value).collect::<Value>());
        fields.extend(self.repeated.then_some(("repeated", true)));
        fields.into()
    }
}
