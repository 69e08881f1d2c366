//! [`View`], one host's variables in a playbook.

use std::path::PathBuf;
use std::sync::Arc;

use arcstr::ArcStr;
use indexmap::IndexSet;

use super::Project;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::keywords::as_flag;
use crate::flow::{HostMoments, Moment, Question, Setter};
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::store::{Context, RenderOptions, Resolved, Resolver, Scope, Snapshot};
use crate::value::{Map, Source, Value, VarPath};

/// One host's variables as the project's playbook leaves them: at the chosen task, or else at the
/// end of the last play that has the value. Without a playbook, they are simply the host's.
pub struct View {
    host: HostId,
    name: ArcStr,
    /// The one that counts most comes first.
    moments: Vec<Moment>,
    pub(super) setters: Vec<Setter>,
}

impl Project {
    /// A view of each host of a pattern, from one walk of the playbook. The pattern may name hosts
    /// and groups that the playbook adds.
    pub fn views(&self, pattern: &str) -> Result<Vec<View>> {
        self.views_for(pattern, Question::default(), |last| self.selection.select(last, pattern))
    }

    /// The view of the host with exactly this name.
    pub(super) fn view(&self, host: &str, question: Question) -> Result<View> {
        let mut views = self.views_for(host, question, |last| Ok(vec![last.host(host)?]))?;
        Ok(views.remove(0))
    }

    fn views_for(
        &self,
        target: &str,
        question: Question,
        select: impl FnOnce(&Snapshot) -> Result<Vec<HostId>>,
    ) -> Result<Vec<View>> {
        let start = self.snapshot();
        let Some(playbook) = start.playbook() else {
            let view = |host| self.outside_plays(&start, host);
            return select(&start)?.into_iter().map(view).collect();
        };
        let question = Question {
            host: start.inventory().host(target),
            play: self.play,
            task: self.task.as_deref(),
            limit: self.selection.limit.as_deref(),
            ..question
        };
        let mut moments = question.ask(&start, playbook)?;
        let mut views = Vec::new();
        for host in select(&moments.last)? {
            let name = moments.last.inventory().name(host).clone();
            let found = moments.of_host.remove(&host).unwrap_or_default();
            let setters = found.setters.clone();
            let chosen = choose(found, question.task).map_err(|error| error.for_host(&name))?;
            if !chosen.is_empty() {
                views.push(View { host, name, moments: chosen, setters });
            } else if question.task.is_none() {
                let is_added = start.inventory().host(&name).is_none();
                views
                    .push(self.outside_plays(if is_added { &moments.last } else { &start }, host)?);
            }
        }
        match question.task {
            Some(task) if views.is_empty() => {
                Err(Error::invalid(format!("'{target}' comes to no task '{task}'")))
            }
            _ => Ok(views),
        }
    }

    /// The view of a host that no play runs on. It has the variables of the chosen play, if any.
    fn outside_plays(&self, snapshot: &Arc<Snapshot>, host: HostId) -> Result<View> {
        let resolver = snapshot.resolver();
        let context =
            if self.play.is_some() { resolver.scope(host)?.context() } else { Context::default() };
        let moment = Moment {
            snapshot: snapshot.clone(),
            context,
            label: String::new(),
            roles: Vec::new(),
            is_skipped: false,
            template: None,
        };
        let name = snapshot.inventory().name(host).clone();
        Ok(View { host, name, moments: vec![moment], setters: Vec::new() })
    }
}

/// The moments that answer for a host: the latest first, and those of skipped tasks only if there
/// are no others.
fn choose(found: HostMoments, task: Option<&str>) -> Result<Vec<Moment>> {
    if let Some(task) = task
        && found.task_names.len() > 1
    {
        let candidates: Vec<_> =
            found.task_names.iter().map(|(origin, name)| format!("{origin} ({name})")).collect();
        let message = format!("'{task}' names several tasks: {}", candidates.join(", "));
        return Err(Error::invalid(message).with_hint("choose one with --task FILE:LINE"));
    }
    let mut moments = if found.tasks.is_empty() { found.play_ends } else { found.tasks };
    if moments.iter().any(|moment| moment.template.is_some()) {
        moments.retain(|moment| moment.template.is_some());
    }
    if moments.iter().any(|moment| !moment.is_skipped) {
        moments.retain(|moment| !moment.is_skipped);
    }
    moments.reverse();
    Ok(moments)
}

