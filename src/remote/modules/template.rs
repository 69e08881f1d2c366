//! `template`: renders a file on the controller, and copies the text.

use super::copy::{Copier, Item};
use super::support::options::{Options, Spec};
use super::support::source::{Source, local_mode, locate};
use super::support::words::base_name;
use super::support::{Outcome, attributes, map, write};
use crate::python::encode;
use crate::remote::Task;

const DELIMITERS: &str = "variable_start_string variable_end_string block_start_string \
    block_end_string comment_start_string comment_end_string";

pub const OPTIONS: Spec = &[
    "src dest force follow output_encoding newline_sequence trim_blocks lstrip_blocks",
    // Ansible's template hands these on to copy.
    "checksum decrypt directory_mode local_follow remote_src",
    DELIMITERS,
    attributes::OPTIONS,
    write::OPTIONS,
];

pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let (src, dest) = (options.required("src")?, options.required("dest")?);
    if options.flag("remote_src", false)? {
        return Err(options
            .wrong("remote_src", "false, as a template is read on the controller")
            .into());
    }
    let copy = Copier::parse(task, options)?;
    let path = locate(task, "templates", &src)?;
    let vars = map! {"template_path": &src, "template_destpath": dest};
    let rendered = task.vars.render_file(&path, &syntax(options)?, &vars)?;
    let text = if rendered.is_null() { "".into() } else { rendered.text() };
    let encoding = options.filled("output_encoding");
    let bytes = encode(&text, encoding.as_deref().unwrap_or("utf-8"), "strict")?;
    copy.one(&Item {
        source: Source::Memory { bytes, secret: rendered.holds_secret() },
        name: Some(base_name(&src).to_owned()),
        origin: Some(path.to_string_lossy().into_owned()),
        mode: local_mode(task.loader, &path)?,
    })
}

fn syntax(options: &Options) -> Outcome {
    // Without quotes, YAML leaves the backslashes as they are.
    let newline =
        options.text_or("newline_sequence", "\n").replace("\\n", "\n").replace("\\r", "\r");
    if !["\n", "\r", "\r\n"].contains(&newline.as_str()) {
        return Err(options.wrong("newline_sequence", r"\n, \r or \r\n").into());
    }
    let mut syntax = map! {
        "newline_sequence": newline,
        "trim_blocks": options.flag("trim_blocks", true)?,
        "lstrip_blocks": options.flag("lstrip_blocks", false)?,
    };
    for name in DELIMITERS.split_whitespace() {
        if let Some(delimiter) = options.text(name) {
            syntax.insert(name, delimiter);
        }
    }
    Ok(syntax)
}
