//! Files in `group_vars` and `host_vars` that nothing reads.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::inspect::check::{CheckedProject, Code, Findings};
use crate::project::Entry;
use crate::value::Source;

/// Files that nobody expects Ansible to read.
const NOTE_ENDINGS: [&str; 6] = [".example", ".sample", ".dist", ".disabled", ".j2", ".license"];

/// How many names of a folder get a guess at what was meant. Each guess goes through all hosts.
const MOST_GUESSES: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Group,
    Host,
}

/// A `group_vars` or `host_vars` folder.
struct VarsFolder<'a> {
    project: &'a CheckedProject<'a>,
    path: &'a Path,
    owner: Owner,
    guesses: usize,
}

pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    let inventory = project.snapshot.inventory();
    let of_groups = inventory.group_vars_folders().map(|path| (path, Owner::Group));
    let of_hosts = inventory.host_vars_folders().map(|path| (path, Owner::Host));
    for (path, owner) in of_groups.chain(of_hosts) {
        let mut folder = VarsFolder { project, path, owner, guesses: 0 };
        for (name, files) in folder.files_by_owner()? {
            for problem in folder.problems(&name, &files)? {
                findings.add(Code::UnreadFile, problem, &[]);
            }
        }
    }
    Ok(())
}

impl VarsFolder<'_> {
    /// The files that look like variables, under the group or host that they seem to be for.
    fn files_by_owner(&self) -> Result<IndexMap<String, Vec<PathBuf>>> {
        let is_tool_folder = |entry: &Entry| entry.is_dir() && is_hidden(&entry.path);
        let loader = self.project.snapshot.loader();
        let mut owners: IndexMap<String, Vec<PathBuf>> = IndexMap::new();
        for entry in loader.walk(self.path, usize::MAX, |entry| !is_tool_folder(entry))? {
            if entry.is_file() && !self.is_note(&entry.name().to_string_lossy()) {
                owners.entry(self.owner_of(&entry.path)).or_default().push(entry.path);
            }
        }
        Ok(owners)
    }

    /// Whether a file of this name is a note, a backup or a tool's own.
    fn is_note(&self, name: &str) -> bool {
        let backups = &self.project.snapshot.loader().config().inventory_ignore_extensions;
        let mut endings = backups.iter().map(String::as_str).chain(NOTE_ENDINGS);
        if name.starts_with("README") || endings.any(|ending| name.ends_with(ending)) {
            return true;
        }
        // Emacs and macOS name their own files after the real ones.
        let is_shadow = name.starts_with(".#") || name.starts_with("._");
        is_shadow || (name.starts_with('.') && self.stem(name).is_none())
    }

    fn owner_of(&self, file: &Path) -> String {
        let relative = file.strip_prefix(self.path).unwrap_or(file).to_string_lossy();
        let top = self.top_name(file);
        let stem = self.stem(&top);
        let mut guesses = vec![stem, Some(&top), self.stem(&relative)];
        // In a host's name, a dot is more likely a domain than a wrong extension.
        if stem.is_none() && self.owner == Owner::Group {
            guesses.push(top.rsplit_once('.').map(|(stem, _)| stem));
        }
        let known = guesses.into_iter().flatten().find(|name| self.has_owner(name));
        known.or(stem).unwrap_or(&top).to_owned()
    }

    fn has_owner(&self, name: &str) -> bool {
        let (inventory, at_run) = (self.project.snapshot.inventory(), self.project.runtime_names);
        match self.owner {
            Owner::Group => inventory.group(name).is_some() || at_run.has_group(name),
            Owner::Host => inventory.host(name).is_some() || at_run.has_host(name),
        }
    }

    fn extensions(&self) -> &[String] {
        &self.project.snapshot.loader().config().yaml_valid_extensions
    }

    /// A name without its extension, if that is one that Ansible reads.
    fn stem<'n>(&self, name: &'n str) -> Option<&'n str> {
        self.extensions().iter().find_map(|extension| name.strip_suffix(extension.as_str()))
    }

    /// The name of the file, or of the subfolder that it is in.
    fn top_name(&self, file: &Path) -> String {
        let relative = file.strip_prefix(self.path).unwrap_or(file);
        relative.iter().next().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn problems(&mut self, owner: &str, files: &[PathBuf]) -> Result<Vec<Error>> {
        let at = |file: &Path| Source::named(file).line(0);
        if !self.has_owner(owner) {
            let problem = self.unknown_owner(owner);
            if problem.hint().is_none() && self.is_optional_group(owner) {
                return Ok(Vec::new());
            }
            return Ok(files.iter().map(|file| problem.clone().at(at(file))).collect());
        }
        let read = self.project.snapshot.loader().vars_files(self.path, owner)?;
        let mut problems = Vec::new();
        for file in files.iter().filter(|file| !read.contains(file)) {
            problems.push(never_read(&self.reason(file, owner, &read)).at(at(file)));
        }
        Ok(problems)
    }

    /// Why `file` is not among those that are `read` for its owner.
    fn reason(&self, file: &Path, owner: &str, read: &[PathBuf]) -> String {
        let top = self.top_name(file);
        let is_well_named = top == owner || self.stem(&top) == Some(owner);
        match read.first().map(|first| self.top_name(first)) {
            Some(other) if is_well_named && other != top => {
                format!("'{other}' beside it is read instead")
            }
            _ if is_hidden(file) => "its name starts with a dot".into(),
            _ => format!(
                "a file must end in {} or have no extension, and a subfolder must have none",
                self.extensions().join(", ")
            ),
        }
    }

    /// Whether the project's other inventories may have this group: a play or a template names it,
    /// or it is an environment's, as `staging` is beside `hosts/production`.
    fn is_optional_group(&self, name: &str) -> bool {
        let (snapshot, playbook) = (self.project.snapshot, self.project.playbook.as_ref());
        if self.owner != Owner::Group {
            return false;
        }
        let is_beside = |source: &Path| {
            let mut other = source.with_file_name(name).into_os_string();
            if let Some(extension) = source.extension() {
                other.extend([OsStr::new("."), extension]);
            }
            let loader = snapshot.loader();
            !self.path.starts_with(source)
                && source != other
                && loader.metadata(other).is_ok_and(|found| found.is_some())
        };
        let files = snapshot.inventory().files().iter();
        playbook.is_some_and(|it| it.names.groups.contains_key(name))
            || files.flat_map(|file| file.ancestors().take(2)).any(is_beside)
    }

    fn unknown_owner(&mut self, name: &str) -> Error {
        self.guesses += 1;
        let inventory = self.project.snapshot.inventory();
        if self.owner == Owner::Group {
            let problem = never_read(&format!("there is no group '{name}'"));
            if inventory.host(name).is_some() {
                return problem.with_hint("a host's file goes in host_vars");
            }
            if self.guesses > MOST_GUESSES {
                return problem;
            }
            return problem.suggesting(name, inventory.groups().map(|group| group.name()));
        }
        let problem = never_read(&format!("there is no host '{name}'"));
        if inventory.group(name).is_some() {
            return problem.with_hint("a group's file goes in group_vars");
        }
        if self.guesses > MOST_GUESSES {
            return problem;
        }
        let hosts = || inventory.hosts().map(|host| inventory.name(host));
        let with_domain = format!("{name}.");
        match hosts().find(|host| host.starts_with(&with_domain)) {
            Some(host) => problem.with_hint(format!("did you mean '{host}'?")),
            None => problem.suggesting(name, hosts()),
        }
    }
}

fn never_read(reason: &str) -> Error {
    Error::invalid(format!("this file is never read: {reason}"))
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
