//! What the modules that speak HTTP share.

use std::io::{self, Read};
use std::time::Duration;

use url::Url;

use super::Job;
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::project::https::header::{AUTHORIZATION, COOKIE};
use crate::project::https::{
    self, Client, HeaderMap, HeaderName, Login, MOST_REDIRECTS, Response, Tool, Trust, header_value,
};
use crate::value::Value;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Go's default client: the system's authorities, and the environment's proxy.
pub(super) fn client<'a>(job: &Job<'a>, timeout: Duration) -> Client<'a> {
    let (loader, trust) = (job.loader, Trust::System);
    Client { loader, like: Tool::Go, trust, identity: None, uses_proxy: true, timeout }
}

/// An address without a scheme is plain HTTP.
pub(super) fn parse_url(text: &str) -> Result<Url> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    Url::parse(&format!("{scheme}{text}"))
        .map_err(|cause| Error::invalid(format!("the URL is not valid: {cause}")))
}

/// The headers that `username`, `password`, `token` and `headers` in `settings` ask for. Each
/// overrides those before it, and all override a login in the URL.
pub(super) fn headers(url: &Url, settings: &Value) -> Result<HeaderMap> {
    let field = |name| match settings.get(name) {
        Some(value) if !value.is_null() => value.text().into_owned(),
        _ => String::new(),
    };
    let mut headers = HeaderMap::new();
    let login = Login { user: field("username"), password: field("password") };
    if !field("token").is_empty() {
        headers.insert(AUTHORIZATION, header_value(&format!("Bearer {}", field("token")))?);
    } else if !login.user.is_empty() && !login.password.is_empty() {
        headers.insert(AUTHORIZATION, login.basic()?);
    } else if let Some(login) = Login::in_url(url) {
        headers.insert(AUTHORIZATION, login.basic()?);
    }
    let Some(more) = settings.get("headers").filter(|more| !more.is_null()) else {
        return Ok(headers);
    };
    let more = more.as_map().ok_or_else(|| Error::invalid("'headers' must be a map"))?;
    for (name, value) in more.iter() {
        let header = HeaderName::try_from(&*name.text())
            .map_err(|_| Error::invalid(format!("'{}' can't name a header", name.shown())))?;
        headers.insert(header, header_value(&value.text())?);
    }
    Ok(headers)
}

/// A GET that follows redirects. A login stays with the server that it is meant for.
pub(super) fn get(client: &Client, first: &Url, mut headers: HeaderMap) -> Result<Response> {
    let mut url = first.clone();
    for _ in 0..=MOST_REDIRECTS {
        let response = client.get(&url, headers.clone())?;
        let Some(next) = response.redirect()? else { return Ok(response) };
        if !https::may_share_password(first, &next) {
            headers.remove(AUTHORIZATION);
            headers.remove(COOKIE);
        }
        url = next;
    }
    Err(https::failure(first, "it redirects too often"))
}

/// All of an answer that is to be held in memory.
pub(super) fn read_whole(job: &Job, response: Response) -> Result<Vec<u8>> {
    let (url, mut whole) = (response.url().clone(), Vec::new());
    let unreadable = |cause| https::failure(&url, cause);
    drain(job, &mut response.body(), unreadable, |piece| {
        whole.extend_from_slice(piece);
        job.loader.limits().check(Limit::ValueSize, whole.len())
    })?;
    Ok(whole)
}

/// Hands each piece of `input` to `take`, until its end or Ctrl-C.
pub(super) fn drain(
    job: &Job,
    input: &mut dyn Read,
    unreadable: impl Fn(io::Error) -> Error,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut buffer = vec![0; 128 * 1024];
    loop {
        job.check_cancelled()?;
        match input.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => take(&buffer[..length])?,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(unreadable(cause)),
        }
    }
}
