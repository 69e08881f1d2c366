//! `gen_cert`, checked by `openssl`.

use crate::common::Project;
use crate::{fails, mode, openssl, project, registered};

/// The task that makes `NAME.key` and `NAME.crt`, under the root of that name if there is one.
fn task(name: &str, root: &str, more: &str) -> String {
    let root = match root {
        "" => String::new(),
        _ => format!("root_key: {root}.key, root_cert: {root}.crt,"),
    };
    format!("gen_cert: {{cn: {name}, out_key: {name}.key, out_cert: {name}.crt, {root} {more}}}")
}

#[track_caller]
fn generate(project: &Project, name: &str, root: &str, more: &str) -> String {
    let seen = registered(project, &task(name, root, more));
    assert_eq!(seen["error"], "");
    seen["stdout"].as_str().unwrap().to_owned()
}

fn make_root(project: &Project, name: &str) {
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let files = format!("-keyout {name}.key -out {name}.crt");
    openssl(project, &format!("req -x509 {key} -subj /C=NO/CN=own -days 2 {files}"));
}

#[test_with::executable(openssl)]
#[test]
fn a_root_an_intermediate_and_a_leaf_make_a_chain() {
    let project = project();
    generate(&project, "root", "", "policy: Always, date: 876000h");
    generate(&project, "middle", "root", "policy: Always, is_ca: true");
    let more = "policy: Always, date: 24h, sans: ['*.lab.example', '2001:db8::1', '', Not_A_Name]";
    generate(&project, "leaf", "middle", more);

    for name in ["hostname x.lab.example", "hostname localhost", "ip 2001:db8::1", "ip 127.0.0.1"] {
        let chain = "-x509_strict -CAfile root.crt -untrusted middle.crt";
        openssl(&project, &format!("verify {chain} -verify_{name} leaf.crt"));
    }
    let text = openssl(&project, "x509 -in leaf.crt -noout -text -nameopt RFC2253");
    for words in ["Subject: CN=leaf,O=kubekey", "(2048 bit)", "CA:FALSE"] {
        assert!(text.contains(words), "{text}");
    }
    assert!(!text.contains("Extended Key Usage") && !text.contains("Not_A_Name"), "{text}");
    assert_eq!(
        openssl(&project, "x509 -in leaf.crt -noout -pubkey"),
        openssl(&project, "pkey -in leaf.key -pubout")
    );
    openssl(&project, "x509 -in leaf.crt -noout -checkend 80000");
    let ending = ["x509", "-in", "leaf.crt", "-checkend", "90000"];
    assert!(!project.command("openssl").args(ending).output().unwrap().status.success());
    assert_eq!(mode(&project, "leaf.key"), 0o600);
}

#[test_with::executable(openssl)]
#[test]
fn a_pair_is_kept_only_while_it_verifies() {
    let project = project();
    make_root(&project, "own");
    make_root(&project, "other");
    fails(&project, &task("leaf", "own", "policy: None"), "no such file");
    assert_eq!(generate(&project, "leaf", "own", "policy: IfNotPresent"), "success");
    openssl(&project, "verify -CAfile own.crt leaf.crt");

    let first = project.read("leaf.crt");
    project.write("own.crt", format!("\u{feff}{}", project.read("own.crt").replace('\n', "\r\n")));
    assert_eq!(generate(&project, "leaf", "own", "policy: IfNotPresent"), "skip");
    assert_eq!(generate(&project, "own", "", "policy: IfNotPresent"), "skip");
    fails(&project, &task("leaf", "other", "policy: None"), "did not sign it");
    fails(&project, &task("leaf", "own", "policy: None, sans: [new]"), "not valid for new");
    fails(&project, &task("leaf", "own", "policy: Always, date: 1y"), "must be a duration");
    fails(&project, &task("leaf", "own", "policy: always"), "must be Always");
    project.write("other.key", project.read("own.key"));
    fails(&project, &task("leaf", "other", "policy: Always"), "not the key of root_cert");
    assert_eq!(project.read("leaf.crt"), first);

    assert_eq!(generate(&project, "leaf", "own", "policy: IfNotPresent, sans: [new]"), "success");
    assert_ne!(project.read("leaf.crt"), first);
}
