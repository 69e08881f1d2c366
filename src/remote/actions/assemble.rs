//! `assemble`. Fragments on the host are left to Ansible's module; those on the controller are
//! joined here.

use std::path::PathBuf;

use super::flag;
use crate::error::{Error, Result};
use crate::python::regex::{Flags, Regex};
use crate::remote::request::Request;
use crate::value::{Map, Value};

/// The options that `copy` is not given.
const OWN_OPTIONS: [&str; 6] =
    ["src", "delimiter", "regexp", "ignore_hidden", "decrypt", "remote_src"];

pub(super) fn run(request: Request<'_>) -> Result<Map> {
    if flag(request.call.args, "remote_src") != Some(false) {
        return request.run_builtin("assemble");
    }
    let mut args = request.call.args.clone();
    for name in OWN_OPTIONS {
        args.remove(name);
    }
    args.insert("content", join(request, &fragments(request)?)?);
    let mut result = request.for_module("ansible.builtin.copy", &args).run()?;
    // `copy` gives a list of diffs.
    if let Some([diff]) = result.get("diff").and_then(Value::as_list) {
        result.insert("diff", diff.clone());
    }
    Ok(result)
}

fn option<'a>(request: Request<'a>, name: &str) -> Option<&'a Value> {
    request.call.args.get(name).filter(|value| !value.is_null())
}

fn join(request: Request<'_>, files: &[PathBuf]) -> Result<Value> {
    let decrypts = flag(request.call.args, "decrypt") != Some(false);
    let (delimiter, mut is_secret) = match option(request, "delimiter") {
        Some(value) => {
            (value.text().replace("\\n", "\n").replace("\\t", "\t"), value.holds_secret())
        }
        None => (String::new(), false),
    };
    let mut content = Vec::new();
    for (index, file) in files.iter().enumerate() {
        if index > 0 {
            end_line(&mut content);
            content.extend(delimiter.bytes());
            end_line(&mut content);
        }
        if decrypts {
            let fragment = request.loader().read(file)?;
            is_secret |= fragment.secret;
            content.extend(fragment.data);
        } else {
            content.extend(request.loader().read_raw(file)?);
        }
    }
    Ok(Value::bytes(content).secret_if(is_secret))
}

fn end_line(content: &mut Vec<u8>) {
    if !content.ends_with(b"\n") {
        content.push(b'\n');
    }
}

/// The files to join, in name order.
fn fragments(request: Request<'_>) -> Result<Vec<PathBuf>> {
    let loader = request.loader();
    let src =
        option(request, "src").ok_or_else(|| Error::invalid("assemble needs the option 'src'"))?;
    let src = request.shell.vars.note_text(src);
    let Some(folder) = request.call.vars.find_file("files", &src) else {
        return Err(Error::invalid(format!("can't find the folder '{src}' on the controller")));
    };
    let pattern = match option(request, "regexp") {
        Some(pattern) => Some(Regex::new(&pattern.text(), Flags::default(), loader.limits())?),
        None => None,
    };
    let skips_hidden = flag(request.call.args, "ignore_hidden") == Some(true);

    let mut files = Vec::new();
    for entry in loader.list(&folder)? {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy();
        if !loader.is_file(&entry.path) || (skips_hidden && name.starts_with('.')) {
            continue;
        }
        if let Some(pattern) = &pattern
            && pattern.search(&name)?.is_none()
        {
            continue;
        }
        files.push(entry.path);
    }
    files.sort();
    Ok(files)
}
