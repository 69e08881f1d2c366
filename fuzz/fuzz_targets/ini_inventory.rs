//! INI inventories, with their host ranges and Python literals.

#![no_main]

use kkvars::inventory::Inventory;
use kkvars_fuzz::PROJECT;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let root = PROJECT.path();
    std::fs::write(root.join("hosts.ini"), data).unwrap();
    if let Ok(inventory) = Inventory::load(&["hosts.ini".into()], root, &kkvars_fuzz::loader(root))
    {
        for host in inventory.hosts() {
            assert_eq!(inventory.host(inventory.name(host)), Some(host));
            let _ = inventory.layers(host);
        }
    }
});