impl View {
    /// The host's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Calls `work` for each view on every core, and hands the results to `each` in order. `work`
    /// also gets the view's latest scope, through which the hosts share what they work out.
    #[doc(hidden)]
    pub fn for_all<T: Send>(
        views: &[View],
        work: impl Fn(&View, &Scope) -> Result<T> + Sync,
        mut each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let in_one_store =
            |a: &View, b: &View| Arc::ptr_eq(&a.moments[0].snapshot, &b.moments[0].snapshot);
        for views in views.chunk_by(in_one_store) {
            views[0].moments[0].snapshot.with_effects()?.for_items(
                views,
                |resolver, view| {
                    work(view, &resolver.scope_in(view.host, &view.moments[0].context)?)
                },
                |_, result| each(result),
            )?;
        }
        Ok(())
    }

    /// Like [`get`](Self::get), given the scope of [`for_all`](Self::for_all).
    #[doc(hidden)]
    pub fn get_from(&self, latest: &Scope, path: &VarPath) -> Result<Value> {
        self.answer_from(Some(latest), Some(path.name()), |scope, _| scope.get(path)).1
    }

    /// The value at `path`. A warning names the plays that end with another.
    pub fn get(&self, path: &VarPath) -> Result<Value> {
        self.answer(Some(path.name()), |scope, _| scope.get(path)).1
    }

    /// The value of an expression, with or without `{{ }}` around it.
    pub fn eval(&self, expression: &str) -> Result<Value> {
        let origin = Source::named("the expression").line(0);
        self.answer(None, |scope, _| scope.evaluate_as_typed(expression, origin)).1
    }

    /// The names of its variables in any play, in alphabetical order.
    pub fn names(&self) -> Result<Vec<ArcStr>> {
        let mut names = IndexSet::new();
        for moment in &self.moments {
            names.extend(self.read(moment, |scope| Ok(scope.names()))?);
        }
        names.sort();
        Ok(names.into_iter().collect())
    }

    /// All its variables. A part that fails or is unknown is `{"__unresolved": <text>}`.
    pub fn variables(&self) -> Result<Resolved> {
        self.read(&self.moments[0], |latest| self.variables_from(latest))
    }

    /// Like [`variables`](Self::variables), given the scope of [`for_all`](Self::for_all).
    #[doc(hidden)]
    pub fn variables_from(&self, latest: &Scope) -> Result<Resolved> {
        let mut all = latest.marked_variables();
        let mut failures = Vec::new();
        for failure in std::mem::take(&mut all.failures) {
            // An earlier play, or the variable's own role, may have what it lacks here.
            let name = failure.variable().unwrap_or_default();
            let retried = match failure.kind() {
                ErrorKind::Unknown | ErrorKind::Limit | ErrorKind::Vault => None,
                _ => self.quietly(latest, name).ok(),
            };
            match retried {
                Some(value) => {
                    all.values.insert(name, value);
                }
                None => failures.push(failure),
            }
        }
        if self.moments.len() == 1 {
            return Ok(Resolved { values: all.values, failures });
        }
        let mut is_settled: IndexSet<_> = all.values.names().map(ArcStr::from).collect();
        for moment in &self.moments[1..] {
            let mut new = self.read(moment, |scope| Ok(scope.names()))?;
            new.retain(|name| is_settled.insert(name.clone()));
            if new.is_empty() {
                continue;
            }
            let earlier = self.read(moment, |scope| Ok(scope.marked_variables()))?;
            for name in &new {
                all.values.extend(earlier.values.get(name).map(|value| (name, value)));
            }
            let is_new = |failure: &Error| new.iter().any(|name| failure.variable() == Some(name));
            failures.extend(earlier.failures.into_iter().filter(is_new));
        }
        let mut entries: Vec<_> = all.values.cloned().collect();
        entries.sort_by(|(a, _), (b, _)| a.as_str().cmp(&b.as_str()));
        Ok(Resolved { values: entries.into_iter().collect(), failures })
    }

