//! Keeping Ansible's fact cache up to date.

#![allow(clippy::disallowed_methods, reason = "a run writes the cache")]

use std::io::{self, Write};
use std::path::Path;

use super::Runner;
use super::facts_modules::GATHERED;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::{self, HostLayer};
use crate::format::{JsonOptions, python_json};
use crate::inventory::HostId;
use crate::project::FactCache;
use crate::value::{Kind, Map, Value};

impl Runner<'_> {
    /// Writes all that is known of each of `hosts`.
    pub(super) fn cache_facts(&self, hosts: impl IntoIterator<Item = HostId>) -> Result<()> {
        let Some(cache) = self.loader.fact_cache()? else { return Ok(()) };
        let snapshot = self.store.snapshot();
        for host in hosts {
            let name = snapshot.inventory().name(host);
            if !snapshot.inventory().is_secret_name(name) {
                self.write_to_cache(&cache, name, snapshot.facts(host)?)?;
            }
        }
        Ok(())
    }

    /// Adds the facts that `write` gives to a delegate that isn't in the inventory.
    pub(super) fn cache_facts_of_outsider(&self, write: &flow::Write) -> Result<()> {
        let flow::Write::Variables { layer: HostLayer::Facts, vars, delegate: Some(name) } = write
        else {
            return Ok(());
        };
        let (text, snapshot) = (name.text(), self.store.snapshot());
        // A host may have reported the name, so it must not lead out of the folder.
        if name.holds_secret() || text.contains('/') || snapshot.inventory().host(&text).is_some() {
            return Ok(());
        }
        let Some(cache) = self.loader.fact_cache()? else { return Ok(()) };
        let earlier = self.loader.read_facts(&cache.file(&text), cache.timeout)?;
        let mut facts = earlier.unwrap_or_default();
        facts.extend(vars.iter());
        self.write_to_cache(&cache, &text, facts)
    }

    /// As in Ansible, a file that can't be written is only a warning.
    fn write_to_cache(&self, cache: &FactCache, host: &str, facts: Map) -> Result<()> {
        let facts = Value::from(self.without_secrets(facts));
        let text = if self.loader.has_older_templates() {
            python_json(&facts, &JsonOptions::default())?
        } else {
            as_payload(&facts)?
        };
        let file = cache.file(host);
        if let Err(cause) = replace_file(&cache.folder, &file, &text) {
            self.warn(Error::io(&file, cause).context("the fact cache can't be written"));
        }
        Ok(())
    }

    /// Forgets the facts of `hosts`, in the cache too.
    pub(super) fn clear_facts(&self, hosts: &[HostId]) -> Result<()> {
        self.store.merge(|draft| hosts.iter().try_for_each(|host| draft.clear_facts(*host)))?;
        let Some(cache) = self.loader.fact_cache()? else { return Ok(()) };
        let snapshot = self.store.snapshot();
        for host in hosts {
            let file = cache.file(snapshot.inventory().name(*host));
            if let Err(cause) = std::fs::remove_file(&file)
                && cause.kind() != io::ErrorKind::NotFound
            {
                self.warn(Error::io(&file, cause).context("the fact cache can't be cleared"));
            }
        }
        Ok(())
    }

    /// The cache is plain text, often in a shared folder, and what is read from it is no secret.
    fn without_secrets(&self, facts: Map) -> Map {
        let mut public = Map::new();
        for (name, value) in facts.iter() {
            // What the cache already held as a vault envelope stays one.
            let is_envelope = matches!(value.kind(), Kind::Vault(_));
            if name.holds_secret() || (value.holds_secret() && !is_envelope) {
                let message =
                    format!("the fact '{}' is a secret, so it isn't cached", name.shown());
                self.warn(Error::new(ErrorKind::Refused, message));
            } else {
                public.insert(name, value);
            }
        }
        // The next run must not take the rest for all that there is.
        if public.len() < facts.len() {
            public.remove(GATHERED);
        }
        public
    }
}

/// The facts as Ansible has them since 2.19: JSON text inside JSON, which is YAML as well.
fn as_payload(facts: &Value) -> Result<String> {
    let options = JsonOptions::default();
    let payload = python_json(&tagged(facts), &options)?;
    python_json(&Map::from_iter([("__payload__", payload)]).into(), &options)
}

/// Wraps what JSON has no type for, so that it is read back as it is.
fn tagged(value: &Value) -> Value {
    let mut wrapper = Map::new();
    match value.kind() {
        Kind::Timestamp(moment) if moment.time.is_none() => {
            wrapper.insert("iso8601", moment.iso('T'));
            wrapper.insert("__ansible_type", "AnsibleSerializableDate");
        }
        Kind::Timestamp(moment) => {
            wrapper.insert("iso8601", moment.iso('T'));
            wrapper.insert("fold", 0);
            wrapper.insert("__ansible_type", "AnsibleSerializableDateTime");
        }
        Kind::Vault(envelope) => {
            let mut tag = Map::from_iter([("ciphertext", envelope)]);
            tag.insert("__ansible_type", "VaultedValue");
            wrapper.insert("value", envelope);
            wrapper.insert("tags", vec![Value::from(tag)]);
            wrapper.insert("__ansible_type", "EncryptedString");
        }
        _ => return value.map_children(tagged),
    }
    wrapper.into()
}

/// Another run may be reading the file, so it is replaced in one step.
fn replace_file(folder: &Path, file: &Path, text: &str) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    std::fs::create_dir_all(folder)?;
    let readable = std::fs::Permissions::from_mode(0o644);
    let mut new = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
    new.write_all(text.as_bytes())?;
    new.persist(file)?;
    Ok(())
}
