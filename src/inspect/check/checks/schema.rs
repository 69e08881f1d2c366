//! Values that break a role's `argument_specs`, or a JSON Schema that `kkvars.yml` names.

use std::sync::Arc;

use boon::{ErrorKind as Broken, InstanceToken, SchemaIndex, ValidationError};
use foldhash::HashSet;
use url::Url;

use crate::error::{Error, Result};
use crate::inspect::check::CheckedHost;
use crate::inspect::check::settings::{expect_keys, folder_of, hosts_of, text};
use crate::inspect::is_open;
use crate::inventory::HostId;
use crate::playbook::{Frame, Role, argument_errors};
use crate::project::Loader;
use crate::store::Snapshot;
use crate::value::{Map, Origin, Step, Value, VarPath};

/// A variable that fails, or that only a run sets, breaks nothing.
pub(super) fn find(host: &CheckedHost) -> Result<Vec<Error>> {
    let mut problems = host.schemas.problems(host)?;
    problems.retain(|problem| !problem.variable().is_some_and(|name| is_unknown(host, name)));

    let Some(play) = host.scope.play()? else { return Ok(problems) };
    let roles = match play.body(host.scope.snapshot().loader()) {
        Ok(body) => &body.roles,
        // The walk reports that the tasks can't be read.
        Err(_) => &play.roles,
    };
    for listed in roles {
        for role in listed.all_dependencies().into_iter().chain([listed]) {
            problems.extend(argument_problems(role, host));
        }
    }
    Ok(problems)
}

fn is_unknown(host: &CheckedHost, name: &str) -> bool {
    let has_failed = host.resolved.failures.iter().any(|error| error.variable() == Some(name));
    has_failed || (host.runtime_names.has_variable(name) && !host.resolved.values.contains(name))
}

fn argument_problems(role: &Arc<Role>, host: &CheckedHost) -> Vec<Error> {
    let Some(spec) = &role.argument_spec else { return Vec::new() };
    let Some(options) = spec.get("options").and_then(Value::as_map) else { return Vec::new() };
    let mut frame = Frame::default();
    frame.roles.push(role.clone());
    let scope = host.scope.with_layers(frame.layers());

    let (mut given, mut unknown) = (Map::new(), Vec::new());
    for name in options.names() {
        match scope.variable(name) {
            Ok(Some(value)) => {
                given.insert(name, value);
            }
            Ok(None) if !host.runtime_names.has_variable(name) => {}
            Ok(None) | Err(_) => unknown.push(name),
        }
    }
    let mut problems = Vec::new();
    for error in argument_errors(spec, &given) {
        if !error.variable().is_some_and(|name| unknown.contains(&name)) {
            problems
                .push(error.context(format!("the role {}", role.name)).at(role.written.origin()));
        }
    }
    problems
}

/// The `schemas` of `kkvars.yml`.
#[derive(Default)]
pub(in crate::inspect::check) struct Schemas {
    compiled: boon::Schemas,
    entries: Vec<Schema>,
}

struct Schema {
    index: SchemaIndex,
    file: String,
    origin: Origin,
    /// The variable that it describes. Without one it describes the map of all variables.
    variable: Option<VarPath>,
    hosts: Option<HashSet<HostId>>,
}

/// Reads a schema and those that it refers to, as JSON or YAML. It fetches nothing.
struct SchemaLoader(Arc<Loader>);

impl boon::UrlLoader for SchemaLoader {
    fn load(&self, url: &str) -> Result<serde_json::Value, Box<dyn std::error::Error>> {
        let path = Url::parse(url)?.to_file_path().map_err(|()| "only local files can be read")?;
        Ok(serde_json::to_value(self.0.load(path)?.masked())?)
    }
}

impl Schemas {
    pub fn load(snapshot: &Snapshot) -> Result<Self> {
        let mut schemas = Self::default();
        let Some(section) = snapshot.settings().get("schemas") else { return Ok(schemas) };
        let mut compiler = boon::Compiler::new();
        compiler.use_loader(Box::new(SchemaLoader(snapshot.loader().clone())));
        compiler.enable_format_assertions();
        for entry in section.one_or_many() {
            let added = schemas.add(entry, &mut compiler, snapshot);
            added.map_err(|error| error.at(entry.origin()))?;
        }
        Ok(schemas)
    }

