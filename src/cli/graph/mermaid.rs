//! A graph as a Mermaid flowchart, folded until Mermaid will draw it.

use std::fmt::{self, Write};

use indexmap::IndexSet;
use kkvars::inspect::{Graph, Node, NodeKind};

use crate::cli::human::{count, with_entities};

/// Mermaid refuses a chart past either of these, and a chart can't raise them.
const MOST_EDGES: usize = 500;
const LONGEST_TEXT: usize = 50_000;

/// The most detailed chart that fits.
pub fn chart(graph: &Graph) -> Result<String, fmt::Error> {
    let mut view = View { graph, counts_hosts: false, joins_all: true, most_nodes: usize::MAX };
    loop {
        let (text, edges) = view.draw()?;
        if edges <= MOST_EDGES && text.len() <= LONGEST_TEXT {
            return Ok(text);
        }
        view.simplify();
    }
}

/// How much of a graph is drawn.
struct View<'g> {
    graph: &'g Graph,
    /// Whether a group gives the number of its hosts, in place of a node for each.
    counts_hosts: bool,
    /// Whether the group `all` has its edges, which tell the least.
    joins_all: bool,
    /// Only this many nodes are drawn, those nearest to the roots.
    most_nodes: usize,
}

impl View<'_> {
    fn simplify(&mut self) {
        if !self.counts_hosts {
            self.counts_hosts = true;
        } else if self.joins_all {
            self.joins_all = false;
        } else {
            self.most_nodes = self.most_nodes.min(self.graph.nodes.len()) * 9 / 10;
        }
    }

    /// The text, and the number of its edges.
    fn draw(&self) -> Result<(String, usize), fmt::Error> {
        let mut drawn = self.nearest_first();
        let left_out = drawn.len().saturating_sub(self.most_nodes);
        drawn.truncate(self.most_nodes);
        drawn.sort_unstable();

        let mut out = String::from("flowchart LR\n");
        for &position in &drawn {
            self.write_node(&mut out, position)?;
        }
        if left_out > 0 {
            writeln!(out, "  more>\"{left_out} more do not fit, and -o dot draws them\"]")?;
        }
        let mut edges = 0;
        for &from in &drawn {
            let node = &self.graph.nodes[from];
            if !self.joins_all && node.kind == NodeKind::Group && node.label == "all" {
                continue;
            }
            for to in node.children.iter().filter(|to| drawn.contains(*to)) {
                writeln!(out, "  n{from} --> n{to}")?;
                edges += 1;
            }
        }
        Ok((out, edges))
    }

    /// The positions of the nodes, breadth first.
    fn nearest_first(&self) -> IndexSet<usize> {
        let mut found: IndexSet<usize> = self.graph.roots.iter().copied().collect();
        let mut next = 0;
        while let Some(&position) = found.get_index(next) {
            for &child in &self.graph.nodes[position].children {
                if !self.is_counted(child) {
                    found.insert(child);
                }
            }
            next += 1;
        }
        found
    }

    fn is_counted(&self, position: usize) -> bool {
        self.counts_hosts && self.graph.nodes[position].kind == NodeKind::Host
    }

    fn write_node(&self, out: &mut String, position: usize) -> fmt::Result {
        let Node { label, kind, children, .. } = &self.graph.nodes[position];
        // Mermaid reads a label as Markdown, and finds statements such as `direction TB` in it.
        let mut label = with_entities(label, "#", "[]'/");
        let hosts = children.iter().filter(|child| self.is_counted(**child)).count();
        if hosts > 0 {
            write!(label, " ({})", count(hosts, "host"))?;
        }
        match kind {
            NodeKind::Host => writeln!(out, "  n{position}([\"{label}\"])"),
            NodeKind::Failure => {
                writeln!(out, "  n{position}[\"{label}\"]\n  style n{position} stroke:red")
            }
            _ => writeln!(out, "  n{position}[\"{label}\"]"),
        }
    }
}
