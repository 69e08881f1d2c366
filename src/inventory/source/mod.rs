//! Finds the format of each source, and hands it to that format's reader.

mod constructed;
mod document;
mod edit;
mod find;
mod host_line;
mod ini;
mod kubekey;
mod plugin;
mod script;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) use edit::group_name;
pub(super) use find::default_sources;
pub(crate) use find::sources_in;
pub(super) use host_line::HostLine;
pub(crate) use kubekey::{kind as kubekey_kind, load_kubekey_config};

use super::address;
use super::tree::{LOCAL_NAMES, Provenance, Tree, UNGROUPED};
use crate::error::{Error, ErrorKind, Result};
use crate::format;
use crate::layer::Dialect;
use crate::limits::Limit;
use crate::project::Loader;
use crate::template::builtin_name;
use crate::value::{Map, Source, Value, python};

/// Builds one tree from any number of sources.
pub(super) struct Reader<'a> {
    tree: Tree,
    loader: &'a Loader,
    playbook_dir: &'a Path,
    extra_vars: &'a Map,
    /// Where the hosts that are being read come from.
    provenance: Option<Arc<Provenance>>,
    /// The files read so far, other than scripts.
    pub files: Vec<PathBuf>,
    /// The folder of each file and script read so far.
    dirs_read: Vec<PathBuf>,
}

impl<'a> Reader<'a> {
    pub fn new(
        tree: Tree,
        loader: &'a Loader,
        playbook_dir: &'a Path,
        extra_vars: &'a Map,
    ) -> Self {
        Self {
            tree,
            loader,
            playbook_dir,
            extra_vars,
            provenance: None,
            files: Vec::new(),
            dirs_read: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Result<Tree> {
        if self.tree.dialect == Dialect::KubeKey {
            self.finish_kubekey();
        }
        self.tree.complete(self.tree.host_ids())?;
        Ok(self.tree)
    }

    /// Returns the sources as `ansible_inventory_sources` lists them, and the folders that they are
    /// in.
    pub fn read_sources(&mut self, sources: &[String]) -> Result<(Vec<String>, Vec<PathBuf>)> {
        let sources = if sources.is_empty() { self.default_sources() } else { sources.to_vec() };
        let mut names = Vec::new();
        let mut dirs = Vec::new();
        for source in &sources {
            let path = self.loader.absolute(source);
            if source.contains(',') && !self.loader.exists(&path) {
                self.read_host_list(source)?;
                names.push(source.clone());
                continue;
            }
            if self.loader.is_dir(&path) {
                self.read_folder(&path, 0)?;
                dirs.push(path.clone());
            } else {
                self.read_file(&path)?;
                dirs.extend(path.parent().map(Path::to_owned));
            }
            names.push(path.to_string_lossy().into_owned());
        }
        let strictness = &self.loader.config().unparsed_is_failed;
        if strictness.value && self.provenance.is_none() {
            let error = Error::invalid("there is no inventory, and unparsed_is_failed is set");
            return Err(error.at(strictness.origin).with_hint("name one with -i"));
        }
        Ok((names, dirs))
    }

    fn default_sources(&self) -> Vec<String> {
        let sources = default_sources(self.loader);
        if sources.is_empty() && !self.loader.config().inventory.origin.is_known() {
            let message = "there is no inventory, so the only host is localhost";
            let warning = Error::new(ErrorKind::UnknownHost, message);
            self.loader.warn(warning.with_hint("name one with -i"));
        }
        sources
    }

    fn is_enabled(&self, plugin: &str) -> bool {
        self.enabled_plugins().any(|enabled| enabled == plugin)
    }

    fn enabled_plugins(&self) -> impl Iterator<Item = &str> {
        self.loader.config().enable_plugins.iter().map(|name| builtin_name(name))
    }

    fn read_host_list(&mut self, list: &str) -> Result<()> {
        let origin = Source::named("--inventory").line(0);
        self.use_dialect(Dialect::Ansible).map_err(|error| error.at(origin))?;
        self.provenance = Some(Arc::new(Provenance { file: list.into(), folder: Value::NULL }));
        let plugin = self.enabled_plugins().find(|name| name.ends_with("host_list"));
        let has_ranges = plugin == Some("advanced_host_list");
        for entry in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
            edit::refuse_password(entry, origin)?;
            let (name, port) = address::split_port(entry, has_ranges);
            let names = if has_ranges {
                address::expand(name, self.loader.limits())?
            } else {
                vec![name.to_owned()]
            };
            for name in names {
                if self.tree.find_host(&name).is_none() {
                    self.add_host(&name, UNGROUPED, port, origin)?;
                }
            }
        }
        Ok(())
    }

    fn read_folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        let whole = Source::named(folder).line(0);
        self.loader.limits().check(Limit::Nesting, depth).map_err(|error| error.at(whole))?;
        let sources = sources_in(folder, self.loader)?;
        if sources.is_empty() && depth == 0 {
            self.loader.warn(Error::invalid("the folder holds no inventory source").at(whole));
        }
        for path in sources {
            if self.loader.is_dir(&path) {
                self.read_folder(&path, depth + 1)?;
            } else {
                self.read_file(&path)?;
            }
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        let text = |path: &Path| Value::from(path.to_string_lossy());
        self.provenance = Some(Arc::new(Provenance { file: text(path), folder: text(folder) }));
        self.read_with_enabled_plugins(path)
            .map_err(|error| error.at(Source::named(path).line(0)))?;
        self.dirs_read.push(folder.to_owned());
        Ok(())
    }

    fn read_in_its_format(&mut self, path: &Path) -> Result<()> {
        if self.is_enabled("script") && is_program(path, self.loader)? {
            return self.read_script(path);
        }
        self.files.push(path.to_owned());
        let extension =
            path.extension().map(|extension| format!(".{}", extension.to_string_lossy()));
        let may_be_yaml = match &extension {
            Some(extension) if extension == ".toml" && self.is_enabled("toml") => {
                return self.read_toml_file(path);
            }
            Some(extension) => extension == ".config" || self.yaml_extensions().contains(extension),
            None => true,
        };
        if !may_be_yaml {
            return self.read_ini_file(path, None);
        }
        // As in Ansible, what is not a YAML map gets a second chance as INI, whatever its name.
        match self.loader.load(path) {
            Ok(document) if document.as_map().is_some() => self.read_yaml_file(path, &document),
            Ok(document) if document.is_null() => Ok(()),
            Ok(document) => self.read_ini_file(path, Some(document::not_a_map(&document))),
            Err(error) if matches!(error.kind(), ErrorKind::Vault | ErrorKind::Limit) => Err(error),
            Err(error) => self.read_ini_file(path, Some(error)),
        }
    }

    fn yaml_extensions(&self) -> &[String] {
        let config = self.loader.config();
        match config.inventory_yaml_extensions.as_slice() {
            [] => &config.yaml_valid_extensions,
            own => own,
        }
    }

    fn read_toml_file(&mut self, path: &Path) -> Result<()> {
        let contents = self.loader.read_text(path)?;
        let document =
            format::parse_toml(&contents.data, Source::named(path), self.loader.limits())?;
        self.read_toml(&if contents.secret { document.with_secret_leaves() } else { document })
    }

    /// If the file is not INI either, the error is the one for the format that was likely meant.
    fn read_ini_file(&mut self, path: &Path, not_yaml: Option<Error>) -> Result<()> {
        if !self.is_enabled("ini") {
            return Err(not_yaml.unwrap_or_else(not_enabled));
        }
        let contents = self.loader.read(path)?;
        let Err(not_ini) = self.read_ini(&contents.data, Source::named(path), contents.secret)
        else {
            return Ok(());
        };
        let extension = path.extension();
        if contents.data.starts_with(b"#!") {
            return Err(not_ini.with_hint("if it is a script, make it executable"));
        }
        if extension.is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let hint = "a TOML inventory needs the toml plugin, and .toml in lower case";
            return Err(not_ini.with_hint(hint));
        }
        match not_yaml {
            Some(error) if extension.is_some() || ini::looks_like_yaml(&contents.data) => {
                Err(error)
            }
            _ => Err(not_ini),
        }
    }

