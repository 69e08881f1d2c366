//! Walks a parsed template.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use gotmpl::parse::{BranchNode, CommandNode, Expr, ListNode, Node, Number, PipeNode, SmolStr};

use super::functions::{self, Argument, Call};
use super::print::print;
use super::reader::Reader;
use super::syntax::GoTemplate;
use super::value::{Dict, GROUPS_DICT, GoValue, TEXT_LIST};
use super::{shared_ranges, sketch};
use crate::error::{Error, Result};

const NO_VALUE: &str = "<no value>";

/// How the outermost template treats what it can't print.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Manner {
    Exact,
    /// `<unknown>` stands for each part that only a run knows.
    Sketch,
    /// A sketch that fails where it would print `<no value>`.
    Strict,
}

/// What all the templates of one render share.
pub(super) struct Execution<'a> {
    pub reader: &'a Reader<'a>,
    named: RefCell<HashMap<String, Arc<ListNode>>>,
    /// Inside `tpl` a key that isn't there is nil, and not missing.
    is_in_tpl: Cell<bool>,
    line: Cell<usize>,
    /// The dot at which a range may be shared with other hosts: that of the whole template, until
    /// a function changes a map.
    shared_dot: RefCell<Option<Rc<Dict>>>,
}

/// One template's variables and output.
struct Frame {
    /// In a sketch, one may be unknown.
    variables: Vec<(SmolStr, Result<GoValue>)>,
    manner: Manner,
    output: String,
}

enum Flow {
    Next,
    Break,
    Continue,
}

impl<'a> Execution<'a> {
    pub fn new(reader: &'a Reader<'a>, template: &GoTemplate) -> Self {
        let named = RefCell::new(template.named.iter().cloned().collect());
        Self {
            reader,
            named,
            is_in_tpl: Cell::new(false),
            line: Cell::new(1),
            shared_dot: RefCell::default(),
        }
    }

    /// The line of the outermost template that it has come to.
    pub fn line(&self) -> usize {
        self.line.get()
    }

    pub fn run(&self, template: &GoTemplate, dot: GoValue, manner: Manner) -> Result<String> {
        if let (GoValue::Dict(root), false) = (&dot, self.reader.session().traces) {
            self.shared_dot.replace(Some(root.clone()));
        }
        self.run_body(&template.body, dot, manner)
    }

    /// What the template that `define` gave this name prints.
    pub fn run_named(&self, name: &str, dot: GoValue) -> Result<String> {
        let Some(body) = self.named.borrow().get(name).cloned() else {
            return Err(Error::template(format!("no template is defined as '{name}'")));
        };
        self.reader.session().nested(|| self.run_body(&body, dot, Manner::Exact))
    }

    /// KubeKey's `tpl`: text rendered as a template, in which what is missing prints as nothing.
    pub fn run_text(&self, text: &str, dot: GoValue) -> Result<String> {
        let session = self.reader.session();
        let template = session.compile_go(&text.into()).map_err(|located| located.error)?;
        self.named.borrow_mut().extend(template.named.iter().cloned());
        let was_in_tpl = self.is_in_tpl.replace(true);
        let printed = session.nested(|| self.run_body(&template.body, dot, Manner::Exact));
        self.is_in_tpl.set(was_in_tpl);
        Ok(printed?.replace(NO_VALUE, ""))
    }

    fn run_body(&self, body: &ListNode, dot: GoValue, manner: Manner) -> Result<String> {
        let mut frame =
            Frame { variables: vec![("$".into(), Ok(dot.clone()))], manner, output: String::new() };
        self.list(body, &dot, &mut frame)?;
        Ok(frame.output)
    }

