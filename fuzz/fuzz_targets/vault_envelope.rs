//! The vault envelope: whatever opens must be the seeds' own content.

#![no_main]

use kkvars::vault::Keyring;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut keyring = Keyring::default();
    keyring.add_password("default", "example");
    if let Ok(plain) = keyring.decrypt(text) {
        assert_eq!(plain, b"sample");
    }
});
