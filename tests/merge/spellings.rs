//! `kkvars combine` writes scalars back as they were written.

use serde_json::json;

use crate::common::Project;
use crate::yaml;

/// Laid out as `combine` lays documents out.
const SCALARS: &str = r#"tls: on
mode: 0755
version: 1.10
limit: 1e3
big: 1_000
time: 1:30
created: 2024-01-05T10:00:00Z
blank:
tilde: ~
equals: =
on: y
"quoted key": 'it''s'
escaped: "caf\u00e9"
tagged: !!str 12
raw: !unsafe '{{ a }}'
script: |
  one
    two

  three
kept: |+
  one

folded: >-
  one
  two
wrapped: "one
  two"
items:
- 0x1F
-
- nested: |-
    one
    two
"#;

fn combined(base: &str, options: &str) -> String {
    let project = Project::new(&[("base.yml", base), ("patch.yml", "patched: Yes")]);
    project.kkvars(&format!("combine base.yml patch.yml {options}")).success()
}

#[test]
fn every_style_of_scalar_comes_out_as_it_went_in() {
    let manifest = format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n{SCALARS}");
    for base in [SCALARS, &manifest] {
        let expected = format!("{base}patched: Yes\n");
        assert_eq!(combined(base, ""), expected);
        assert_eq!(combined(&format!("\u{feff}{}", base.replace('\n', "\r\n")), ""), expected);
    }
}

#[test]
fn equal_values_on_one_line_keep_their_own_spellings() {
    assert_eq!(
        combined("é: [é, on, yes, 'on', &v 1.10, 1.1, *v]", ""),
        "é:\n- é\n- on\n- yes\n- 'on'\n- 1.10\n- 1.1\n- 1.10\npatched: Yes\n"
    );
}

#[test]
fn a_scalar_that_moves_keeps_its_value() {
    for base in [
        "a:\n      b: |4\n            indented\n          less\n",
        "{--- b: 1, ? 'c\n  d': 1}",
        "a: &x # A comment.\n  text\nb: *x\n",
        "? |\n  a key\n: 1\n",
    ] {
        let mut expected = yaml(base).as_map().unwrap().clone();
        expected.insert("patched", true);
        assert_eq!(yaml(&combined(base, "")), expected.into(), "{base}");
    }
    assert_eq!(combined("a: |\n  no line break", ""), "a: |-\n  no line break\npatched: Yes\n");
    assert!(!yaml(&combined("a: !unsafe {b: ['{{ c }}']}", "")).is_pending());
}

#[test]
fn json_keeps_dates_and_the_digits_of_numbers() {
    let printed = combined("{v: 1.10, at: 2024-01-05T10:00:00Z, mode: 0755}", "-o json");
    assert!(printed.contains("1.10,"), "{printed}");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&printed).unwrap(),
        json!({"v": 1.1, "at": "2024-01-05T10:00:00Z", "mode": 493, "patched": true})
    );
    // YAML 1.1 would read 1e3 as text.
    assert_eq!(
        combined(r#"{"v": 1.10, "n": 1e3, "t": "on"}"#, ""),
        "v: 1.10\n'n': 1000.0\nt: 'on'\npatched: Yes\n"
    );
}

#[test]
fn a_secret_is_not_spelt_out() {
    let mut keyring = kkvars::vault::Keyring::default();
    keyring.add_password("default", "made-up");
    let project = Project::new(&[
        ("password", "made-up"),
        ("secret.yml", &keyring.encrypt(b"pin: 0755\nrate: 1.10\n").unwrap()),
    ]);
    let run = |options: &str| {
        project
            .kkvars(&format!("combine secret.yml --vault-password-file password {options}"))
            .success()
    };
    assert_eq!(run(""), "pin: '********'\nrate: '********'\n");
    assert!(!run("-o json").contains("1.1"));
    assert_eq!(run("--show-secrets"), "pin: 0755\nrate: 1.10\n");
}

#[test]
fn a_connection_password_is_masked_but_a_reference_to_one_is_not() {
    let base = "a:\n  ansible_password: made-up\n  ansible_become_pass: \"{{ vaulted }}\"\n";
    let expected = format!("{base}patched: Yes\n");
    assert_eq!(combined(base, "--show-secrets"), expected);
    assert_eq!(combined(base, ""), expected.replace("made-up", "'********'"));
}
