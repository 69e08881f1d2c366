//! Where a state is, and how to say so without its password.

use std::sync::LazyLock;

use regex::Regex;

use super::backend::{Backend, failure};
use crate::error::Result;

pub(super) enum Location<'t> {
    File(&'t str),
    Url(Url<'t>),
    /// PostgreSQL's `host=db dbname=shop`.
    Keywords(&'t str),
}

/// A URL cut into parts by hand, since a URL parser would take a password with a bare `@`, `/` or
/// `#` for a host, and then quote it in an error.
#[cfg_attr(
    not(feature = "postgres"),
    allow(dead_code, reason = "only PostgreSQL has a use for every part")
)]
pub(super) struct Url<'t> {
    pub scheme: &'t str,
    pub user: &'t str,
    pub password: &'t str,
    /// The hosts, their ports and the database.
    pub address: &'t str,
    pub query: &'t str,
}

static KEYWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*\w+\s*=|password="));
static QUERY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?(ssl=|[a-z_]{4,}=|$)"));
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"(\[[\w:.%]*\]|[\w.%+~-]*)(:\d{0,5})?";
    pattern(&format!("^({host},)*{host}(/[^?&=:]*)?$"))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns in this file are valid")
}

impl<'t> Location<'t> {
    pub fn parse(text: &'t str) -> Self {
        // Nearly every command comes this way, and compiling a pattern takes longer than the rest.
        if !text.contains([':', '=']) {
            return Self::File(text);
        }
        if let Some((scheme, rest)) = text.split_once(':')
            && !scheme.contains('=')
        {
            match rest.strip_prefix("//") {
                Some(rest) => return Self::Url(Url::split(scheme, rest)),
                // A mistyped URL must not become a file with a password in its name.
                None if is_postgres(scheme) => return Self::Url(Url::split(scheme, rest)),
                None => {}
            }
        }
        if KEYWORD.is_match(text) { Self::Keywords(text) } else { Self::File(text) }
    }

    pub fn backend(&self) -> Result<Box<dyn Backend>> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::File(path) => Ok(Box::new(super::sqlite::Sqlite::new(path)?)),
            #[cfg(feature = "postgres")]
            Self::Url(url) if is_postgres(url.scheme) => {
                Ok(Box::new(super::postgres::Postgres::at_url(url)?))
            }
            #[cfg(feature = "postgres")]
            Self::Keywords(text) => Ok(Box::new(super::postgres::Postgres::new(text, Vec::new())?)),
            _ => Err(failure("this kind of state is not supported").with_hint(
                "a state is a file's path (feature sqlite), or a postgres:// URL or connection \
                 string (feature postgres)",
            )),
        }
    }
}

impl<'t> Url<'t> {
    fn split(scheme: &'t str, rest: &'t str) -> Self {
        let (rest, query) = match QUERY.find(rest) {
            Some(found) => (&rest[..found.start()], &rest[found.start() + 1..]),
            None => (rest, ""),
        };
        let (login, address) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Self { scheme, user, password, address, query }
    }

    /// Whether it is only hosts, numeric ports and a database. If not, it may be a misplaced
    /// password.
    pub fn has_plain_address(&self) -> bool {
        ADDRESS.is_match(self.address)
    }
}

fn is_postgres(scheme: &str) -> bool {
    ["postgres", "postgresql"].iter().any(|known| scheme.trim().eq_ignore_ascii_case(known))
}

/// Whether PostgreSQL's connection settings may hold something that must not be shown.
pub(super) fn may_hold_secret(settings: &str) -> bool {
    let settings = settings.to_ascii_lowercase();
    ["passw", "secret", "_key"].iter().any(|word| settings.contains(word))
}

/// A state's location as it may be shown or recorded: without a password or parameters.
#[doc(hidden)]
pub fn redact(location: &str) -> String {
    match Location::parse(location) {
        Location::File(path) => path.to_owned(),
        Location::Url(url) if !url.has_plain_address() => format!("{}://...", url.scheme),
        Location::Url(Url { scheme, user: "", address, .. }) => format!("{scheme}://{address}"),
        Location::Url(Url { scheme, user, address, .. }) => format!("{scheme}://{user}@{address}"),
        Location::Keywords(text) => {
            let harmless = ["host=", "port=", "dbname=", "user=", "service="];
            let mut shown: Vec<&str> = text.split_whitespace().collect();
            shown.retain(|word| harmless.iter().any(|keyword| word.starts_with(keyword)));
            if shown.is_empty() || may_hold_secret(text) {
                "the connection string".to_owned()
            } else {
                shown.join(" ")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn no_part_of_a_password_is_shown() {
        for (location, shown) in [
            ("postgres://ci:top@se/cr#e?t@db:5432/vars", "postgres://ci@db:5432/vars"),
            ("postgresql://db/vars?user=ci&password=top@secret", "postgresql://db/vars"),
            ("postgres://ci:topsecret/vars", "postgres://..."),
            ("mysql://ci:topsecret@[::1]:3306", "mysql://ci@[::1]:3306"),
            ("host=db password=topsecret", "the connection string"),
            ("dbname=vars password='a host=b://c'", "the connection string"),
            ("dbname=vars pasword=hidden host=db", "dbname=vars host=db"),
            (".kkvars/state.db", ".kkvars/state.db"),
            ("./env=prod/state.db", "./env=prod/state.db"),
        ] {
            assert_eq!(redact(location), shown);
        }
    }
}
