//! The command line as a revision records it, without its secrets.

use kkvars::value::MASK;
use kkvars::{may_hold_password, state};

/// The short flags that take no value, and so can come before `e` in one word.
const SWITCHES: &[char] = &['v', 'b', 'k', 'K', 'C', 'D', 'J'];

/// This process's command line. `secrets` are `NAME=VALUE` arguments whose values are masked.
pub fn this_command(secrets: &[String]) -> String {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    redacted(std::iter::once("kkvars".to_owned()).chain(arguments), secrets)
}

/// A recorded command as it may be shown. Version 1 recorded connection passwords in the clear.
pub fn shown(command: &str) -> String {
    if !may_hold_password(command) {
        return command.to_owned();
    }
    match shlex::split(command) {
        Some(words) => redacted(words.into_iter(), &[]),
        None => MASK.to_owned(),
    }
}

fn redacted(words: impl Iterator<Item = String>, secrets: &[String]) -> String {
    let mut line = Vec::new();
    let mut previous = String::new();
    for word in words {
        line.push(quoted(&without_secret(&word, &previous, secrets)));
        previous = word;
    }
    line.join(" ")
}

fn without_secret(word: &str, previous: &str, secrets: &[String]) -> String {
    if previous == "--state" {
        return state::redact(word);
    }
    if previous == "--extra-vars" || after_short_e(previous) == Some("") {
        return masked_extra_vars(word).to_owned();
    }
    if let Some(vars) = after_short_e(word)
        && !vars.is_empty()
    {
        let flags = &word[..word.len() - vars.len()];
        return format!("{flags}{}", masked_extra_vars(vars));
    }
    let Some((name, value)) = word.split_once('=') else { return word.to_owned() };
    // The vault and unvault filters take a password.
    let is_secret = secrets.iter().any(|secret| secret == word)
        || may_hold_password(word)
        || value.contains("vault(");
    match name {
        "--state" => format!("{name}={}", state::redact(value)),
        "--extra-vars" => format!("{name}={}", masked_extra_vars(value)),
        _ if is_secret => format!("{name}={MASK}"),
        _ => word.to_owned(),
    }
}

/// What follows the flag in a word such as `-e`, `-ea=1` or `-ve`.
fn after_short_e(word: &str) -> Option<&str> {
    word.strip_prefix('-')?.trim_start_matches(SWITCHES).strip_prefix('e')
}

/// Inline extra variables often carry passwords that nothing marks as secret.
fn masked_extra_vars(vars: &str) -> &str {
    if vars.starts_with('@') { vars } else { MASK }
}

/// `shlex` would also quote every word with `=`, which is most of them.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_=./:@,+".contains(c);
    if !word.is_empty() && word.replace(MASK, "").chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_command_holds_no_password() {
        let line = "set db* pw=a ansible_password=m -e b=c -ed=e -ve f=g --extra-vars=h=i \
            -e @j.yml --state postgres://u:k@db/x --state=postgres://u:l@db";
        assert_eq!(
            redacted(line.split(' ').map(str::to_owned), &["pw=a".to_owned()]).replace(MASK, "#"),
            "set 'db*' pw=# ansible_password=# -e # -e# -ve # --extra-vars=# \
            -e @j.yml --state postgres://u@db/x --state=postgres://u@db"
        );
    }
}
