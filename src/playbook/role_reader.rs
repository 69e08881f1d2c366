//! Reading a role's variables, metadata and dependencies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::find;
use super::keywords::{Keyword, Keywords};
use super::role::{EntryPoint, Role};
use super::syntax::{as_list, as_map, cycle, static_name, variables, wrong_type};
use super::task::Task;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;
use crate::project::Loader;
use crate::value::{Map, Value, python};

const MAIN_ENDINGS: &[&str] = &[".yml", ".yaml", ".json", ""];
/// A name under `tasks_from` and its relatives is first tried as it is.
const NAMED_ENDINGS: &[&str] = &["", ".yml", ".yaml", ".json"];

/// A role's name and what was written beside it.
#[derive(Default)]
pub(super) struct RoleRequest {
    name: Value,
    vars: Arc<Map>,
    parameters: Map,
    keywords: Keywords,
    entry: EntryPoint,
    allows_duplicates: Option<bool>,
    is_public: Option<bool>,
    /// Whether `include_role` asks for it.
    is_dynamic: bool,
    skips_validation: bool,
}

impl RoleRequest {
    /// An item of `roles` or `dependencies`.
    pub fn parse(item: &Value) -> Result<Self> {
        let Some(fields) = item.as_map() else {
            return Ok(Self { name: item.clone(), ..Self::default() });
        };
        let name = match (fields.get("role").or(fields.get("name")), fields.get("src")) {
            (Some(name), _) => name.clone(),
            (None, Some(source)) => installed_name(source),
            (None, None) => {
                return Err(Error::syntax("a role needs a 'role' or a 'name'").at(item.origin()));
            }
        };
        let mut request = Self { name, ..Self::default() };
        for (key, value) in fields.iter() {
            match (key.as_str(), Keyword::from_key(key)) {
                (Some("role" | "name"), _) => {}
                (Some("vars"), _) => request.vars = variables(value)?,
                (_, None | Some(Keyword::Notify)) => {
                    request.parameters.insert(key, value);
                }
                (_, Some(keyword)) => request.keywords.add(keyword, value)?,
            }
        }
        Ok(request)
    }

    /// What an `include_role` or `import_role` asks for, given its rendered arguments.
    pub fn of_task(task: &Task, name: Value, args: &Map) -> Result<Self> {
        let file = |option| args.get(option).filter(|name| !name.is_null()).cloned();
        Ok(Self {
            name,
            vars: variables(task.written.get("vars").unwrap_or(&Value::NULL))?,
            entry: EntryPoint {
                tasks: file("tasks_from"),
                handlers: file("handlers_from"),
                defaults: file("defaults_from"),
                vars: file("vars_from"),
                from_task: true,
            },
            allows_duplicates: Some(flag_option(args, "allow_duplicates")?.unwrap_or(true)),
            is_public: flag_option(args, "public")?,
            is_dynamic: !task.is_import(),
            skips_validation: flag_option(args, "rolespec_validate")? == Some(false),
            ..Self::default()
        })
    }
}

fn flag_option(args: &Map, name: &str) -> Result<Option<bool>> {
    let Some(value) = args.get(name) else { return Ok(None) };
    match python::boolean(value) {
        Some(flag) => Ok(Some(flag)),
        None => Err(wrong_type(value, &format!("'{name}'"), "true or false")),
    }
}

/// The name under which `ansible-galaxy` installs a dependency that gives only its source.
fn installed_name(source: &Value) -> Value {
    let Some(address) = source.as_str().filter(|text| text.contains("://") || text.contains('@'))
    else {
        return source.clone();
    };
    let last_part = address.trim_end_matches('/').rsplit('/').next().unwrap_or(address);
    let without_version = last_part.split(',').next().unwrap_or(last_part);
    let name = without_version.trim_end_matches(".git").trim_end_matches(".tar.gz");
    Value::from(name).at(source.origin()).secret_if(source.is_secret())
}

pub(super) struct RoleReader<'a> {
    pub loader: &'a Loader,
    pub playbook_dir: &'a Path,
    /// The variables that a templated name can read.
    pub static_vars: &'a dyn Fn() -> Map,
}

