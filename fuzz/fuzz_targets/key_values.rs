//! `key=value` arguments.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(parsed) = kkvars::format::parse_key_values(text) {
        assert!(parsed.pairs.values().all(|value| value.as_written().is_some()));
    }
});
