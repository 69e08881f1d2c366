//! `oci://`: a repository on a server that speaks OCI's distribution protocol.

use std::cell::RefCell;
use std::io::Read;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;
use url::Url;

use super::Repository;
use super::manifest::{Descriptor, MEDIA_TYPES, Manifest};
use super::reference::Reference;
use crate::error::{Error, Result};
use crate::project::https::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE,
};
use crate::project::https::{
    self, Client, HeaderMap, HeaderValue, Identity, Login, Method, Response, StatusCode, Trust,
    header_value,
};
use crate::remote::kubekey::{Job, failure, http};

/// How long a registry may be silent. It checks a large blob before it answers.
const PATIENCE: Duration = Duration::from_secs(300);

/// An entry of `auths`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Access {
    registry: Option<String>,
    username: Option<String>,
    password: Option<String>,
    skip_tls_verify: Option<bool>,
    plain_http: Option<bool>,
    ca_file: Option<String>,
    cert_file: Option<String>,
    key_file: Option<String>,
}

fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

impl Access {
    /// The first entry for `registry`. An entry may name a project after it.
    fn find(job: &Job, registry: &str) -> Result<Self> {
        let written = job.args.get("auths").cloned().unwrap_or_default().revealed();
        // The cause is left out, since it may quote a password.
        let entries: Option<Vec<Self>> = serde_json::to_value(&written)
            .and_then(serde_json::from_value)
            .map_err(|_| job.args.wrong("auths", "must be a list of maps of texts and flags"))?;
        let is_for_it = |entry: &Self| {
            given(&entry.registry).and_then(|it| it.split('/').next()) == Some(registry)
        };
        Ok(entries.into_iter().flatten().find(is_for_it).unwrap_or_default())
    }

    /// As in KubeKey, no proxy is used.
    fn client<'a>(&self, job: &Job<'a>) -> Result<Client<'a>> {
        let mut client = Client { uses_proxy: false, ..http::client(job, PATIENCE) };
        if self.skip_tls_verify == Some(true) {
            client.trust = Trust::Anyone;
        } else if let Some(path) = given(&self.ca_file) {
            client.trust = Trust::from_pem(&job.loader.read(path)?.data)
                .map_err(|error| Error::io(path, error.message()))?;
        }
        if let (Some(certificate), Some(key)) = (given(&self.cert_file), given(&self.key_file)) {
            let (chain, key) = (job.loader.read(certificate)?.data, job.loader.read(key)?.data);
            let identity = Identity::from_pem(&chain, &key);
            client.identity = Some(identity.map_err(|it| Error::io(certificate, it.message()))?);
        }
        Ok(client)
    }
}

pub(super) struct Registry<'a> {
    job: &'a Job<'a>,
    image: Reference,
    /// `/v2/REPOSITORY/` on the server.
    base: Url,
    client: Client<'a>,
    login: Option<Login>,
    /// What answered the server's last challenge.
    authorization: RefCell<Option<HeaderValue>>,
}

impl<'a> Registry<'a> {
    pub fn new(job: &'a Job, image: Reference) -> Result<Self> {
        let access = Access::find(job, &image.registry)?;
        let scheme = if access.plain_http == Some(true) { "http" } else { "https" };
        let base =
            http::parse_url(&format!("{scheme}://{}/v2/{}/", image.host(), image.repository))?;
        let login = given(&access.username).map(|user| Login {
            user: user.to_owned(),
            password: access.password.clone().unwrap_or_default(),
        });
        let client = access.client(job)?;
        Ok(Self { job, image, base, client, login, authorization: RefCell::default() })
    }

    fn url(&self, path: &str) -> Result<Url> {
        self.base.join(path).map_err(|cause| https::failure(&self.base, cause))
    }

