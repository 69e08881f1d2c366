//! The Python code that modules share, packed once per run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;
use parking_lot::Mutex;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::catalog::{Catalog, Module};
use crate::error::{Error, Result};
use crate::value::python;

/// The package that holds ansible-core's shared code, and that of `module_utils/` folders.
const MODULE_UTILS: &str = "ansible/module_utils";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Collection {
    namespace: String,
    name: String,
}

/// A zip of one folder of Python files.
pub(super) struct Bundle {
    pub source: PathBuf,
    pub zip: Vec<u8>,
    /// The collections that its code names.
    imports: BTreeSet<Collection>,
}

#[derive(Default)]
pub(super) struct Bundles(Mutex<HashMap<PathBuf, Arc<Bundle>>>);

impl Catalog {
    /// The bundles that a module may import from. A later one overrides an earlier one's files.
    pub(super) fn bundles_for(
        &self,
        module: &Module,
        folders: &[PathBuf],
    ) -> Result<Vec<Arc<Bundle>>> {
        let mut bundles = vec![self.core_bundle(module)?];
        let mut waiting = collections_in(module.package.as_bytes());
        waiting.append(&mut collections_in(&module.code));

        let mut own_folders = self.loader.config().module_utils.clone();
        own_folders.extend(folders.iter().map(|folder| folder.join("module_utils")));
        for folder in own_folders {
            if self.loader.is_dir(&folder) {
                let bundle = self.bundle(folder, MODULE_UTILS, &[])?;
                waiting.extend(bundle.imports.iter().cloned());
                bundles.push(bundle);
            }
        }

        let mut seen = BTreeSet::new();
        while let Some(collection) = waiting.pop_first() {
            if seen.insert(collection.clone())
                && let Some(bundle) = self.collection_bundle(&collection, folders)?
            {
                waiting.extend(bundle.imports.iter().cloned());
                bundles.push(bundle);
            }
        }
        Ok(bundles)
    }

    fn core_bundle(&self, module: &Module) -> Result<Arc<Bundle>> {
        let install = self.install(&module.name)?;
        let version = python::repr(&install.version.as_str().into());
        let author = python::repr(&install.author.as_str().into());
        let release = format!("__version__ = {version}\n__author__ = {author}\n");
        let package = [("ansible/__init__.py", release.as_str()), ("ansible/release.py", &release)];
        self.bundle(install.package.join("module_utils"), MODULE_UTILS, &package)
    }

    fn collection_bundle(
        &self,
        Collection { namespace, name }: &Collection,
        folders: &[PathBuf],
    ) -> Result<Option<Arc<Bundle>>> {
        let Some(root) = self.loader.collection(namespace, name, folders)? else { return Ok(None) };
        let package = format!("ansible_collections/{namespace}/{name}/plugins/module_utils");
        // An installed `ansible_collections` on the host must not come first.
        let top = [("ansible_collections/__init__.py", "")];
        Ok(Some(self.bundle(root.join("plugins/module_utils"), &package, &top)?))
    }

    /// The Python files below `source`, as the folder `package`, and `more` files by name and text.
    fn bundle(&self, source: PathBuf, package: &str, more: &[(&str, &str)]) -> Result<Arc<Bundle>> {
        let mut bundles = self.bundles.0.lock();
        if let Some(bundle) = bundles.get(&source) {
            return Ok(bundle.clone());
        }
        let mut files = BTreeMap::new();
        for (name, text) in more {
            files.insert(name.to_string(), text.as_bytes().to_vec());
        }
        let folder = self.loader.absolute(&source);
        for entry in self.loader.walk(&folder, usize::MAX, |_| true)? {
            if entry.is_file()
                && entry.path.extension().is_some_and(|extension| extension == "py")
                && let Ok(relative) = entry.path.strip_prefix(&folder)
            {
                let name = Path::new(package).join(relative).display().to_string();
                files.insert(name, self.loader.read_raw(&entry.path)?);
            }
        }
        let imports = files.values().flat_map(|code| collections_in(code)).collect();
        let zip = pack(&files).map_err(|cause| Error::io(&source, cause))?;
        let bundle = Arc::new(Bundle { source: source.clone(), zip, imports });
        bundles.insert(source, bundle.clone());
        Ok(bundle)
    }
}

/// The collections that `code` may import from. An import must spell the package out, so none is
/// missed, and a mention in a comment only sends code that isn't used.
fn collections_in(code: &[u8]) -> BTreeSet<Collection> {
    const PACKAGE: &[u8] = b"ansible_collections.";
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
    let mut collections = BTreeSet::new();
    for start in memmem::find_iter(code, PACKAGE) {
        let rest = code.get(start + PACKAGE.len()..).unwrap_or_default();
        let dotted = rest.split(|byte| !is_in_name(byte)).next().unwrap_or_default();
        let dotted = String::from_utf8_lossy(dotted);
        if let [namespace, name, ..] = dotted.split('.').collect::<Vec<_>>()[..]
            && !namespace.is_empty()
            && !name.is_empty()
        {
            collections.insert(Collection { namespace: namespace.into(), name: name.into() });
        }
    }
    collections
}

fn pack(files: &BTreeMap<String, Vec<u8>>) -> zip::result::ZipResult<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, code) in files {
        zip.start_file(
            name,
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )?;
        zip.write_all(code)?;
    }
    Ok(zip.finish()?.into_inner())
}
