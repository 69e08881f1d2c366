//! Data to stdout; warnings, errors and progress to stderr.

mod terminal;

use std::io::Write;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kkvars::loader::Loader;
use kkvars::{Error, Value, format};
use parking_lot::Mutex;

pub use terminal::{Stdout, harmless, print_styled, stdout};

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Yaml,
    Json,
}

/// The formats of a report that people read, or programs.
#[derive(clap::ValueEnum, Clone, Copy, Default)]
pub enum ReportFormat {
    #[default]
    Text,
    Json,
    Yaml,
}

/// Prints a value as it is: mask it first.
pub fn print(value: &Value, format: Format) -> anyhow::Result<()> {
    let mut text = String::new();
    match format {
        Format::Yaml => format::write_yaml(&mut text, value),
        Format::Json => {
            format::write_json(&mut text, value, 0);
            text.push('\n');
        }
    }
    Ok(stdout().write_all(text.as_bytes())?)
}

/// A bar on a terminal, and nothing elsewhere. It clears itself when it is dropped.
pub fn progress(len: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {human_pos}/{human_len} hosts, {eta} left");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(len as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

static LOADERS: Mutex<Vec<Arc<Loader>>> = Mutex::new(Vec::new());

/// Has [`flush_warnings`] print this loader's warnings.
pub fn watch(loader: &Arc<Loader>) {
    LOADERS.lock().push(loader.clone());
}

pub fn flush_warnings() {
    for loader in LOADERS.lock().iter() {
        for warning in loader.take_warnings() {
            warn(&warning);
        }
    }
}

pub fn warn(warning: &Error) {
    let style = anstyle::AnsiColor::Yellow.on_default().bold();
    let text = warning.to_string();
    let _no_stderr = writeln!(anstream::stderr(), "{style}warning{style:#}: {}", harmless(&text));
}

pub fn report(error: &anyhow::Error) {
    let _no_stderr = writeln!(anstream::stderr(), "{}", described(error));
}

fn described(failure: &anyhow::Error) -> String {
    let Some(error) = failure.downcast_ref::<Error>() else {
        let title = format!("{failure:#}");
        let group = Group::with_title(Level::ERROR.primary_title(harmless(&title)));
        return Renderer::styled().render(&[group]);
    };
    let origin = error.origin();
    let line = source_line(error);

    let mut title = String::new();
    for context in failure.chain().take_while(|cause| !cause.is::<Error>()) {
        title += &format!("{context}: ");
    }
    if origin.is_known() && line.is_none() {
        title += &format!("{origin}: ");
    }
    title += error.message();
    let mut group = Group::with_title(Level::ERROR.primary_title(harmless(&title)));

    if let (Some(text), Some(number)) = (&line, origin.line()) {
        let span = text.len() - text.trim_start().len()..text.trim_end().len();
        let path = origin.source().short_name().map(|path| harmless(&path).into_owned());
        let snippet = Snippet::source(text).line_start(number).path(path);
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
    }
    if let Some(subject) = subject(error) {
        group = group.element(Level::NOTE.message(harmless(&subject).into_owned()));
    }
    if let Some(hint) = error.hint() {
        group = group.element(Level::HELP.message(harmless(hint)));
    }
    Renderer::styled().render(&[group])
}

fn subject(error: &Error) -> Option<String> {
    match (error.host(), error.variable()) {
        (Some(host), Some(variable)) => Some(format!("host {host}, variable {variable}")),
        (Some(host), None) => Some(format!("host {host}")),
        (None, Some(variable)) => Some(format!("variable {variable}")),
        (None, None) => None,
    }
}

/// The line at fault, unless its file may hold a secret or is not one that the project may read.
fn source_line(error: &Error) -> Option<String> {
    let file = error.origin().source().name()?;
    let number = error.origin().line()?;
    let loader = LOADERS.lock().last()?.clone();
    let contents = loader.read_text(&file).ok()?;
    let is_script = contents.data.starts_with("#!");
    if contents.secret || is_script || kkvars::may_hold_password(&contents.data) {
        return None;
    }
    let line = contents.data.lines().nth(number - 1)?;
    if line.trim().is_empty() { None } else { Some(line.to_owned()) }
}
