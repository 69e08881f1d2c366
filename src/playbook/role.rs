//! Roles: their folders, variables and dependencies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arcstr::ArcStr;

use super::keywords::{Keyword, Keywords};
use super::{as_list, as_map, cycle, find, static_text, variables, wrong_type};
use crate::error::{Error, Result};
use crate::layer::{Layer, Rank};
use crate::limits::Limit;
use crate::project::Loader;
use crate::value::{Map, Value, python};

const MAIN_ENDINGS: &[&str] = &[".yml", ".yaml", ".json", ""];

/// One use of a role, with what was written beside its name.
#[derive(Debug)]
pub struct Role {
    /// Its name, without its collection.
    pub name: ArcStr,
    /// Its name as written, which knows its line.
    pub written: Value,
    /// `namespace.collection`, if it comes from one.
    pub collection: Option<ArcStr>,
    /// Its folder.
    pub path: PathBuf,
    /// Its `defaults`, one map for each file.
    pub defaults: Vec<Arc<Map>>,
    /// Its `vars`, one map for each file.
    pub vars: Vec<Arc<Map>>,
    /// The roles that its `meta` depends on.
    pub dependencies: Vec<Arc<Role>>,
    /// The entry point's map under `argument_specs`, with its `options`.
    pub argument_spec: Option<Value>,
    /// The `vars` written where it is used.
    pub entry_vars: Arc<Map>,
    /// The parameters written beside its name.
    pub parameters: Arc<Map>,
    /// Whether the rest of the play sees its defaults and vars.
    pub is_public: bool,
    pub(crate) keywords: Keywords,
    /// Where its tasks look for modules and roles with short names.
    pub(crate) collections: Vec<Value>,
    pub(crate) allows_duplicates: bool,
    pub(crate) entry: Entry,
}

/// Which of a role's files to start from, where that isn't `main`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    pub tasks: Option<String>,
    pub handlers: Option<String>,
    pub defaults: Option<String>,
    pub vars: Option<String>,
    /// Whether a task brought it in, rather than a list of roles.
    pub from_task: bool,
}

/// A role's name and what was written beside it.
#[derive(Default)]
pub(super) struct Request {
    pub name: Value,
    pub vars: Arc<Map>,
    pub parameters: Map,
    pub keywords: Keywords,
    pub entry: Entry,
    pub allows_duplicates: Option<bool>,
    pub is_public: Option<bool>,
    pub skips_validation: bool,
}

impl Request {
    /// An item of `roles` or `dependencies`.
    pub fn parse(item: &Value) -> Result<Self> {
        let Some(fields) = item.as_map() else {
            return Ok(Self { name: item.clone(), ..Self::default() });
        };
        let name = fields
            .get("role")
            .or(fields.get("name"))
            .cloned()
            .or_else(|| fields.get("src").map(installed_name));
        let name = name
            .ok_or_else(|| Error::syntax("a role needs a 'role' or a 'name'").at(item.origin()))?;
        let mut request = Self { name, ..Self::default() };
        for (key, value) in fields.iter() {
            match (
                key.as_str(),
                Keyword::from_key(key).filter(|keyword| *keyword != Keyword::Notify),
            ) {
                (Some("role" | "name"), _) => {}
                (Some("vars"), _) => request.vars = variables(value)?,
                (_, Some(keyword)) => request.keywords.add(keyword, value)?,
                _ => drop(request.parameters.insert(key, value)),
            }
        }
        Ok(request)
    }
}

/// The name under which `ansible-galaxy` installs a dependency that gives only its source.
fn installed_name(source: &Value) -> Value {
    let Some(address) = source.as_str().filter(|text| text.contains("://") || text.contains('@'))
    else {
        return source.clone();
    };
    let last = address.trim_end_matches('/').rsplit('/').next().unwrap_or(address);
    let last = last.split(',').next().unwrap_or(last);
    Value::from(last.trim_end_matches(".git").trim_end_matches(".tar.gz")).at(source.origin())
}

pub(super) struct RoleReader<'a> {
    pub loader: &'a Loader,
    pub playbook_dir: &'a Path,
    /// The variables that a templated name can read.
    pub known: &'a dyn Fn() -> Map,
}

