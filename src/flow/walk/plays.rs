//! One play: its hosts and its batches.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;

use super::batch::{Batch, HostSet, Reached, names_of};
use super::{Certainty, Walker};
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::flow::keywords;
use crate::inventory::HostId;
use crate::layer::{Layer, Rank};
use crate::playbook::{Play, Role};
use crate::project::settings::Gathering;
use crate::store::play::{PlayVariables, batches, host_pattern, in_order, prompt_defaults};
use crate::store::{Context, Resolver, Scope, Snapshot};
use crate::value::{Map, Value};

/// A host that has come to the end of a play, or to its start.
pub(crate) struct PlayEnd<'a> {
    pub play: &'a Play,
    /// Counted from 1.
    pub play_number: usize,
    pub host: HostId,
    /// Whether the host is in the play at all.
    pub certainty: &'a Certainty,
    pub snapshot: &'a Arc<Snapshot>,
    /// The roles that the play has listed, imported or included.
    pub roles: &'a [Arc<Role>],
    pub(super) resolver: &'a Resolver<'a>,
    pub(super) variables: &'a PlayVariables<'a>,
    pub(super) base: &'a Context,
}

impl<'a> PlayEnd<'a> {
    /// What the play adds to the host's own variables.
    pub fn context(&self) -> Result<Context> {
        self.variables.context(self.resolver, Some(self.host), self.base.clone())
    }

    /// The variables that one more task would see.
    pub fn scope(&self) -> Result<Scope<'a>> {
        self.resolver.scope_in(self.host, &self.context()?)
    }
}

/// A play with its own keywords worked out.
pub(super) struct PlayWalk<'p> {
    pub play: &'p Play,
    pub number: usize,
    pub variables: PlayVariables<'p>,
    /// What stands for the answers to `vars_prompt`.
    pub answers: Map,
    /// The hosts of all batches, in the order of the pattern.
    pub hosts: Vec<Reached>,
    pub host_names: Value,
    /// If the play has no hosts and localhost stands in for one, what makes it anonymous.
    pub stand_in: Option<Layer>,
    pub gathers: Certainty,
    pub force_handlers: bool,
    /// In KubeKey, the hosts that are in the play only if `group|random` draws them.
    pub by_chance: IndexSet<HostId>,
    pub batches: Vec<Vec<Reached>>,
}

impl<'w> Walker<'w> {
    pub(super) fn walk_play(&mut self, play: &'w Play, number: usize) -> Result<()> {
        if play.frame.is_kubekey() {
            return self.walk_kubekey_play(play, number);
        }
        if self.snapshot.inventory().playbook_dir() != play.folder() {
            self.edit(|draft| {
                draft.inventory_mut().set_playbook_dir(play.folder());
                Ok(())
            })?;
            self.doubt_groups()?;
        }
        let loader = Arc::clone(self.snapshot.loader());
        let body = match play.body(&loader) {
            Ok(body) => Some(body),
            Err(error) => {
                self.visitor.fault(error)?;
                None
            }
        };
        let roles = body.map_or(&play.roles, |body| &body.roles);
        let play_walk = match self.prepare(play, number, roles) {
            Ok(play_walk) => play_walk,
            Err(error) => return self.visitor.play_fault(play, number, error.at(play.origin)),
        };
        let before = play_walk.stand_in.as_ref().map(|_| Arc::clone(&self.snapshot));
        // Whether `meta: end_play` has left anything for the next batch.
        let mut goes_on = Certainty::Will;
        for hosts in &play_walk.batches {
            if self.has_ended {
                break;
            }
            let hosts: Vec<_> = hosts.iter().map(|host| host.only_if(&goes_on)).collect();
            let ended = Batch::new(self, &play_walk, &hosts, roles).walk(body)?;
            goes_on = goes_on.and(&ended.negated());
        }
        if let Some(before) = before {
            self.snapshot = before;
            self.doubt_groups()?;
        }
        Ok(())
    }

