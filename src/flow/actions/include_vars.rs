//! `include_vars`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Input, Output, fields, names};
use crate::error::{Error, ErrorKind, Result};
use crate::flow::keywords::mismatch;
use crate::flow::{HostLayer, Write};
use crate::merge;
use crate::playbook::Call;
use crate::python::regex::Regex;
use crate::value::{Map, Value};

/// Those after [`FILE_OPTION_COUNT`] are for a folder.
pub(super) const OPTIONS: &[&str] = &[
    "file",
    Call::FREE_FORM,
    "name",
    "hash_behaviour",
    "dir",
    "depth",
    "files_matching",
    "ignore_files",
    "extensions",
    "ignore_unknown_extensions",
];
const FILE_OPTION_COUNT: usize = 4;

/// The variables stay as written, to be rendered when they are read.
pub(crate) fn include_vars(input: Input) -> Result<Output> {
    let file = input.option("file").or(input.option(Call::FREE_FORM));
    let folder_option = OPTIONS[FILE_OPTION_COUNT..].iter().find(|name| input.args.contains(name));
    let (source, files) = match (file, folder_option) {
        (Some(_), Some(option)) => {
            let message = format!("include_vars can't take both a file and '{option}'");
            return Err(Error::invalid(message));
        }
        (Some(file), None) => (file, find_file(input, file)),
        (None, _) => {
            let folder = input.required("dir")?;
            (folder, folder_files(input, folder))
        }
    };
    // As in Ansible, `failed_when` can overrule a file that is missing or broken.
    let files = match files {
        Ok(files) => files,
        Err(error) => return Ok(failure(input, &error)),
    };
    if source.holds_secret() {
        for file in &files {
            input.scope.snapshot().loader().source(file).hide_name();
        }
    }
    let vars = match read(input, &files) {
        Ok(vars) => vars,
        Err(error) => return Ok(failure(input, &error)),
    };
    let paths =
        files.iter().map(|file| Value::from(file.as_path()).secret_if(source.holds_secret()));
    Ok(Output {
        fields: fields([
            ("ansible_included_var_files", paths.collect()),
            ("ansible_facts", vars.clone().into()),
        ]),
        writes: vec![Write::variables(HostLayer::Included, vars)],
    })
}

fn failure(input: Input, error: &Error) -> Output {
    let may_quote_secret = input.args.values().any(Value::holds_secret);
    let message = Value::from(error.to_string()).secret_if(may_quote_secret);
    Output::from(fields([
        ("failed", true.into()),
        ("message", message.clone()),
        ("msg", message),
        ("ansible_included_var_files", Vec::new().into()),
        ("ansible_facts", Map::new().into()),
    ]))
}

fn read(input: Input, files: &[PathBuf]) -> Result<Map> {
    let loader = input.scope.snapshot().loader();
    let mut vars = Map::new();
    for file in files {
        loader.look_again(file);
        vars.extend(loader.load_vars(file)?.cloned());
    }
    if let Some(name) = input.option("name") {
        // One file may be read under several names.
        vars = Map::from_iter([(name, Value::from(vars).with_own_templates())]);
    }
    let Some(behaviour) = input.option("hash_behaviour") else { return Ok(vars) };
    match behaviour.as_str() {
        Some("replace") => {}
        Some("merge") => {
            for (name, value) in vars.iter_mut() {
                if let Some(known) = input.scope.definitions(&name.text()).first() {
                    *value = merge::deep(&known.value, value);
                }
            }
        }
        _ => return Err(mismatch(behaviour, "hash_behaviour", "merge or replace")),
    }
    Ok(vars)
}

fn find_file(input: Input, name: &Value) -> Result<Vec<PathBuf>> {
    match input.scope.find_file("vars", name.text().trim()) {
        Some(file) => Ok(vec![file]),
        None => {
            let message = format!("the vars file '{}' was not found", name.shown());
            Err(Error::new(ErrorKind::Io, message))
        }
    }
}

/// The files of a folder in name order, then those of its subfolders in path order.
fn folder_files(input: Input, name: &Value) -> Result<Vec<PathBuf>> {
    let loader = input.scope.snapshot().loader();
    let folder = loader.absolute(folder_path(input, &name.text()));
    loader.permit_read(&folder)?;
    if !loader.is_dir(&folder) {
        return Err(Error::io(&folder, "there is no such folder"));
    }
    let filter = NameFilter::new(input)?;
    let extensions = names(input.option("extensions").unwrap_or(&"yaml,yml,json".into()));
    let extensions: Vec<_> = extensions.iter().map(Value::text).collect();
    let depth = match input.number("depth")? {
        Some(depth) if depth >= 1.0 => depth as usize,
        _ => usize::MAX,
    };
    let already_loaded = input.task.frame.role().map(|role| role.path.join("vars/main.yml"));

    let mut files = Vec::new();
    for entry in loader.walk(&folder, depth, |_| true)? {
        let file = entry.path;
        if !loader.is_file(&file)
            || !filter.accepts(&file)?
            || already_loaded.as_ref() == Some(&file)
        {
            continue;
        }
        let extension = file.extension().unwrap_or_default();
        if extensions.iter().any(|known| extension == known.as_ref()) {
            files.push(file);
        } else if input.flag("ignore_unknown_extensions")? != Some(true) {
            let known = extensions.join(", ");
            return Err(Error::io(&file, format!("its extension is not one of {known}")));
        }
    }
    // Folders are compared as text, as Ansible compares them.
    files.sort_by_cached_key(|file| {
        (file.parent().map(|parent| parent.as_os_str().to_owned()), file.clone())
    });
    Ok(files)
}

/// A folder is under the role's `vars`, or outside a role beside the task's file.
fn folder_path(input: Input, name: &str) -> PathBuf {
    let frame = &input.task.frame;
    match frame.role() {
        _ if name.starts_with('~') => name.into(),
        Some(role) if Path::new(name).starts_with("vars") => role.path.join(name),
        Some(role) => role.path.join("vars").join(name),
        None => frame.folder().join(name),
    }
}

/// `files_matching` and `ignore_files`.
struct NameFilter {
    wanted: Option<Arc<Regex>>,
    ignored: Vec<Arc<Regex>>,
}

impl NameFilter {
    fn new(input: Input) -> Result<Self> {
        let limits = input.scope.snapshot().loader().limits();
        let compile = |pattern: &str| Regex::new(pattern, Default::default(), limits);
        let wanted = match input.option("files_matching") {
            Some(pattern) => Some(compile(&pattern.text())?),
            None => None,
        };
        let mut ignored = Vec::new();
        if let Some(given) = input.option("ignore_files") {
            let patterns = match given.as_str() {
                Some(text) => text.split_whitespace().map(Value::from).collect(),
                None => names(given),
            };
            for pattern in patterns {
                ignored.push(compile(&format!("{}$", pattern.text()))?);
            }
        }
        Ok(Self { wanted, ignored })
    }

    fn accepts(&self, file: &Path) -> Result<bool> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        for pattern in &self.ignored {
            if pattern.search(&name)?.is_some() {
                return Ok(false);
            }
        }
        match &self.wanted {
            Some(pattern) => Ok(pattern.search(&name)?.is_some()),
            None => Ok(true),
        }
    }
}
