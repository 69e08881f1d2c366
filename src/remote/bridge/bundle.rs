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
use super::redirects::{stand_ins, utilities_in};
use crate::error::{Error, Result};
use crate::value::python;

/// The package that holds ansible-core's shared code, and that of `module_utils/` folders.
const MODULE_UTILS: &str = "ansible/module_utils";

/// The file among the code that runs a module.
pub(super) const START_FILE: &str = "kkvars_start.py";

/// The file among the code that forks for each module.
pub(super) const WARM_FILE: &str = "kkvars_warm.py";

/// Python files, by their paths in the code's folder.
type Sources = BTreeMap<String, Vec<u8>>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Collection {
    namespace: String,
    name: String,
}

/// A zip of Python files.
pub(super) struct Bundle {
    /// What part of the code it is. On a host, it replaces an earlier bundle for the same place.
    pub place: String,
    /// Where its files came from.
    pub source: String,
    pub zip: Vec<u8>,
    paths: BTreeSet<String>,
    imports: Imports,
}

impl Bundle {
    pub fn replaces_files_of(&self, other: &Self) -> bool {
        !self.paths.is_disjoint(&other.paths)
    }
}

/// What some code may import.
#[derive(Default)]
struct Imports {
    collections: BTreeSet<Collection>,
    /// Names right below any `module_utils`.
    utilities: BTreeSet<String>,
}

impl Imports {
    fn add(&mut self, code: &[u8]) {
        self.collections.append(&mut collections_in(code));
        self.utilities.append(&mut utilities_in(code));
    }
}

/// By their place and source.
#[derive(Default)]
pub(super) struct Bundles(Mutex<HashMap<(String, String), Arc<Bundle>>>);

impl Catalog {
    /// The bundles that a module may import from. A later one overrides an earlier one's files.
    pub(super) fn bundles_for(
        &self,
        module: &Module,
        folders: &[PathBuf],
    ) -> Result<Vec<Arc<Bundle>>> {
        let mut wanted = Imports::default();
        wanted.add(module.package.as_bytes());
        wanted.add(&module.code);
        let mut bundles = vec![self.core_bundle(module)?];
        bundles.extend(self.own_bundle(folders)?);

        // Each bundle may name more collections, and more utilities that have moved.
        loop {
            // The code of ansible-core needs nothing else.
            for bundle in bundles.iter().skip(1) {
                wanted.collections.extend(bundle.imports.collections.iter().cloned());
                wanted.utilities.extend(bundle.imports.utilities.iter().cloned());
            }
            let mut more = self.moved_from_core(module, &wanted, &bundles)?;
            for collection in &wanted.collections {
                more.append(&mut self.collection_bundles(collection, &wanted, folders)?);
            }
            more.retain(|new| !bundles.iter().any(|known| Arc::ptr_eq(known, new)));
            if more.is_empty() {
                return Ok(bundles);
            }
            bundles.append(&mut more);
        }
    }

    fn core_bundle(&self, module: &Module) -> Result<Arc<Bundle>> {
        let install = self.install(&module.name)?;
        self.bundle("core", "", || {
            let version = python::repr(&install.version.as_str().into());
            let author = python::repr(&install.author.as_str().into());
            let release = format!("__version__ = {version}\n__author__ = {author}\n");
            let mut files = self.sources(&install.package.join("module_utils"), MODULE_UTILS)?;
            files.insert("ansible/__init__.py".into(), release.clone().into());
            files.insert("ansible/release.py".into(), release.into());
            files.insert(START_FILE.into(), include_bytes!("start.py").into());
            files.insert(WARM_FILE.into(), include_bytes!("warm.py").into());
            Ok(files)
        })
    }

    /// The project's `module_utils/` folders. Of two files of one name, the first folder's is used.
    fn own_bundle(&self, folders: &[PathBuf]) -> Result<Option<Arc<Bundle>>> {
        let mut own: Vec<_> = folders.iter().map(|folder| folder.join("module_utils")).collect();
        own.extend_from_slice(&self.loader.config().module_utils);
        own.retain(|folder| self.loader.is_dir(folder));
        if own.is_empty() {
            return Ok(None);
        }
        let bundle = self.bundle("project", &format!("{own:?}"), || {
            let mut files = Sources::new();
            for folder in own.iter().rev() {
                files.append(&mut self.sources(folder, MODULE_UTILS)?);
            }
            Ok(files)
        })?;
        Ok(Some(bundle))
    }

