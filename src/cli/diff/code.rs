//! Tells code from data.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// What a script can import or source, though it has no `#!` line.
const EXTENSIONS: [&str; 17] = [
    "bash", "cjs", "js", "jar", "lua", "mjs", "php", "pl", "pm", "pth", "py", "pyc", "rb", "sh",
    "so", "ts", "zsh",
];

/// Whether the file called `name`, whose content is at `real`, is a program or a part of one.
///
/// The permission to execute says little: some repositories give it to every file.
pub fn is_code(name: &Path, real: &Path) -> bool {
    if name.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found == *known)) {
        return true;
    }
    let mut start = [0; 4];
    let is_read = real.is_file() && File::open(real).and_then(|mut it| it.read(&mut start)).is_ok();
    is_read && (start.starts_with(b"#!") || start == *b"\x7fELF")
}

/// Whether an installed program runs the project's own plugins.
pub fn loads_plugins(program: &Path) -> bool {
    program.ends_with("ansible-playbook")
}
