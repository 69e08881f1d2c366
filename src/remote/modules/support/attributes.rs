//! The owner, group and mode that a task asks for, and the commands that give them to files.

use std::collections::BTreeMap;

use super::mode::Mode;
use super::options::Options;
use super::shell::{Reply, Steps};
use super::status::{FOLDER, Status, octal};
use super::words::operand;
use crate::error::{Error, Result};
use crate::remote::quote;
use crate::value::Map;

/// The options of every module that writes files.
pub const OPTIONS: &str =
    "owner group mode attributes|attr seuser serole setype selevel unsafe_writes";

/// How many paths one command is given.
pub const BATCH: usize = 200;

#[derive(Clone)]
pub struct Attributes {
    owner: Option<Id>,
    group: Option<Id>,
    pub mode: Option<Mode>,
    umask: u32,
    /// Why the task can't run natively on a host that has SELinux. Other hosts ignore those
    /// options.
    selinux_refusal: Option<Error>,
}

#[derive(Clone)]
enum Id {
    Number(u32),
    /// Once the host has answered, one that it doesn't know.
    Name(String),
}

impl Id {
    fn parse(text: String) -> Self {
        match text.parse() {
            Ok(number) => Self::Number(number),
            Err(_) => Self::Name(text),
        }
    }
}

/// The id to give a file that has `current`, if that isn't the `wanted` one.
fn new_id(wanted: Option<&Id>, current: Option<u32>, what: &str) -> Result<Option<u32>> {
    match wanted {
        Some(Id::Name(name)) => {
            // Playbooks look for this phrase in `failed_when`.
            Err(Error::invalid(format!("failed to look up {what} {name}")))
        }
        Some(Id::Number(number)) if Some(*number) != current => Ok(Some(*number)),
        _ => Ok(None),
    }
}

impl Attributes {
    pub fn parse(options: &Options) -> Result<Self> {
        Self::with_mode(options, Mode::option(options, "mode")?)
    }

    pub fn with_mode(options: &Options, mode: Option<Mode>) -> Result<Self> {
        if options.filled("attributes").is_some() {
            return Err(options.unsupported("attributes"));
        }
        let selinux =
            ["seuser", "serole", "setype", "selevel"].into_iter().find(|name| options.has(name));
        Ok(Self {
            owner: options.filled("owner").map(Id::parse),
            group: options.filled("group").map(Id::parse),
            mode,
            umask: 0o022,
            selinux_refusal: selinux.map(|name| options.unsupported(name)),
        })
    }

    /// The steps that ask the host what [`learn`](Self::learn) needs.
    pub fn query(&self) -> Steps {
        let mut steps = Steps::new();
        steps.add("k_from umask umask");
        if let Some(Id::Name(name)) = &self.owner {
            if name == "root" {
                steps.add("k_put uid 0");
            } else {
                steps.add(format!("k_from uid id -u -- {} 2>/dev/null", quote(name)));
            }
        }
        if let Some(Id::Name(name)) = &self.group {
            steps.add(format!("k_from gid k_group {}", quote(name)));
        }
        if self.selinux_refusal.is_some() {
            steps.add("[ -e /sys/fs/selinux/enforce ] && k_put selinux ''");
        }
        steps
    }

    /// The steps that ask for the accounts of an owner and a group that are given as numbers.
    pub fn query_numbers(&self) -> Steps {
        let mut steps = Steps::new();
        if let Some(Id::Number(uid)) = &self.owner {
            steps.add(format!("k_from uid k_user {uid}"));
        }
        if let Some(Id::Number(gid)) = &self.group {
            steps.add(format!("k_from gid k_group {gid}"));
        }
        steps
    }

    /// Warnings for check mode, in which an earlier task has only pretended to make an account.
    pub fn unknown_ids(&self, reply: &Reply) -> Vec<String> {
        let mut warnings = Vec::new();
        for (wanted, what, key) in [(&self.owner, "user", "uid"), (&self.group, "group", "gid")] {
            let is_known = reply.word(key).is_some_and(|answer| !answer.is_empty());
            let account = match wanted {
                Some(Id::Name(name)) if !is_known => name.clone(),
                Some(Id::Number(number)) if !is_known => format!("with {key} {number}"),
                _ => continue,
            };
            warnings
                .push(format!("failed to look up {what} {account}; a real run needs it by now"));
        }
        warnings
    }

    pub fn learn(&mut self, reply: &Reply) -> Result<()> {
        if let Some(text) = reply.word("umask")
            && let Ok(umask) = u32::from_str_radix(&text, 8)
        {
            self.umask = umask;
        }
        if let Some(text) = reply.word("uid")
            && let Ok(uid) = text.parse()
        {
            self.owner = Some(Id::Number(uid));
        }
        if let Some(entry) = reply.line("gid")
            && let Some(Ok(gid)) = entry.split(':').nth(2).map(str::parse)
        {
            self.group = Some(Id::Number(gid));
        }
        match &self.selinux_refusal {
            Some(refusal) if reply.has("selinux") => Err(refusal.clone()),
            _ => Ok(()),
        }
    }

