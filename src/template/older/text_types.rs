//! Before 2.19 text has one of several Python types, and `type_debug` tells which.

use super::{Older, not_followed};
use crate::error::Result;
use crate::python::Args;
use crate::template::plugins::Filter;
use crate::template::tree::{Comparison, Expr};
use crate::value::Value;

const PLAIN: &str = "str";
const FROM_YAML: &str = "AnsibleUnicode";
const UNSAFE: &str = "AnsibleUnsafeText";

impl Older<'_, '_> {
    /// As in Ansible, one unsafe variable makes unsafe what the template gives.
    pub(in crate::template) fn note_read(self, variable: &Value) {
        if variable.holds_unsafe() {
            self.runtime.has_read_unsafe.set(true);
        }
    }

    /// `input | type_debug`. `compared_with` has the names that it is only compared with.
    pub(in crate::template) fn type_name(
        self,
        filter: &Filter,
        input: &Expr,
        compared_with: Option<&[Expr]>,
    ) -> Result<Value> {
        let value = self.runtime.frozen_argument(input)?;
        if value.as_str().is_some() && !value.is_subclass() {
            let name = marked_type(&value);
            let is_like_unsafe = |names| is_among(name, names) == is_among(UNSAFE, names);
            if self.keeps_marks(input) || compared_with.is_some_and(is_like_unsafe) {
                return Ok(Value::from(name).secret_if(value.is_secret()));
            }
        }
        self.runtime.apply(filter, &value, Args::positional(&[]))
    }

    /// The first operand of a comparison. Most that ask for a type don't care which text has.
    pub(in crate::template) fn compared(
        self,
        first: &Expr,
        links: &[(Comparison, Expr)],
    ) -> Result<Value> {
        if let (Expr::Filter(filter, input, arguments), [(comparison, names)]) = (first, links)
            && filter.name == "type_debug"
            && arguments.is_empty()
            && let Some(names) = constants_compared(*comparison, names)
        {
            return self.type_name(filter, input, Some(names));
        }
        self.runtime.operand(first)
    }

    /// Whether text that `expr` gives has its mark if it is unsafe.
    fn keeps_marks(self, expr: &Expr) -> bool {
        match expr {
            Expr::Constant(_) | Expr::Concat(_) => true,
            Expr::Name(name) => self.runtime.frames.borrow().find(name).is_err(),
            Expr::Attribute(parent, _) => self.keeps_marks(parent),
            Expr::Item(parts) => self.keeps_marks(&parts[0]),
            Expr::Default(choices) => choices.iter().all(|choice| self.keeps_marks(choice)),
            _ => false,
        }
    }

    pub(super) fn type_of_text(self, text: &Value) -> Result<&'static str> {
        let name = marked_type(text);
        // Some filters and methods keep the type of unsafe text, and some don't.
        if [PLAIN, FROM_YAML].contains(&name) && self.runtime.has_read_unsafe.get() {
            return Err(not_followed("the type of text that is computed beside unsafe text")
                .with_hint("test it with 'is string'"));
        }
        Ok(name)
    }
}

/// Whether this filter is known to give unsafe text for `input`.
pub(super) fn stays_unsafe(filter: &str, input: &Value) -> bool {
    #[rustfmt::skip]
    const KEEPING: [&str; 10] = [
        "basename", "capitalize", "center", "dirname", "first", "last", "lower", "replace",
        "trim", "upper",
    ];
    input.is_wholly_unsafe() && KEEPING.contains(&filter)
}

fn marked_type(text: &Value) -> &'static str {
    if text.is_decrypted() {
        "AnsibleVaultEncryptedUnicode"
    } else if text.is_verbatim() {
        "NativeJinjaText"
    } else if text.holds_unsafe() {
        UNSAFE
    } else if text.is_spelt_in_yaml() {
        FROM_YAML
    } else {
        PLAIN
    }
}

/// All that a comparison asks its first operand to be equal to, if those are constants.
fn constants_compared(comparison: Comparison, other: &Expr) -> Option<&[Expr]> {
    let all = match (comparison, other) {
        (Comparison::Equal | Comparison::NotEqual, _) => std::slice::from_ref(other),
        (Comparison::In | Comparison::NotIn, Expr::List(items) | Expr::Tuple(items)) => items,
        _ => return None,
    };
    all.iter().all(|item| matches!(item, Expr::Constant(_))).then_some(all)
}

fn is_among(name: &str, constants: &[Expr]) -> bool {
    constants.iter().any(|it| matches!(it, Expr::Constant(text) if text.as_str() == Some(name)))
}

/// What `pattern.format(args)` gives. Python hands back the pattern, or a lone padded argument, if
/// that is the whole result. It then keeps its type.
pub(in crate::template) fn formatted(result: Value, pattern: &Value, args: Args) -> Value {
    let is_handed_back = |text: &Value| text.is_verbatim() && *text == result;
    let is_padded =
        pattern.as_str().is_some_and(|pattern| !pattern.ends_with(":}") && pattern.contains(':'));
    let is_verbatim = is_handed_back(pattern) || (is_padded && args.values().any(is_handed_back));
    result.verbatim_if(is_verbatim)
}
