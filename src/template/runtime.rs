//! What a filter, a test, a lookup or a method may ask of the engine.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use arcstr::ArcStr;

use super::plugins::Args;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::loader::Loader;
use crate::value::{Map, Value};

#[derive(Clone, Debug, Default)]
pub struct RenderOptions {
    pub syntax: Map,
    pub vars: Map,
}

pub(crate) struct Runtime<'a>(&'a Loader);

fn pending<T>() -> Result<T> {
    Err(Error::unsupported("the engine is not wired in"))
}

impl Runtime<'_> {
    pub fn loader(&self) -> &Loader {
        self.0
    }
    pub fn limits(&self) -> &Limits {
        self.0.limits()
    }
    /// Counts `steps` against the work limit.
    pub fn charge(&self, _steps: usize) -> Result<()> {
        pending()
    }
    /// Refuses to build a value of this many bytes or items, if that is past the limit.
    pub fn check_size(&self, _size: usize) -> Result<()> {
        pending()
    }
    /// Says that the result may differ between two calls with the same arguments.
    pub fn mark_impure(&self) {}
    /// Makes the whole template's result a secret, because a secret decided something.
    pub fn taint(&self) {}
    /// Applies a filter as a template would. An undefined input gives a `Failed` value.
    pub fn filter(&self, _name: &str, _value: &Value, _args: Args) -> Result<Value> {
        pending()
    }
    pub fn test(&self, _name: &str, _value: &Value, _args: Args) -> Result<bool> {
        pending()
    }
    /// Runs a lookup as `query` would.
    pub fn query(&self, _name: &str, _args: Args) -> Result<Vec<Value>> {
        pending()
    }
    /// Jinja's `value[key]`. What is missing comes back as a `Failed` value.
    pub fn item(&self, _value: &Value, _key: &Value) -> Result<Value> {
        pending()
    }
    /// Jinja's `value.name`. What is missing comes back as a `Failed` value.
    pub fn attribute(&self, _value: &Value, _name: &str) -> Result<Value> {
        pending()
    }
    /// Python's `list(value)`: items, keys, characters or bytes.
    pub fn iterate<'v>(&self, _value: &'v Value) -> Result<Cow<'v, [Value]>> {
        pending()
    }
    /// Python's `str(value)`, which raises any failure inside it.
    pub fn text<'v>(&self, _value: &'v Value) -> Result<Cow<'v, str>> {
        pending()
    }
    /// Python's `bool(value)`, which raises a failure, and taints the result for a secret.
    pub fn truthy(&self, _value: &Value) -> Result<bool> {
        pending()
    }
    /// Plain data all the way down, or the first failure.
    pub fn settle(&self, _value: &Value) -> Result<Value> {
        pending()
    }
    /// A variable's resolved value, or a `Failed` one.
    pub fn variable(&self, _name: &str) -> Value {
        Value::NULL
    }
    pub fn variable_names(&self) -> Vec<ArcStr> {
        Vec::new()
    }
    /// Renders the templates in `node` with the current variables.
    pub fn render(&self, _node: &Value) -> Result<Value> {
        pending()
    }
    /// The folders that relative files are looked for in: roles, then the playbook's.
    pub fn search_path(&self) -> Vec<PathBuf> {
        Vec::new()
    }
    /// Finds `name` along the search path, under `subfolder` (`files`, `templates`, `vars`) first.
    pub fn find_file(&self, _subfolder: &str, _name: &str) -> Option<PathBuf> {
        None
    }
    /// Renders a template file.
    pub fn render_file(&self, _path: &Path, _options: &RenderOptions) -> Result<Value> {
        pending()
    }
}
