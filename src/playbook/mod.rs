//! Plays, roles and tasks, parsed into types once.

mod arguments;
mod call;
mod find;
mod frame;
mod include;
mod keywords;
pub(crate) mod kubekey;
mod node;
mod play;
pub(crate) mod resolve;
mod role;
mod role_reader;
mod syntax;
mod task;
mod task_reader;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use arguments::{argument_errors, option_names};
pub(crate) use call::Call;
pub(crate) use find::core_runtime;
pub(crate) use frame::Frame;
pub(crate) use include::{Include, IncludeKind, Included};
pub(crate) use keywords::{Keyword, Keywords};
pub(crate) use node::{Block, Node, tasks_in};
pub(crate) use play::{Body, Play};
pub(crate) use role::Role;
pub(crate) use syntax::check_variable_name;
pub(crate) use task::{Loop, LoopControl, Task};

use crate::error::{Error, Result};
use crate::layer::Dialect;
use crate::project::Loader;
use crate::template::builtin_name;
use crate::value::{Map, Source, Value};
use syntax::{as_map, cycle, folder_of, static_name, variables};

/// A playbook file, with the plays of every file that it imports.
#[derive(Debug, Default)]
pub struct Playbook {
    path: PathBuf,
    plays: Vec<Play>,
    imports: Vec<Import>,
    dialect: Dialect,
    idle_keywords: Vec<Error>,
}

/// One `import_playbook`.
#[derive(Clone, Debug)]
pub(crate) struct Import {
    /// The name as written, which knows its line.
    pub name: Value,
    /// The file that it names.
    pub path: PathBuf,
}

/// What `import_playbook` passes down to the plays of a file.
#[derive(Clone, Default)]
struct Importer {
    /// The innermost first, since the outermost wins.
    vars: Vec<Arc<Map>>,
    keywords: Keywords,
    /// The files that led here.
    files: Vec<PathBuf>,
}

impl Playbook {
    /// Reads an Ansible playbook's plays, and the variables of their listed roles. Tasks are read
    /// when they are first needed. A snapshot's `load_playbook` reads either dialect.
    ///
    /// `path` may also be the full name of a playbook in an installed collection.
    pub fn load(path: &Path, loader: &Loader, extra_vars: &Map) -> Result<Self> {
        let file = Self::find(path, loader)?;
        let playbook = Self { path: file.clone(), ..Self::default() };
        let mut reader =
            PlaybookReader { loader, extra_vars: Arc::new(extra_vars.clone()), playbook };
        reader.read(&file, &Importer::default())?;
        Ok(reader.playbook)
    }

    /// The file that a path or a collection's playbook stands for.
    pub(crate) fn find(path: &Path, loader: &Loader) -> Result<PathBuf> {
        let file = loader.absolute(path);
        if !loader.exists(&file)
            && let Some(name) = path.to_str()
            && let Some(installed) = find::installed_playbook(name, loader.root(), loader)?
        {
            return Ok(installed);
        }
        Ok(file)
    }

    /// The top file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How many plays it has, with those that it imports.
    pub fn play_count(&self) -> usize {
        self.plays.len()
    }

    pub(crate) fn is_kubekey(&self) -> bool {
        self.dialect == Dialect::KubeKey
    }

    /// A warning for each keyword that KubeKey takes and does nothing with.
    pub(crate) fn idle_keywords(&self) -> &[Error] {
        &self.idle_keywords
    }

    /// The plays, in the order that they run.
    pub(crate) fn plays(&self) -> &[Play] {
        &self.plays
    }

    /// Every `import_playbook`, at any depth.
    pub(crate) fn imports(&self) -> &[Import] {
        &self.imports
    }
}

struct PlaybookReader<'a> {
    loader: &'a Loader,
    extra_vars: Arc<Map>,
    playbook: Playbook,
}

impl PlaybookReader<'_> {
    fn read(&mut self, file: &Path, importer: &Importer) -> Result<()> {
        let document = self.loader.load(file)?;
        self.loader.note_plugins_beside(folder_of(file));
        let Some(entries @ [_, ..]) = document.as_list() else {
            let error = Error::syntax("a playbook must be a list of one or more plays");
            return Err(error.at(document.origin()).at(Source::named(file).line(0)));
        };
        for entry in entries {
            let fields = as_map(entry, "a play")?;
            match fields.iter().find(|(key, _)| builtin_name(&key.text()) == "import_playbook") {
                Some((_, name)) => self.import(name, fields, file, importer)?,
                None => {
                    let play = Play::parse(entry, file, importer, self.loader, &self.extra_vars)?;
                    self.playbook.plays.push(play);
                }
            }
        }
        Ok(())
    }

    /// Reads the playbook that an entry of the file `from` imports.
    fn import(
        &mut self,
        written: &Value,
        fields: &Map,
        from: &Path,
        outer: &Importer,
    ) -> Result<()> {
        let mut importer = outer.clone();
        importer.files.push(from.to_owned());
        for (key, value) in fields.iter() {
            match (builtin_name(&key.text()), Keyword::from_key(key)) {
                ("import_playbook" | "name", _) => {}
                ("vars", _) => importer.vars.insert(0, variables(value)?),
                (_, Some(keyword @ (Keyword::When | Keyword::Tags))) => {
                    importer.keywords.add(keyword, value)?;
                }
                (name, Some(_)) => {
                    let message = format!("'{name}' has no effect on import_playbook");
                    self.loader.warn(Error::invalid(message).at(key.origin()));
                }
                (_, None) => return Err(keywords::unknown(key, "import_playbook", &["vars"])),
            }
        }

        let mut known: Map = importer.vars.iter().flat_map(|vars| vars.cloned()).collect();
        known.extend(self.extra_vars.cloned());
        known.insert("playbook_dir", folder_of(from));
        let name = static_name(written, "import_playbook", self.loader, || known)?;
        let path = find::playbook(&name, folder_of(from), self.loader)
            .map_err(|error| error.at(written.origin()))?;
        if name.is_secret() {
            self.loader.source(&path).hide_name();
        }
        if importer.files.contains(&path) {
            return Err(cycle("playbooks", &importer.files, &path).at(written.origin()));
        }
        self.playbook.imports.push(Import { name: written.clone(), path: path.clone() });
        self.read(&path, &importer)
    }
}

/// Whether tasks inherit a keyword of this name.
pub(crate) fn is_keyword(name: &str) -> bool {
    keywords::names().any(|known| known == name)
}
