//! Paths such as `site.listeners[1].port`: what parses prints as the same path.

#![no_main]

use kkvars::VarPath;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(path) = text.parse::<VarPath>() {
        assert_eq!(path.to_string().parse::<VarPath>().unwrap(), path);
    }
});
