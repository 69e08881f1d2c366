//! `kkvars graph`.

use std::fmt::{self, Write};
use std::process::ExitCode;

use kkvars::inspect::{self, Graph, Node, NodeKind};

use super::human::{self, BAD, FAINT, STRONG, branch, paint, visible};
use super::sources::SourceArgs;

/// Draw the group tree, or what a variable depends on
#[derive(clap::Args)]
pub struct Args {
    /// Only this host, or those of this pattern, and the groups that hold them
    host: Option<String>,
    /// Draw what this variable of the host reads
    path: Option<String>,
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
    Dot,
    Mermaid,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let snapshot = args.sources.open()?.snapshot();
    let is_narrowed =
        args.host.is_some() || args.sources.limit.is_some() || args.sources.condition.is_some();
    let pattern = args.host.as_deref().unwrap_or("all");
    let graph = match &args.path {
        Some(path) => {
            let explanation = inspect::explain(&snapshot, snapshot.host(pattern)?, &path.parse()?)?;
            // A failure is worth drawing, but a misspelt name is not.
            if explanation.reads.is_empty() {
                explanation.value.clone()?;
            }
            Graph::of_reads(&explanation)
        }
        None => {
            let hosts = is_narrowed.then(|| args.sources.select(&snapshot, pattern)).transpose()?;
            Graph::of_groups(snapshot.inventory(), hosts.as_deref())
        }
    };
    let mut text = String::new();
    match args.output {
        Format::Text => write_tree(&mut text, &graph)?,
        Format::Dot => write_dot(&mut text, &graph)?,
        Format::Mermaid => write_mermaid(&mut text, &graph)?,
    }
    human::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

fn write_tree(out: &mut String, graph: &Graph) -> fmt::Result {
    let mut is_drawn = vec![false; graph.nodes.len()];
    let mut waiting: Vec<_> =
        graph.roots.iter().rev().map(|root| (*root, String::new(), ("", ""))).collect();
    while let Some((position, indent, (connector, deeper))) = waiting.pop() {
        let Node { label, kind, children, .. } = &graph.nodes[position];
        let name = match kind {
            NodeKind::Group => paint(STRONG, format!("@{label}")),
            NodeKind::Failure => paint(BAD, format!("{label} (fails)")),
            _ => visible(label).into_owned(),
        };
        if std::mem::replace(&mut is_drawn[position], true) && !children.is_empty() {
            writeln!(out, "{indent}{connector}{name} {}", paint(FAINT, "(see above)"))?;
            continue;
        }
        writeln!(out, "{indent}{connector}{name}")?;
        let last_first = children.iter().rev().enumerate();
        waiting.extend(
            last_first.map(|(at, child)| (*child, format!("{indent}{deeper}"), branch(at == 0))),
        );
    }
    Ok(())
}

fn edges(graph: &Graph) -> impl Iterator<Item = (usize, usize)> {
    graph
        .nodes
        .iter()
        .enumerate()
        .flat_map(|(from, node)| node.children.iter().map(move |to| (from, *to)))
}

fn write_dot(out: &mut String, graph: &Graph) -> fmt::Result {
    out.push_str("digraph kkvars {\n  rankdir=LR;\n");
    for (position, node) in graph.nodes.iter().enumerate() {
        let label =
            visible(&node.label).replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
        let look = match node.kind {
            NodeKind::Host => "shape=ellipse",
            NodeKind::Failure => "shape=box, color=red",
            _ => "shape=box",
        };
        writeln!(out, "  n{position} [label=\"{label}\", {look}];")?;
    }
    edges(graph).try_for_each(|(from, to)| writeln!(out, "  n{from} -> n{to};"))?;
    writeln!(out, "}}")
}

fn write_mermaid(out: &mut String, graph: &Graph) -> fmt::Result {
    out.push_str("flowchart LR\n");
    for (position, node) in graph.nodes.iter().enumerate() {
        let label = human::with_entities(&node.label, "#", "-.[]'/ ");
        match node.kind {
            NodeKind::Host => writeln!(out, "  n{position}([\"{label}\"])")?,
            NodeKind::Failure => {
                writeln!(out, "  n{position}[\"{label}\"]\n  style n{position} stroke:red")?
            }
            _ => writeln!(out, "  n{position}[\"{label}\"]")?,
        }
    }
    edges(graph).try_for_each(|(from, to)| writeln!(out, "  n{from} --> n{to}"))
}