    /// The same owner and group, with another mode.
    pub fn and_mode(&self, mode: Option<Mode>) -> Self {
        Self { mode, ..self.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.owner.is_none() && self.group.is_none() && self.mode.is_none()
    }

    /// The status that a new file or folder starts with.
    pub fn fresh(&self, kind: u32) -> Status {
        let full = if kind == FOLDER { 0o777 } else { 0o666 };
        Status { kind, mode: full & !self.umask, ..Status::default() }
    }

    /// What has to change in a file.
    pub fn change(&self, status: &Status) -> Result<Change> {
        let uid = new_id(self.owner.as_ref(), status.uid, "user")?;
        let gid = new_id(self.group.as_ref(), status.gid, "group")?;
        let mut current = status.mode;
        if (uid.is_some() || gid.is_some()) && !status.is_folder() {
            // A new owner clears the set-id bits of a program.
            current &= if current & 0o010 == 0 { !0o4000 } else { !0o6000 };
        }
        let mut change = Change { is_folder: status.is_folder(), uid, gid, mode: None };
        if let Some(mode) = &self.mode
            && !status.is_link()
        {
            let wanted = mode.applied(current, status.is_folder(), self.umask);
            if wanted != current {
                change.mode = Some(wanted);
            }
        }
        Ok(change)
    }

    /// Whether the option `owner`, `group` or `mode` asks for another than a file has. An unknown
    /// account is another.
    pub fn would_change(&self, option: &str, status: &Status) -> bool {
        let is_other = |wanted: &Option<Id>, current| {
            !matches!(new_id(wanted.as_ref(), current, option), Ok(None))
        };
        match (option, &self.mode) {
            ("owner", _) => is_other(&self.owner, status.uid),
            ("group", _) => is_other(&self.group, status.gid),
            (_, Some(mode)) => {
                mode.applied(status.mode, status.is_folder(), self.umask) != status.mode
            }
            (_, None) => false,
        }
    }

    /// The steps that give these attributes to many files, in few processes.
    pub fn apply_all<'a>(
        &self,
        files: impl IntoIterator<Item = (Vec<u8>, &'a Status)>,
    ) -> Result<Steps> {
        let mut alike: BTreeMap<Change, Vec<String>> = BTreeMap::new();
        for (path, status) in files {
            alike.entry(self.change(status)?).or_default().push(operand(path));
        }
        let mut steps = Steps::new();
        for (change, words) in alike {
            for batch in words.chunks(BATCH) {
                change.apply(&batch.join(" "), &mut steps);
            }
        }
        Ok(steps)
    }

    /// The status that the folders which `k_missing` named start with.
    pub fn fresh_folder(&self, reply: &Reply) -> Status {
        let mut status = self.fresh(FOLDER);
        // A folder inherits this bit from the one above it.
        if reply.has("setgid") {
            status.mode |= 0o2000;
        }
        status
    }

    /// The steps that make the folders which `k_missing` named, with these attributes.
    pub fn make_folders(&self, reply: &Reply) -> Result<Steps> {
        let mut steps = Steps::new();
        if let Some(deepest) = reply.all("missing").next() {
            let status = self.fresh_folder(reply);
            steps.must(format!("mkdir -p {}", operand(deepest)));
            let folders = reply.all("missing").map(|path| (path.to_vec(), &status));
            steps.append(&self.apply_all(folders)?);
        }
        Ok(steps)
    }
}

/// The attributes that differ from those asked for. Files sort first, as a folder's new mode may
/// hide them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    is_folder: bool,
    uid: Option<u32>,
    gid: Option<u32>,
    pub mode: Option<u32>,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.uid.is_none() && self.gid.is_none() && self.mode.is_none()
    }

    /// Adds the steps that make this change to the files that the shell `words` name.
    pub fn apply(&self, words: &str, steps: &mut Steps) {
        match (self.uid, self.gid) {
            (Some(uid), Some(gid)) => steps.must(format!("chown -h {uid}:{gid} {words}")),
            (Some(uid), None) => steps.must(format!("chown -h {uid} {words}")),
            (None, Some(gid)) => steps.must(format!("chgrp -h {gid} {words}")),
            (None, None) => steps,
        };
        if let Some(mode) = self.mode {
            // With fewer than five digits, GNU chmod keeps a folder's set-id bits.
            steps.must(format!("chmod {mode:05o} {words}"));
        }
    }

    /// Notes the change in the two sides of a diff.
    pub fn record(&self, status: &Status, before: &mut Map, after: &mut Map) {
        for (name, old, new) in [("owner", status.uid, self.uid), ("group", status.gid, self.gid)] {
            let Some(new) = new else { continue };
            if let Some(old) = old {
                before.insert(name, old);
            }
            after.insert(name, new);
        }
        if let Some(mode) = self.mode {
            before.insert("mode", octal(status.mode));
            after.insert("mode", octal(mode));
        }
    }
}
