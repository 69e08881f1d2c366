//! [`View`], one host's variables in a playbook.

mod walking;

use std::path::PathBuf;
use std::sync::Arc;

use arcstr::ArcStr;
use indexmap::IndexSet;

use crate::error::{Error, ErrorKind, Result};
use crate::flow::keywords::as_flag;
use crate::flow::{Moment, Setter, Written, kubekey};
use crate::inventory::HostId;
use crate::layer::{Dialect, Layer, Rank};
use crate::store::{RenderOptions, Resolved, Resolver, Scope};
use crate::template::{Form, Template};
use crate::value::{Map, Source, Value, VarPath};

/// One host's variables as the project's playbook leaves them: at the chosen task, or else at the
/// end of the last play that has the value. Without a playbook, they are simply the host's.
pub struct View {
    pub(super) host: HostId,
    name: ArcStr,
    /// The one that counts most comes first.
    moments: Vec<Moment>,
    pub(super) setters: Vec<Setter>,
    pub(super) history: Vec<Written>,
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
        let view = self.where_defined(expression)?;
        view.answer(None, |scope, _| scope.evaluate_as_typed(expression, origin)).1
    }

    /// Whether a condition holds, given the scope of [`for_all`](Self::for_all).
    pub(super) fn holds(&self, latest: &Scope, condition: &Value) -> Result<bool> {
        let ask = |scope: &Scope, _: &Moment| scope.condition(condition).map(Value::from);
        let view = self.where_defined(condition.as_written().map_or("", ArcStr::as_str))?;
        let latest = if view.moments.len() == self.moments.len() { Some(latest) } else { None };
        Ok(view.latest(latest, None, &ask).2?.as_bool() == Some(true))
    }

    /// The view from the last play that has the most of an expression's variables. Otherwise a
    /// later play would let `default` or `is defined` pass over what `get` finds.
    fn where_defined(&self, expression: &str) -> Result<Self> {
        let (mut best, mut most) = (0, 0);
        if self.moments.len() > 1 {
            let form = if expression.starts_with('{') { Form::Inline } else { Form::Expression };
            let loader = self.moments[0].snapshot.loader();
            // What doesn't parse is reported when it is evaluated.
            let reads =
                Template::references(expression, form, loader).unwrap_or_default().variables;
            let names: IndexSet<_> = reads.iter().filter_map(|read| read.name.text()).collect();
            for (position, moment) in self.moments.iter().enumerate() {
                let count = self.read(moment, |scope| {
                    Ok(names.iter().filter(|name| !scope.definitions(name).is_empty()).count())
                })?;
                if count > most {
                    (best, most) = (position, count);
                }
                if most == names.len() {
                    break;
                }
            }
        }
        let moments = self.moments[best..].to_vec();
        Ok(Self {
            host: self.host,
            name: self.name.clone(),
            moments,
            setters: Vec::new(),
            history: Vec::new(),
        })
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
                _ if self.moments.len() == 1 && !may_need_own_role(&failure) => None,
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
                if scope.snapshot().dialect() == Dialect::KubeKey {
                    let template = kubekey::files::template(scope, path)?;
                    return scope.print_in_playbook(&template).map(Value::into_plain);
                }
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
            if may_need_own_role(&error)
                && let Some(name) = variable
                && let Some(inside) = self.inside_own_role(resolver, moment, name)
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

/// Whether a variable that fails so might not inside the role that defines it.
fn may_need_own_role(error: &Error) -> bool {
    error.missing_variable().is_none_or(|name| matches!(name, "role_path" | "role_name"))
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
