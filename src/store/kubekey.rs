//! How a KubeKey playbook writes variables: each template is rendered once, when it is written.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use arcstr::ArcStr;
use foldhash::HashMap;

use super::snapshot::Setup;
use super::{Read, Scope, Snapshot};
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::inventory::{HostId, Inventory};
use crate::layer::{Dialect, Layer, Rank};
use crate::merge;
use crate::playbook::Playbook;
use crate::template::go::Manner;
use crate::template::{Effects, Owner, Session, Variables, go};
use crate::value::{Kind, Map, Step, Value, VarPath};

impl Snapshot {
    /// The dialect of its playbooks: the one that was asked for, or else the inventory's.
    pub fn dialect(&self) -> Dialect {
        self.project.dialect.unwrap_or(self.inventory.dialect())
    }

    /// Reads a playbook in that dialect.
    pub fn load_playbook(&self, path: &Path) -> Result<Playbook> {
        self.project.load_playbook(path, &self.inventory)
    }
}

impl Setup {
    pub(super) fn load_playbook(&self, path: &Path, inventory: &Inventory) -> Result<Playbook> {
        if self.dialect.unwrap_or(inventory.dialect()) == Dialect::Ansible {
            return Playbook::load(path, &self.loader, &self.extra_vars);
        }
        // Extra variables count as a part of the Config.
        let mut config = Map::new();
        for layer in &self.extra_layers {
            merge_into(&mut config, &layer.vars);
        }
        Playbook::load_kubekey(path, &self.loader, &config)
    }
}

/// Merges `later` deeply over `vars`.
pub(crate) fn merge_into(vars: &mut Map, later: &Map) {
    for (name, value) in later.iter() {
        let merged = vars.get_key(name).map(|earlier| merge::deep(earlier, value));
        vars.insert(name, merged.as_ref().unwrap_or(value));
    }
}

/// A template of a write, and what it read.
pub(crate) struct TracedLeaf {
    pub path: VarPath,
    /// Each with whether an earlier leaf of the same write answered it.
    pub reads: Vec<(Read, bool)>,
}

impl Scope<'_> {
    /// The text that a Go template of a playbook prints. What is no template stays as it is.
    pub(crate) fn print_in_playbook(&self, written: &Value) -> Result<Value> {
        print(Manner::Exact, written, self).map_err(|error| self.concerning(error))
    }

    /// The same, with `<unknown>` for each part that only a run knows.
    pub(crate) fn sketch_in_playbook(&self, written: &Value) -> Result<Value> {
        print(Manner::Sketch, written, self).map_err(|error| self.concerning(error))
    }

    /// Such a sketch, which fails where it would print `<no value>`.
    pub(crate) fn print_strictly(&self, written: &Value) -> Result<Value> {
        print(Manner::Strict, written, self).map_err(|error| self.concerning(error))
    }

    /// Whether a file is on the controller. In a walk, an earlier task may have made it.
    pub(crate) fn exists_on_controller(&self, file: &Path) -> Result<bool> {
        let is_there = self.snapshot().loader().exists(file);
        Ok(is_there || self.session().made_files.map_or(Ok(false), |made| made.has(file))?)
    }

    /// What the tasks that a walk has passed would leave in a file, if they write it.
    pub(crate) fn made_on_controller(&self, file: &Path) -> Option<Value> {
        self.session().made_files?.content(file, self.snapshot().loader().exists(file))
    }

    /// The text of a file on the controller, which in a walk an earlier task may have made.
    pub(crate) fn read_on_controller(&self, file: &Path) -> Result<Value> {
        let loader = self.snapshot().loader();
        let file = loader.absolute(file);
        if let Some(content) = self.made_on_controller(&file) {
            return content.defined().cloned();
        }
        let contents = loader.read_text(&file)?;
        Ok(Value::from(contents.data).secret_if(contents.secret))
    }

    /// This scope as it will be once `vars` are in the host's runtime layer.
    pub(crate) fn after_writing(&self, vars: &Map) -> Self {
        let layer = Layer { merges: true, ..Layer::new(Rank::Runtime, "", vars.clone()) };
        self.extended([layer], Value::NULL)
    }

    /// Renders the maps of one write, leaf by leaf, into one map.
    ///
    /// A leaf sees the host's variables and the leaves before it, but those only fill what is
    /// missing or null. One that fails stays there as a failed value. Only a limit is an error.
    pub(crate) fn render_write<'m>(&self, maps: impl IntoIterator<Item = &'m Map>) -> Result<Map> {
        Writing::new(self).render(maps)
    }

    /// What each template of that write reads.
    pub(crate) fn trace_write<'m>(
        &self,
        maps: impl IntoIterator<Item = &'m Map>,
    ) -> Result<Vec<TracedLeaf>> {
        let mut resolver = self.snapshot().resolver();
        resolver.session.traces = true;
        let vars = self.extended(None, Value::NULL).vars;
        let scope = Scope { resolver: &resolver, vars, peers: self.peers.clone() };
        let writing = Writing::new(&scope);
        writing.render(maps)?;
        Ok(writing.traced.into_inner())
    }
}

