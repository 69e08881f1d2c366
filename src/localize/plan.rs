//! The list of what to copy, and the writing of it.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::rewrite::{self, Edit};
use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::value::{Origin, Source};

/// Starts the name of the folder in which a copy is made, which may lie inside what is copied.
pub(super) const SCRATCH_PREFIX: &str = ".kkvars-localize-";
const MANIFEST: &str = "SHA256SUMS";

/// A folder whose layout the copy mirrors: the scope, or a fetched repository.
#[derive(Clone)]
pub(super) struct Tree {
    /// With its symbolic links followed.
    pub source: PathBuf,
    /// Where it goes, from the top of the copy.
    pub place: PathBuf,
}

pub(super) fn shown(path: &Path) -> String {
    Source::named(path).short_name().filter(|name| !name.is_empty()).unwrap_or_else(|| ".".into())
}

/// The way from the folder `from` to `to`. Neither has `.` or `..` in it.
pub(super) fn relative(from: &Path, to: &Path) -> String {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let way: PathBuf =
        from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way.to_string_lossy().into_owned() }
}

pub(super) fn real(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => {
            Error::new(ErrorKind::Io, format!("{} does not exist", shown(path)))
        }
        _ => Error::new(ErrorKind::Io, format!("{} can't be read: {cause}", shown(path))),
    })
}

impl Tree {
    /// `path` from the top of the tree, if it gets there through a symbolic link.
    pub fn respelt(&self, path: PathBuf) -> PathBuf {
        let top = path
            .ancestors()
            .filter(|top| top.canonicalize().is_ok_and(|top| top == self.source))
            .last();
        let inside = top.and_then(|top| path.strip_prefix(top).ok());
        inside.map_or_else(|| path.clone(), |inside| self.source.iter().chain(inside).collect())
    }

    /// Where `path` goes in the copy. Both it and what it links to must be inside.
    pub fn place_of(&self, path: &Path) -> Result<PathBuf> {
        let outside = |what: String| {
            Error::new(
                ErrorKind::Refused,
                format!("{what} is outside the scope {}", self.source.display()),
            )
            .with_hint("move it inside, or widen --scope")
        };
        let inside = path.strip_prefix(&self.source).map_err(|_| outside(shown(path)))?;
        let target = real(path)?;
        if !target.starts_with(&self.source) {
            return Err(outside(format!("{} links to {}, which", shown(path), target.display())));
        }
        Ok(self.place.iter().chain(inside).collect())
    }
}

pub(super) struct Plan<'a> {
    loader: &'a Loader,
    /// Each file's source, by its place in the copy.
    files: BTreeMap<PathBuf, PathBuf>,
    folders: BTreeMap<PathBuf, PathBuf>,
    whole_folders: HashSet<PathBuf>,
    edits: BTreeMap<PathBuf, Vec<Edit>>,
    password_files: Vec<PathBuf>,
}

