//! TLS to PostgreSQL, with the meanings that `psql` gives to `sslmode`.

use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::Result;
use crate::state::backend::failure;

/// The parameters of a URL that the driver doesn't know.
pub(super) struct Settings {
    mode: Option<String>,
    authorities: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl Settings {
    pub fn from_environment() -> Self {
        let names = ["PGSSLMODE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY"];
        let [mode, authorities, certificate, key] =
            names.map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()));
        Self { mode, authorities, certificate, key }
    }

    /// Keeps a parameter if it is about TLS, and says whether it was.
    pub fn take(&mut self, name: &str, value: String) -> bool {
        match name {
            "sslmode" => self.mode = Some(value),
            "sslrootcert" => self.authorities = Some(value),
            "sslcert" => self.certificate = Some(value),
            "sslkey" => self.key = Some(value),
            _ => return false,
        }
        true
    }

    pub fn connector(&self) -> Result<(SslMode, MakeRustlsConnect)> {
        let authorities = self.authorities.as_deref();
        let default = if authorities == Some("system") { "verify-full" } else { "prefer" };
        let name = self.mode.as_deref().unwrap_or(default);
        let (mode, checks_issuer) = match name {
            "disable" => (SslMode::Disable, false),
            "allow" | "prefer" => (SslMode::Prefer, authorities.is_some()),
            "require" => (SslMode::Require, authorities.is_some()),
            "verify-ca" | "verify-full" => (SslMode::Require, true),
            _ => {
                return Err(failure(
                    "sslmode must be disable, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let trusted = match authorities {
            _ if !checks_issuer => None,
            None | Some("system") => Some(rustls_native_certs::load_native_certs().certs),
            Some(file) => Some(certificates(file)?),
        };
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no CMake")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(failure)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                trusted,
                checks_name: name == "verify-full",
                algorithms,
            }));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|cause| failure(cause).context(key))?;
                builder.with_client_auth_cert(certificates(certificate)?, key).map_err(failure)?
            }
            _ => return Err(failure("sslcert and sslkey must be given together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((mode, MakeRustlsConnect::new(config)))
    }
}

fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => {
            Err(failure("it holds no PEM certificate").context(file))
        }
        read => read.map_err(|cause| failure(cause).context(file)),
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` encrypts without asking who the server is.
    trusted: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A self-signed certificate that is itself on the list is pinned, and has no chain to check.
        if let Some(trusted) =
            self.trusted.as_ref().filter(|trusted| !trusted.contains(certificate))
        {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
