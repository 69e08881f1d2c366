//! `tempfile`: a new private file or folder.

use rand::distr::{Alphanumeric, SampleString};

use super::support::options::{Options, Spec};
use super::support::shell::Steps;
use super::support::status::Node;
use super::support::words::expanded;
use super::support::{Outcome, map, skipped};
use crate::remote::{Task, quote};

pub const OPTIONS: Spec = &["path prefix suffix state"];

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let make = match options.choice("state", &["file", "directory"])? {
        "file" => "(set -C; : >\"$k_p\")",
        _ => "mkdir \"$k_p\"",
    };
    if task.settings.check {
        return Ok(skipped("tempfile has no check mode"));
    }
    for part in ["prefix", "suffix"] {
        if options.text_or(part, "").contains('/') {
            return Err(options.wrong(part, "part of a file's name").into());
        }
    }
    // The name is chosen here because only GNU mktemp takes a suffix.
    let random = Alphanumeric.sample_string(&mut rand::rng(), 8).to_lowercase();
    let name = format!(
        "{}{random}{}",
        options.text_or("prefix", "ansible."),
        options.text_or("suffix", "")
    );
    let mut steps = Steps::new();
    if let Some(path) = options.filled("path") {
        steps.add(format!("k_p={}", expanded(&path)));
    } else {
        // The folders that Python's `tempfile` tries.
        steps.add(r#"for k_p in "${TMPDIR-}" "${TEMP-}" "${TMP-}" /tmp /var/tmp .; do"#);
        steps.add(r#"[ -w "$k_p" ] && break; done"#);
    }
    steps.add(format!(
        "case $k_p in /*) ;; *) k_p=$PWD/$k_p ;; esac; k_p=${{k_p%/}}/{}",
        quote(&name)
    ));
    steps.add("umask 077").must(make).must("k_node \"$k_p\"");
    let node = Node::first(&steps.run(task)?)?;
    Ok(node.summarized(map! {"changed": true, "path": &node.path}))
}
