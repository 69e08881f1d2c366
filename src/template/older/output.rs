//! Before 2.19 a template writes text, and a value is read back out of that.

use arcstr::ArcStr;

use super::views::{check_no_view, is_view};
use super::{Conversion, Older, not_followed};
use crate::error::Result;
use crate::format::{Rendered, parse_rendered_literal};
use crate::project::Loader;
use crate::python::{as_foreign, check_is_data, decode, downcast};
use crate::template::globals::Range;
use crate::template::output::Output;
use crate::template::syntax::Form;
use crate::template::tree::Template;
use crate::value::{Kind, Value};

/// The name in a template that is `{{ name }}` and nothing more.
pub(in crate::template) fn sole_name(source: &str, form: Form) -> Option<ArcStr> {
    let inside = match form {
        Form::Inline => {
            source.strip_suffix('\n').unwrap_or(source).strip_prefix("{{")?.strip_suffix("}}")?
        }
        Form::Expression => source,
        Form::File | Form::Condition => return None,
    };
    let name = inside.trim();
    if name.chars().all(|c| c.is_alphanumeric() || c == '_') { Some(name.into()) } else { None }
}

/// `value` as `set_fact` stores it.
pub(crate) fn fact_value(value: &Value, loader: &Loader) -> Value {
    let (Some(Conversion::Usual), Some(text)) = (Conversion::of(loader), value.as_str()) else {
        return value.clone();
    };
    let truth = match text.to_ascii_lowercase().as_str() {
        "true" | "yes" => true,
        "false" | "no" => false,
        _ => return value.clone(),
    };
    Value::from(truth).at(value.origin()).secret_if(value.is_secret())
}

impl Older<'_, '_> {
    /// The value of a template that only names a variable which is written as a number or as null.
    /// That is the one way for those to keep their type.
    pub(in crate::template) fn kept_scalar(self, template: &Template) -> Option<Value> {
        let name = template.sole_name.as_ref()?;
        let value = self.runtime.force(self.runtime.host_variable(None, name)?);
        if !is_number_or_null(&value) {
            return None;
        }
        self.runtime.variables.definition(name).filter(is_number_or_null)
    }

    /// Adds `node` to what a template has written. Anything undefined in it is an error at once.
    pub(in crate::template) fn write(self, out: &mut Output, node: &Value) -> Result<()> {
        if self.conversion == Conversion::Condition {
            *out = Output::One(node.clone());
            return Ok(());
        }
        let mut node = self.written(node)?;
        // A vault value is written as its text. Only a native container keeps the values in it.
        if self.conversion != Conversion::Native || node.as_str().is_some() {
            node = node.without_envelopes();
        }
        match out {
            Output::Empty => *out = Output::One(node),
            Output::One(first) => {
                let text = self.text(first)? + &self.text(&node)?;
                *out = Output::Text { text, secret: first.holds_secret() || node.holds_secret() };
            }
            Output::Text { text, secret } => {
                match node.as_str() {
                    Some(part) => text.push_str(part),
                    None => text.push_str(&self.text(&node)?),
                }
                *secret |= node.holds_secret();
                self.runtime.check_size(text.len())?;
            }
            Output::Failed(_) | Output::Sketch(_) => {}
        }
        Ok(())
    }

    /// `node` as plain data.
    fn written(self, node: &Value) -> Result<Value> {
        let runtime = self.runtime;
        if node.is_null() && self.conversion != Conversion::Native {
            return Ok(Value::from("").secret_if(node.is_secret()));
        }
        node.children().try_for_each(check_no_view)?;
        // A view that stands alone is written as a list.
        let node = &node.clone().verbatim_if(node.is_verbatim() && !is_view(node));
        if !node.holds_internal() {
            return node.wholly_defined().cloned();
        }
        let node = runtime.completed(node.clone())?;
        if downcast::<Range>(&node).is_none() {
            if as_foreign(&node).is_some() {
                return Ok(Value::from(runtime.text(&node)?).secret_if(node.is_secret()));
            }
            check_is_data(&node)?;
        }
        runtime.settle(&node)
    }

