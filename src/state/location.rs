//! Where a state is, and how to say so without its password.

use std::sync::LazyLock;

use regex::Regex;

use super::backend::{Backend, failure};
use crate::error::Result;

/// A URL cut into parts by hand, since a URL parser would take a password with a bare `@`, `/` or `#` for a host.
#[cfg_attr(
    not(feature = "postgres"),
    allow(dead_code, reason = "only PostgreSQL has a use for every part")
)]
pub(super) struct Url<'t> {
    pub scheme: &'t str,
    pub user: &'t str,
    pub password: Option<&'t str>,
    /// The hosts, their ports and the database.
    pub address: &'t str,
    pub query: &'t str,
}

impl<'t> Url<'t> {
    pub fn split(location: &'t str) -> Option<Self> {
        static QUERY: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\?[a-z_]{4,}=").ok());
        let mistyped = || location.split_once(':').filter(|(scheme, _)| is_postgres(scheme));
        let (scheme, rest) = location.split_once("://").or_else(mistyped)?;
        let (rest, query) = match QUERY.as_ref()?.find(rest) {
            Some(start) => (&rest[..start.start()], &rest[start.start() + 1..]),
            None => (rest, ""),
        };
        let (login, address) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) =
            login.split_once(':').map_or((login, None), |(user, password)| (user, Some(password)));
        Some(Self { scheme, user, password, address, query })
    }

    /// Whether it is only hosts, numeric ports and a database. If not, it may be a misplaced password.
    pub fn has_plain_address(&self) -> bool {
        static ADDRESS: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r"^((\[[\w:.%]*\]|[\w.%-]*)(:\d{0,5})?,)*(\[[\w:.%]*\]|[\w.%-]*)(:\d{0,5})?(/[^?&=:]*)?$").ok()
        });
        ADDRESS.as_ref().is_some_and(|address| address.is_match(self.address))
    }
}

fn is_postgres(scheme: &str) -> bool {
    ["postgres", "postgresql"].iter().any(|known| scheme.trim().eq_ignore_ascii_case(known))
}

/// A state's path or URL as it may be shown or recorded: without a password or parameters.
pub fn redact(location: &str) -> String {
    match Url::split(location) {
        Some(url) if !url.has_plain_address() => format!("{}://...", url.scheme),
        Some(Url { scheme, user: "", address, .. }) => format!("{scheme}://{address}"),
        Some(Url { scheme, user, address, .. }) => format!("{scheme}://{user}@{address}"),
        None if location.contains("password=") => "the connection string".to_owned(),
        None => location.to_owned(),
    }
}

pub(super) fn backend(location: &str) -> Result<Box<dyn Backend>> {
    match Url::split(location) {
        #[cfg(feature = "postgres")]
        Some(url) if is_postgres(url.scheme) => Ok(Box::new(super::postgres::Postgres::new(&url)?)),
        #[cfg(feature = "sqlite")]
        None if !location.contains("password=") && !location.starts_with("host=") => {
            Ok(Box::new(super::sqlite::Sqlite::new(location)?))
        }
        _ => Err(failure("this kind of state is not supported").with_hint(
            "a state is a file's path (feature sqlite) or a postgres:// URL (feature postgres)",
        )),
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
            (".kkvars/state.db", ".kkvars/state.db"),
        ] {
            assert_eq!(redact(location), shown);
        }
    }
}
