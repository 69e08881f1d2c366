//! The flags that name a project, which most commands share.

mod state;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use kkvars::inventory::HostId;
use kkvars::loader::settings::AnsibleVersion;
use kkvars::loader::{Loader, LoaderOptions, Permissions};
use kkvars::store::{Snapshot, Sources, Store};
use kkvars::vault::Keyring;
use kkvars::{Dialect, Limit, Project, ProjectOptions, Selection, Value};

use super::output;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Sources")]
pub struct SourceArgs {
    /// An inventory file, folder, script or "a,b," host list [default: ansible.cfg's, else
    /// ./inventory]
    #[arg(short, long = "inventory", value_name = "SOURCE", alias = "inventory-file")]
    pub inventories: Vec<String>,
    /// Extra variables: k=v, inline YAML or JSON, or @file
    #[arg(short, long, value_name = "VARS")]
    pub extra_vars: Vec<String>,
    /// A KubeKey Config
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The dialect of playbooks [default: the inventory's]. With kubekey, templates that you type
    /// or render are Go's too
    #[arg(long, value_enum, ignore_case = true)]
    pub dialect: Option<DialectName>,
    /// Follow this ansible-core, such as 2.18 [default: kkvars.yml's, else the installed or pinned
    /// one]
    #[arg(long, value_name = "VERSION")]
    pub ansible_version: Option<AnsibleVersion>,
    /// Resolve in this playbook: a file, or a collection's playbook by name
    #[arg(long, value_name = "FILE")]
    pub playbook: Option<PathBuf>,
    /// Only this play, by its number from 1 or its name
    #[arg(long, value_name = "N_OR_NAME", requires = "playbook")]
    pub play: Option<String>,
    /// Where the playbook's group_vars and host_vars are
    #[arg(long, value_name = "DIR")]
    pub playbook_dir: Option<PathBuf>,
    /// A folder with one JSON file of facts per host
    #[arg(long, value_name = "DIR")]
    pub facts: Option<PathBuf>,
    /// Merge rules [default: ./kkvars.yml]
    #[arg(long, value_name = "FILE")]
    pub rules: Option<PathBuf>,
    /// Stored layers: a SQLite file, or a PostgreSQL URL or connection string [default:
    /// ./.kkvars/state.db]
    #[arg(long, value_name = "PATH_OR_URL", env = "KKVARS_STATE", hide_env_values = true)]
    pub state: Option<String>,
    /// The inventory's name in the state [default: kkvars.yml's, else its path]
    #[arg(long, value_name = "NAME", env = "KKVARS_INVENTORY_NAME")]
    pub inventory_name: Option<String>,
    /// Read the stored layers as they were at this revision
    #[arg(long, value_name = "REV")]
    pub at: Option<u64>,
    /// Only the hosts that this pattern also names
    #[arg(short, long, value_name = "PATTERN")]
    pub limit: Option<String>,
    /// Only the hosts for which this Jinja condition holds
    #[arg(long = "where", value_name = "EXPR")]
    pub condition: Option<String>,

    /// A file or script that gives the vault password
    #[arg(long, value_name = "FILE", alias = "vault-pass-file", help_heading = "Secrets")]
    pub vault_password_file: Vec<PathBuf>,
    /// A labelled vault password: ID@FILE or ID@prompt
    #[arg(long, value_name = "ID@FILE", help_heading = "Secrets")]
    pub vault_id: Vec<String>,
    /// Ask for the vault password
    #[arg(short = 'J', long, alias = "ask-vault-password", help_heading = "Secrets")]
    pub ask_vault_pass: bool,
    /// Go on without the encrypted files that no password opens
    #[arg(long, help_heading = "Secrets")]
    pub skip_locked: bool,
    /// Print secrets in the clear
    #[arg(long, help_heading = "Secrets")]
    pub show_secrets: bool,

    /// Let the pipe, lines and url lookups run
    #[arg(long, help_heading = "Safety", conflicts_with = "untrusted")]
    pub allow_exec: bool,
    /// Run nothing, and read no environment variable and only the project's own files
    #[arg(long, help_heading = "Safety")]
    pub untrusted: bool,
    /// Change a limit on input, such as nesting=500
    #[arg(long, value_name = "LIMIT=N", value_parser = limit, value_delimiter = ',', env = "KKVARS_MAX", help_heading = "Safety")]
    pub max: Vec<(Limit, usize)>,
}

#[derive(clap::Args, Default)]
pub struct TaskArg {
    /// Answer as this task of the playbook sees it, by its name or as FILE:LINE
    #[arg(long, value_name = "NAME_OR_PLACE", requires = "playbook")]
    pub task: Option<String>,
}

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum DialectName {
    Ansible,
    Kubekey,
}

fn limit(setting: &str) -> Result<(Limit, usize), String> {
    if let Some((name, most)) = setting.split_once('=')
        && let Some(limit) = Limit::ALL.iter().find(|limit| limit.name().eq_ignore_ascii_case(name))
        && let Ok(most) = most.parse()
    {
        return Ok((*limit, most));
    }
    let names: Vec<_> = Limit::ALL.iter().map(|limit| limit.name()).collect();
    Err(format!("write LIMIT=NUMBER, where LIMIT is one of {}", names.join(", ")))
}

impl SourceArgs {
    /// The project for a command that only reads. It is never freed, since that takes as long as
    /// reading it.
    pub fn project(&self) -> anyhow::Result<&'static Project> {
        self.project_at(&TaskArg::default())
    }

