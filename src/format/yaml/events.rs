//! A safe iterator over libyaml's parser events.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;

use unsafe_libyaml as unsafe_yaml;

use crate::error::{Error, Result};
use crate::format::without_bom;
use crate::value::{Origin, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScalarStyle {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EventKind<'a> {
    DocumentStart,
    DocumentEnd,
    Alias(String),
    Scalar(Cow<'a, str>, ScalarStyle),
    SequenceStart { flow: bool },
    SequenceEnd,
    MappingStart { flow: bool },
    MappingEnd,
}

#[derive(Clone, Debug)]
pub(crate) struct Event<'a> {
    pub kind: EventKind<'a>,
    pub anchor: Option<String>,
    /// In full, so `!!str` is `tag:yaml.org,2002:str`.
    pub tag: Option<String>,
    /// Bytes of the text, with any anchor, tag and quotes.
    pub span: Range<usize>,
    pub origin: Origin,
}

/// The events of `text`, which end after the first error.
pub(crate) fn yaml_events(text: &str, source: Source) -> impl Iterator<Item = Result<Event<'_>>> {
    let body = without_bom(text);
    let memory = Box::new(MaybeUninit::<unsafe_yaml::yaml_parser_t>::uninit());
    let parser = NonNull::from(Box::leak(memory)).cast();
    // SAFETY: the parser stays at one address until `drop`, as it must since it points at itself,
    // and
    // `Events` borrows the input for as long. Initializing can't fail: a failed allocation aborts.
    unsafe {
        let _ = unsafe_yaml::yaml_parser_initialize(parser.as_ptr());
        unsafe_yaml::yaml_parser_set_encoding(parser.as_ptr(), unsafe_yaml::YAML_UTF8_ENCODING);
        unsafe_yaml::yaml_parser_set_input_string(
            parser.as_ptr(),
            body.as_ptr(),
            body.len() as u64,
        );
    }
    Events { parser, text, skipped: text.len() - body.len(), source, finished: false }
}

struct Events<'a> {
    parser: NonNull<unsafe_yaml::yaml_parser_t>,
    text: &'a str,
    /// The length of the byte order mark, which libyaml would count as indentation.
    skipped: usize,
    source: Source,
    finished: bool,
}

impl<'a> Iterator for Events<'a> {
    type Item = Result<Event<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.finished {
            let mut raw = MaybeUninit::<unsafe_yaml::yaml_event_t>::uninit();
            // SAFETY: the parser is initialized. On success so is the event, which is copied, then
            // freed once.
            let event = unsafe {
                if unsafe_yaml::yaml_parser_parse(self.parser.as_ptr(), raw.as_mut_ptr()).fail {
                    self.finished = true;
                    return Some(Err(self.error()));
                }
                self.finished = raw.assume_init_ref().type_ == unsafe_yaml::YAML_STREAM_END_EVENT;
                let event = self.copy(raw.assume_init_ref());
                unsafe_yaml::yaml_event_delete(raw.as_mut_ptr());
                event
            };
            if event.is_some() {
                return event.map(Ok);
            }
        }
        None
    }
}

