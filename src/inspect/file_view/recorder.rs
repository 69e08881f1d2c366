//! Follows the walk of a playbook, and keeps the moments at which it comes to one file.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::{Chosen, File, Spot};
use crate::error::{Error, Result};
use crate::flow::{self, Certainty, Item, PlayEnd, Step, Visitor, WalkOptions};
use crate::format::{self, Syntax};
use crate::inventory::HostId;
use crate::playbook::{Keyword, Task};
use crate::store::Snapshot;
use crate::value::{Map, Source, Value};

/// How many of the times that one host comes to one place are kept.
const MOST_VISITS: usize = 8;

/// The first and the last line.
type Lines = (usize, usize);

#[derive(Default)]
pub(super) struct Recorded {
    /// The file's tasks and plays, and what it gives to the tasks of a block, an import or a role.
    sites: HashMap<Lines, Site>,
    /// The tasks that write the file as a template.
    pub writers: Site,
    /// The last task of each use of the role that holds the file.
    pub role: Site,
    pub play_ends: IndexMap<HostId, Vec<Spot>>,
}

/// The moments at which hosts come to one place.
#[derive(Default)]
pub(super) struct Site {
    moment: &'static str,
    visits: IndexMap<HostId, Vec<Spot>>,
    is_cut: bool,
    /// The variable that takes the task's result.
    pub register: Option<String>,
}

impl Site {
    pub fn is_empty(&self) -> bool {
        self.visits.is_empty()
    }

    /// The hosts that pass the place by count only if all do.
    pub fn chosen(&self) -> Chosen {
        let mut spots: Vec<_> = self.visits.values().flatten().cloned().collect();
        let mut moment = self.moment.to_owned();
        if spots.iter().all(|spot| spot.is_skipped) {
            moment.push_str(", which every host skips");
        } else {
            spots.retain(|spot| !spot.is_skipped);
        }
        Chosen { moment, spots, is_cut: self.is_cut }
    }

    /// Says whether the spot was kept.
    fn add(&mut self, moment: &'static str, spot: Spot) -> bool {
        self.moment = moment;
        let visits = self.visits.entry(spot.host).or_default();
        if spot.is_skipped && !visits.is_empty() {
            return false;
        }
        visits.retain(|earlier| !earlier.is_skipped);
        if visits.len() == MOST_VISITS {
            self.is_cut = true;
            return false;
        }
        visits.push(spot);
        true
    }
}

impl Recorded {
    pub fn walk(start: &Snapshot, file: &File, is_template: bool) -> Result<Self> {
        let Some(playbook) = start.playbook() else { return Ok(Self::default()) };
        let mut recorder = Recorder {
            file,
            is_template,
            recorded: Self::default(),
            role_ends: IndexMap::new(),
            unfinished: Vec::new(),
            defined: HashMap::default(),
            inherited: HashSet::default(),
            sources: RefCell::default(),
            roles: RefCell::default(),
        };
        flow::walk(start, playbook, &WalkOptions::default(), &mut recorder)?;
        for spot in recorder.role_ends.into_values() {
            recorder.recorded.role.add("at the role's last task", spot);
        }
        Ok(recorder.recorded)
    }

    pub fn comes_to_file(&self) -> bool {
        !(self.sites.is_empty() && self.writers.is_empty() && self.role.is_empty())
    }

    /// The innermost that holds the line.
    pub fn site_at(&self, line: usize) -> Option<&Site> {
        let around =
            self.sites.iter().filter(|((first, last), _)| (*first..=*last).contains(&line));
        around.min_by_key(|((first, last), _)| (last - first, *first)).map(|(_, site)| site)
    }
}

