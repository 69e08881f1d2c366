//! The Python code that modules share, packed once per run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::catalog::{CORE_PACKAGE, Catalog, Module};
use super::imports::{Collection, Imports};
use super::redirects::stand_ins;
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
        let mut wanted = module.imports.get_or_init(|| self.imports_of(module)).clone()?;
        let mut bundles = vec![self.core_bundle(module)?];
        bundles.extend(self.own_bundle(module, folders)?);

        // Each bundle may name more collections, and more utilities that have moved.
        loop {
            for bundle in &bundles {
                wanted.extend(&bundle.imports);
            }
            let mut more = self.moved_from_core(module, &wanted, &bundles)?;
            for collection in &wanted.collections {
                more.append(&mut self.collection_bundles(module, collection, &wanted, folders)?);
            }
            more.retain(|new| !bundles.iter().any(|known| Arc::ptr_eq(known, new)));
            if more.is_empty() {
                return Ok(bundles);
            }
            bundles.append(&mut more);
        }
    }

    /// The code of ansible-core needs nothing but its own, so it isn't parsed.
    fn imports_of(&self, module: &Module) -> Result<Imports> {
        if module.package == CORE_PACKAGE {
            return Ok(Imports::default());
        }
        let (install, file) = (self.install(&module.name)?, [module.path.clone()]);
        let mut imports = Imports::of(&self.loader, install, &module.package, &file)?;
        imports.add(&module.package);
        Ok(imports)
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
            Ok((files, Imports::default()))
        })
    }

    /// The project's `module_utils/` folders. Of two files of one name, the first folder's is used.
    fn own_bundle(&self, module: &Module, folders: &[PathBuf]) -> Result<Option<Arc<Bundle>>> {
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
            let install = self.install(&module.name)?;
            Ok((files, Imports::of(&self.loader, install, "ansible.module_utils", &own)?))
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
        module: &Module,
        Collection { namespace, name }: &Collection,
        wanted: &Imports,
        folders: &[PathBuf],
    ) -> Result<Vec<Arc<Bundle>>> {
        let Some(root) = self.loader.collection(namespace, name, folders)? else {
            return Ok(Vec::new());
        };
        let package = format!("ansible_collections/{namespace}/{name}/plugins/module_utils");
        let mut bundles = vec![self.bundle(&package, &root.to_string_lossy(), || {
            let folder = root.join("plugins/module_utils");
            let mut files = self.sources(&folder, &package)?;
            // An installed `ansible_collections` on the host must not come first.
            files.insert("ansible_collections/__init__.py".into(), Vec::new());
            let install = self.install(&module.name)?;
            Ok((files, Imports::of(&self.loader, install, &package.replace('/', "."), &[folder])?))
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
        for stand_in in stand_ins(&self.loader.load(runtime)?, package, names) {
            bundles.push(self.bundle(&stand_in.path, &runtime.to_string_lossy(), || {
                let mut imports = Imports::default();
                imports.add(&stand_in.target);
                Ok((Sources::from([(stand_in.path.clone(), stand_in.code().into())]), imports))
            })?);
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
        read: impl FnOnce() -> Result<(Sources, Imports)>,
    ) -> Result<Arc<Bundle>> {
        let key = (place.to_owned(), source.to_owned());
        let mut bundles = self.bundles.0.lock();
        if let Some(bundle) = bundles.get(&key) {
            return Ok(bundle.clone());
        }
        let (files, imports) = read()?;
        let zip = pack(&files).map_err(|cause| Error::io(Path::new(place), cause))?;
        let (place, source) = key.clone();
        let paths = files.into_keys().collect();
        let bundle = Arc::new(Bundle { place, source, zip, paths, imports });
        bundles.insert(key, bundle.clone());
        Ok(bundle)
    }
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
