//! `kkvars init`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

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

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let files = || {
        FILES
            .iter()
            .chain(&[("site.yml", PLAYBOOK)])
            .map(|(name, text)| (args.folder.join(name), text))
    };
    let mut taken =
        ["kkvars.yml", "inventory", "site.yml"].into_iter().map(|name| args.folder.join(name));
    if let Some(path) = taken.find(|path| path.symlink_metadata().is_ok()) {
        anyhow::bail!("{} exists, so nothing was written", path.display());
    }
    for (path, text) in files() {
        let written =
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("{} can't be written", path.display()))?;
        writeln!(io::stdout(), "{}", path.display())?;
    }
    writeln!(
        io::stderr(),
        "In that folder, try:\n  kkvars get host1\n  kkvars explain host1 max_pods\n  kkvars run site.yml"
    )?;
    Ok(ExitCode::SUCCESS)
}
