//! `kkvars run`.

pub mod connection;
mod json;
mod listing;
mod saving;
mod terminal;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::bail;
use kkvars::ErrorKind;
use kkvars::playbook::Playbook;
use kkvars::run::{Options, Runner};
use kkvars::store::Store;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::output;
use super::sources::{SourceArgs, current_folder};
use connection::ConnectionArgs;
use saving::Saving;
use terminal::{Format, Terminal};

/// What `ansible-playbook` exits with when a playbook can't be understood.
const PARSE_FAILURE: u8 = 4;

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
    /// How many hosts work at once [default: ansible.cfg's, else 5]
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
    /// Start without the facts that are stored or under --facts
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
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let only_reads = args.syntax_check || args.list_hosts || args.list_tasks || args.list_tags;
    if args.sources.untrusted && !only_reads {
        bail!("--untrusted runs nothing; use it with --syntax-check or one of the --list flags");
    }
    let store = open(&args, only_reads)?;
    let snapshot = store.snapshot();
    let options = options(&args, &store, only_reads)?;
    let terminal = Terminal::new(args.output, &options, snapshot.loader().config());
    if !only_reads {
        cancel_on_signals(&options.cancelled)?;
    }
    let runner = Runner::new(&store, options, &terminal);

    let load = |path: &PathBuf| {
        let playbook = Playbook::load(path, snapshot.loader(), snapshot.extra_vars())?;
        runner.check(&playbook).map(|()| playbook)
    };
    let playbooks = match args.playbooks.iter().map(load).collect::<Result<Vec<_>, _>>() {
        Err(error)
            if !matches!(error.kind(), ErrorKind::Io | ErrorKind::Vault | ErrorKind::Cycle) =>
        {
            return Ok(refuse(error));
        }
        playbooks => playbooks?,
    };
    if only_reads {
        for (path, playbook) in args.playbooks.iter().zip(&playbooks) {
            listing::print(
                &args,
                path,
                &if args.syntax_check { Vec::new() } else { runner.outline(playbook)? },
            )?;
        }
        return Ok(ExitCode::SUCCESS);
    }

    let saving = if args.save { Some(Saving::prepare(&args, &store)?) } else { None };
    let mut code = 0;
    for playbook in &playbooks {
        let summary = match runner.run(playbook) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Syntax | ErrorKind::Unsupported | ErrorKind::Undefined
                ) =>
            {
                return Ok(refuse(error));
            }
            summary => summary?,
        };
        code = summary.exit_code();
        if summary.was_cancelled {
            let unsaved = if args.save { ", and nothing was saved" } else { "" };
            output::report(&anyhow::anyhow!("the run was interrupted{unsaved}"));
            return Ok(code.into());
        }
    }
    if let Some(saving) = saving {
        saving.finish(&args, &store, &terminal)?;
    }
    Ok(code.into())
}

fn refuse(error: kkvars::Error) -> ExitCode {
    output::report(&error.into());
    PARSE_FAILURE.into()
}

fn open(args: &Args, only_reads: bool) -> anyhow::Result<Store> {
    let mut permissions = args.sources.permissions();
    permissions.exec |= !only_reads;
    permissions.write = !only_reads;
    let loader = args.sources.loader_with(&current_folder()?, permissions)?;
    let mut sources = args.sources.sources();
    sources.playbook_dir =
        args.playbooks.first().and_then(|file| loader.absolute(file).parent().map(Into::into));
    let store = Store::open(&sources, loader)?;
    args.sources.attach_state(&store)?;
    Ok(store)
}

fn options(args: &Args, store: &Store, only_reads: bool) -> anyhow::Result<Options> {
    let snapshot = store.snapshot();
    let config = snapshot.loader().config();
    let mut options = Options::new(config);
    let trimmed =
        |tags: &[String]| tags.iter().map(|tag| tag.trim().to_owned()).collect::<Vec<_>>();
    options.tags.extend(trimmed(&args.tags));
    options.skip_tags.extend(trimmed(&args.skip_tags));
    if args.list_tags && options.tags.is_empty() {
        options.tags = vec!["all".into(), "never".into()];
    }
    options.forks = args.forks.map_or(options.forks, Into::into);
    connection::spare_memory(options.forks);
    options.module_folders =
        args.module_path.iter().map(|folder| snapshot.loader().absolute(folder)).collect();
    options.check = args.check;
    options.diff |= args.diff;
    options.verbosity = options.verbosity.saturating_add(args.verbose);
    options.limit.clone_from(&args.sources.limit);
    options.start_at_task.clone_from(&args.start_at_task);
    options.step = args.step;
    options.force_handlers |= args.force_handlers;
    options.flush_facts = args.flush_cache;
    options.show_secrets = args.sources.show_secrets;
    options.full_results = args.output == Format::Json;

    if args.sources.limit.is_some() || args.sources.condition.is_some() {
        let inventory = snapshot.inventory();
        let known: Vec<_> = inventory.hosts().collect();
        let chosen = args.sources.narrow(&snapshot, known.clone())?;
        let names_localhost =
            || args.sources.narrow(&snapshot, inventory.host("localhost").into_iter().collect());
        if chosen.is_empty()
            && !known.is_empty()
            && !names_localhost().is_ok_and(|local| !local.is_empty())
        {
            bail!("--limit and --where leave no host to run on");
        }
        // `--limit` is applied to each play afresh, since tasks may add hosts to the groups that it names.
        if args.sources.condition.is_some() {
            options.excluded = known.into_iter().collect();
            chosen.iter().for_each(|host| _ = options.excluded.remove(host));
        }
    }
    if !only_reads {
        options.connection = args.connection.options(config)?;
    }
    Ok(options)
}

/// Makes Ctrl-C set `cancelled`. A second one ends the program at once.
pub fn cancel_on_signals(cancelled: &Arc<AtomicBool>) -> anyhow::Result<()> {
    signal_hook::flag::register_conditional_default(SIGINT, cancelled.clone())?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, cancelled.clone())?;
    }
    Ok(())
}