impl<'a> Plan<'a> {
    pub fn new(loader: &'a Loader) -> Self {
        // An untrusted project's own password file is not in the keyring.
        let configured = loader.config().paths("DEFAULT_VAULT_PASSWORD_FILE");
        let named = loader.keyring().files().map(Path::to_owned).chain(configured);
        let password_files =
            named.filter_map(|file| loader.absolute(file).canonicalize().ok()).collect();
        let (files, folders, whole_folders, edits) = Default::default();
        Self { loader, files, folders, whole_folders, edits, password_files }
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// Adds a file, or a folder with all that is in it, and gives its place.
    pub fn add(&mut self, tree: &Tree, path: &Path) -> Result<PathBuf> {
        let place = tree.place_of(path)?;
        if !path.is_dir() {
            self.add_file(tree, path)?;
        } else if self.whole_folders.insert(place.clone()) {
            let entries = WalkDir::new(path).follow_links(true).into_iter();
            let is_wanted = |name: &str| name != ".git" && !name.starts_with(SCRATCH_PREFIX);
            for entry in
                entries.filter_entry(|entry| is_wanted(&entry.file_name().to_string_lossy()))
            {
                let entry = entry.map_err(|cause| match cause.loop_ancestor() {
                    Some(_) => Error::new(
                        ErrorKind::Cycle,
                        format!("symbolic links form a cycle: {cause}"),
                    ),
                    None => Error::new(ErrorKind::Io, cause.to_string()),
                })?;
                if entry.file_type().is_dir() {
                    self.add_empty(tree, entry.path())
                } else {
                    self.add_file(tree, entry.path())
                }?;
            }
        }
        Ok(place)
    }

    /// Adds a folder without what is in it.
    pub fn add_empty(&mut self, tree: &Tree, folder: &Path) -> Result<()> {
        for folder in folder.ancestors().take_while(|folder| folder.starts_with(&tree.source)) {
            if self.folders.insert(tree.place_of(folder)?, folder.to_owned()).is_some() {
                break;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, tree: &Tree, file: &Path) -> Result<()> {
        self.loader.permit_read(file)?;
        if self.password_files.contains(&real(file)?) {
            self.loader.warn(Error::invalid(format!(
                "{} holds a vault password, so it is not copied",
                shown(file)
            )));
            return Ok(());
        }
        if !file.is_file() {
            return Err(Error::invalid(format!("{} is not a regular file", shown(file))));
        }
        self.add_empty(tree, file.parent().unwrap_or(file))?;
        self.put(tree.place_of(file)?, file)
    }

    /// Puts a file at a place that no different file has.
    pub fn put(&mut self, place: PathBuf, source: &Path) -> Result<()> {
        let earlier = self.files.entry(place.clone()).or_insert_with(|| source.to_owned());
        if earlier != source && checksum(earlier).ok() != checksum(source).ok() {
            return Err(Error::invalid(format!(
                "two different files would both be copied to {}",
                place.display()
            )));
        }
        Ok(())
    }

    /// Notes a change to the file that is copied to `place`.
    pub fn edit(&mut self, place: PathBuf, edit: Edit) {
        let edits = self.edits.entry(place).or_default();
        if edit.old != edit.new && !edits.contains(&edit) {
            edits.push(edit);
        }
    }

    /// Writes the copy, and gives the name of its manifest.
    pub fn write(&self, top: &Path) -> Result<String> {
        let mut manifest = String::new();
        for place in self
            .folders
            .keys()
            .map(PathBuf::as_path)
            .chain(self.files.keys().filter_map(|file| file.parent()))
        {
            fs::create_dir_all(top.join(place))
                .map_err(|cause| Error::io(top.join(place), cause))?;
        }
        for (place, source) in &self.files {
            let copy = top.join(place);
            let written = match self.edited(place, source)? {
                Some(text) => fs::write(&copy, text)
                    .and_then(|()| fs::set_permissions(&copy, source.metadata()?.permissions())),
                None => fs::copy(source, &copy).map(drop),
            };
            let sum =
                written.and_then(|()| checksum(&copy)).map_err(|cause| Error::io(source, cause))?;
            // sha256sum marks a line whose name has escapes with a backslash.
            let name = place
                .to_string_lossy()
                .replace('\\', r"\\")
                .replace('\n', r"\n")
                .replace('\r', r"\r");
            let _ =
                writeln!(manifest, "{}{sum}  {name}", if name.contains('\\') { "\\" } else { "" });
        }
        let mut name = MANIFEST.to_owned();
        while top.join(&name).exists() {
            name.push_str(".localized");
        }
        fs::write(top.join(&name), manifest).map_err(|cause| Error::io(top, cause))?;
        for (place, source) in &self.folders {
            // The owner keeps the right to write, or a failure could not take the copy away again.
            let mode = source
                .metadata()
                .map(|folder| Permissions::from_mode(folder.permissions().mode() | 0o700));
            mode.and_then(|mode| fs::set_permissions(top.join(place), mode))
                .map_err(|cause| Error::io(source, cause))?;
        }
        Ok(name)
    }

    fn edited(&self, place: &Path, source: &Path) -> Result<Option<String>> {
        let Some(edits) = self.edits.get(place).filter(|edits| !edits.is_empty()) else {
            return Ok(None);
        };
        let text = fs::read_to_string(source).map_err(|cause| Error::io(source, cause))?;
        rewrite::apply(&text, edits).map(Some)
    }
}

fn checksum(file: &Path) -> io::Result<String> {
    let (mut reader, mut hash) =
        (BufReader::with_capacity(1 << 16, File::open(file)?), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hash.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hex::encode(hash.finalize()))
}

/// The file that holds `origin`.
pub(super) fn file_of(origin: Origin) -> Option<PathBuf> {
    origin.source().name().map(|name| name.to_path_buf()).filter(|file| file.is_absolute())
}
