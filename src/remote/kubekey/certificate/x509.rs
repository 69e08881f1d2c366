//! Making and verifying certificates. `rsa` makes the keys, and the TLS library signs.

use std::time::{Duration, SystemTime};

use rsa::pkcs1::EncodeRsaPrivateKey;
use rsa::pkcs8::der::pem;
use rsa::pkcs8::{EncodePublicKey, LineEnding};
use rustls::SignatureScheme;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;
use sha1::{Digest, Sha1};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::asn1::{BitString, GeneralizedTime, OctetString, UtcTime, Utf8StringRef};
use x509_cert::der::oid::db::rfc4519::{COMMON_NAME, ORGANIZATION_NAME};
use x509_cert::der::oid::db::rfc5912::{
    ECDSA_WITH_SHA_256, ECDSA_WITH_SHA_384, SHA_256_WITH_RSA_ENCRYPTION,
};
use x509_cert::der::{self, Any, Decode, Encode};
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, KeyUsage, KeyUsages, SubjectAltName,
    SubjectKeyIdentifier,
};
use x509_cert::ext::{AsExtension, Extension};
use x509_cert::name::Name;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::time::{Time, Validity};
use x509_cert::{Certificate, TbsCertificate, Version};

use super::names::AltName;
use crate::error::Result;
use crate::remote::kubekey::failure;

const KEY_BITS: usize = 2048;

const SCHEMES: &[SignatureScheme] = &[
    SignatureScheme::RSA_PKCS1_SHA256,
    SignatureScheme::ECDSA_NISTP256_SHA256,
    SignatureScheme::ECDSA_NISTP384_SHA384,
];

/// The crates involved each have an error type of their own, and only its words are of use.
type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

pub(super) struct Authority {
    pub key: PrivateKeyDer<'static>,
    pub certificate: Certificate,
}

/// What a certificate is to say.
pub(super) struct Order<'a> {
    pub common_name: &'a str,
    pub lifetime: Duration,
    pub names: Vec<AltName>,
    pub is_authority: bool,
    /// Without one, the certificate signs itself.
    pub issuer: Option<&'a Authority>,
}

/// In PEM.
pub(super) struct Pair {
    pub key: String,
    pub certificate: String,
}

