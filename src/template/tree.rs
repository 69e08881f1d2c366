//! A compiled template. It owns its parts, so one copy serves every host and thread.

use std::sync::Arc;

use arcstr::ArcStr;

use super::older::EarlyReads;
use super::plugins::{Filter, PythonPlugin, Test};
use super::syntax::Syntax;
use crate::python::Operator;
use crate::value::Value;

pub(crate) struct Template {
    pub(super) body: Body,
    /// The source, if it holds no Jinja at all.
    pub(super) plain: Option<ArcStr>,
    /// The variable, if the source is `{{ name }}` and nothing more.
    pub(super) sole_name: Option<ArcStr>,
    pub(super) blocks: Vec<(ArcStr, Arc<Body>)>,
    /// Names that a loop or a macro reads before the top level sets them. Until then they hide the
    /// host's variables.
    pub(super) set_later: Vec<ArcStr>,
    /// Whether it may change a list or a map in place, itself or through another file.
    pub(super) mutates: bool,
    /// Whether it, or a file that it includes, may read `template_path` or one of its kin.
    pub(super) mentions_own_file: bool,
    /// Whether it mentions `template_run_date`.
    pub(super) reads_clock: bool,
    /// How many newlines its source ends in. Text keeps that many, whatever the last tag trims.
    pub(super) final_newlines: usize,
    /// The files that it includes are read with the same syntax.
    pub(super) syntax: Arc<Syntax>,
}

pub(super) type Body = Vec<Statement>;

pub(super) struct Statement {
    pub line: usize,
    pub action: Action,
}

pub(super) enum Action {
    Emit(Expr),
    If {
        condition: Expr,
        then: Body,
        otherwise: Body,
    },
    For(Arc<Loop>),
    Set(Target, Expr),
    With(Vec<(Target, Expr)>, Body),
    Macro(Arc<Macro>),
    /// `{% call %}`: the macro is the caller.
    CallBlock(Box<Expr>, Arguments, Arc<Macro>),
    Block {
        name: ArcStr,
        is_scoped: bool,
    },
    Extends(Expr),
    Include {
        name: Expr,
        optional: bool,
        with_context: bool,
    },
    Import {
        name: Expr,
        binds: Imported,
        with_context: bool,
    },
    /// The first statement of a scope, only before ansible-core 2.19.
    ReadEarly(Box<EarlyReads>),
    Break,
    Continue,
}

pub(super) enum Imported {
    Module(ArcStr),
    /// Each name, and what it is called here.
    Names(Vec<(ArcStr, ArcStr)>),
}

pub(super) struct Loop {
    pub target: Target,
    pub sequence: Expr,
    pub filter: Option<Expr>,
    pub body: Body,
    pub otherwise: Body,
    pub recursive: bool,
    pub uses_loop: bool,
    /// Whether the body asks about items that are yet to come, as `loop.last` does.
    pub looks_ahead: bool,
}

pub(super) struct Macro {
    pub name: ArcStr,
    pub parameters: Vec<(ArcStr, Option<Expr>)>,
    pub body: Body,
    pub takes_varargs: bool,
    pub takes_kwargs: bool,
    pub takes_caller: bool,
}

pub(super) enum Target {
    Name(ArcStr),
    /// A namespace's attribute.
    Attribute(ArcStr, ArcStr),
    Unpack(Vec<Target>),
}

pub(super) enum Expr {
    Constant(Value),
    /// A string literal that is itself a template, as in `lookup('file', '{{ path }}')`.
    Embedded(Value),
    Name(ArcStr),
    /// The attribute's name is a text value.
    Attribute(Box<Expr>, Value),
    Item(Box<[Expr; 2]>),
    /// The sequence, start, stop and step.
    Slice(Box<[Expr; 4]>),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    Not(Box<Expr>),
    Negative(Box<Expr>),
    Positive(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    Concat(Box<[Expr; 2]>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    Conditional {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    /// `is defined`, which reads nothing inside a container.
    Defined(Box<Expr>),
    /// `| default(x)`, likewise.
    Default(Box<[Expr; 2]>),
    Filter(&'static Filter, Box<Expr>, Arguments),
    Test(&'static Test, Box<Expr>, Arguments),
    /// A filter or a test that runs in Python.
    Python(Box<PythonPlugin>, Box<Expr>, Arguments),
    Call(Box<Expr>, Arguments),
    /// What a `set` or `filter` block writes.
    Capture(Body),
    /// A filter or test that doesn't exist, in a branch that may never run.
    Unknown(crate::Error),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

pub(super) type Arguments = Vec<Argument>;

pub(super) enum Argument {
    Positional(Expr),
    Named(ArcStr, Expr),
    /// `*list`
    Spread(Expr),
    /// `**map`
    SpreadNamed(Expr),
}
