//! The logins in `.netrc`, read as Python reads them.

use url::Url;

use crate::error::Result;
use crate::project::Loader;
use crate::project::https::Login;

pub(super) fn login_for(url: &Url, loader: &Loader) -> Result<Option<Login>> {
    let path = loader.env("NETRC")?.unwrap_or_else(|| "~/.netrc".to_owned());
    // Most people have no such file, and Ansible passes over one that it can't read.
    let Ok(contents) = loader.read_text(path) else { return Ok(None) };
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    Ok(find(&contents.data, host))
}

struct Entry {
    /// `None` for the `default` entry.
    machine: Option<String>,
    login: Login,
}

/// The host's last entry, or else the default one.
fn find(netrc: &str, host: &str) -> Option<Login> {
    let mut entries = entries(netrc);
    let last = |machine| entries.iter().rposition(|entry| entry.machine.as_deref() == machine);
    let Entry { login, .. } = entries.swap_remove(last(Some(host)).or(last(None))?);
    if login.user.is_empty() || login.password.is_empty() { None } else { Some(login) }
}

fn entries(mut netrc: &str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let entry =
        |machine| Entry { machine, login: Login { user: String::new(), password: String::new() } };
    while let Some(keyword) = next_word(&mut netrc) {
        match (keyword.as_str(), entries.last_mut()) {
            ("machine", _) => entries.push(entry(Some(next_word(&mut netrc).unwrap_or_default()))),
            ("default", _) => entries.push(entry(None)),
            ("login" | "user", Some(last)) => {
                last.login.user = next_word(&mut netrc).unwrap_or_default()
            }
            ("password", Some(last)) => {
                last.login.password = next_word(&mut netrc).unwrap_or_default()
            }
            ("account", _) => {
                next_word(&mut netrc);
            }
            ("macdef", _) => netrc = after_blank_line(netrc),
            _ if keyword.starts_with('#') => netrc = netrc.trim_start_matches(|c| c != '\n'),
            _ => {}
        }
    }
    entries
}

/// Takes a word off `text`. It may be in double quotes, and a backslash escapes any character.
fn next_word(text: &mut &str) -> Option<String> {
    let start = text.trim_start();
    if start.is_empty() {
        return None;
    }
    let is_quoted = start.starts_with('"');
    let mut rest = start.strip_prefix('"').unwrap_or(start).chars();
    let mut word = String::new();
    // The space after a word stays, since a comment ends at its line break.
    while is_quoted || !rest.as_str().starts_with(char::is_whitespace) {
        match rest.next() {
            Some('"') if is_quoted => break,
            Some('\\') => word.extend(rest.next()),
            Some(c) => word.push(c),
            None => break,
        }
    }
    *text = rest.as_str();
    Some(word)
}

fn after_blank_line(text: &str) -> &str {
    match text.split_once("\n\n").or_else(|| text.split_once("\n\r\n")) {
        Some((_, rest)) => rest,
        None => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_gets_its_own_login() {
        let netrc = "# machine a's old login\r\nmachine a login old password x\r\n\
            macdef init\nmachine c login no password no\n\n\
            machine a user it's password #1\nmachine b\nmachine d login u password \"two \\\"words\"\n\
            default login guest password any";
        let login =
            |host| find(netrc, host).map(|login| format!("{}:{}", login.user, login.password));
        assert_eq!(login("a").as_deref(), Some("it's:#1"));
        assert_eq!(login("b"), None);
        assert_eq!(login("c").as_deref(), Some("guest:any"));
        assert_eq!(login("d").as_deref(), Some("u:two \"words"));
    }
}
