//! The versions of Ansible that a project says it needs.

use std::fmt;

use super::{AnsibleVersion, HOW_TO_CHOOSE, SERIES, release_numbers};
use crate::error::{Error, Result};
use crate::project::Loader;
use crate::value::Origin;

const RUNTIME_FILE: &str = "meta/runtime.yml";
const REQUIREMENTS_FILE: &str = "requirements.txt";

/// Release N of the `ansible` package holds ansible-core 2.(N + 7), from release 3 on.
const BUNDLE_OFFSET: u32 = 7;
/// No series of either package has had more releases.
const MOST_RELEASES: u32 = 30;

pub(super) struct Pins(Vec<Pin>);

struct Pin {
    package: Package,
    /// All of them hold.
    bounds: Vec<Bound>,
    /// Whether it holds only for some Pythons or systems, so that any such pin will do.
    is_conditional: bool,
    written: String,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Package {
    Core,
    /// `ansible`, which is ansible-core with collections.
    Bundle,
}

/// One clause of a version specifier, such as `>=2.15` or `==2.18.*`.
struct Bound {
    operator: &'static str,
    numbers: Vec<u32>,
    has_wildcard: bool,
}

impl Bound {
    fn parse(clause: &str) -> Option<Self> {
        let operators = ["===", "==", "!=", "~=", ">=", "<=", ">", "<"];
        let operator = operators.into_iter().find(|operator| clause.starts_with(operator))?;
        let numbers = release_numbers(clause[operator.len()..].trim_start_matches([' ', 'v']))?;
        Some(Self { operator, numbers, has_wildcard: clause.ends_with('*') })
    }

    fn allows(&self, release: [u32; 3]) -> bool {
        let bound = [0, 1, 2].map(|at| self.numbers.get(at).copied().unwrap_or(0));
        let is_same =
            if self.has_wildcard { release.starts_with(&self.numbers) } else { release == bound };
        match self.operator {
            "!=" => !is_same,
            "~=" => {
                release >= bound && release.starts_with(&self.numbers[..self.numbers.len() - 1])
            }
            ">=" => release >= bound,
            "<=" => release <= bound,
            ">" => release > bound,
            "<" => release < bound,
            _ => is_same,
        }
    }
}

impl Pin {
    fn new(package: Package, specifier: &str, written: String, origin: Origin) -> Result<Self> {
        let mut bounds = Vec::new();
        for clause in specifier.split(',').map(str::trim).filter(|clause| !clause.is_empty()) {
            let Some(bound) = Bound::parse(clause) else {
                let message = format!("'{written}' is not a range of versions");
                return Err(Error::invalid(message).at(origin).with_hint(HOW_TO_CHOOSE));
            };
            bounds.push(bound);
        }
        Ok(Self { package, bounds, is_conditional: false, written, origin })
    }

    /// The pin on one line of a requirements file, if that names versions of Ansible.
    fn from_requirement(line: &str, origin: Origin) -> Result<Option<Self>> {
        // A comment, a continuation or an option such as `--hash` may follow.
        let line = line.split(['#', '\\']).next().unwrap_or_default();
        let line = line.split(" --").next().unwrap_or_default();
        let (requirement, marker) = line.split_once(';').unwrap_or((line, ""));
        let requirement = requirement.trim();
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let after_name = requirement.trim_start_matches(is_in_name);
        let name = &requirement[..requirement.len() - after_name.len()];
        let package = match name.to_ascii_lowercase().replace(['_', '.'], "-").as_str() {
            "ansible-core" => Package::Core,
            "ansible" => Package::Bundle,
            _ => return Ok(None),
        };
        let after_extras = after_name.rsplit(']').next().unwrap_or_default();
        let specifier = after_extras.trim_matches([' ', '\t', '(', ')']);
        if specifier.is_empty() || specifier.starts_with('@') {
            return Ok(None);
        }
        let pin = Self::new(package, specifier, requirement.to_owned(), origin)?;
        Ok(Some(Self { is_conditional: !marker.is_empty(), ..pin }))
    }

    fn allows(&self, version: AnsibleVersion) -> bool {
        let is_within = |release| self.bounds.iter().all(|bound| bound.allows(release));
        let Package::Bundle = self.package else { return is_within(version.numbers()) };
        let AnsibleVersion { minor, .. } = version;
        // Up to 2.10 the two packages had the same numbers.
        if minor <= 10 && is_within(version.numbers()) {
            return true;
        }
        let bundle = minor.saturating_sub(BUNDLE_OFFSET);
        bundle >= 3 && (0..MOST_RELEASES).any(|n| (0..3).any(|fix| is_within([bundle, n, fix])))
    }
}

impl Pins {
    pub fn read(loader: &Loader) -> Result<Self> {
        let mut pins = Vec::new();
        if loader.is_file(RUNTIME_FILE)
            && let Some(range) = loader.load(RUNTIME_FILE)?.get("requires_ansible")
            && !range.is_null()
        {
            let written = format!("requires_ansible {}", range.shown());
            pins.push(Pin::new(Package::Core, &range.text(), written, range.origin())?);
        }
        if loader.is_file(REQUIREMENTS_FILE) {
            let source = loader.source(REQUIREMENTS_FILE);
            let text = requirements_text(&loader.read_raw(REQUIREMENTS_FILE)?);
            for (index, line) in text.lines().enumerate() {
                pins.extend(Pin::from_requirement(line, source.line(index + 1))?);
            }
        }
        Ok(Self(pins))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn allow(&self, version: AnsibleVersion) -> bool {
        let (conditional, certain): (Vec<_>, Vec<_>) =
            self.0.iter().partition(|pin| pin.is_conditional);
        certain.iter().all(|pin| pin.allows(version))
            && (conditional.is_empty() || conditional.iter().any(|pin| pin.allows(version)))
    }

    /// The last allowed release of the nearest allowed series.
    pub fn nearest_to(&self, wanted: AnsibleVersion) -> Result<AnsibleVersion> {
        let mut minors: Vec<u32> = (0..wanted.minor + MOST_RELEASES).collect();
        minors.sort_by_key(|minor| minor.abs_diff(wanted.minor));
        for minor in minors {
            let known = SERIES.iter().find(|last| last.minor == minor);
            let last = known.map_or(0, |last| last.revision);
            // A pin may name a release that came out after this list was made.
            for revision in (0..=last).rev().chain(last + 1..last + MOST_RELEASES) {
                let version = AnsibleVersion::new(minor, revision);
                if self.allow(version) {
                    return Ok(version);
                }
            }
        }
        Err(Error::invalid(format!("no version of ansible-core meets {self}"))
            .with_hint(HOW_TO_CHOOSE))
    }
}

/// The names and numbers are ASCII, in UTF-8 or in the UTF-16 that PowerShell writes.
fn requirements_text(bytes: &[u8]) -> String {
    bytes.iter().filter(|byte| matches!(byte, 1..128)).map(|byte| char::from(*byte)).collect()
}

impl fmt::Display for Pins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pins: Vec<_> =
            self.0.iter().map(|pin| format!("{} ({})", pin.written, pin.origin)).collect();
        f.write_str(&pins.join(" and "))
    }
}
