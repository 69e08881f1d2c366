//! The HTTP client behind the `url` lookup, the downloads of `localize`, and KubeKey's modules.
//!
//! It makes one request at a time. Redirects and logins are left to the caller, who knows where a
//! password may go.

#![cfg(feature = "http")]

mod forward;
mod proxy;
mod tls;

use std::fmt::Display;
use std::io::Read;
use std::time::Duration;

use base64::Engine;
use flate2::read::MultiGzDecoder;
use percent_encoding::percent_decode_str;
use ureq::http::Request;
use ureq::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, HOST, LOCATION, PROXY_AUTHORIZATION};
pub(crate) use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, Body, SendBody};
use url::{Position, Url};

use super::Loader;
use crate::error::{Error, ErrorKind, Result};
pub(crate) use tls::{Identity, Trust};

/// Python and Go both give up after this many.
pub(crate) const MOST_REDIRECTS: usize = 10;

/// The program whose rules for proxies and certificates apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tool {
    Ansible,
    /// kustomize and KubeKey.
    Go,
}

pub(crate) struct Client<'a> {
    pub loader: &'a Loader,
    pub like: Tool,
    pub trust: Trust,
    pub identity: Option<Identity>,
    pub uses_proxy: bool,
    /// How long to wait for a connection, and for each piece of the answer.
    pub timeout: Duration,
}

impl Client<'_> {
    /// Sends a GET. A login in `url` is not sent.
    pub fn get(&self, url: &Url, headers: HeaderMap) -> Result<Response> {
        self.send(Method::GET, url, headers, None)
    }

    /// Sends a request, whose body comes with its length. Only a GET can go through a plain proxy.
    pub fn send(
        &self,
        method: Method,
        url: &Url,
        mut headers: HeaderMap,
        body: Option<(&mut dyn Read, u64)>,
    ) -> Result<Response> {
        if !matches!(url.scheme(), "http" | "https") {
            let message = format!("kkvars can't fetch a URL that starts with {}:", url.scheme());
            return Err(Error::unsupported(message));
        }
        let proxy =
            if self.uses_proxy { proxy::for_url(url, self.like, self.loader)? } else { None };

        // Proxies tunnel only TLS. A plain request goes to the proxy, and names the whole URL.
        let (mut server, mut tunnel, mut forwarded_to) = (origin(url), None, None);
        match proxy {
            Some(proxy) if url.scheme() == "https" => {
                tunnel =
                    Some(ureq::Proxy::new(proxy.as_str()).map_err(|cause| failure(url, cause))?);
            }
            Some(proxy) => {
                let host = &url[Position::BeforeHost..Position::AfterPort];
                headers.entry(HOST).or_insert(header_value(host)?);
                if let Some(login) = Login::in_url(&proxy) {
                    headers.insert(PROXY_AUTHORIZATION, login.basic()?);
                }
                forwarded_to = Some(server);
                server = origin(&proxy);
            }
            None => {}
        }

        let config = Agent::config_builder()
            .proxy(tunnel)
            .accept("")
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(self.timeout))
            .timeout_per_read(Some(self.timeout))
            .timeout_per_write(Some(self.timeout))
            .build();
        let connector = ConnectProxyConnector::default()
            .chain(TcpConnector::default())
            .chain(tls::TlsConnector {
                trust: self.trust.clone(),
                identity: self.identity.clone(),
                like: self.like,
            })
            .chain(forward::ForwardConnector { origin: forwarded_to });
        let agent = Agent::with_parts(config, connector, DefaultResolver::default());
        let target = format!("{server}{}", path_and_query(url));
        let request = Request::builder().method(method).uri(target).body(());
        let mut request = request.map_err(|cause| failure(url, cause))?;
        *request.headers_mut() = headers;
        let response = match body {
            Some((content, length)) => {
                request.headers_mut().insert(CONTENT_LENGTH, length.into());
                agent.run(request.map(|()| SendBody::from_reader(content)))
            }
            None => agent.run(request),
        };
        let (head, body) = response.map_err(|cause| failure(url, cause))?.into_parts();
        Ok(Response { url: url.clone(), status: head.status, headers: head.headers, body })
    }
}

pub(crate) struct Response {
    url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Body,
}

impl Response {
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The bytes as the server sends them, whatever its status.
    pub fn body(self) -> impl Read {
        self.body.into_reader()
    }

    /// Where the server sends the client next, if it does.
    pub fn redirect(&self) -> Result<Option<Url>> {
        let is_redirect = matches!(self.status.as_u16(), 301 | 302 | 303 | 307 | 308);
        match self.headers.get(LOCATION) {
            Some(location) if is_redirect => {
                let next = self.url.join(&String::from_utf8_lossy(location.as_bytes()));
                next.map(Some).map_err(|cause| failure(&self.url, cause))
            }
            _ => Ok(None),
        }
    }

    /// The content of a successful answer, unpacked. Any other answer is an error.
    pub fn content(self) -> Result<Box<dyn Read>> {
        if !self.status.is_success() {
            return Err(failure(&self.url, format!("the server answered {}", self.status)));
        }
        let content = self.body.into_reader();
        match self.headers.get(CONTENT_ENCODING) {
            Some(encoding) if encoding.as_bytes().eq_ignore_ascii_case(b"gzip") => {
                Ok(Box::new(MultiGzDecoder::new(content)))
            }
            _ => Ok(Box::new(content)),
        }
    }
}

pub(crate) struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    /// From `scheme://user:password@host`.
    pub fn in_url(url: &Url) -> Option<Self> {
        if url.username().is_empty() && url.password().is_none() {
            return None;
        }
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        Some(Self {
            user: decoded(url.username()),
            password: decoded(url.password().unwrap_or_default()),
        })
    }

    /// The header for Basic authentication, from which anyone can read the password.
    pub fn basic(&self) -> Result<HeaderValue> {
        let pair = format!("{}:{}", self.user, self.password);
        header_value(&format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(pair)))
    }
}

/// Whether a password that is meant for `first` may follow a redirect to `next`: only to the same
/// server, or from its HTTP to its HTTPS.
pub(crate) fn may_share_password(first: &Url, next: &Url) -> bool {
    let has_usual_ports = first.port().is_none() && next.port().is_none();
    let is_upgrade = next.scheme() == "https" && first.host() == next.host() && has_usual_ports;
    first.origin() == next.origin() || is_upgrade
}

pub(crate) fn header_value(text: &str) -> Result<HeaderValue> {
    HeaderValue::from_bytes(text.as_bytes())
        .map_err(|_| Error::invalid("an HTTP header can't hold a line break or control character"))
}

pub(crate) fn path_and_query(url: &Url) -> &str {
    &url[Position::BeforePath..Position::AfterQuery]
}

pub(crate) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

/// Names the URL without its login and its query, which may hold a token.
pub(crate) fn failure(url: &Url, cause: impl Display) -> Error {
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let message = format!("{}://{host}{} can't be fetched: {cause}", url.scheme(), url.path());
    Error::new(ErrorKind::Io, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_stays_with_its_server_and_never_leaves_https() {
        for (first, next, shares) in [
            ("http://a.example/x", "http://a.example:80/y", true),
            ("http://a.example/x", "https://a.example/x", true),
            ("https://a.example/x", "http://a.example/x", false),
            ("http://a.example/x", "https://a.example:8443/x", false),
            ("https://a.example/x", "https://b.a.example/x", false),
        ] {
            let (first, next) = (first.parse().unwrap(), next.parse().unwrap());
            assert_eq!(may_share_password(&first, &next), shares, "{first} to {next}");
        }
    }
}
