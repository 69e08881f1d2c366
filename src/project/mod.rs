//! The one way to the user's files, commands and environment.

mod changes;
mod documents;
mod editing;
mod environment;
mod fact_cache;
mod files;
pub(crate) mod https;
mod install;
mod passwords;
mod paths;
mod plugins;
#[cfg(feature = "localize")]
mod reads;
mod requirements;
pub mod settings;
pub(crate) mod sidecar;
mod version;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use indexmap::IndexMap;
use parking_lot::{Mutex, RwLock};

pub use documents::Contents;
use environment::Environment;
pub(crate) use fact_cache::FactCache;
use files::Confined;
pub use files::{Disk, FileKind, Files, Metadata, Overlay, follow_links};
pub(crate) use install::Install;
use paths::refusal;
pub(crate) use paths::{Entry, normalized};
pub(crate) use plugins::python_module;
use settings::{Config, ConfigFile};
use version::{AnsibleVersion, VersionChoice};

use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::value::Value;
use crate::vault::Keyring;

/// What reading a project may do. The default has no side effects.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Permissions {
    /// Lookups may run commands and fetch URLs.
    pub exec: bool,
    /// The `password` lookup may create its file.
    pub write: bool,
    /// The project is someone else's: nothing is run, and only its own files are read.
    pub untrusted: bool,
    /// No program is run, not even an inventory script or one that gives a vault password.
    pub runs_nothing: bool,
    /// An encrypted file of variables that no password opens is left out, with a warning.
    pub skip_locked: bool,
    /// What doesn't parse in a YAML file is left out. [`Loader::broken_files`] tells where.
    pub skip_broken: bool,
}

/// What [`Loader::open`] needs. The default is the current folder on this machine's disk.
#[non_exhaustive]
pub struct LoaderOptions {
    /// The project's folder, which stands for the current folder from then on.
    pub root: PathBuf,
    /// Where the files come from, `ansible.cfg` among them.
    pub files: Arc<dyn Files>,
    /// Which `ansible.cfg` holds.
    pub config_file: ConfigFile,
    /// The ansible-core to follow, whatever the project pins.
    pub ansible_version: Option<AnsibleVersion>,
    /// The file that may name an `ansible_version` [default: `kkvars.yml`].
    pub settings_file: Option<PathBuf>,
    /// The folder that commands are installed in beside this program. An Ansible there is used
    /// before one on the `PATH`. The default is the folder of the running executable.
    pub installed_in: Option<PathBuf>,
    /// Vault passwords. Those that the settings name are added, unless the project is untrusted.
    pub keyring: Keyring,
    /// The bounds on input.
    pub limits: Limits,
    /// What reading may do.
    pub permissions: Permissions,
    /// Draws a number below the given one, for KubeKey's `randInt` and `group|random`.
    #[doc(hidden)]
    pub chance: fn(usize) -> usize,
}

fn at_random(count: usize) -> usize {
    rand::random_range(0..count)
}

impl Default for LoaderOptions {
    fn default() -> Self {
        Self {
            root: ".".into(),
            files: Arc::new(Disk),
            config_file: ConfigFile::Search,
            ansible_version: None,
            settings_file: None,
            installed_in: None,
            keyring: Keyring::default(),
            limits: Limits::default(),
            permissions: Permissions::default(),
            chance: at_random,
        }
    }
}

/// Reads what the user's project holds, within its limits and permissions.
pub struct Loader {
    root: PathBuf,
    files: Arc<dyn Files>,
    /// The same as `files`, if the project is untrusted.
    confined: Option<Arc<Confined>>,
    environment: Environment,
    config: Config,
    version: VersionChoice,
    /// Why the settings could not be read, in a loader that [`Default`] made.
    failure: Option<Error>,
    keyring: Arc<Keyring>,
    limits: Limits,
    permissions: Permissions,
    chance: fn(usize) -> usize,
    documents: RwLock<HashMap<PathBuf, Value>>,
    changes: Mutex<changes::Changes>,
    broken: Mutex<IndexMap<PathBuf, Error>>,
    memory: Option<Arc<editing::Memory>>,
    /// The files that were read, once somebody asks for them.
    reads: Mutex<Option<Vec<PathBuf>>>,
    python_plugins: Arc<plugins::PythonPlugins>,
    sidecar: Arc<sidecar::Sidecar>,
    installed_in: Option<PathBuf>,
    install: Arc<OnceLock<Result<Option<Install>>>>,
    keeps_raw_bytes: AtomicBool,
    /// By their text, so that each is given once.
    warnings: Mutex<IndexMap<String, Error>>,
}