    fn list(&self, list: &ListNode, dot: &GoValue, frame: &mut Frame) -> Result<Flow> {
        for node in &list.nodes {
            self.reader.session().charge(1)?;
            let flow = match self.node(node, dot, frame) {
                Err(why) if why.is_unknown() && frame.manner != Manner::Exact => {
                    frame.pass_over(node, &why);
                    Flow::Next
                }
                flow => flow?,
            };
            self.reader.check_size(frame.output.len())?;
            if !matches!(flow, Flow::Next) {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn node(&self, node: &Node, dot: &GoValue, frame: &mut Frame) -> Result<Flow> {
        match node {
            Node::Text(text) => frame.output.push_str(&text.text),
            Node::Action(action) => {
                let value = self.pipe(&action.pipe, dot, frame)?;
                if !action.pipe.decl.is_empty() {
                    // A declaration prints nothing.
                } else if value.is_nil() && frame.manner == Manner::Strict {
                    return Err(sketch::no_value(&action.pipe));
                } else if value.is_nil() {
                    frame.output.push_str(NO_VALUE);
                } else {
                    frame.output.push_str(&print(&self.reader.load(&value)?));
                }
            }
            Node::Template(call) => {
                let argument = match &call.pipe {
                    Some(pipe) => self.pipe(pipe, dot, frame)?,
                    None => GoValue::Missing,
                };
                frame.output.push_str(&self.run_named(&call.name, argument)?);
            }
            Node::List(list) => return self.list(list, dot, frame),
            Node::If(branch) => {
                return frame.scoped(|frame| self.branch(branch, false, dot, frame));
            }
            Node::With(branch) => {
                return frame.scoped(|frame| self.branch(branch, true, dot, frame));
            }
            Node::Range(branch) if self.may_share(node, dot, frame) => {
                self.shared_range(node, branch, frame)?;
            }
            Node::Range(branch) => return frame.scoped(|frame| self.range(branch, dot, frame)),
            Node::Break(_) => return Ok(Flow::Break),
            Node::Continue(_) => return Ok(Flow::Continue),
            Node::Define(_) => {}
        }
        Ok(Flow::Next)
    }

    /// `if`, or with `moves_dot`, `with`.
    fn branch(
        &self,
        branch: &BranchNode,
        moves_dot: bool,
        dot: &GoValue,
        frame: &mut Frame,
    ) -> Result<Flow> {
        let value = self.pipe(&branch.pipe, dot, frame)?;
        if self.reader.is_true(&value)? {
            self.list(&branch.body, if moves_dot { &value } else { dot }, frame)
        } else {
            self.otherwise(branch, dot, frame)
        }
    }

    fn otherwise(&self, branch: &BranchNode, dot: &GoValue, frame: &mut Frame) -> Result<Flow> {
        match &branch.else_body {
            Some(body) => self.list(body, dot, frame),
            None => Ok(Flow::Next),
        }
    }

    fn may_share(&self, range: &Node, dot: &GoValue, frame: &Frame) -> bool {
        let is_root = |value: &GoValue| match (value, &*self.shared_dot.borrow()) {
            (GoValue::Dict(dict), Some(root)) => Rc::ptr_eq(dict, root),
            _ => false,
        };
        let mut dollars = frame.variables.iter().filter(|(name, _)| name == "$");
        let is_outer_local =
            |name: &str| name != "$" && frame.variables.iter().any(|(known, _)| known == name);
        !self.is_in_tpl.get()
            && is_root(dot)
            && dollars.all(|(_, value)| value.as_ref().is_ok_and(is_root))
            && shared_ranges::stands_alone(range, &is_outer_local)
    }

    fn shared_range(&self, range: &Node, branch: &BranchNode, frame: &mut Frame) -> Result<()> {
        let manner = frame.manner;
        // With a dot of its own, it reads again what the template has read before it.
        let run = || {
            let dot = self.reader.root();
            let variables = vec![("$".into(), Ok(dot.clone()))];
            let mut own = Frame { variables, manner, output: String::new() };
            let printed = self.range(branch, &dot, &mut own).map(|_| own.output.into());
            (printed, self.line())
        };
        let shared = &self.reader.session().shared_ranges;
        let (printed, line) = shared.outcome(range, manner, self.reader, run).printed;
        self.line.set(line);
        frame.output.push_str(&printed?);
        Ok(())
    }

    fn range(&self, branch: &BranchNode, dot: &GoValue, frame: &mut Frame) -> Result<Flow> {
        let turns = self.turns(&self.pipe(&branch.pipe, dot, frame)?)?;
        if turns.is_empty() {
            return self.otherwise(branch, dot, frame);
        }
        for (key, item) in turns {
            match branch.pipe.decl.as_slice() {
                [item_name] => frame.assign(item_name, item.clone())?,
                [key_name, item_name] => {
                    frame.assign(key_name, key)?;
                    frame.assign(item_name, item.clone())?;
                }
                _ => {}
            }
            if let Flow::Break = frame.scoped(|frame| self.list(&branch.body, &item, frame))? {
                break;
            }
        }
        Ok(Flow::Next)
    }

    /// The key and the item of each turn of a `range`.
    fn turns(&self, value: &GoValue) -> Result<Vec<(GoValue, GoValue)>> {
        let items = match value {
            GoValue::Missing | GoValue::Nil => Vec::new(),
            GoValue::List(list) => list.items.clone(),
            GoValue::Addresses(addresses) => return self.turns(&addresses.spelt_out(self.reader)?),
            GoValue::Dict(dict) => {
                let entries = self.reader.entries(dict)?.into_iter();
                return Ok(entries.map(|(key, item)| (GoValue::Text(key), item)).collect());
            }
            GoValue::Int(count) | GoValue::Int64(count) => {
                self.reader
                    .session()
                    .charge(usize::try_from(*count).unwrap_or(0).saturating_mul(8))?;
                let number =
                    if matches!(value, GoValue::Int(_)) { GoValue::Int } else { GoValue::Int64 };
                (0..*count).map(number).collect()
            }
            _ => return Err(Error::template(format!("range can't go over {}", value.type_name()))),
        };
        self.reader.session().charge(items.len())?;
        Ok((0..).map(GoValue::Int).zip(items).collect())
    }

    fn pipe(&self, pipe: &PipeNode, dot: &GoValue, frame: &mut Frame) -> Result<GoValue> {
        if !self.is_in_tpl.get() {
            self.line.set(pipe.pos.line);
        }
        let mut piped = None;
        for command in &pipe.commands {
            let value = self.command(command, piped, dot, frame)?;
            piped = Some(if value.is_nil() { GoValue::Missing } else { value });
        }
        let value = piped.unwrap_or_default();
        for name in &pipe.decl {
            if pipe.is_assign {
                frame.assign(name, value.clone())?;
            } else {
                frame.variables.push((name.clone(), Ok(value.clone())));
            }
        }
        Ok(value)
    }

    /// `piped` is the result of the command before, which becomes the last argument.
    fn command(
        &self,
        command: &CommandNode,
        piped: Option<GoValue>,
        dot: &GoValue,
        frame: &mut Frame,
    ) -> Result<GoValue> {
        match command.args.as_slice() {
            [Expr::Identifier(_, name), operands @ ..] if name == "and" || name == "or" => {
                self.first_that_decides(name == "or", operands, piped, dot, frame)
            }
            [Expr::Identifier(_, name), operands @ ..] => {
                let arguments = self.arguments(operands, piped, dot, frame)?;
                if sketch::CHANGING.contains(&name.as_str()) {
                    self.shared_dot.take();
                }
                Call { name, execution: self, arguments }.run()
            }
            [Expr::Nil(_), ..] => Err(Error::template("nil can only be an argument")),
            [operand] if piped.is_none() => self.operand(operand, dot, frame),
            [operand, operands @ ..] => {
                let (receiver, fields) = self.start_of(operand, dot, frame)?;
                let Some((method, fields)) = fields.split_last() else {
                    return Err(Error::template("only a function takes arguments"));
                };
                let receiver = self.fields(receiver, fields)?;
                if matches!(receiver, GoValue::Missing) {
                    return Ok(receiver);
                }
                let arguments = self.arguments(operands, piped, dot, frame)?;
                functions::method(&receiver, &Call { name: method, execution: self, arguments })
            }
            [] => Err(Error::template("a value is missing between {{ and }}")),
        }
    }

    /// `and` and `or`, which give an operand and leave those after it alone.
    fn first_that_decides(
        &self,
        deciding_truth: bool,
        operands: &[Expr],
        piped: Option<GoValue>,
        dot: &GoValue,
        frame: &mut Frame,
    ) -> Result<GoValue> {
        let mut last = None;
        for operand in operands {
            let value = self.operand(operand, dot, frame)?;
            if self.reader.is_true(&value)? == deciding_truth {
                return Ok(value);
            }
            last = Some(value);
        }
        piped.or(last).ok_or_else(|| Error::template("'and' and 'or' need an argument"))
    }

    fn arguments(
        &self,
        operands: &[Expr],
        piped: Option<GoValue>,
        dot: &GoValue,
        frame: &mut Frame,
    ) -> Result<Vec<Argument>> {
        let mut arguments = Vec::with_capacity(operands.len() + 1);
        for operand in operands {
            let is_literal = matches!(operand, Expr::Number(..));
            arguments.push(Argument { value: self.operand(operand, dot, frame)?, is_literal });
        }
        if let Some(value) = piped {
            arguments.push(Argument { value, is_literal: false });
        }
        Ok(arguments)
    }

    fn operand(&self, operand: &Expr, dot: &GoValue, frame: &mut Frame) -> Result<GoValue> {
        let (start, fields) = self.start_of(operand, dot, frame)?;
        self.fields(start, fields)
    }

    /// The value that an operand starts from, and the fields that follow it.
    fn start_of<'e>(
        &self,
        operand: &'e Expr,
        dot: &GoValue,
        frame: &mut Frame,
    ) -> Result<(GoValue, &'e [SmolStr])> {
        let value = match operand {
            Expr::Field(_, fields) => return Ok((dot.clone(), fields)),
            Expr::Variable(_, name, fields) => return Ok((frame.variable(name)?.clone()?, fields)),
            Expr::Chain(_, inner, fields) => return Ok((self.operand(inner, dot, frame)?, fields)),
            Expr::Dot(_) => dot.clone(),
            Expr::Pipe(_, pipe) => self.pipe(pipe, dot, frame)?,
            Expr::Identifier(_, name) => {
                Call { name, execution: self, arguments: Vec::new() }.run()?
            }
            Expr::String(_, text) => text.as_ref().into(),
            Expr::Number(_, Number::Int(number)) => GoValue::Int(*number),
            Expr::Number(_, Number::Float(number)) => GoValue::Float(*number),
            Expr::Number(_, Number::Uint(number)) => {
                return Err(Error::template(format!("{number} is too large for an int")));
            }
            Expr::Bool(_, flag) => GoValue::Bool(*flag),
            Expr::Nil(_) => GoValue::Nil,
        };
        Ok((value, &[]))
    }

    fn fields(&self, mut value: GoValue, fields: &[SmolStr]) -> Result<GoValue> {
        for name in fields {
            value = match &value {
                GoValue::Missing => return Ok(value),
                GoValue::Dict(dict) => match self.reader.entry(dict, name)? {
                    Some(found) => found,
                    None if !self.is_in_tpl.get() => GoValue::Missing,
                    None if dict.type_name == GROUPS_DICT => GoValue::nil_list(TEXT_LIST),
                    None => GoValue::Nil,
                },
                _ => {
                    let call = Call { name, execution: self, arguments: Vec::new() };
                    functions::method(&value, &call)?
                }
            };
        }
        Ok(value)
    }
}

impl Frame {
    fn variable(&mut self, name: &str) -> Result<&mut Result<GoValue>> {
        match self.variables.iter_mut().rfind(|(known, _)| known == name) {
            Some((_, value)) => Ok(value),
            None => Err(Error::template(format!("the variable {name} is not declared here"))),
        }
    }

    fn assign(&mut self, name: &str, value: GoValue) -> Result<()> {
        *self.variable(name)? = Ok(value);
        Ok(())
    }

    /// Leaves out a node that only a run can carry out, and forgets what it may have changed.
    fn pass_over(&mut self, node: &Node, why: &Error) {
        let mut changed = Vec::new();
        sketch::changed_locals(node, &mut changed);
        for name in changed {
            // One that the node declares itself is gone with it.
            if let Ok(value) = self.variable(name) {
                *value = Err(why.clone());
            }
        }
        match node {
            Node::Action(action) if action.pipe.is_assign => {}
            Node::Action(action) if !action.pipe.decl.is_empty() => {
                let declared = action.pipe.decl.iter();
                self.variables.extend(declared.map(|name| (name.clone(), Err(why.clone()))));
            }
            _ => self.output.push_str("<unknown>"),
        }
    }

    /// Runs `work`, and then forgets the variables that it declared.
    fn scoped(&mut self, work: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        let outer = self.variables.len();
        let flow = work(self);
        self.variables.truncate(outer);
        flow
    }
}
