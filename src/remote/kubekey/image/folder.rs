//! `local://`: images in a folder, laid out as in KubeKey's artifacts.
//!
//! All images share `blobs/DIGEST`. Each has `HOST/REPOSITORY/manifests/DIGEST`, beside which the
//! file `layout` gives each tag's digest.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest as _, Sha256};

use super::Repository;
use super::manifest::{Descriptor, Manifest};
use super::reference::{Digest, Reference, is_digest};
use crate::error::{Error, Result};
use crate::remote::kubekey::output_file::{self, OutputFile};
use crate::remote::kubekey::{Job, failure, http};

const MODE: u32 = 0o644;

/// Two hosts that add a tag at once must not lose one.
static TAGGING: Mutex<()> = Mutex::new(());

pub(super) struct Folder<'a> {
    job: &'a Job<'a>,
    blobs: PathBuf,
    manifests: PathBuf,
    image: Reference,
}

impl<'a> Folder<'a> {
    pub fn new(job: &'a Job, path: &str, image: Reference) -> Self {
        let top = job.loader.absolute(path);
        let manifests = top.join(image.host()).join(&image.repository).join("manifests");
        Self { job, blobs: top.join("blobs"), manifests, image }
    }

    fn tags(&self) -> Result<BTreeMap<String, Digest>> {
        let layout = self.manifests.join("layout");
        if !self.job.loader.exists(&layout) {
            return Ok(BTreeMap::new());
        }
        let text = self.job.loader.read_text(&layout)?.data;
        serde_json::from_str(&text).map_err(|cause| Error::io(&layout, cause))
    }

    fn path_of(&self, blob: &Descriptor) -> PathBuf {
        self.blobs.join(blob.digest.as_str())
    }
}

impl Repository for Folder<'_> {
    fn reference(&self) -> &Reference {
        &self.image
    }

    fn manifest(&self, version: &str) -> Result<Vec<u8>> {
        if is_digest(version) {
            return self.job.loader.read_raw(self.manifests.join(version));
        }
        match self.tags()?.get(version) {
            Some(digest) => self.manifest(digest.as_str()),
            None => Err(Error::io(&self.manifests, format!("there is no tag {version} here"))),
        }
    }

    fn put_manifest(&self, version: &str, manifest: &Manifest) -> Result<()> {
        let (loader, digest) = (self.job.loader, manifest.digest());
        output_file::write(loader, self.manifests.join(digest.as_str()), MODE, &manifest.bytes)?;
        if is_digest(version) {
            return Ok(());
        }
        let _turn = TAGGING.lock();
        let mut tags = self.tags()?;
        tags.insert(version.to_owned(), digest);
        let layout = format!("{:#}", json!(tags));
        output_file::write(loader, self.manifests.join("layout"), MODE, layout.as_bytes())
    }

    /// KubeKey leaves part of a blob behind when it is interrupted.
    fn has_blob(&self, blob: &Descriptor) -> Result<bool> {
        Ok(self.job.loader.metadata(self.path_of(blob))?.is_some_and(|it| it.len == blob.size))
    }

    fn blob(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        self.job.loader.stream(self.path_of(blob))
    }

    fn put_blob(&self, blob: &Descriptor, content: &mut dyn Read) -> Result<()> {
        let name = blob.digest.as_str();
        let mut file = OutputFile::create(self.job.loader, self.path_of(blob), MODE)?;
        let mut hash = Sha256::new();
        let unreadable = |cause| failure(format!("the blob {name} can't be read: {cause}"));
        http::drain(self.job, content, unreadable, |piece| {
            hash.update(piece);
            file.append(piece)
        })?;
        if Digest::from_hash(hash) != blob.digest {
            return Err(failure(format!("the blob {name} is damaged: it has another digest")));
        }
        file.finish()
    }
}
