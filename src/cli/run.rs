//! `kkvars run`.

pub mod connection;
mod failures;
mod json;
mod listing;
mod log;
mod progress;
mod saving;
mod terminal;
mod text;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::bail;
use kkvars::inventory::HostId;
use kkvars::playbook::Playbook;
use kkvars::run::{Options, Runner};
use kkvars::store::{Snapshot, Store};
use kkvars::{Dialect, ErrorKind};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::output;
use super::sources::{SourceArgs, current_folder};
use connection::ConnectionArgs;
use saving::Saving;
use terminal::{Format, Terminal};

/// What `ansible-playbook` exits with when a playbook can't be understood.
const PARSE_FAILURE: u8 = 4;
/// The same when an option can't be.
const OPTION_FAILURE: u8 = 5;

#[derive(clap::Args)]
#[command(
    mut_arg("config", |arg| arg.short(None)),
    mut_arg("connection", |arg| arg.short('c')),
    mut_arg("playbook", |arg| arg.hide(true).conflicts_with("playbooks")),
    mut_arg("play", |arg| arg.hide(true).conflicts_with("playbooks")),
    mut_arg("playbook_dir", |arg| arg.hide(true).conflicts_with("playbooks")),
    mut_arg("allow_exec", |arg| arg.hide(true)),
)]
pub struct Args {
    /// The playbooks, which run in this order
    #[arg(value_name = "PLAYBOOK", required = true)]
    playbooks: Vec<PathBuf>,
    /// Report what would change, and change nothing
    #[arg(short = 'C', long)]
    check: bool,
    /// Show how files change
    #[arg(short = 'D', long)]
    diff: bool,
    /// Only the tasks with one of these tags
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Not the tasks with one of these tags
    #[arg(long, value_name = "TAGS", value_delimiter = ',')]
    skip_tags: Vec<String>,
    /// How many hosts work at once [default: ansible.cfg's, else 5; for KubeKey, up to 256]
    #[arg(short, long, value_parser = clap::value_parser!(u16).range(1..))]
    forks: Option<u16>,
    /// Look for modules in these folders too
    #[arg(short = 'M', long, value_name = "FOLDERS", value_delimiter = ':')]
    module_path: Vec<PathBuf>,
    /// Skip the tasks before the one with this name
    #[arg(long, value_name = "NAME")]
    start_at_task: Option<String>,
    /// Ask before each task
    #[arg(long)]
    step: bool,
    /// Run notified handlers even on hosts that fail
    #[arg(long)]
    force_handlers: bool,
    /// Start without the hosts' facts, and take them out of the fact cache
    #[arg(long)]
    flush_cache: bool,
    /// Store the run's facts, variables and result as one revision
    #[arg(long, conflicts_with = "at")]
    save: bool,
    /// Read the playbooks and check their modules, but run nothing
    #[arg(long)]
    syntax_check: bool,
    /// List each play's hosts, and run nothing
    #[arg(long)]
    list_hosts: bool,
    /// List each play's tasks, and run nothing
    #[arg(long)]
    list_tasks: bool,
    /// List each play's tags, and run nothing
    #[arg(long)]
    list_tags: bool,
    /// Show each task's result; more often, for more
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// With json, one event per line
    #[arg(short, long, value_enum, default_value_t, ignore_case = true)]
    output: Format,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    sources: SourceArgs,
}