    /// The same, for a command that takes `--task`.
    pub fn project_at(&self, task: &TaskArg) -> anyhow::Result<&'static Project> {
        let mut options = ProjectOptions::default();
        options.task = task.task.clone();
        options.sources = self.sources();
        options.selection = self.selection();
        options.state = self.state_options();
        let project = Project::open_with(self.loader_at(&current_folder()?)?, &options)?;
        Ok(Box::leak(Box::new(project)))
    }

    pub fn open_files(&self) -> anyhow::Result<Store> {
        Ok(Store::open(&self.sources(), self.loader_at(&current_folder()?)?)?)
    }

    pub fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        sources.inventories = self.inventories.clone();
        sources.extra_vars = self.extra_vars.clone();
        sources.kubekey_config = self.config.clone();
        sources.playbook = self.playbook.clone();
        match self.play.as_deref().map(str::parse) {
            Some(Ok(number)) => sources.play = Some(number),
            Some(Err(_)) | None => sources.play_name = self.play.clone(),
        }
        sources.playbook_dir = self.playbook_dir.clone();
        sources.facts = self.facts.clone();
        sources.rules = self.rules.clone();
        sources.limit = self.limit.clone();
        sources.dialect = self.dialect.map(|name| match name {
            DialectName::Ansible => Dialect::Ansible,
            DialectName::Kubekey => Dialect::KubeKey,
        });
        sources
    }

    /// What a command that only reads may do.
    pub fn permissions(&self) -> Permissions {
        let mut permissions = Permissions::default();
        permissions.exec = self.allow_exec;
        permissions.untrusted = self.untrusted;
        permissions.skip_locked = self.skip_locked;
        permissions
    }

    pub fn loader_at(&self, root: &Path) -> anyhow::Result<Arc<Loader>> {
        self.loader_with(root, self.permissions())
    }

    /// A loader for the project at `root`, whose warnings are printed before the command ends.
    pub fn loader_with(
        &self,
        root: &Path,
        permissions: Permissions,
    ) -> anyhow::Result<Arc<Loader>> {
        let loader = Arc::new(Loader::open(self.loader_options(root, permissions))?);
        output::watch(&loader);
        Ok(loader)
    }

    pub fn loader_options(&self, root: &Path, permissions: Permissions) -> LoaderOptions {
        let mut options = LoaderOptions::default();
        options.root = root.to_owned();
        options.ansible_version = self.ansible_version;
        options.settings_file = self.rules.clone();
        options.keyring = self.keyring();
        options.permissions = permissions;
        for (limit, most) in &self.max {
            options.limits.set(*limit, *most);
        }
        options
    }

    fn keyring(&self) -> Keyring {
        let mut keyring = Keyring::default();
        keyring.set_prompter(ask_vault_password);
        for identity in &self.vault_id {
            keyring.add_identity(identity);
        }
        for file in &self.vault_password_file {
            keyring.add_file("default", file);
        }
        if self.ask_vault_pass {
            keyring.add_identity("prompt");
        }
        keyring
    }

    pub fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        selection.limit = self.limit.clone();
        selection.condition = self.condition.clone();
        selection
    }

    /// The hosts that `pattern` names, narrowed by `--limit` and `--where`.
    pub fn select(&self, snapshot: &Snapshot, pattern: &str) -> anyhow::Result<Vec<HostId>> {
        Ok(self.selection().select(snapshot, pattern)?)
    }

    pub fn narrow(&self, snapshot: &Snapshot, hosts: Vec<HostId>) -> anyhow::Result<Vec<HostId>> {
        Ok(self.selection().narrow(snapshot, hosts)?)
    }

    /// `value` with its secrets masked, unless the user asked to see them.
    pub fn shown(&self, value: &Value) -> Value {
        if self.show_secrets { value.clone() } else { value.masked() }
    }
}

/// Asks once for each label, though both sides of a diff may need it at the same moment.
fn ask_vault_password(label: &str) -> std::io::Result<String> {
    static ANSWERS: parking_lot::Mutex<Vec<(String, String)>> = parking_lot::Mutex::new(Vec::new());
    let mut answers = ANSWERS.lock();
    if let Some((_, answer)) = answers.iter().find(|(known, _)| known == label) {
        return Ok(answer.clone());
    }
    // With no terminal to ask on, Ansible takes a line of the input.
    let answer = match std::fs::File::open("/dev/tty") {
        Ok(_) => rpassword::prompt_password(format!("Vault password ({label}): "))?,
        Err(_) => std::io::stdin().lines().next().transpose()?.unwrap_or_default(),
    };
    answers.push((label.to_owned(), answer.clone()));
    Ok(answer)
}

pub fn current_folder() -> anyhow::Result<PathBuf> {
    std::env::current_dir().context("the current folder can't be read")
}
