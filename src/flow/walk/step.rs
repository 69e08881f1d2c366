//! One task on one host, worked out no further than someone asks.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::WalkOptions;
use super::batch::{Batch, Reached};
use super::certainty::{Certainty, after_fault, result_of};
use super::prediction::{self, Prediction};
use crate::error::{Error, ErrorKind, Result};
use crate::flow::actions::Action;
use crate::flow::loops::{self, LoopOptions};
use crate::flow::{TaskKeywords, TaskScopes, arguments, items_of};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::{Keyword, Loop, Play, Task};
use crate::store::play::possible::Possible;
use crate::store::{Resolver, Scope, Snapshot};
use crate::template::builtin_name;
use crate::value::{Kind, Map, Value};

/// A task that a host has come to.
pub(crate) struct Step<'a> {
    pub play: &'a Play,
    /// Counted from 1.
    pub play_number: usize,
    pub task: &'a Task,
    pub host: HostId,
    /// Whether the host gets as far as the task's own conditions.
    pub reach: Certainty,
    /// The store before the task.
    pub snapshot: &'a Arc<Snapshot>,
    pub(super) resolver: &'a Resolver<'a>,
    pub(super) scopes: &'a TaskScopes<'a>,
    pub(super) options: &'a WalkOptions,
    pub(super) possible: Rc<Possible>,
    items: OnceCell<Result<Vec<Item<'a>>>>,
}

/// One item of a task's loop, or the whole of a task that has none.
#[derive(Clone)]
pub(crate) struct Item<'a> {
    /// The task's variables, with the loop's and with what earlier items set.
    pub scope: Scope<'a>,
    pub loop_vars: Map,
    /// The item as it is written, if only a part of it is known.
    pub written: Option<Value>,
    pub certainty: Certainty,
    pub(super) prediction: Rc<Prediction>,
}

impl<'w> Batch<'_, 'w> {
    /// Brings a host to a task, and tells the visitor.
    pub fn begin_step<'a>(
        &mut self,
        task: &'a Task,
        host: Reached,
        snapshot: &'a Arc<Snapshot>,
        resolver: &'a Resolver<'a>,
        scopes: &'a TaskScopes<'a>,
    ) -> Result<Step<'a>>
    where
        'w: 'a,
    {
        let step = Step {
            play: self.play_walk.play,
            play_number: self.play_walk.number,
            task,
            host: host.id,
            reach: host.certainty,
            snapshot,
            resolver,
            scopes,
            options: self.walker.options,
            possible: Rc::clone(&self.walker.possible),
            items: OnceCell::new(),
        };
        let visitor = &mut *self.walker.visitor;
        if visitor.watches(host.id) && visitor.wants(task) {
            visitor.task(&step)?;
        }
        Ok(step)
    }
}