struct Recorder<'f> {
    file: &'f File,
    is_template: bool,
    recorded: Recorded,
    /// By host, and by the address of the role's use.
    role_ends: IndexMap<(HostId, usize), Spot>,
    /// The tasks whose writes show only in the next store.
    unfinished: Vec<(Lines, HostId)>,
    /// The file's variables that KubeKey has just written for each host.
    defined: HashMap<HostId, Vec<Lines>>,
    /// What each host has inherited from the file already.
    inherited: HashSet<(Lines, HostId)>,
    /// The file's text under each of its names, and nothing for other files.
    sources: RefCell<HashMap<Source, Option<Text>>>,
    /// Whether each role holds the file.
    roles: RefCell<HashMap<PathBuf, bool>>,
}

struct Text {
    syntax: Syntax,
    line_ends: Vec<usize>,
}

impl Text {
    fn read(source: Source, file: &File) -> Option<Self> {
        if !file.is(source) {
            return None;
        }
        let limits = file.loader.limits();
        let mut text = file.loader.read_text(&file.real_path).ok()?.data;
        if format::parse_data(&text, source, limits).is_err() {
            text = format::without_broken_entries(&text, limits);
        }
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Some(Self { syntax: Syntax::parse(&text, source, limits), line_ends })
    }
}

impl Recorder<'_> {
    /// The lines of a node, if it is in the file.
    fn lines_of(&self, node: &Value) -> Option<Lines> {
        let source = node.origin().source();
        let mut sources = self.sources.borrow_mut();
        let text =
            sources.entry(source).or_insert_with(|| Text::read(source, self.file)).as_ref()?;
        let first = node.origin().line()?;
        let end = text.syntax.span_of(node).unwrap_or_default().end;
        let last = text.line_ends.partition_point(|line_end| line_end + 1 < end) + 1;
        Some((first, last.max(first)))
    }

    fn lines_of_variables(&self, vars: &Map) -> Option<Lines> {
        let (first, _) = self.lines_of(vars.keys().next()?)?;
        let (_, last) = self.lines_of(vars.values().last()?)?;
        Some((first, last.max(first)))
    }

    /// The conditions and variables that the file gives to a task from outside it.
    fn inherited_lines(&self, task: &Task) -> Vec<Lines> {
        let frame = &task.frame;
        let of_roles = frame.roles.iter().flat_map(|role| [&role.entry_vars, &role.parameters]);
        let variables = frame.vars.iter().chain(of_roles);
        let mut lines: Vec<_> = variables.filter_map(|it| self.lines_of_variables(it)).collect();
        lines.extend(frame.keywords.all(Keyword::When).filter_map(|when| self.lines_of(when)));
        if let Some((first, last)) = self.lines_of(&task.written) {
            lines.retain(|(start, _)| !(first..=last).contains(start));
        }
        lines
    }

    fn is_of_role(&self, task: &Task) -> bool {
        let Some(role) = task.frame.role() else { return false };
        let mut known = self.roles.borrow_mut();
        *known.entry(role.path.clone()).or_insert_with(|| self.file.is_in(&role.path))
    }

    fn may_write_file(&self, task: &Task) -> bool {
        self.is_template && task.call.name().ends_with("template")
    }

    fn writes_file(&self, step: &Step, item: &Item) -> bool {
        if step.task.frame.is_kubekey() {
            let templates = step.task.frame.kubekey_home().join("templates");
            let args = flow::kubekey::files::arguments(step.task, &item.scope).unwrap_or_default();
            let source = args.get("src").and_then(Value::as_str);
            return source.is_some_and(|name| self.file.is_in(&templates.join(name)));
        }
        // A fault in another argument needn't hide the file.
        let source = match step.task.call.args.get("src") {
            Some(written) => item.scope.render(written).ok(),
            None => step.arguments(item).ok().and_then(|args| args.get("src").cloned()),
        };
        let found = source.and_then(|name| item.scope.find_file("templates", name.as_str()?));
        found.is_some_and(|found| self.file.is_in(&found))
    }

    fn finish_definitions(&mut self, next: &Spot) {
        for lines in self.defined.remove(&next.host).unwrap_or_default() {
            self.recorded.sites.entry(lines).or_default().add("once this is written", next.clone());
        }
    }

    /// Gives `snapshot` to the tasks before it as their outcome.
    fn finish_tasks(&mut self, snapshot: &Arc<Snapshot>) {
        self.unfinished.retain(|(lines, host)| {
            let site = self.recorded.sites.get_mut(lines);
            let Some(visits) = site.and_then(|site| site.visits.get_mut(host)) else {
                return false;
            };
            if visits.last().is_some_and(|last| Arc::ptr_eq(&last.snapshot, snapshot)) {
                return true;
            }
            for spot in visits.iter_mut().filter(|spot| spot.after.is_none()) {
                spot.after = Some(snapshot.clone());
            }
            false
        });
    }
}

