//! `kkvars init`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use super::output;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the project
    #[arg(default_value = ".")]
    folder: PathBuf,
}

macro_rules! samples {
    ($($path:literal),+ $(,)?) => {
        &[$(($path, include_str!(concat!("../../", $path)))),+]
    };
}

const FILES: &[(&str, &str)] = samples![
    "kkvars.yml",
    "inventory/hosts.yml",
    "inventory/group_vars/all.yml",
    "inventory/group_vars/control.yml",
    "inventory/group_vars/workers.yml",
    "inventory/host_vars/host1.yml",
    "inventory/host_vars/host5.yml",
];

const PLAYBOOK: &str = "\
- name: Show each node's settings
  hosts: cluster
  gather_facts: false
  tasks:
    - name: Say what the node runs
      ansible.builtin.debug:
        msg: \"{{ fqdn }} takes {{ max_pods }} pods and joins {{ api_server }}\"
";

const NEXT_STEPS: &str = "\
In that folder, try:
  kkvars get host1
  kkvars explain host1 max_pods
  kkvars run site.yml";

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    for name in ["kkvars.yml", "inventory", "site.yml"] {
        let path = args.folder.join(name);
        // A link to nothing counts too, since writing would follow it.
        if path.symlink_metadata().is_ok() {
            anyhow::bail!("{} exists, so nothing was written", path.display());
        }
    }
    for (name, text) in FILES.iter().chain(&[("site.yml", PLAYBOOK)]) {
        let path = args.folder.join(name);
        write(&path, text).with_context(|| format!("{} can't be written", path.display()))?;
        writeln!(output::stdout(), "{}", path.display())?;
    }
    writeln!(io::stderr(), "{NEXT_STEPS}")?;
    Ok(ExitCode::SUCCESS)
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, text)
}
