//! `kkvars graph`.

mod mermaid;

use std::fmt::{self, Write};
use std::process::ExitCode;

use kkvars::inspect::{Graph, NodeKind};

use super::human::{BAD, Branch, FAINT, STRONG, paint, visible};
use super::output;
use super::sources::SourceArgs;

/// Draw the group tree, or what a variable depends on
#[derive(clap::Args)]
pub struct Args {
    /// Only this host, or those of this pattern, and the groups that hold them
    host: Option<String>,
    /// Draw what this variable of the host reads
    path: Option<String>,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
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
    let project = args.sources.project()?;
    let graph = match (args.host.as_deref(), &args.path) {
        (Some(host), Some(path)) => project.variable_graph(host, path)?,
        (pattern, _) => project.group_graph(pattern)?,
    };
    let text = match args.output {
        Format::Text => tree(&graph)?,
        Format::Dot => dot(&graph)?,
        Format::Mermaid => mermaid::chart(&graph)?,
    };
    output::print_styled(&text)?;
    Ok(ExitCode::SUCCESS)
}

fn tree(graph: &Graph) -> Result<String, fmt::Error> {
    let mut out = String::new();
    let mut is_drawn = vec![false; graph.nodes.len()];
    // A stack in place of recursion, since groups may nest very deeply.
    let mut waiting = Vec::new();
    for &root in graph.roots.iter().rev() {
        waiting.push((root, String::new(), Branch::ROOT));
    }
    while let Some((position, indent, branch)) = waiting.pop() {
        let node = &graph.nodes[position];
        let name = match node.kind {
            NodeKind::Group => paint(STRONG, format!("@{}", node.label)),
            NodeKind::Failure => paint(BAD, format!("{} (fails)", node.label)),
            _ => visible(&node.label).into_owned(),
        };
        write!(out, "{indent}{}{name}", branch.connector)?;
        if is_drawn[position] && !node.children.is_empty() {
            writeln!(out, " {}", paint(FAINT, "(see above)"))?;
            continue;
        }
        writeln!(out)?;
        is_drawn[position] = true;
        for (from_end, &child) in node.children.iter().rev().enumerate() {
            waiting.push((child, format!("{indent}{}", branch.indent), Branch::new(from_end == 0)));
        }
    }
    Ok(out)
}

fn dot(graph: &Graph) -> Result<String, fmt::Error> {
    let mut out = String::from("digraph kkvars {\n  rankdir=LR;\n");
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
    for (from, node) in graph.nodes.iter().enumerate() {
        for to in &node.children {
            writeln!(out, "  n{from} -> n{to};")?;
        }
    }
    out.push_str("}\n");
    Ok(out)
}
