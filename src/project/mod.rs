//! The one way to the user's files, commands and environment.

mod files;
pub(crate) mod https;
mod install;
mod passwords;
mod plugins;
#[cfg(feature = "localize")]
mod reads;
pub mod settings;

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::OnceLock;
use std::{env, fmt};

use foldhash::HashMap;
use indexmap::IndexMap;
use parking_lot::{Mutex, RwLock};

pub use files::Contents;
pub(crate) use install::Install;
pub(crate) use plugins::PluginKind;

use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::project::settings::Config;
use crate::value::{Source, Value};
use crate::vault::{Keyring, expand_home};

/// Tells a command how many kkvars processes are among its ancestors.
const GENERATION: &str = "KKVARS_GENERATION";
const LAST_GENERATION: u32 = 4;

/// What reading a project may do. The default has no side effects.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Permissions {
    /// Lookups may run commands and fetch URLs.
    pub exec: bool,
    /// The `password` lookup may create its file.
    pub write: bool,
    /// The project is someone else's: nothing is run, and neither the environment nor a file outside it is read.
    pub untrusted: bool,
    /// An encrypted file of variables that no password opens is left out, with a warning.
    pub skip_locked: bool,
}

/// Reads what the user's project holds, within its limits and permissions.
pub struct Loader {
    root: PathBuf,
    /// The root with its symbolic links followed.
    real_root: PathBuf,
    config: Config,
    keyring: Arc<Keyring>,
    limits: Limits,
    permissions: Permissions,
    vars_extensions: Vec<String>,
    refuses_duplicate_keys: bool,
    documents: RwLock<HashMap<PathBuf, Value>>,
    /// The files that were read, once somebody asks for them.
    reads: Mutex<Option<Vec<PathBuf>>>,
    python_plugins: plugins::PythonPlugins,
    install: OnceLock<Result<Option<Install>>>,
    /// By their text, so that each is given once.
    warnings: Mutex<IndexMap<String, Error>>,
}

/// The current folder, with no settings, passwords or permissions.
impl Default for Loader {
    fn default() -> Self {
        Self::new(
            ".".into(),
            Config::default(),
            Keyring::default(),
            Limits::default(),
            Permissions::default(),
        )
    }
}

impl Loader {
    /// A loader for the project at `root`, which stands for the current folder from here on.
    ///
    /// The vault passwords that `config` names are added to `keyring`, unless the project is untrusted.
    pub fn new(
        root: PathBuf,
        config: Config,
        keyring: Keyring,
        limits: Limits,
        permissions: Permissions,
    ) -> Self {
        let root = normalized(&env::current_dir().unwrap_or_default().join(root));
        let mut loader = Self {
            real_root: root.canonicalize().unwrap_or_else(|_| root.clone()),
            root,
            vars_extensions: [vec![String::new()], config.list("YAML_FILENAME_EXTENSIONS")]
                .concat(),
            refuses_duplicate_keys: config.text("DUPLICATE_YAML_DICT_KEY").as_deref()
                == Some("error"),
            config,
            keyring: Arc::default(),
            limits,
            permissions,
            documents: RwLock::default(),
            reads: Mutex::default(),
            python_plugins: Default::default(),
            install: OnceLock::new(),
            warnings: Mutex::default(),
        };
        loader.keyring = Arc::new(loader.with_configured_passwords(keyring));
        loader.note_configured_plugins();
        loader.config.warnings().iter().for_each(|warning| loader.warn(warning.clone()));
        loader
    }

    /// The project's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// `path` from the root, with `~` expanded and without `.` and `..`.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        normalized(&self.root.join(expand_home(path.as_ref())))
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

    /// Refuses a path that leads out of an untrusted project, whether it exists or not.
    pub fn permit_read(&self, path: impl AsRef<Path>) -> Result<()> {
        if !self.permissions.untrusted {
            return Ok(());
        }
        // Callers open either spelling, and they differ where `..` follows a symbolic link.
        let (written, path) = (self.root.join(&path), self.absolute(path));
        let is_inside = |path: &Path| {
            path.ancestors()
                .find_map(|part| part.canonicalize().ok())
                .is_some_and(|real| real.starts_with(&self.real_root))
        };
        if is_inside(&path) && is_inside(&written) {
            return Ok(());
        }
        let name = Source::named(path).short_name().unwrap_or_default();
        Err(refusal(format!("read {name}, which leads outside the project")))
    }

    /// An environment variable.
    pub fn env(&self, name: &str) -> Result<Option<String>> {
        if self.permissions.untrusted {
            return Err(refusal(format!("read the environment variable {name}")));
        }
        Ok(env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// A command that starts in the root.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        if self.permissions.untrusted {
            return Err(refusal(format!("run {}", program.as_ref().display())));
        }
        // An inventory script may wrap kkvars, which may find that script as its inventory.
        let generation =
            env::var(GENERATION).ok().and_then(|text| text.parse::<u32>().ok()).unwrap_or(0);
        if generation >= LAST_GENERATION {
            let message =
                format!("kkvars keeps starting itself through {}", program.as_ref().display());
            return Err(Error::new(ErrorKind::Cycle, message)
                .with_hint("name the real inventory there, with -i"));
        }
        let mut command = Command::new(program);
        command.current_dir(&self.root).env(GENERATION, (generation + 1).to_string());
        Ok(command)
    }

    /// Keeps a warning for [`take_warnings`](Self::take_warnings), unless the same one is waiting there.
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

fn refusal(action: String) -> Error {
    Error::new(ErrorKind::Refused, format!("--untrusted does not {action}"))
}

/// Takes out `.` and `..` without looking at the disk, as Ansible does.
pub(crate) fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match (part, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}
