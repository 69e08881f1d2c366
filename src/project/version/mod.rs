//! Which ansible-core the project is written for.

mod installed;
mod pins;
mod shims;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use pins::Pins;

use super::Loader;
use crate::error::{Error, Result};
use crate::value::{Kind, Value};

/// The last known release of each series that kkvars can follow, oldest first.
const SERIES: [AnsibleVersion; 9] = [
    AnsibleVersion::new(14, 18),
    AnsibleVersion::new(15, 13),
    AnsibleVersion::new(16, 20),
    AnsibleVersion::new(17, 14),
    AnsibleVersion::new(18, 19),
    AnsibleVersion::new(19, 15),
    AnsibleVersion::new(20, 10),
    AnsibleVersion::new(21, 6),
    AnsibleVersion::new(22, 0),
];
const OLDEST: AnsibleVersion = AnsibleVersion::new(14, 0);

/// A release of ansible-core. `"2.18"` parses as the last known release of that series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AnsibleVersion {
    minor: u32,
    revision: u32,
}

impl Default for AnsibleVersion {
    fn default() -> Self {
        Self::new(19, 15)
    }
}

impl AnsibleVersion {
    const fn new(minor: u32, revision: u32) -> Self {
        Self { minor, revision }
    }

    /// Its major, minor and revision numbers.
    pub fn numbers(self) -> [u32; 3] {
        [2, self.minor, self.revision]
    }

    /// Whether it is from before 2.19, which rewrote templates.
    pub(crate) fn has_older_templates(self) -> bool {
        self.minor < 19
    }

    fn from_numbers(numbers: &[u32]) -> Option<Self> {
        match *numbers {
            [2, minor, revision] => Some(Self::new(minor, revision)),
            [2, minor] => {
                let known = SERIES.into_iter().find(|last| last.minor == minor);
                Some(known.unwrap_or(Self::new(minor, 0)))
            }
            _ => None,
        }
    }
}

/// The numbers of a release such as `2.18.1`. A suffix such as `rc1` or `.post0` is left out.
fn release_numbers(text: &str) -> Option<Vec<u32>> {
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    text[..end].trim_end_matches('.').split('.').map(|number| number.parse().ok()).collect()
}

impl FromStr for AnsibleVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = release_numbers(text.trim()).unwrap_or_default();
        match Self::from_numbers(&numbers) {
            Some(version) if version >= OLDEST => Ok(version),
            Some(_) => Err(Error::unsupported(format!(
                "kkvars follows ansible-core 2.14 and later, not {text}"
            ))),
            None => Err(Error::invalid(format!(
                "'{text}' is not a version of ansible-core, such as 2.18 or 2.18.19"
            ))),
        }
    }
}

impl fmt::Display for AnsibleVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "2.{}.{}", self.minor, self.revision)
    }
}

/// The version whose rules hold, and why.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VersionChoice {
    /// What the `ansible_version` variable reports.
    pub version: AnsibleVersion,
    /// Why this one, for people.
    pub reason: String,
}

impl Default for VersionChoice {
    fn default() -> Self {
        let reason = "the project pins none, and no Ansible was found".to_owned();
        Self { version: AnsibleVersion::default(), reason }
    }
}

impl Loader {
    /// The ansible-core whose rules the project's templates follow.
    pub fn ansible_version(&self) -> &VersionChoice {
        &self.version
    }

    #[inline]
    pub(crate) fn has_older_templates(&self) -> bool {
        self.version.version.has_older_templates()
    }

    /// Whether the project follows ansible-core 2.`minor`, or a later one.
    pub(crate) fn follows_at_least(&self, minor: u32) -> bool {
        self.version.version.minor >= minor
    }

    /// The version that was asked for, else the installed one if the pins allow it, else the
    /// nearest to the default that they allow.
    pub(super) fn choose_version(
        &self,
        asked: Option<AnsibleVersion>,
        settings_file: &Path,
    ) -> Result<VersionChoice> {
        if let Some(version) = asked {
            return Ok(VersionChoice { version, reason: "--ansible-version names it".into() });
        }
        if let Some(choice) = self.configured_version(settings_file)? {
            return Ok(choice);
        }
        let pins = Pins::read(self)?;
        let choice = match self.installed_version() {
            Some(version) if pins.is_empty() => VersionChoice {
                version,
                reason: "it is installed, and nothing pins another".into(),
            },
            Some(version) if pins.allow(version) => {
                VersionChoice { version, reason: format!("it is installed, and meets {pins}") }
            }
            None if pins.is_empty() => VersionChoice::default(),
            installed => {
                let mut reason = format!("it is the nearest to 2.19 that meets {pins}");
                if let Some(installed) = installed {
                    reason += &format!("; the installed {installed} does not");
                }
                VersionChoice { version: pins.nearest_to(AnsibleVersion::default())?, reason }
            }
        };
        if choice.version < OLDEST {
            let VersionChoice { version, reason } = &choice;
            let message = format!(
                "templates follow ansible-core 2.14, the oldest that kkvars knows, \
                 and not {version}: {reason}"
            );
            self.warn(Error::unsupported(message).with_hint(HOW_TO_CHOOSE));
        }
        Ok(choice)
    }

    fn configured_version(&self, file: &Path) -> Result<Option<VersionChoice>> {
        if !self.is_file(file) {
            return Ok(None);
        }
        // Whoever reads the rest of the file reports its faults.
        let Ok(settings) = self.load(file) else { return Ok(None) };
        let Some(written) = settings.get("ansible_version") else { return Ok(None) };
        let version =
            spelling(written).parse().map_err(|error: Error| error.at(written.origin()))?;
        let reason = format!("ansible_version at {} names it", written.origin());
        Ok(Some(VersionChoice { version, reason }))
    }
}

const HOW_TO_CHOOSE: &str = "choose one with --ansible-version, or ansible_version in kkvars.yml";

/// Without quotes, YAML reads 2.20 as the number 2.2.
fn spelling(version: &Value) -> String {
    match version.kind() {
        Kind::Float(number) => format!("{number:.2}"),
        _ => version.shown(),
    }
}
