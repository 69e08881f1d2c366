//! JSON, fact caches and TOML: JSON that is read is written so that it reads back equal.

#![no_main]

use kkvars::format::{parse_facts, parse_json, parse_toml, write_json};
use kkvars_fuzz::{limits, source};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = parse_facts(text, source(), &limits());
    let _ = parse_toml(text, source(), &limits());
    if let Ok(document) = parse_json(text, source(), &limits()) {
        let mut written = String::new();
        write_json(&mut written, &document, 0);
        assert_eq!(
            parse_json(&written, source(), &limits()).unwrap().into_plain(),
            document.into_plain()
        );
    }
});