    fn text(self, node: &Value) -> Result<String> {
        match node.kind() {
            Kind::Bytes(bytes) => decode(bytes, "utf-8", "strict"),
            // Python prints no more than 4,300 digits, which is about this many bits.
            Kind::BigInt(number) if number.bits() > 14_284 => {
                Err(not_followed("printing an integer of over 4,300 digits"))
            }
            _ => Ok(self.runtime.text(node)?.into_owned()),
        }
    }

    /// The value of all that a template, a macro or a block wrote.
    pub(in crate::template) fn value_of(self, out: Output) -> Result<Value> {
        let text = match out {
            Output::Empty if self.conversion == Conversion::Native => return Ok(Value::NULL),
            Output::Empty => "".into(),
            Output::One(node) if self.keeps(&node) => return Ok(node),
            Output::One(node) if node.as_str().is_some() && !node.is_subclass() => node,
            Output::One(node) => Value::from(self.text(&node)?).secret_if(node.holds_secret()),
            Output::Text { text, secret } => Value::from(text).secret_if(secret),
            Output::Failed(error) => return Err(error),
            Output::Sketch(sketch) => return self.value_of(sketch.known),
        };
        self.runtime.charge(text.weight() / 256)?;
        self.converted(text)
    }

    /// The same for a macro or a block, whose one piece of text may be marked safe and stay so.
    pub(in crate::template) fn captured(self, out: Output) -> Result<Value> {
        let is_marked = self.conversion == Conversion::Usual
            && matches!(&out, Output::One(node) if node.is_subclass() && node.as_str().is_some());
        let value = self.value_of(out)?;
        Ok(if is_marked && value.as_str().is_some() { value.into_subclass() } else { value })
    }

    /// Whether one value alone comes out as it went in. It then keeps its origins, and each of its
    /// items its own secrecy.
    fn keeps(self, node: &Value) -> bool {
        match self.conversion {
            Conversion::Condition => true,
            Conversion::Never => false,
            _ if node.is_verbatim() => true,
            Conversion::Native => node.as_str().is_none(),
            Conversion::Usual => {
                matches!(node.kind(), Kind::List(_) | Kind::Map(_))
                    && !node.is_tuple()
                    && reads_back(node)
            }
        }
    }

    fn converted(self, value: Value) -> Result<Value> {
        let text = value.as_str().unwrap_or_default();
        let is_tried = match self.conversion {
            Conversion::Usual => text.starts_with(['[', '{']) || matches!(text, "True" | "False"),
            Conversion::Native => true,
            Conversion::Never | Conversion::Condition => false,
        };
        if !is_tried {
            return Ok(value.verbatim_if(false));
        }
        let takes_json_words = self.conversion == Conversion::Usual;
        let literal = match parse_rendered_literal(text, takes_json_words, self.runtime.limits()) {
            Rendered::Text => return Ok(value),
            Rendered::Literal(literal) => literal,
            Rendered::Exotic => return Err(not_followed("text that is a set or a complex number")),
        };
        // Quoted text keeps its quotes, and loses its escapes.
        let literal = match (literal.as_str(), text.chars().next()) {
            (Some(inside), Some(quote)) => format!("{quote}{inside}{quote}").into(),
            _ => literal,
        };
        self.runtime.limits().admit(literal.secret_if(value.is_secret()))
    }
}

fn is_number_or_null(value: &Value) -> bool {
    matches!(value.kind(), Kind::Null | Kind::Int(_) | Kind::BigInt(_) | Kind::Float(_))
}

/// Whether what Python prints for `value` is a literal of the same value.
fn reads_back(value: &Value) -> bool {
    match value.kind() {
        Kind::Null | Kind::Bool(_) | Kind::Int(_) | Kind::BigInt(_) | Kind::Bytes(_) => true,
        Kind::Str(_) => !value.is_subclass() && !value.is_verbatim(),
        Kind::Float(number) => number.is_finite(),
        Kind::List(items) => !value.is_subclass() && items.iter().all(reads_back),
        Kind::Map(map) => map.iter().all(|(key, item)| reads_back(key) && reads_back(item)),
        _ => false,
    }
}
