//! The lines that Rust and Python trade: the JSON of [`exact`], with these tags besides.
//!
//! | form | to | value |
//! | --- | --- | --- |
//! | `{"!template":"a"}` | both | trusted text, with or without Jinja in it |
//! | `{"!unsafe":"{{ a }}"}` | Python | text that only looks like a template |
//! | `{"!omit":null}` | both | `omit` |
//! | `{"!held":[0,"object",""]}` | Python | what stays in Rust: its number, kind and message |
//! | `{"!held":0}` | Rust | the same, coming back |
//! | `{"!undefined":"why"}` | Rust | an undefined value that a plugin made |
//! | `{"!secret":1}` | Rust | a secret |
//! | `{"!markup":"<b>"}` | both | Jinja's `Markup` |

use std::cell::RefCell;

use crate::error::{Error, ErrorKind, Result};
use crate::format::exact;
use crate::value::{Kind, Value};

/// What Python says next in a conversation.
pub(super) enum Reply {
    Call(String, Value),
    Result(Value),
    /// An error that Rust gave to a call, and that the plugin let through.
    Refusal(Error),
    Failure(Error),
}

/// The failures and objects of one conversation, which Python knows by their numbers.
#[derive(Default)]
pub(super) struct Held(RefCell<Vec<Value>>);

impl Held {
    pub fn encode(&self, message: &Value) -> Result<String> {
        exact::encode_with(message, &|value| self.tagged(value))
    }

    pub fn decode(&self, line: &str) -> Result<Reply> {
        let damaged = || Error::template("it gave text that is not Unicode, or nests too deep");
        let message = exact::decode_with(line, &|tag, content| self.untagged(tag, content));
        let message = message.map_err(|_| damaged())?;
        let Some([word, first, rest @ ..]) = message.as_list() else { return Err(damaged()) };
        Ok(match (word.as_str(), first.kind(), rest) {
            (Some("call"), Kind::Str(name), [arguments]) => {
                Reply::Call(name.to_string(), arguments.clone())
            }
            (Some("result"), _, []) => Reply::Result(first.clone()),
            (Some("refusal"), Kind::Failed(error), []) => Reply::Refusal(error.clone()),
            (Some("failure"), Kind::Str(why), []) => Reply::Failure(Error::template(why.as_str())),
            _ => return Err(damaged()),
        })
    }

    fn tagged(&self, value: &Value) -> Option<(&'static str, Value)> {
        let (kind, message) = match value.kind() {
            Kind::Str(text) if value.is_subclass() => return Some(("!markup", text.into())),
            Kind::Str(text) if ["{{", "{%", "{#"].iter().any(|start| text.contains(start)) => {
                return Some(("!unsafe", text.into()));
            }
            Kind::Str(text) if value.is_trusted() => return Some(("!template", text.into())),
            Kind::Omit => return Some(("!omit", Value::NULL)),
            Kind::Failed(error) if error.kind() == ErrorKind::Undefined => {
                ("undefined", error.message())
            }
            Kind::Failed(error) => ("broken", error.message()),
            Kind::Object(_) => ("object", ""),
            _ => return None,
        };
        let mut held = self.0.borrow_mut();
        held.push(value.clone());
        Some(("!held", vec![Value::from(held.len() - 1), kind.into(), message.into()].into()))
    }

    fn untagged(&self, tag: &str, content: &Value) -> Option<Value> {
        Some(match tag {
            "!held" => self.0.borrow().get(usize::try_from(content.as_i64()?).ok()?)?.clone(),
            "!undefined" => Value::failed(Error::new(ErrorKind::Undefined, content.as_str()?)),
            "!template" => Value::template(content.as_str()?),
            "!omit" => Value::new(Kind::Omit),
            "!secret" => content.clone().secret_if(true),
            "!markup" => content.clone().into_subclass(),
            _ => return None,
        })
    }
}
