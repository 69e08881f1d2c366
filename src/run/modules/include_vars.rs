//! `include_vars`.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Job, fields, names};
use crate::error::{Error, ErrorKind, Result};
use crate::layer::{Layer, Rank};
use crate::merge;
use crate::playbook::{Call, path_value};
use crate::python::regex::Regex;
use crate::run::commit::{Effect, Variables};
use crate::run::keywords::mismatch;
use crate::value::{Map, Value};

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

pub(super) fn run(job: &mut Job) -> Result<Map> {
    let file = job.option("file").or(job.option(Call::FREE_FORM));
    let for_folder =
        OPTIONS.iter().skip_while(|name| **name != "dir").find(|name| job.args.contains(name));
    let found = match (file, for_folder) {
        (Some(_), Some(option)) => {
            return Err(Error::invalid(format!(
                "include_vars can't take both a file and '{option}'"
            )));
        }
        (Some(name), None) => one_file(job, name),
        (None, _) => folder_files(job, job.required("dir")?),
    };
    let read = found.and_then(|files| Ok((read(job, &files)?, files)));
    let (vars, files) = match read {
        Ok(read) => read,
        // As in Ansible, `failed_when` can overrule a file that is missing or broken.
        Err(error) => {
            let message = Value::from(error.to_string())
                .secret_if(job.args.values().any(Value::holds_secret));
            let mut result =
                fields([("failed", true.into()), ("message", message.clone()), ("msg", message)]);
            result.extend([
                ("ansible_included_var_files", Vec::new().into()),
                ("ansible_facts", Value::from(Map::new())),
            ]);
            return Ok(result);
        }
    };
    job.turn.effects.push(Effect::Variables {
        kind: Variables::Included,
        vars: vars.clone(),
        delegate: None,
    });
    // The variables stay lazy, but a registered result is plain data.
    let mut vars = vars;
    if job.step.task.register.is_some() {
        let scope = job.step.scope(
            job.resolver,
            Some(job.host),
            &[Layer::new(Rank::IncludeVars, "", vars.clone())],
        )?;
        vars.values_mut()
            .for_each(|value| *value = scope.render(value).unwrap_or_else(|_| value.clone()));
    }
    Ok(fields([
        ("ansible_included_var_files", files.iter().map(|file| path_value(file)).collect()),
        ("ansible_facts", vars.into()),
    ]))
}

fn read(job: &Job, files: &[PathBuf]) -> Result<Map> {
    let mut vars = Map::new();
    for file in files {
        vars.extend(job.step.batch.runner.loader.load_vars(file)?.cloned());
    }
    if let Some(name) = job.option("name") {
        vars = Map::from_iter([(name, vars)]);
    }
    match job.option("hash_behaviour") {
        Some(how) if how.as_str() == Some("merge") => {
            let merged = |(name, value): (&Value, &Value)| {
                let definitions = job.scope.definitions(&name.to_string());
                (
                    name.clone(),
                    definitions
                        .first()
                        .map_or_else(|| value.clone(), |known| merge::deep(&known.value, value)),
                )
            };
            Ok(vars.iter().map(merged).collect())
        }
        Some(how) if how.as_str() != Some("replace") => {
            Err(mismatch(how, "hash_behaviour", "merge or replace"))
        }
        _ => Ok(vars),
    }
}

fn one_file(job: &Job, name: &Value) -> Result<Vec<PathBuf>> {
    let file = job.scope.find_file("vars", crate::value::python::text(name).trim());
    Ok(vec![file.ok_or_else(|| {
        Error::new(ErrorKind::Io, format!("the vars file '{name}' was not found"))
    })?])
}

/// The files of a folder in name order, then those of its subfolders in path order.
fn folder_files(job: &Job, name: &Value) -> Result<Vec<PathBuf>> {
    let (loader, frame) = (&job.step.batch.runner.loader, &job.step.task.frame);
    let text = crate::value::python::text(name);
    let beside = match frame.role() {
        Some(role) if text.split('/').next() == Some("vars") => role.path.clone(),
        Some(role) => role.path.join("vars"),
        None => frame
            .files
            .last()
            .and_then(|file| file.parent())
            .map(Path::to_owned)
            .unwrap_or_default(),
    };
    let folder = loader.absolute(if text.starts_with('~') {
        PathBuf::from(&*text)
    } else {
        beside.join(&*text)
    });
    loader.permit_read(&folder)?;
    if !folder.is_dir() {
        return Err(Error::io(&folder, "there is no such folder"));
    }
    let regex = |pattern: &str| Regex::new(pattern, Default::default(), loader.limits());
    let wanted = job.text("files_matching").map(|pattern| regex(&pattern)).transpose()?;
    let ignored = job.option("ignore_files").map_or_else(Vec::new, |given| match given.as_str() {
        Some(text) => text.split_whitespace().map(Into::into).collect(),
        None => names(given),
    });
    let ignored =
        ignored.iter().map(|pattern| regex(&format!("{pattern}$"))).collect::<Result<Vec<_>>>()?;
    let extensions = job.option("extensions").map_or_else(|| names(&"yaml,yml,json".into()), names);
    let depth = job
        .number("depth")?
        .filter(|depth| *depth >= 1.0)
        .map_or(usize::MAX, |depth| depth as usize);

    let mut files = Vec::new();
    for entry in WalkDir::new(&folder).max_depth(depth).follow_links(true) {
        let file = entry.map_err(|error| Error::io(&folder, error))?.into_path();
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut is_wanted = file.is_file()
            && wanted
                .as_ref()
                .map_or(Ok(true), |wanted| wanted.search(&name).map(|found| found.is_some()))?;
        for pattern in &ignored {
            is_wanted &= pattern.search(&name)?.is_none();
        }
        // A role's main file is loaded already.
        is_wanted &= frame.role().is_none_or(|role| file != role.path.join("vars/main.yml"));
        let is_known = file
            .extension()
            .is_some_and(|ending| extensions.iter().any(|known| ending == known.as_str()));
        if is_wanted && is_known {
            files.push(file);
        } else if is_wanted && job.flag("ignore_unknown_extensions")? != Some(true) {
            return Err(Error::io(
                &file,
                format!("its extension is not one of {}", extensions.join(", ")),
            ));
        }
    }
    files.sort_by_cached_key(|file| {
        (file.parent().map(|parent| parent.as_os_str().to_owned()), file.clone())
    });
    Ok(files)
}
