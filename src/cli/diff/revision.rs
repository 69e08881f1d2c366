//! Copies a git revision to a temporary folder, leaving the working tree and the index alone.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use tempfile::TempDir;

/// Nothing here may run the repository's hooks, or write beside its index.
const SETTINGS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
];

pub struct Export {
    /// The top of the working tree.
    pub original: PathBuf,
    pub copy: PathBuf,
    _scratch: TempDir,
}

/// Also returns the folder of the copy that corresponds to `here`.
pub fn export(revision: &str, here: &Path, untrusted: bool) -> anyhow::Result<(PathBuf, Export)> {
    let unknown = || format!("'{revision}' is neither a folder nor a git revision");
    let top =
        path_of(&output(git(here).args(["rev-parse", "--show-toplevel"])).with_context(unknown)?);
    let prefix = path_of(&output(git(here).args(["rev-parse", "--show-prefix"]))?);
    let name = format!("{revision}^{{tree}}");
    let tree = output(git(here).args(["rev-parse", "--verify", "--end-of-options", &name]))
        .with_context(unknown)?;
    let scratch = tempfile::Builder::new()
        .prefix("kkvars-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()?;
    let copy = scratch.path().canonicalize()?.join(top.file_name().unwrap_or("tree".as_ref()));
    check_out(&top, String::from_utf8_lossy(&tree).trim(), &copy)?;
    if !untrusted {
        link_ignored(&top, &copy)?;
    }
    let root = copy.join(prefix);
    std::fs::create_dir_all(&root)?;
    Ok((root, Export { original: top, copy, _scratch: scratch }))
}

fn check_out(repository: &Path, tree: &str, copy: &Path) -> anyhow::Result<()> {
    let index_folder = TempDir::new()?;
    let run = |arguments: &[&OsStr]| {
        output(
            git(repository)
                .env("GIT_INDEX_FILE", index_folder.path().join("index"))
                .args(arguments),
        )
    };
    let mut prefix = std::ffi::OsString::from("--prefix=");
    prefix.push(copy.join(""));
    run(&["read-tree", tree].map(OsStr::new))?;
    run(&["checkout-index".as_ref(), "--all".as_ref(), &prefix])?;
    for entry in run(&["ls-files", "--stage", "-z"].map(OsStr::new))?.split(|byte| *byte == 0) {
        let Some(submodule) = entry.strip_prefix(b"160000 ") else { continue };
        let mut fields = submodule.splitn(2, |byte| *byte == b'\t');
        let (commit, path) = (
            String::from_utf8_lossy(fields.next().unwrap_or_default()),
            path_of(fields.next().unwrap_or_default()),
        );
        if repository.join(&path).join(".git").exists() {
            check_out(
                &repository.join(&path),
                commit.split(' ').next().unwrap_or_default(),
                &copy.join(&path),
            )
            .with_context(|| format!("the submodule {} can't be read", path.display()))?;
        }
    }
    Ok(())
}

/// What git ignores, such as installed roles and password files, would be there after a checkout too.
fn link_ignored(repository: &Path, copy: &Path) -> anyhow::Result<()> {
    let ignored = output(git(repository).args([
        "ls-files",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
        "-z",
    ]))?;
    for entry in ignored.split(|byte| *byte == 0).filter(|entry| !entry.is_empty()) {
        let path = path_of(entry.strip_suffix(b"/").unwrap_or(entry));
        let link = copy.join(&path);
        // A link on the way, the revision's own or an earlier one from here, could lead out of the copy.
        let is_free = link.symlink_metadata().is_err()
            && !path.ancestors().any(|part| copy.join(part).is_symlink());
        if is_free && link.parent().is_some_and(|folder| std::fs::create_dir_all(folder).is_ok()) {
            std::os::unix::fs::symlink(repository.join(&path), link)?;
        }
    }
    Ok(())
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder)
        .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .stdin(Stdio::null());
    git
}

fn output(git: &mut Command) -> anyhow::Result<Vec<u8>> {
    let output = git.output().context("git can't be run")?;
    ensure!(
        output.status.success(),
        "git says: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}

fn path_of(printed: &[u8]) -> PathBuf {
    OsStr::from_bytes(printed.strip_suffix(b"\n").unwrap_or(printed)).into()
}
