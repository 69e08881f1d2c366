//! Whether a folder already holds what an archive does.
//!
//! GNU tar compares an archive with a folder itself. Any other archive is unpacked into a scratch
//! folder for that.

use std::collections::BTreeSet;

use super::Archive;
use crate::error::Result;
use crate::remote::modules::support::shell::Steps;
use crate::remote::modules::support::tree::{self, Links, Pair};
use crate::remote::modules::support::words::{Wildcard, join, operand};

#[derive(Default)]
pub struct Survey {
    /// The archive's members.
    pub names: Vec<Vec<u8>>,
    /// Whether the folder differs from them.
    pub differs: bool,
    /// For a zip archive, a line for each member that does.
    pub itemized: Vec<u8>,
    /// The members of a zip archive that `keep_newer` leaves out, which aren't in `names`.
    pub kept: Vec<Vec<u8>>,
}

impl Archive<'_> {
    pub(super) fn survey(&self) -> Result<Survey> {
        if self.has_gnu_tar && !self.is_zip() {
            self.ask_gnu_tar()
        } else {
            self.compare_with_scratch()
        }
    }

    /// One pass gives both answers, since unpacking is most of the work. If that breaks off, a
    /// second tells whether the archive is at fault.
    fn ask_gnu_tar(&self) -> Result<Survey> {
        const NAMING: &str = "--block-number --show-transformed-names --quoting-style=escape";
        let dest = operand(&self.dest);
        let [list, diff] = ["-t", "-dv"].map(|it| self.tar(&format!("{it} {NAMING}"), &dest));
        let mut steps = Steps::new();
        steps.add(format!("export LC_ALL=C; k_list() {list}; k_diff() {diff}"));
        steps.add("k_from comparison k_diff 2>&1").must("[ $? -le 1 ] || k_from listing k_list");
        let reply = steps.run(self.task)?;
        let comparison = reply.text("comparison").unwrap_or_default();
        let listing = reply.text("listing");
        let (mut names, remarks) = names_and_remarks(&comparison);
        if let Some(listing) = &listing {
            names = names_and_remarks(listing).0;
        }
        // tar takes `folder/*` for what is in the folder. Ansible doesn't list the folder either.
        let excluded: Vec<_> =
            self.options.list("exclude").iter().map(|it| Wildcard::new(it)).collect();
        names.retain(|name| !excluded.iter().any(|pattern| pattern.matches(name)));
        Ok(Survey {
            names: names.into_iter().map(unescape).collect(),
            differs: remarks.into_iter().any(|line| self.needs_unpacking(line)),
            ..Survey::default()
        })
    }

    /// Whether unpacking would mend what a line of `tar -d` reports. An attribute that the task
    /// sets, or that this user can't, differs from the archive's for good.
    fn needs_unpacking(&self, line: &str) -> bool {
        let sets = |name| self.options.filled(name).is_some();
        match line.rsplit(": ").next().unwrap_or_default() {
            // `--strip-components` leaves some members no name.
            _ if line.starts_with("tar: : ") => false,
            "Uid differs" => self.is_root && !sets("owner"),
            "Gid differs" => self.is_root && !sets("group"),
            "Mode differs" => !sets("mode"),
            // Ansible passes over these, so a folder that was moved and linked to stays a link.
            "File type differs" => false,
            "No such file or directory" => line.contains("Cannot stat"),
            other => other.contains(" differ"),
        }
    }

    fn compare_with_scratch(&self) -> Result<Survey> {
        let mut steps = Steps::new();
        steps.must("k_workspace").add("k_s=$k_scratch/files").must("mkdir \"$k_s\"");
        steps.must(format!("{} >/dev/null", self.extraction("\"$k_s\"", &[])?));
        steps.append(&tree::compare("\"$k_s\"", &operand(&self.dest), Links::Keep));
        if self.is_zip() {
            steps.add(format!("k_from names unzip -Z1 {} 2>/dev/null", self.zip_selection(&[])));
        }
        let reply = steps.run(self.task)?;
        let pairs = tree::pairs(&reply)?;
        let names = member_names(&pairs, reply.bytes("names").unwrap_or_default());
        if self.is_zip() {
            return self.itemize(names, &pairs);
        }
        let keeps_newer = self.options.flag("keep_newer", false)?;
        let sets_mode = self.options.filled("mode").is_some();
        let differs = !pairs.iter().all(|pair| is_in_place(pair, keeps_newer, sets_mode));
        Ok(Survey { names, differs, ..Survey::default() })
    }
}

fn is_in_place(pair: &Pair, keeps_newer: bool, sets_mode: bool) -> bool {
    let (member, Some(file)) = (&pair.source, &pair.other) else { return false };
    if !member.is_regular() {
        return pair.same_content || (member.is_folder() && file.is_link());
    }
    if keeps_newer && file.modified >= member.modified {
        return true;
    }
    pair.same_content && file.modified == member.modified && (sets_mode || file.mode == member.mode)
}

/// The archive's own `listing` has its order, and lacks the folders that it only implies. It is
/// used if it names every file that was unpacked.
fn member_names(pairs: &[Pair], listing: &[u8]) -> Vec<Vec<u8>> {
    let mut unpacked = BTreeSet::new();
    for Pair { source, .. } in pairs {
        unpacked.insert(if source.is_folder() {
            join(&source.name, "")
        } else {
            source.name.clone()
        });
    }
    let lines = listing.split(|byte| *byte == b'\n');
    let listed: Vec<_> =
        lines.filter(|name| unpacked.contains(*name)).map(<[u8]>::to_vec).collect();
    let is_file = |name: &&Vec<u8>| !name.ends_with(b"/");
    if listed.iter().filter(is_file).count() == unpacked.iter().filter(is_file).count() {
        listed
    } else {
        unpacked.into_iter().collect()
    }
}

/// Parts what GNU tar printed into the members, each after its block's number, and the rest.
fn names_and_remarks(printed: &str) -> (Vec<&str>, Vec<&str>) {
    let (mut names, mut remarks): (Vec<&str>, Vec<&str>) = Default::default();
    for line in printed.lines() {
        let listed = line.strip_prefix("block ").and_then(|rest| rest.split_once(": "));
        // A member may itself be called "block 3".
        let on_last_member = names.last().and_then(|name| line.strip_prefix(name));
        let is_remark =
            on_last_member.is_some_and(|it| it.starts_with(": ") && it.contains(" differ"));
        match listed {
            Some((_, name)) if !is_remark => names.push(name),
            _ => remarks.push(line),
        }
    }
    names.pop_if(|last| ["** Block of NULs **", "** End of File **"].contains(last));
    (names, remarks)
}

/// A name that GNU tar printed with C's escapes.
fn unescape(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut rest = name;
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let mut length = 1;
        if let Some(digits) = escape.get(..3)
            && let Ok(byte) = u8::from_str_radix(digits, 8)
        {
            bytes.push(byte);
            length = digits.len();
        } else if let Some(letter) = escape.bytes().next() {
            bytes.push(match letter {
                b'a' => 0x07,
                b'b' => 0x08,
                b't' => b'\t',
                b'n' => b'\n',
                b'v' => 0x0b,
                b'f' => 0x0c,
                b'r' => b'\r',
                other => other,
            });
        }
        rest = escape.get(length..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    bytes
}
