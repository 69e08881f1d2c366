//! A comparison as a comment on a pull request.

use kkvars::Value;
use kkvars::inspect::Change;

use super::page::Page;
use crate::cli::human::{self, count, some_of, visible};

/// GitHub refuses a comment over 65,536 characters. The rest is for a heading that a job adds.
const LONGEST_COMMENT: usize = 64_000;
/// Where a comment would be longer, each name and value is cut to this.
const WIDEST_TEXT: usize = 200;

pub fn render(page: &Page) -> String {
    let whole = Comment { page, width: usize::MAX, room: usize::MAX }.text();
    if page.full || whole.len() <= LONGEST_COMMENT {
        return whole;
    }
    Comment { page, width: WIDEST_TEXT, room: LONGEST_COMMENT }.text()
}

struct Comment<'a> {
    page: &'a Page<'a>,
    /// The most characters of one name or value.
    width: usize,
    /// The most bytes before the last line.
    room: usize,
}

impl Comment<'_> {
    fn text(&self) -> String {
        let mut out = format!("**{}**\n", self.page.summary());
        for (title, names) in self.page.host_lists() {
            let names = some_of(&names, self.page.full, |name| self.code(name));
            out.push_str(&format!("\n{title} {names}\n"));
        }
        let changes = &self.page.comparison.changes;
        if !changes.is_empty() {
            out.push_str(&self.table_head());
        }
        for (shown, change) in changes.iter().enumerate() {
            let row = self.row(change);
            if out.len() + row.len() > self.room {
                let rest = count(changes.len() - shown, "more row");
                out.push_str(&format!(
                    "\n{rest} would not fit in a comment; `--full` shows all.\n"
                ));
                break;
            }
            out.push_str(&row);
        }
        out
    }

    fn table_head(&self) -> String {
        match self.page.hosts {
            Some([first, second]) => {
                let (first, second) = (self.code(first), self.code(second));
                format!("\n| Variable | {first} | {second} |\n| --- | --- | --- |\n")
            }
            None => "\n| Variable | Before | After | Hosts |\n| --- | --- | --- | --- |\n".into(),
        }
    }

    fn row(&self, change: &Change) -> String {
        let mut after = self.value(change.after.as_ref());
        if let Some(error) = &change.failure {
            after.push_str(&format!(" **fails:** {}", self.code(error.message())));
        }
        let path = self.code(&change.path.to_string());
        let mut cells = vec![path, self.value(change.before.as_ref()), after];
        if self.page.hosts.is_none() {
            cells.push(some_of(&change.hosts, self.page.full, |name| self.code(name)));
        }
        format!("| {} |\n", cells.join(" | "))
    }

    fn value(&self, value: Option<&Value>) -> String {
        match value {
            Some(value) => self.code(&self.page.value(value)),
            None => "*absent*".into(),
        }
    }

    /// Text that stays text in a table's cell.
    fn code(&self, text: &str) -> String {
        let text = visible(text);
        let text = human::shortened(&text, self.width);
        if text.contains(['`', '|']) || text.trim().is_empty() {
            format!("<code>{}</code>", human::with_entities(&text, "&#", ",{} "))
        } else {
            format!("`{text}`")
        }
    }
}
