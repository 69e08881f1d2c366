//! `kkvars explain`.

use std::fmt::{self, Write};
use std::process::ExitCode;

use kkvars::inspect::{Candidate, Explanation, Role};
use kkvars::{ErrorKind, Setter, Value};

use super::human::{self, BAD, Branch, FAINT, GOOD, PLACE, STRONG, paint};
use super::output::{self, ReportFormat};
use super::sources::{SourceArgs, TaskArg};

/// Without `--full`: the longest value, apart from the answer, and the most reads of one template.
const WIDEST_VALUE: usize = 100;
const MOST_READS: usize = 20;

/// Show a value, each definition of it, why the winner won, and what its template read
#[derive(clap::Args)]
pub struct Args {
    /// The host
    host: String,
    /// A variable, or a part of one such as site.listeners[1].port [default with --task: each
    /// one that the task reads]
    #[arg(required_unless_present = "task")]
    path: Option<String>,
    /// Shorten no value and no list
    #[arg(long)]
    full: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: ReportFormat,
    #[command(flatten)]
    task: TaskArg,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Some(path) = &args.path else { return explain_task(&args) };
    let explanation = args.sources.project_at(&args.task)?.explain(&args.host, path)?;
    let print_data = |format| output::print(&args.sources.shown(&explanation.to_value()), format);
    match args.output {
        ReportFormat::Json => print_data(output::Format::Json)?,
        ReportFormat::Yaml => print_data(output::Format::Yaml)?,
        ReportFormat::Text => {
            let mut page = Page { args: &args, text: String::new() };
            page.write(&explanation)?;
            output::print_styled(&page.text)?;
        }
    }
    match explanation.value {
        // Which tasks decide the value is the whole answer for a playbook, but not for one task.
        Err(why) if why.kind() == ErrorKind::Unknown && args.task.task.is_none() => {}
        value => drop(value?),
    }
    Ok(ExitCode::SUCCESS)
}

