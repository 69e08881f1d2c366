//! The names that a certificate is good for.

use std::fmt;
use std::net::IpAddr;

use x509_cert::der;
use x509_cert::der::asn1::{Ia5String, OctetString};
use x509_cert::ext::pkix::name::GeneralName;

const LONGEST_HOST_NAME: usize = 253;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AltName {
    Host(String),
    Address(IpAddr),
}

impl AltName {
    /// An address, or a host name as Kubernetes allows it, which may start with `*.`.
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(address) = text.parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        let is_label = |label: &str| {
            let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
            !label.is_empty() && label.trim_matches('-') == label && label.chars().all(is_allowed)
        };
        let mut labels = text.strip_prefix("*.").unwrap_or(text).split('.');
        if text.len() <= LONGEST_HOST_NAME && labels.all(is_label) {
            Some(Self::Host(text.to_owned()))
        } else {
            None
        }
    }

    pub fn encoded(&self) -> der::Result<GeneralName> {
        Ok(match self {
            Self::Host(name) => GeneralName::DnsName(Ia5String::new(name)?),
            Self::Address(IpAddr::V4(address)) => {
                GeneralName::IpAddress(OctetString::new(address.octets())?)
            }
            Self::Address(IpAddr::V6(address)) => {
                GeneralName::IpAddress(OctetString::new(address.octets())?)
            }
        })
    }

    pub fn is_covered_by(&self, listed: &GeneralName) -> bool {
        let (Self::Host(name), GeneralName::DnsName(pattern)) = (self, listed) else {
            return self.encoded().as_ref() == Ok(listed);
        };
        let pattern = pattern.as_str().to_ascii_lowercase();
        match (pattern.strip_prefix("*."), name.split_once('.')) {
            (Some(domain), Some((_, parent))) => domain == parent,
            _ => pattern == *name,
        }
    }
}

impl fmt::Display for AltName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(name) => name.fmt(f),
            Self::Address(address) => address.fmt(f),
        }
    }
}
