//! Fetches the files and git repositories that a kustomization names.

#![allow(clippy::disallowed_methods, reason = "what is fetched is kept in a temporary folder")]

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use url::Url;

use super::git::GitRoot;
use crate::error::{Error, ErrorKind, Result};
use crate::project::Loader;
use crate::project::https::header::{ACCEPT_ENCODING, AUTHORIZATION};
use crate::project::https::{
    Client, HeaderMap, Login, MOST_REDIRECTS, Tool, Trust, failure, header_value,
};

const FOLDER: &str = "localized-files";
const TIMEOUT: Duration = Duration::from_secs(30);

/// Where something fetched goes, under the root that names it. No part can lead out of there.
pub(super) fn fetched_place<'a>(parts: impl IntoIterator<Item = &'a str>) -> PathBuf {
    let mut place = PathBuf::from(FOLDER);
    for name in parts.into_iter().flat_map(|part| part.split('/')) {
        if !matches!(name, "" | "." | "..") {
            place.push(name);
        }
    }
    place
}

/// The URL that `text` is, if it names something on the web.
pub(super) fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(super) struct Fetcher<'a> {
    loader: &'a Loader,
    /// A folder without symbolic links in its path, which is deleted once the copy is written.
    scratch: &'a Path,
    downloads: HashMap<Url, PathBuf>,
    /// By repository, revision, and whether submodules came too.
    checkouts: HashMap<(String, String, bool), PathBuf>,
    /// How many fetches were begun. One that fails may leave files.
    count: usize,
}

impl<'a> Fetcher<'a> {
    pub fn new(loader: &'a Loader, scratch: &'a Path) -> Self {
        Self { loader, scratch, downloads: HashMap::new(), checkouts: HashMap::new(), count: 0 }
    }

    fn new_path(&mut self) -> Result<PathBuf> {
        if self.loader.permissions().untrusted {
            let message = "nothing is fetched for an untrusted project";
            return Err(Error::new(ErrorKind::Refused, message));
        }
        self.count += 1;
        Ok(self.scratch.join(format!("fetched-{}", self.count)))
    }

    /// A file with what is at `url`.
    pub fn download(&mut self, url: &Url) -> Result<PathBuf> {
        if let Some(known) = self.downloads.get(url) {
            return Ok(known.clone());
        }
        let path = self.new_path()?;
        let mut content = self.content_at(url)?;
        let mut file = File::create(&path).map_err(|cause| Error::io(&path, cause))?;
        io::copy(&mut content, &mut file).map_err(|cause| failure(url, cause))?;
        self.downloads.insert(url.clone(), path.clone());
        Ok(path)
    }

    fn content_at(&self, first: &Url) -> Result<Box<dyn Read>> {
        let client = Client {
            loader: self.loader,
            like: Tool::Go,
            trust: Trust::System,
            identity: None,
            uses_proxy: true,
            timeout: TIMEOUT,
        };
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let mut headers = HeaderMap::new();
            headers.insert(ACCEPT_ENCODING, header_value("gzip")?);
            // A redirect that names a server loses the URL's login.
            if let Some(login) = Login::in_url(&url) {
                headers.insert(AUTHORIZATION, login.basic()?);
            }
            let response = client.get(&url, headers)?;
            match response.redirect()? {
                Some(next) => url = next,
                None => return response.content(),
            }
        }
        Err(failure(first, "it redirects too often"))
    }

    /// A folder with the repository's files.
    pub fn check_out(&mut self, root: &GitRoot) -> Result<PathBuf> {
        let key = (root.repository.clone(), root.revision.clone(), root.wants_submodules);
        if let Some(known) = self.checkouts.get(&key) {
            return Ok(known.clone());
        }
        let folder = self.new_path()?;
        fs::create_dir(&folder).map_err(|cause| Error::io(&folder, cause))?;
        let git = |words: &[&str]| {
            self.git(&folder, words)
                .map_err(|error| error.context(format!("git can't fetch '{}'", root.revision)))
        };
        git(&["init", "--quiet"])?;
        git(&["remote", "add", "--", "origin", &root.repository])?;
        git(&["fetch", "--quiet", "--depth=1", "--", "origin", &root.revision])?;
        git(&["checkout", "--quiet", "FETCH_HEAD"])?;
        if root.wants_submodules && folder.join(".gitmodules").exists() {
            git(&["submodule", "--quiet", "update", "--init", "--recursive"])?;
        }
        self.checkouts.insert(key, folder.clone());
        Ok(folder)
    }

    fn git(&self, folder: &Path, words: &[&str]) -> Result<()> {
        let mut command = self.loader.command("git")?;
        // Inside a git hook these name the user's own repository.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(name);
        }
        match command.current_dir(folder).args(words).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) => {
                Err(Error::new(ErrorKind::Io, String::from_utf8_lossy(&output.stderr).trim()))
            }
            Err(cause) => Err(Error::new(ErrorKind::Io, format!("it can't be run: {cause}"))),
        }
    }
}
