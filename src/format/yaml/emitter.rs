//! A safe wrapper around libyaml's emitter, which gives the bytes that Ansible's `to_yaml` gives.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::slice;

use unsafe_libyaml as unsafe_yaml;

use super::events::ScalarStyle;
use crate::error::{Error, Result};

/// libyaml escapes a character past U+FFFF, and its Rust translation doesn't. So each is written as
/// this pair, whose escapes are as wide as its own, and is put back afterwards.
const STAND_IN: &str = "\u{fffe}\u{1}";
const ESCAPED_STAND_IN: &str = "\\uFFFE\\x01";

/// How one document is laid out. Zero stands for libyaml's default.
#[derive(Default)]
pub(crate) struct Layout<'a> {
    pub indent: i32,
    pub width: i32,
    pub is_canonical: bool,
    pub line_break: &'a str,
    pub marks_start: bool,
    pub marks_end: bool,
    /// The major and minor number of a `%YAML` directive.
    pub version: Option<(i32, i32)>,
}

pub(crate) struct Scalar<'a> {
    pub tag: &'a CStr,
    pub text: &'a str,
    pub style: ScalarStyle,
    /// Whether a reader gives it this tag anyway if it has no quotes, and if it has them.
    pub implied: (bool, bool),
}

struct State {
    emitter: MaybeUninit<unsafe_yaml::yaml_emitter_t>,
    output: Vec<u8>,
}

/// Writes one document.
pub(crate) struct Emitter {
    /// libyaml keeps a pointer into this, so it is never moved or borrowed whole.
    state: NonNull<State>,
    marks_end: bool,
    /// The characters that [`STAND_IN`] replaced, in order.
    replaced: Vec<char>,
}

