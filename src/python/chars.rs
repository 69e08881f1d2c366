//! Python's classes of characters, and its changes of case.

use std::sync::LazyLock;

use regex::Regex;

macro_rules! class {
    ($($(#[$doc:meta])* $name:ident: $ascii:pat, $pattern:literal;)+) => {$(
        $(#[$doc])*
        pub(crate) fn $name(c: char) -> bool {
            static CLASS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());
            if c.is_ascii() {
                return matches!(c, $ascii);
            }
            CLASS.as_ref().is_some_and(|class| class.is_match(c.encode_utf8(&mut [0; 4])))
        }
    )+};
}

class! {
    is_alpha: 'a'..='z' | 'A'..='Z', r"\p{L}";
    is_alphanumeric: 'a'..='z' | 'A'..='Z' | '0'..='9', r"[\p{L}\p{N}]";
    is_decimal: '0'..='9', r"\p{Nd}";
    /// Decimals, and digits that are raised, lowered or circled.
    is_digit: '0'..='9', r"(?x)[\p{Nd} ²³¹ ፩-፱ ᧚ ⁰⁴-⁹ ₀-₉ ①-⑨ ⑴-⑼ ⒈-⒐ ⓪ ⓵-⓽ ⓿ ❶-❾ ➀-➈ ➊-➒
        \x{10A40}-\x{10A43} \x{10E60}-\x{10E68} \x{11052}-\x{1105A} \x{1F100}-\x{1F10A}]";
    /// Unicode files the Chinese numerals under letters.
    is_numeric: '0'..='9', r"(?x)[\p{N} 㐅㒃㠪㭍一七万三九二五亿什仟仨伍佰億兆兩八六十千卄卅卌叁参參叄四壱壹幺廾廿弌弍弎弐拾捌柒漆玖百肆萬貮貳贰阡陆陌陸零]";
    is_identifier_start: 'a'..='z' | 'A'..='Z' | '_', r"\p{XID_Start}";
    is_identifier_part: 'a'..='z' | 'A'..='Z' | '0'..='9' | '_', r"\p{XID_Continue}";
    is_cased: 'a'..='z' | 'A'..='Z', r"\p{Cased}";
}

/// What `\w` matches.
pub(crate) fn is_word(c: char) -> bool {
    c == '_' || is_alphanumeric(c)
}

pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\x1c'..='\x1f')
}

pub(crate) fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// The value of a decimal digit in any script. Unicode keeps each script's digits in runs of ten.
pub(crate) fn decimal_value(c: char) -> Option<u32> {
    let run = ('\0'..=c).rev().take_while(|&c| is_decimal(c)).count();
    u32::try_from(run.checked_sub(1)? % 10).ok()
}

pub(crate) fn is_lower(text: &str) -> bool {
    text.contains(is_cased) && text.chars().all(|c| c.is_lowercase() || !is_cased(c))
}

pub(crate) fn is_upper(text: &str) -> bool {
    text.contains(is_cased) && text.chars().all(|c| c.is_uppercase() || !is_cased(c))
}

pub(super) fn is_title(text: &str) -> bool {
    let follows_letter = std::iter::once(false).chain(text.chars().map(is_cased));
    text.contains(is_cased)
        && text
            .chars()
            .zip(follows_letter)
            .all(|(c, follows)| !is_cased(c) || c.is_lowercase() == follows)
}

/// Changes each character, given it and its lower case. That depends on its neighbours for a sigma.
fn recase(text: &str, mut change: impl FnMut(char, &str, &mut String)) -> String {
    let lower = text.to_lowercase();
    let (mut rest, mut out) = (lower.as_str(), String::with_capacity(text.len()));
    for c in text.chars() {
        let (lower, tail) =
            rest.split_at_checked(c.to_lowercase().map(char::len_utf8).sum()).unwrap_or((rest, ""));
        change(c, lower, &mut out);
        rest = tail;
    }
    out
}

fn push_title(c: char, out: &mut String) {
    match c {
        'Ǆ'..='ǆ' => out.push('ǅ'),
        'Ǉ'..='ǉ' => out.push('ǈ'),
        'Ǌ'..='ǌ' => out.push('ǋ'),
        'Ǳ'..='ǳ' => out.push('ǲ'),
        'ŉ' => out.extend(c.to_uppercase()),
        'ა'..='ჿ' => out.push(c),
        'ᾀ'..='ᾯ' => out.extend(char::from_u32(u32::from(c) | 8)),
        'ᾳ' | 'ᾼ' => out.push('ᾼ'),
        'ῃ' | 'ῌ' => out.push('ῌ'),
        'ῳ' | 'ῼ' => out.push('ῼ'),
        _ => {
            let mut upper = c.to_uppercase();
            out.extend(upper.next());
            // A capital iota here stands for the mark under a Greek vowel.
            out.extend(
                upper.map(|c| if c == 'Ι' { '\u{345}' } else { c }).flat_map(char::to_lowercase),
            );
        }
    }
}

pub(crate) fn capitalize(text: &str) -> String {
    recase(
        text,
        |c, lower, out| if out.is_empty() { push_title(c, out) } else { out.push_str(lower) },
    )
}

pub(super) fn title(text: &str) -> String {
    let mut in_word = false;
    recase(text, |c, lower, out| {
        if std::mem::replace(&mut in_word, is_cased(c)) {
            out.push_str(lower)
        } else {
            push_title(c, out)
        }
    })
}

pub(super) fn swapcase(text: &str) -> String {
    recase(text, |c, lower, out| match c {
        _ if c.is_uppercase() => out.push_str(lower),
        _ if c.is_lowercase() => out.extend(c.to_uppercase()),
        _ => out.push(c),
    })
}

pub(super) fn casefold(text: &str) -> String {
    recase(text, |c, lower, out| match c {
        'ı' => out.push(c),
        // Cherokee folds to its capitals.
        'Ꭰ'..='ᏽ' | 'ꭰ'..='ꮿ' => out.extend(c.to_uppercase()),
        _ => out.extend(lower.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase)),
    })
}