    fn add(
        &mut self,
        entry: &Value,
        compiler: &mut boon::Compiler,
        snapshot: &Snapshot,
    ) -> Result<()> {
        if entry.as_str().is_none() {
            expect_keys(entry, "an item of 'schemas'", &["file", "variable", "hosts"])?;
        }
        let file = text(entry.get("file").unwrap_or(entry), "file")?;
        let unusable = |cause| Error::invalid(format!("the schema {file} can't be used: {cause}"));
        let path = snapshot.loader().absolute(folder_of(entry, snapshot).join(file));
        let url =
            Url::from_file_path(path).map_err(|()| unusable("its path is not absolute".into()))?;
        let index = compiler
            .compile(url.as_str(), &mut self.compiled)
            .map_err(|cause| unusable(format!("{cause:#}")))?;
        let variable = match entry.get("variable") {
            Some(path) => Some(text(path, "variable")?.parse()?),
            None => None,
        };
        let hosts = hosts_of(entry, snapshot)?.map(HashSet::from_iter);
        let (file, origin) = (file.to_owned(), entry.origin());
        self.entries.push(Schema { index, file, origin, variable, hosts });
        Ok(())
    }

    fn problems(&self, host: &CheckedHost) -> Result<Vec<Error>> {
        let mut problems = Vec::new();
        for schema in &self.entries {
            if schema.hosts.as_ref().is_some_and(|hosts| !hosts.contains(&host.scope.host())) {
                continue;
            }
            let value = match &schema.variable {
                Some(path) => path.find(&host.resolved.values).cloned(),
                None => Some(Value::from(host.resolved.values.clone())),
            };
            let Some(value) = value else { continue };
            let json = serde_json::to_value(value.revealed()).map_err(|cause| {
                let file = &schema.file;
                Error::invalid(format!("{file} can't be applied to what is not JSON: {cause}"))
                    .at(schema.origin)
            })?;
            if let Err(broken) = self.compiled.validate(&json, schema.index) {
                schema.describe(&broken, &value, &mut problems);
            }
        }
        Ok(problems)
    }
}

impl Schema {
    /// The validator's own words may quote the value, so they aren't used for a secret.
    fn describe(&self, broken: &ValidationError, root: &Value, out: &mut Vec<Error>) {
        if matches!(
            broken.kind,
            Broken::Schema { .. } | Broken::Reference { .. } | Broken::Group | Broken::AllOf
        ) {
            for cause in &broken.causes {
                self.describe(cause, root, out);
            }
            return;
        }
        let (path, value) = self.locate(broken, root);
        let value = &value;
        match &broken.kind {
            kind if !is_open(value) => {
                let rule = kind.keyword_path().map_or("its schema", |rule| rule.keyword);
                out.push(self.problem(path, value, &format!(" is a secret that breaks '{rule}'")));
            }
            Broken::Required { want } => {
                for &name in want {
                    let path = joined(path.as_ref(), Step::Key(name.into()));
                    out.push(self.problem(path, value, " is required"));
                }
            }
            kind => out.push(self.problem(path, value, &format!(": {kind}"))),
        }
    }

    /// The part of `root` that is at fault, or the secret that holds it.
    fn locate(&self, broken: &ValidationError, root: &Value) -> (Option<VarPath>, Value) {
        let (mut path, mut value) = (self.variable.clone(), root);
        for token in &broken.instance_location.tokens {
            let step = match token {
                InstanceToken::Prop(name) => Step::Key(name.as_ref().into()),
                InstanceToken::Item(index) => {
                    Step::Index(i64::try_from(*index).unwrap_or(i64::MAX))
                }
            };
            if !is_open(value) {
                break;
            }
            let Some(child) = step.child(value) else {
                // JSON has made text of a key such as 80. The fault may be in any secret here.
                return (path, value.clone().secret_if(value.holds_secret()));
            };
            (path, value) = (joined(path.as_ref(), step), child);
        }
        (path, value.clone())
    }

    fn problem(&self, path: Option<VarPath>, value: &Value, complaint: &str) -> Error {
        let error = match path {
            Some(path) => Error::invalid(format!("{}: {path}{complaint}", self.file))
                .in_variable(path.name().as_str()),
            None => Error::invalid(format!("{}: the variables{complaint}", self.file)),
        };
        error.at(value.origin()).at(self.origin)
    }
}

/// No path stands for the map of all variables.
fn joined(path: Option<&VarPath>, step: Step) -> Option<VarPath> {
    match (path, step) {
        (Some(path), step) => Some(path.join(step)),
        (None, Step::Key(name)) => Some(VarPath::variable(name)),
        (None, Step::Index(_)) => None,
    }
}
