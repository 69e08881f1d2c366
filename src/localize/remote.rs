//! Fetches the files and git repositories that a kustomization names.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use ureq::Agent;
use url::Url;

use super::plan::real;
use crate::error::{Error, ErrorKind, Result};
use crate::project::{Loader, https};

const FOLDER: &str = "localized-files";
const PATIENCE: Duration = Duration::from_secs(30);

/// Where something fetched goes, under the root that names it. No part can lead out of there.
fn place<'a>(parts: impl IntoIterator<Item = &'a str>) -> PathBuf {
    let names = parts
        .into_iter()
        .flat_map(|part| part.split('/'))
        .filter(|name| !matches!(*name, "" | "." | ".."));
    [FOLDER].into_iter().chain(names).collect()
}

/// A file on the web, and its place.
pub(super) fn web_file(text: &str) -> Option<(Url, PathBuf)> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let place = place([url.host_str()?, url.path()]);
    Some((url, place))
}

/// A folder in a git repository, as in `https://host/org/repo//path?ref=v1`.
pub(super) struct GitRoot {
    repository: String,
    revision: String,
    has_submodules: bool,
    pub folder: String,
    /// The place of the repository's top.
    pub place: PathBuf,
}

impl GitRoot {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix("git::").unwrap_or(text);
        let (address, query) = text.split_once('?').unwrap_or((text, ""));
        let option = |name| {
            url::form_urlencoded::parse(query.as_bytes())
                .find(|(key, _)| key == name)
                .map(|(_, value)| value)
        };
        let (start, host, path) = split_host(address)?;
        let is_local = host.is_empty();
        let after = |marker: &str, from: usize| {
            let (before, after) = path.get(from..)?.split_once(marker)?;
            Some((from + before.len(), after))
        };
        let (end, folder) = after("//", 0)
            .or_else(|| after(".git/", 0).map(|(end, folder)| (end + ".git".len(), folder)))
            .or_else(|| after("/", path.find("_git/")? + "_git/".len()))
            .or_else(|| {
                after("/", path.find('/').filter(|_| !is_local && !path.ends_with(".git"))? + 1)
            })
            .unwrap_or((path.len(), ""));
        let name = path.get(..end)?;
        let revision = option("ref")
            .or_else(|| option("version"))
            .filter(|name| !name.is_empty())
            .unwrap_or("HEAD".into());
        Some(Self {
            repository: format!("{start}{name}"),
            place: place([
                if is_local { "file-schemed" } else { host },
                name.trim_end_matches(".git"),
                &revision,
            ]),
            revision: revision.into_owned(),
            has_submodules: option("submodules").is_none_or(|wanted| wanted != "false"),
            folder: folder.trim_matches('/').to_owned(),
        })
    }

    /// Whether `text` could only be a repository, and not a file on the web.
    pub fn is_meant_by(text: &str) -> bool {
        let is_marked = |url: Url| {
            url.query_pairs().any(|(key, _)| key == "ref")
                && Path::new(url.path()).extension().is_none()
                || url.path().ends_with(".git")
                || [".git/", "//", "_git/"].iter().any(|marker| url.path().contains(marker))
        };
        web_file(text).is_none_or(|(url, _)| is_marked(url))
    }
}

/// What git needs before the path, the host's name, and the path.
fn split_host(address: &str) -> Option<(String, &str, &str)> {
    if let Some((scheme, rest)) = address.split_once("://") {
        let (authority, path) =
            rest.split_once('/').filter(|_| ["http", "https", "ssh", "file"].contains(&scheme))?;
        let host = authority.rsplit('@').next()?.split(':').next()?;
        return Some((format!("{scheme}://{authority}/"), host, path));
    }
    if let Some(path) = address.strip_prefix("github.com/").or(address.strip_prefix("github.com:"))
    {
        return Some(("https://github.com/".into(), "github.com", path));
    }
    let (login, path) = address.split_once(':').filter(|(login, _)| !login.contains('/'))?;
    Some((format!("{login}:"), login.split_once('@')?.1, path))
}

pub(super) struct Fetcher<'a> {
    loader: &'a Loader,
    /// A folder that is deleted once the copy is written.
    scratch: &'a Path,
    fetched: HashMap<String, PathBuf>,
}

impl<'a> Fetcher<'a> {
    pub fn new(loader: &'a Loader, scratch: &'a Path) -> Self {
        Self { loader, scratch, fetched: HashMap::new() }
    }

    fn once(
        &mut self,
        key: String,
        fetch: impl FnOnce(&Loader, &Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(known) = self.fetched.get(&key) {
            return Ok(known.clone());
        }
        if self.loader.permissions().untrusted {
            return Err(Error::new(
                ErrorKind::Refused,
                "nothing is fetched for an untrusted project",
            ));
        }
        let path = self.scratch.join(format!("fetched-{}", self.fetched.len()));
        fetch(self.loader, &path)?;
        self.fetched.insert(key, real(&path)?);
        real(&path)
    }

    pub fn download(&mut self, url: &Url) -> Result<PathBuf> {
        self.once(url.to_string(), |_, path| {
            // The login and the query may hold a token.
            let failed = |cause: &dyn std::fmt::Display| {
                let name = format!("{}{}", url.origin().ascii_serialization(), url.path());
                Error::new(ErrorKind::Io, format!("{name} can't be fetched: {cause}"))
            };
            let config = Agent::config_builder()
                .tls_config(https::tls(None, true))
                .timeout_connect(Some(PATIENCE))
                .timeout_per_read(Some(PATIENCE));
            let response = config
                .build()
                .new_agent()
                .get(url.as_str())
                .call()
                .map_err(|cause| failed(&cause))?;
            let saved = File::create(path).and_then(|mut file| {
                std::io::copy(&mut response.into_body().as_reader(), &mut file)
            });
            saved.map(drop).map_err(|cause| failed(&cause))
        })
    }

    pub fn check_out(&mut self, root: &GitRoot) -> Result<PathBuf> {
        self.once(format!("{} {}", root.repository, root.revision), |loader, path| {
            fs::create_dir_all(path).map_err(|cause| Error::io(path, cause))?;
            let git = |words: &[&str]| {
                let mut command = loader.command("git")?;
                // Inside a git hook these name the user's own repository.
                for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
                    command.env_remove(name);
                }
                let output = command.current_dir(path).args(words).stdin(Stdio::null()).output();
                let output = output.map_err(|cause| {
                    Error::new(ErrorKind::Io, format!("git can't be run: {cause}"))
                })?;
                if output.status.success() {
                    return Ok(());
                }
                let said = String::from_utf8_lossy(&output.stderr);
                Err(Error::new(
                    ErrorKind::Io,
                    format!("git can't fetch '{}': {}", root.revision, said.trim()),
                ))
            };
            git(&["init", "--quiet"])?;
            git(&["remote", "add", "--", "origin", &root.repository])?;
            git(&["fetch", "--quiet", "--depth=1", "--", "origin", &root.revision])?;
            git(&["checkout", "--quiet", "FETCH_HEAD"])?;
            if root.has_submodules && path.join(".gitmodules").exists() {
                git(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
            }
            Ok(())
        })
    }
}
