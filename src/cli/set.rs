//! `kkvars set`.

pub mod writing;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kkvars::format::parse_yaml;
use kkvars::store::merges;
use kkvars::value::{Source, Step};
use kkvars::{Error, ErrorKind, Limits, Map, Value, VarPath};

use super::output;
use writing::WriteArgs;

/// Render values for each host and merge them into its runtime layer
#[derive(clap::Args)]
pub struct Args {
    /// The hosts to write to
    pattern: String,
    /// VALUE is YAML, or a template if it starts with {{
    #[arg(value_name = "PATH=VALUE", required_unless_present = "files")]
    assignments: Vec<String>,
    /// A map of variables, or - for stdin. Files are merged first, in order
    #[arg(short, long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Render once, in this host's context, for every target
    #[arg(long, value_name = "HOST")]
    from: Option<String>,
    /// Mark the values secret, and store them encrypted with the vault password
    #[arg(long)]
    secret: bool,
    #[command(flatten)]
    write: WriteArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let store = args.write.open()?;
    let snapshot = store.snapshot();
    let (state, write) =
        args.write.begin(snapshot.loader(), if args.secret { &args.assignments } else { &[] })?;
    let mut nodes = writing::nodes(&store, &args.files, args.secret)
        .map_err(|error| args.write.discreet(args.secret, error))?;
    for (index, text) in args.assignments.iter().enumerate() {
        let node = assignment(text, snapshot.loader().limits());
        nodes.push(if args.secret {
            // The cause could quote the secret.
            let problem = || {
                anyhow!(
                    "assignment {} is not PATH=VALUE with a YAML value; try PATH='\"VALUE\"'",
                    index + 1
                )
            };
            let node = node.map_err(|_| problem())?;
            if is_misread(text, &node) {
                let message =
                    format!("as YAML, assignment {} is not the text that was typed", index + 1);
                let warning = Error::new(ErrorKind::Invalid, message);
                output::warn(&warning.with_hint("if it is text, write PATH='\"VALUE\"'"));
            }
            node.with_secret_leaves()
        } else {
            node.with_context(|| format!("can't set '{text}'"))?
        });
    }
    let change = state.write(&store, &write, |draft| {
        let hosts =
            writing::names(draft, &writing::targets(&args.write.sources, draft, &args.pattern)?);
        match &args.from {
            Some(source) => merges::runtime_from(source, &hosts, &nodes)(draft),
            None => merges::runtime(&hosts, &nodes)(draft),
        }
    });
    args.write.report(
        &change.map_err(|error| args.write.discreet(args.secret, error))?,
        snapshot.loader(),
    )
}

/// Whether YAML made another value of a bare word, as of `0123` or `a #b`. Behind a mask, nobody would notice.
fn is_misread(assignment: &str, node: &Value) -> bool {
    let mut leaf = node;
    while let Some(child) = leaf.children().next() {
        leaf = child;
    }
    let is_bare = !["=\"", "='", "={", "=["].iter().any(|opening| assignment.contains(opening));
    let is_spelt_out = ["=true", "=false"].iter().any(|ending| assignment.ends_with(ending));
    is_bare && !is_spelt_out && !leaf.is_pending() && !assignment.ends_with(&format!("={leaf}"))
}

/// `a.b=1` as the node `{a: {b: 1}}`.
fn assignment(text: &str, limits: &Limits) -> Result<Value> {
    // A quoted key may hold an equals sign.
    let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let Some((path, value)) =
        splits.find_map(|(path, value)| Some((path.parse::<VarPath>().ok()?, value)))
    else {
        bail!("expected PATH=VALUE, such as app.port=81");
    };
    ensure!(
        path.steps().len() < limits.get(kkvars::Limit::Nesting),
        "the path is past the nesting limit"
    );
    ensure!(
        !value.trim_start().starts_with('#'),
        "in YAML a value that starts with # is a comment; put it in quotes"
    );
    let origin = Source::named("the command line").line(0);
    let mut node = if value.starts_with("{{") || value.starts_with("{%") {
        Value::template(value).at(origin)
    } else {
        parse_yaml(value, origin.source(), limits)?
    };
    for step in path.steps().iter().rev().chain([&Step::Key(path.name().clone())]) {
        ensure!(
            matches!(step, Step::Key(_)),
            "a merge can't address an index; set the whole list, or give it a keyed rule"
        );
        node = Value::from(Map::from_iter([(step, node)])).at(origin);
    }
    Ok(node)
}
