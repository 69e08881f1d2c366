//! The `gpu` fact: the devices of `lspci` that the user's `gpu_vendors.yaml` calls GPUs.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::remote::kubekey::Job;
use crate::remote::modules::support::map;
use crate::value::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Vendors {
    gpu_class_codes: Vec<String>,
    gpu_class_keywords: Vec<String>,
    /// Each has some of the keys in [`RULE_KEYS`].
    device_exclusions: Vec<BTreeMap<String, String>>,
    vendors: Vec<Vendor>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Vendor {
    vendor_id: String,
    name_pattern: String,
    name: String,
    driver_class: String,
}

/// One of the quoted fields of `lspci -mm -nn`: `"Name [id]"`.
struct Field<'a> {
    name: &'a str,
    id: &'a str,
}

/// For each field in order, an exclusion's keys for its id and for its name.
const RULE_KEYS: [(&str, &str); 5] = [
    ("classCode", "classNamePattern"),
    ("vendorId", "vendorNamePattern"),
    ("deviceId", "deviceNamePattern"),
    ("subVendorId", "subVendorNamePattern"),
    ("subDeviceId", "subDeviceNamePattern"),
];

impl Vendors {
    pub fn read(job: &Job) -> Result<Option<Self>> {
        let file = job.work_dir()?.join("gather_facts/gpu_vendors.yaml");
        if !job.loader.exists(&file) {
            return Ok(None);
        }
        let text = job.loader.read_text(&file)?.data;
        serde_yaml::from_str(&text).map(Some).map_err(|cause| Error::io(&file, cause))
    }

    pub fn gpus_in(&self, lspci: &str) -> Map {
        let devices: Vec<_> = lspci.lines().filter_map(|line| self.gpu(line)).collect();
        let is_nvidia =
            |gpu: &Map| gpu.get("driverClass").and_then(Value::as_str) == Some("nvidia");
        let mut fact = map! {"hasNvidiaGPU": devices.iter().any(is_nvidia)};
        if !devices.is_empty() {
            fact.insert("devices", Value::from_iter(devices));
        }
        fact
    }

    fn gpu(&self, line: &str) -> Option<Map> {
        let fields: Vec<_> = line.split('"').skip(1).step_by(2).map(Field::parse).collect();
        let [class, maker, device, ..] = &fields[..] else { return None };
        let is_gpu = self.gpu_class_codes.iter().any(|code| class.has_id(code))
            || self.gpu_class_keywords.iter().any(|word| class.mentions(word));
        if !is_gpu || self.device_exclusions.iter().any(|rule| fits(rule, &fields)) {
            return None;
        }
        let vendor = self.vendor(maker);
        Some(map! {
            "pciAddress": line.split_whitespace().next(),
            "classCode": class.id,
            "vendorId": maker.id,
            "vendorName": vendor.map_or(maker.name, |vendor| &vendor.name),
            "deviceId": device.id,
            "deviceName": device.name,
            "driverClass": vendor.map_or("", |vendor| &vendor.driver_class),
        })
    }

    fn vendor(&self, maker: &Field) -> Option<&Vendor> {
        let by_id = self.vendors.iter().find(|vendor| maker.has_id(&vendor.vendor_id));
        let by_name = self.vendors.iter().find(|Vendor { name_pattern, name, .. }| {
            maker.mentions(if name_pattern.is_empty() { name } else { name_pattern })
        });
        by_id.or(by_name)
    }
}

fn fits(rule: &BTreeMap<String, String>, fields: &[Field]) -> bool {
    let wanted = |key: &str| rule.get(key).map_or("", |text| text.trim());
    RULE_KEYS.iter().enumerate().all(|(index, (id, name))| {
        let field = fields.get(index).unwrap_or(&Field { name: "", id: "" });
        (wanted(id).is_empty() || field.has_id(wanted(id))) && field.mentions(wanted(name))
    })
}

impl<'a> Field<'a> {
    fn parse(text: &'a str) -> Self {
        match text.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
            Some((name, id)) => Self { name: name.trim(), id },
            None => Self { name: text, id: "" },
        }
    }

    fn has_id(&self, id: &str) -> bool {
        !id.is_empty() && self.id.eq_ignore_ascii_case(id)
    }

    fn mentions(&self, words: &str) -> bool {
        self.name.to_lowercase().contains(&words.to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_of_a_listed_class_and_not_excluded() {
        let vendors: Vendors = serde_yaml::from_str(
            "gpu_class_codes: ['0300', '0302']\n\
            device_exclusions: [{classNamePattern: vga, vendorId: 1234}]\n\
            vendors: [{vendorId: 10de, name: NVIDIA, driverClass: nvidia, priority: 1}]",
        )
        .unwrap();
        let fact = vendors.gpus_in(
            "00:01.0 \"ISA bridge [0601]\" \"Intel [8086]\" \"PIIX3 [7000]\" \"\" \"\"\n\
            00:02.0 \"VGA compatible controller [0300]\" \"Vendor [1234]\" \"Device [1111]\"\n\
            3b:00.0 \"3D controller [0302]\" \"NVIDIA Corp [10de]\" \"TU104 [T4] [1eb8]\" -ra1\n",
        );
        let gpu = map! {
            "pciAddress": "3b:00.0", "classCode": "0302", "vendorId": "10de",
            "vendorName": "NVIDIA", "deviceId": "1eb8", "deviceName": "TU104 [T4]",
            "driverClass": "nvidia",
        };
        let expected = map! {"hasNvidiaGPU": true, "devices": Value::from_iter([gpu])};
        assert_eq!(Value::from(fact), Value::from(expected));
    }
}