    /// The winning definitions as written.
    pub fn raw_variables(&self) -> Result<Map> {
        let mut all = Map::new();
        for moment in self.moments.iter().rev() {
            all.extend(self.read(moment, |scope| Ok(scope.raw_variables()))?.cloned());
        }
        Ok(all)
    }

    /// A template file's text, as the task that writes it would render it.
    pub(super) fn render(&self, file: &str) -> Result<Value> {
        let render = |scope: &Scope, moment: &Moment| {
            if let Some((path, args)) = &moment.template {
                return scope.render_file(path, &render_options(args)?);
            }
            let loader = scope.snapshot().loader();
            let found = if loader.exists(file) { None } else { scope.find_file("templates", file) };
            scope.render_any_file(&found.unwrap_or_else(|| loader.absolute(file)))
        };
        self.answer(None, render).1
    }

    /// Calls `read` with the scope that [`get`](Self::get) takes `path` from.
    pub(super) fn in_scope_of<T>(
        &self,
        path: &VarPath,
        read: impl FnOnce(&Scope) -> Result<T>,
    ) -> Result<T> {
        if let [only] = self.moments.as_slice()
            && only.roles.is_empty()
        {
            return self.read(only, read);
        }
        self.read(&self.answer(Some(path.name()), |scope, _| scope.get(path)).0, read)
    }

    /// Reads at a moment. What the user asks for may draw on chance and on lookups with effects,
    /// as it does without a playbook.
    fn read<T>(&self, moment: &Moment, read: impl FnOnce(&Scope) -> Result<T>) -> Result<T> {
        let snapshot = moment.snapshot.with_effects()?;
        read(&snapshot.resolver().scope_in(self.host, &moment.context)?)
    }

    /// The same through a resolver of that moment's store, if there is one, since it has learnt
    /// what other hosts share.
    fn read_with<T>(
        &self,
        resolver: Option<&Resolver>,
        moment: &Moment,
        read: impl FnOnce(&Scope) -> Result<T>,
    ) -> Result<T> {
        match resolver {
            Some(resolver) => read(&resolver.scope_in(self.host, &moment.context)?),
            None => self.read(moment, read),
        }
    }

    fn quietly(&self, latest: &Scope, name: &str) -> Result<Value> {
        let path = VarPath::variable(name);
        if self.moments.len() == 1 && self.moments[0].roles.is_empty() {
            return Err(Error::undefined_variable(name));
        }
        self.latest(Some(latest), Some(name), &|scope, _| scope.get(&path)).2
    }

    /// The latest answer and its moment, with a warning if earlier ones differ.
    fn answer(
        &self,
        variable: Option<&str>,
        ask: impl Fn(&Scope, &Moment) -> Result<Value>,
    ) -> (Moment, Result<Value>) {
        self.answer_from(None, variable, ask)
    }

    /// The same, with the scope of the latest moment if the caller has made it.
    fn answer_from(
        &self,
        latest: Option<&Scope>,
        variable: Option<&str>,
        ask: impl Fn(&Scope, &Moment) -> Result<Value>,
    ) -> (Moment, Result<Value>) {
        let (position, moment, answer) = self.latest(latest, variable, &ask);
        let loader = moment.snapshot.loader();
        let warn = |message: String| loader.warn(Error::invalid(message).for_host(&self.name));
        if moment.is_skipped {
            warn(format!("{} is skipped", moment.label));
        }
        let Ok(value) = &answer else { return (moment, answer) };
        let mut differing = IndexSet::new();
        for other in &self.moments[position + 1..] {
            let resolver = other.snapshot.resolver();
            let scope = resolver.scope_in(self.host, &other.context);
            if scope.and_then(|scope| ask(&scope, other)).is_ok_and(|other| other != *value) {
                differing.insert(other.label.as_str());
            }
        }
        if differing.shift_remove(moment.label.as_str()) {
            warn(format!(
                "the host comes to {} again with another value; this is the last",
                moment.label
            ));
        }
        if !differing.is_empty() {
            let places: Vec<_> = differing.into_iter().rev().collect();
            let subject = variable.map_or("the value".to_owned(), |name| format!("'{name}'"));
            warn(format!(
                "{subject} is that of {}; it differs in {}",
                moment.label,
                places.join(", ")
            ));
        }
        (moment, answer)
    }

