//! `--playbook`, which only `check` takes more than once.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, Error};

/// Every value of the flag that `SourceArgs` defines, and of which that keeps the first.
pub struct Playbooks(pub Vec<PathBuf>);

pub fn repeatable(flag: Arg) -> Arg {
    flag.action(ArgAction::Append).help("Check every play, task and template of it; repeatable")
}

impl clap::FromArgMatches for Playbooks {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        Ok(Self(matches.get_many("playbook").into_iter().flatten().cloned().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for Playbooks {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
