//! The files that `template` and `copy` write.

use std::io::Read;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::calls::{BY_CHANCE, UNRESOLVED};
use super::{Call, WrittenFile};
use crate::error::{Error, ErrorKind, Result};
use crate::flow::keywords::as_flag;
use crate::format::{JsonOptions, python_json};
use crate::project::Loader;
use crate::store::{RenderOptions, Scope};
use crate::template::{Effects, Runtime, Variables};
use crate::value::{Kind, Map, Value};
use crate::vault;

/// What stands for content that only a run knows.
pub(super) const UNKNOWN: &str = "<unknown>";

/// A larger file is described, and not shown.
const MOST_SHOWN: u64 = 1 << 20;

const DELIMITERS: [&str; 6] = [
    "variable_start_string",
    "variable_end_string",
    "block_start_string",
    "block_end_string",
    "comment_start_string",
    "comment_end_string",
];

/// Adds the files that `module` writes, given the call's arguments.
pub(super) fn add_written(call: &mut Call, module: &str, scope: &Scope) -> Result<()> {
    if !matches!(module, "template" | "copy") {
        return Ok(());
    }
    let args = call.arguments.as_map().cloned().unwrap_or_default();
    let Some(dest) = args.get("dest") else {
        // Arguments that come whole from an unknown map may hold it.
        return if call.unknown.is_empty() { Err(missing(module, "dest")) } else { Ok(()) };
    };
    let mut writer = Writer { call, scope, args: &args, dest };
    match (args.get("src").filter(|src| !src.is_null()), args.get("content")) {
        (Some(src), _) if is_unresolved(src) => writer.add_unknown(dest.clone()),
        (Some(src), _) if module == "template" => writer.template(src)?,
        (Some(src), _) => writer.copy(src)?,
        (None, Some(content)) if module == "copy" => writer.content(content)?,
        (None, _) => return Err(missing(module, "src")),
    }
    Ok(())
}

fn missing(module: &str, option: &str) -> Error {
    Error::invalid(format!("{module} needs the option '{option}'"))
}

pub(super) fn is_unresolved(value: &Value) -> bool {
    value.get(UNRESOLVED).is_some() || value.children().any(is_unresolved)
}

struct Writer<'a, 'r> {
    call: &'a mut Call,
    scope: &'a Scope<'r>,
    args: &'a Map,
    dest: &'a Value,
}

impl Writer<'_, '_> {
    fn template(&mut self, src: &Value) -> Result<()> {
        let file = self.locate("templates", src)?;
        let path = self.path_of(src);
        let mut vars = Map::from_iter([("template_path", src)]);
        let destpath = if is_unresolved(self.dest) { &UNKNOWN.into() } else { self.dest };
        vars.insert("template_destpath", destpath);
        let options = RenderOptions { syntax: self.syntax()?, vars };
        let render = || self.scope.render_file(&file, &options);
        match self.scope.session().watch(render) {
            (Ok(_), effects) if effects.contains(Effects::RANDOM) => {
                self.call.waits_for(BY_CHANCE);
                self.add_unknown(path);
            }
            (Ok(content), _) => self.add(path, content),
            (Err(error), _) if error.kind() == ErrorKind::Unknown => {
                self.call.waits_for(error.message());
                let sketch = || Runtime::new(self.scope).sketch_file(&file, &options);
                match self.scope.session().watch(sketch) {
                    (Ok(content), effects) if !effects.contains(Effects::RANDOM) => {
                        self.call.files.push(WrittenFile { path, content, is_known: false });
                    }
                    _ => self.add_unknown(path),
                }
            }
            (Err(error), _) => return Err(error),
        }
        Ok(())
    }

    fn syntax(&self) -> Result<Map> {
        let mut syntax = Map::new();
        syntax.insert("trim_blocks", self.flag("trim_blocks", true)?);
        syntax.insert("lstrip_blocks", self.flag("lstrip_blocks", false)?);
        if let Some(newline) = self.args.get("newline_sequence") {
            // Without quotes, YAML leaves the backslashes as they are.
            let newline = newline.text().replace("\\n", "\n").replace("\\r", "\r");
            syntax.insert("newline_sequence", newline);
        }
        for name in DELIMITERS {
            if let Some(delimiter) = self.args.get(name) {
                syntax.insert(name, delimiter);
            }
        }
        Ok(syntax)
    }

