//! Templates over a plain map of variables, for what is rendered before there is a store.

use std::cell::RefCell;
use std::path::PathBuf;

use arcstr::ArcStr;

use super::session::{Owner, Session, Templates, Variables};
use super::{Form, Runtime};
use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::value::{Kind, Map, Origin, Value};

/// An expression's value.
pub(crate) fn evaluate(
    loader: &Loader,
    vars: &Map,
    expression: &str,
    origin: Origin,
) -> Result<Value> {
    with_variables(loader, vars, |variables| {
        Runtime::new(variables)
            .evaluate(&expression.into(), Form::Expression)
            .map_err(|error| error.at(origin))
    })
}

/// `node` with its templates rendered.
pub(crate) fn render(loader: &Loader, vars: &Map, node: &Value) -> Result<Value> {
    with_variables(loader, vars, |variables| {
        Runtime::new(variables).finish(&variables.resolve(None, node))
    })
}

/// The text that a Go template prints.
pub(crate) fn print_go(loader: &Loader, vars: &Map, template: &Value) -> Result<Value> {
    with_variables(loader, vars, |variables| match template.kind() {
        Kind::Template(_) => super::go::render(template, variables, None),
        _ => variables.resolve(None, template).defined().cloned(),
    })
}

fn with_variables(
    loader: &Loader,
    vars: &Map,
    work: impl FnOnce(&Plain) -> Result<Value>,
) -> Result<Value> {
    let templates = Templates::default();
    work(&Plain { session: &Session::new(loader, &templates), vars, rendering: RefCell::default() })
}

struct Plain<'a> {
    session: &'a Session<'a>,
    vars: &'a Map,
    rendering: RefCell<Vec<Option<usize>>>,
}

impl Plain<'_> {
    fn render(&self, node: &Value, source: &ArcStr) -> Result<Value> {
        if self.rendering.borrow().contains(&node.address()) {
            return Err(Error::new(ErrorKind::Cycle, "a variable needs its own value"));
        }
        let template = self.session.compile(source, Form::Inline)?;
        self.rendering.borrow_mut().push(node.address());
        let value = Runtime::new(self).run(&template);
        self.rendering.borrow_mut().pop();
        value
    }
}

impl Variables for Plain<'_> {
    fn session(&self) -> &Session<'_> {
        self.session
    }

    fn lookup(&self, _: Owner, name: &ArcStr) -> Option<Value> {
        let value = self.vars.get(name)?;
        Some(if value.children().next().is_some() {
            value.clone()
        } else {
            self.resolve(None, value)
        })
    }

    fn definition(&self, name: &ArcStr) -> Option<Value> {
        self.vars.get(name).cloned()
    }

    fn resolve(&self, _: Owner, node: &Value) -> Value {
        match node.kind() {
            _ if !node.is_pending() => node.clone(),
            Kind::Template(source) => super::outcome(node, self.render(node, source)),
            Kind::Vault(_) => super::decrypted(self.session.loader, node),
            _ => super::render_items(self, node).0,
        }
    }

    fn names(&self, _: Owner) -> Vec<ArcStr> {
        self.vars.names().map(ArcStr::from).collect()
    }

    fn overridden(
        &self,
        overrides: &Map,
        work: &dyn Fn(&dyn Variables) -> Result<Value>,
    ) -> Result<Value> {
        let vars = &self.vars.cloned().chain(overrides.cloned()).collect();
        work(&Plain { session: self.session, vars, rendering: self.rendering.clone() })
    }

    fn search_path(&self) -> Vec<PathBuf> {
        vec![self.session.loader.root().to_owned()]
    }
}
