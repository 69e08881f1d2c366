//! `assemble`. Fragments on the host are left to Ansible's module; those on the controller are joined here.

use std::fs;
use std::path::PathBuf;

use super::remote_source;
use crate::error::{Error, Result};
use crate::python::regex::{Flags, Regex};
use crate::remote::pool::Request;
use crate::value::{Map, Value, python};

pub(super) fn run(request: Request<'_>) -> Result<Map> {
    if remote_source(request.call.args) != Some(false) {
        return request.run_builtin("assemble");
    }
    let mut args = request.call.args.clone();
    let mut take = |name| args.remove(name).filter(|value| !value.is_null());
    let [src, delimiter, pattern, ignore_hidden, decrypt, _] =
        ["src", "delimiter", "regexp", "ignore_hidden", "decrypt", "remote_src"].map(&mut take);
    let flag = |value: Option<Value>| value.as_ref().and_then(python::boolean);
    let (loader, decrypts) = (request.loader(), flag(decrypt) != Some(false));
    let delimiter =
        delimiter.map(|text| python::text(&text).replace("\\n", "\n").replace("\\t", "\t"));
    let delimiter = delimiter.filter(|text| !text.is_empty());

    let (mut content, mut is_secret) = (Vec::new(), false);
    let fragments = fragments(request, src, pattern, flag(ignore_hidden) == Some(true))?;
    for (index, file) in fragments.iter().enumerate() {
        if index > 0 {
            end_line(&mut content);
            content.extend(delimiter.iter().flat_map(|text| text.bytes()));
            end_line(&mut content);
        }
        if decrypts {
            let fragment = loader.read(file)?;
            is_secret |= fragment.secret;
            content.extend(fragment.data);
        } else {
            content.extend(loader.read_raw(file)?);
        }
    }
    args.insert("content", Value::bytes(content).secret_if(is_secret));
    request.for_module("ansible.builtin.copy", &args).run()
}

fn end_line(content: &mut Vec<u8>) {
    content.extend((!content.ends_with(b"\n")).then_some(b'\n'));
}

/// The files to join, in name order.
fn fragments(
    request: Request<'_>,
    src: Option<Value>,
    pattern: Option<Value>,
    skips_hidden: bool,
) -> Result<Vec<PathBuf>> {
    let src = src.ok_or_else(|| Error::invalid("assemble needs the option 'src'"))?;
    let folder = request.call.vars.find_file("files", &python::text(&src));
    let folder = folder.ok_or_else(|| {
        Error::invalid(format!("can't find the folder '{src}' on the controller"))
    })?;
    let pattern = pattern
        .map(|text| Regex::new(&python::text(&text), Flags::default(), request.loader().limits()));
    let (pattern, mut files) = (pattern.transpose()?, Vec::new());
    for entry in fs::read_dir(&folder).map_err(|cause| Error::io(&folder, cause))? {
        let entry = entry.map_err(|cause| Error::io(&folder, cause))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let matches = pattern
            .as_ref()
            .map_or(Ok(true), |pattern| pattern.search(&name).map(|found| found.is_some()))?;
        if matches && entry.path().is_file() && !(skips_hidden && name.starts_with('.')) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}
