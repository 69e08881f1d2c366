//! Renders what is known of a template file that needs something which only a run knows.

use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::template::older::Conversion;
use crate::template::output::{Output, Sketch};
use crate::template::syntax::Syntax;
use crate::template::tree::{Action, Body, Statement, Target};
use crate::template::{RenderOptions, Runtime};
use crate::value::Value;

/// What stands for text that only a run knows.
const GAP: &str = "<unknown>";

impl Sketch {
    pub(in crate::template) fn write(&mut self, node: &Value, runtime: &Runtime) -> Result<()> {
        if node.holds_failure() && runtime.finish(node).is_err_and(|error| error.is_unknown()) {
            return self.known.write(&GAP.into(), runtime);
        }
        self.known.write(node, runtime)
    }
}

impl Runtime<'_> {
    /// Like [`render_file`](Self::render_file), with a [`GAP`] for each expression, condition or
    /// loop that is unknown. The text around the gaps is what a run writes.
    pub fn sketch_file(&self, path: &Path, options: &RenderOptions) -> Result<Value> {
        let path = &self.loader().absolute(path);
        let file = self.read(path, Some(Arc::new(Syntax::with(&options.syntax)?)))?;
        self.variables.overridden(&options.vars, &|variables| {
            let inner = Runtime::new(variables).converting(Conversion::Never);
            let template = &file.template;
            inner.files.borrow_mut().folder = path.parent().map(Path::to_owned);
            inner.set_own_variables(path, template);
            inner.become_exact();
            let sketch = Sketch { ends_at_gap: template.mutates, ..Sketch::default() };
            let mut out = Output::Sketch(Box::new(sketch));
            match inner.in_file(file.source, || inner.template(template, &mut out)) {
                Err(error) if error.is_unknown() => out.write(&GAP.into(), &inner)?,
                other => other?,
            }
            let value = inner.finish(&out.into_value(&inner)?)?;
            let text = if value.is_null() { "".into() } else { inner.text(&value)? };
            let present = text.len() - text.trim_end_matches('\n').len();
            let end =
                template.syntax.newline.repeat(template.final_newlines.saturating_sub(present));
            let is_secret = file.secret || inner.tainted.get() || value.holds_secret();
            Ok(Value::from(format!("{text}{end}")).secret_if(is_secret))
        })
    }

    /// Goes past a statement that failed, if `out` is a sketch and only a run knows why.
    pub(in crate::template) fn leave_gap(
        &self,
        statement: &Statement,
        error: Error,
        out: &mut Output,
    ) -> Result<()> {
        let goes_on = matches!(out, Output::Sketch(sketch) if !sketch.ends_at_gap);
        let mut targets = Vec::new();
        if !goes_on || !error.is_unknown() || !find_targets(statement, false, &mut targets) {
            return Err(error);
        }
        for target in targets {
            self.make_unknown(target, &error)?;
        }
        match statement.action {
            Action::Set(..) => Ok(()),
            Action::Emit(_) => out.write(&GAP.into(), self),
            _ => out.write(&format!("{GAP}\n").into(), self),
        }
    }

    fn make_unknown(&self, target: &Target, error: &Error) -> Result<()> {
        match target {
            Target::Unpack(parts) => {
                parts.iter().try_for_each(|part| self.make_unknown(part, error))
            }
            _ => self.assign(target, Value::failed(error.clone())),
        }
    }
}

/// Adds what `statement` may assign to. False if it may affect what follows in another way.
fn find_targets<'t>(
    statement: &'t Statement,
    in_loop: bool,
    targets: &mut Vec<&'t Target>,
) -> bool {
    let mut find_in = |body: &'t Body, in_loop| {
        body.iter().all(|statement| find_targets(statement, in_loop, targets))
    };
    match &statement.action {
        Action::Emit(_) | Action::CallBlock(..) | Action::Include { .. } | Action::Block { .. } => {
            true
        }
        Action::If { then, otherwise, .. } => find_in(then, in_loop) && find_in(otherwise, in_loop),
        Action::For(each) => find_in(&each.body, true) && find_in(&each.otherwise, in_loop),
        Action::With(_, body) => find_in(body, in_loop),
        Action::Set(target, _) => {
            // A loop's names end with it.
            if !in_loop || matches!(target, Target::Attribute(..)) {
                targets.push(target);
            }
            true
        }
        Action::ReadEarly(_) => true,
        Action::Break | Action::Continue => in_loop,
        Action::Macro(_) | Action::Extends(_) | Action::Import { .. } => false,
    }
}
