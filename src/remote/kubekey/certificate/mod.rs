//! `gen_cert`: a key and its certificate, on the controller.

mod names;
mod x509;

use std::time::Duration;

use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::arguments::{Form, Parameters};
use super::output_file::OutputFile;
use super::{Job, answer};
use crate::error::{Error, Result};
use crate::value::Map;
use names::AltName;
use x509::{Authority, Order};

pub(super) const PARAMETERS: Parameters = &[
    ("cn", Form::Text),
    ("out_key", Form::Text),
    ("out_cert", Form::Text),
    ("policy", Form::Text),
    ("root_key", Form::Text),
    ("root_cert", Form::Text),
    ("sans", Form::Texts),
    ("date", Form::Text),
    ("is_ca", Form::Flag),
];

const TEN_YEARS: Duration = Duration::from_secs(87_600 * 3600);

/// Hosts that ask for the same files at once must not leave one's key with another's certificate.
static TURN: Mutex<()> = Mutex::new(());

pub(super) fn run(job: &Job) -> Result<Map> {
    let args = &job.args;
    let policy = args.text("policy").unwrap_or_default();
    if !["Always", "IfNotPresent", "None"].contains(&policy) {
        return Err(args.wrong("policy", "must be Always, IfNotPresent or None"));
    }
    let (key_path, certificate_path) = (args.required("out_key")?, args.required("out_cert")?);
    let common_name = args.required("cn")?;
    let lifetime = args.duration("date")?.filter(|time| !time.is_zero()).unwrap_or(TEN_YEARS);

    let _turn = TURN.lock();
    let authority = match (args.text("root_key"), args.text("root_cert")) {
        (Some(key), Some(certificate)) => Some(Authority {
            key: parse_key(key, &job.loader.read(key)?.data)?,
            certificate: parse_certificate(certificate, &job.loader.read(certificate)?.data)?,
        }),
        _ => None,
    };
    let order = Order {
        common_name,
        lifetime,
        names: if authority.is_some() { alt_names(job) } else { own_name(common_name) },
        is_authority: authority.is_none() || args.flag("is_ca"),
        issuer: authority.as_ref(),
    };
    if policy != "Always" {
        match fault_of_pair(job, key_path, certificate_path, &order)? {
            None => return Ok(answer("skip")),
            Some(fault) if policy == "None" => return Err(fault),
            Some(_) => {}
        }
    }

    let pair = order.issue()?;
    let mut key = OutputFile::create(job.loader, key_path, 0o600)?;
    let mut certificate = OutputFile::create(job.loader, certificate_path, 0o644)?;
    key.append(pair.key.as_bytes())?;
    certificate.append(pair.certificate.as_bytes())?;
    key.finish()?;
    certificate.finish()?;
    Ok(answer("success"))
}

fn own_name(common_name: &str) -> Vec<AltName> {
    if common_name.is_ascii() { vec![AltName::Host(common_name.to_owned())] } else { Vec::new() }
}

/// `sans` and the names of the loopback, each once.
fn alt_names(job: &Job) -> Vec<AltName> {
    let mut names = Vec::new();
    for text in ["localhost", "127.0.0.1", "::1"].into_iter().chain(job.args.texts("sans")) {
        match AltName::parse(text) {
            Some(name) => names.push(name),
            None if text.is_empty() => {}
            None => {
                let problem = format!(
                    "has '{text}', which is no address or host name in lower case, and is left out"
                );
                job.loader.warn(job.args.secrets().mask_error(job.args.wrong("sans", &problem)));
            }
        }
    }
    names.sort();
    names.dedup();
    names
}

/// Why the pair on disk won't do. A file that is there but can't be read is an `Err`, since it may
/// be a good one.
fn fault_of_pair(job: &Job, key: &str, certificate: &str, order: &Order) -> Result<Option<Error>> {
    for path in [key, certificate] {
        if !job.loader.exists(path) {
            return Ok(Some(Error::io(path, "no such file")));
        }
    }
    if let Err(fault) = parse_key(key, &job.loader.read(key)?.data) {
        return Ok(Some(fault));
    }
    Ok(match parse_certificate(certificate, &job.loader.read(certificate)?.data) {
        Ok(found) => order.verify(&found).err().map(|fault| Error::io(certificate, fault)),
        Err(fault) => Some(fault),
    })
}

fn parse_key(path: &str, pem: &[u8]) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(without_bom(pem))
        .map_err(|_| Error::io(path, "this holds no private key in PEM"))
}

/// The first in the file.
fn parse_certificate(path: &str, pem: &[u8]) -> Result<Certificate> {
    let der = CertificateDer::from_pem_slice(without_bom(pem))
        .map_err(|_| Error::io(path, "this holds no certificate in PEM"))?;
    Certificate::from_der(&der).map_err(|cause| Error::io(path, cause))
}

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