impl Args {
    /// Whether a flag asks for a check or a list in place of a run.
    fn only_reads(&self) -> bool {
        self.syntax_check || self.list_hosts || self.list_tasks || self.list_tags
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.sources.untrusted && !args.only_reads() {
        bail!("--untrusted runs nothing; use it with --syntax-check or one of the --list flags");
    }
    let store = match open(&args) {
        Ok(store) => store,
        Err(error) if is_about_option(&error) => {
            output::report(&error);
            return Ok(OPTION_FAILURE.into());
        }
        Err(error) => return Err(error),
    };
    let options = options(&args, &store.snapshot())?;
    let terminal = Terminal::new(args.output, &options, store.snapshot().loader().config());
    if !args.only_reads() {
        cancel_on_signals(&options.cancelled)?;
        terminal.start_log(&options, store.snapshot().loader().config());
    }
    let runner = Runner::new(&store, options, &terminal);

    let playbooks = match load(&args, &store.snapshot(), &runner) {
        Ok(playbooks) => playbooks,
        Err(error) => match error.kind() {
            ErrorKind::Io | ErrorKind::Vault | ErrorKind::Cycle => return Err(error.into()),
            _ => return Ok(refuse(error).into()),
        },
    };
    if args.only_reads() {
        for (path, playbook) in args.playbooks.iter().zip(&playbooks) {
            let plays = if args.syntax_check { Vec::new() } else { runner.outline(playbook)? };
            listing::print(&args, path, &plays)?;
        }
        return Ok(ExitCode::SUCCESS);
    }

    let code = run_and_save(&args, &store, &runner, &playbooks, &terminal)?;
    let Some(cause) = terminal.take_write_failure() else { return Ok(code.into()) };
    output::report(&anyhow::Error::from(cause).context("the run went on, but lost its output"));
    Ok(if code == 0 { ExitCode::FAILURE } else { code.into() })
}

/// Reads and checks every playbook before any of them runs.
fn load(args: &Args, snapshot: &Snapshot, runner: &Runner) -> kkvars::Result<Vec<Playbook>> {
    let mut playbooks = Vec::new();
    for path in &args.playbooks {
        let playbook = snapshot.load_playbook(path)?;
        runner.check(&playbook)?;
        playbooks.push(playbook);
    }
    Ok(playbooks)
}

/// Returns the code to exit with.
fn run_and_save(
    args: &Args,
    store: &Store,
    runner: &Runner,
    playbooks: &[Playbook],
    terminal: &Terminal,
) -> anyhow::Result<u8> {
    let saving = if args.save { Some(Saving::prepare(args, store)?) } else { None };
    let mut code = 0;
    for (path, playbook) in args.playbooks.iter().zip(playbooks) {
        let outcome = runner.run(playbook);
        terminal.conclude(path, &args.sources);
        let summary = match outcome {
            Ok(summary) => summary,
            Err(error) => match error.kind() {
                ErrorKind::Syntax | ErrorKind::Unsupported | ErrorKind::Undefined => {
                    return Ok(refuse(error));
                }
                _ => return Err(error.into()),
            },
        };
        code = summary.exit_code();
        if summary.was_cancelled {
            let unsaved = if args.save { ", and nothing was saved" } else { "" };
            output::report(&anyhow::anyhow!("the run was interrupted{unsaved}"));
            return Ok(code);
        }
    }
    if let Some(saving) = saving {
        saving.finish(args, store, terminal)?;
    }
    Ok(code)
}

fn is_about_option(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<kkvars::Error>().and_then(kkvars::Error::cause);
    matches!(cause, Some(kkvars::Cause::WrongOption))
}

fn refuse(error: kkvars::Error) -> u8 {
    output::report(&error.into());
    PARSE_FAILURE
}

fn open(args: &Args) -> anyhow::Result<Store> {
    let mut permissions = args.sources.permissions();
    if !args.only_reads() {
        permissions.exec = true;
    }
    permissions.write = !args.only_reads();
    let loader = args.sources.loader_with(&current_folder()?, permissions)?;
    let mut sources = args.sources.sources();
    if let Some(first) = args.playbooks.first() {
        sources.playbook_dir = loader.absolute(first).parent().map(Into::into);
    }
    let store = Store::open(&sources, loader)?;
    if args.save {
        args.sources.attach_state_to_write(&store)?;
    } else {
        args.sources.attach_state(&store)?;
    }
    Ok(store)
}

fn options(args: &Args, snapshot: &Snapshot) -> anyhow::Result<Options> {
    let loader = snapshot.loader();
    let mut options = Options::new(loader.config());
    options.tags.extend(args.tags.iter().map(|tag| tag.trim().to_owned()));
    options.skip_tags.extend(args.skip_tags.iter().map(|tag| tag.trim().to_owned()));
    if args.list_tags && options.tags.is_empty() {
        options.tags = vec!["all".into(), "never".into()];
    }
    if let Some(forks) = args.forks {
        options.forks = forks.into();
    } else if snapshot.dialect() == Dialect::KubeKey {
        // KubeKey's tasks run on all hosts at once, and some wait for each other, as etcd's do.
        options.forks = options.forks.max(snapshot.inventory().hosts().take(256).count());
    }
    connection::spare_memory(options.forks);
    options.module_folders = args.module_path.iter().map(|path| loader.absolute(path)).collect();
    options.check = args.check;
    options.diff |= args.diff;
    options.verbosity = options.verbosity.saturating_add(args.verbose);
    options.limit.clone_from(&args.sources.limit);
    options.excluded = excluded_hosts(&args.sources, snapshot)?;
    options.start_at_task.clone_from(&args.start_at_task);
    options.step = args.step;
    options.force_handlers |= args.force_handlers;
    options.flush_facts = args.flush_cache;
    options.show_secrets = args.sources.show_secrets;
    options.uses_stdout_callback = args.output == Format::Text;
    options.full_results = args.output == Format::Json;
    if !args.only_reads() {
        options.connection = args.connection.options(loader.config())?;
    }
    Ok(options)
}

/// The hosts that `--where` leaves out. Fails if no host is left.
fn excluded_hosts(sources: &SourceArgs, snapshot: &Snapshot) -> anyhow::Result<HashSet<HostId>> {
    if sources.limit.is_none() && sources.condition.is_none() {
        return Ok(HashSet::new());
    }
    let inventory = snapshot.inventory();
    let chosen = sources.narrow(snapshot, inventory.hosts().collect())?;
    if chosen.is_empty() && inventory.hosts().next().is_some() {
        // The implicit localhost has no variables, so a condition may well fail on it.
        let localhost = sources.narrow(snapshot, Vec::from_iter(inventory.host("localhost")));
        if !localhost.is_ok_and(|left| !left.is_empty()) {
            bail!("--limit and --where leave no host to run on");
        }
    }
    // `--limit` is applied to each play afresh, since tasks may add hosts to the groups that it
    // names.
    if sources.condition.is_none() {
        return Ok(HashSet::new());
    }
    let chosen = HashSet::<_>::from_iter(chosen);
    Ok(inventory.hosts().filter(|host| !chosen.contains(host)).collect())
}

/// Makes Ctrl-C set `cancelled`. A second one ends the program at once.
pub fn cancel_on_signals(cancelled: &Arc<AtomicBool>) -> anyhow::Result<()> {
    signal_hook::flag::register_conditional_default(SIGINT, cancelled.clone())?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, cancelled.clone())?;
    }
    Ok(())
}
