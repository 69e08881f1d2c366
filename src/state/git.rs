//! Keeping a state file out of git, without changing a file of the project.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Makes git ignore the state `file` and its journal.
pub(super) fn ignore(file: &Path) -> io::Result<()> {
    let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else { return Ok(()) };
    if folder.ends_with(".kkvars") {
        // This also works for a repository that is made later, and it hides itself.
        let ignore_file = folder.join(".gitignore");
        return if ignore_file.exists() { Ok(()) } else { fs::write(ignore_file, "*\n") };
    }
    // Any other folder is the user's, so the rule goes in this clone's private list.
    let folder = folder.canonicalize()?;
    for top in folder.ancestors() {
        if let (true, Ok(inside)) = (top.join(".git").exists(), folder.strip_prefix(top)) {
            return exclude(&git_folder(top)?.join("info"), &inside.join(name));
        }
    }
    Ok(())
}

/// In a submodule or a linked worktree, `.git` is a file that says where the folder is.
fn git_folder(top: &Path) -> io::Result<PathBuf> {
    let dot_git = top.join(".git");
    if dot_git.is_dir() {
        return Ok(dot_git);
    }
    let own = top.join(fs::read_to_string(dot_git)?.trim_start_matches("gitdir:").trim());
    match fs::read_to_string(own.join("commondir")) {
        Ok(common) => Ok(own.join(common.trim())),
        Err(_) => Ok(own),
    }
}

fn exclude(info_folder: &Path, file: &Path) -> io::Result<()> {
    let mut rule = String::from("/");
    for character in file.to_string_lossy().chars() {
        if r"\*?[ ".contains(character) {
            rule.push('\\');
        }
        rule.push(character);
    }
    let list = info_folder.join("exclude");
    if fs::read_to_string(&list).is_ok_and(|rules| rules.lines().any(|line| line == rule)) {
        return Ok(());
    }
    if !info_folder.exists() {
        fs::create_dir(info_folder)?;
    }
    let rules = format!("\n# The state of kkvars\n{rule}\n{rule}-journal\n");
    OpenOptions::new().append(true).create(true).open(list)?.write_all(rules.as_bytes())
}