    /// The answer at the latest moment that defines what is asked, and that moment's position.
    fn latest(
        &self,
        latest: Option<&Scope>,
        variable: Option<&str>,
        ask: &dyn Fn(&Scope, &Moment) -> Result<Value>,
    ) -> (usize, Moment, Result<Value>) {
        let mut undefined: Option<(usize, Error)> = None;
        for (position, moment) in self.moments.iter().enumerate() {
            let latest = if position == 0 { latest } else { None };
            let answer = match latest {
                Some(scope) => ask(scope, moment),
                None => self.read(moment, |scope| ask(scope, moment)),
            };
            let error = match answer {
                Ok(value) => return (position, moment.clone(), Ok(value)),
                Err(error) => error,
            };
            let resolver = latest.map(Scope::resolver);
            if let Some(inside) =
                variable.and_then(|name| self.inside_own_role(resolver, moment, name))
            {
                match self.read_with(resolver, &inside, |scope| ask(scope, &inside)) {
                    Err(again) if !again.is_unknown() => {}
                    answer => return (position, inside, answer),
                }
            }
            if error.kind() != ErrorKind::Undefined {
                return (position, moment.clone(), Err(error));
            }
            // A fault inside a definition says more than the lack of one.
            let is_absent =
                |error: &Error| variable.is_some() && error.missing_variable() == variable;
            if undefined.as_ref().is_none_or(|(_, known)| is_absent(known) && !is_absent(&error)) {
                undefined = Some((position, error));
            }
        }
        let (position, error) = undefined.unwrap_or((0, Error::invalid("no play has the host")));
        (position, self.moments[position].clone(), Err(error))
    }

    /// The same moment with the search path and the names of the role that defines a variable. A
    /// role's default may read the role's own files.
    fn inside_own_role(
        &self,
        resolver: Option<&Resolver>,
        moment: &Moment,
        name: &str,
    ) -> Option<Moment> {
        let definitions =
            self.read_with(resolver, moment, |scope| Ok(scope.definitions(name))).ok()?;
        let is_of_role = |rank| matches!(rank, Rank::RoleDefaults | Rank::RoleVars);
        let owner = &definitions.iter().find(|found| is_of_role(found.layer.rank))?.layer.owner;
        let mut roles = Vec::new();
        for role in &moment.roles {
            roles.push(role);
            roles.extend(role.all_dependencies());
        }
        let role = roles.into_iter().rfind(|role| role.name == *owner)?;
        let mut inside = moment.clone();
        inside.context.search_path.insert(0, PathBuf::clone(&role.path));
        let names = [("role_path", role.path.as_path().into()), ("role_name", Value::from(owner))];
        inside.context.layers.push(Layer::new(Rank::Magic, owner, Map::from_iter(names)));
        Some(inside)
    }
}

/// What the arguments of a `template` task say of how to render.
fn render_options(args: &Map) -> Result<RenderOptions> {
    let mut options = RenderOptions::default();
    for (name, value) in args.iter() {
        match &*name.text() {
            "src" => options.vars.insert("template_path", value),
            "dest" => options.vars.insert("template_destpath", value),
            flag @ ("trim_blocks" | "lstrip_blocks") => {
                options.syntax.insert(name, as_flag(value.defined()?, flag)?)
            }
            "newline_sequence" => {
                let newline = value.defined()?.text().replace("\\r", "\r").replace("\\n", "\n");
                options.syntax.insert(name, newline)
            }
            other if other.ends_with("_start_string") || other.ends_with("_end_string") => {
                options.syntax.insert(name, value.defined()?)
            }
            _ => None,
        };
    }
    Ok(options)
}
