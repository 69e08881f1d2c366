//! One call of a function. Go checks each argument's type, and converts only literal numbers.

use std::fmt::Display;
use std::rc::Rc;

use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::template::Effects;
use crate::template::go::execute::Execution;
use crate::template::go::reader::Reader;
use crate::template::go::value::{ANY_DICT, Dict, Entries, GoValue, List};

pub(in crate::template::go) struct Call<'a> {
    pub name: &'a str,
    pub execution: &'a Execution<'a>,
    pub arguments: Vec<Argument>,
}

pub(in crate::template::go) struct Argument {
    pub value: GoValue,
    /// Whether it is a number that is written in the call itself.
    pub is_literal: bool,
}

impl<'a> Call<'a> {
    pub fn run(&self) -> Result<GoValue> {
        let Some(function) = super::find(self.name) else {
            return Err(self.error("there is no such function"));
        };
        if !function.argument_count.contains(&self.len()) {
            let least = function.argument_count.start();
            let more = if function.argument_count.end() > least { " or more" } else { "" };
            return Err(self.error(format!("it takes {least}{more} arguments, not {}", self.len())));
        }
        let result = (function.body)(self)?;
        match &result {
            GoValue::Text(text) => self.reserve(text.len() / 8, text.len())?,
            GoValue::List(list) => {
                self.reader().session().loader.limits().check(Limit::Nesting, list.depth)?;
                self.reserve(list.items.len() / 8, list.items.len())?;
            }
            _ => {}
        }
        Ok(result)
    }

    pub fn reader(&self) -> &'a Reader<'a> {
        self.execution.reader
    }

    pub fn error(&self, problem: impl Display) -> Error {
        Error::template(format!("{}: {problem}", self.name))
    }

    /// Counts `work` against its limit, and refuses a result of `size` bytes or items past its own.
    pub fn reserve(&self, work: usize, size: usize) -> Result<()> {
        self.reader().check_size(size)?;
        self.reader().session().charge(work)
    }

    /// Says that the result comes from chance or from the clock.
    pub fn mark_random(&self) {
        self.reader().session().note(Effects::RANDOM);
    }

    pub fn len(&self) -> usize {
        self.arguments.len()
    }

    /// An argument of any type. The maps in it may be unread.
    pub fn any(&self, index: usize) -> &GoValue {
        self.arguments.get(index).map_or(&GoValue::Missing, |argument| &argument.value)
    }

    /// An argument of any type, with everything in it read.
    pub fn loaded(&self, index: usize) -> Result<GoValue> {
        self.reader().load(self.any(index))
    }

    pub fn loaded_from(&self, first: usize) -> Result<Vec<GoValue>> {
        (first..self.len()).map(|index| self.loaded(index)).collect()
    }

    pub fn wrong_type(&self, index: usize, expected: &str) -> Error {
        let found = match self.any(index) {
            GoValue::Missing | GoValue::Nil => "missing or null",
            other => other.type_name(),
        };
        self.error(format!("argument {} must be {expected}, but is {found}", index + 1))
    }

    fn is_literal(&self, index: usize) -> bool {
        self.arguments.get(index).is_some_and(|argument| argument.is_literal)
    }

    pub fn text(&self, index: usize) -> Result<&str> {
        match self.any(index) {
            GoValue::Text(text) => Ok(text),
            _ => Err(self.wrong_type(index, "a string")),
        }
    }

    pub fn flag(&self, index: usize) -> Result<bool> {
        match self.any(index) {
            GoValue::Bool(flag) => Ok(*flag),
            _ => Err(self.wrong_type(index, "a bool")),
        }
    }

    pub fn int(&self, index: usize) -> Result<i64> {
        match self.any(index) {
            GoValue::Int(number) => Ok(*number),
            GoValue::Float(number) if self.is_literal(index) && number.fract() == 0.0 => {
                Ok(*number as i64)
            }
            _ => Err(self.wrong_type(index, "an int")),
        }
    }

    /// An `int` that counts something.
    pub fn count(&self, index: usize) -> Result<usize> {
        usize::try_from(self.int(index)?).map_err(|_| self.error("the count is negative"))
    }

    pub fn float(&self, index: usize) -> Result<f64> {
        match self.any(index) {
            GoValue::Float(number) => Ok(*number),
            GoValue::Int(number) if self.is_literal(index) => Ok(*number as f64),
            _ => Err(self.wrong_type(index, "a float64")),
        }
    }

    pub fn list(&self, index: usize) -> Result<Rc<List>> {
        let value = match self.any(index) {
            GoValue::Addresses(addresses) => &addresses.spelt_out(self.reader())?,
            other => other,
        };
        match value {
            GoValue::List(list) => Ok(list.clone()),
            _ => Err(self.wrong_type(index, "a list")),
        }
    }

    /// A list with everything in it read.
    pub fn loaded_list(&self, index: usize) -> Result<Rc<List>> {
        self.loaded(index)?;
        self.list(index)
    }

    /// A map. Go reads a missing one as empty.
    pub fn dict(&self, index: usize) -> Result<Rc<Dict>> {
        let value = match self.any(index) {
            GoValue::Missing | GoValue::Nil => &self.reader().dict(Entries::new()),
            other => other,
        };
        match value {
            GoValue::Dict(dict) if dict.type_name == ANY_DICT => Ok(dict.clone()),
            _ => Err(self.wrong_type(index, ANY_DICT)),
        }
    }

    pub fn entries(&self, index: usize) -> Result<Entries> {
        self.reader().entries(&*self.dict(index)?)
    }
}
