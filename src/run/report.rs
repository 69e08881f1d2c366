//! Turning a result into an event that is safe to show.

use std::cell::LazyCell;
use std::fmt::Write;

use similar::TextDiff;

use super::secrets::Passwords;
use super::step::Step;
use super::turn::Turn;
use super::{Event, Report, Status, json_text};
use crate::error::Error;
use crate::inventory::HostId;
use crate::playbook::one_or_many;
use crate::store::Resolver;
use crate::value::{Map, Value, python};

/// Fields that the report gives in another way, or that only a traceback would fill.
const UNSHOWN: &[&str] = &[
    "failed",
    "skipped",
    "diff",
    "exception",
    "failed_when_suppressed_exception",
    "warnings",
    "deprecations",
];

impl Step<'_, '_> {
    /// Shows how a task or an item ended, and returns the item's label as it was shown.
    pub fn report(
        &self,
        resolver: &Resolver,
        host: HostId,
        turn: &Turn,
        is_item: bool,
    ) -> Option<Value> {
        let (runner, status) = (self.batch.runner, turn.status());
        let options = &runner.options;
        let passwords = LazyCell::new(|| {
            let delegate = turn
                .delegate
                .as_ref()
                .and_then(|name| resolver.snapshot().inventory().host(name.as_str()?));
            let hosts = [host].into_iter().chain(delegate);
            let scopes: Vec<_> =
                hosts.filter_map(|host| self.scope(resolver, Some(host), &[]).ok()).collect();
            Passwords::new(&scopes, &options.connection)
        });
        let safe = |value: &Value| passwords.scrub(&runner.shown(value));
        let name = resolver.snapshot().inventory().name(host);
        let item = turn
            .label
            .as_ref()
            .map(|label| if turn.no_log { "(censored due to no_log)".into() } else { safe(label) });
        if self.task.include().is_some() && status == Status::Ok {
            return item;
        }
        for warning in
            turn.result.get("warnings").filter(|_| !turn.no_log).into_iter().flat_map(one_or_many)
        {
            runner.loader.warn(Error::invalid(python::text(&safe(warning))).at(self.task.origin));
        }
        let is_bad = matches!(status, Status::Failed | Status::Unreachable);
        let is_prominent = turn.is_prominent && !turn.no_log;
        let result = (is_bad || is_prominent || options.verbosity > 0 || options.full_results)
            .then(|| safe(&self.visible(turn)));
        let diffs = turn
            .result
            .get("diff")
            .filter(|_| turn.shows_diff && status == Status::Changed && !turn.no_log);
        let context = runner
            .loader
            .config()
            .integer("DIFF_CONTEXT")
            .and_then(|lines| lines.try_into().ok())
            .unwrap_or(3);
        let diff = diffs.map(|diffs| {
            let each = one_or_many(diffs).iter().map(|diff| {
                match diff.holds_secret() && !options.show_secrets {
                    true => "(the change is not shown, since it holds a secret)\n".into(),
                    false => unified(diff, context),
                }
            });
            passwords.scrub_text(&each.collect::<String>())
        });
        let error = turn.error.clone().filter(|_| !turn.no_log).map(|error| {
            let message = passwords.scrub_text(error.message());
            if message == error.message() { error } else { error.reworded(message) }
                .at(self.task.origin)
                .for_host(name)
        });
        let delegate = turn
            .delegate
            .as_ref()
            .map(Value::to_string)
            .filter(|delegate| delegate != name.as_str());
        let report = Report {
            task: &self.title,
            host: name,
            delegate: delegate.as_deref(),
            status,
            is_ignored: turn.is_ignored(),
            item,
            sums_up_items: turn.sums_up_items,
            result,
            is_prominent,
            diff: diff.filter(|diff| !diff.is_empty()),
            error,
        };
        runner.console.show(if is_item { Event::Item(&report) } else { Event::Result(&report) });
        report.item
    }

    /// The fields of a result that are worth showing, with secrets still in them.
    fn visible(&self, turn: &Turn) -> Value {
        if turn.no_log {
            let censored =
                Value::from("the output has been hidden because the task has 'no_log: true'");
            return Map::from_iter([
                ("censored", censored),
                ("changed", turn.is("changed").into()),
            ])
            .into();
        }
        let is_debug = self.task.call.name() == "debug";
        let is_very_verbose = self.batch.runner.options.verbosity >= 3;
        let mut fields = turn.result.clone();
        fields.retain(|key, _| match key.as_str().unwrap_or_default() {
            name if UNSHOWN.contains(&name) => false,
            "invocation" => is_very_verbose,
            "results" => !turn.sums_up_items,
            name if is_debug && turn.result.contains("msg") => name == "msg",
            "changed" | "skip_reason" => !is_debug,
            "ansible_loop_var" | "ansible_index_var" | "ansible_loop" => !is_debug,
            _ => true,
        });
        // What `include_vars` read is still as written, vault envelopes included.
        Value::from(fields).into_plain()
    }
}

fn unified(diff: &Value, context: usize) -> String {
    let mut out = String::new();
    for (field, side) in [("dst_binary", "the file"), ("src_binary", "the source")] {
        out.extend(diff.get(field).map(|_| format!("diff skipped: {side} is binary\n")));
    }
    for (field, side) in [("dst_larger", "the file"), ("src_larger", "the source")] {
        out.extend(
            diff.get(field)
                .map(|size| format!("diff skipped: {side} is larger than {size} bytes\n")),
        );
    }
    if let (Some(before), Some(after)) = (diff.get("before"), diff.get("after")) {
        let text = |side: &Value| match side.as_map() {
            Some(_) => json_text(side, true) + "\n",
            None if side.is_null() => String::new(),
            None => python::text(side).into_owned(),
        };
        let header = |side: &str| match diff.get(&format!("{side}_header")) {
            Some(name) => format!("{side}: {}", python::text(name)),
            None => side.to_owned(),
        };
        let (before, after) = (text(before), text(after));
        let lines = TextDiff::from_lines(&before, &after);
        let _ = write!(
            out,
            "{}",
            lines
                .unified_diff()
                .context_radius(context)
                .header(&header("before"), &header("after"))
        );
    }
    out.extend(
        diff.get("prepared").map(|prepared| format!("{}\n", python::text(prepared).trim_end())),
    );
    out
}
