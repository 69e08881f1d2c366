//! Finds, reads, decrypts and parses the project's files.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::paths::failure;
use super::settings::Reaction;
use super::{Entry, Loader};
use crate::error::{Error, ErrorKind, Result};
use crate::format::{duplicate_keys, parse_data};
use crate::limits::Limit;
use crate::value::{Map, Source, Value, python};
use crate::vault::is_encrypted;

const BOM: &str = "\u{feff}";

/// What a file holds.
#[derive(Clone)]
#[non_exhaustive]
pub struct Contents<T> {
    /// The content, decrypted.
    pub data: T,
    /// Whether the file was encrypted.
    pub secret: bool,
}

impl Loader {
    /// A file's bytes as they are on disk, even if it is encrypted.
    pub(crate) fn read_raw(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = self.absolute(path);
        // One byte more than the limit shows that the file is past it.
        let most = (self.limits.get(Limit::ValueSize) as u64).saturating_add(1);
        let data = self.read_start(&path, most)?;
        self.limits
            .check(Limit::ValueSize, data.len())
            .map_err(|error| error.at(Source::named(&path).line(0)))?;
        if let Some(reads) = &mut *self.reads.lock() {
            reads.push(path);
        }
        Ok(data)
    }

    /// A reader of a file's bytes, for one that may be too large to hold.
    pub(crate) fn stream(&self, path: impl AsRef<Path>) -> Result<Box<dyn Read + '_>> {
        let path = self.absolute(path);
        self.files.open(&path).map_err(|cause| failure(&path, cause))
    }

    /// At most the first `count` bytes of a file.
    pub(crate) fn read_start(&self, path: impl AsRef<Path>, count: u64) -> Result<Vec<u8>> {
        let path = self.absolute(path);
        let file = self.stream(&path)?;
        // Most files fit, and then take one call to read.
        let mut start = Vec::with_capacity(8 * 1024);
        file.take(count).read_to_end(&mut start).map_err(|cause| Error::io(&path, cause))?;
        Ok(start)
    }

    /// A file's bytes, decrypted if it is a vault file.
    #[doc(hidden)]
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Contents<Vec<u8>>> {
        let data = self.read_raw(&path)?;
        let envelope = data.strip_prefix(BOM.as_bytes()).unwrap_or(&data).trim_ascii_start();
        if !is_encrypted(envelope) {
            return Ok(Contents { data, secret: false });
        }
        let decrypt = || self.keyring.decrypt(&String::from_utf8_lossy(envelope));
        match self.remembered(path.as_ref(), envelope, decrypt) {
            Ok(data) => Ok(Contents { data, secret: true }),
            Err(error) => Err(error.at(self.source(path).line(0))),
        }
    }

    /// Like [`read`](Self::read), for UTF-8 text. A byte order mark is dropped.
    #[doc(hidden)]
    pub fn read_text(&self, path: impl AsRef<Path>) -> Result<Contents<String>> {
        let Contents { data, secret } = self.read(&path)?;
        Ok(Contents { data: crate::format::decode(data, self.source(path))?, secret })
    }

    /// A template file's text. A byte order mark is part of what it writes, as in Ansible.
    pub(crate) fn read_template(&self, path: &Path) -> Result<Contents<String>> {
        let Contents { data, secret } = self.read(path)?;
        if !self.keeps_raw_bytes() && str::from_utf8(&data).is_err() {
            return self.read_text(path);
        }
        Ok(Contents { data: crate::python::raw_bytes::to_text(&data), secret })
    }

    /// From now on, text may hold bytes that aren't UTF-8. Only a run has somewhere to write them.
    #[cfg(feature = "run")]
    pub(crate) fn keep_raw_bytes(&self) {
        self.keeps_raw_bytes.store(true, Ordering::Relaxed);
    }

    pub(crate) fn keeps_raw_bytes(&self) -> bool {
        self.keeps_raw_bytes.load(Ordering::Relaxed)
    }

    /// The source that the values of the file at `path` carry.
    #[doc(hidden)]
    pub fn source(&self, path: impl AsRef<Path>) -> Source {
        Source::named(self.absolute(path))
    }

    /// A YAML or JSON file, which is read only once. Each scalar of an encrypted file is a secret.
    #[doc(hidden)]
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Value> {
        let path = self.absolute(path);
        if let Some(document) = self.documents.read().get(&path) {
            return Ok(document.clone());
        }
        match self.read_document(&path) {
            Ok(document) => Ok(self.documents.write().entry(path).or_insert(document).clone()),
            // An inventory without an extension is tried as YAML before it is read as INI.
            Err(fault) if self.skips(&fault) && path.extension().is_some() => {
                Ok(self.load_broken(path, fault))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn skips(&self, fault: &Error) -> bool {
        self.permissions.skip_broken && fault.kind() == ErrorKind::Syntax
    }

    fn read_document(&self, path: &Path) -> Result<Value> {
        let Contents { data, secret } = self.read_text(path)?;
        match self.parse(&data, Source::named(path)) {
            Ok(document) if secret => Ok(document.with_secret_leaves()),
            Ok(document) => {
                document.make_permanent();
                Ok(document)
            }
            Err(error) if secret && error.kind() != ErrorKind::Limit => {
                // Only a hint can quote the text, and rewording drops it.
                let message = format!("once decrypted: {}", error.message());
                Err(error.reworded(message))
            }
            Err(error) => Err(error),
        }
    }

    /// Has [`load`](Self::load) read each file again.
    pub(crate) fn forget_files(&self) {
        self.documents.write().clear();
    }

    fn parse(&self, text: &str, source: Source) -> Result<Value> {
        let document = parse_data(text, source, &self.limits)?;
        if self.config.duplicate_dict_key == Reaction::Error
            && let Some(duplicate) =
                duplicate_keys(text, source, &self.limits).unwrap_or_default().first()
        {
            let message = format!(
                "the key '{}' is already set at {}",
                duplicate.key.shown(),
                duplicate.earlier
            );
            return Err(Error::syntax(message).at(duplicate.key.origin()));
        }
        Ok(document)
    }

    /// A file of variables. An empty one has none, and so has a locked one under `skip_locked`.
    pub(crate) fn load_vars(&self, path: impl AsRef<Path>) -> Result<Arc<Map>> {
        let document = match self.load(&path) {
            Err(error) if error.kind() == ErrorKind::Vault && self.permissions.skip_locked => {
                self.warn(error.context("skipped"));
                return Ok(Arc::default());
            }
            Err(fault) if self.skips(&fault) => self.load_broken(self.absolute(&path), fault),
            outcome => outcome?,
        };
        match document.as_shared_map() {
            Some(variables) => Ok(variables.clone()),
            None if !python::truthy(&document) => Ok(Arc::default()),
            None => {
                let found = python::type_name(&document);
                let message = format!("a file of variables must hold a map, not a {found}");
                let fault = Error::invalid(message).at(document.origin());
                if !self.permissions.skip_broken {
                    return Err(fault);
                }
                self.broken.lock().insert(self.absolute(path), fault);
                Ok(Arc::default())
            }
        }
    }

    /// A file of a play's `vars_files`. It alone may also hold a list of maps, where the later wins.
    pub(crate) fn load_play_vars(&self, path: impl AsRef<Path>) -> Result<Vec<Arc<Map>>> {
        self.look_again(path.as_ref());
        if let Ok(document) = self.load(&path)
            && let Some(items) = document.as_list()
            && let Some(maps) = items.iter().map(|item| item.as_shared_map().cloned()).collect()
        {
            return Ok(maps);
        }
        Ok(vec![self.load_vars(path)?])
    }

    /// The first of `NAME`, `NAME.yml`, `NAME.yaml` and `NAME.json` in `folder`. If that is a
    /// folder, the files in it.
    pub(crate) fn vars_files(&self, folder: &Path, name: &str) -> Result<Vec<PathBuf>> {
        let mut extensions = vec![""];
        extensions.extend(self.config.yaml_valid_extensions.iter().map(String::as_str));
        self.vars_files_among(folder, name, &extensions)
    }

    /// Like [`vars_files`](Self::vars_files), trying `extensions` in order. The empty one stands
    /// for none.
    pub(crate) fn vars_files_among(
        &self,
        folder: &Path,
        name: &str,
        extensions: &[impl AsRef<str>],
    ) -> Result<Vec<PathBuf>> {
        let extensions: Vec<_> =
            extensions.iter().map(|extension| extension.as_ref().trim_start_matches('.')).collect();
        let folder = self.absolute(folder);
        let mut candidates = extensions.iter().map(|extension| match *extension {
            "" => folder.join(name),
            extension => folder.join(format!("{name}.{extension}")),
        });
        let Some(found) = candidates.find(|path| self.exists(path)) else {
            return Ok(Vec::new());
        };
        if !self.is_dir(&found) {
            return Ok(vec![found]);
        }
        let is_wanted = |entry: &Entry| {
            let name = entry.name().to_string_lossy();
            if name.starts_with('.') || name.ends_with('~') {
                return false;
            }
            match entry.path.extension() {
                Some(extension) => {
                    entry.is_file()
                        && extensions.iter().any(|known| !known.is_empty() && extension == *known)
                }
                None => true,
            }
        };
        let entries = self.walk(&found, usize::MAX, is_wanted)?;
        Ok(entries.into_iter().filter(Entry::is_file).map(|entry| entry.path).collect())
    }
}
