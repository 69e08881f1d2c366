//! Walking what `include_tasks` and `include_role` bring in.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Certainty;
use super::batch::{Batch, Reached};
use super::step::{Item, Step};
use crate::error::{Cause, Error, Result};
use crate::limits::Limit;
use crate::playbook::{IncludeKind, Included, Task};
use crate::value::{Map, Value};

/// How many steps of the work limit a task counts for.
const WORK_OF_A_TASK: usize = 200;

/// What the hosts ask to include, in the order of the first to ask, and who asks for each.
#[derive(Default)]
pub(super) struct Requests(IndexMap<Request, Vec<Reached>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Request {
    args: Value,
    loop_vars: Value,
    /// Whether the file merely fits a name that only a run knows.
    is_guess: bool,
    /// A host that asks for the same thing twice runs it twice.
    repeat: usize,
}

impl Batch<'_, '_> {
    /// Refuses includes and loops that multiply without end.
    pub fn count_task(&mut self, task: &Task) -> Result<()> {
        self.task_count += 1;
        let limits = self.walker.snapshot.loader().limits();
        limits.check(Limit::Work, self.task_count * WORK_OF_A_TASK).map_err(|error| {
            error.context("this play's includes and loops seem to have no end").at(task.origin)
        })
    }

    pub fn request_includes(&mut self, step: &Step, requests: &mut Requests) -> Result<()> {
        let items = match step.known_items() {
            Ok(items) => items,
            Err(error) => return self.give_up(step, error),
        };
        let mut repeats = HashMap::new();
        for item in items {
            if item.certainty.is_wont() && !step.options.every_branch {
                continue;
            }
            let args = match step.arguments(item) {
                Ok(args) => args,
                Err(error) if step.passes_over(&error) => known_arguments(step, item)?,
                Err(_) if item.certainty.is_wont() => continue,
                Err(error) => return self.give_up(step, error),
            };
            let (choices, certainty, is_guess) = match args.values().find_map(Value::unknown) {
                None => (vec![args.clone()], item.certainty.clone(), false),
                Some(why) => {
                    let choices = self.walker.visitor.guess_includes(step, item, &args)?;
                    if choices.is_empty() && !item.certainty.is_wont() {
                        self.give_up(step, why.clone())?;
                    }
                    (choices, item.certainty.and(&Certainty::May(why.clone())), true)
                }
            };
            for args in choices {
                let (args, loop_vars) = (args.into(), item.loop_vars.clone().into());
                let request = Request { args, loop_vars, is_guess, repeat: 0 };
                let repeat: &mut usize = repeats.entry(request.clone()).or_default();
                *repeat += 1;
                let hosts = requests.0.entry(Request { repeat: *repeat, ..request }).or_default();
                hosts.push(Reached { id: step.host, certainty: certainty.clone() });
            }
        }
        Ok(())
    }

    /// Goes on without an include, which could have defined any variable.
    fn give_up(&mut self, step: &Step, error: Error) -> Result<()> {
        if step.reach.is_wont() {
            return Ok(());
        }
        if error.is_unknown() {
            self.walker.visitor.unfollowed(step, &error)?;
        }
        let why = self.fault(step, error)?;
        self.walker.edit(|draft| {
            draft.foresight_mut().host_mut(step.host).any_variable = Some(why);
            Ok(())
        })
    }

    /// Reads all that the hosts asked to include, then walks each for the hosts that asked for it.
    pub fn walk_includes(&mut self, task: &Task, requests: Requests) -> Result<()> {
        let mut ready = Vec::new();
        for (request, mut hosts) in requests.0 {
            self.count_task(task)?;
            let is_ruled_out = hosts.iter().all(|host| host.certainty.is_wont());
            let included = match self.read(task, &request) {
                Ok(included) => included,
                Err(error) if error.cause() == Some(&Cause::PastLimit(Limit::Nesting)) => {
                    return Err(error.context(endless_nesting(task)));
                }
                Err(_) if request.is_guess => continue,
                Err(error) if is_ruled_out => {
                    self.walker.visitor.ruled_out_fault(task, error);
                    continue;
                }
                Err(error) => {
                    self.walker.visitor.fault(error)?;
                    self.fail_include(task, hosts);
                    continue;
                }
            };
            // A file that includes itself until a run says "enough" has shown all that it does
            // after one round of doubt.
            if is_third_round(task, &included) {
                hosts.retain(|host| host.certainty.is_will());
            }
            if !is_ruled_out {
                self.adopt_roles(&included)?;
            }
            self.add_handlers(&included.handlers);
            self.walker.visitor.included(task, &included)?;
            ready.push((included.nodes, hosts));
        }
        for (nodes, hosts) in ready {
            self.walk_nodes(&nodes, &hosts)?;
        }
        Ok(())
    }

    fn read(&self, task: &Task, request: &Request) -> Result<Included> {
        let args = request.args.as_shared_map().cloned().unwrap_or_default();
        let loop_vars = request.loop_vars.as_shared_map().filter(|vars| !vars.is_empty());
        let loader = self.walker.snapshot.loader();
        self.play_walk.play.include(task, &args, loop_vars.map(Arc::clone), loader)
    }

    /// Makes the roles that an include brought part of the play.
    fn adopt_roles(&mut self, included: &Included) -> Result<()> {
        if !included.roles.is_empty() {
            self.roles.extend_from_slice(&included.roles);
            let answers = self.play_walk.answers.clone();
            self.variables.catch_up(&self.roles, answers);
        }
        Ok(())
    }
}

fn is_third_round(task: &Task, included: &Included) -> bool {
    let tasks = crate::playbook::tasks_in(&included.nodes);
    let Some(file) = tasks.last().and_then(|last| last.frame.files.last()) else { return false };
    task.frame.files.iter().filter(|outer| *outer == file).count() >= 2
}

/// Names the files that go round, if the innermost has been met before.
fn endless_nesting(task: &Task) -> String {
    let mut words = "these includes seem to nest without end".to_owned();
    if let Some((last, outer)) = task.frame.files.split_last()
        && let Some(start) = outer.iter().rposition(|file| file == last)
        && !task.frame.has_secret_name()
    {
        let names = task.frame.files[start..].iter().filter_map(|file| file.file_name());
        let names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
        words += &format!(", in the cycle {}", names.join(" -> "));
    }
    words
}

/// An include's arguments, with an unknown for each that fails.
fn known_arguments(step: &Step, item: &Item) -> Result<Map> {
    let mut args = Map::new();
    for (name, written) in step.task.call.args.iter().filter(|(name, _)| name.text() != "apply") {
        args.insert(name, step.as_far_as_known(&item.scope, written)?);
    }
    Ok(args)
}

/// The arguments for each file or role that an unknown target could be.
pub(super) fn possible_arguments(step: &Step, item: &Item, args: &Map) -> Vec<Map> {
    if item.certainty.is_wont() {
        return Vec::new();
    }
    let mut unknown = args.iter().filter(|(_, value)| value.unknown().is_some());
    let (Some(include), Some((option, _)), None) =
        (step.task.include(), unknown.next(), unknown.next())
    else {
        return Vec::new();
    };
    let Some(written) = step.task.call.args.get_key(option) else { return Vec::new() };
    let (possible, scope) = (&step.possible, &item.scope);
    let targets = match (include.kind, &*option.text()) {
        (IncludeKind::Tasks, _) => possible.task_files(scope, step.play, step.task, written),
        (IncludeKind::Role, "name" | "role") => possible.roles(scope, step.play, written),
        (IncludeKind::Role, from) => {
            let mut known = args.clone();
            known.remove_key(option);
            match step.play.include(step.task, &known, None, step.snapshot.loader()) {
                Ok(role) => possible.role_files(
                    scope,
                    &role.path.join(from.trim_end_matches("_from")),
                    written,
                ),
                Err(_) => Vec::new(),
            }
        }
    };
    let mut choices = Vec::new();
    for target in targets {
        let mut args = args.clone();
        args.insert(option, target.as_path());
        choices.push(args);
    }
    choices
}
