//! `uri`: a body that is a file on the controller goes to the host first.

use super::flag;
use crate::error::{Error, Result};
use crate::remote::modules::support::words::base_name;
use crate::remote::request::Request;
use crate::remote::{Connection, Script, quote};
use crate::value::{Map, Value, python};

pub(super) fn run(request: Request<'_>) -> Result<Map> {
    let mut args = request.call.args.clone();
    if flag(&args, "remote_src") == Some(true) {
        return request.run_builtin("uri");
    }
    let is_multipart = args.get("body_format").and_then(Value::as_str) == Some("form-multipart");
    if let Some(src) = args.get("src")
        && !src.is_null()
    {
        args.insert("src", upload(request, src, 0)?);
    } else if is_multipart && let Some(body) = args.get("body") {
        args.insert("body", upload_parts(request, body)?);
    }
    request.with_args(&args).run_builtin("uri")
}

/// The fields of a form, in which each `filename` without a `content` is now on the host.
fn upload_parts(request: Request<'_>, body: &Value) -> Result<Value> {
    let mut number = 0;
    body.try_map_children(|field| {
        let (Some(parts), Some(name)) = (field.as_map(), field.get("filename")) else {
            return Ok(field.clone());
        };
        if parts.get("content").is_some_and(python::truthy) {
            return Ok(field.clone());
        }
        number += 1;
        let mut parts = parts.clone();
        parts.insert("filename", upload(request, name, number)?);
        Ok(Value::from(parts).secret_if(field.is_secret()))
    })
}

/// Returns the file's path on the host. Each `number` has a folder, so that the file keeps its
/// name.
fn upload(request: Request<'_>, name: &Value, number: usize) -> Result<Value> {
    let Some(path) = request.call.vars.find_file("files", &name.text()) else {
        let name = name.shown();
        return Err(Error::invalid(format!("can't find the file '{name}' on the controller")));
    };
    let data = request.loader().read(path)?.data;
    let folder = format!("\"$KKVARS_TMP/uri.{number}\"");
    let file = format!("{folder}/{}", quote(base_name(&name.text())));
    let script = format!("mkdir -p {folder} && cat >{file} && printf %s {file}");
    let output = request.shell.run(Script::new(&script).stdin(&data))?.success()?;
    Ok(Value::from(String::from_utf8_lossy(&output.stdout)).secret_if(name.holds_secret()))
}
