//! A run's events as JSON, one to a line.

use kkvars::run::{Event, Report, Summary, json_text};
use kkvars::value::Origin;
use serde_json::{Value, json};

pub fn line(event: Event<'_>) -> Option<String> {
    let object = match event {
        Event::Play(name) => json!({"event": "play", "name": name}),
        Event::NoHostsMatched => json!({"event": "no_hosts_matched"}),
        Event::NoHostsLeft => json!({"event": "no_hosts_left"}),
        Event::Task(task) => {
            let object = json!({
                "event": "task",
                "name": task.name,
                "module": task.module,
                "handler": task.is_handler,
            });
            placed(object, task.origin)
        }
        Event::Item(report) => outcome("item", report),
        Event::Result(report) => outcome("result", report),
        Event::Retry { task, host, left } => {
            json!({"event": "retry", "task": task.name, "host": host, "left": left})
        }
        Event::Included { name, hosts, item, .. } => {
            json!({"event": "included", "name": name, "hosts": hosts, "item": item.map(data)})
        }
        Event::Note(note) => json!({"event": "note", "message": note}),
        Event::Recap(summary) => recap(summary),
        _ => return None,
    };
    Some(format!("{object}\n"))
}

pub fn saved(revision: Option<u64>) -> String {
    format!("{}\n", json!({"event": "saved", "revision": revision}))
}

fn outcome(event: &str, report: &Report) -> Value {
    let mut object = json!({
        "event": event,
        "task": report.task.name,
        "host": report.host,
        "status": report.status,
        "ignored": report.is_ignored,
    });
    if let Some(delegate) = report.delegate {
        object["delegate"] = delegate.into();
    }
    if let Some(item) = &report.item {
        object["item"] = data(item);
    }
    if let Some(result) = &report.result {
        object["result"] = data(result);
    }
    if let Some(diff) = &report.diff {
        object["diff"] = diff.as_str().into();
    }
    if let Some(error) = &report.error {
        object["error"] = placed(json!({"message": error.message()}), error.origin());
    }
    object
}

fn recap(summary: &Summary) -> Value {
    let host_stats: Value =
        summary.host_stats.iter().map(|(host, stats)| (host, data(stats))).collect();
    json!({
        "event": "recap",
        "hosts": summary.hosts,
        "stats": data(&summary.stats),
        "host_stats": host_stats,
        "interrupted": summary.was_cancelled,
        "exit_code": summary.exit_code(),
    })
}

fn placed(mut object: Value, origin: Origin) -> Value {
    object["file"] = origin.source().short_name().into();
    object["line"] = origin.line().into();
    object
}

/// A value that serde can't hold, such as a huge integer, is given as the text of its JSON.
fn data(value: &kkvars::Value) -> Value {
    serde_json::to_value(value).unwrap_or_else(|_| json_text(value, false).into())
}
