//! Macros, and the callers of `{% call %}`.

use std::sync::Arc;

use arcstr::{ArcStr, literal};

use super::Runtime;
use super::frames::Parent;
use super::tree::Macro;
use crate::error::{Error, ErrorKind, Result};
use crate::python::{Args, Foreign, foreign};
use crate::value::{Map, Source, Value};

pub(super) struct Closure {
    definition: Arc<Macro>,
    scope: Parent,
    file: Source,
    /// The render that `scope` belongs to.
    render: Arc<()>,
}

impl Runtime<'_> {
    pub(super) fn closure(&self, definition: &Arc<Macro>) -> Value {
        let mut files = self.files.borrow_mut();
        let render = files.render.get_or_insert_default().clone();
        foreign(Closure {
            definition: definition.clone(),
            scope: self.frames.borrow_mut().keep(),
            file: files.current,
            render,
        })
    }
}

impl Closure {
    fn bind(&self, runtime: &Runtime, args: Args) -> Result<()> {
        let Macro { name, parameters, takes_varargs, takes_kwargs, takes_caller, .. } =
            &*self.definition;
        let absent = |what: &ArcStr| {
            Value::failed(Error::new(
                ErrorKind::Undefined,
                format!("the macro '{name}' got no '{what}'"),
            ))
        };
        let mut named: Map = args.named.iter().map(|(name, value)| (name, value)).collect();
        for (index, (parameter, default)) in parameters.iter().enumerate() {
            let value = if let Some(given) = args.positional.get(index) {
                given.clone()
            } else if let Some(given) = named.remove(parameter) {
                given
            } else if let Some(default) = default {
                runtime.value(default)?
            } else {
                absent(parameter)
            };
            runtime.set_local(parameter, value);
        }
        if *takes_caller {
            let caller = literal!("caller");
            runtime.set_local(&caller, named.remove(&caller).unwrap_or_else(|| absent(&caller)));
        }
        match args.positional.get(parameters.len()..).unwrap_or_default() {
            extra if *takes_varargs => runtime.set_local(&literal!("varargs"), Value::tuple(extra)),
            [] => {}
            _ => {
                return Err(Error::template(format!(
                    "the macro '{name}' takes at most {} arguments",
                    parameters.len()
                )));
            }
        }
        if *takes_kwargs {
            runtime.set_local(&literal!("kwargs"), named.into());
        } else if let Some((extra, value)) = named.iter().next() {
            let extra = extra.clone().secret_if(value.is_secret()).shown();
            return Err(Error::template(format!(
                "the macro '{name}' has no room for the argument '{extra}'"
            )));
        }
        Ok(())
    }

    pub fn call(&self, runtime: &Runtime, args: Args) -> Result<Value> {
        let render = runtime.files.borrow().render.clone();
        if render.is_none_or(|render| !Arc::ptr_eq(&render, &self.render)) {
            return Err(Error::unsupported("a macro can't be called from another variable"));
        }
        runtime.session.nested(|| {
            runtime.scoped(Some(self.scope), || {
                self.bind(runtime, args)?;
                runtime.in_file(self.file, || runtime.capture(&self.definition.body))
            })
        })
    }
}

impl Foreign for Closure {
    fn type_name(&self) -> &'static str {
        "Macro"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn attribute(&self, name: &str) -> Option<Value> {
        let definition = &self.definition;
        Some(match name {
            "name" => Value::from(&definition.name),
            "arguments" => Value::tuple(Vec::from_iter(
                definition.parameters.iter().map(|(name, _)| Value::from(name)),
            )),
            "catch_varargs" => definition.takes_varargs.into(),
            "catch_kwargs" => definition.takes_kwargs.into(),
            "caller" => definition.takes_caller.into(),
            _ => return None,
        })
    }
}