impl Visitor for Recorder<'_> {
    fn wants(&self, task: &Task) -> bool {
        !self.unfinished.is_empty()
            || !self.defined.is_empty()
            || self.lines_of(&task.written).is_some()
            || self.is_of_role(task)
            || self.may_write_file(task)
            || !self.inherited_lines(task).is_empty()
    }

    fn task(&mut self, step: &Step) -> Result<()> {
        self.finish_tasks(step.snapshot);
        let (task, host) = (step.task, step.host);
        let Ok(scope) = step.scope() else { return Ok(()) };
        let whole = Spot::new(host, step.snapshot, scope.context());
        self.finish_definitions(&whole);
        let of_item = |item: &Item| Spot {
            loop_vars: item.loop_vars.clone(),
            is_skipped: item.certainty.is_wont(),
            ..whole.clone()
        };

        if let Some(lines) = self.lines_of(&task.written) {
            // A condition or a loop that fails is no reason to withhold the task's variables.
            let mut spots: Vec<_> = step.items().unwrap_or_default().iter().map(of_item).collect();
            if spots.is_empty() {
                spots.push(whole.clone());
            }
            let site = self.recorded.sites.entry(lines).or_default();
            site.register = task.register.as_ref().map(Value::shown);
            let mut is_kept = false;
            for spot in spots {
                is_kept |= site.add("at this task", spot);
            }
            if is_kept {
                self.unfinished.push((lines, host));
            }
        }
        for lines in self.inherited_lines(task) {
            if self.inherited.insert((lines, host)) {
                let site = self.recorded.sites.entry(lines).or_default();
                site.add("at the first task under this", whole.clone());
            }
        }
        if self.may_write_file(task) {
            for item in step.items().unwrap_or_default() {
                if self.writes_file(step, &item) {
                    self.recorded.writers.add("at the task that writes this", of_item(&item));
                }
            }
        }
        if let Some(role) = task.frame.role()
            && self.is_of_role(task)
        {
            // A task's own variables say nothing of the role's.
            let key = (host, Arc::as_ptr(role).addr());
            if task.written.get("vars").is_none() || !self.role_ends.contains_key(&key) {
                self.role_ends.insert(key, whole);
            }
        }
        Ok(())
    }

    fn sets(&mut self, task: &Task, host: HostId, _: &Map, _: &Certainty) {
        for layer in &task.defines {
            if let Some(lines) = self.lines_of_variables(&layer.vars) {
                self.defined.entry(host).or_default().push(lines);
            }
        }
    }

    fn fault(&mut self, _: Error) -> Result<()> {
        Ok(())
    }

    fn play_end(&mut self, end: &PlayEnd) -> Result<()> {
        self.finish_tasks(end.snapshot);
        let Ok(context) = end.context() else { return Ok(()) };
        let spot = Spot::new(end.host, end.snapshot, context);
        self.finish_definitions(&spot);
        if let Some(lines) = self.lines_of(&end.play.written) {
            let site = self.recorded.sites.entry(lines).or_default();
            site.add("at the end of this play", spot.clone());
        }
        self.recorded.play_ends.entry(end.host).or_default().push(spot);
        Ok(())
    }
}
