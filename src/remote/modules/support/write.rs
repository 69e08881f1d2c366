//! Replacing a file atomically, after a check and a backup.
//!
//! The content goes into a private file beside the old one, which gets its final owner and mode and
//! is then renamed.

use std::path::Path;

use super::attributes::Attributes;
use super::options::Options;
use super::shell::{Reply, Steps};
use super::status::{REGULAR, Status};
use super::words::{self, literal, operand, parent};
use super::{Outcome, failure, map, text};
use crate::error::Result;
use crate::remote::Task;
use crate::remote::quote;
use crate::value::python;

/// The options of the modules that replace one file.
pub const OPTIONS: &str = "backup validate";

#[derive(Default)]
pub struct Writer {
    backup: bool,
    /// The words of the command that checks the new content.
    validate: Vec<String>,
    /// Whether to overwrite a file that can't be renamed over, such as a mounted one.
    unsafe_writes: bool,
}

/// Whether the module's environment turns `unsafe_writes` on.
fn unsafe_by_default(task: &Task<'_>) -> Result<bool> {
    const NAME: &str = "ANSIBLE_UNSAFE_WRITES";
    let given = task.settings.environment.iter().rfind(|(name, _)| name == NAME);
    let text = match (given, task.loader.env(NAME)?) {
        (Some((_, text)), _) => text.clone(),
        (None, Some(text)) if task.connection_vars.is_local()? => text,
        _ => return Ok(false),
    };
    Ok(python::boolean(&text.into()) == Some(true))
}

impl Writer {
    pub fn parse(task: &Task<'_>, options: &Options) -> Result<Self> {
        let validate = options.filled("validate");
        if validate.as_ref().is_some_and(|command| !command.contains("%s")) {
            return Err(options.wrong("validate", "a command with %s where the file's name goes"));
        }
        Ok(Self {
            backup: options.flag("backup", false)?,
            validate: words::split(&validate.unwrap_or_default())?,
            unsafe_writes: options.flag("unsafe_writes", unsafe_by_default(task)?)?,
        })
    }

    /// The steps that put their standard input at `path`, in place of the file `old`.
    pub fn steps(
        &self,
        path: &[u8],
        old: Option<&Status>,
        attributes: &Attributes,
    ) -> Result<Steps> {
        let (file, folder) = (operand(path), operand(parent(path)));
        // A link that is replaced has nothing to hand on.
        let kept = old.filter(|old| !old.is_link());
        let start = kept.cloned().unwrap_or_else(|| attributes.fresh(REGULAR));
        let asked = attributes.change(&start)?;
        let mode = asked.mode.unwrap_or(start.mode);

        let mut steps = Steps::new();
        self.check_input(path, mode, &mut steps);
        if self.backup && old.is_some() {
            back_up(path, &mut steps);
        }
        if self.unsafe_writes {
            steps.must(format!(
                "if [ -w {folder} ]; then k_stage {folder}; else k_stage \"$KKVARS_TMP\"; fi"
            ));
        } else {
            steps.must(format!("k_stage {folder}"));
        }
        if let Some(Status { uid: Some(uid), gid: Some(gid), .. }) = kept {
            steps.add(format!("k_inherit {file} {uid}:{gid}"));
        }
        let mut change = asked;
        change.mode = Some(mode);
        if kept.is_some() && asked.is_empty() {
            // Only GNU cp can hand on access control lists and extended attributes with the mode.
            steps.add(format!(
                "cp --attributes-only --preserve=mode,xattr {file} \"$k_t\" 2>/dev/null || {{"
            ));
            change.apply("\"$k_t\"", &mut steps);
            steps.add("}");
        } else {
            change.apply("\"$k_t\"", &mut steps);
        }
        if self.unsafe_writes {
            steps.add(format!("k_commit {file} 2>/dev/null || {{"));
            asked.apply(&file, &mut steps);
            steps.must(format!("cat <\"$k_t\" >{file}")).add("}");
        } else {
            steps.must(format!("k_commit {file}"));
        }
        if kept.is_none() {
            steps.add(format!("k_label {file}"));
        }
        Ok(steps)
    }

