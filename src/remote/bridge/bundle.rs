//! The Python code that modules share, packed once per run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use regex::bytes::Regex;
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::catalog::{Catalog, Module};
use crate::error::{Error, Result};
use crate::value::python;

static COLLECTION: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"(?-u)ansible_collections\.(\w+)\.(\w+)"));

/// A zip of one folder of Python files.
pub(super) struct Bundle {
    pub source: PathBuf,
    pub zip: Vec<u8>,
    /// The collections that its code names.
    imports: BTreeSet<(String, String)>,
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
        let install = self.install(&module.name)?;
        let [version, author] =
            [&install.version, &install.author].map(|text| python::repr(&text.into()));
        let release = format!("__version__ = {version}\n__author__ = {author}\n");
        let package = [("ansible/__init__.py", release.as_str()), ("ansible/release.py", &release)];
        let mut bundles = vec![self.bundle(
            install.package.join("module_utils"),
            "ansible/module_utils",
            &package,
        )?];
        let configured = self.loader.config().paths("DEFAULT_MODULE_UTILS_PATH");
        for folder in
            configured.into_iter().chain(folders.iter().map(|folder| folder.join("module_utils")))
        {
            if folder.is_dir() {
                bundles.push(self.bundle(folder, "ansible/module_utils", &[])?);
            }
        }

        let mut waiting: Vec<_> = [module.package.as_bytes(), &module.code]
            .into_iter()
            .flat_map(collections_in)
            .collect();
        waiting.extend(bundles.iter().skip(1).flat_map(|bundle| bundle.imports.clone()));
        let mut seen = BTreeSet::new();
        while let Some((namespace, name)) = waiting.pop() {
            if seen.insert((namespace.clone(), name.clone()))
                && let Some(root) = self.loader.collection(&namespace, &name, folders)?
            {
                let inside = format!("ansible_collections/{namespace}/{name}/plugins/module_utils");
                // An installed `ansible_collections` on the host must not come first.
                let bundle = self.bundle(
                    root.join("plugins/module_utils"),
                    &inside,
                    &[("ansible_collections/__init__.py", "")],
                )?;
                waiting.extend(bundle.imports.clone());
                bundles.push(bundle);
            }
        }
        Ok(bundles)
    }

    fn bundle(&self, source: PathBuf, inside: &str, more: &[(&str, &str)]) -> Result<Arc<Bundle>> {
        let mut bundles = self.bundles.0.lock();
        if let Some(bundle) = bundles.get(&source) {
            return Ok(bundle.clone());
        }
        let mut files: BTreeMap<_, _> =
            more.iter().map(|(name, text)| (name.to_string(), text.as_bytes().to_vec())).collect();
        for entry in WalkDir::new(&source).follow_links(true).into_iter().flatten() {
            if let Ok(relative) = entry.path().strip_prefix(&source)
                && relative.extension().is_some_and(|extension| extension == "py")
            {
                files.insert(
                    Path::new(inside).join(relative).display().to_string(),
                    self.loader.read_raw(entry.path())?,
                );
            }
        }
        let imports = files.values().flat_map(|code| collections_in(code)).collect();
        let zip = pack(&files).map_err(|cause| Error::io(&source, cause))?;
        let bundle = Arc::new(Bundle { source: source.clone(), zip, imports });
        bundles.insert(source, bundle.clone());
        Ok(bundle)
    }
}

fn collections_in(code: &[u8]) -> impl Iterator<Item = (String, String)> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let matches = COLLECTION.iter().flat_map(|pattern| pattern.captures_iter(code));
    matches
        .map(|found| found.extract())
        .map(move |(_, [namespace, name])| (text(namespace), text(name)))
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
