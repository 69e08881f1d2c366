//! The `url` lookup.

mod login;
mod netrc;

use std::io::Read;
use std::time::Duration;

use url::Url;

use super::options::Options;
use super::{permit_exec, read_within_limit, split_lines};
use crate::error::{Error, Result};
use crate::project::https::header::{
    ACCEPT_ENCODING, AUTHORIZATION, CACHE_CONTROL, COOKIE, USER_AGENT,
};
use crate::project::https::{
    Client, HeaderMap, HeaderName, Login, MOST_REDIRECTS, Response, StatusCode, Tool, Trust,
    failure, header_value, may_share_password,
};
use crate::python::{Args, string};
use crate::template::Runtime;
use crate::value::{Kind, Value, python};

/// The options that a variable, the environment or `[url_lookup]` can set: each one's name, its key
/// in that section, and the end of the variables' names.
const SETTINGS: [(&str, &str, &str); 11] = [
    ("ca_path", "ca_path", "CA_PATH"),
    ("ciphers", "ciphers", "CIPHERS"),
    ("follow_redirects", "follow_redirects", "FOLLOW_REDIRECTS"),
    ("force", "force", "FORCE"),
    ("force_basic_auth", "force_basic_auth", "FORCE_BASIC_AUTH"),
    ("http_agent", "agent", "AGENT"),
    ("timeout", "timeout", "TIMEOUT"),
    ("unix_socket", "unix_socket", "UNIX_SOCKET"),
    ("unredirected_headers", "unredirected_headers", "UNREDIR_HEADERS"),
    ("use_gssapi", "use_gssapi", "USE_GSSAPI"),
    ("use_netrc", "use_netrc", "USE_NETRC"),
];

/// A longer timeout, in seconds, would overflow the clock.
const LONGEST_TIMEOUT: f64 = 1e6;

pub(super) fn url(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    permit_exec(runtime, "fetch a URL")?;
    let fetcher = Fetcher::new(runtime, with_settings(runtime, Options::of(args)))?;
    let mut results = Vec::new();
    for term in args.positional {
        let url = Url::parse(string(term)?)
            .map_err(|cause| Error::template(format!("a term is no URL: {cause}")))?;
        let text = fetcher.text_at(&url)?;
        if fetcher.options.flag("split_lines", true) {
            results.extend(split_lines(&text));
        } else {
            results.push(text.into());
        }
    }
    Ok(results)
}

fn with_settings(runtime: &Runtime, mut options: Options) -> Options {
    for (name, key, suffix) in SETTINGS {
        if options.get(name).is_some() {
            continue;
        }
        let variable = runtime.variable(&format!("ansible_lookup_url_{}", suffix.to_lowercase()));
        if matches!(variable.kind(), Kind::Failed(_)) {
            let env = format!("ANSIBLE_LOOKUP_URL_{suffix}");
            options.set(name, runtime.loader().config().setting(&[&env], "url_lookup", key));
        } else {
            options.set(name, variable);
        }
    }
    options
}

struct Fetcher<'a> {
    runtime: &'a Runtime<'a>,
    options: Options,
    client: Client<'a>,
    follows_redirects: bool,
}

/// A login, and when the server gets it.
enum Credentials {
    None,
    SentAtOnce(Login),
    SentIfAsked(Login),
}

impl<'a> Fetcher<'a> {
    fn new(runtime: &'a Runtime<'a>, options: Options) -> Result<Self> {
        let has = |name| options.get(name).is_some_and(python::truthy);
        if options.flag("use_gssapi", false) || has("unix_socket") || has("ciphers") {
            let message = "kkvars does not support use_gssapi, unix_socket or ciphers";
            return Err(Error::unsupported(message));
        }
        let follows_redirects = match options.text_or("follow_redirects", "urllib2").as_str() {
            "urllib2" | "all" | "safe" | "yes" => true,
            "none" | "no" => false,
            _ => {
                let message = "follow_redirects is 'all', 'none', 'safe' or 'urllib2'";
                return Err(Error::template(message));
            }
        };
        let loader = runtime.loader();
        let trust = match options.text("ca_path") {
            _ if !options.flag("validate_certs", true) => Trust::Anyone,
            Some(path) if !path.is_empty() => Trust::from_pem(&loader.read_raw(&path)?)
                .map_err(|error| error.at(loader.source(path).line(0)))?,
            _ => Trust::System,
        };
        let seconds = options.number("timeout")?.unwrap_or(10.0).min(LONGEST_TIMEOUT);
        let timeout = Duration::try_from_secs_f64(seconds)
            .map_err(|_| Error::template("the timeout must not be negative"))?;
        let uses_proxy = options.flag("use_proxy", true);
        let client =
            Client { loader, like: Tool::Ansible, trust, identity: None, uses_proxy, timeout };
        Ok(Self { runtime, options, client, follows_redirects })
    }

