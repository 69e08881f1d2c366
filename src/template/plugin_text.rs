//! Renders text that a plugin has read from a file itself.

use std::sync::Arc;

use super::Runtime;
use super::syntax::{Form, Syntax};
use crate::error::Result;
use crate::value::{Map, Value};

impl Runtime<'_> {
    /// `settings` are Jinja's, such as `variable_start_string`.
    pub fn render_text(&self, text: &str, form: Form, settings: &Map) -> Result<Value> {
        let syntax =
            if settings.is_empty() { None } else { Some(Arc::new(Syntax::with(settings)?)) };
        let compiled = self.session.compile_with(&text.into(), form, syntax);
        let template = compiled.map_err(|failure| failure.error)?;
        match &template.plain {
            Some(plain) => Ok(plain.into()),
            None => self.finish(&self.run(&template)?),
        }
    }
}
