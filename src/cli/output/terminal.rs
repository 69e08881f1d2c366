//! Standard output, as every command writes to it.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use anstream::AutoStream;

/// Standard output for data. On a terminal, control characters are written out, so that text from a
/// host can't drive it.
pub struct Stdout {
    is_terminal: bool,
}

pub fn stdout() -> Stdout {
    Stdout { is_terminal: io::stdout().is_terminal() }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = if self.is_terminal {
            io::stdout().write_all(harmless(&String::from_utf8_lossy(bytes)).as_bytes())
        } else {
            io::stdout().write_all(bytes)
        };
        unless_reader_left(written)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_reader_left(io::stdout().flush())
    }
}

/// Prints text that has kkvars's own colours, which only a terminal gets. Whoever builds the text
/// escapes what is not their own.
pub fn print_styled(text: &str) -> io::Result<()> {
    // Stripping colours on the way out would make a system call of each line.
    let mut shown = AutoStream::new(Vec::new(), AutoStream::choice(&io::stdout()));
    shown.write_all(text.as_bytes())?;
    unless_reader_left(io::stdout().write_all(&shown.into_inner()))
}

/// A reader such as `head` may leave early. The command still goes on to its end, so that its exit
/// status tells how it went.
fn unless_reader_left(written: io::Result<()>) -> io::Result<()> {
    match written {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Err(error) => {
            Err(io::Error::new(error.kind(), format!("the output can't be written: {error}")))
        }
    }
}

/// Text with its control characters escaped as JSON and YAML escape them. Lines and tabs stay.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let is_harmful = |c: char| c.is_control() && c != '\n' && c != '\t';
    if !text.contains(is_harmful) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if is_harmful(c) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::harmless;

    #[test]
    fn only_what_can_drive_a_terminal_is_escaped() {
        assert_eq!(harmless("é\ta\r\nb\n"), "é\ta\nb\n");
        assert_eq!(harmless("\x1b[2J\u{9b}\rx\x07"), r"\u001b[2J\u009b\u000dx\u0007");
    }
}
