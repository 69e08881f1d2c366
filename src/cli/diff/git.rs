//! Asks git about revisions, leaving the working tree and the index alone.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

/// Nothing here may run the repository's hooks, or write beside its index.
const SETTINGS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
];

/// Git gives its hooks these. They hold only in the folder where the hook started, and not in a
/// submodule.
const HOOK_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"];

/// How `git ls-files --stage` starts a submodule's line.
const SUBMODULE_MODE: &[u8] = b"160000 ";

pub struct Repository {
    git_dir: PathBuf,
    /// The top of its working tree.
    pub top: PathBuf,
}

pub struct Submodule {
    pub path: PathBuf,
    pub commit: String,
}

/// What a tree holds, by paths from its top.
#[derive(Default)]
pub struct Contents {
    pub files: Vec<PathBuf>,
    pub submodules: Vec<Submodule>,
}

impl Repository {
    /// The repository whose working tree holds `folder`.
    pub fn around(folder: &Path) -> anyhow::Result<Self> {
        // A deployment may have no `.git`, and name its repository only in the environment.
        let has_own = folder.ancestors().any(|folder| folder.join(".git").exists());
        let ask = |question| {
            let mut git = if has_own { git_outside_hook(folder) } else { git(folder) };
            path(git.args(["rev-parse", question]))
        };
        Ok(Self { top: ask("--show-toplevel")?, git_dir: ask("--absolute-git-dir")? })
    }

    /// The tree that `revision` names.
    pub fn tree(&self, revision: &str) -> anyhow::Result<String> {
        let name = format!("{revision}^{{tree}}");
        line(self.git().args(["rev-parse", "--verify", "--end-of-options", &name]))
    }

    /// The commit at which two revisions parted.
    pub fn merge_base(&self, first: &str, second: &str) -> anyhow::Result<String> {
        line(self.git().args(["merge-base", "--end-of-options", first, second]))
    }

    /// Writes the files of `tree` into `folder` as a checkout would, using `index` as its index.
    pub fn check_out(&self, tree: &str, folder: &Path, index: &Path) -> anyhow::Result<Contents> {
        let git = || {
            let mut git = self.git();
            git.env("GIT_INDEX_FILE", index).env("GIT_ATTR_SOURCE", tree);
            git
        };
        let mut prefix = OsString::from("--prefix=");
        prefix.push(folder.join(""));
        output(git().args(["read-tree", tree]))?;
        output(git().args(["checkout-index", "--all"]).arg(prefix))?;
        contents(&mut git())
    }

    /// The submodules that its index has now.
    pub fn submodules(&self) -> anyhow::Result<Vec<Submodule>> {
        Ok(contents(&mut self.git())?.submodules)
    }

    /// The files and folders in the working tree that git ignores.
    pub fn ignored(&self) -> anyhow::Result<Vec<PathBuf>> {
        let selection = ["--others", "--ignored", "--exclude-standard", "--directory"];
        let listing = output(self.git().args(["ls-files", "-z"]).args(selection))?;
        Ok(entries(&listing)
            .map(|entry| path_of(entry.strip_suffix(b"/").unwrap_or(entry)))
            .collect())
    }

    /// The repository that has the commit of a submodule of `tree`, which may since have been
    /// moved or removed. One that has no working tree any more gets the `empty` folder.
    pub fn open_submodule(&self, tree: &str, submodule: &Submodule, empty: &Path) -> Option<Self> {
        let mut candidates = Vec::new();
        let folder = self.top.join(&submodule.path);
        if folder.join(".git").exists() {
            candidates.extend(Self::around(&folder));
        }
        if let Some(git_dir) = self.submodule_git_dir(tree, &submodule.path) {
            let mut git = git_outside_hook(empty);
            git.env("GIT_DIR", &git_dir).args(["rev-parse", "--show-toplevel"]);
            let top = path(&mut git).unwrap_or_else(|_| empty.to_owned());
            candidates.push(Self { git_dir, top });
        }
        candidates.into_iter().find(|candidate| candidate.tree(&submodule.commit).is_ok())
    }

    /// Git keeps a submodule's repository under the name that `.gitmodules` gives it.
    fn submodule_git_dir(&self, tree: &str, submodule: &Path) -> Option<PathBuf> {
        let file = format!("{tree}:.gitmodules");
        let settings = output(self.git().args(["config", "-z", "--list", "--blob", &file])).ok()?;
        let ending = [b".path\n", submodule.as_os_str().as_bytes()].concat();
        let name = entries(&settings).find_map(|setting| {
            Some(path_of(setting.strip_prefix(b"submodule.")?.strip_suffix(ending.as_slice())?))
        })?;
        // The name is the revision's own text, and must not lead to a repository of its making.
        if !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return None;
        }
        Some(self.git_dir.join("modules").join(name))
    }

    fn git(&self) -> Command {
        let mut git = git_outside_hook(&self.top);
        git.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.top);
        git
    }
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).stdin(Stdio::null());
    for setting in SETTINGS {
        git.args(["-c", setting]);
    }
    git
}

fn git_outside_hook(folder: &Path) -> Command {
    let mut git = git(folder);
    for variable in HOOK_VARIABLES {
        git.env_remove(variable);
    }
    git
}

/// Lists an index. Each entry is `MODE OBJECT STAGE`, a tab and the path.
fn contents(git: &mut Command) -> anyhow::Result<Contents> {
    let mut contents = Contents::default();
    for entry in entries(&output(git.args(["ls-files", "--stage", "-z"]))?) {
        let tab = entry.iter().position(|byte| *byte == b'\t').context("git lists no path")?;
        let path = path_of(&entry[tab + 1..]);
        match entry[..tab].strip_prefix(SUBMODULE_MODE) {
            Some(details) => {
                let commit = str::from_utf8(details)?.split(' ').next().unwrap_or_default();
                contents.submodules.push(Submodule { path, commit: commit.to_owned() });
            }
            None => contents.files.push(path),
        }
    }
    Ok(contents)
}

fn output(git: &mut Command) -> anyhow::Result<Vec<u8>> {
    let output = git.output().context("git can't be run")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() || !complaint.is_empty(), "git finds none");
    ensure!(output.status.success(), "git says: {}", complaint.trim());
    Ok(output.stdout)
}

fn line(git: &mut Command) -> anyhow::Result<String> {
    Ok(String::from_utf8(output(git)?)?.trim().to_owned())
}

fn path(git: &mut Command) -> anyhow::Result<PathBuf> {
    let printed = output(git)?;
    Ok(path_of(printed.strip_suffix(b"\n").unwrap_or(&printed)))
}

/// The entries of what git prints with `-z`.
fn entries(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|entry| !entry.is_empty())
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
