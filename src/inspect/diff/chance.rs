//! Tells a change from another draw of `random`, or another reading of the clock.
//!
//! The values themselves can't tell, so a random value counts as changed if what it is made from
//! has changed: its text, a variable that it reads, or a file that it looks up.

use std::rc::Rc;

use arcstr::ArcStr;
use foldhash::{HashMap, HashSet};

use super::leaves::Comparer;
use crate::error::PluginKind;
use crate::store::Scope;
use crate::template::{Form, PluginCall, References, Template, VariableRead, builtin_name};
use crate::value::{Kind, Map, Value, VarPath};

/// One host on each side, the earlier first.
type Scopes<'s, 'r> = [&'s Scope<'r>; 2];

pub(super) struct Chance<'c> {
    comparer: &'c Comparer,
    /// By a template's text, and whether that is a file's.
    references: HashMap<(ArcStr, bool), Rc<References>>,
    /// The paths and files that the current question has led to.
    seen_paths: HashSet<VarPath>,
    seen_files: HashSet<String>,
}

impl<'c> Chance<'c> {
    pub fn new(comparer: &'c Comparer) -> Self {
        Self {
            comparer,
            references: HashMap::default(),
            seen_paths: HashSet::default(),
            seen_files: HashSet::default(),
        }
    }

    /// Whether chance alone makes the value at `path` differ.
    pub fn explains(&mut self, scopes: Scopes, path: &VarPath) -> bool {
        self.seen_paths.clear();
        self.seen_files.clear();
        self.is_another_draw(scopes, path)
    }

    /// An edited template may happen to draw what the old one drew. The variable is then put back
    /// as written, so that the edit shows.
    pub fn show_edits(&self, [before, after]: Scopes, [old, new]: [&mut Map; 2]) {
        for name in after.names() {
            let path = VarPath::variable(&name);
            if old.get(&name) != new.get(&name)
                || !(before.is_random(&path) || after.is_random(&path))
            {
                continue;
            }
            if let (Some(was), Some(is)) =
                (written(before, &path).first(), written(after, &path).first())
                && was != is
            {
                old.insert(&name, was);
                new.insert(&name, is);
            }
        }
    }

    fn is_another_draw(&mut self, scopes: Scopes, path: &VarPath) -> bool {
        if !scopes.iter().all(|scope| scope.is_random(path)) {
            return false;
        }
        if !self.seen_paths.insert(path.clone()) {
            return true;
        }
        let [old, new] = scopes.map(|scope| written(scope, path));
        old == new && new.iter().all(|node| self.has_same_inputs(scopes, node))
    }

    fn has_same_inputs(&mut self, scopes: Scopes, node: &Value) -> bool {
        match node.kind() {
            Kind::Template(source) => self.reads_the_same(scopes, source, false),
            _ => node.children().all(|child| self.has_same_inputs(scopes, child)),
        }
    }

    fn reads_the_same(&mut self, scopes: Scopes, source: &ArcStr, is_file: bool) -> bool {
        let references = self.references.entry((source.clone(), is_file)).or_insert_with(|| {
            let form = if is_file { Form::File } else { Form::Inline };
            // What doesn't parse has read nothing.
            let found = Template::references(source, form, scopes[1].snapshot().loader());
            Rc::new(found.unwrap_or_default())
        });
        let references = references.clone();
        stacker::maybe_grow(128 << 10, 2 << 20, || {
            references.variables.iter().all(|read| self.is_same_variable(scopes, read))
                && references.plugins.iter().all(|call| self.looks_up_the_same(scopes, call))
                && references.files.iter().all(|file| match file.name.text() {
                    Some(name) => self.is_same_template(scopes, name),
                    None => true,
                })
        })
    }

    /// Another host's variable, or one whose name is computed, shows only in a row of its own.
    fn is_same_variable(&mut self, scopes: Scopes, read: &VariableRead) -> bool {
        let Some(name) = read.name.text() else { return true };
        if read.through_hostvars {
            return true;
        }
        let mut path = VarPath::variable(name);
        for step in read.keys.iter().map_while(Clone::clone) {
            let longer = path.join(step);
            // The last step may be a method, such as `items`.
            if scopes.iter().all(|scope| scope.get(&longer).is_err()) {
                break;
            }
            path = longer;
        }
        let [old, new] = scopes.map(|scope| scope.get(&path).ok());
        let leaves = self.comparer.leaves(path, old.as_ref(), new.as_ref());
        leaves.iter().all(|leaf| self.is_another_draw(scopes, &leaf.path))
    }

    fn looks_up_the_same(&mut self, scopes: Scopes, call: &PluginCall) -> bool {
        let mut names = call.arguments.iter().filter_map(|argument| argument.text());
        match (call.kind, call.name.text().map(builtin_name)) {
            (PluginKind::Lookup, Some("template")) => {
                names.all(|name| self.is_same_template(scopes, name))
            }
            (PluginKind::Lookup, Some("file")) => names.all(|name| {
                file_text(scopes[0], "files", name) == file_text(scopes[1], "files", name)
            }),
            _ => true,
        }
    }

    fn is_same_template(&mut self, scopes: Scopes, name: &str) -> bool {
        if !self.seen_files.insert(name.to_owned()) {
            return true;
        }
        match scopes.map(|scope| file_text(scope, "templates", name)) {
            [Some(old), Some(new)] => old == new && self.reads_the_same(scopes, &new.into(), true),
            [old, new] => old == new,
        }
    }
}

/// What each definition that counts has at `path`, or the template that the path leads into.
fn written(scope: &Scope, path: &VarPath) -> Vec<Value> {
    let mut nodes = Vec::new();
    'definitions: for definition in scope.definitions(path.name()) {
        if !definition.contributes {
            break;
        }
        let mut node = &definition.value;
        for step in path.steps() {
            match step.child(node) {
                Some(child) => node = child,
                None if node.as_map().is_some() => continue 'definitions,
                // A template, or a list that a rule makes longer.
                None => break,
            }
        }
        nodes.push(node.clone());
    }
    nodes
}

fn file_text(scope: &Scope, subfolder: &str, name: &str) -> Option<String> {
    let file = scope.find_file(subfolder, name)?;
    Some(scope.snapshot().loader().read_text(file).ok()?.data)
}