    fn headers_for(&self, url: &Url) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, header_value(&format!("{}, */*", MEDIA_TYPES.join(", ")))?);
        if let Some(authorization) = &*self.authorization.borrow()
            && https::may_share_password(&self.base, url)
        {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        Ok(headers)
    }

    /// Makes a request, and once more after a login if the server asks for one.
    fn ask(&self, url: &Url, request: impl Fn(HeaderMap) -> Result<Response>) -> Result<Response> {
        let response = request(self.headers_for(url)?)?;
        let is_own = https::may_share_password(&self.base, response.url());
        let challenge = match response.headers.get(WWW_AUTHENTICATE) {
            Some(challenge) if is_own && response.status == StatusCode::UNAUTHORIZED => challenge,
            _ => return Ok(response),
        };
        let challenge = String::from_utf8_lossy(challenge.as_bytes());
        let authorization = match &self.login {
            _ if challenge.to_lowercase().starts_with("bearer") => self.token(&challenge)?,
            Some(login) => login.basic()?,
            None => return Ok(response),
        };
        self.authorization.replace(Some(authorization));
        request(self.headers_for(url)?)
    }

    /// Gets a token from the service that a `Bearer` challenge names.
    fn token(&self, challenge: &str) -> Result<HeaderValue> {
        static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"([[:word:]]+)=(?:"([^"]*)"|([^, ]*))"#).expect("the pattern is valid")
        });
        let parameter = |name: &str| {
            let mut all = PARAMETER.captures_iter(challenge);
            let found = all.find(|found| found[1].eq_ignore_ascii_case(name))?;
            Some(found.get(2).or(found.get(3))?.as_str())
        };
        let mut url = Url::parse(parameter("realm").unwrap_or_default())
            .map_err(|_| failure("the registry wants a token, and doesn't say from where"))?;
        url.query_pairs_mut().extend_pairs(parameter("service").map(|name| ("service", name)));
        for scope in parameter("scope").unwrap_or_default().split_whitespace() {
            url.query_pairs_mut().append_pair("scope", scope);
        }
        let mut headers = HeaderMap::new();
        if let Some(login) = &self.login {
            if self.base.scheme() == "https" && url.scheme() != "https" {
                return Err(https::failure(&url, "the password would be sent unencrypted"));
            }
            headers.insert(AUTHORIZATION, login.basic()?);
        }
        let response = self.successful(http::get(&self.client, &url, headers)?)?;
        let reply: Json =
            serde_json::from_slice(&http::read_whole(self.job, response)?).unwrap_or_default();
        match reply["token"].as_str().or(reply["access_token"].as_str()) {
            Some(token) => header_value(&format!("Bearer {token}")),
            None => Err(https::failure(&url, "the answer holds no token")),
        }
    }

    fn get(&self, path: &str) -> Result<Response> {
        let url = self.url(path)?;
        self.successful(self.ask(&url, |headers| http::get(&self.client, &url, headers))?)
    }

    fn successful(&self, response: Response) -> Result<Response> {
        if response.status.is_success() {
            return Ok(response);
        }
        let mut message = format!("{} answered {}", https::origin(response.url()), response.status);
        let body = http::read_whole(self.job, response).unwrap_or_default();
        let said: Json = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(why) = said["errors"][0]["message"].as_str() {
            message += &format!(": {why}");
        }
        Err(failure(message))
    }
}

impl Repository for Registry<'_> {
    fn reference(&self) -> &Reference {
        &self.image
    }

    fn manifest(&self, version: &str) -> Result<Vec<u8>> {
        http::read_whole(self.job, self.get(&format!("manifests/{version}"))?)
    }

    fn put_manifest(&self, version: &str, manifest: &Manifest) -> Result<()> {
        let url = self.url(&format!("manifests/{version}"))?;
        let response = self.ask(&url, |mut headers| {
            headers.insert(CONTENT_TYPE, header_value(manifest.media_type)?);
            let length = manifest.bytes.len() as u64;
            self.client.send(Method::PUT, &url, headers, Some((&mut &manifest.bytes[..], length)))
        })?;
        self.successful(response).map(drop)
    }

    /// A registry that keeps its blobs elsewhere answers with a redirect.
    fn has_blob(&self, blob: &Descriptor) -> Result<bool> {
        let url = self.url(&format!("blobs/{}", blob.digest.as_str()))?;
        let response =
            self.ask(&url, |headers| self.client.send(Method::HEAD, &url, headers, None))?;
        Ok(response.status.is_success() || response.status == StatusCode::TEMPORARY_REDIRECT)
    }

    fn blob(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.get(&format!("blobs/{}", blob.digest.as_str()))?.body()))
    }

    /// The content can be sent only once. Opening the upload has just renewed the login.
    fn put_blob(&self, blob: &Descriptor, content: &mut dyn Read) -> Result<()> {
        let uploads = self.url("blobs/uploads/")?;
        let opened = self.successful(self.ask(&uploads, |headers| {
            self.client.send(Method::POST, &uploads, headers, Some((&mut std::io::empty(), 0)))
        })?)?;
        let location = opened.headers.get(LOCATION).and_then(|place| place.to_str().ok());
        let Some(Ok(mut url)) = location.map(|place| uploads.join(place)) else {
            return Err(failure("the registry doesn't say where to upload a blob"));
        };
        url.query_pairs_mut().append_pair("digest", blob.digest.as_str());
        let mut headers = self.headers_for(&url)?;
        headers.insert(CONTENT_TYPE, header_value("application/octet-stream")?);
        let response = self.client.send(Method::PUT, &url, headers, Some((content, blob.size)))?;
        self.successful(response).map(drop)
    }
}