    fn content(&mut self, content: &Value) -> Result<()> {
        if is_unresolved(content) {
            self.add_unknown(self.dest.clone());
            return Ok(());
        }
        let text = match content.kind() {
            Kind::Bytes(bytes) => shown(bytes),
            Kind::List(_) | Kind::Map(_) => {
                let options = JsonOptions { as_ansible: true, ..JsonOptions::default() };
                python_json(content, &options)?.into()
            }
            _ => content.text().into_owned().into(),
        };
        self.add(self.dest.clone(), text.secret_if(content.holds_secret()));
        // The file shows it.
        let mut others = self.args.clone();
        others.remove("content");
        self.call.arguments = others.into();
        Ok(())
    }

    fn copy(&mut self, src: &Value) -> Result<()> {
        if self.flag("remote_src", false)? {
            self.call.waits_for("its source is a file on the host");
            self.add_unknown(self.path_of(src));
            return Ok(());
        }
        let loader = self.scope.snapshot().loader();
        let decrypts = self.flag("decrypt", true)?;
        let source = self.locate("files", src)?;
        if !loader.is_dir(&source) {
            self.add(self.path_of(src), read(loader, &source, decrypts)?);
            return Ok(());
        }
        // Without a slash at the end, the folder itself is copied too.
        let base = if src.text().ends_with('/') { None } else { source.parent() };
        let follows_links = self.flag("local_follow", true)?;
        for entry in loader.walk(&source, usize::MAX, |entry| follows_links || !entry.is_link)? {
            if entry.is_file()
                && let Ok(name) = entry.path.strip_prefix(base.unwrap_or(&source))
            {
                let name = Value::from(name).secret_if(src.holds_secret());
                self.add(inside(self.dest, &name), read(loader, &entry.path, decrypts)?);
            }
        }
        Ok(())
    }

    fn locate(&self, subfolder: &str, src: &Value) -> Result<PathBuf> {
        // An empty name would find the folder itself.
        if !src.text().is_empty()
            && let Some(path) = self.scope.find_file(subfolder, &src.text())
        {
            return Ok(path);
        }
        let message = format!(
            "could not find '{}' in the {subfolder} folder of the role or the playbook, or beside them",
            src.shown()
        );
        Err(Error::new(ErrorKind::Io, message))
    }

    /// Where the one file `src` goes.
    fn path_of(&self, src: &Value) -> Value {
        if !self.dest.text().ends_with('/') {
            return self.dest.clone();
        }
        let text = src.text();
        let name = text.rsplit('/').next().unwrap_or_default();
        inside(self.dest, &Value::from(name).secret_if(src.holds_secret()))
    }

    fn flag(&self, name: &str, default: bool) -> Result<bool> {
        match self.args.get(name) {
            Some(value) if is_unresolved(value) => {
                Err(Error::new(ErrorKind::Unknown, format!("only a run knows '{name}'")))
            }
            Some(value) if !value.is_null() => as_flag(value, name),
            _ => Ok(default),
        }
    }

    fn add(&mut self, path: Value, content: Value) {
        self.call.files.push(WrittenFile { path, content, is_known: true });
    }

    fn add_unknown(&mut self, path: Value) {
        self.call.files.push(WrittenFile { path, content: UNKNOWN.into(), is_known: false });
    }
}

/// The path of `name` in `folder`, which stays unresolved if the folder is.
pub(super) fn inside(folder: &Value, name: &Value) -> Value {
    if folder.get(UNRESOLVED).is_some() {
        return folder.map_children(|written| inside(written, name));
    }
    let path = format!("{}/{}", folder.text().trim_end_matches('/'), name.text());
    Value::from(path).secret_if(folder.holds_secret() || name.holds_secret())
}

/// A file's content as a plan has it.
pub(in crate::inspect) fn read(loader: &Loader, path: &Path, decrypts: bool) -> Result<Value> {
    let start = loader.read_start(path, MOST_SHOWN + 1)?;
    if decrypts && vault::is_encrypted(&start) {
        return Ok(shown(&loader.read(path)?.data).secret_if(true));
    }
    if start.len() as u64 <= MOST_SHOWN {
        return Ok(shown(&start));
    }
    let mut file = loader.stream(path)?;
    let (mut digest, mut size) = (Sha256::new(), 0);
    let mut buffer = vec![0; 1 << 16];
    loop {
        let count = file.read(&mut buffer).map_err(|cause| Error::io(path, cause))?;
        if count == 0 {
            return Ok(described(size, digest));
        }
        digest.update(&buffer[..count]);
        size += count;
    }
}

fn shown(bytes: &[u8]) -> Value {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => text.into(),
        _ => described(bytes.len(), Sha256::new_with_prefix(bytes)),
    }
}

fn described(size: usize, digest: Sha256) -> Value {
    let sum = hex::encode(digest.finalize());
    Map::from_iter([("size", Value::from(size)), ("sha256", sum.into())]).into()
}
