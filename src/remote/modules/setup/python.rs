//! Facts about the Python that modules run in. A host without one has none of them.

use super::{Host, Subset};
use crate::remote::modules::support::map;
use crate::value::{Map, Value};

pub const SUBSETS: &[Subset] = &[Subset { names: "python", facts: python, ..Subset::MINIMAL }];

/// The fact, without a prefix, that says which Python was found where none was chosen.
pub const DISCOVERED_PYTHON: &str = "discovered_interpreter_python";

/// Prints a line each for the version, its parts, the implementation, TLS, the executable, the
/// bits in an address and the name of summer time. It reads no module's file and skips Python's
/// cleanup, which would take as long as the other facts.
pub const QUESTION: &str = "import sys, time
ssl = any(finder.find_spec('_ssl', None) for finder in sys.meta_path)
print(sys.version.split()[0])
print(*sys.version_info)
print(sys.implementation.name, ssl, sys.executable, sep='\\n')
print(sys.maxsize.bit_length() + 1, time.tzname[1], sep='\\n', flush=True)
sys.modules['posix']._exit(0)";

fn answer(host: &Host, line: usize) -> Option<String> {
    host.reply.text("python")?.lines().nth(line).map(str::to_owned)
}

pub fn version(host: &Host) -> Option<String> {
    answer(host, 0)
}

fn executable(host: &Host) -> Option<String> {
    answer(host, 4)
}

pub fn bits(host: &Host) -> Option<String> {
    answer(host, 5)
}

pub fn summer_time(host: &Host) -> Option<String> {
    answer(host, 6)
}

/// Where a Python that wasn't chosen was found.
pub fn discovered_path(host: &Host) -> Option<String> {
    answer(host, 7)
}

fn python(host: &Host) -> Map {
    let Some(parts) = answer(host, 1) else { return Map::new() };
    let mut version = Map::new();
    let names = ["major", "minor", "micro", "releaselevel", "serial"];
    for (name, part) in names.into_iter().zip(parts.split(' ')) {
        match part.parse::<u32>() {
            Ok(number) => version.insert(name, number),
            Err(_) => version.insert(name, part),
        };
    }
    let python = map! {
        "version": version.clone(),
        "version_info": version.values().collect::<Value>(),
        "executable": executable(host),
        "has_sslcontext": answer(host, 3).as_deref() == Some("True"),
        "type": answer(host, 2),
    };
    map! {"python": python}
}
