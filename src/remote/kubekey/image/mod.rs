//! `image`: copying container images between registries and folders.

mod folder;
mod manifest;
mod reference;
mod registry;

use std::io::Read;

use regex::Regex;

use super::arguments::{Form, Parameters};
use super::{Job, answer, failure};
use crate::error::{Error, Result};
use crate::limits::Limit;
use crate::remote::modules::support::map;
use crate::remote::secrets::SecretTexts;
use crate::value::{Map, Value};
use folder::Folder;
use manifest::{Descriptor, Manifest, Platform};
use reference::{Reference, is_digest};
use registry::Registry;

pub(super) const PARAMETERS: Parameters = &[
    ("manifests", Form::Texts),
    ("src", Form::Template),
    ("dest", Form::Template),
    ("platform", Form::Texts),
    ("pattern", Form::Text),
    ("policy", Form::Text),
    ("auths", Form::Data),
];

/// Indexes within indexes are rare, and go one level deep.
const DEEPEST_INDEX: usize = 4;

/// Where one image's manifests and blobs are kept.
trait Repository {
    fn reference(&self) -> &Reference;

    /// `version` is a tag or a digest.
    fn manifest(&self, version: &str) -> Result<Vec<u8>>;

    fn put_manifest(&self, version: &str, manifest: &Manifest) -> Result<()>;

    fn has_blob(&self, blob: &Descriptor) -> Result<bool>;

    fn blob(&self, blob: &Descriptor) -> Result<Box<dyn Read + '_>>;

    /// Keeps `content` only if it has the blob's digest.
    fn put_blob(&self, blob: &Descriptor, content: &mut dyn Read) -> Result<()>;
}

pub(super) fn run(job: &Job) -> Result<Map> {
    let args = &job.args;
    let (Some(source), Some(dest)) = (args.get("src"), args.get("dest")) else {
        return Err(args
            .wrong("src", "and 'dest' must be given")
            .with_hint("they replace the older pull, push and copy, which aren't supported"));
    };
    let is_strict = match args.text("policy") {
        None | Some("strict") => true,
        Some("warn") => false,
        Some(_) => return Err(args.wrong("policy", "must be strict or warn")),
    };
    let pattern = Regex::new(args.text("pattern").unwrap_or_default())
        .map_err(|_| args.wrong("pattern", "is no regular expression"))?;
    let mut names = args.texts("manifests");
    names.retain(|name| pattern.is_match(name));
    if names.is_empty() {
        return Ok(answer("skip"));
    }

    for name in names {
        let image = Reference::of_image(name)?;
        let (source, dest) = (place(job, source, &image)?, place(job, dest, &image)?);
        let copy = || {
            let (from, to) = (open(job, &source.text(), &image)?, open(job, &dest.text(), &image)?);
            Transfer { job, name, is_strict, from: &*from, to: &*to }.run()
        };
        copy()
            .map_err(|error| error.context(format!("image {name}")))
            .map_err(|error| hidden_if_secret(error, [&source, &dest]))?;
    }
    Ok(answer("success"))
}

/// `src` or `dest` for one image.
fn place(job: &Job, template: &Value, image: &Reference) -> Result<Value> {
    let reference = map! {
        "registry": &image.registry,
        "repository": &image.repository,
        "reference": &image.version,
    };
    job.renderer.render(template, &map! {"module": map! {"image": map! {"reference": reference}}})
}

/// A message may quote any part of a place.
fn hidden_if_secret(error: Error, places: [&Value; 2]) -> Error {
    let mut secrets = SecretTexts::default();
    for place in places.into_iter().filter(|place| place.is_secret()) {
        for part in place.text().split(['/', ':', '@']).skip(1) {
            secrets.add_text(part);
        }
    }
    secrets.mask_error(error)
}

fn open<'a>(job: &'a Job, place: &str, image: &Reference) -> Result<Box<dyn Repository + 'a>> {
    match place.trim().split_once("://") {
        Some(("oci", name)) => Ok(Box::new(Registry::new(job, Reference::parse(name)?)?)),
        Some(("local", path)) => Ok(Box::new(Folder::new(job, path, image.clone()))),
        _ => Err(Error::invalid(format!("'{place}' must start with oci:// or local://"))),
    }
}

