//! Running a KubeKey play. Batches, blocks, forks, reports and the recap are those of any run, and
//! what its keywords mean comes from [`flow::kubekey`](crate::flow::kubekey).

mod items;
mod module_call;
mod tasks;

pub(super) use module_call::gather_facts;

use super::batch::{Batch, Ending};
use super::blocks::BlockContext;
use super::play::{PlayRun, Start, Strategy};
use super::play_hosts::PlayHosts;
use super::task_run::shown_name;
use super::{ListedTask, Outline, Runner};
use crate::error::{Error, Result};
use crate::flow::kubekey::plays;
use crate::inventory::HostId;
use crate::playbook::{Frame, Keyword, Play, Playbook, tasks_in};
use crate::store::play::PlayVariables;
use crate::value::Map;

impl Runner<'_> {
    /// Refuses what can't be done, and says which keywords have no effect.
    pub(super) fn check_kubekey(&self, playbook: &Playbook) -> Result<()> {
        if self.options.check {
            let error = Error::unsupported("KubeKey's modules have no check mode");
            return Err(error.with_hint("'kkvars plan' shows what a run would do"));
        }
        if self.options.diff {
            self.warn(Error::unsupported("--diff has no effect on KubeKey's modules"));
        }
        for idle in playbook.idle_keywords() {
            self.warn(idle.clone());
        }
        for play in playbook.plays() {
            plays::batches::<HostId>(play, &[])?;
        }
        Ok(())
    }

    /// Runs a play, and says whether the playbook ends with it.
    pub(super) fn run_kubekey_play(&self, play: &Play) -> Result<Ending> {
        self.store.merge(|draft| {
            draft.inventory_mut().use_kubekey_precedence();
            Ok(())
        })?;
        let hosts = self.kubekey_hosts(play)?;
        let name = self.masker().name(&play.name());
        let variables = PlayVariables::new(play, &[], Map::new(), &self.loader)?;
        self.announce_play(play, &name, &variables);
        if hosts.is_empty() {
            self.announce_no_hosts_matched();
            return Ok(Ending::Play);
        }

        let play_run = PlayRun {
            play,
            body: play.body(&self.loader)?,
            answers: Map::new(),
            strategy: Strategy::Linear,
            gathering_task: None,
            gathers_once: false,
            force_handlers: false,
            max_fail_percentage: None,
            folders: Vec::new(),
            start: Start::AtTheTop,
        };
        let play_hosts = PlayHosts::new(hosts.clone());
        if let Some(task) = play.kubekey_gathering_task() {
            let all = Batch::new(self, &play_run, variables.clone(), &play_hosts, &hosts);
            all.run_task(&task, &all.active(&hosts), BlockContext::TOP)?;
            let failed = all.take_failures(&hosts);
            if !failed.is_empty() {
                self.progress.lock().failed.extend(failed);
                return Ok(Ending::Playbook);
            }
        }
        for (index, batch) in plays::batches(play, &hosts)?.into_iter().enumerate() {
            if index > 0 {
                self.announce_play(play, &name, &variables);
            }
            let ending =
                Batch::new(self, &play_run, variables.clone(), &play_hosts, batch).run()?;
            if ending != Ending::Batch || self.is_cancelled() {
                return Ok(ending);
            }
        }
        Ok(Ending::Play)
    }

    fn kubekey_hosts(&self, play: &Play) -> Result<Vec<HostId>> {
        let snapshot = self.store.snapshot();
        self.limited(snapshot.inventory().draw_kubekey_hosts(play.hosts.one_or_many()))
    }

    pub(super) fn outline_kubekey_play(&self, play: &Play) -> Result<Outline> {
        let (snapshot, masker) = (self.store.snapshot(), self.masker());
        let tags_of =
            |frame: &Frame| frame.keywords.all(Keyword::Tags).map(|tag| masker.name(tag)).collect();
        let mut tasks = Vec::new();
        for task in play.body(&self.loader)?.task_sections().flat_map(tasks_in) {
            if task.defines.is_empty() && plays::is_selected(task, self.options.tag_filter()) {
                let name = shown_name(task, &task.name, &masker);
                tasks.push(ListedTask { name, tags: tags_of(&task.frame) });
            }
        }
        let inventory = snapshot.inventory();
        let hosts =
            self.limited(inventory.possible_kubekey_hosts(play.hosts.one_or_many()).hosts)?;
        Ok(Outline {
            name: masker.name(&play.name()),
            patterns: play.hosts.one_or_many().iter().map(|name| masker.name(name)).collect(),
            tags: tags_of(&play.frame),
            hosts: hosts.iter().map(|host| inventory.name(*host).to_string()).collect(),
            tasks,
        })
    }
}