    fn text_at(&self, url: &Url) -> Result<String> {
        let bytes = match url.to_file_path() {
            Ok(path) if url.scheme() == "file" => self.runtime.loader().read_raw(path)?,
            _ => {
                read_within_limit(self.runtime, self.content_at(url)?, |cause| failure(url, cause))?
            }
        };
        String::from_utf8(bytes).map_err(|_| failure(url, "it is not UTF-8 text"))
    }

    fn content_at(&self, first: &Url) -> Result<Box<dyn Read>> {
        let credentials = self.credentials(first)?;
        let mut url = first.clone();
        for redirects in 0..=MOST_REDIRECTS {
            let gets_passwords = may_share_password(first, &url);
            let headers = self.headers(redirects > 0, gets_passwords)?;
            let response = if gets_passwords {
                self.log_in(&url, headers, &credentials)?
            } else {
                self.client.get(&url, headers)?
            };
            match response.redirect()? {
                Some(next) if self.follows_redirects => url = next,
                _ => return response.content(),
            }
        }
        Err(failure(first, "it redirects too often"))
    }

    fn log_in(
        &self,
        url: &Url,
        mut headers: HeaderMap,
        credentials: &Credentials,
    ) -> Result<Response> {
        match credentials {
            Credentials::None => {}
            Credentials::SentAtOnce(login) => {
                headers.insert(AUTHORIZATION, login.basic()?);
            }
            Credentials::SentIfAsked(login) => {
                let response = self.client.get(url, headers.clone())?;
                if response.status != StatusCode::UNAUTHORIZED {
                    return Ok(response);
                }
                headers.insert(AUTHORIZATION, login::answer(login, url, &response.headers)?);
            }
        }
        self.client.get(url, headers)
    }

    /// The login in the options, or else in the URL, or else in `.netrc`.
    fn credentials(&self, url: &Url) -> Result<Credentials> {
        let given = match self.options.text("username") {
            Some(user) if !user.is_empty() => {
                Some(Login { user, password: self.options.text_or("password", "") })
            }
            _ => Login::in_url(url),
        };
        Ok(match given {
            Some(login) if self.options.flag("force_basic_auth", false) => {
                Credentials::SentAtOnce(login)
            }
            Some(login) => Credentials::SentIfAsked(login),
            None if !self.options.flag("use_netrc", true) => Credentials::None,
            None => match netrc::login_for(url, self.runtime.loader())? {
                Some(login) => Credentials::SentAtOnce(login),
                None => Credentials::None,
            },
        })
    }

    fn headers(&self, is_redirected: bool, gets_passwords: bool) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let agent = self.options.text_or("http_agent", "ansible-httpget");
        headers.insert(USER_AGENT, header_value(&agent)?);
        headers.insert(ACCEPT_ENCODING, header_value("identity")?);
        if self.options.flag("force", false) {
            headers.insert(CACHE_CONTROL, header_value("no-cache")?);
        }
        let unredirected = self.options.texts("unredirected_headers")?.unwrap_or_default();
        for (written, value) in self.options.map("headers")?.iter() {
            let name = HeaderName::try_from(&*written.text()).map_err(|_| {
                Error::template(format!("'{}' is not a header's name", written.shown()))
            })?;
            // Ansible would send these on to any server that a redirect names.
            let is_password = name == AUTHORIZATION || name == COOKIE || value.is_secret();
            let is_unredirected = unredirected.iter().any(|listed| name == listed.as_str());
            if (is_password && !gets_passwords) || (is_unredirected && is_redirected) {
                continue;
            }
            headers
                .try_insert(name, header_value(&value.text())?)
                .map_err(|_| Error::template("there are too many headers"))?;
        }
        Ok(headers)
    }
}
