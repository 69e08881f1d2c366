//! The forms in which a kustomization names a folder of a git repository.

use std::path::PathBuf;

use super::remote::fetched_place;

const GITHUB: &str = "github.com";

/// A folder in a git repository, as in `https://host/org/repo//path?ref=v1`.
pub(super) struct GitRoot {
    /// As git takes it.
    pub repository: String,
    pub revision: String,
    pub wants_submodules: bool,
    pub folder: String,
    /// Where the repository's top goes, from the root that names it.
    pub place: PathBuf,
}

impl GitRoot {
    pub fn parse(text: &str) -> Option<Self> {
        let text = without_prefix(text, "git::").unwrap_or(text);
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let (server, path) = Server::split_off(address)?;
        let (name, folder) = split_path(path, server.is_local())?;
        let option = |name: &str| {
            let mut options = url::form_urlencoded::parse(query.as_bytes());
            let (_, value) = options.find(|(key, value)| key == name && !value.is_empty())?;
            Some(value.into_owned())
        };
        let revision = option("ref").or(option("version")).unwrap_or_else(|| "HEAD".to_owned());
        let refuses_submodules = matches!(
            option("submodules").as_deref(),
            Some("0" | "f" | "F" | "false" | "False" | "FALSE")
        );
        let host = if server.is_local() { "file-schemed" } else { server.host };
        Some(Self {
            repository: format!("{}{name}", server.prefix),
            place: fetched_place([host, name.trim_end_matches(".git"), &revision]),
            revision,
            wants_submodules: !refuses_submodules,
            folder: folder.trim_matches('/').to_owned(),
        })
    }
}

struct Server<'a> {
    /// What git needs before the repository's path.
    prefix: String,
    /// Empty for `file://`.
    host: &'a str,
}

impl<'a> Server<'a> {
    /// The server, and the path that follows it.
    fn split_off(address: &'a str) -> Option<(Self, &'a str)> {
        if let Some(path) = without_prefix(address, "file://") {
            return Some((Self { prefix: "file://".to_owned(), host: "" }, path));
        }
        let schemes = ["ssh://", "https://", "http://"];
        let scheme = schemes.into_iter().find(|scheme| without_prefix(address, scheme).is_some());
        let scheme = scheme.unwrap_or_default();
        let (user, rest) = split_user(&address[scheme.len()..]);

        let end = if scheme.is_empty() { rest.find([':', '/'])? } else { rest.find('/')? };
        let (authority, path) = rest.split_at(end + 1);
        let host = authority.rsplit('@').next()?.split([':', '/']).next()?;
        let is_ssh = scheme == "ssh://" || (scheme.is_empty() && !user.is_empty());

        // kustomize has one spelling for each of GitHub's two protocols.
        if without_prefix(authority, GITHUB).is_some() && host.len() == GITHUB.len() {
            let prefix = if is_ssh {
                format!("{user}{GITHUB}:")
            } else {
                format!("https://{user}{GITHUB}/")
            };
            return Some((Self { prefix, host: GITHUB }, path));
        }
        // Without a scheme, only the user in `git@host:path` tells a server from a folder.
        if host.is_empty() || (scheme.is_empty() && user.is_empty()) {
            return None;
        }
        Some((Self { prefix: format!("{scheme}{user}{authority}"), host }, path))
    }

    fn is_local(&self) -> bool {
        self.host.is_empty()
    }
}

/// Splits after the `@` of `user@`, if the text starts so.
fn split_user(text: &str) -> (&str, &str) {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    match text.split_once('@') {
        Some((name, _)) if !name.is_empty() && is_name(name) => text.split_at(name.len() + 1),
        _ => ("", text),
    }
}

/// The repository's path on its server, and the folder in it.
fn split_path(path: &str, is_local: bool) -> Option<(&str, &str)> {
    let slash_after = |start: usize| path[start..].find('/').map_or(path.len(), |at| start + at);
    let end = if let Some(marker) = path.find("_git/") {
        // Azure's repositories are named after this.
        slash_after(marker + "_git/".len())
    } else if let Some(marker) = path.find("//") {
        marker
    } else if let Some(marker) = path.find(".git/") {
        marker + ".git".len()
    } else if is_local || path.ends_with(".git") {
        path.len()
    } else {
        // An owner and a name.
        slash_after(path.find('/')? + 1)
    };
    if end == 0 { None } else { Some(path.split_at(end)) }
}

/// Schemes and host names count in any letter case.
fn without_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    if start.eq_ignore_ascii_case(prefix) { Some(rest) } else { None }
}
