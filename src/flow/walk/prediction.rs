//! What one item of a task would write.

use super::certainty::{after_fault, maybe_set_by, result_of};
use super::facts;
use super::groups::PossibleMember;
use super::step::{Item, Step};
use crate::error::{Error, ErrorKind, Result};
use crate::flow::actions::{self, Action, Input};
use crate::flow::{HostLayer, InventoryChange, TaskKeywords, Write};
use crate::playbook::{Call, Keyword, Task};
use crate::template::builtin_name;
use crate::value::{Map, Value, python};

#[derive(Default)]
pub(super) struct Prediction {
    /// The values that only a run knows are unknown in them.
    pub writes: Vec<Write>,
    pub possible_members: Vec<PossibleMember>,
    /// Whether it brings facts of any name.
    pub gathers: bool,
    pub recipient: Recipient,
    /// Why the names that it sets can't be told.
    pub unfollowed: Option<Error>,
    /// What it would fail with.
    pub fault: Option<Error>,
}

/// Who gets an item's variables and facts.
#[derive(Clone, Default)]
pub(super) enum Recipient {
    #[default]
    OwnHost,
    Delegate(Value),
    /// A delegate that only a run knows.
    Anyone,
}

impl Prediction {
    /// What the later items of the same loop can read.
    pub fn own_variables(&self) -> Vec<(Value, Value)> {
        let mut own = Vec::new();
        for write in &self.writes {
            if let (Write::Variables { vars, .. }, Recipient::OwnHost) = (write, &self.recipient) {
                own.extend(vars.cloned());
            }
        }
        own
    }
}

/// Whether a task's module writes variables, facts or the inventory.
pub(super) fn writes_anything(task: &Task) -> bool {
    use Action::{AddHost, AddHostvars, GroupBy, IncludeVars, SetFact};
    match Action::named(task.call.name()) {
        Some(AddHost | AddHostvars | GroupBy | IncludeVars | Action::Result | SetFact) => true,
        Some(_) => false,
        None => {
            let module = short_module(task);
            matches!(module, "setup" | "getent") || module.ends_with("_facts")
        }
    }
}

fn short_module(task: &Task) -> &str {
    task.call.name().rsplit('.').next().unwrap_or_default()
}

/// The prediction for an item that will or may run.
pub(super) fn predict(step: &Step, item: &Item) -> Prediction {
    if !writes_anything(step.task) {
        return Prediction::default();
    }
    let mut predictor = Predictor {
        step,
        item,
        doubt: item.certainty.doubt().cloned(),
        prediction: Prediction::default(),
    };
    let args = step.arguments(item).unwrap_or_else(|error| predictor.stand_in_arguments(error));
    let outcome = predictor.find_recipient().and_then(|()| predictor.act(&args));
    if let Err(error) = outcome {
        predictor.note(error);
    }
    predictor.finish()
}

struct Predictor<'p, 'a> {
    step: &'p Step<'a>,
    item: &'p Item<'p>,
    /// Why the writes may not happen.
    doubt: Option<Error>,
    prediction: Prediction,
}

impl Predictor<'_, '_> {
    /// Keeps an error that stopped the work, and returns the unknown that stands for the rest.
    fn note(&mut self, error: Error) -> Error {
        if error.is_unknown() {
            self.prediction.unfollowed.get_or_insert(error.clone());
            return error;
        }
        let unknown = after_fault(self.step.task, &error);
        self.prediction.fault.get_or_insert(error);
        unknown
    }

    /// The arguments as far as they are written out, when `error` stops them from rendering.
    fn stand_in_arguments(&mut self, error: Error) -> Map {
        let unknown = self.note(error);
        let mut args = self.step.task.call.args.clone();
        for value in args.values_mut() {
            if value.is_pending() {
                *value = Value::failed(unknown.clone()).at(value.origin());
            }
        }
        args
    }

