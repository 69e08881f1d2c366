//! Checks values against roles' `argument_specs`, and against the JSON Schemas that `kkvars.yml` names.

use std::sync::Arc;

use boon::{ErrorKind as Broken, InstanceToken, SchemaIndex, ValidationError};
use foldhash::HashSet;
use url::Url;

use super::later::Later;
use super::settings::{expect_keys, folder_of, hosts_of, text};
use crate::error::{Error, Result};
use crate::inspect::is_open;
use crate::inventory::HostId;
use crate::playbook::{Frame, Role, argument_errors, one_or_many};
use crate::project::Loader;
use crate::store::{Resolved, Scope, Snapshot};
use crate::value::{Map, Origin, Step, Value, VarPath};

/// One item of `schemas`.
struct Schema {
    index: SchemaIndex,
    file: String,
    origin: Origin,
    /// The variable that it describes. Without one it describes the map of all variables.
    variable: Option<VarPath>,
    hosts: Option<HashSet<HostId>>,
}

pub(super) struct Schemas<'s> {
    snapshot: &'s Snapshot,
    compiled: boon::Schemas,
    entries: Vec<Schema>,
}

/// Reads a schema and those that it refers to, as JSON or YAML. It fetches nothing.
struct Files(Arc<Loader>);

impl boon::UrlLoader for Files {
    fn load(&self, url: &str) -> Result<serde_json::Value, Box<dyn std::error::Error>> {
        let path = Url::parse(url)?.to_file_path().map_err(|()| "only local files can be read")?;
        Ok(serde_json::to_value(self.0.load(path)?.masked())?)
    }
}

impl<'s> Schemas<'s> {
    pub fn load(snapshot: &'s Snapshot) -> Result<Self> {
        let mut schemas = Self { snapshot, compiled: boon::Schemas::new(), entries: Vec::new() };
        let Some(section) = snapshot.settings().get("schemas") else { return Ok(schemas) };
        let mut compiler = boon::Compiler::new();
        compiler.use_loader(Box::new(Files(snapshot.loader().clone())));
        compiler.enable_format_assertions();
        for entry in one_or_many(section) {
            if entry.as_str().is_none() {
                expect_keys(entry, "an item of 'schemas'", &["file", "variable", "hosts"])?;
            }
            let origin = entry.origin();
            let file = text(entry.get("file").unwrap_or(entry), "file")?;
            let unusable = |cause: String| {
                Error::invalid(format!("the schema {file} can't be used: {cause}")).at(origin)
            };
            let path = snapshot.loader().absolute(folder_of(entry, snapshot).join(file));
            let url = Url::from_file_path(path)
                .map_err(|()| unusable("its path is not absolute".into()))?;
            let index = compiler
                .compile(url.as_str(), &mut schemas.compiled)
                .map_err(|cause| unusable(format!("{cause:#}")))?;
            let variable =
                entry.get("variable").map(|path| text(path, "variable")?.parse()).transpose();
            schemas.entries.push(Schema {
                index,
                file: file.to_owned(),
                origin,
                variable: variable.map_err(|error: Error| error.at(origin))?,
                hosts: hosts_of(entry, snapshot)?.map(HashSet::from_iter),
            });
        }
        Ok(schemas)
    }

    /// How one host's variables break the schemas. A variable that fails or that only a run sets breaks none.
    pub fn misfits(&self, scope: &Scope, resolved: &Resolved, later: &Later) -> Result<Vec<Error>> {
        let has_failed =
            |name: &str| resolved.failures.iter().any(|error| error.variable() == Some(name));
        let mut misfits = Vec::new();
        for schema in self.entries.iter().filter(|schema| {
            schema.hosts.as_ref().is_none_or(|hosts| hosts.contains(&scope.host()))
        }) {
            let all = Value::from(resolved.values.clone());
            let value =
                schema.variable.as_ref().map_or(Some(&all), |path| path.find(&resolved.values));
            let Some((value, json)) =
                value.and_then(|value| Some((value, serde_json::to_value(value).ok()?)))
            else {
                continue;
            };
            if let Err(broken) = self.compiled.validate(&json, schema.index) {
                schema.describe(&broken, value, &mut misfits);
            }
        }
        let is_unknown = |name: &str| {
            has_failed(name) || (later.has_variable(name) && !resolved.values.contains(name))
        };
        misfits.retain(|misfit| !misfit.variable().is_some_and(is_unknown));
        if let Some(play) = scope.play()? {
            let roles = play.body(self.snapshot.loader()).map_or(&play.roles, |body| &body.roles);
            for role in
                roles.iter().flat_map(|role| role.all_dependencies().into_iter().chain([role]))
            {
                misfits.extend(role_misfits(role, scope, later));
            }
        }
        Ok(misfits)
    }
}

fn role_misfits(role: &Arc<Role>, scope: &Scope, later: &Later) -> Vec<Error> {
    let Some(spec) = &role.argument_spec else { return Vec::new() };
    let mut frame = Frame::default();
    frame.roles.push(role.clone());
    let scope = scope.with_layers(frame.layers());
    let (mut given, mut unknown) = (Map::new(), Vec::new());
    for name in spec.get("options").and_then(Value::as_map).into_iter().flat_map(Map::names) {
        match scope.variable(name) {
            Ok(Some(value)) => drop(given.insert(name, value)),
            Ok(None) if !later.has_variable(name) => {}
            _ => unknown.push(name),
        }
    }
    let mut errors = argument_errors(spec, &given);
    errors.retain(|error| !error.variable().is_some_and(|name| unknown.contains(&name)));
    errors
        .into_iter()
        .map(|error| error.context(format!("the role {}", role.name)).at(role.written.origin()))
        .collect()
}

impl Schema {
    fn describe(&self, broken: &ValidationError, root: &Value, out: &mut Vec<Error>) {
        if matches!(
            broken.kind,
            Broken::Schema { .. } | Broken::Reference { .. } | Broken::Group | Broken::AllOf
        ) {
            return broken.causes.iter().for_each(|cause| self.describe(cause, root, out));
        }
        let join = |path: &Option<VarPath>, step| match (path, step) {
            (None, Step::Key(name)) => Some(VarPath::variable(name)),
            (path, step) => path.as_ref().map(|path| path.join(step)),
        };
        let (mut path, mut value) = (self.variable.clone(), root);
        for token in &broken.instance_location.tokens {
            let step = match token {
                InstanceToken::Prop(name) => Step::Key(name.as_ref().into()),
                InstanceToken::Item(index) => {
                    Step::Index(i64::try_from(*index).unwrap_or(i64::MAX))
                }
            };
            let Some(child) = step.child(value).filter(|_| is_open(value)) else { break };
            (path, value) = (join(&path, step), child);
        }
        let mut report = |path: Option<VarPath>, problem: &str| {
            let subject = path.as_ref().map_or("the variables".into(), VarPath::to_string);
            let error = Error::invalid(format!("{}: {subject}{problem}", self.file))
                .at(value.origin())
                .at(self.origin);
            out.push(
                path.into_iter().fold(error, |error, path| error.in_variable(path.name().as_str())),
            );
        };
        match &broken.kind {
            Broken::Required { want } if is_open(value) => {
                want.iter().for_each(|name| {
                    report(join(&path, Step::Key((*name).into())), " is required")
                });
            }
            kind if !is_open(value) => {
                report(
                    path,
                    &format!(
                        " is a secret that breaks '{}'",
                        kind.keyword_path().map_or("its schema", |rule| rule.keyword)
                    ),
                );
            }
            kind => report(path, &format!(": {kind}")),
        }
    }
}
