//! `setup`: Ansible's facts, from one script that mostly reads files.

mod distribution;
mod hardware;
mod host;
mod kernel;
mod local;
mod network;
mod python;
mod storage;
mod system;
mod virtualization;

use std::collections::BTreeSet;

use host::Host;
pub(crate) use python::DISCOVERED_PYTHON;

use super::support::options::{Options, Spec};
use super::support::shell::Steps;
use super::support::words::Wildcard;
use super::support::{Outcome, failure, map, warn};
use crate::error::{Error, Result};
use crate::remote::Task;
use crate::remote::interpreter::Python;
use crate::value::{Map, Value};

pub const OPTIONS: Spec = &["gather_subset filter fact_path gather_timeout"];

/// One of Ansible's subsets of facts.
struct Subset {
    /// Its name in `gather_subset`, and then others that select it.
    names: &'static str,
    /// The subsets that come with it.
    needs: &'static [&'static str],
    /// Whether `min` has it. The others are read from Linux's own files.
    minimal: bool,
    /// Shell patterns for the files that it reads.
    files: &'static str,
    /// Shell patterns for the symbolic links whose targets it needs.
    links: &'static str,
    /// Shell patterns for the paths whose presence it needs to know.
    paths: &'static str,
    script: &'static str,
    facts: fn(&Host) -> Map,
}

impl Subset {
    const MINIMAL: Self = Self {
        names: "",
        needs: &[],
        minimal: true,
        files: "",
        links: "",
        paths: "",
        script: "",
        facts: |_| Map::new(),
    };
    const LINUX: Self = Self { minimal: false, ..Self::MINIMAL };

    fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }
}

/// Other programs' facts, which only Ansible's `setup` collects. The scripts note if they are
/// there.
const OTHER_PROGRAMS: &[Subset] = &[
    Subset {
        names: "facter",
        script: "k_has facter || [ -x /opt/puppetlabs/bin/facter ] && k_put program facter",
        ..Subset::LINUX
    },
    Subset { names: "ohai", script: "k_has ohai && k_put program ohai", ..Subset::LINUX },
];

fn subsets() -> impl Iterator<Item = &'static Subset> {
    let groups = [
        system::SUBSETS,
        kernel::SUBSETS,
        python::SUBSETS,
        distribution::SUBSETS,
        hardware::SUBSETS,
        storage::SUBSETS,
        virtualization::SUBSETS,
        network::SUBSETS,
        local::SUBSETS,
        OTHER_PROGRAMS,
    ];
    groups.into_iter().flatten()
}

/// The result has warnings only where Ansible's `setup` would know better.
pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let mut asked = vec!["all".to_owned()];
    if options.has("gather_subset") {
        asked = options.list("gather_subset");
    }
    let chosen = choose(&asked)?;
    let python = Python::resolve(task.connection_vars)?;
    let host = Host::new(script(&chosen, &python, options).run(task)?);
    check_system(&host, &chosen)?;

    let filter = Filter::new(&options.list("filter"));
    let mut facts = Map::new();
    for subset in chosen {
        for (name, value) in (subset.facts)(&host).iter() {
            let prefixed = format!("ansible_{}", name.text()).replace(['-', ':'], "_");
            if filter.passes(&prefixed) || filter.passes(&name.text()) {
                facts.insert(prefixed, value);
            }
        }
    }
    for (name, value) in [("gather_subset", asked.iter().collect()), ("module_setup", true.into())]
    {
        if filter.passes(name) {
            facts.insert(name, Value::clone(&value));
        }
    }
    if let Python::Discovered(_) = python
        && let Some(path) = python::executable(&host)
    {
        facts.insert(DISCOVERED_PYTHON, path);
    }

    let mut result = map! {"changed": false};
    if let Some(family) = facts.get("ansible_os_family")
        && !distribution::knows_family(&family.text())
    {
        let warning = "this distribution is not one that kkvars knows, so Ansible may name it or \
            its family otherwise";
        warn(&mut result, warning);
    }
    for program in host.reply.all("program").map(String::from_utf8_lossy) {
        warn(&mut result, format!("the facts of {program} need Ansible, and Python on the host"));
    }
    result.insert("ansible_facts", facts);
    Ok(result)
}

