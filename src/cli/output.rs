//! Data to stdout; warnings, errors and progress to stderr.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kkvars::loader::Loader;
use kkvars::{Error, Value, format};
use parking_lot::Mutex;

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Yaml,
    Json,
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
    Ok(io::stdout().lock().write_all(text.as_bytes())?)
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
    LOADERS
        .lock()
        .iter()
        .flat_map(|loader| loader.take_warnings())
        .for_each(|warning| warn(&warning));
}

pub fn warn(warning: &Error) {
    let style = anstyle::AnsiColor::Yellow.on_default().bold();
    let _no_stderr = writeln!(anstream::stderr(), "{style}warning{style:#}: {warning}");
}

pub fn report(error: &anyhow::Error) {
    let _no_stderr = writeln!(anstream::stderr(), "{}", described(error));
}

fn described(failure: &anyhow::Error) -> String {
    let render = |group| Renderer::styled().render(&[group]);
    let Some(error) = failure.downcast_ref::<Error>() else {
        return render(Group::with_title(Level::ERROR.primary_title(format!("{failure:#}"))));
    };
    let mut title = String::new();
    for context in failure.chain().take_while(|cause| !cause.is::<Error>()) {
        let _ = write!(title, "{context}: ");
    }
    let origin = error.origin();
    let line = source_line(error);
    if origin.is_known() && line.is_none() {
        let _ = write!(title, "{origin}: ");
    }
    title.push_str(error.message());
    let mut group = Group::with_title(Level::ERROR.primary_title(title));
    if let (Some(text), Some(number)) = (&line, origin.line()) {
        let span = text.len() - text.trim_start().len()..text.trim_end().len();
        let snippet = Snippet::source(text).line_start(number).path(origin.source().short_name());
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
    }
    let about = [("host", error.host()), ("variable", error.variable())];
    let about: Vec<_> =
        about.iter().filter_map(|(what, name)| Some(format!("{what} {}", (*name)?))).collect();
    let note = (!about.is_empty()).then(|| Level::NOTE.message(about.join(", ")));
    render(group.elements(note).elements(error.hint().map(|hint| Level::HELP.message(hint))))
}

/// The line at fault, unless its file is encrypted, a script, or not one that the project may read.
fn source_line(error: &Error) -> Option<String> {
    let (file, number) = (error.origin().source().name()?, error.origin().line()?);
    LOADERS.lock().iter().all(|loader| loader.permit_read(&file).is_ok()).then_some(())?;
    let text = std::fs::read_to_string(&file)
        .ok()
        .filter(|text| !kkvars::vault::is_encrypted(text.as_bytes()))?;
    let line = text.trim_start_matches('\u{feff}').lines().nth(number - 1)?;
    (!line.trim().is_empty() && !text.starts_with("#!")).then(|| line.to_owned())
}
