//! A project that is read again after every edit.

use std::any::{Any, TypeId};
use std::hash::{BuildHasher, Hash};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use super::{Files, Loader};
use crate::error::{Error, Result};
use crate::format::{self, parse_data};
use crate::value::{Source, Value};

/// The last result for each subject, with the hash of the input that gave it.
pub(super) type Memory = Mutex<HashMap<(TypeId, u64), (u64, Box<dyn Any + Send>)>>;

impl Loader {
    /// A loader for a later state of the same project, in which the files `changed` differ.
    ///
    /// It keeps the settings, the passwords, the Python process and what was read of other files.
    /// Among the loaders that are made this way, an inventory script or plugin runs only once.
    pub fn after_edit(&self, files: Arc<dyn Files>, changed: &[PathBuf]) -> Result<Self> {
        let changed: Vec<_> = changed.iter().filter_map(|file| self.real_path(file).ok()).collect();
        let is_kept = |file: &Path| self.real_path(file).is_ok_and(|real| !changed.contains(&real));
        // In this order, since another thread notes a fault before it stores the document.
        let mut documents = self.documents.read().clone();
        let mut broken = self.broken.lock().clone();
        documents.retain(|file, _| is_kept(file));
        broken.retain(|file, _| is_kept(file));
        let mut later = Self {
            config: self.config.clone(),
            version: self.version.clone(),
            keyring: self.keyring.clone(),
            limits: self.limits,
            permissions: self.permissions.clone(),
            documents: RwLock::new(documents),
            broken: Mutex::new(broken),
            python_plugins: self.python_plugins.clone(),
            sidecar: self.sidecar.clone(),
            install: self.install.clone(),
            memory: Some(self.memory.clone().unwrap_or_default()),
            ..Self::bare(self.root.clone(), files)
        };
        if later.permissions.untrusted {
            later.confine()?;
        }
        Ok(later)
    }

    /// The first fault of each file that [`skip_broken`](super::Permissions::skip_broken) has let
    /// pass so far.
    pub fn broken_files(&self) -> Vec<Error> {
        self.broken.lock().values().cloned().collect()
    }

    /// What can be read of a file that has `fault`.
    pub(super) fn load_broken(&self, path: PathBuf, fault: Error) -> Value {
        let source = Source::named(&path);
        self.broken.lock().insert(path.clone(), fault.at(source.line(0)));
        let mut document = Value::NULL;
        if let Ok(text) = self.read_text(&path)
            && !text.secret
        {
            let mended = format::without_broken_entries(&text.data, &self.limits);
            document = parse_data(&mended, source, &self.limits).unwrap_or_default();
        }
        self.documents.write().entry(path).or_insert(document).clone()
    }

    /// What can be read of a file's `text`, for a reader that parses it by rules of its own. It is
    /// `fault` again unless broken files are skipped.
    pub(crate) fn mended(&self, path: &Path, text: &str, fault: Error) -> Result<String> {
        if !self.skips(&fault) {
            return Err(fault);
        }
        self.broken.lock().insert(self.absolute(path), fault);
        Ok(format::without_broken_entries(text, &self.limits))
    }

    /// The result of `work`, or its last one for `subject` if `input` was the same then. Only the
    /// loaders of [`after_edit`](Self::after_edit) remember.
    pub(crate) fn remembered<T: Clone + Send + 'static>(
        &self,
        subject: impl Hash,
        input: impl Hash,
        work: impl FnOnce() -> T,
    ) -> T {
        let Some(memory) = &self.memory else { return work() };
        let (key, input) = ((TypeId::of::<T>(), hash_of(subject)), hash_of(input));
        if let Some((earlier, result)) = memory.lock().get(&key)
            && *earlier == input
            && let Some(result) = result.downcast_ref::<T>()
        {
            return result.clone();
        }
        let result = work();
        memory.lock().insert(key, (input, Box::new(result.clone())));
        result
    }
}

fn hash_of(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
