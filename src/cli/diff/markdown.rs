//! A comparison as a comment on a pull request.

use kkvars::Value;
use kkvars::inspect::{Change, FileChange, TaskChange};

use super::page::{Page, file_event, signed_lines, task_event};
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
        let rows = self.rows();
        for (shown, row) in rows.iter().enumerate() {
            if out.len() + row.len() > self.room {
                let rest = count(rows.len() - shown, "more row");
                out.push_str(&format!(
                    "\n{rest} would not fit in a comment; `--full` shows all.\n"
                ));
                break;
            }
            out.push_str(row);
        }
        out
    }

    /// One piece of text for each change. The first of a table has its head.
    fn rows(&self) -> Vec<String> {
        let comparison = self.page.comparison;
        let table = |head: &str, mut rows: Vec<String>| {
            if let Some(first) = rows.first_mut() {
                first.insert_str(0, head);
            }
            rows
        };
        let variables = comparison.changes.iter().map(|change| self.row(change));
        let mut rows = table(&self.table_head(), variables.collect());
        let tasks = comparison.tasks.iter().map(|task| self.task_row(task));
        rows.extend(table("\n| Task | Change | Hosts |\n| --- | --- | --- |\n", tasks.collect()));
        rows.extend(comparison.files.iter().map(|file| self.file(file)));
        for (title, fault) in self.page.faults() {
            rows.push(format!("\n**{title}** {}\n", self.code(&fault.to_string())));
        }
        rows
    }

    fn task_row(&self, task: &TaskChange) -> String {
        let mut events = vec![task_event(task).to_owned()];
        for detail in &task.details {
            let name = self.code(&self.page.detail_name(detail));
            let [before, after] = [&detail.before, &detail.after].map(|it| self.value(it.as_ref()));
            events.push(format!("{name}: {before} → {after}"));
        }
        let hosts = some_of(&task.hosts, self.page.full, |name| self.code(name));
        format!("| {} | {} | {hosts} |\n", self.code(&task.name), events.join("<br>"))
    }

    /// Each line starts with a sign, so none can close the fence.
    fn file(&self, file: &FileChange) -> String {
        let path = self.code(&human::file_path(&self.page.sources.shown(&file.path)));
        let hosts = some_of(&file.hosts, self.page.full, |name| self.code(name));
        let mut out = format!("\n{path} {}: {hosts}\n\n```diff\n", file_event(file));
        for hunk in &file.hunks {
            out.push_str(&format!("@@ line {} @@\n", hunk.line));
            for (sign, line) in signed_lines(hunk) {
                out.push_str(&format!("{sign} {}\n", human::shortened(&line, self.width)));
            }
        }
        out + "```\n"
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