impl<'a> Step<'a> {
    /// The task's variables, without those of its loop.
    pub fn scope(&self) -> Result<Scope<'a>> {
        self.scope_with(&Map::new())
    }

    fn scope_with(&self, vars: &Map) -> Result<Scope<'a>> {
        self.scope_after(&Carried::default(), vars)
    }

    fn scope_after(&self, carried: &Carried, vars: &Map) -> Result<Scope<'a>> {
        let mut layers = Vec::from_iter(self.connection_layer());
        layers.extend_from_slice(&carried.0);
        if !vars.is_empty() {
            layers.push(Layer::new(Rank::Magic, "", vars.clone()));
        }
        self.scopes.on_host(self.resolver, self.host, &layers)
    }

    /// The connection variables that the task's keywords imply.
    fn connection_layer(&self) -> Option<Layer> {
        if self.task.frame.is_kubekey() {
            return None;
        }
        let mut vars = Map::new();
        for (keyword, name) in
            [(Keyword::Connection, "ansible_connection"), (Keyword::RemoteUser, "ansible_user")]
        {
            if let Some(written) = self.task.frame.keywords.get(keyword) {
                vars.insert(name, written);
            }
        }
        // The address that a delegated task reads by default is its delegate's.
        if self.task.frame.keywords.get(Keyword::DelegateTo).is_some() {
            vars.insert("ansible_host", Value::failed(result_of(self.task)));
        }
        if vars.is_empty() { None } else { Some(Layer::new(Rank::RoleDefaults, "", vars)) }
    }

    /// A keyword that is true or false, if the task has it.
    pub(super) fn flag(&self, keyword: Keyword) -> Result<Option<bool>> {
        match self.task.frame.keywords.get(keyword) {
            None => Ok(None),
            Some(written) if written.as_bool().is_some() => Ok(written.as_bool()),
            Some(_) => TaskKeywords::new(self.task, &self.scope()?).flag(keyword),
        }
    }

    /// Whether a keyword is sure to be on.
    pub(super) fn is_on(&self, keyword: Keyword) -> bool {
        matches!(self.flag(keyword), Ok(Some(true)))
    }

    /// Whether the task runs, for any of its items. An error is one that its `when` or its loop
    /// would fail with.
    pub fn certainty(&self) -> Result<Certainty> {
        let is_plain =
            self.task.repeat.is_none() && self.task.frame.keywords.get(Keyword::When).is_none();
        if is_plain || self.reach.is_wont() {
            return Ok(self.reach.clone());
        }
        Ok(self.known_items()?.iter().fold(Certainty::Wont, |any, item| any.or(&item.certainty)))
    }

    /// Whether the task loops, and is skipped whatever its items are. This renders no loop.
    pub(super) fn skips_any_item(&self) -> bool {
        if self.task.repeat.is_none() || self.task.frame.keywords.get(Keyword::When).is_none() {
            return false;
        }
        let scope = self.scope().and_then(|scope| {
            self.scope_with(&self.unknown_loop_vars(&scope, &result_of(self.task))?)
        });
        matches!(scope.and_then(|scope| self.when(&scope)), Ok(Certainty::Wont))
    }

    /// Its items, those that are skipped too. A loop that only a run knows has one item, whose
    /// variables are unknown.
    pub fn items(&self) -> Result<Vec<Item<'a>>> {
        self.known_items().map(<[Item]>::to_vec)
    }

    pub(super) fn known_items(&self) -> Result<&[Item<'a>]> {
        self.items.get_or_init(|| self.find_items()).as_deref().map_err(Error::clone)
    }

    /// The rendered arguments. One that only a run knows is there as an [unknown](Value::unknown).
    pub fn arguments(&self, item: &Item) -> Result<Map> {
        if self.task.frame.is_kubekey() {
            return crate::flow::kubekey::files::arguments(self.task, &item.scope);
        }
        let mut args = if self.task.include().is_some() {
            arguments::of_include(&item.scope, self.play, self.task)?
        } else {
            let module = item.scope.render(&self.task.call.module)?;
            let module = module.text();
            let unrendered = Action::named(&module).map(Action::unrendered).unwrap_or_default();
            arguments::render(&item.scope, self.play, self.task, &module, unrendered)?
        };
        for value in args.values_mut() {
            if let Some(why) = value.unknown() {
                *value = value.with_failure(why.clone().without_host());
            }
        }
        Ok(args)
    }

    fn find_items(&self) -> Result<Vec<Item<'a>>> {
        if self.task.frame.is_kubekey() {
            return self.kubekey_items();
        }
        let scope = self.scope()?;
        match &self.task.repeat {
            Some(repeat) if !self.reach.is_wont() || self.options.every_branch => {
                self.loop_items(scope, repeat)
            }
            _ => Ok(vec![self.item(scope, Map::new(), &self.reach)?]),
        }
    }

    fn item(&self, scope: Scope<'a>, loop_vars: Map, reach: &Certainty) -> Result<Item<'a>> {
        let certainty =
            if reach.is_wont() { Certainty::Wont } else { reach.and(&self.when(&scope)?) };
        let mut item =
            Item { scope, loop_vars, written: None, certainty, prediction: Rc::default() };
        if !item.certainty.is_wont() {
            item.prediction = Rc::new(prediction::predict(self, &item));
        }
        Ok(item)
    }

    fn when(&self, scope: &Scope) -> Result<Certainty> {
        let conditions = self.task.frame.keywords.all(Keyword::When);
        match Certainty::of_conditions(scope, conditions, "when") {
            Err(error) if self.passes_over(&error) => {
                Ok(Certainty::May(after_fault(self.task, &error)))
            }
            outcome => outcome,
        }
    }

    /// Whether a fault counts as an unknown.
    pub(super) fn passes_over(&self, error: &Error) -> bool {
        self.options.for_copy && error.kind() != ErrorKind::Limit
    }

    /// `written` rendered, with an unknown for each part that only a run knows.
    pub(super) fn as_far_as_known(&self, scope: &Scope, written: &Value) -> Result<Value> {
        match scope.render_as_data(written) {
            Err(error) if !error.is_unknown() && !self.passes_over(&error) => Err(error),
            Err(_) if written.children().next().is_some() => {
                written.try_map_children(|part| self.as_far_as_known(scope, part))
            }
            Err(why) if why.is_unknown() => {
                Ok(Value::failed(why.without_host()).at(written.origin()))
            }
            Err(error) => Ok(Value::failed(after_fault(self.task, &error)).at(written.origin())),
            rendered => rendered,
        }
    }

    fn loop_items(&self, scope: Scope<'a>, repeat: &Loop) -> Result<Vec<Item<'a>>> {
        let error = match loops::items(&scope, self.task, repeat) {
            Ok(list) => return self.each_item(&scope, &list),
            Err(error) => error,
        };
        if error.is_unknown() || self.passes_over(&error) {
            if let Some(items) = self.written_items(&scope, repeat)? {
                return Ok(items);
            }
            let why = if error.is_unknown() { error } else { after_fault(self.task, &error) };
            return Ok(vec![self.unknown_item(&scope, why.without_host())?]);
        }
        // `when: list is defined` guards a loop over that list.
        if error.kind() == ErrorKind::Undefined {
            match self.when(&scope) {
                Ok(Certainty::Wont) => {
                    return Ok(vec![self.item(scope, Map::new(), &Certainty::Wont)?]);
                }
                Ok(Certainty::Will | Certainty::May(_)) | Err(_) => {}
            }
        }
        Err(error)
    }

    /// The items of a list that is written out, with their unknown parts. `None` if not even their
    /// number is known.
    fn written_items(&self, scope: &Scope, repeat: &Loop) -> Result<Option<Vec<Item<'a>>>> {
        let Some(written) = repeat.items.as_list() else { return Ok(None) };
        let flattens = match repeat.lookup.as_deref().map(builtin_name) {
            None | Some("list") => false,
            Some("items") => true,
            Some(_) => return Ok(None),
        };
        let (mut list, mut sources) = (Vec::new(), Vec::new());
        for source in written.iter() {
            let item = self.as_far_as_known(scope, source)?;
            let may_be_several = flattens && item.unknown().is_some() && !is_text(source);
            if may_be_several && !self.options.for_copy {
                return Ok(None);
            }
            let items =
                if flattens && item.as_list().is_some() { items_of(&item) } else { vec![item] };
            for item in items {
                if !matches!(item.kind(), Kind::Omit) {
                    sources.push(if item.is_finished() { None } else { Some(source.clone()) });
                    list.push(item);
                }
            }
        }
        let mut items = self.each_item(scope, &list.into())?;
        for (item, source) in items.iter_mut().zip(sources) {
            item.written = source;
        }
        Ok(Some(items))
    }

    fn unknown_item(&self, scope: &Scope, why: Error) -> Result<Item<'a>> {
        let loop_vars = self.unknown_loop_vars(scope, &why)?;
        let reach = self.reach.and(&Certainty::May(why));
        self.item(self.scope_with(&loop_vars)?, loop_vars, &reach)
    }

    fn unknown_loop_vars(&self, scope: &Scope, why: &Error) -> Result<Map> {
        let options = LoopOptions::render(scope, &self.task.loop_control)?;
        let mut loop_vars = options.variables(&Value::from(vec![Value::NULL]), 0);
        for (name, value) in loop_vars.iter_mut() {
            if !matches!(name.as_str(), Some("ansible_loop_var" | "ansible_index_var")) {
                *value = Value::failed(why.clone());
            }
        }
        Ok(loop_vars)
    }

    fn each_item(&self, scope: &Scope, list: &Value) -> Result<Vec<Item<'a>>> {
        let control = &self.task.loop_control;
        let options = LoopOptions::render(scope, control)?;
        let mut carried = Carried::default();
        let mut reach = self.reach.clone();
        let mut items = Vec::new();
        for index in 0..list.one_or_many().len() {
            let loop_vars = options.variables(list, index);
            let item =
                self.item(self.scope_after(&carried, &loop_vars)?, loop_vars.clone(), &reach)?;
            let mut written = Map::from_iter(item.prediction.own_variables());
            if let Some(name) = &self.task.register {
                written.insert(name, Value::failed(result_of(self.task)));
            }
            carried.add(written);
            items.push(item);
            if !control.break_when.is_empty() {
                let scope = self.scope_after(&carried, &loop_vars)?;
                let breaks = Certainty::of_conditions(&scope, &control.break_when, "break_when")?;
                reach = reach.and(&breaks.negated());
                if breaks.is_will() {
                    break;
                }
            }
        }
        Ok(items)
    }
}

/// What the next item of a loop sees of the earlier ones: the facts that they set, and the last
/// one's result. Each item keeps its view, so the views share a few layers of falling size.
#[derive(Default)]
struct Carried(Vec<Layer>);

impl Carried {
    fn add(&mut self, mut vars: Map) {
        if vars.is_empty() {
            return;
        }
        while let Some(earlier) = self.0.pop_if(|earlier| earlier.vars.len() <= 2 * vars.len()) {
            vars = earlier.vars.cloned().chain(vars.cloned()).collect();
        }
        self.0.push(Layer::new(Rank::Magic, "", vars));
    }
}

/// Whether a template starts with text that no list can start with.
fn is_text(template: &Value) -> bool {
    let first = template.as_written().and_then(|source| source.chars().next());
    first.is_some_and(|first| first.is_alphanumeric() || first == '/')
}