    /// Stand-ins for the wanted names that `ansible.module_utils` once had.
    fn moved_from_core(
        &self,
        module: &Module,
        wanted: &Imports,
        bundles: &[Arc<Bundle>],
    ) -> Result<Vec<Arc<Bundle>>> {
        let is_there = |name: &&String| {
            let stem = format!("{MODULE_UTILS}/{name}");
            let (file, package) = (format!("{stem}.py"), format!("{stem}/__init__.py"));
            bundles.iter().any(|has| has.paths.contains(&file) || has.paths.contains(&package))
        };
        let missing: Vec<_> = wanted.utilities.iter().filter(|name| !is_there(name)).collect();
        let runtime =
            self.install(&module.name)?.package.join("config/ansible_builtin_runtime.yml");
        self.redirects(&runtime, MODULE_UTILS, &missing)
    }

    /// A collection's utilities, and stand-ins for the wanted ones that have left it.
    fn collection_bundles(
        &self,
        Collection { namespace, name }: &Collection,
        wanted: &Imports,
        folders: &[PathBuf],
    ) -> Result<Vec<Arc<Bundle>>> {
        let Some(root) = self.loader.collection(namespace, name, folders)? else {
            return Ok(Vec::new());
        };
        let package = format!("ansible_collections/{namespace}/{name}/plugins/module_utils");
        let mut bundles = vec![self.bundle(&package, &root.to_string_lossy(), || {
            let mut files = self.sources(&root.join("plugins/module_utils"), &package)?;
            // An installed `ansible_collections` on the host must not come first.
            files.insert("ansible_collections/__init__.py".into(), Vec::new());
            Ok(files)
        })?];
        let names: Vec<_> = wanted.utilities.iter().collect();
        bundles.append(&mut self.redirects(&root.join("meta/runtime.yml"), &package, &names)?);
        Ok(bundles)
    }

    /// A bundle for each of `names` in `package` that the file `runtime` sends elsewhere.
    fn redirects(
        &self,
        runtime: &Path,
        package: &str,
        names: &[&String],
    ) -> Result<Vec<Arc<Bundle>>> {
        let mut bundles = Vec::new();
        if names.is_empty() || !self.loader.is_file(runtime) {
            return Ok(bundles);
        }
        for (path, code) in stand_ins(&self.loader.load(runtime)?, package, names) {
            let files = || Ok(Sources::from([(path.clone(), code.into_bytes())]));
            bundles.push(self.bundle(&path, &runtime.to_string_lossy(), files)?);
        }
        Ok(bundles)
    }

    /// The Python files below `source`, as the folder `package`.
    fn sources(&self, source: &Path, package: &str) -> Result<Sources> {
        let mut files = Sources::new();
        let folder = self.loader.absolute(source);
        for entry in self.loader.walk(&folder, usize::MAX, |_| true)? {
            if entry.is_file()
                && entry.path.extension().is_some_and(|extension| extension == "py")
                && let Ok(relative) = entry.path.strip_prefix(&folder)
            {
                let name = Path::new(package).join(relative).display().to_string();
                files.insert(name, self.loader.read_raw(&entry.path)?);
            }
        }
        Ok(files)
    }

    /// Packs what `read` gives, the first time that a run asks for it.
    fn bundle(
        &self,
        place: &str,
        source: &str,
        read: impl FnOnce() -> Result<Sources>,
    ) -> Result<Arc<Bundle>> {
        let key = (place.to_owned(), source.to_owned());
        let mut bundles = self.bundles.0.lock();
        if let Some(bundle) = bundles.get(&key) {
            return Ok(bundle.clone());
        }
        let files = read()?;
        let mut imports = Imports::default();
        for code in files.values() {
            imports.add(code);
        }
        let zip = pack(&files).map_err(|cause| Error::io(Path::new(place), cause))?;
        let (place, source) = key.clone();
        let paths = files.into_keys().collect();
        let bundle = Arc::new(Bundle { place, source, zip, paths, imports });
        bundles.insert(key, bundle.clone());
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

fn pack(files: &Sources) -> zip::result::ZipResult<Vec<u8>> {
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
