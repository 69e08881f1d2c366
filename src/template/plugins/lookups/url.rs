//! The `url` lookup.

use std::fmt::Display;
use std::io::Read;
use std::time::Duration;

use base64::Engine;
use percent_encoding::percent_decode_str;
use ureq::http::{Response, StatusCode};
use ureq::{Agent, Body};
use url::Url;

use super::commands::split_lines;
use super::options::Options;
use super::permit_exec;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;
use crate::project::https;
use crate::template::Runtime;
use crate::template::plugins::Args;
use crate::template::python::string;
use crate::value::{Kind, Value, python};

const MOST_REDIRECTS: usize = 10;

/// The options that a variable, the environment or `[url_lookup]` can set, and their names there.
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

pub(super) fn url(runtime: &Runtime, args: Args) -> Result<Vec<Value>> {
    permit_exec(runtime, "fetch a URL")?;
    let options = with_settings(runtime, Options::of(args));
    let has = |name| options.get(name).is_some_and(python::truthy);
    if options.flag("use_gssapi", false) || has("unix_socket") || has("ciphers") {
        return Err(Error::unsupported(
            "kkvars does not support use_gssapi, unix_socket or ciphers",
        ));
    }
    let client = Client { runtime, agent: agent(runtime, &options)?, options: &options };
    let mut results = Vec::new();
    for term in args.positional {
        let text = client.fetch(Url::parse(string(term)?).map_err(failure)?)?;
        if options.flag("split_lines", true) {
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

fn agent(runtime: &Runtime, options: &Options) -> Result<Agent> {
    let authorities =
        options.text("ca_path").map(|path| runtime.loader().read_raw(path)).transpose()?;
    let tls = https::tls(authorities.as_deref(), options.flag("validate_certs", true));
    let timeout = Duration::try_from_secs_f64(options.number("timeout")?.unwrap_or(10.0).min(1e6))
        .map_err(failure)?;
    let config = Agent::config_builder()
        .tls_config(tls)
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(timeout))
        .timeout_per_read(Some(timeout))
        .user_agent(options.text_or("http_agent", "ansible-httpget"));
    Ok(if options.flag("use_proxy", true) { config } else { config.proxy(None) }
        .build()
        .new_agent())
}

struct Client<'a> {
    runtime: &'a Runtime<'a>,
    agent: Agent,
    options: &'a Options,
}

impl Client<'_> {
    fn fetch(&self, mut url: Url) -> Result<String> {
        if let Ok(path) = url.to_file_path()
            && url.scheme() == "file"
        {
            return self.text(self.runtime.loader().read_raw(path)?.as_slice());
        }
        let login = self.login(&url);
        let _ = (url.set_username(""), url.set_password(None));
        let home = url.origin();
        let follows = !matches!(
            self.options.text_or("follow_redirects", "").as_str(),
            "none" | "no" | "False"
        );
        for hop in 0..=MOST_REDIRECTS {
            // A redirect to another server doesn't get the password.
            let login = login.as_ref().filter(|_| url.origin() == home);
            let mut response =
                self.get(&url, hop > 0, login.filter(|login| login.sends_at_once))?;
            if response.status() == StatusCode::UNAUTHORIZED
                && login.is_some_and(|login| !login.sends_at_once)
            {
                response = self.get(&url, hop > 0, login)?;
            }
            match response
                .headers()
                .get("location")
                .filter(|_| follows && response.status().is_redirection())
            {
                Some(location) => {
                    url = url.join(location.to_str().map_err(failure)?).map_err(failure)?
                }
                None if response.status().is_success() => {
                    return self.text(response.into_body().into_reader());
                }
                None => return Err(failure(format!("{url} answered {}", response.status()))),
            }
        }
        Err(failure("it redirects too often"))
    }

    fn get(&self, url: &Url, is_redirected: bool, login: Option<&Login>) -> Result<Response<Body>> {
        let mut request = self.agent.get(url.as_str());
        let dropped = self.options.texts("unredirected_headers")?.unwrap_or_default();
        for (name, value) in self.options.map("headers")?.iter() {
            let name = python::text(name);
            if !(is_redirected && dropped.iter().any(|dropped| dropped.eq_ignore_ascii_case(&name)))
            {
                request = request.header(&*name, &*python::text(value));
            }
        }
        if self.options.flag("force", false) {
            request = request.header("cache-control", "no-cache");
        }
        if let Some(Login { user, password, .. }) = login {
            let token =
                base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
            request = request.header("authorization", format!("Basic {token}"));
        }
        request.call().map_err(|error| failure(format!("{url}: {error}")))
    }

    fn login(&self, url: &Url) -> Option<Login> {
        let sends_at_once = self.options.flag("force_basic_auth", false);
        if let Some(user) = self.options.text("username") {
            return Some(Login {
                user,
                password: self.options.text_or("password", ""),
                sends_at_once,
            });
        }
        if !url.username().is_empty() {
            let [user, password] = [url.username(), url.password().unwrap_or_default()]
                .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
            return Some(Login { user, password, sends_at_once });
        }
        let loader = self.runtime.loader();
        let netrc =
            self.options.flag("use_netrc", true).then(|| loader.env("NETRC").ok().flatten())?;
        Login::from_netrc(
            &loader.read_text(netrc.as_deref().unwrap_or("~/.netrc")).ok()?.data,
            url.host_str()?,
        )
    }

    fn text(&self, body: impl Read) -> Result<String> {
        let (most, mut bytes) =
            ((self.runtime.limits().get(Limit::ValueSize) as u64).saturating_add(1), Vec::new());
        self.runtime.check_size(body.take(most).read_to_end(&mut bytes).map_err(failure)?)?;
        String::from_utf8(bytes).map_err(|_| failure("the answer is not UTF-8 text"))
    }
}

struct Login {
    user: String,
    password: String,
    /// Without waiting for the server to ask.
    sends_at_once: bool,
}

impl Login {
    fn from_netrc(netrc: &str, host: &str) -> Option<Self> {
        let words = shlex::split(netrc)?;
        let start = words.windows(2).position(|pair| pair == ["machine", host]).map(|at| at + 2);
        let start = start.or_else(|| Some(words.iter().position(|word| word == "default")? + 1))?;
        let pairs = words
            .get(start..)?
            .chunks_exact(2)
            .take_while(|pair| !["machine", "default"].contains(&&*pair[0]));
        let field =
            |name: &str| pairs.clone().find(|pair| pair[0] == name).map(|pair| pair[1].clone());
        Some(Self { user: field("login")?, password: field("password")?, sends_at_once: true })
    }
}

fn failure(cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("can't fetch the URL: {cause}"))
}
