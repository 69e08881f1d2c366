//! Before 2.19 a variable is rendered whole as soon as a template names it.

use arcstr::ArcStr;

use super::omit::PLACEHOLDER;
use super::{Older, not_followed};
use crate::error::{ErrorKind, Result};
use crate::template::access::LazyValue;
use crate::value::{Kind, Value};

impl Older<'_, '_> {
    /// A host's variable. One undefined item makes all of it undefined.
    pub(in crate::template) fn whole(self, variable: LazyValue) -> LazyValue {
        let rendered = self.runtime.variables.resolve(None, &variable.value);
        self.note_read(&rendered);
        match rendered.wholly_defined() {
            Ok(_) => variable,
            Err(error) => variable.replaced(Value::failed(error).secret_if(rendered.is_secret())),
        }
    }

    /// The names that only the older rules define this way.
    pub(in crate::template) fn global(name: &str) -> Option<Value> {
        if name == "omit" { Some(PLACEHOLDER.into()) } else { None }
    }

    /// `vars` holds templates as they were written. Whether Ansible renders one later depends on
    /// where the result goes.
    pub(in crate::template) fn check_read_of_vars(
        self,
        name: &ArcStr,
        is_secret: bool,
    ) -> Result<()> {
        match self.runtime.variables.definition(name) {
            Some(written) if holds_template(&written) => {
                let name = Value::from(name).secret_if(is_secret).shown();
                Err(not_followed(&format!("the template in vars['{name}']"))
                    .with_hint(format!("lookup('vars', '{name}') renders it in every version")))
            }
            _ => Ok(()),
        }
    }
}

fn holds_template(value: &Value) -> bool {
    matches!(value.kind(), Kind::Template(_))
        || (value.is_pending() && value.children().any(holds_template))
}

/// What `hostvars` gives for the variable `written`, which came to `rendered`: each template that
/// meets something undefined stays as its text.
pub(crate) fn as_hostvars_gives(written: &Value, rendered: &Value) -> Value {
    match (written.kind(), rendered.kind()) {
        _ if !rendered.holds_failure() => rendered.clone(),
        (Kind::Template(text), Kind::Failed(error)) if error.kind() == ErrorKind::Undefined => {
            Value::from(text).at(written.origin()).secret_if(written.is_secret())
        }
        _ => {
            let mut items = written.children();
            rendered.map_children(|item| as_hostvars_gives(items.next().unwrap_or(item), item))
        }
    }
}