fn script(chosen: &[&Subset], python: &Python, options: &Options) -> Steps {
    let has = |name| chosen.iter().any(|subset| subset.name() == name);
    let patterns = |of: fn(&Subset) -> &'static str| {
        chosen.iter().map(|subset| of(subset)).collect::<Vec<_>>().join(" ")
    };
    let mut steps = Steps::new();
    // The environment is a fact, so what the script needs goes in a subshell.
    steps.add(
        r#"(export LC_ALL=C QUOTING_STYLE=literal PATH="$PATH:/usr/sbin:/sbin:/usr/bin:/bin""#,
    );
    steps.add("{ k_from uname uname -snrm");
    // Given several files, head puts each one's name before it.
    steps
        .add(format!("k_from files head -n 1000000 /dev/null {}", patterns(|subset| subset.files)));
    steps.add(format!("k_from links ls -ldn /dev/null {}", patterns(|subset| subset.links)));
    steps.add(format!("k_exist {}", patterns(|subset| subset.paths)));
    for subset in chosen {
        steps.add(subset.script);
    }
    if has("python") || has("platform") {
        // Python is the slowest to answer, so it starts at once.
        steps.add(format!("}} | {{ k_ask() {{ {}; }}", python.script(python::QUESTION)));
        steps.add("k_beside python k_ask");
    }
    steps.add("} ) 2>/dev/null");
    if has("local") {
        steps.append(&local::script(&options.text_or("fact_path", "/etc/ansible/facts.d")));
    }
    steps.add("k_rest; env -0 2>/dev/null || env");
    steps
}

fn check_system(host: &Host, chosen: &[&Subset]) -> Result<()> {
    let system = &host.uname.system;
    match chosen.iter().find(|subset| !subset.minimal) {
        Some(subset) if system != "Linux" => Err(Error::unsupported(format!(
            "kkvars's own setup gathers '{}' facts only on Linux, not {system}",
            subset.name()
        ))),
        _ => Ok(()),
    }
}

/// The option `filter`. Without patterns, it lets every fact through.
struct Filter(Vec<Wildcard>);

impl Filter {
    fn new(patterns: &[String]) -> Self {
        let patterns = patterns.iter().filter(|pattern| !pattern.is_empty());
        Self(patterns.map(|pattern| Wildcard::new(pattern)).collect())
    }

    fn passes(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|pattern| pattern.matches(name))
    }
}

/// `min` is implied, and a subset that is named outright beats any exclusion.
fn choose(asked: &[String]) -> Outcome<Vec<&'static Subset>> {
    let group = |minimal| -> Vec<&str> {
        subsets().filter(|subset| subset.minimal == minimal).map(Subset::name).collect()
    };
    let mut implied = BTreeSet::from_iter(group(true));
    let mut excluded = BTreeSet::new();
    let mut chosen: BTreeSet<&str> = BTreeSet::new();
    for name in asked.iter().map(|name| name.trim()) {
        match name {
            "min" => {}
            "all" => implied.extend(group(false)),
            "!min" => excluded.extend(group(true)),
            "!all" => excluded.extend(group(false)),
            _ if let Some(name) = name.strip_prefix('!') => {
                excluded.insert(name);
            }
            _ => {
                chosen.insert(subset_named(name)?.name());
            }
        }
    }
    chosen.extend(implied.difference(&excluded));
    for subset in subsets() {
        if chosen.contains(subset.name()) {
            chosen.extend(subset.needs);
        }
    }
    Ok(subsets().filter(|subset| chosen.contains(subset.name())).collect())
}

fn subset_named(name: &str) -> Outcome<&'static Subset> {
    let subset =
        subsets().find(|subset| subset.names.split_whitespace().any(|known| known == name));
    subset.ok_or_else(|| failure(format!("Bad subset '{name}' given to Ansible's gather_subset")))
}
