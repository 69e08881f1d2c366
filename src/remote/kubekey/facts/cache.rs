//! KubeKey's cache of facts, which the variable `fact_caching` turns on.

use std::collections::HashMap;
use std::path::PathBuf;

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::format::{JsonOptions, parse_data, python_json, write_yaml};
use crate::remote::kubekey::host::file_name;
use crate::remote::kubekey::{Job, output_file};
use crate::value::Value;

/// The `memory` cache of one run, by host.
pub(in crate::remote) type RememberedFacts = Mutex<HashMap<String, Value>>;

#[derive(Clone, Copy)]
enum Kind {
    None,
    Memory,
    Json,
    Yaml,
}

/// One host's entry.
pub(super) struct Cache<'a> {
    job: &'a Job<'a>,
    kind: Kind,
}

impl<'a> Cache<'a> {
    pub fn of(job: &'a Job<'a>) -> Result<Self> {
        let kind = match job.variable("fact_caching")?.as_str() {
            "" | "none" => Kind::None,
            "memory" => Kind::Memory,
            "jsonfile" => Kind::Json,
            "yamlfile" => Kind::Yaml,
            _ => return Err(Error::invalid("fact_caching must be jsonfile, yamlfile or memory")),
        };
        Ok(Self { job, kind })
    }

    fn file(&self) -> Result<PathBuf> {
        let extension = if matches!(self.kind, Kind::Yaml) { "yaml" } else { "json" };
        let name = format!("{}.{extension}", file_name(self.job.call.host)?);
        Ok(self.job.work_dir()?.join("runtime/gather_facts_caches").join(name))
    }

    pub fn read(&self) -> Result<Option<Value>> {
        let Job { pool, loader, call, .. } = self.job;
        let file = match self.kind {
            Kind::None => return Ok(None),
            Kind::Memory => return Ok(pool.kubekey_facts.lock().get(call.host).cloned()),
            Kind::Json | Kind::Yaml => self.file()?,
        };
        if !loader.exists(&file) {
            return Ok(None);
        }
        let text = loader.read_text(&file)?.data;
        let facts = parse_data(&text, loader.source(&file), loader.limits())?;
        if facts.as_map().is_none() {
            return Err(Error::io(&file, "this holds no facts").with_hint("remove it"));
        }
        Ok(Some(facts.into_plain()))
    }

    pub fn write(&self, facts: &Value) -> Result<()> {
        let Job { pool, loader, call, .. } = self.job;
        let mut text = String::new();
        match self.kind {
            Kind::None => return Ok(()),
            Kind::Memory => {
                pool.kubekey_facts.lock().insert(call.host.to_owned(), facts.clone());
                return Ok(());
            }
            Kind::Json => text = python_json(facts, &JsonOptions::default())?,
            Kind::Yaml => write_yaml(&mut text, facts),
        }
        output_file::write(loader, self.file()?, 0o644, text.as_bytes())
    }

    pub fn forget(&self) -> Result<()> {
        match self.kind {
            Kind::None => {}
            Kind::Memory => drop(self.job.pool.kubekey_facts.lock().remove(self.job.call.host)),
            Kind::Json | Kind::Yaml => output_file::remove(self.job.loader, &self.file()?)?,
        }
        Ok(())
    }
}