impl Order<'_> {
    /// A new key, and its certificate.
    pub fn issue(&self) -> Result<Pair> {
        self.make_pair().map_err(|cause| failure(format!("no certificate can be made: {cause}")))
    }

    fn make_pair(&self) -> Outcome<Pair> {
        let key = rsa::PrivateKey::new(&mut rand::rng(), KEY_BITS)?;
        let key_der = key.to_pkcs1_der()?;
        let own_key = PrivateKeyDer::Pkcs1(key_der.as_bytes().into());
        let signer = any_supported_type(self.issuer.map_or(&own_key, |issuer| &issuer.key))
            .ok()
            .and_then(|key| key.choose_scheme(SCHEMES))
            .ok_or("the root key must be RSA of 2048 to 4096 bits, P-256 or P-384")?;

        let public_key = Decode::from_der(key.to_public_key().to_public_key_der()?.as_bytes())?;
        let fields = self.fields(public_key, algorithm(signer.scheme()))?;
        let certificate = Certificate {
            signature: BitString::from_bytes(&signer.sign(&fields.to_der()?)?)?,
            signature_algorithm: fields.signature.clone(),
            tbs_certificate: fields,
        };
        if self.issuer.is_some_and(|issuer| !is_signed_by(&certificate, &issuer.certificate)) {
            return Err("root_key is not the key of root_cert".into());
        }
        Ok(Pair {
            key: key.to_pkcs1_pem(LineEnding::LF)?.to_string(),
            certificate: pem::encode_string("CERTIFICATE", LineEnding::LF, &certificate.to_der()?)
                .map_err(|cause| cause.to_string())?,
        })
    }

    fn fields(
        &self,
        public_key: SubjectPublicKeyInfoOwned,
        signature: AlgorithmIdentifierOwned,
    ) -> Outcome<TbsCertificate> {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?;
        let subject = subject(self.common_name)?;
        // Starting when its issuer does, it is good on a host whose clock is behind.
        let (issuer, not_before) = match self.issuer.map(|it| &it.certificate.tbs_certificate) {
            Some(issuer) => (issuer.subject.clone(), issuer.validity.not_before),
            None => (subject.clone(), time(now)?),
        };
        Ok(TbsCertificate {
            version: Version::V3,
            serial_number: rand::random_range(1..1_u64 << 63).into(),
            signature,
            issuer,
            validity: Validity { not_before, not_after: time(now + self.lifetime)? },
            extensions: Some(self.extensions(&subject, &public_key)?),
            subject,
            subject_public_key_info: public_key,
            issuer_unique_id: None,
            subject_unique_id: None,
        })
    }

    fn extensions(
        &self,
        subject: &Name,
        public_key: &SubjectPublicKeyInfoOwned,
    ) -> der::Result<Vec<Extension>> {
        let mut usages = KeyUsages::DigitalSignature | KeyUsages::KeyEncipherment;
        if self.is_authority {
            usages |= KeyUsages::KeyCertSign;
        }
        let constraints = BasicConstraints { ca: self.is_authority, path_len_constraint: None };
        let mut extensions = vec![
            KeyUsage(usages).to_extension(subject, &[])?,
            constraints.to_extension(subject, &[])?,
        ];
        if self.is_authority {
            let id = Sha1::digest(public_key.subject_public_key.raw_bytes());
            let id = SubjectKeyIdentifier(OctetString::new(id.to_vec())?);
            extensions.push(id.to_extension(subject, &[])?);
        }
        if let Some(issuer) = self.issuer
            && let Some((_, SubjectKeyIdentifier(id))) = issuer.certificate.tbs_certificate.get()?
        {
            let id = AuthorityKeyIdentifier { key_identifier: Some(id), ..Default::default() };
            extensions.push(id.to_extension(subject, &[])?);
        }
        if !self.names.is_empty() {
            let names = self.names.iter().map(AltName::encoded).collect::<der::Result<_>>()?;
            extensions.push(SubjectAltName(names).to_extension(subject, &[])?);
        }
        Ok(extensions)
    }

    /// Whether `found` may be kept. Any root may: a new one would disown all that the old signed.
    pub fn verify(&self, found: &Certificate) -> Outcome<()> {
        let Some(issuer) = self.issuer else { return Ok(()) };
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?;
        for (whose, certificate) in [("it", found), ("its root", &issuer.certificate)] {
            let Validity { not_before, not_after } = certificate.tbs_certificate.validity;
            if !(not_before.to_unix_duration()..=not_after.to_unix_duration()).contains(&now) {
                return Err(
                    format!("{whose} is valid only from {not_before} to {not_after}").into()
                );
            }
        }
        if !is_signed_by(found, &issuer.certificate) {
            return Err("root_cert did not sign it".into());
        }
        let listed = match found.tbs_certificate.get()? {
            Some((_, SubjectAltName(names))) => names,
            None => Vec::new(),
        };
        for name in &self.names {
            if !listed.iter().any(|listed| name.is_covered_by(listed)) {
                return Err(format!("it is not valid for {name}").into());
            }
        }
        Ok(())
    }
}

fn subject(common_name: &str) -> der::Result<Name> {
    let mut parts = Vec::new();
    for (oid, text) in [(ORGANIZATION_NAME, "kubekey"), (COMMON_NAME, common_name)] {
        let value = Any::encode_from(&Utf8StringRef::new(text)?)?;
        parts.push(vec![AttributeTypeAndValue { oid, value }].try_into()?);
    }
    Ok(parts.into())
}

/// RFC 5280 wants the short form up to 2049.
fn time(since_1970: Duration) -> der::Result<Time> {
    match UtcTime::from_unix_duration(since_1970) {
        Ok(time) => Ok(time.into()),
        Err(_) => Ok(GeneralizedTime::from_unix_duration(since_1970)?.into()),
    }
}

fn algorithm(scheme: SignatureScheme) -> AlgorithmIdentifierOwned {
    let (oid, parameters) = match scheme {
        SignatureScheme::ECDSA_NISTP256_SHA256 => (ECDSA_WITH_SHA_256, None),
        SignatureScheme::ECDSA_NISTP384_SHA384 => (ECDSA_WITH_SHA_384, None),
        _ => (SHA_256_WITH_RSA_ENCRYPTION, Some(Any::null())),
    };
    AlgorithmIdentifierOwned { oid, parameters }
}

#[allow(deprecated, reason = "ring builds without CMake")]
fn is_signed_by(certificate: &Certificate, issuer: &Certificate) -> bool {
    let (fields, issuer) = (&certificate.tbs_certificate, &issuer.tbs_certificate);
    let Ok(signed) = fields.to_der() else { return false };
    let key = issuer.subject_public_key_info.subject_public_key.raw_bytes();
    let signature = certificate.signature.raw_bytes();
    let algorithms = rustls::crypto::ring::default_provider().signature_verification_algorithms.all;
    fields.issuer == issuer.subject
        && algorithms.iter().any(|it| it.verify_signature(key, &signed, signature).is_ok())
}