impl<'a> Events<'a> {
    /// # Safety
    /// `raw` must be a live event from the parser.
    unsafe fn copy(&self, raw: &unsafe_yaml::yaml_event_t) -> Option<Event<'a>> {
        let span = self.skipped + raw.start_mark.index as usize
            ..self.skipped + raw.end_mark.index as usize;
        // SAFETY: the event's type says which member of the union is set, and its pointers are null
        // or live.
        let (kind, anchor, tag) = unsafe {
            match raw.type_ {
                unsafe_yaml::YAML_SCALAR_EVENT => {
                    let scalar = raw.data.scalar;
                    let bytes = slice::from_raw_parts(scalar.value, scalar.length as usize);
                    let text = match self.text.get(span.clone()) {
                        Some(written) if written.as_bytes() == bytes => Cow::Borrowed(written),
                        _ => Cow::Owned(String::from_utf8_lossy(bytes).into_owned()),
                    };
                    (
                        EventKind::Scalar(text, style_of(scalar.style)),
                        owned(scalar.anchor),
                        owned(scalar.tag),
                    )
                }
                unsafe_yaml::YAML_SEQUENCE_START_EVENT => {
                    let start = raw.data.sequence_start;
                    let flow = start.style == unsafe_yaml::YAML_FLOW_SEQUENCE_STYLE;
                    (EventKind::SequenceStart { flow }, owned(start.anchor), owned(start.tag))
                }
                unsafe_yaml::YAML_MAPPING_START_EVENT => {
                    let start = raw.data.mapping_start;
                    let flow = start.style == unsafe_yaml::YAML_FLOW_MAPPING_STYLE;
                    (EventKind::MappingStart { flow }, owned(start.anchor), owned(start.tag))
                }
                unsafe_yaml::YAML_ALIAS_EVENT => {
                    (EventKind::Alias(owned(raw.data.alias.anchor)?), None, None)
                }
                unsafe_yaml::YAML_SEQUENCE_END_EVENT => (EventKind::SequenceEnd, None, None),
                unsafe_yaml::YAML_MAPPING_END_EVENT => (EventKind::MappingEnd, None, None),
                unsafe_yaml::YAML_DOCUMENT_START_EVENT => (EventKind::DocumentStart, None, None),
                unsafe_yaml::YAML_DOCUMENT_END_EVENT => (EventKind::DocumentEnd, None, None),
                _ => return None,
            }
        };
        let (line, column) = (raw.start_mark.line as usize, raw.start_mark.column as usize);
        Some(Event { kind, anchor, tag, span, origin: self.source.position(line + 1, column + 1) })
    }

    fn error(&self) -> Error {
        // SAFETY: the parser is initialized and idle, and its messages are null or static C
        // strings.
        let (parser, problem, context) = unsafe {
            let parser = self.parser.as_ref();
            (parser, owned(parser.problem.cast()), owned(parser.context.cast()))
        };
        let mut message = format!("invalid YAML: {}", problem.unwrap_or_default());
        let line = if parser.error == unsafe_yaml::YAML_READER_ERROR {
            let before = self.text.bytes().take(self.skipped + parser.problem_offset as usize);
            before.filter(|byte| *byte == b'\n').count() + 1
        } else {
            // The end of the input counts as a line of its own, which nobody can look at.
            (parser.problem_mark.line as usize + 1).min(self.text.lines().count())
        };
        if let Some(context) = context {
            message += &format!(", {context} that starts on line {}", parser.context_mark.line + 1);
        }
        let error = Error::syntax(message).at(self.source.line(line));
        let written = self.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let written = written.trim_start_matches(' ');
        if written.starts_with('\t') {
            error.with_hint("YAML is indented with spaces, never with tabs")
        } else if written.contains(": {{") || written.starts_with("- {{") {
            error.with_hint(QUOTE_TEMPLATES)
        } else {
            error
        }
    }
}

pub(super) const QUOTE_TEMPLATES: &str = "put quotes around a value that starts with {{";

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: the parser was initialized in a leaked box of this layout, and nothing uses it
        // after this.
        unsafe {
            unsafe_yaml::yaml_parser_delete(self.parser.as_ptr());
            drop(Box::from_raw(
                self.parser.as_ptr().cast::<MaybeUninit<unsafe_yaml::yaml_parser_t>>(),
            ));
        }
    }
}

/// # Safety
/// `text` must be null or a live C string.
unsafe fn owned(text: *const u8) -> Option<String> {
    if text.is_null() {
        return None;
    }
    // SAFETY: as the caller promises.
    let text = unsafe { CStr::from_ptr(text.cast()) };
    Some(text.to_string_lossy().into_owned())
}

fn style_of(style: unsafe_yaml::yaml_scalar_style_t) -> ScalarStyle {
    match style {
        unsafe_yaml::YAML_SINGLE_QUOTED_SCALAR_STYLE => ScalarStyle::SingleQuoted,
        unsafe_yaml::YAML_DOUBLE_QUOTED_SCALAR_STYLE => ScalarStyle::DoubleQuoted,
        unsafe_yaml::YAML_LITERAL_SCALAR_STYLE => ScalarStyle::Literal,
        unsafe_yaml::YAML_FOLDED_SCALAR_STYLE => ScalarStyle::Folded,
        _ => ScalarStyle::Plain,
    }
}