impl RoleReader<'_> {
    pub fn read(
        &self,
        request: Request,
        collections: &[String],
        beside: Option<&Path>,
    ) -> Result<Arc<Role>> {
        self.read_within(request, collections, beside, &mut Vec::new())
    }

    fn read_within(
        &self,
        request: Request,
        collections: &[String],
        beside: Option<&Path>,
        dependents: &mut Vec<PathBuf>,
    ) -> Result<Arc<Role>> {
        let origin = request.name.origin();
        let name = static_text(&request.name, "a role's name", self.loader, self.known)?;
        let found = find::role(&name, collections, self.playbook_dir, beside, self.loader)
            .map_err(|e| e.at(origin))?;
        if dependents.contains(&found.path) {
            return Err(cycle("roles", dependents.iter().chain([&found.path]), origin));
        }
        self.loader
            .limits()
            .check(Limit::Nesting, dependents.len())
            .map_err(|error| error.at(origin))?;

        if found.collection.is_none() {
            self.loader.note_plugins_beside(&found.path);
        }
        let meta = self.meta(&found.path, "main")?;
        let field = |name| meta.get(name).unwrap_or(&Value::NULL);
        let own = found.collection.iter().map(Value::from);
        let own_collections: Vec<Value> =
            own.chain(as_list(field("collections"), "'collections'")?.to_vec()).collect();
        let searched: Vec<_> =
            own_collections.iter().map(Value::to_string).chain(collections.to_vec()).collect();
        dependents.push(found.path.clone());
        let dependencies = as_list(field("dependencies"), "'dependencies'")?
            .iter()
            .map(|item| {
                self.read_within(Request::parse(item)?, &searched, found.path.parent(), dependents)
            })
            .collect::<Result<_>>()?;
        dependents.pop();

        let specs = self.meta(&found.path, "argument_specs")?;
        let specs = specs.get("argument_specs").unwrap_or(field("argument_specs"));
        let argument_spec = specs.get(request.entry.tasks.as_deref().unwrap_or("main"));
        let load = |folder, from: &Option<String>| -> Result<Vec<_>> {
            let files = entry_files(&found.path, folder, from.as_deref(), self.loader)
                .map_err(|e| e.at(origin))?;
            files.iter().map(|file| self.loader.load_vars(file)).collect()
        };
        Ok(Arc::new(Role {
            defaults: load("defaults", &request.entry.defaults)?,
            vars: load("vars", &request.entry.vars)?,
            name: found.name.into(),
            written: request.name,
            collection: found.collection.map(Into::into),
            path: found.path,
            dependencies,
            argument_spec: argument_spec
                .filter(|spec| python::truthy(spec) && !request.skips_validation)
                .cloned(),
            entry_vars: request.vars,
            parameters: Arc::new(request.parameters),
            is_public: request
                .is_public
                .unwrap_or_else(|| !self.loader.config().flag("DEFAULT_PRIVATE_ROLE_VARS")),
            keywords: request.keywords,
            collections: own_collections,
            allows_duplicates: request
                .allows_duplicates
                .or(python::boolean(field("allow_duplicates")))
                == Some(true),
            entry: request.entry,
        }))
    }

    fn meta(&self, role: &Path, name: &str) -> Result<Map> {
        let Some(file) = first_file(&role.join("meta"), name, MAIN_ENDINGS) else {
            return Ok(Map::new());
        };
        match self.loader.load(&file)? {
            meta if meta.is_null() => Ok(Map::new()),
            meta => as_map(&meta, "a role's meta file").cloned(),
        }
    }
}

/// The files that make up one part of a role. Only variables may be a folder of files.
pub(super) fn entry_files(
    role: &Path,
    part: &str,
    from: Option<&str>,
    loader: &Loader,
) -> Result<Vec<PathBuf>> {
    let (folder, name) = (role.join(part), from.unwrap_or("main"));
    if from.is_some() && !loader.absolute(folder.join(name)).starts_with(role) {
        return Err(Error::invalid(format!(
            "{part}_from must name a file inside the role, and '{name}' is outside"
        )));
    }
    let endings = if from.is_some() { &["", ".yml", ".yaml", ".json"] } else { MAIN_ENDINGS };
    let files = match part {
        "defaults" | "vars" => loader.vars_files_among(&folder, name, endings)?,
        _ => first_file(&folder, name, endings)
            .map(|file| loader.absolute(file))
            .into_iter()
            .collect(),
    };
    if files.is_empty() && from.is_some() {
        let role = role.file_name().unwrap_or_default().display();
        return Err(Error::new(
            crate::ErrorKind::Io,
            format!("the role '{role}' has no file {part}/{name}"),
        ));
    }
    Ok(files)
}

fn first_file(folder: &Path, name: &str, endings: &[&str]) -> Option<PathBuf> {
    endings.iter().map(|ending| folder.join(format!("{name}{ending}"))).find(|file| file.is_file())
}

pub(super) fn flag_option(value: &Value, name: &str) -> Result<bool> {
    python::boolean(value).ok_or_else(|| wrong_type(value, &format!("'{name}'"), "true or false"))
}

impl Role {
    /// Its name with its collection's.
    pub fn full_name(&self) -> ArcStr {
        self.collection
            .as_ref()
            .map_or_else(|| self.name.clone(), |from| arcstr::format!("{from}.{}", self.name))
    }

    /// Its dependencies at any depth, each after its own.
    pub fn all_dependencies(&self) -> Vec<&Arc<Role>> {
        self.dependencies
            .iter()
            .flat_map(|role| role.all_dependencies().into_iter().chain([role]))
            .collect()
    }

    /// Whether running one makes running the other a repeat.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        let same_keyword = |keyword| self.keywords.only(keyword) == other.keywords.only(keyword);
        (&self.path, &self.name, &self.entry) == (&other.path, &other.name, &other.entry)
            && (&self.parameters, &self.entry_vars) == (&other.parameters, &other.entry_vars)
            && same_keyword(Keyword::When)
            && same_keyword(Keyword::Tags)
    }

    pub(super) fn layers<'r>(
        &self,
        rank: Rank,
        maps: impl IntoIterator<Item = &'r Arc<Map>>,
    ) -> impl Iterator<Item = Layer> {
        maps.into_iter()
            .filter(|vars| !vars.is_empty())
            .map(move |vars| Layer::new(rank, &self.name, vars.clone()))
    }

    /// Appends the defaults and vars that it shares with the whole play.
    pub(crate) fn export(&self, out: &mut Vec<Layer>) {
        if !self.is_public {
            return;
        }
        for role in self.all_dependencies().into_iter().map(Arc::as_ref).chain([self]) {
            out.extend(role.layers(Rank::RoleDefaults, &role.defaults));
            out.extend(role.layers(Rank::RoleVars, &role.vars));
        }
    }
}
