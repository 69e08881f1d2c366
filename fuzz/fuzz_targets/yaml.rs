//! The YAML wrapper, reader and writer: what is read is written so that it reads back equal.

#![no_main]

use kkvars::format::{parse_yaml, parse_yaml_documents, write_yaml};
use kkvars_fuzz::{limits, source};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for document in parse_yaml_documents(text, source(), &limits()).unwrap_or_default() {
        let mut written = String::new();
        write_yaml(&mut written, &document);
        assert_eq!(
            parse_yaml(&written, source(), &limits()).unwrap().into_plain(),
            document.into_plain()
        );
    }
});