/// A variable that is undefined or fails is part of the answer here.
fn explain_task(args: &Args) -> anyhow::Result<ExitCode> {
    let explanations = args.sources.project_at(&args.task)?.explain_task(&args.host)?;
    let data = || args.sources.shown(&explanations.iter().map(Explanation::to_value).collect());
    match args.output {
        ReportFormat::Json => output::print(&data(), output::Format::Json)?,
        ReportFormat::Yaml => output::print(&data(), output::Format::Yaml)?,
        ReportFormat::Text if explanations.is_empty() => {
            output::print_styled("The task reads no variable.\n")?;
        }
        ReportFormat::Text => {
            let mut page = Page { args, text: String::new() };
            for explanation in &explanations {
                page.write_briefly(explanation)?;
            }
            output::print_styled(&page.text)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

struct Page<'a> {
    args: &'a Args,
    text: String,
}

impl Page<'_> {
    fn write(&mut self, explanation: &Explanation) -> fmt::Result {
        let answer = self.answer(explanation, usize::MAX);
        writeln!(self.text, "{}: {answer}", human::visible(&explanation.host))?;
        if !explanation.definitions.is_empty() {
            self.write_heading("Definitions, highest first")?;
            for definition in &explanation.definitions {
                self.write_definition(definition)?;
            }
        }
        if !explanation.tasks.is_empty() {
            self.write_heading("Tasks, in the order of a run")?;
            for setter in &explanation.tasks {
                self.write_setter(setter)?;
            }
        }
        if !explanation.parts.is_empty() {
            self.write_heading("Parts")?;
            for (path, part) in &explanation.parts {
                let (path, value) = (paint(STRONG, path), self.value(part, self.width()));
                writeln!(self.text, "  {path} = {value}  {}", paint(PLACE, part.origin()))?;
            }
        }
        if !explanation.reads.is_empty() {
            self.write_heading("Reads")?;
            self.write_reads(explanation, "  ")?;
        }
        if let Some(choice) = &explanation.ansible_version {
            self.write_heading(&format!("Follows ansible-core {}", choice.version))?;
            writeln!(self.text, "  {}", human::visible(&choice.reason))?;
        }
        Ok(())
    }

    /// The value, the place of its definition, and what it read.
    fn write_briefly(&mut self, explanation: &Explanation) -> fmt::Result {
        write!(self.text, "{}", self.answer(explanation, self.width()))?;
        if let Some(place) = place_of_read(explanation) {
            write!(self.text, "  {place}")?;
        }
        writeln!(self.text)?;
        self.write_reads(explanation, "  ")
    }

    fn write_heading(&mut self, heading: &str) -> fmt::Result {
        writeln!(self.text, "\n{}", paint(STRONG, heading))
    }

    fn write_definition(&mut self, definition: &Candidate) -> fmt::Result {
        let role = match definition.role {
            Role::Wins => paint(GOOD, "wins  "),
            Role::Merges => paint(GOOD, "merges"),
            Role::Loses => paint(FAINT, "loses "),
        };
        writeln!(self.text, "  {role}  {}", place_and_layer(definition))?;
        let raw = match &definition.raw {
            Some(raw) => self.value(raw, self.width()),
            None => "(it has no such part)".into(),
        };
        writeln!(self.text, "          {raw}")?;
        if let (Role::Loses, Some(reason)) = (definition.role, &definition.reason) {
            writeln!(self.text, "          {}", paint(FAINT, format!("by {reason}")))?;
        }
        Ok(())
    }

    fn write_setter(&mut self, setter: &Setter) -> fmt::Result {
        let verb = if setter.doubt.is_some() { "may set" } else { "sets   " };
        let (place, name) = (paint(PLACE, setter.origin), human::visible(&setter.name));
        writeln!(self.text, "  {verb}  {place}  {name}")?;
        match &setter.doubt {
            Some(why) => writeln!(self.text, "           {}", paint(FAINT, why.message())),
            None => Ok(()),
        }
    }

    fn write_reads(&mut self, reader: &Explanation, indent: &str) -> fmt::Result {
        let mut shown = Vec::new();
        for (at, read) in reader.reads.iter().enumerate() {
            if self.args.full || at < MOST_READS || read.value.is_err() {
                shown.push(read);
            }
        }
        let left_out = reader.reads.len() - shown.len();
        for (at, read) in shown.iter().enumerate() {
            let branch = Branch::new(left_out == 0 && at + 1 == shown.len());
            let answer = self.answer(read, self.width());
            write!(self.text, "{indent}{}{answer}", branch.connector)?;
            if let Some(place) = place_of_read(read) {
                write!(self.text, "  {place}")?;
            }
            writeln!(self.text)?;
            self.write_reads(read, &format!("{indent}{}", branch.indent))?;
        }
        if left_out > 0 {
            let connector = Branch::new(true).connector;
            writeln!(self.text, "{indent}{connector}{left_out} more; --full shows them")?;
        }
        Ok(())
    }

    /// `name = value`, or why there is no value.
    fn answer(&self, explanation: &Explanation, width: usize) -> String {
        let label = paint(STRONG, explanation.label());
        let error = match &explanation.value {
            Ok(value) => return format!("{label} = {}", self.value(value, width)),
            Err(error) => error,
        };
        let is_missing = error.missing_variable() == Some(explanation.path.name());
        if is_missing && explanation.definitions.is_empty() {
            format!("{label} {}", paint(BAD, "is undefined"))
        } else if error.kind() == ErrorKind::Unknown {
            format!("{label} {}", paint(BAD, format!("is unknown: {}", error.message())))
        } else {
            format!("{label} {}", paint(BAD, format!("fails: {}", error.message())))
        }
    }

    fn value(&self, value: &Value, width: usize) -> String {
        let text = human::inline(&self.args.sources.shown(value));
        human::shortened(&text, width).into_owned()
    }

    fn width(&self) -> usize {
        if self.args.full { usize::MAX } else { WIDEST_VALUE }
    }
}

fn place_and_layer(definition: &Candidate) -> String {
    let mut text = definition.rank.name().to_owned();
    if definition.origin.is_known() {
        text = format!("{}  {text}", paint(PLACE, definition.origin));
    }
    if !definition.owner.is_empty() {
        text = format!("{text} ({})", human::visible(&definition.owner));
    }
    text
}

fn place_of_read(read: &Explanation) -> Option<String> {
    if read.repeated {
        return Some(paint(FAINT, "(see above)"));
    }
    let winner = read.definitions.iter().find(|definition| definition.role == Role::Wins)?;
    if winner.origin.is_known() {
        Some(paint(PLACE, winner.origin))
    } else {
        Some(paint(FAINT, format!("({})", winner.rank.name())))
    }
}
