//! What a template may read, in branches that are not taken too.
//!
//! This walks the parser's tree and not the lowered one, so it needs none of the plugins to exist,
//! and a render doesn't pay for spans.

mod expressions;
mod operands;
mod spans;
mod statements;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use arcstr::ArcStr;

use self::statements::Walker;
use super::parse::parse;
use super::syntax::Syntax;
use super::{Form, Template};
use crate::error::{PluginKind, Result};
use crate::project::Loader;
use crate::value::{Map, Step, Value};

/// Bytes of the source as it was given, with its carriage returns and its `#jinja2:` line.
pub(crate) type Span = Range<usize>;

/// The names that a template mentions, each list in the order of the source.
#[derive(Default)]
pub(crate) struct References {
    /// The variables, without the template's own locals and without functions such as `range`.
    pub variables: Vec<VariableRead>,
    /// The filters, tests and lookups, with those that `map`, `select` and their kin name.
    pub plugins: Vec<PluginCall>,
    /// What `include`, `import`, `from` and `extends` name.
    pub files: Vec<FileUse>,
    /// What it looks for in `group_names`.
    pub groups: Vec<Operand>,
    /// The names that it sets, in any scope or branch.
    pub locals: Vec<ArcStr>,
    /// Those of them that only one branch of an `if` sets.
    pub possible_locals: Vec<ArcStr>,
    /// What the template writes.
    pub output: Vec<Part>,
}

/// A variable that is read by its name, or through `vars`, `hostvars` or the `vars` lookup.
pub(crate) struct VariableRead {
    /// If this has no [`text`](Operand::text), the name is computed, or every variable is read.
    pub name: Operand,
    /// The steps into its value. `None` is one that is computed.
    pub keys: Vec<Option<Step>>,
    pub through_hostvars: bool,
    /// Why the template does without the variable, if it does.
    pub guard: Option<Guard>,
    /// The branches and loops around it, the outermost first.
    pub branches: Vec<Branch>,
}

/// What must be so for a part of a template to run.
#[derive(Clone)]
pub(crate) struct Branch {
    /// A condition, or what a loop goes through.
    pub test: Span,
    /// Whether that must be true, or false.
    pub holds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guard {
    /// `name | default(…)` or `vars.get('name')`.
    Default,
    /// `name is defined`, `name is undefined` or `'name' in vars`.
    Test,
    /// It is read only after such a test has shown that the variable exists.
    Branch,
}

pub(crate) struct PluginCall {
    pub kind: PluginKind,
    /// As written, so perhaps with `ansible.builtin.` before it.
    pub name: Operand,
    /// The arguments by position, without a filter's or a test's input. `*list` is one unknown.
    pub arguments: Vec<Operand>,
    /// The arguments by name.
    pub options: Vec<(ArcStr, Operand)>,
    /// The whole call, with its input.
    pub span: Span,
}

pub(crate) struct FileUse {
    /// A name, or a list of names to try.
    pub name: Operand,
    /// Whether it is marked `ignore missing`.
    pub is_optional: bool,
}

/// A name or an argument.
#[derive(Clone)]
pub(crate) struct Operand {
    /// Where it is written. That of a string has its quotes.
    pub span: Span,
    /// Its value, if it is made of literals alone.
    pub constant: Option<Value>,
    /// The terms that `+` and `~` join into it.
    pub parts: Vec<Part>,
}

/// A piece of the text that a template or an operand comes to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Part {
    Text(ArcStr),
    /// The source of an expression that reads no local, so that it can be evaluated alone.
    Expression(ArcStr),
    /// What a statement writes, or an expression that means nothing outside its template.
    Unknown,
}

impl Operand {
    /// Its text, unless that is computed.
    pub fn text(&self) -> Option<&str> {
        self.constant.as_ref()?.as_str()
    }
}

impl Template {
    /// What `source` may read. It is an error only if it doesn't parse.
    pub fn references(source: &str, mut form: Form, loader: &Loader) -> Result<References> {
        if form == Form::Condition && super::is_braced(source) {
            form = Form::Inline;
        }
        References::find(source, form, Syntax::default(), loader)
    }

    /// What a template file may read, given the [`syntax`](super::RenderOptions::syntax) that it
    /// is rendered with.
    pub fn references_of_file(source: &str, syntax: &Map, loader: &Loader) -> Result<References> {
        References::find(source, Form::File, Syntax::with(syntax)?, loader)
    }

    /// The line at which a template file stops parsing, or 0.
    pub fn line_of_fault(source: &str, syntax: Option<&Map>, loader: &Loader) -> usize {
        let syntax = syntax.and_then(|settings| Syntax::with(settings).ok()).unwrap_or_default();
        let parsed = parse(source, Form::File, Arc::new(syntax), loader, |_| Ok(()));
        parsed.err().map_or(0, |failure| failure.line)
    }
}

impl References {
    fn find(source: &str, form: Form, syntax: Syntax, loader: &Loader) -> Result<Self> {
        let found = parse(source, form, Arc::new(syntax), loader, |parsed| {
            Ok(Walker::new(source, form, &parsed, loader).walk(parsed.body))
        });
        found.map_err(|failure| failure.error)
    }

    fn sort(&mut self) {
        self.variables.sort_by_key(|read| read.name.span.start);
        self.plugins.sort_by_key(|call| call.name.span.start);
        self.files.sort_by_key(|file| file.name.span.start);
    }

    /// Takes in what a template inside a string literal reads. `place` moves a span out of it.
    fn absorb(&mut self, inner: Self, place: impl Fn(&Span) -> Span) {
        let relocate = |operand: &mut Operand| operand.span = place(&operand.span);
        for mut read in inner.variables {
            relocate(&mut read.name);
            for branch in &mut read.branches {
                branch.test = place(&branch.test);
            }
            self.variables.push(read);
        }
        for mut call in inner.plugins {
            call.span = place(&call.span);
            relocate(&mut call.name);
            for argument in &mut call.arguments {
                relocate(argument);
            }
            for (_, option) in &mut call.options {
                relocate(option);
            }
            self.plugins.push(call);
        }
        for mut file in inner.files {
            relocate(&mut file.name);
            self.files.push(file);
        }
    }
}
