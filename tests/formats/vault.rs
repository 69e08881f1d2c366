//! Passwords, locked files and masking.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kkvars::format::parse_yaml;
use kkvars::value::Source;
use kkvars::vault::Keyring;
use kkvars::{ErrorKind, Limits, Value};
use serde_json::json;

use crate::common::{KKVARS, Outcome, Project, tool};
use crate::{PASSWORD, encrypted, inline_secret};

fn project(vars: &str) -> Project {
    Project::new(&[
        ("inventory/hosts", "web1"),
        ("group_vars/all.yml", vars),
        ("password", PASSWORD),
    ])
}

#[test_with::executable(target/tools/bin/ansible-vault)]
#[test]
fn ansible_opens_what_kkvars_encrypts() {
    let ansible_vault = tool("ansible-vault");
    let project = project("");
    let mut keyring = Keyring::default();
    keyring.add_password("dev", PASSWORD);
    project.write("plain", encrypted("sixteen bytes é"));
    project.write("labelled", keyring.encrypt(b"x").unwrap());
    let arguments = ["decrypt", "--vault-id", "dev@password", "plain", "labelled"];
    assert!(project.read("labelled").starts_with("$ANSIBLE_VAULT;1.2;AES256;dev\n"));
    Outcome::from(project.command(ansible_vault).args(arguments).output().unwrap()).success();
    assert_eq!([project.read("plain"), project.read("labelled")], ["sixteen bytes é", "x"]);
}

#[test]
fn a_sealed_value_of_any_type_comes_back_as_a_secret() {
    let mut keyring = Keyring::default();
    keyring.add_password("default", PASSWORD);
    let values = parse_yaml(
        "['12', 12, ~, !unsafe '{{ a }}', {1: [2020-01-02]}]",
        Source::named("x"),
        &Limits::default(),
    );
    for value in values.unwrap().children() {
        let opened = keyring.open(&keyring.seal(value).unwrap()).unwrap();
        assert!(opened == *value && opened.is_secret(), "{value}");
    }
}

#[test]
fn a_password_is_asked_for_once_and_only_if_needed() {
    let (mut keyring, asked) = (Keyring::default(), Arc::new(AtomicUsize::new(0)));
    let counter = asked.clone();
    keyring.set_prompter(move |label| {
        assert_eq!(label, "default");
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(PASSWORD.to_owned())
    });
    keyring.add_identity("other@prompt");
    keyring.add_identity("prompt");
    assert_eq!(keyring.open(&Value::from("plain")).unwrap(), "plain".into());
    assert_eq!(asked.load(Ordering::Relaxed), 0);
    for plain in ["a", "b"] {
        assert_eq!(keyring.decrypt(&encrypted(plain)).unwrap(), plain.as_bytes());
    }
    assert_eq!(asked.load(Ordering::Relaxed), 1);
}

#[test]
fn a_changed_envelope_does_not_open() {
    let mut keyring = Keyring::default();
    keyring.add_password("default", PASSWORD);
    let envelope = encrypted("secret");
    let (head, last) = envelope.trim_end().split_at(envelope.trim_end().len() - 2);
    let changed = format!("{head}{}", if last == "30" { "31" } else { "30" });
    assert_eq!(keyring.decrypt(&changed).unwrap_err().kind(), ErrorKind::Vault);
    assert!(keyring.decrypt(&envelope[..100]).unwrap_err().message().contains("damaged"));
}

