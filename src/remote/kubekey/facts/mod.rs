//! `setup`: KubeKey's facts.

mod cache;
mod gpu;

pub(in crate::remote) use cache::RememberedFacts;

use super::arguments::{Form, Parameters};
use super::host::with_host;
use super::{Job, answer, failure};
use crate::error::Result;
use crate::remote::modules::support::map;
use crate::remote::transport::ScriptKind;
use crate::remote::{Connection, Script};
use crate::template::go;
use crate::value::{Map, Value};
use cache::Cache;
use gpu::Vendors;

pub(super) const PARAMETERS: Parameters = &[("force", Form::Flag)];

pub(super) fn run(job: &Job) -> Result<Map> {
    let cache = Cache::of(job)?;
    let facts = if job.args.flag("force") {
        cache.forget()?;
        gather(job)?
    } else if let Some(facts) = cache.read()? {
        facts
    } else {
        let facts = gather(job)?;
        cache.write(&facts)?;
        facts
    };
    let mut result = answer("success");
    result.insert("facts", facts);
    Ok(result)
}

fn gather(job: &Job) -> Result<Value> {
    let vendors = Vendors::read(job)?;
    let wants_gpus = if vendors.is_some() { "yes" } else { "" };
    let output = with_host(job, ScriptKind::Module, |host| {
        let script = format!("wants_gpus={wants_gpus}\n{}", include_str!("gather.sh"));
        host.shell.run(Script::new(&host.script(&script)))?.success()
    })?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let sections: Vec<_> = printed.split('\0').collect();
    let [uname, release, cpus, memory, lsblk, lvs, lspci] = sections[..] else {
        return Err(failure("the host's facts can't be read"));
    };

    let names = ["type", "hostname", "architecture", "kernel_version"];
    let mut os: Map = names.into_iter().zip(uname.lines()).collect();
    os.insert("release", fields(release, '='));
    let cpus = cpus.split("\n\n").map(|cpu| fields(cpu, ':')).filter(|cpu| !cpu.is_empty());
    let json = |text: &str| go::typed(text.into(), job.loader.limits());
    let devices = json(lsblk).get("blockdevices").cloned().unwrap_or_default();
    Ok(Value::from(map! {
        "os": os,
        "process": map! {"cpuInfo": cpus.collect::<Value>(), "memInfo": fields(memory, ':')},
        "blockdevices": with_volumes(&devices, &json(lvs)),
        "gpu": vendors.unwrap_or_default().gpus_in(lspci),
    }))
}

/// The `name=value` lines of a file. Quotes stay, and playbooks use `unquote` on them.
fn fields(text: &str, separator: char) -> Map {
    let pairs = text.lines().filter_map(|line| line.split_once(separator));
    pairs.map(|(name, value)| (name.trim(), value.trim())).collect()
}

/// `lsblk`'s devices, each with what `lvs` reports if it is a logical volume.
fn with_volumes(devices: &Value, lvs: &Value) -> Value {
    devices.map_children(|device| {
        let Some(mut fields) = device.as_map().cloned() else { return device.clone() };
        if let Some(children) = device.get("children") {
            fields.insert("children", with_volumes(children, lvs));
        }
        let name = device.get("name").and_then(Value::as_str).unwrap_or_default();
        if let Some(volume) = volume_named(name, lvs) {
            for (key, value) in volume.iter() {
                if !value.text().is_empty() {
                    fields.insert(key, value);
                }
            }
        }
        fields.into()
    })
}

fn volume_named<'a>(name: &str, lvs: &'a Value) -> Option<&'a Map> {
    for report in lvs.get("report")?.children() {
        for volume in report.get("lv")?.children() {
            for key in ["lv_dm_path", "lv_path"] {
                let path = volume.get(key).and_then(Value::as_str).unwrap_or_default();
                if path.rsplit_once('/').is_some_and(|(_, last)| last == name) {
                    return volume.as_map();
                }
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Limits;

    #[test]
    fn a_logical_volume_gains_its_names() {
        let json = |text: &str| go::typed(text.into(), &Limits::default());
        let devices = json(r#"[{"name": "sda", "children": [{"name": "vg-data"}]}]"#);
        let lvs = json(
            r#"{"report": [{"lv": [{"vg_name": "vg", "lv_path": "", "lv_dm_path": "/m/vg-data"}]}]}"#,
        );
        let expected = r#"[{"name": "sda", "children": [
            {"name": "vg-data", "vg_name": "vg", "lv_dm_path": "/m/vg-data"}]}]"#;
        assert_eq!(with_volumes(&devices, &lvs), json(expected));
    }
}