    fn read_yaml_file(&mut self, path: &Path, document: &Value) -> Result<()> {
        match document.get("plugin") {
            Some(plugin) if python::truthy(plugin) => self.read_with_plugin(path, document, plugin),
            _ if kubekey::kind(document).is_some() => self.read_kubekey_file(path),
            _ if self.is_enabled("yaml") => self.read_yaml(document),
            _ => Err(not_enabled()),
        }
    }

    fn read_with_plugin(&mut self, path: &Path, document: &Value, plugin: &Value) -> Result<()> {
        let Some(name) = plugin.as_str().map(builtin_name) else {
            let error = Error::invalid("'plugin' must name an inventory plugin");
            return Err(error.at(plugin.origin()));
        };
        if !self.is_enabled("auto") && !self.is_enabled(name) {
            Err(not_enabled())
        } else if name == "constructed" {
            self.read_constructed(document)
        } else {
            self.read_with_named_plugin(path, plugin)
        }
    }

    pub fn read_document(&mut self, document: &Value) -> Result<()> {
        if kubekey::kind(document).is_some() {
            self.read_kubekey(document)
        } else {
            self.read_yaml(document)
        }
    }

    /// The first source to declare anything chooses the dialect.
    fn use_dialect(&mut self, dialect: Dialect) -> Result<()> {
        if self.tree.dialect == dialect {
            return Ok(());
        }
        let has_vars = self.tree.groups.iter().any(|group| !group.layers.is_empty());
        if dialect == Dialect::Ansible
            || has_vars
            || self.tree.groups.len() > 2
            || self.tree.hosts.len() > LOCAL_NAMES.len()
        {
            return Err(Error::invalid(
                "a KubeKey Inventory can't be combined with Ansible's inventory sources",
            ));
        }
        self.tree = Tree::new(dialect);
        Ok(())
    }
}

fn not_enabled() -> Error {
    Error::invalid("none of the inventory plugins in enable_plugins reads this file")
}

/// On some file systems every file is executable, so the content decides too.
fn is_program(path: &Path, loader: &Loader) -> Result<bool> {
    // A script, and the executables of Linux and macOS.
    const OPENINGS: [&[u8]; 4] = [b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
    if !loader.metadata(path)?.is_some_and(|file| file.is_executable()) {
        return Ok(false);
    }
    let start = loader.read_start(path, 4)?;
    Ok(OPENINGS.iter().any(|opening| start.starts_with(opening)))
}
