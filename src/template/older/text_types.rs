//! Before 2.19 text has one of several Python types, and `type_debug` tells which.

use std::cell::Cell;

use super::{Older, not_followed};
use crate::error::Result;
use crate::python::Args;
use crate::value::Value;

/// What a render has done that bears on the type of the text that it computes.
#[derive(Default)]
pub(in crate::template) struct TextHistory {
    /// A fact, a result, a lookup or `!unsafe` text.
    pub has_read_unsafe: Cell<bool>,
    /// The body of a `set` block, whose type depends on each piece in it.
    pub has_captured: Cell<bool>,
}

impl Older<'_, '_> {
    /// As in Ansible, one unsafe variable makes unsafe what the template gives.
    pub(in crate::template) fn note_read(self, variable: &Value) {
        if variable.holds_unsafe() {
            self.runtime.text_history.has_read_unsafe.set(true);
        }
    }

    pub(super) fn type_of_text(self, text: &Value) -> Result<&'static str> {
        let history = &self.runtime.text_history;
        Ok(if text.is_decrypted() {
            "AnsibleVaultEncryptedUnicode"
        } else if text.is_verbatim() {
            "NativeJinjaText"
        } else if text.holds_unsafe() {
            "AnsibleUnsafeText"
        } else if text.is_spelt_in_yaml() {
            "AnsibleUnicode"
        } else if !history.has_read_unsafe.get() {
            "str"
        } else if history.has_captured.get() {
            return Err(not_followed("the type of text after a set block, beside unsafe text"));
        } else {
            // Nearly all that is made of unsafe text keeps its type.
            "AnsibleUnsafeText"
        })
    }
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