    fn prepare(&self, play: &'w Play, number: usize, roles: &[Arc<Role>]) -> Result<PlayWalk<'w>> {
        let (inventory, loader) = (self.snapshot.inventory(), self.snapshot.loader());
        let answers = prompt_answers(play, self.options.for_copy);
        let variables = PlayVariables::new(play, roles, answers.clone(), loader)?;
        let resolver = self.snapshot.resolver();
        let scope = variables.without_host(&resolver, Context::default())?;
        let mut hosts = self.hosts_of(play, &scope)?;
        let mut stand_in = None;
        if hosts.is_empty() && self.options.every_branch {
            let why = Error::new(ErrorKind::Unknown, "only a run knows the hosts of this play");
            let certainty =
                if self.options.for_copy { Certainty::May(why.clone()) } else { Certainty::Wont };
            hosts.extend(inventory.host("localhost").map(|id| Reached { id, certainty }));
            let names = ["inventory_hostname", "inventory_hostname_short", "group_names"];
            let unknowns = Map::from_iter(names.map(|name| (name, Value::failed(why.clone()))));
            stand_in = Some(Layer::new(Rank::Magic, "", unknowns));
        }

        let by_id: HashMap<_, _> = hosts.iter().map(|host| (host.id, host)).collect();
        let ordered =
            in_order(hosts.iter().map(|host| host.id).collect(), play, &scope, inventory)?;
        let batches = batches(play, &scope, &ordered)?
            .into_iter()
            .map(|batch| batch.iter().map(|id| by_id[id].clone()).collect())
            .collect();
        let by_default = loader.config().gathering != Gathering::Explicit;
        let gathers = match keywords::flag(&scope, play.option("gather_facts"), "gather_facts") {
            Ok(given) if given.unwrap_or(by_default) => Certainty::Will,
            Err(why) if why.is_unknown() => Certainty::May(why),
            Err(error) if !hosts.is_empty() && stand_in.is_none() => return Err(error),
            Ok(_) | Err(_) => Certainty::Wont,
        };
        let force_handlers =
            keywords::flag(&scope, play.option("force_handlers"), "force_handlers")
                .is_ok_and(|given| given.unwrap_or(loader.config().force_handlers));
        Ok(PlayWalk {
            by_chance: IndexSet::new(),
            play,
            number,
            variables,
            answers,
            host_names: names_of(inventory, &hosts, &HostSet::default()),
            hosts,
            stand_in,
            gathers,
            force_handlers,
            batches,
        })
    }

    /// The hosts that a play will or may run on.
    fn hosts_of(&self, play: &Play, scope: &Scope) -> Result<Vec<Reached>> {
        let inventory = self.snapshot.inventory();
        let (pattern, whole_play) = match host_pattern(play, scope) {
            Ok(pattern) => (pattern, Certainty::Will),
            Err(why) if why.is_unknown() => (Value::from("all"), Certainty::May(why)),
            Err(error) if self.options.for_copy && error.missing_variable().is_some() => {
                (Value::from("all"), Certainty::Will)
            }
            Err(error) => return Err(error),
        };
        let certain: IndexSet<_> = inventory.select_quietly(&pattern)?.into_iter().collect();
        let mut possible = certain.clone();
        if !self.groups.is_empty() {
            let widest = self.groups.widest(inventory)?;
            possible = widest.select_quietly(&pattern)?.into_iter().collect();
        }
        if self.groups.refresh.is_some() && inventory.host(&pattern.text()).is_none() {
            possible.extend(inventory.hosts());
        }
        let mut ids: Vec<_> = certain.union(&possible).copied().collect();
        if let Some(limit) = &self.options.limit {
            ids = inventory.limit(ids, limit)?;
        }
        let mut hosts = Vec::new();
        for id in ids {
            let doubt = if certain.contains(&id) && possible.contains(&id) {
                self.groups.doubt_of_existence(id, inventory)
            } else {
                self.groups.doubt(id)
            };
            let certainty = doubt.cloned().map_or(Certainty::Will, Certainty::May);
            hosts.push(Reached { id, certainty: whole_play.and(&certainty) });
        }
        Ok(hosts)
    }
}

/// The default of each prompt. Without one, only a run knows the answer.
fn prompt_answers(play: &Play, doubts_defaults: bool) -> Map {
    let mut answers = if doubts_defaults { Map::new() } else { prompt_defaults(play) };
    for name in play.prompts.iter().filter_map(|prompt| prompt.get("name")) {
        if answers.get_key(name).is_none() {
            let cause = Cause::WaitsForPrompt(name.shown());
            answers.insert(name, Value::failed(Error::unknown(cause)).at(name.origin()));
        }
    }
    answers
}
