//! The TLS settings of the clients that reach a server.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it builds without CMake")]
pub(crate) fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Trusts the `authorities` in a PEM file, or else the system's.
pub(crate) fn tls(authorities: Option<&[u8]>, verifies: bool) -> TlsConfig {
    let roots: Vec<_> = match authorities {
        Some(pem) => parse_pem(pem)
            .filter_map(
                |item| if let Ok(PemItem::Certificate(root)) = item { Some(root) } else { None },
            )
            .collect(),
        None => {
            let system = rustls_native_certs::load_native_certs().certs;
            system.iter().map(|root| Certificate::from_der(root).to_owned()).collect()
        }
    };
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(cryptography())
        .root_certs(RootCerts::new_with_certs(&roots))
        .disable_verification(!verifies)
        .build()
}
