//! Text that a user gives to `set`, `eval`, `render` or a merge. It is Jinja, unless the KubeKey
//! dialect is asked for or it can only be a Go template.

use std::path::Path;

use super::{HostLayers, RenderOptions, Scope};
use crate::error::{ErrorKind, Result};
use crate::layer::Dialect;
use crate::template::go;
use crate::value::{Kind, Origin, Value};

impl Scope<'_> {
    fn is_go(&self, text: &Value) -> bool {
        match text.kind() {
            Kind::Template(_) if self.asks_for_go() => true,
            Kind::Template(source) => go::is_only_go(source, self),
            _ => false,
        }
    }

    fn asks_for_go(&self) -> bool {
        self.snapshot().project.dialect == Some(Dialect::KubeKey)
    }

    /// `node` with each of its templates rendered in its own language.
    pub(super) fn render_any(&self, node: &Value) -> Result<Value> {
        if !self.asks_for_go() {
            // Nearly all text is Jinja, so only what fails as that is looked at again.
            match self.render(node) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::Syntax | ErrorKind::Unsupported) => {}
                rendered => return rendered,
            }
        }
        match node.kind() {
            Kind::List(_) | Kind::Map(_) => node.try_map_children(|child| self.render_any(child)),
            _ if self.is_go(node) => self.render_go(node),
            _ => self.render(node),
        }
    }

    /// The text that a Go template prints.
    pub(crate) fn print_go(&self, template: &Value) -> Result<Value> {
        // KubeKey adds localhost for a run, so it is listed once something is written for it.
        let mut unlisted = None;
        if let Some(localhost) = self.inventory().host("localhost")
            && self.inventory().is_implicit(localhost)
            && self
                .snapshot()
                .layers_if_any(localhost)?
                .is_none_or(|layers| *layers == HostLayers::default())
        {
            unlisted = Some(localhost.index());
        }
        go::render(template, self, unlisted).map_err(|error| self.concerning(error))
    }

    /// What a Go template prints, as KubeKey stores it: valid JSON becomes that value.
    pub(crate) fn render_go(&self, template: &Value) -> Result<Value> {
        let printed = self.print_go(template)?;
        match template.as_written() {
            Some(source) if go::is_template(source) => {
                Ok(go::typed(printed, self.snapshot().loader().limits()))
            }
            _ => Ok(printed),
        }
    }

    /// The value of an expression as a user types it, with or without `{{ }}`.
    pub(crate) fn evaluate_as_typed(&self, text: &str, origin: Origin) -> Result<Value> {
        if text.starts_with("{{") || text.starts_with("{%") {
            return self.render_any(&Value::template(text).at(origin));
        }
        let braced = Value::template(format!("{{{{ {text} }}}}")).at(origin);
        if self.is_go(&braced) { self.render_go(&braced) } else { self.evaluate(text, origin) }
    }

    /// The text of a template file in either language.
    pub(crate) fn render_any_file(&self, path: &Path) -> Result<Value> {
        let loader = self.snapshot().loader();
        let contents = loader.read_text(path)?;
        let text = Value::template(contents.data).at(loader.source(path).line(0));
        if self.asks_for_go() || self.is_go(&text) {
            self.print_go(&text.secret_if(contents.secret))
        } else {
            self.render_file(path, &RenderOptions::default())
        }
    }
}
