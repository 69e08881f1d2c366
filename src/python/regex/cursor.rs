//! Reads the pieces that patterns and replacements have in common.

/// The text that has yet to be read.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn peek(&self) -> Option<char> {
        self.0.chars().next()
    }

    pub fn next(&mut self) -> Option<char> {
        let mut chars = self.0.chars();
        let next = chars.next();
        self.0 = chars.as_str();
        next
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.0.strip_prefix(prefix) else { return false };
        self.0 = rest;
        true
    }

    /// The text before `end`, which is consumed too.
    pub fn until(&mut self, end: char) -> Option<&'a str> {
        let (before, after) = self.0.split_once(end)?;
        self.0 = after;
        Some(before)
    }

    pub fn digits(&mut self, radix: u32, most: usize) -> &'a str {
        let (digits, rest) =
            self.0.split_at(self.0.chars().take(most).take_while(|c| c.is_digit(radix)).count());
        self.0 = rest;
        digits
    }

    /// After a backslash, digits are octal if they start with 0 or there are three. Others name a
    /// group.
    pub fn octal_escape(&mut self) -> Option<u32> {
        let mut ahead = *self;
        let digits = ahead.digits(8, 3);
        if !digits.starts_with('0') && digits.len() < 3 {
            return None;
        }
        *self = ahead;
        u32::from_str_radix(digits, 8).ok()
    }
}

/// The character that `\n` and its kin stand for.
pub(super) fn control_escape(letter: char) -> Option<char> {
    // Their codes run from 7 to 13 in this order.
    "abtnvfr".find(letter).map(|index| char::from(7 + index as u8))
}
