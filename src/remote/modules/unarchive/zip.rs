//! How a folder differs from a zip archive, by Ansible's rules and in its notation.

use std::collections::HashMap;

use super::Archive;
use super::survey::Survey;
use crate::error::Result;
use crate::remote::modules::support::status::Status;
use crate::remote::modules::support::tree::Pair;

impl Archive<'_> {
    /// `pairs` has each of the members in `names` as it unpacks, beside the folder's own file.
    pub(super) fn itemize(&self, names: Vec<Vec<u8>>, pairs: &[Pair]) -> Result<Survey> {
        let keeps_newer = self.options.flag("keep_newer", false)?;
        let pairs: HashMap<_, _> = pairs.iter().map(|it| (it.source.name.as_slice(), it)).collect();
        let mut survey = Survey::default();
        for name in names {
            let Some(pair) = pairs.get(name.strip_suffix(b"/").unwrap_or(&name)) else { continue };
            if keeps_newer && is_newer(pair) {
                survey.kept.push(name);
                continue;
            }
            if let Some(code) = self.difference(pair) {
                survey.differs = true;
                survey.itemized.extend([code.as_bytes(), b".?? ", &name, b"\n"].concat());
            }
            survey.names.push(name);
        }
        Ok(survey)
    }

    /// A code like those of `rsync --itemize-changes`, if the member is not in place. A link's
    /// target doesn't count.
    fn difference(&self, pair: &Pair) -> Option<String> {
        let member = &pair.source;
        let kind = kind_letter(member);
        let Some(file) = &pair.other else { return Some(format!(">{kind}++++++")) };
        if member.is_folder() && file.is_link() {
            return None;
        }
        if member.kind != file.kind {
            return Some(format!("c{kind}++++++"));
        }
        // What the task doesn't set must be as unpacking would leave it.
        let differs = |option: &str, as_unpacked: bool| match self.options.filled(option) {
            Some(_) => self.attributes.would_change(option, file),
            None => !as_unpacked,
        };
        let other_group = differs("group", file.gid == member.gid);
        let other_owner = differs("owner", file.uid == member.uid);
        let columns = [
            ('c', member.is_regular() && !pair.same_content),
            ('s', member.is_regular() && file.size != member.size),
            ('t', member.is_regular() && file.modified != member.modified),
            ('p', !member.is_link() && differs("mode", file.mode == member.mode)),
            // These two share a column.
            (if other_group { 'g' } else { 'o' }, other_group || other_owner),
        ];
        if !columns.iter().any(|(_, applies)| *applies) {
            return None;
        }
        let letters = columns.map(|(letter, applies)| if applies { letter } else { '.' });
        Some(format!(".{kind}{}.", String::from_iter(letters)))
    }
}

fn is_newer(Pair { source, other, .. }: &Pair) -> bool {
    let Some(file) = other else { return false };
    source.is_regular() && file.is_regular() && file.modified > source.modified
}

fn kind_letter(member: &Status) -> char {
    if member.is_folder() {
        'd'
    } else if member.is_link() {
        'L'
    } else {
        'f'
    }
}

/// The pattern for `unzip` that only this name fits.
pub fn exact_pattern(name: &[u8]) -> Vec<u8> {
    let mut pattern = Vec::new();
    for (position, byte) in name.iter().enumerate() {
        if b"*?[\\".contains(byte) || (position == 0 && *byte == b'-') {
            pattern.push(b'\\');
        }
        pattern.push(*byte);
    }
    pattern
}
