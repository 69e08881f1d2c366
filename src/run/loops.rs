//! A task's `loop`, `with_*` and `loop_control`.

use super::Status;
use super::commit::Effect;
use super::keywords::{self, first_false};
use super::step::Step;
use super::turn::Turn;
use crate::error::{Error, ErrorKind, Result};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::{Loop, LoopControl, builtin_name, check_variable_name, one_or_many};
use crate::remote::explain_lacking_fact;
use crate::store::{Resolver, Scope};
use crate::value::{Kind, Map, Value, python};

/// `loop_control` as one host sees it.
struct Control {
    loop_var: Value,
    index_var: Option<Value>,
    pause: f64,
    extended: bool,
    all_items: bool,
}

impl Control {
    fn new(written: &LoopControl, scope: &Scope) -> Result<Self> {
        let name = |written: &Option<Value>, option| {
            let name = keywords::given(scope, written.as_ref(), option)?;
            name.iter().try_for_each(check_variable_name).map(|()| name)
        };
        Ok(Self {
            loop_var: name(&written.loop_var, "loop_var")?.unwrap_or_else(|| "item".into()),
            index_var: name(&written.index_var, "index_var")?,
            pause: keywords::number(scope, written.pause.as_ref(), "pause")?.unwrap_or(0.0),
            extended: keywords::flag(scope, written.extended.as_ref(), "extended")?
                .unwrap_or(false),
            all_items: keywords::flag(
                scope,
                written.extended_allitems.as_ref(),
                "extended_allitems",
            )?
            .unwrap_or(true),
        })
    }

    fn variables(&self, list: &Value, index: usize, item: &Value) -> Map {
        let items = list.as_list().unwrap_or_default();
        let own = |item: &Value| item.clone().secret_if(list.is_secret());
        let mut vars = Map::from_iter([
            (self.loop_var.clone(), own(item)),
            ("ansible_loop_var".into(), self.loop_var.clone()),
        ]);
        if let Some(name) = &self.index_var {
            vars.insert(name, index);
            vars.insert("ansible_index_var", name);
        }
        if self.extended {
            let left = items.len() - index;
            let mut facts = Map::from_iter([
                ("index", Value::from(index + 1)),
                ("index0", index.into()),
                ("first", (index == 0).into()),
                ("last", (left == 1).into()),
                ("length", items.len().into()),
                ("revindex", left.into()),
                ("revindex0", (left - 1).into()),
            ]);
            facts.extend(self.all_items.then_some(("allitems", list)));
            facts.extend(items.get(index + 1).map(|next| ("nextitem", own(next))));
            facts.extend(
                index
                    .checked_sub(1)
                    .and_then(|at| items.get(at))
                    .map(|last| ("previtem", own(last))),
            );
            vars.insert("ansible_loop", facts);
        }
        vars
    }
}

impl Step<'_, '_> {
    pub fn run_loop(&self, resolver: &Resolver, host: HostId, repeat: &Loop) -> Turn {
        let mut whole = Turn::default();
        if let Err(error) = self.each_item(resolver, host, repeat, &mut whole) {
            whole.fail(explain_lacking_fact(error));
        }
        whole
    }