impl Emitter {
    pub fn new(layout: &Layout) -> Result<Self> {
        let state =
            Box::leak(Box::new(State { emitter: MaybeUninit::uninit(), output: Vec::new() }))
                .into();
        let mut this = Self { state, marks_end: layout.marks_end, replaced: Vec::new() };
        let line_break = match layout.line_break {
            "\r" => unsafe_yaml::yaml_break_t::YAML_CR_BREAK,
            "\r\n" => unsafe_yaml::yaml_break_t::YAML_CRLN_BREAK,
            _ => unsafe_yaml::yaml_break_t::YAML_LN_BREAK,
        };
        // SAFETY: the state lives until `drop`. Initializing can't fail: a failed allocation
        // aborts. The directive is two integers, and the event copies it.
        unsafe {
            let emitter = this.raw();
            let _ = unsafe_yaml::yaml_emitter_initialize(emitter);
            unsafe_yaml::yaml_emitter_set_output(
                emitter,
                append,
                (&raw mut (*state.as_ptr()).output).cast(),
            );
            unsafe_yaml::yaml_emitter_set_unicode(emitter, true);
            unsafe_yaml::yaml_emitter_set_indent(emitter, layout.indent);
            unsafe_yaml::yaml_emitter_set_width(emitter, layout.width);
            unsafe_yaml::yaml_emitter_set_canonical(emitter, layout.is_canonical);
            unsafe_yaml::yaml_emitter_set_break(emitter, line_break);
            let mut version = layout.version.map(|numbers| {
                let mut directive: unsafe_yaml::yaml_version_directive_t = std::mem::zeroed();
                (directive.major, directive.minor) = numbers;
                directive
            });
            let version = version.as_mut().map_or(ptr::null_mut(), ptr::from_mut);
            let no_tags = ptr::null_mut();
            this.emit(|event| {
                unsafe_yaml::yaml_stream_start_event_initialize(
                    event,
                    unsafe_yaml::YAML_UTF8_ENCODING,
                )
                .ok
            })?;
            this.emit(|event| {
                unsafe_yaml::yaml_document_start_event_initialize(
                    event,
                    version,
                    no_tags,
                    no_tags,
                    !layout.marks_start,
                )
                .ok
            })?;
        }
        Ok(this)
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Result<()> {
        let Scalar { tag, text, style, implied: (plain, quoted) } = scalar;
        let is_wide = |c: char| c > '\u{ffff}';
        self.replaced.extend(text.chars().filter(|c| is_wide(*c)));
        let text = text.replace(is_wide, STAND_IN);
        let length = i32::try_from(text.len())
            .map_err(|_| Error::invalid("the text is too long for YAML"))?;
        let (tag, style) = (tag.as_ptr().cast(), style.into());
        // SAFETY: the event copies the tag and the text, whose length is right.
        unsafe {
            self.emit(|event| {
                unsafe_yaml::yaml_scalar_event_initialize(
                    event,
                    ptr::null(),
                    tag,
                    text.as_ptr(),
                    length,
                    plain,
                    quoted,
                    style,
                )
                .ok
            })
        }
    }

    pub fn alias(&mut self, anchor: &CStr) -> Result<()> {
        // SAFETY: the event copies the anchor, which is a C string.
        unsafe {
            self.emit(|event| {
                unsafe_yaml::yaml_alias_event_initialize(event, anchor.as_ptr().cast()).ok
            })
        }
    }

    pub fn start_list(&mut self, anchor: Option<&CStr>, flow: bool) -> Result<()> {
        let style = if flow {
            unsafe_yaml::YAML_FLOW_SEQUENCE_STYLE
        } else {
            unsafe_yaml::YAML_BLOCK_SEQUENCE_STYLE
        };
        let tag = c"tag:yaml.org,2002:seq".as_ptr().cast();
        let anchor = anchor.map_or(ptr::null(), CStr::as_ptr).cast();
        // SAFETY: the tag is a C string, and so is the anchor unless it is null.
        unsafe {
            self.emit(|event| {
                unsafe_yaml::yaml_sequence_start_event_initialize(event, anchor, tag, true, style)
                    .ok
            })
        }
    }

    pub fn end_list(&mut self) -> Result<()> {
        // SAFETY: it takes nothing but the event.
        unsafe { self.emit(|event| unsafe_yaml::yaml_sequence_end_event_initialize(event).ok) }
    }

    pub fn start_map(&mut self, anchor: Option<&CStr>, flow: bool) -> Result<()> {
        let style = if flow {
            unsafe_yaml::YAML_FLOW_MAPPING_STYLE
        } else {
            unsafe_yaml::YAML_BLOCK_MAPPING_STYLE
        };
        let tag = c"tag:yaml.org,2002:map".as_ptr().cast();
        let anchor = anchor.map_or(ptr::null(), CStr::as_ptr).cast();
        // SAFETY: the tag is a C string, and so is the anchor unless it is null.
        unsafe {
            self.emit(|event| {
                unsafe_yaml::yaml_mapping_start_event_initialize(event, anchor, tag, true, style).ok
            })
        }
    }

    pub fn end_map(&mut self) -> Result<()> {
        // SAFETY: it takes nothing but the event.
        unsafe { self.emit(|event| unsafe_yaml::yaml_mapping_end_event_initialize(event).ok) }
    }

    pub fn finish(mut self) -> Result<String> {
        let is_implicit = !self.marks_end;
        // SAFETY: these take nothing but the event, and libyaml is idle when the output is taken.
        let output = unsafe {
            self.emit(|event| {
                unsafe_yaml::yaml_document_end_event_initialize(event, is_implicit).ok
            })?;
            self.emit(|event| unsafe_yaml::yaml_stream_end_event_initialize(event).ok)?;
            std::mem::take(&mut (*self.state.as_ptr()).output)
        };
        let text = String::from_utf8_lossy(&output);
        if self.replaced.is_empty() {
            return Ok(text.into_owned());
        }
        if text.matches(ESCAPED_STAND_IN).count() != self.replaced.len() {
            return Err(Error::unsupported(
                "kkvars can't write U+FFFE as YAML next to characters past U+FFFF",
            ));
        }
        let mut restored = String::with_capacity(text.len());
        let mut replaced = self.replaced.iter();
        for piece in text.split(ESCAPED_STAND_IN) {
            restored.push_str(piece);
            if let Some(&wide) = replaced.next() {
                restored += &format!("\\U{:08X}", u32::from(wide));
            }
        }
        Ok(restored)
    }

    fn raw(&self) -> *mut unsafe_yaml::yaml_emitter_t {
        // SAFETY: the state is live.
        unsafe { (&raw mut (*self.state.as_ptr()).emitter).cast() }
    }

    /// # Safety
    /// `initialize` must fill in the event whenever it returns true.
    unsafe fn emit(
        &mut self,
        initialize: impl FnOnce(*mut unsafe_yaml::yaml_event_t) -> bool,
    ) -> Result<()> {
        let mut event = MaybeUninit::uninit();
        // SAFETY: the emitter and the event are initialized, and the emitter frees the event.
        if initialize(event.as_mut_ptr())
            && unsafe { unsafe_yaml::yaml_emitter_emit(self.raw(), event.as_mut_ptr()).ok }
        {
            Ok(())
        } else {
            Err(Error::invalid("it can't be written as YAML with these options"))
        }
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        // SAFETY: the emitter was initialized in a leaked box, and nothing uses it after this.
        unsafe {
            unsafe_yaml::yaml_emitter_delete(self.raw());
            drop(Box::from_raw(self.state.as_ptr()));
        }
    }
}

/// # Safety
/// `output` must point to a `Vec<u8>`, and `bytes` to `length` bytes.
unsafe fn append(output: *mut c_void, bytes: *mut u8, length: u64) -> i32 {
    // SAFETY: as the caller promises.
    unsafe {
        (*output.cast::<Vec<u8>>()).extend_from_slice(slice::from_raw_parts(bytes, length as usize))
    };
    1
}

impl From<ScalarStyle> for unsafe_yaml::yaml_scalar_style_t {
    fn from(style: ScalarStyle) -> Self {
        match style {
            ScalarStyle::Plain => unsafe_yaml::YAML_PLAIN_SCALAR_STYLE,
            ScalarStyle::SingleQuoted => unsafe_yaml::YAML_SINGLE_QUOTED_SCALAR_STYLE,
            ScalarStyle::DoubleQuoted => unsafe_yaml::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
            ScalarStyle::Literal => unsafe_yaml::YAML_LITERAL_SCALAR_STYLE,
            ScalarStyle::Folded => unsafe_yaml::YAML_FOLDED_SCALAR_STYLE,
        }
    }
}
