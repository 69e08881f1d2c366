//! The words in a module's text that Ansible's module protocol gives a meaning to.
//!
//! A module may be in any language, so the protocol defines these as text, wherever they stand,
//! even in a comment. This is the one place in the bridge that searches code as text.

use memchr::memmem;

use crate::python::raw_bytes;
use crate::value::{Map, Value, python};

const ARGUMENTS_MARKER: &str = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>";

/// Stands for the import of `AnsibleModule` in the oldest Python modules.
const COMMON_MARKER: &str = "#<<INCLUDE_ANSIBLE_MODULE_COMMON>>";

/// How a module takes its arguments.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// It imports `module_utils`.
    Python,
    /// Its one argument is a file of JSON.
    JsonFile,
    /// The JSON replaces a marker in its text.
    Embedded,
    /// Its one argument is a file of `key=value` words.
    WordsFile,
}

impl Style {
    pub fn of(code: &[u8]) -> Self {
        let holds = |text: &str| memmem::find(code, text.as_bytes()).is_some();
        let is_binary = code.iter().take(1024).any(|byte| *byte == 0);
        if is_binary {
            Self::JsonFile
        } else if holds(COMMON_MARKER) || imports_utilities(&String::from_utf8_lossy(code)) {
            Self::Python
        } else if holds(ARGUMENTS_MARKER) {
            Self::Embedded
        } else if holds("WANT_JSON") {
            Self::JsonFile
        } else {
            Self::WordsFile
        }
    }
}

/// Words that read as an import of `module_utils` are the marker of a Python module.
fn imports_utilities(code: &str) -> bool {
    for line in code.lines().filter(|line| line.contains("module_utils")) {
        let words: Vec<_> = line.split_whitespace().collect();
        for (keyword, name) in words.iter().zip(words.iter().skip(1)) {
            let is_import =
                *keyword == "import" || (*keyword == "from" && words.contains(&"import"));
            let is_utility = name.starts_with("ansible.module_utils")
                || name.starts_with("ansible_collections.")
                || name.starts_with("..");
            if is_import && is_utility {
                return true;
            }
        }
    }
    false
}

/// A Python module's text, with an import in place of [`COMMON_MARKER`].
pub(super) fn with_common_import(code: &[u8]) -> Vec<u8> {
    let import = "from ansible.module_utils.basic import *";
    raw_bytes::to_bytes(&raw_bytes::to_text(code).replace(COMMON_MARKER, import))
}

/// The text of a [`Style::Embedded`] module, with what each marker stands for in its place. `json`
/// is the text of `arguments`.
pub(super) fn with_arguments(code: &[u8], arguments: &Map, json: String) -> Vec<u8> {
    let internal = |name| arguments.get(name).cloned().unwrap_or_default();
    let facility = format!("syslog.{}", internal("_ansible_syslog_facility").text());
    let filesystems = internal("_ansible_selinux_special_fs");
    let filesystems: Vec<_> = filesystems.children().map(Value::text).collect();
    let mut code = raw_bytes::to_text(code);
    for (marker, text) in [
        ("\"<<ANSIBLE_VERSION>>\"", python::repr(&internal("_ansible_version"))),
        ("<<SELINUX_SPECIAL_FILESYSTEMS>>", filesystems.join(",")),
        ("syslog.LOG_USER", facility),
        (
            "\"<<INCLUDE_ANSIBLE_MODULE_COMPLEX_ARGS>>\"",
            python::repr(&Value::bytes(json.as_bytes())),
        ),
        (ARGUMENTS_MARKER, json),
    ] {
        code = code.replace(marker, &text);
    }
    raw_bytes::to_bytes(&code)
}