    fn each_item(
        &self,
        resolver: &Resolver,
        host: HostId,
        repeat: &Loop,
        whole: &mut Turn,
    ) -> Result<()> {
        let (runner, task) = (self.batch.runner, self.task);
        let scope = self.scope(resolver, Some(host), &[])?;
        let list = match self.items(&scope, repeat) {
            Ok(list) => list,
            Err(error) => {
                // `when: list is defined` guards a loop over that list.
                let guard = self.keywords(&scope).false_condition().ok().flatten();
                if let Some(condition) = guard.filter(|_| error.kind() == ErrorKind::Undefined) {
                    whole.skip(condition);
                    return Ok(());
                }
                self.read_leniency(&scope, whole)?;
                return Err(error);
            }
        };
        let control = Control::new(&task.loop_control, &scope)?;
        // Each item sees the facts that earlier ones set, and the last one's result.
        let mut carried = Map::new();
        let mut results = Vec::new();
        let (mut ran, mut changed, mut failed, mut unreachable) = (false, false, false, false);
        whole.ignores_errors = true;
        for (index, item) in list.children().enumerate().take_while(|_| !runner.is_cancelled()) {
            if index > 0 && control.pause > 0.0 {
                runner.sleep(keywords::seconds(control.pause));
            }
            let loop_vars = control.variables(&list, index, item);
            let layers = |carried: &Map| {
                [carried, &loop_vars].map(|vars| Layer::new(Rank::Magic, "", vars.clone()))
            };
            let mut turn = self.turn(resolver, host, &loop_vars, &layers(&carried));
            turn.result.extend(loop_vars.cloned());
            carried.extend(turn.new_variables(task).cloned());

            let options = &task.loop_control;
            let mut ends = false;
            turn.label = loop_vars.get_key(&control.loop_var).cloned();
            if options.label.is_some() || !options.break_when.is_empty() {
                let scope = self.scope(resolver, Some(host), &layers(&carried))?;
                match keywords::given(&scope, options.label.as_ref(), "label") {
                    Ok(label) => turn.label = label.or(turn.label),
                    Err(error) => turn.fail(error),
                }
                if !options.break_when.is_empty() {
                    match first_false(&scope, &options.break_when, "break_when") {
                        Ok(false_one) => ends = false_one.is_none(),
                        Err(error) => {
                            turn.fail(error);
                            ends = true;
                        }
                    }
                    turn.result.insert("break_when_result", ends);
                }
            }
            if runner.is_cancelled() {
                break;
            }
            let shown_label = self.report(resolver, host, &turn, true);
            let status = turn.status();
            ran |= status != Status::Skipped;
            changed |= turn.is("changed");
            failed |= status == Status::Failed;
            unreachable |= status == Status::Unreachable;
            whole.ignores_errors &= status != Status::Failed || turn.ignores_errors;
            whole.ignores_unreachable |= turn.ignores_unreachable;
            whole.no_log |= turn.no_log;
            whole.delegate = turn.delegate;
            for mut effect in turn.effects {
                if let Effect::Include { label, .. } = &mut effect {
                    label.clone_from(&shown_label);
                }
                whole.effects.push(effect);
            }
            results.push(Value::from(turn.result));
            if ends {
                break;
            }
        }

        let result = &mut whole.result;
        whole.sums_up_items = !results.is_empty();
        if results.is_empty() {
            result.extend([("changed", false), ("skipped", true)]);
            result.insert("skipped_reason", "No items in the list");
            result.insert("results", results);
            return Ok(());
        }
        result.insert("results", results);
        result.insert("skipped", !ran);
        result.extend(
            [("failed", failed), ("unreachable", unreachable)].into_iter().filter(|(_, is)| *is),
        );
        let summary = if failed {
            "One or more items failed"
        } else if ran {
            "All items completed"
        } else {
            "All items skipped"
        };
        result.insert("msg", summary);
        result.insert("changed", changed);
        Ok(())
    }

    fn items(&self, scope: &Scope, repeat: &Loop) -> Result<Value> {
        let written = &repeat.items;
        let Some(lookup) = &repeat.lookup else {
            let list = scope
                .render(written)
                .map_err(|error| error.context("in 'loop'").at(written.origin()))?;
            let wrong = || {
                Error::invalid(format!("'loop' needs a list, not {}", python::type_name(&list)))
                    .at(written.origin())
            };
            return if list.as_list().is_some() { Ok(list) } else { Err(wrong()) };
        };
        let query = || {
            if builtin_name(lookup) == "first_found" {
                return self.first_found(scope, written);
            }
            let terms = scope.render(written)?;
            let items =
                scope.query(lookup, terms.as_list().unwrap_or(std::slice::from_ref(&terms)))?;
            Ok(Value::from(items).secret_if(terms.is_secret()))
        };
        query()
            .map_err(|error| error.context(format_args!("in 'with_{lookup}'")).at(written.origin()))
    }

    /// `with_first_found` passes over names that can't be rendered, and looks where the task's module would.
    fn first_found(&self, scope: &Scope, written: &Value) -> Result<Value> {
        let terms = without_undefined(scope, written)?.unwrap_or_else(|| Vec::new().into());
        let place = Value::from(Map::from_iter([("_subfolder", self.task.call.subfolder())]));
        scope.query("first_found", &[&[place], one_or_many(&terms)].concat()).map(Value::from)
    }
}

fn without_undefined(scope: &Scope, written: &Value) -> Result<Option<Value>> {
    match (scope.render(written), written.kind()) {
        (Err(error), _) if error.kind() != ErrorKind::Undefined => Err(error),
        (Err(_), Kind::List(items)) => items
            .iter()
            .filter_map(|item| without_undefined(scope, item).transpose())
            .collect::<Result<_>>()
            .map(Some),
        (Err(_), Kind::Map(map)) => {
            let entries = map.iter().filter_map(|(key, item)| {
                without_undefined(scope, item).map(|item| Some((key, item?))).transpose()
            });
            Ok(Some(entries.collect::<Result<Map>>()?.into()))
        }
        (rendered, _) => Ok(rendered.ok()),
    }
}