fn print(manner: Manner, written: &Value, variables: &dyn Variables) -> Result<Value> {
    let session = variables.session();
    match written.kind() {
        Kind::Template(_) => {
            let (printed, effects) =
                session.watch(|| go::render_as(manner, written, variables, None));
            if session.holds_back_effects && effects.contains(Effects::RANDOM) {
                let call = "a function that draws on chance or the clock".to_owned();
                return Err(Error::unknown(Cause::WaitsForCall(call)).at(written.origin()));
            }
            printed
        }
        Kind::Vault(_) => variables.resolve(None, written).defined().cloned(),
        _ => Ok(written.clone()),
    }
}

/// A host's variables in the middle of a write.
struct Writing<'w, 'r> {
    scope: &'w Scope<'r>,
    /// The variables whose gaps the leaves so far may have filled.
    filled: RefCell<HashMap<ArcStr, Value>>,
    traced: RefCell<Vec<TracedLeaf>>,
}

impl<'w, 'r> Writing<'w, 'r> {
    fn new(scope: &'w Scope<'r>) -> Self {
        Self { scope, filled: RefCell::default(), traced: RefCell::default() }
    }

    fn render<'m>(&self, maps: impl IntoIterator<Item = &'m Map>) -> Result<Map> {
        let mut written = Map::new();
        for map in maps {
            let mut rendered = map.clone();
            for (name, value) in rendered.iter_mut() {
                *value = self.node(&name.text().as_ref().into(), &mut Vec::new(), value)?;
            }
            merge_into(&mut written, &rendered);
        }
        Ok(written)
    }

    /// Renders what is at `steps` in the variable `name`.
    fn node(&self, name: &ArcStr, steps: &mut Vec<Step>, node: &Value) -> Result<Value> {
        if !node.is_pending() {
            self.fill(name, steps, |gap| fill_leaves(gap, node), has_leaf(node));
            return Ok(node.clone());
        }
        if node.children().next().is_none() {
            let value = self.leaf(name, steps, node)?;
            self.fill(name, steps, |gap| fill_whole(gap, &value), true);
            return Ok(value);
        }
        let mut own_steps = steps_into(node).into_iter();
        node.try_map_children(|child| {
            steps.extend(own_steps.next());
            let rendered = self.node(name, steps, child);
            steps.pop();
            rendered
        })
    }

    fn leaf(&self, name: &ArcStr, steps: &[Step], template: &Value) -> Result<Value> {
        let path = || steps.iter().fold(VarPath::variable(name), |path, it| path.join(it.clone()));
        if self.session().traces {
            self.traced.borrow_mut().push(TracedLeaf { path: path(), reads: Vec::new() });
        }
        let error = match print(Manner::Exact, template, self) {
            Ok(opened) if matches!(template.kind(), Kind::Vault(_)) => return Ok(opened),
            Ok(printed) => return Ok(go::typed(printed, self.session().loader.limits())),
            Err(error) if error.is_unknown() => error,
            Err(error) => self.scope.concerning(error).in_variable(path().to_string()),
        };
        if error.kind() == ErrorKind::Limit {
            return Err(error);
        }
        Ok(Value::failed(error).at(template.origin()))
    }

    /// Lets `change` fill what is at `steps` in the variable `name`, if it `has_anything`.
    fn fill(&self, name: &ArcStr, steps: &[Step], change: impl Fn(&mut Value), has_anything: bool) {
        if has_anything {
            let known = self.filled.borrow_mut().remove(name);
            let mut value = known.or_else(|| self.scope.lookup(None, name)).unwrap_or_default();
            edit_at(&mut value, steps, &change);
            self.filled.borrow_mut().insert(name.clone(), value);
        }
    }
}

