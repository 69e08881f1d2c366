//! Answers a server that asks for a login, with Digest (RFC 7616) or Basic authentication.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;
use sha2::Digest;
use url::Url;

use crate::error::{Error, Result};
use crate::project::https::header::WWW_AUTHENTICATE;
use crate::project::https::{HeaderMap, HeaderValue, Login, failure, header_value, path_and_query};

/// One way to log in that a server offers, such as `Digest realm="files", nonce="abc"`.
struct Challenge {
    /// In lower case, as are the parameters' names.
    scheme: String,
    parameters: HashMap<String, String>,
}

/// The `Authorization` header for a 401 with these headers. The password itself is only sent to a
/// server that offers Basic and no Digest.
pub(super) fn answer(login: &Login, url: &Url, headers: &HeaderMap) -> Result<HeaderValue> {
    let challenges = challenges(headers);
    let mut digests = challenges.iter().filter(|offer| offer.scheme == "digest").peekable();
    if digests.peek().is_some() {
        return match digests.find_map(|offer| digest(login, path_and_query(url), offer)) {
            Some(answer) => header_value(&answer),
            None => Err(Error::unsupported(
                "kkvars does not know the kind of Digest authentication that the server asks for",
            )),
        };
    }
    if challenges.iter().any(|offer| offer.scheme == "basic") {
        return login.basic();
    }
    Err(failure(url, "the server answered 401, and offers neither Basic nor Digest authentication"))
}

fn challenges(headers: &HeaderMap) -> Vec<Challenge> {
    // A word alone starts a challenge, and a word with a value is one of its parameters.
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?"#)
            .expect("a constant pattern")
    });
    let mut challenges: Vec<Challenge> = Vec::new();
    for header in headers.get_all(WWW_AUTHENTICATE) {
        for item in ITEM.captures_iter(&String::from_utf8_lossy(header.as_bytes())) {
            let name = item[1].to_lowercase();
            match (item.get(2).or(item.get(3)), challenges.last_mut()) {
                (Some(value), Some(challenge)) => {
                    challenge.parameters.insert(name, value.as_str().replace("\\\"", "\""));
                }
                (Some(_), None) => {}
                (None, _) => {
                    challenges.push(Challenge { scheme: name, parameters: HashMap::default() })
                }
            }
        }
    }
    challenges
}

/// `None` if the challenge is incomplete, or of a kind that isn't known.
fn digest(login: &Login, path: &str, challenge: &Challenge) -> Option<String> {
    let parameter = |name: &str| challenge.parameters.get(name).map(String::as_str);
    let (realm, nonce) = (parameter("realm")?, parameter("nonce")?);
    let algorithm = parameter("algorithm").unwrap_or("MD5");
    let hash: fn(String) -> String = match algorithm.to_uppercase().as_str() {
        "MD5" => |text| hex::encode(md5::Md5::digest(text)),
        "SHA" => |text| hex::encode(sha1::Sha1::digest(text)),
        "SHA-256" => |text| hex::encode(sha2::Sha256::digest(text)),
        _ => return None,
    };
    let secret = hash(format!("{}:{realm}:{}", login.user, login.password));
    let request = hash(format!("GET:{path}"));

    let mut fields = vec![
        quoted("username", &login.user),
        quoted("realm", realm),
        quoted("nonce", nonce),
        quoted("uri", path),
        format!("algorithm={algorithm}"),
    ];
    let proof = match parameter("qop") {
        None => hash(format!("{secret}:{nonce}:{request}")),
        Some(offered) if offered.split(',').any(|quality| quality.trim() == "auth") => {
            let own_nonce = hex::encode(rand::random::<[u8; 8]>());
            fields.extend(["qop=auth, nc=00000001".to_owned(), quoted("cnonce", &own_nonce)]);
            hash(format!("{secret}:{nonce}:00000001:{own_nonce}:auth:{request}"))
        }
        Some(_) => return None,
    };
    fields.push(quoted("response", &proof));
    if let Some(opaque) = parameter("opaque") {
        fields.push(quoted("opaque", opaque));
    }
    Some(format!("Digest {}", fields.join(", ")))
}

fn quoted(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""))
}
