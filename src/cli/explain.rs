//! `kkvars explain`.

mod revisions;

use std::fmt::{self, Write};
use std::process::ExitCode;

use kkvars::inspect::{self, Candidate, Explanation, Role};
use kkvars::{Value, VarPath};

use super::human::{self, BAD, FAINT, GOOD, PLACE, STRONG, branch, paint};
use super::output;
use super::sources::SourceArgs;

/// Without `--full`: the longest value, apart from the answer, and the most reads of one template.
const WIDEST_VALUE: usize = 100;
const MOST_READS: usize = 20;

/// Show a value, each definition of it, why the winner won, and what its template read
#[derive(clap::Args)]
pub struct Args {
    /// The host
    host: String,
    /// A variable, or a part of one such as site.listeners[1].port
    path: String,
    /// Shorten no value and no list
    #[arg(long)]
    full: bool,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let path: VarPath = args.path.parse()?;
    let snapshot = args.sources.open()?.snapshot();
    let mut explanation = inspect::explain(&snapshot, snapshot.host(&args.host)?, &path)?;
    revisions::narrow(&mut explanation, &args.sources.state(snapshot.loader())?)?;
    let print_data = |format| output::print(&args.sources.shown(&explanation.to_value()), format);
    match args.output {
        Format::Json => print_data(output::Format::Json)?,
        Format::Yaml => print_data(output::Format::Yaml)?,
        Format::Text => {
            let mut page = Page { args: &args, text: String::new() };
            page.write(&explanation)?;
            human::print(&page.text)?;
        }
    }
    explanation.value?;
    Ok(ExitCode::SUCCESS)
}

struct Page<'a> {
    args: &'a Args,
    text: String,
}

impl Page<'_> {
    fn write(&mut self, explanation: &Explanation) -> fmt::Result {
        let answer = self.answer(explanation, true);
        writeln!(self.text, "{}: {answer}", human::visible(&explanation.host))?;
        if !explanation.definitions.is_empty() {
            writeln!(self.text, "\n{}", paint(STRONG, "Definitions, highest first"))?;
            explanation
                .definitions
                .iter()
                .try_for_each(|definition| self.definition(definition))?;
        }
        if !explanation.parts.is_empty() {
            writeln!(self.text, "\n{}", paint(STRONG, "Parts"))?;
        }
        for (path, part) in &explanation.parts {
            let (path, value) = (paint(STRONG, path), self.value(part, false));
            writeln!(self.text, "  {path} = {value}  {}", paint(PLACE, part.origin()))?;
        }
        if !explanation.reads.is_empty() {
            writeln!(self.text, "\n{}", paint(STRONG, "Reads"))?;
        }
        self.reads(explanation, "  ")
    }

    fn answer(&self, explanation: &Explanation, whole: bool) -> String {
        let label = paint(STRONG, explanation.label());
        match &explanation.value {
            Ok(value) => format!("{label} = {}", self.value(value, whole)),
            Err(error)
                if error.missing_variable() == Some(explanation.path.name())
                    && explanation.definitions.is_empty() =>
            {
                format!("{label} {}", paint(BAD, "is undefined"))
            }
            Err(error) => format!("{label} {}", paint(BAD, format!("fails: {}", error.message()))),
        }
    }

    fn value(&self, value: &Value, whole: bool) -> String {
        let text = human::inline(&self.args.sources.shown(value));
        match text.char_indices().nth(WIDEST_VALUE).filter(|_| !whole && !self.args.full) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        }
    }

    fn definition(&mut self, definition: &Candidate) -> fmt::Result {
        let role = match definition.role {
            Role::Wins => paint(GOOD, "wins  "),
            Role::Merges => paint(GOOD, "merges"),
            Role::Loses => paint(FAINT, "loses "),
        };
        writeln!(self.text, "  {role}  {}", whereabouts(definition))?;
        let raw = definition
            .raw
            .as_ref()
            .map_or("(it has no such part)".into(), |raw| self.value(raw, false));
        writeln!(self.text, "          {raw}")?;
        let mut lost_by = definition.reason.iter().filter(|_| definition.role == Role::Loses);
        lost_by.try_for_each(|reason| {
            writeln!(self.text, "          {}", paint(FAINT, format!("by {reason}")))
        })
    }

    fn reads(&mut self, reader: &Explanation, indent: &str) -> fmt::Result {
        let is_shown = |(at, read): &(usize, &Explanation)| {
            self.args.full || *at < MOST_READS || read.value.is_err()
        };
        let shown: Vec<_> =
            reader.reads.iter().enumerate().filter(is_shown).map(|(_, read)| read).collect();
        let left_out = reader.reads.len() - shown.len();
        for (at, read) in shown.iter().enumerate() {
            let (connector, deeper) = branch(left_out == 0 && at + 1 == shown.len());
            let winner = read.definitions.iter().find(|definition| definition.role == Role::Wins);
            let place = match winner {
                _ if read.repeated => format!("  {}", paint(FAINT, "(see above)")),
                Some(winner) if winner.origin.is_known() => {
                    format!("  {}", paint(PLACE, winner.origin))
                }
                Some(winner) => format!("  {}", paint(FAINT, format!("({})", winner.rank.name()))),
                None => String::new(),
            };
            let answer = self.answer(read, false);
            writeln!(self.text, "{indent}{connector}{answer}{place}")?;
            self.reads(read, &format!("{indent}{deeper}"))?;
        }
        if left_out > 0 {
            writeln!(self.text, "{indent}{}{left_out} more; --full shows them", branch(true).0)?;
        }
        Ok(())
    }
}

fn whereabouts(definition: &Candidate) -> String {
    let owner = if definition.owner.is_empty() {
        String::new()
    } else {
        format!(" ({})", human::visible(&definition.owner))
    };
    let place = if definition.origin.is_known() {
        format!("{}  ", paint(PLACE, definition.origin))
    } else {
        String::new()
    };
    format!("{place}{}{owner}", definition.rank.name())
}