#[test]
fn passwords_come_from_files_scripts_and_settings() {
    let project = project(&inline_secret("token", "t0ken"));
    project.write(
        "keys-client.sh",
        format!("#!/bin/sh\n[ \"$*\" = '--vault-id dev' ] && echo {PASSWORD}\n"),
    );
    project.write("failing.sh", "#!/bin/sh\nexit 3\n");
    let get =
        |flags: &str| project.kkvars(&format!("get web1 token --show-secrets -o json {flags}"));
    assert_eq!(get("--vault-id dev@keys-client.sh").json(), "t0ken");
    assert_eq!(get("--vault-id failing.sh --vault-id dev@~/password").json(), "t0ken");
    get("--vault-id failing.sh").fails_with(&["failing.sh", "3"]);
    get("--vault-password-file absent").fails_with(&["absent"]);

    let mut from_env = project.command(KKVARS);
    from_env.env("ANSIBLE_VAULT_PASSWORD_FILE", "password").args([
        "get",
        "web1",
        "token",
        "--show-secrets",
        "-o",
        "json",
    ]);
    assert_eq!(Outcome::from(from_env.output().unwrap()).json(), "t0ken");
    project.write("ansible.cfg", "[defaults]\nvault_identity_list = dev@password\n");
    assert_eq!(get("").json(), "t0ken");
    project.write(
        "ansible.cfg",
        "[defaults]\nvault_identity_list = dev@password\nvault_id_match = true\n",
    );
    get("").fails_with(&["password"]);
}

#[test]
fn an_untrusted_project_runs_no_password_script() {
    let project = project(&inline_secret("token", "t0ken"));
    project.write("password.sh", format!("#!/bin/sh\ntouch ran\necho {PASSWORD}\n"));
    project.write("ansible.cfg", "[defaults]\nvault_password_file = password.sh\n");
    project.kkvars("get web1 token --untrusted").fails_with(&["no vault password"]);
    project
        .kkvars("get web1 token --untrusted --vault-id password.sh")
        .fails_with(&["--untrusted"]);
    assert!(!project.root().join("ran").exists());
}

#[test]
fn a_locked_file_is_an_error_or_is_skipped_with_a_warning() {
    let project = project(&encrypted("token: t0ken"));
    project.write("host_vars/web1.yml", "port: 80");
    project.kkvars("get web1").fails_with(&["group_vars/all.yml", "password"]);
    let outcome = project.kkvars("get web1 --skip-locked -o json");
    assert!(outcome.stderr.contains("group_vars/all.yml"), "{outcome:?}");
    let variables = outcome.json();
    assert_eq!((&variables["port"], variables.get("token")), (&json!(80), None));
}

#[test]
fn errors_never_quote_decrypted_text() {
    for content in [
        "a: *t0ken",
        "a: !t0ken x",
        "a: [t0ken",
        "a: '{{ t0ken | }}'",
        "t0ken",
        "a: \"{{ 't0ken' + 1 }}\"",
    ] {
        let message = project(&encrypted(content))
            .kkvars("get web1 a --vault-id password")
            .fails_with(&["all.yml"]);
        assert!(!message.contains("t0ken"), "{message}");
    }
}

#[test]
fn what_a_lookup_or_a_filter_makes_of_a_secret_is_masked() {
    let project = project(&inline_secret("token", "t0ken"));
    project.write("files/key", encrypted("t0ken"));
    project.write("files/app.ini", encrypted("[global]\nkey = t0ken\n"));
    for expression in [
        "lookup('file', 'key')",
        "lookup('unvault', 'key')",
        "lookup('template', 'files/key')",
        "lookup('ini', 'key file=app.ini')",
        "lookup('vars', 'token')",
        "q('items', [token, 'b'])",
        "q('nested', token, ['a']) | map('first') | join",
        "q('dict', {token: 1})",
        "q('subelements', [{'k': token | list}], 'k') | map('last') | join",
        "{'a': token} | to_json | from_json",
        "('t0' ~ 'ken') | vault('s') | unvault('s')",
    ] {
        let run = |flags| {
            project
                .kkvars(&format!("eval web1 \"{expression}\" --vault-id password {flags}"))
                .success()
        };
        assert!(run("--show-secrets").contains("t0ken"), "{expression}");
        assert!(run("").contains("********") && !run("").contains("t0ken"), "{expression}");
    }
    let yaml = project
        .kkvars("eval web1 '[token] | to_yaml' --vault-id password --show-secrets -o json")
        .json();
    assert!(
        yaml.as_str().unwrap().starts_with("- !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n"),
        "{yaml}"
    );
}