    fn find_recipient(&mut self) -> Result<()> {
        let keywords = TaskKeywords::new(self.step.task, &self.item.scope);
        let delegate = match keywords.is_on(Keyword::DelegateFacts) {
            Ok(true) => keywords.delegate(),
            Ok(false) => Ok(None),
            Err(error) => Err(error),
        };
        match delegate {
            Ok(None) => {}
            Ok(Some(name)) => self.prediction.recipient = Recipient::Delegate(name),
            Err(error) if error.is_unknown() => {
                self.prediction.recipient = Recipient::Anyone;
                self.doubt.get_or_insert(error);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn act(&mut self, args: &Map) -> Result<()> {
        let task = self.step.task;
        let Some(action) = Action::named(task.call.name()) else {
            self.gather(args);
            return Ok(());
        };
        action.check_arguments(task.call.name(), args)?;
        let input = Input { task, scope: &self.item.scope, args };
        let unknown_among = |options: &[&str]| {
            options.iter().find_map(|option| args.get(option)?.unknown()).cloned()
        };
        let output = match action {
            Action::SetFact => actions::set_fact(input)?,
            Action::Result => actions::result(input)?,
            Action::AddHostvars => match actions::add_hostvars(input) {
                Err(why) if why.is_unknown() => return self.add_unknown_hostvars(args, why),
                output => output?,
            },
            Action::IncludeVars => match args.values().find_map(Value::unknown) {
                Some(why) => return self.include_possible_vars(args, why),
                None => actions::include_vars(input)?,
            },
            Action::GroupBy => match unknown_among(&["key", "parents"]) {
                Some(why) => return self.join_possible_group(why),
                None => actions::group_by(input)?,
            },
            Action::AddHost => {
                match unknown_among(&[actions::NAME_OPTIONS, actions::GROUP_OPTIONS].concat()) {
                    Some(why) => return self.add_unknown_host(args, why),
                    None => actions::add_host(input)?,
                }
            }
            _ => return Ok(()),
        };
        if output.fields.get("failed").is_some_and(python::truthy) && task.failed_when.is_empty() {
            let message = output.fields.get("msg").map(Value::shown).unwrap_or_default();
            return Err(Error::new(ErrorKind::Io, message));
        }
        self.prediction.writes = output.writes;
        Ok(())
    }

    fn gather(&mut self, args: &Map) {
        let task = self.step.task;
        let module = short_module(task);
        let mut names = Vec::new();
        if let Some(facts) = facts::of_module(module) {
            names.extend(facts.iter().map(|name| Value::from(*name)));
        } else if let ("getent", Some(database)) = (module, args.get("database"))
            && let Some(database) = database.as_str()
        {
            names.push(format!("getent_{database}").into());
        } else {
            self.prediction.gathers = true;
            if module != "setup" && self.has_own_facts_modules() {
                self.prediction.unfollowed = Some(result_of(task));
            }
            names = facts::hidden_by_setup(&self.item.scope);
            if names.is_empty() {
                return;
            }
        }
        let unknown = Value::failed(result_of(task)).at(task.origin);
        let facts = names.into_iter().map(|name| (name.at(task.origin), &unknown)).collect();
        self.prediction.writes.push(Write::variables(HostLayer::Facts, facts));
    }

    /// Whether gathering runs other modules than `setup`, whose facts may have any name.
    fn has_own_facts_modules(&self) -> bool {
        let scope = &self.item.scope;
        let configured = &scope.snapshot().loader().config().facts_modules;
        configured.iter().any(|name| !matches!(builtin_name(name), "smart" | "setup"))
            || !scope.definitions("ansible_facts_modules").is_empty()
    }

    /// Every variable of every file that the name could mean may be set.
    fn include_possible_vars(&mut self, args: &Map, why: &Error) -> Result<()> {
        let (task, scope) = (self.step.task, &self.item.scope);
        self.doubt.get_or_insert(why.clone());
        let mut vars = Map::new();
        if let Some(name) = args.get("name") {
            vars.insert(name.defined()?, Value::NULL);
        } else {
            let written = |option| task.call.args.get(option);
            let files = match written("file").or(written(Call::FREE_FORM)) {
                Some(name) => self.step.possible.vars_files(scope, self.step.play, task, name),
                None => Vec::new(),
            };
            if files.is_empty() {
                return Err(why.clone());
            }
            for file in files {
                // What merely fits the name may be no file of variables at all.
                if let Ok(found) = scope.snapshot().loader().load_vars(&file) {
                    vars.extend(found.cloned());
                }
            }
        }
        self.prediction.writes.push(Write::variables(HostLayer::Included, vars));
        Ok(())
    }

    fn add_unknown_hostvars(&mut self, args: &Map, why: Error) -> Result<()> {
        let Some(vars) = args.get("vars").and_then(Value::as_map) else { return Err(why) };
        let inventory = self.item.scope.snapshot().inventory();
        let mut hosts = Vec::new();
        match args.get("hosts") {
            Some(patterns) if patterns.unknown().is_none() => {
                for pattern in patterns.one_or_many() {
                    hosts.extend(inventory.select_quietly(pattern)?);
                }
            }
            _ => hosts.extend(inventory.hosts()),
        }
        self.doubt.get_or_insert(why);
        self.prediction.writes.push(Write::HostVariables { hosts, vars: vars.clone() });
        Ok(())
    }

    fn join_possible_group(&mut self, why: Error) -> Result<()> {
        let Some(key) = self.step.task.call.args.get("key") else { return Err(why) };
        let pattern = self.step.possible.pattern(&self.item.scope, key).replace(' ', "-");
        let host = Some(self.item.scope.snapshot().inventory().name(self.step.host).clone());
        self.prediction.possible_members.push(PossibleMember { host, pattern, why });
        Ok(())
    }

    /// The groups that gain a host that can't be named.
    fn add_unknown_host(&mut self, args: &Map, why: Error) -> Result<()> {
        let mut patterns = vec!["all".to_owned()];
        for option in actions::GROUP_OPTIONS {
            let Some(written) = self.step.task.call.args.get(option).or(args.get(option)) else {
                continue;
            };
            for groups in written.one_or_many() {
                let pattern = self.step.possible.pattern(&self.item.scope, groups);
                patterns.extend(pattern.split(',').map(|group| group.trim().to_owned()));
            }
        }
        for pattern in patterns {
            let member = PossibleMember { host: None, pattern, why: why.clone() };
            self.prediction.possible_members.push(member);
        }
        Ok(())
    }

    /// Makes all that may not happen unknown.
    fn finish(self) -> Prediction {
        let Self { step, item, doubt, mut prediction } = self;
        let Some(why) = doubt else { return prediction };
        let unknown = maybe_set_by(step.task, &why);
        for mut write in std::mem::take(&mut prediction.writes) {
            for value in write.vars_mut().into_iter().flat_map(Map::values_mut) {
                *value = Value::failed(unknown.clone()).at(value.origin());
            }
            if let Write::Inventory(change) = &mut write {
                let inventory = item.scope.snapshot().inventory();
                let host = match change {
                    InventoryChange::AddHost { name, .. } => name.text().as_ref().into(),
                    InventoryChange::AddToGroup { host, .. } => inventory.name(*host).clone(),
                };
                let mut groups: Vec<_> = change.groups().iter().map(|name| name.text()).collect();
                match inventory.host(&host) {
                    Some(_) => groups.retain(|group| group != "all"),
                    None => groups.push("all".into()),
                }
                for group in groups {
                    prediction.possible_members.push(PossibleMember {
                        host: Some(host.clone()),
                        pattern: glob::Pattern::escape(&group),
                        why: why.clone(),
                    });
                }
                // A host that may be added is there, in no group, so that plays can be walked.
                match change {
                    InventoryChange::AddHost { groups, .. } => groups.clear(),
                    InventoryChange::AddToGroup { .. } => continue,
                }
            }
            prediction.writes.push(write);
        }
        prediction
    }
}
