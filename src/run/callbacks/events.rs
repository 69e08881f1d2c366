//! The events of a run, but for results, as `callbacks.py` takes them.

use super::{HANDLER_START, PLAY_START, PLAYBOOK_START, TASK_START};
use crate::playbook::{Play, Playbook, Task};
use crate::run::task_run::TaskRun;
use crate::run::{Event, Runner, Summary};
use crate::store::play::PlayVariables;
use crate::value::{Map, Value};

impl Runner<'_> {
    pub(in crate::run) fn announce_playbook(&self, playbook: &Playbook) {
        if !self.has_callbacks() {
            return;
        }
        let file = self.loader.absolute(playbook.path());
        let describe = |play: &Play| self.describe_play(play, &self.masker().name(&play.name()));
        let event = Map::from_iter([
            ("file", self.describe_path(&file)),
            ("folder", self.describe_path(file.parent().unwrap_or(&file))),
            ("plays", playbook.plays().iter().map(describe).collect()),
        ]);
        self.tell(PLAYBOOK_START, event);
    }

    /// `name` is as it is shown.
    pub(in crate::run) fn announce_play(&self, play: &Play, name: &str, variables: &PlayVariables) {
        self.console.show(Event::Play(name));
        if self.has_callbacks() {
            let snapshot = self.store.snapshot();
            let context = variables.context(&snapshot.resolver(), None, self.base_context());
            // The play has been through the same step, and would have ended at a fault.
            self.callbacks.state.lock().context = context.unwrap_or_default();
            self.tell(PLAY_START, Map::from_iter([("play", self.describe_play(play, name))]));
        }
    }

    pub(in crate::run) fn announce_no_hosts_matched(&self) {
        self.console.show(Event::NoHostsMatched);
        if self.has_callbacks() {
            self.tell("v2_playbook_on_no_hosts_matched", Map::new());
        }
    }

    pub(in crate::run) fn announce_no_hosts_left(&self) {
        self.console.show(Event::NoHostsLeft);
        if self.has_callbacks() {
            self.tell("v2_playbook_on_no_hosts_remaining", Map::new());
        }
    }

    pub(in crate::run) fn tell_notified(&self, handler: &Task, host: &str) {
        if self.has_callbacks() {
            let event = Map::from_iter([
                ("task", Value::from(self.describe_handler(handler))),
                ("host", self.masker().host(host).into()),
            ]);
            self.tell("v2_playbook_on_notify", event);
        }
    }

    pub(in crate::run) fn announce_recap(&self, summary: &Summary) {
        if summary.was_cancelled {
            self.console.set_taken(false);
        }
        self.console.show(Event::Recap(summary));
        if !self.has_callbacks() {
            return;
        }
        let mut hosts = Map::new();
        for (host, counts) in &summary.hosts {
            let columns = Map::from_iter([
                ("ok", counts.ok),
                ("changed", counts.changed),
                ("dark", counts.unreachable),
                ("failures", counts.failed),
                ("skipped", counts.skipped),
                ("rescued", counts.rescued),
                ("ignored", counts.ignored),
            ]);
            hosts.insert(host, columns);
        }
        let mut custom = Map::from_iter(&summary.host_stats);
        if !summary.stats.is_null() {
            custom.insert("_run", &summary.stats);
        }
        self.tell("v2_playbook_on_stats", Map::from_iter([("hosts", hosts), ("custom", custom)]));
    }
}

impl TaskRun<'_, '_> {
    pub fn announce(&self) {
        let runner = self.batch.runner;
        runner.console.show(Event::Task(&self.title));
        if !runner.has_callbacks() {
            return;
        }
        let mut event = Map::from_iter([("task", self.description())]);
        if self.task.is_handler {
            runner.tell(HANDLER_START, event);
        } else {
            event.insert("options", Map::from_iter([("is_conditional", false)]));
            runner.tell(TASK_START, event);
        }
    }

    pub fn tell_host_starts(&self, host: &str) {
        let runner = self.batch.runner;
        if runner.callbacks_hear_hosts() {
            let event = Map::from_iter([
                ("task", Value::from(self.description())),
                ("host", runner.masker().host(host).into()),
            ]);
            runner.tell("v2_runner_on_start", event);
        }
    }

    /// `name`, `hosts` and the item's `label` are as they are shown.
    pub fn tell_included(&self, name: &str, hosts: &[String], label: Option<&Value>) {
        let runner = self.batch.runner;
        if runner.has_callbacks() {
            let event = Map::from_iter([
                ("task", Value::from(self.description())),
                ("file", name.into()),
                ("hosts", hosts.iter().collect()),
                ("vars", Map::from_iter(label.map(|label| ("item", label))).into()),
            ]);
            runner.tell("v2_playbook_on_include", event);
        }
    }
}