    /// Runs `validate` on a private copy of the input, which has the file's extension as some
    /// checkers need.
    fn check_input(&self, path: &[u8], mode: u32, steps: &mut Steps) {
        if self.validate.is_empty() {
            return;
        }
        let path = String::from_utf8_lossy(path);
        let extension = match Path::new(path.as_ref()).extension() {
            Some(extension) => format!(".{}", extension.to_string_lossy()),
            None => String::new(),
        };
        let command: Vec<_> = self.validate.iter().map(|word| validate_word(word)).collect();
        if let Some(program) = command.first() {
            steps.add(format!(
                "command -v {program} >/dev/null || {{ k_put lacking {program}; exit 1; }}"
            ));
        }
        steps.must("k_workspace");
        steps.add(format!("k_new=$k_scratch/source{}", quote(&extension)));
        steps.must("cat >\"$k_new\"");
        steps.must(format!("chmod {:o} \"$k_new\"", mode & 0o777 | 0o400));
        steps.add(format!(
            "(exec {}) </dev/null >\"$k_scratch/out\" 2>\"$k_scratch/err\" || {{",
            command.join(" ")
        ));
        steps.add(r#"k_put rejected $?; k_rest; cat "$k_scratch/out"; cat "$k_scratch/err" >&2"#);
        steps.add("exit 1; }");
        steps.add("exec <\"$k_new\"");
    }
}

fn back_up(path: &[u8], steps: &mut Steps) {
    // Ansible has its process id here, which keeps apart backups made in the same second.
    let number = rand::random_range(1..4_000_000);
    steps.add(format!("k_backup={}.{number}.$(date +%Y-%m-%d@%H:%M:%S)~", literal(path)));
    steps.must(format!("k_operand \"$k_backup\"; (umask 077; cp -p {} \"$k_p\")", operand(path)));
    steps.add("k_put backup \"$k_backup\"");
}

/// A word of `validate` as a shell word, with the new file for `%s` and a percent sign for `%%`.
fn validate_word(word: &str) -> String {
    let mut pieces = Vec::new();
    for piece in word.split("%%") {
        let around_file: Vec<_> = piece.split("%s").map(words::expanded).collect();
        pieces.push(around_file.join("\"$k_new\""));
    }
    pieces.join("%")
}

/// The reply of steps that wrote a file. A checker may quote the content, so its words are as
/// `secret` as that.
pub fn written(reply: Reply, secret: bool) -> Outcome<Reply> {
    if let Some(program) = reply.word("lacking") {
        let message = format!("the 'validate' program {program} was not found");
        return Err(failure(message).with(map! {"rc": 2}));
    }
    let Some(status) = reply.word("rejected").and_then(|status| status.parse::<i32>().ok()) else {
        return Ok(reply.success()?);
    };
    let stdout = text(&reply.rest.unwrap_or_default(), secret);
    let stderr = text(&reply.stderr, secret);
    let message = format!(
        "failed to validate the new content: the command ended with status {status}. {}",
        stderr.shown()
    );
    Err(failure(message.trim_end())
        .with(map! {"exit_status": status, "stdout": stdout, "stderr": stderr}))
}

/// The steps that make `path` a link, atomically if something is there. `flags` are those of `ln`.
pub fn link_steps(flags: &str, target: &[u8], path: &[u8], replacing: bool) -> Steps {
    let (target, file) = (literal(target), operand(path));
    let mut steps = Steps::new();
    if replacing {
        let staged = words::join(parent(path), format!(".kkvars.{:x}", rand::random::<u64>()));
        steps.add(format!("k_t={}; k_tidy", operand(staged)));
        steps.must(format!("ln {flags} -- {target} \"$k_t\"")).must(format!("k_commit {file}"));
    } else {
        steps.must(format!("ln {flags} -- {target} {file}"));
    }
    steps
}