fn steps_into(node: &Value) -> Vec<Step> {
    match node.as_map() {
        Some(map) => map.keys().map(|key| Step::Key(key.text().as_ref().into())).collect(),
        None => (0..).take(node.children().count()).map(Step::Index).collect(),
    }
}

fn is_container(node: &Value) -> bool {
    matches!(node.kind(), Kind::List(_) | Kind::Map(_))
}

/// An empty list or map has none, so later leaves don't see it.
fn has_leaf(node: &Value) -> bool {
    !is_container(node) || node.children().any(has_leaf)
}

fn fill_whole(gap: &mut Value, value: &Value) {
    if gap.is_null() {
        *gap = value.clone();
    }
}

fn fill_leaves(gap: &mut Value, node: &Value) {
    if !is_container(node) {
        return fill_whole(gap, node);
    }
    for (step, child) in steps_into(node).into_iter().zip(node.children()) {
        if has_leaf(child) {
            edit_at(gap, &[step], &|inner| fill_leaves(inner, child));
        }
    }
}

/// Calls `change` with what is at `steps`, making the way there. A value of another shape stays.
fn edit_at(value: &mut Value, steps: &[Step], change: &dyn Fn(&mut Value)) {
    let Some((step, rest)) = steps.split_first() else { return change(value) };
    match step {
        Step::Key(key) if value.is_null() || value.as_map().is_some() => {
            if value.is_null() {
                *value = Map::new().into();
            }
            // Taking it out lets it change in place.
            let mut child = value.get(key).cloned().unwrap_or_default();
            value.insert(key.into(), Value::NULL);
            edit_at(&mut child, rest, change);
            value.insert(key.into(), child);
        }
        Step::Index(index) if value.is_null() || value.as_list().is_some() => {
            let index = usize::try_from(*index).unwrap_or_default();
            if value.is_null() {
                *value = Vec::new().into();
            }
            while value.one_or_many().len() < index {
                value.push(Value::NULL);
            }
            let old = value.one_or_many().get(index);
            let mut child = old.cloned().unwrap_or_default();
            edit_at(&mut child, rest, change);
            match old {
                None => value.push(child),
                Some(old) if old.is_identical(&child) => {}
                Some(_) => {
                    let mut items = value.one_or_many().to_vec();
                    items[index] = child;
                    *value = Value::from(items).secret_if(value.is_secret());
                }
            }
        }
        _ => {}
    }
}

impl Variables for Writing<'_, '_> {
    fn session(&self) -> &Session<'_> {
        self.scope.session()
    }

    fn lookup(&self, owner: Owner, name: &ArcStr) -> Option<Value> {
        if owner.is_none()
            && let Some(filled) = self.filled.borrow().get(name)
        {
            return Some(filled.clone());
        }
        self.scope.lookup(owner, name)
    }

    fn definition(&self, name: &ArcStr) -> Option<Value> {
        self.lookup(None, name)
    }

    fn resolve(&self, owner: Owner, node: &Value) -> Value {
        self.scope.resolve(owner, node)
    }

    fn names(&self, owner: Owner) -> Vec<ArcStr> {
        let mut names = Variables::names(self.scope, owner);
        if owner.is_none() {
            names.extend(self.filled.borrow().keys().cloned());
        }
        names
    }

    fn has_secret_name(&self, owner: Owner) -> bool {
        self.scope.has_secret_name(owner)
    }

    fn overridden(
        &self,
        overrides: &Map,
        work: &dyn Fn(&dyn Variables) -> Result<Value>,
    ) -> Result<Value> {
        self.scope.overridden(overrides, work)
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.scope.search_path()
    }

    fn hosts(&self) -> Vec<(ArcStr, usize)> {
        self.scope.hosts()
    }

    fn host(&self, name: &str) -> Option<usize> {
        Variables::host(self.scope, name)
    }

    fn observe(&self, owner: Owner, path: VarPath) {
        let at_path = |whole: Option<Value>| {
            let whole = whole?;
            path.steps().iter().try_fold(&whole, |parent, step| step.child(parent)).cloned()
        };
        let is_filled = owner.is_none()
            && at_path(self.lookup(None, path.name()))
                != at_path(self.scope.lookup(None, path.name()));
        if let Some(leaf) = self.traced.borrow_mut().last_mut() {
            leaf.reads.push((Read { host: owner.map(HostId::from_index), path }, is_filled));
        }
    }
}
