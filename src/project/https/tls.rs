//! TLS, with the certificates that OpenSSL and Go accept.
//!
//! ureq's own TLS takes no verifier, and rustls' refuses a self-signed certificate even if it is
//! trusted.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme, StreamOwned,
};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
    TransportAdapter,
};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::Tool;
use crate::error::{Error, Result};

/// Which servers are believed.
#[derive(Clone, Debug)]
pub(crate) enum Trust {
    /// Those that the system's authorities vouch for.
    System,
    /// Those that have one of these certificates, or one that is signed by them.
    Only(Vec<CertificateDer<'static>>),
    Anyone,
}

impl Trust {
    pub fn from_pem(pem: &[u8]) -> Result<Self> {
        match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if !certificates.is_empty() => Ok(Self::Only(certificates)),
            _ => Err(Error::invalid("this is no list of PEM certificates")),
        }
    }
}

/// What a client shows to a server that asks who it is.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    chain: Vec<CertificateDer<'static>>,
    key: Arc<PrivateKeyDer<'static>>,
}

impl Identity {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self> {
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<Vec<_>, _>>();
        match (chain, PrivateKeyDer::from_pem_slice(key)) {
            (Ok(chain), Ok(key)) if !chain.is_empty() => Ok(Self { chain, key: Arc::new(key) }),
            _ => Err(Error::invalid("a client's certificate and its key must both be in PEM")),
        }
    }
}

fn system_certificates() -> &'static [CertificateDer<'static>] {
    static CERTIFICATES: LazyLock<Vec<CertificateDer>> = LazyLock::new(|| {
        let mut found = rustls_native_certs::load_native_certs().certs;
        // For Ansible and Go, `$SSL_CERT_FILE` adds to these. For the call above it replaces them.
        for folder in ["/etc/ssl/certs", "/etc/pki/tls/certs"] {
            let folder = Some(Path::new(folder));
            found.extend(rustls_native_certs::load_certs_from_paths(None, folder).certs);
        }
        found
    });
    &CERTIFICATES
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    like: Tool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let trusted = match &self.trust {
            Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::System => system_certificates(),
            Trust::Only(certificates) => certificates,
        };
        let parsed = ParsedCertificate::try_from(presented)?;
        if trusted.contains(presented) {
            check_dates(&decoded(presented)?, now)?;
        } else {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        match verify_server_name(&parsed, name) {
            Err(_) if self.like == Tool::Ansible && has_common_name(&decoded(presented)?, name) => {
            }
            outcome => outcome?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trust {
            // The certificate may be of a form that rustls can't even read.
            Trust::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls12_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.trust {
            Trust::Anyone => Ok(HandshakeSignatureValid::assertion()),
            _ => verify_tls13_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn decoded(certificate: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = &certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    Ok(())
}

/// For OpenSSL, the subject's common name counts in a certificate that lists no host names.
fn has_common_name(certificate: &Certificate, server: &ServerName<'_>) -> bool {
    let ServerName::DnsName(host) = server else { return false };
    let fields = &certificate.tbs_certificate;
    let may_fall_back = match fields.get::<SubjectAltName>() {
        Ok(Some((_, names))) => !names.0.iter().any(|name| matches!(name, GeneralName::DnsName(_))),
        Ok(None) => true,
        Err(_) => false,
    };
    let is_host = |name: &[u8]| name.eq_ignore_ascii_case(host.as_ref().as_bytes());
    let mut subject = fields.subject.0.iter().flat_map(|part| part.0.iter());
    may_fall_back && subject.any(|field| field.oid == COMMON_NAME && is_host(field.value.value()))
}

/// The step of ureq's connecting that starts TLS, if the URL asks for it.
#[derive(Debug)]
pub(super) struct TlsConnector {
    pub trust: Trust,
    pub identity: Option<Identity>,
    pub like: Tool,
}

impl TlsConnector {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but it builds without CMake"
    )]
    fn session(&self, server: ServerName<'static>) -> Result<ClientConnection, rustls::Error> {
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { trust: self.trust.clone(), like: self.like, algorithms };
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match &self.identity {
            Some(Identity { chain, key }) => {
                config.with_client_auth_cert(chain.clone(), key.clone_key())?
            }
            None => config.with_no_client_auth(),
        };
        ClientConnection::new(Arc::new(config), server)
    }
}

impl<In: Transport> Connector<In> for TlsConnector {
    type Out = Either<In, Tls>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        connection: Option<In>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let Some(connection) = connection else { return Ok(None) };
        if !details.needs_tls() {
            return Ok(Some(Either::A(connection)));
        }
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let server = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let mut session = self.session(server).map_err(io::Error::other)?;
        let mut socket = TransportAdapter::new(connection.boxed(), details.current_time.clone());
        socket.set_timeout(details.timeout);
        session.complete_io(&mut socket)?;
        let config = details.config;
        Ok(Some(Either::B(Tls {
            stream: StreamOwned::new(session, socket),
            buffers: LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size()),
        })))
    }
}

pub(super) struct Tls {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl std::fmt::Debug for Tls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

impl Transport for Tls {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, length: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..length])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let length = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(length);
        Ok(length > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
