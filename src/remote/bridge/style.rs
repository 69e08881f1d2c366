//! How a module takes its arguments. Ansible's protocol has it say so by words in its text.

use memchr::memmem;

pub(super) const ARGUMENTS_MARKER: &str = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>";

/// Stands for the import of `AnsibleModule` in the oldest Python modules.
pub(super) const COMMON_MARKER: &str = "#<<INCLUDE_ANSIBLE_MODULE_COMMON>>";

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
