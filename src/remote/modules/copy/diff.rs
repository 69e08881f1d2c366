//! The diff of a file that `copy` replaces.

use super::Item;
use crate::error::Result;
use crate::project::Loader;
use crate::remote::modules::support::text;
use crate::value::Map;

/// The size of the largest file that a diff shows, as in Ansible.
pub const LIMIT: usize = 104_448;

/// The fields of a diff that describe one side.
struct Side {
    content: &'static str,
    header: &'static str,
    too_large: &'static str,
    binary: &'static str,
}

const BEFORE: Side = Side {
    content: "before",
    header: "before_header",
    too_large: "dst_larger",
    binary: "dst_binary",
};
const AFTER: Side = Side {
    content: "after",
    header: "after_header",
    too_large: "src_larger",
    binary: "src_binary",
};

/// `before` is the start of the file at `dest`, if there is one.
pub fn of(loader: &Loader, item: &Item, dest: &str, before: Option<&[u8]>) -> Result<Map> {
    // What a secret replaces is most likely its earlier value, so both sides are secret.
    let secret = item.source.is_secret();
    let mut diff = Map::new();
    match before {
        Some(before) => BEFORE.describe(dest, before, secret, &mut diff),
        None => {
            diff.insert(BEFORE.content, "");
        }
    }
    let after = item.source.head(loader, LIMIT + 1)?;
    AFTER.describe(item.origin.as_deref().unwrap_or(dest), &after, secret, &mut diff);
    Ok(diff)
}

impl Side {
    fn describe(&self, name: &str, content: &[u8], secret: bool, diff: &mut Map) {
        if content.len() > LIMIT {
            diff.insert(self.too_large, LIMIT);
        } else if content.contains(&0) {
            diff.insert(self.binary, 1);
        } else {
            diff.insert(self.header, name);
            diff.insert(self.content, text(content, secret));
        }
    }
}
