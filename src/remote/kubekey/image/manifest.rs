//! Manifests, in OCI's and Docker's forms.

use std::fmt;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::reference::Digest;
use crate::error::{Error, Result};
use crate::remote::kubekey::failure;

const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
const OCI_IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
const DOCKER_INDEX: &str = "application/vnd.docker.distribution.manifest.list.v2+json";
const DOCKER_IMAGE: &str = "application/vnd.docker.distribution.manifest.v2+json";

pub(super) const MEDIA_TYPES: [&str; 4] = [OCI_INDEX, OCI_IMAGE, DOCKER_INDEX, DOCKER_IMAGE];

/// An image's list of blobs, or an index of images. Its bytes are kept, since they are its name.
pub(super) struct Manifest {
    pub bytes: Vec<u8>,
    pub media_type: &'static str,
    pub parts: Parts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Parts {
    media_type: String,
    pub manifests: Vec<Descriptor>,
    pub config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    #[serde(default)]
    media_type: String,
    pub digest: Digest,
    pub size: u64,
    pub platform: Option<Platform>,
}

/// An image's configuration has the same fields.
#[derive(Deserialize)]
pub(super) struct Platform {
    os: String,
    architecture: String,
    variant: Option<String>,
}

impl Manifest {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let parts: Parts = serde_json::from_slice(&bytes).map_err(unreadable)?;
        // OCI's manifests need not say what they are.
        let media_type = match MEDIA_TYPES.iter().find(|known| **known == parts.media_type) {
            Some(known) => known,
            None if parts.media_type.is_empty() && parts.config.is_some() => OCI_IMAGE,
            None if parts.media_type.is_empty() && !parts.manifests.is_empty() => OCI_INDEX,
            None => return Err(failure("its manifest is neither OCI's nor Docker's version 2")),
        };
        Ok(Self { bytes, media_type, parts })
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    /// The configuration and the layers, but for those that their licence keeps on one server.
    pub fn blobs(&self) -> impl Iterator<Item = &Descriptor> {
        let blobs = self.parts.config.iter().chain(self.parts.layers.iter().flatten());
        blobs.filter(|Descriptor { media_type, .. }| {
            !media_type.contains(".foreign.") && !media_type.contains(".nondistributable.")
        })
    }

    /// An index of the entries at these positions, byte for byte as KubeKey writes it.
    pub fn narrowed_to(&self, positions: &[usize]) -> Result<Self> {
        let whole: Json = serde_json::from_slice(&self.bytes).map_err(unreadable)?;
        let entries: Vec<_> = positions.iter().map(|at| &whole["manifests"][at]).collect();
        let mut index =
            json!({"manifests": entries, "mediaType": self.media_type, "schemaVersion": 2});
        index.sort_all_objects();
        let mut text = index.to_string();
        for (plain, escaped) in [('<', r"\u003c"), ('>', r"\u003e"), ('&', r"\u0026")] {
            text = text.replace(plain, escaped);
        }
        Self::parse(text.into_bytes())
    }
}

pub(super) fn unreadable(cause: serde_json::Error) -> Error {
    failure(format!("its description can't be read: {cause}"))
}

impl Platform {
    /// Whether it is `os/architecture`, or that and `/variant`.
    pub fn is(&self, wanted: &str) -> bool {
        let plain = self.to_string();
        wanted == plain || self.variant.as_ref().is_some_and(|it| wanted == format!("{plain}/{it}"))
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)
    }
}
