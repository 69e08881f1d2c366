//! Writes a host's variables as JSON, copying the entries that the host before it had too, as it
//! had most.

use std::cell::RefCell;
use std::mem::take;
use std::sync::Arc;

use kkvars::format::write_json;
use kkvars::value::Kind;
use kkvars::{Map, Value};

/// The last map that a thread wrote, with the place of each entry in its text.
#[derive(Default)]
struct Written {
    map: Arc<Map>,
    level: usize,
    text: String,
    entries: Vec<Entry>,
}

/// Where an entry starts, with the comma before it, where its value starts, and where it ends.
#[derive(Clone, Copy)]
struct Entry {
    start: usize,
    value: usize,
    end: usize,
}

thread_local!(static LAST: RefCell<Written> = RefCell::default());

/// Appends the very text that [`write_json`] does.
pub fn write(out: &mut String, value: &Value, level: usize) {
    let map = match value.kind() {
        Kind::Map(map) if !map.is_empty() && map.names().count() == map.len() => map,
        _ => return write_json(out, value, level),
    };
    LAST.with_borrow_mut(|last| {
        if last.level != level {
            *last = Written { level, ..Written::default() };
        }
        *last = last.followed_by(map);
        out.push_str(&last.text);
    });
}

impl Written {
    fn followed_by(&self, map: &Arc<Map>) -> Self {
        let level = self.level;
        let mut text = String::with_capacity(self.text.len() + 256);
        let mut entries = Vec::with_capacity(map.len());
        let margin = format!("\n{}", "  ".repeat(level + 1));
        let mut earlier = self.map.iter().zip(&self.entries);
        // The part of the old text that is yet to be copied: neighbouring entries go at once.
        let mut to_copy = 0..0;
        for (key, value) in map.iter() {
            let start = text.len() + to_copy.len();
            let old = earlier.next().filter(|((old_key, _), _)| is_same(old_key, key));
            let mut is_copied = false;
            let value_start = if let Some(((_, old_value), old)) = old {
                is_copied = is_same(old_value, value);
                let from = if to_copy.is_empty() { old.start } else { to_copy.start };
                to_copy = from..if is_copied { old.end } else { old.value };
                start + old.value - old.start
            } else {
                text.push_str(&self.text[take(&mut to_copy)]);
                text.push(if entries.is_empty() { '{' } else { ',' });
                text.push_str(&margin);
                write_json(&mut text, key, level + 1);
                text.push_str(": ");
                text.len()
            };
            if !is_copied {
                text.push_str(&self.text[take(&mut to_copy)]);
                write_json(&mut text, value, level + 1);
            }
            entries.push(Entry { start, value: value_start, end: text.len() + to_copy.len() });
        }
        text.push_str(&self.text[to_copy]);
        let outer_margin = &margin[..margin.len() - 2];
        text.extend([outer_margin, "}"]);
        Self { map: map.clone(), level, text, entries }
    }
}

/// Containers must be the very same, since equal maps may differ in their order.
#[inline]
fn is_same(a: &Value, b: &Value) -> bool {
    match (a.kind(), b.kind()) {
        (Kind::Str(a), Kind::Str(b)) => a == b,
        (Kind::List(a), Kind::List(b)) => Arc::ptr_eq(a, b),
        (Kind::Map(a), Kind::Map(b)) => Arc::ptr_eq(a, b),
        (Kind::Null | Kind::Bool(_) | Kind::Int(_), _) => a == b,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use kkvars::Limits;
    use kkvars::value::Source;

    use super::*;

    #[test]
    fn copied_entries_give_the_text_of_fresh_ones() {
        let text = "
            - {a: 1, b: &list [x, {y: 2}], c: {p: 1, q: 2}, d: text}
            - {a: 1, b: *list, c: {q: 2, p: 1}, d: text}
            - {a: true, b: *list, e: text, f: ~}
            - {b: *list}
            - {b: *list, 1: 0.0}
            - {}
            - [1]";
        let hosts =
            kkvars::format::parse_yaml(text, Source::named("test"), &Limits::default()).unwrap();
        let in_order = (0..3).flat_map(|level| hosts.children().map(move |host| (host, level)));
        let by_level = hosts.children().flat_map(|host| (0..3).map(move |level| (host, level)));
        for (host, level) in in_order.chain(by_level) {
            let (mut copied, mut fresh) = (String::new(), String::new());
            write(&mut copied, host, level);
            write_json(&mut fresh, host, level);
            assert_eq!(copied, fresh);
        }
    }
}
