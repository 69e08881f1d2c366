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
    /// Whether `min` has it.
    minimal: bool,
    /// Shell patterns for the files that it reads.
    files: &'static str,
    /// Shell patterns for the symbolic links whose targets it needs.
    links: &'static str,
    /// Shell patterns for the paths whose presence it needs to know.
    paths: &'static str,
    script: &'static str,
    facts: fn(&Host) -> Map,
    /// Why its facts might not be Ansible's on a host.
    doubt: fn(&Host) -> Option<String>,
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
        doubt: |_| None,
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
        script: "k_has facter || [ -x /opt/puppetlabs/bin/facter ] && k_put facter ''",
        doubt: |host| other_program(host, "facter"),
        ..Subset::LINUX
    },
    Subset {
        names: "ohai",
        script: "k_has ohai && k_put ohai ''",
        doubt: |host| other_program(host, "ohai"),
        ..Subset::LINUX
    },
];

fn other_program(host: &Host, name: &str) -> Option<String> {
    if host.reply.has(name) { Some(format!("can't run {name}, which the host has")) } else { None }
}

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

/// Refuses as unsupported any host whose facts might not be Ansible's.
pub fn run(task: &Task<'_>, options: &Options) -> Outcome {
    let mut asked = vec!["all".to_owned()];
    if options.has("gather_subset") {
        asked = options.list("gather_subset");
    }
    let chosen = choose(&asked)?;
    let python = Python::resolve(task.connection_vars)?;
    let host = Host::new(script(&chosen, &python, options)?.run(task)?);
    let system = &host.uname.system;
    if system != "Linux" {
        let message = format!("kkvars's own setup knows only Linux, and the host runs {system}");
        return Err(Error::unsupported(message).into());
    }

    let filter = Filter::new(&options.list("filter"));
    let mut facts = Map::new();
    for subset in chosen {
        facts.extend(wanted_facts(subset, &host, &filter)?.iter());
    }
    for (name, value) in [("gather_subset", asked.iter().collect()), ("module_setup", true.into())]
    {
        if filter.passes(name) {
            facts.insert(name, Value::clone(&value));
        }
    }
    if let Python::Discovered(_) = python
        && let Some(path) = python::discovered_path(&host)
    {
        facts.insert(DISCOVERED_PYTHON, path);
    }

    let mut result = map! {"changed": false};
    for fault in local::faults(&host) {
        warn(&mut result, fault);
    }
    result.insert("ansible_facts", facts);
    Ok(result)
}

fn script(chosen: &[&Subset], python: &Python, options: &Options) -> Result<Steps> {
    let has = |name| chosen.iter().any(|subset| subset.name() == name);
    let patterns = |of: fn(&Subset) -> &'static str| {
        chosen.iter().map(|subset| of(subset)).collect::<Vec<_>>().join(" ")
    };
    let mut steps = Steps::new();
    // The environment is a fact, so what the script needs goes in a subshell.
    steps.add(
        r#"(export LC_ALL=C QUOTING_STYLE=literal PATH="$PATH:/usr/sbin:/sbin:/usr/bin:/bin""#,
    );
    steps.add(format!("k_seconds={}", options.integer("gather_timeout")?.unwrap_or(10)));
    steps.add("{ k_from uname uname -snrm");
    // Given several files, head puts each one's name before it.
    steps
        .add(format!("k_from files head -n 1000000 /dev/null {}", patterns(|subset| subset.files)));
    steps.add(format!("k_from links ls -ldn /dev/null {}", patterns(|subset| subset.links)));
    steps.add(format!("k_exist {}", patterns(|subset| subset.paths)));
    for subset in chosen {
        steps.add(subset.script);
    }
    if has("hardware") {
        steps.add(hardware::ask_dmidecode());
    }
    if has("python") || has("platform") || has("date_time") {
        // Python is the slowest to answer, so it starts at once.
        steps.add(format!("}} | {{ k_ask() {{ {}; }}", python.script(python::QUESTION)));
        steps.add("k_beside python k_ask");
    }
    steps.add("} ) 2>/dev/null");
    if has("local") {
        steps.append(&local::script(&options.text_or("fact_path", "/etc/ansible/facts.d")));
    }
    steps.add("k_rest; env -0 2>/dev/null || env");
    Ok(steps)
}

/// Those of a subset's facts that pass the filter, with their prefix.
fn wanted_facts(subset: &Subset, host: &Host, filter: &Filter) -> Result<Map> {
    let all = (subset.facts)(host);
    let mut wanted = Map::new();
    for (name, value) in all.iter() {
        let prefixed = format!("ansible_{}", name.text()).replace(['-', ':'], "_");
        if filter.passes(&prefixed) || filter.passes(&name.text()) {
            wanted.insert(prefixed, value);
        }
    }
    // There is no telling which names another program's facts have.
    let is_wanted = all.is_empty() || !wanted.is_empty();
    if is_wanted && let Some(doubt) = (subset.doubt)(host) {
        let name = subset.name();
        let message = format!("for the facts of '{name}', kkvars's own setup {doubt}");
        return Err(Error::unsupported(message));
    }
    Ok(wanted)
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