/// One image on its way.
struct Transfer<'a> {
    job: &'a Job<'a>,
    name: &'a str,
    is_strict: bool,
    from: &'a dyn Repository,
    to: &'a dyn Repository,
}

impl Transfer<'_> {
    fn run(&self) -> Result<()> {
        let mut manifest = self.read(&self.from.reference().version)?;
        let wanted = self.job.args.texts("platform");
        if !wanted.is_empty() && !wanted.contains(&"all") {
            if let Some(config) = &manifest.parts.config {
                self.check_platform(config, &wanted)?;
            } else {
                let chosen = self.choose_platforms(&manifest, &wanted)?;
                if chosen.is_empty() {
                    return Ok(());
                }
                manifest = manifest.narrowed_to(&chosen)?;
            }
        }
        let version = &self.to.reference().version;
        if is_digest(version) && version != manifest.digest().as_str() {
            return Err(failure("what is copied lacks the digest that it is to be stored under")
                .with_hint("choosing platforms makes a new index, so set platform to all"));
        }
        self.copy(&manifest, version, 0)
    }

    fn read(&self, version: &str) -> Result<Manifest> {
        let manifest = Manifest::parse(self.from.manifest(version)?)?;
        if is_digest(version) && version != manifest.digest().as_str() {
            return Err(failure(format!("the manifest {version} has another digest")));
        }
        Ok(manifest)
    }

    fn check_platform(&self, config: &Descriptor, wanted: &[&str]) -> Result<()> {
        let size = usize::try_from(config.size).unwrap_or(usize::MAX);
        self.job.loader.limits().check(Limit::ValueSize, size)?;
        let content = std::io::BufReader::new(self.from.blob(config)?.take(config.size));
        let platform: Platform = serde_json::from_reader(content).map_err(manifest::unreadable)?;
        if wanted.iter().any(|wanted| platform.is(wanted)) {
            return Ok(());
        }
        self.lacks(format!("it is for {platform}, and not for {}", wanted.join(" or ")))
    }

    /// The positions of the wanted platforms in an index. Of several that fit, the last counts.
    fn choose_platforms(&self, index: &Manifest, wanted: &[&str]) -> Result<Vec<usize>> {
        let (mut chosen, mut missing) = (Vec::new(), Vec::new());
        for wanted in wanted {
            let fits = |entry: &Descriptor| entry.platform.as_ref().is_some_and(|it| it.is(wanted));
            match index.parts.manifests.iter().rposition(fits) {
                Some(position) => chosen.push(position),
                None => missing.push(*wanted),
            }
        }
        if !missing.is_empty() {
            self.lacks(format!("it has nothing for {}", missing.join(" or ")))?;
        }
        Ok(chosen)
    }

    /// Fails or warns, as `policy` says.
    fn lacks(&self, message: String) -> Result<()> {
        if self.is_strict {
            return Err(failure(message).with_hint("with policy: warn, the run goes on"));
        }
        let warning = failure(format!("image {}: {message}", self.name));
        self.job.loader.warn(self.job.args.secrets().mask_error(warning));
        Ok(())
    }

    /// What a manifest names goes first, so an image that can be found is whole.
    fn copy(&self, manifest: &Manifest, version: &str, depth: usize) -> Result<()> {
        if depth > DEEPEST_INDEX {
            return Err(failure(format!("its indexes are over {DEEPEST_INDEX} levels deep")));
        }
        for entry in &manifest.parts.manifests {
            let digest = entry.digest.as_str();
            self.copy(&self.read(digest)?, digest, depth + 1)?;
        }
        for blob in manifest.blobs() {
            self.job.check_cancelled()?;
            if !self.to.has_blob(blob)? {
                self.to.put_blob(blob, &mut self.from.blob(blob)?.take(blob.size))?;
            }
        }
        self.to.put_manifest(version, manifest)
    }
}
