//! The names of images and of their parts.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::error::{Error, Result};

const DOCKER_HUB: &str = "docker.io";

/// `registry/repository:tag`, or the same with `@` and a digest. All are safe as parts of a path.
#[derive(Clone)]
pub(super) struct Reference {
    pub registry: String,
    pub repository: String,
    /// The tag or the digest.
    pub version: String,
}

impl Reference {
    /// An entry of `manifests`. As in KubeKey, what precedes the first slash is always the
    /// registry, and a name without one is Docker's own.
    pub fn of_image(name: &str) -> Result<Self> {
        if name.contains('/') {
            Self::parse(name)
        } else {
            Self::parse(&format!("{DOCKER_HUB}/library/{name}"))
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        // A template that joins the parts with a colon puts one before a digest too.
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            let registry = r"(?:[[:alnum:]][[:word:].-]*|\[[[:xdigit:]:]+\])(?::[0-9]+)?";
            let part = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
            let (tag, digest) = (r"[[:word:]][[:word:].-]*", r"sha256:[0-9a-f]{64}");
            let form =
                format!("^({registry})/({part}(?:/{part})*)(?::({tag}))?(?:[@:]({digest}))?$");
            Regex::new(&form).expect("the pattern is valid")
        });
        let Some(found) = FORM.captures(text) else {
            let message = format!("'{text}' is no image name of the form registry/repository:tag");
            return Err(Error::invalid(message));
        };
        let version = found.get(4).or(found.get(3)).map_or("latest", |version| version.as_str());
        Ok(Self { registry: found[1].into(), repository: found[2].into(), version: version.into() })
    }

    /// The server behind the registry's name.
    pub fn host(&self) -> &str {
        if self.registry == DOCKER_HUB { "registry-1.docker.io" } else { &self.registry }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if is_digest(&self.version) { '@' } else { ':' };
        write!(f, "{}/{}{separator}{}", self.registry, self.repository, self.version)
    }
}

pub(super) fn is_digest(version: &str) -> bool {
    version.contains(':')
}

/// `sha256:` and 64 digits. It names files, so a registry's is checked as it is read.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(super) struct Digest(String);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self::from_hash(Sha256::new_with_prefix(bytes))
    }

    pub fn from_hash(hash: Sha256) -> Self {
        Self(format!("sha256:{}", hex::encode(hash.finalize())))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = text.strip_prefix("sha256:").unwrap_or_default();
        if digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            Ok(Self(text))
        } else {
            Err(format!("'{text}' is no SHA-256 digest"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_completed_or_refused() {
        let digest = format!("sha256:{}", "a".repeat(64));
        let read = |name: &str| Reference::of_image(name).map(|it| it.to_string()).ok();
        assert_eq!(read("pause").unwrap(), "docker.io/library/pause:latest");
        assert_eq!(read("r.example:5000/a/b_c:v1.2").unwrap(), "r.example:5000/a/b_c:v1.2");
        for separator in ["@", ":", ":v1@"] {
            let name = format!("r.example/a{separator}{digest}");
            assert_eq!(read(&name).unwrap(), format!("r.example/a@{digest}"));
        }
        for wrong in ["../a:1", "r.example/../a", "r.example/A", "r.example/a:<no value>", ""] {
            assert_eq!(read(wrong), None, "{wrong}");
        }
        assert!(Digest::try_from("sha256:../../x".to_owned()).is_err());
    }
}