impl RoleReader<'_> {
    /// Finds a role among `collections`, along the usual folders, or in the folder `beside`.
    pub fn read(
        &self,
        request: RoleRequest,
        collections: &[String],
        beside: Option<&Path>,
    ) -> Result<Arc<Role>> {
        self.read_for(&[], request, collections, beside)
    }

    /// `dependents` are the folders of the roles that need this one.
    fn read_for(
        &self,
        dependents: &[PathBuf],
        request: RoleRequest,
        collections: &[String],
        beside: Option<&Path>,
    ) -> Result<Arc<Role>> {
        let loader = self.loader;
        let origin = request.name.origin();
        let placed = |error: Error| error.at(origin);
        let name = static_name(&request.name, "a role's name", loader, self.static_vars)?;
        let found =
            find::role(&name, collections, self.playbook_dir, beside, loader).map_err(placed)?;
        if name.is_secret() {
            loader.source(&found.path).hide_name();
        }
        if dependents.contains(&found.path) {
            return Err(cycle("roles", dependents, &found.path).at(origin));
        }
        loader.limits().check(Limit::Nesting, dependents.len()).map_err(placed)?;
        if found.collection.is_none() {
            loader.note_plugins_beside(&found.path);
        }

        let meta = self.meta_file(&found.path, "main")?;
        let field = |name| meta.get(name).unwrap_or(&Value::NULL);
        let mut own_collections: Vec<_> = found.collection.iter().map(Value::from).collect();
        own_collections.extend_from_slice(as_list(field("collections"), "'collections'")?);
        let mut searched: Vec<_> = own_collections.iter().map(|name| name.text().into()).collect();
        searched.extend_from_slice(collections);
        let chain = [dependents, std::slice::from_ref(&found.path)].concat();
        let mut dependencies = Vec::new();
        for item in as_list(field("dependencies"), "'dependencies'")? {
            let dependency = RoleRequest::parse(item)?;
            dependencies.push(self.read_for(&chain, dependency, &searched, found.path.parent())?);
        }

        // The setting decides for `include_role` only if it is written out.
        let private = &loader.config().private_role_vars;
        let is_public =
            if private.origin.is_known() { !private.value } else { !request.is_dynamic };
        let entry = request.entry;
        let argument_spec = self.argument_spec(&found.path, &meta, &entry)?;
        Ok(Arc::new(Role {
            defaults: self
                .variables(&found.path, "defaults", entry.defaults.as_ref())
                .map_err(placed)?,
            vars: self.variables(&found.path, "vars", entry.vars.as_ref()).map_err(placed)?,
            name: found.name.into(),
            has_secret_name: name.is_secret(),
            written: request.name,
            collection: found.collection.map(Into::into),
            path: found.path,
            dependencies,
            argument_spec: if request.skips_validation { None } else { argument_spec },
            entry_vars: request.vars,
            parameters: Arc::new(request.parameters),
            is_public: request.is_public.unwrap_or(is_public),
            allows_duplicates: request
                .allows_duplicates
                .unwrap_or(python::boolean(field("allow_duplicates")) == Some(true)),
            keywords: request.keywords,
            collections: own_collections,
            entry,
        }))
    }

    fn meta_file(&self, role: &Path, name: &str) -> Result<Map> {
        let Some(file) = first_file(&role.join("meta"), name, MAIN_ENDINGS, self.loader) else {
            return Ok(Map::new());
        };
        let meta = self.loader.load(&file)?;
        if meta.is_null() { Ok(Map::new()) } else { as_map(&meta, "a role's meta file").cloned() }
    }

    /// The entry point's specification, from a file of its own or else from `meta`.
    fn argument_spec(&self, role: &Path, meta: &Map, entry: &EntryPoint) -> Result<Option<Value>> {
        let own_file = self.meta_file(role, "argument_specs")?;
        let Some(specs) = own_file.get("argument_specs").or(meta.get("argument_specs")) else {
            return Ok(None);
        };
        let spec = match &entry.tasks {
            Some(name) => specs.get(&name.text()),
            None => specs.get("main"),
        };
        Ok(spec.filter(|spec| python::truthy(spec)).cloned())
    }

    /// A role's `defaults` or `vars`, which may be a folder of files.
    fn variables(&self, role: &Path, part: &str, from: Option<&Value>) -> Result<Vec<Arc<Map>>> {
        let folder = role.join(part);
        let files = match from {
            None => self.loader.vars_files_among(&folder, "main", MAIN_ENDINGS)?,
            Some(name) => {
                check_is_inside(role, part, name, self.loader)?;
                let files = self.loader.vars_files_among(&folder, &name.text(), NAMED_ENDINGS)?;
                if files.is_empty() {
                    return Err(no_such_file(role, part, name));
                }
                files
            }
        };
        files.iter().map(|file| self.loader.load_vars(file)).collect()
    }
}

/// The file of a role's `tasks` or `handlers`. Only `main` may be missing.
pub(super) fn task_file(
    role: &Path,
    part: &str,
    from: Option<&Value>,
    loader: &Loader,
) -> Result<Option<PathBuf>> {
    let folder = role.join(part);
    let Some(name) = from else { return Ok(first_file(&folder, "main", MAIN_ENDINGS, loader)) };
    check_is_inside(role, part, name, loader)?;
    match first_file(&folder, &name.text(), NAMED_ENDINGS, loader) {
        Some(file) => Ok(Some(file)),
        None => Err(no_such_file(role, part, name)),
    }
}

fn check_is_inside(role: &Path, part: &str, name: &Value, loader: &Loader) -> Result<()> {
    if loader.absolute(role.join(part).join(&*name.text())).starts_with(role) {
        return Ok(());
    }
    let name = name.shown();
    Err(Error::invalid(format!(
        "{part}_from must name a file inside the role, and '{name}' is outside"
    )))
}

fn no_such_file(role: &Path, part: &str, name: &Value) -> Error {
    let role = role.file_name().unwrap_or_default().display();
    Error::new(ErrorKind::Io, format!("the role '{role}' has no file {part}/{}", name.shown()))
}

fn first_file(folder: &Path, name: &str, endings: &[&str], loader: &Loader) -> Option<PathBuf> {
    let mut files =
        endings.iter().map(|ending| loader.absolute(folder.join(format!("{name}{ending}"))));
    files.find(|file| loader.is_file(file))
}