/// The current folder with its settings. If they are wrong, reading an inventory reports that.
impl Default for Loader {
    fn default() -> Self {
        match Self::open(LoaderOptions::default()) {
            Ok(loader) => loader,
            Err(error) => Self { failure: Some(error), ..Self::bare(".".into(), Arc::new(Disk)) },
        }
    }
}

impl Loader {
    /// A loader for a project, with its settings read.
    pub fn open(options: LoaderOptions) -> Result<Self> {
        let root = environment::from_current_folder(&options.root)
            .map_err(|cause| Error::io(&options.root, cause))?;
        let mut loader = Self::bare(normalized(&root), options.files);
        loader.installed_in = options.installed_in;
        loader.limits = options.limits;
        loader.permissions = options.permissions;
        loader.chance = options.chance;
        // The settings are the project's too, so it is confined before they are read.
        if loader.permissions.untrusted {
            loader.confine()?;
        }
        let settings_file = options.settings_file.unwrap_or_else(|| "kkvars.yml".into());
        loader.version = loader.choose_version(options.ansible_version, &settings_file)?;
        loader.config = Config::read(&loader, options.config_file)?;
        loader.keyring = Arc::new(loader.with_configured_passwords(options.keyring));
        loader.note_configured_plugins();
        Ok(loader)
    }

    /// A loader that has read nothing yet.
    fn bare(root: PathBuf, files: Arc<dyn Files>) -> Self {
        Self {
            root,
            files,
            confined: None,
            environment: Environment::Process,
            config: Config::default(),
            version: VersionChoice::default(),
            failure: None,
            keyring: Arc::default(),
            limits: Limits::default(),
            permissions: Permissions::default(),
            chance: at_random,
            documents: RwLock::default(),
            changes: Mutex::default(),
            broken: Mutex::default(),
            memory: None,
            reads: Mutex::default(),
            python_plugins: Default::default(),
            sidecar: Default::default(),
            installed_in: None,
            install: Arc::default(),
            keeps_raw_bytes: AtomicBool::new(false),
            warnings: Mutex::default(),
        }
    }

    fn confine(&mut self) -> Result<()> {
        // A loader that remembers is replaced after every edit.
        let confined = Confined::new(self.files.clone(), &self.root, self.memory.is_some())
            .map_err(|cause| Error::io(&self.root, cause))?;
        let confined = Arc::new(confined);
        self.files = confined.clone();
        self.confined = Some(confined);
        self.environment = Environment::Empty;
        Ok(())
    }

    /// Reports what [`Default`] could not.
    pub(crate) fn check_settings(&self) -> Result<()> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// The project's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The settings of `ansible.cfg` and the environment.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The vault passwords.
    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    /// The bounds on input.
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// What reading may do.
    pub fn permissions(&self) -> &Permissions {
        &self.permissions
    }

    /// A number below `count`, by chance. It is 0 if `count` is.
    pub(crate) fn draw(&self, count: usize) -> usize {
        (self.chance)(count.max(1))
    }

    /// Keeps a warning for [`take_warnings`](Self::take_warnings), unless the same one is waiting
    /// there.
    #[doc(hidden)]
    pub fn warn(&self, warning: Error) {
        let text = warning.to_string();
        self.warnings.lock().entry(text).or_insert(warning);
    }

    /// The warnings since the last call, in order.
    pub fn take_warnings(&self) -> Vec<Error> {
        std::mem::take(&mut *self.warnings.lock()).into_values().collect()
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader")
            .field("root", &self.root)
            .field("permissions", &self.permissions)
            .finish_non_exhaustive()
    }
}
