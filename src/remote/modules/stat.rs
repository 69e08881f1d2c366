//! `stat`: describes one path.

use super::support::options::{Options, Spec};
use super::support::shell::{Reply, Steps};
use super::support::status::Node;
use super::support::words::expanded;
use super::support::{Outcome, failure, map};
use crate::remote::Task;
use crate::value::{Map, Value};

pub const OPTIONS: Spec = &[
    "path|dest|name follow get_checksum checksum_algorithm|checksum|checksum_algo",
    "get_mime|mime|mime_type|mime-type get_attributes|attr|attributes",
];

pub const ALGORITHMS: &[&str] = &["sha1", "md5", "sha224", "sha256", "sha384", "sha512"];

/// The letters that `lsattr` prints, and their names in a result.
const FILE_FLAGS: [(char, &str); 19] = [
    ('A', "noatime"),
    ('a', "append"),
    ('c', "compressed"),
    ('C', "nocow"),
    ('d', "nodump"),
    ('D', "dirsync"),
    ('e', "extents"),
    ('E', "encrypted"),
    ('h', "blocksize"),
    ('i', "immutable"),
    ('I', "indexed"),
    ('j', "journalled"),
    ('N', "inline"),
    ('s', "zero"),
    ('S', "synchronous"),
    ('t', "notail"),
    ('T', "blockroot"),
    ('u', "undelete"),
    ('X', "compressedraw"),
];

/// Finds out why nothing is at `$k_p`: the nearest thing above it may be a file, or closed to this
/// user.
const WHY_MISSING: &str = r#"if [ ! -e "$k_p" ] && [ ! -h "$k_p" ]; then
while case $k_p in */*) k_p=${k_p%/*} ;; *) exit 0 ;; esac; [ ! -e "$k_p" ]; do :; done
if [ ! -d "$k_p" ]; then k_put obstacle 'Not a directory'
elif [ ! -x "$k_p" ]; then k_put obstacle 'Permission denied'; fi
exit 0
fi"#;

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let follow = options.flag("follow", false)?;
    let algorithm = options.choice("checksum_algorithm", ALGORITHMS)?;
    let (mime, flags) = (options.flag("get_mime", true)?, options.flag("get_attributes", true)?);
    let mut steps = Steps::new();
    steps.must(format!("k_node {}", expanded(&options.required("path")?))).add(WHY_MISSING);
    steps.add(r#"for k_test in -r -w -x; do [ $k_test "$k_p" ] && k_put $k_test ''; done"#);
    if options.flag("get_checksum", true)? {
        let unless_link = if follow { "" } else { r#"[ -h "$k_p" ] || "# };
        let sum = format!("k_from checksum k_sum {algorithm} \"$k_p\"");
        steps.must(format!(r#"{unless_link}[ ! -f "$k_p" ] || [ ! -r "$k_p" ] || {sum}"#));
    }
    if mime {
        steps.add(r#"k_has file && k_from mime file -b --mime-type --mime-encoding "$k_p""#);
    }
    if flags {
        steps.add(r#"k_has lsattr && k_from flags lsattr -vd "$k_p" 2>/dev/null"#);
    }
    let reply = steps.run(task)?;
    let node = Node::first(&reply)?;
    if let Some(obstacle) = reply.text("obstacle") {
        return Err(failure(format!("{obstacle}: {}", node.path)));
    }
    let Some(status) = node.status(follow) else {
        return Ok(map! {"changed": false, "stat": map! {"exists": false}});
    };

    let mut stat = map! {"exists": true};
    stat.extend(status.details(&node.path).cloned());
    stat.insert("blocks", status.blocks);
    stat.insert("block_size", status.block_size);
    stat.insert("device_type", status.device_type);
    for (name, test) in [("readable", "-r"), ("writeable", "-w"), ("executable", "-x")] {
        stat.insert(name, reply.has(test));
    }
    if !follow && let Some(link) = &node.link {
        stat.insert("lnk_source", &link.real);
        stat.insert("lnk_target", &link.target);
    }
    let checksum = reply.word("checksum");
    for (name, value) in
        [("pw_name", &status.user), ("gr_name", &status.group), ("checksum", &checksum)]
    {
        if let Some(value) = value {
            stat.insert(name, value);
        }
    }
    if mime {
        let line = reply.line("mime").unwrap_or_default();
        let (kind, charset) = line.split_once("; charset=").unwrap_or(("unknown", "unknown"));
        stat.extend([("mimetype", kind), ("charset", charset)]);
    }
    if flags {
        stat.extend(file_flags(&reply).cloned());
    }
    Ok(map! {"changed": false, "stat": stat})
}

fn file_flags(reply: &Reply) -> Map {
    let line = reply.text("flags").unwrap_or_default();
    let mut fields = line.split_whitespace();
    let version = fields.next();
    let letters = fields.next().unwrap_or_default().replace('-', "");
    let name =
        |letter| FILE_FLAGS.iter().find(|(known, _)| *known == letter).map(|(_, name)| *name);
    let names: Value = letters.chars().filter_map(name).collect();
    map! {"version": version, "attributes": names, "attr_flags": letters}
}
