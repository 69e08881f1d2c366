//! `image`, against Docker's registry on loopback.

use std::net::TcpStream;
use std::process::{Child, Stdio};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use crate::common::{Project, tool};
use crate::server::{free_port, wait_until};
use crate::web_server::{response, serve};
use crate::{fails, openssl, project, registered, run};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const IMAGE: &str = "application/vnd.oci.image.manifest.v1+json";
const MANIFESTS: &str = "registry-1.docker.io/library/app/manifests";

struct Registry {
    address: String,
    process: Child,
}

impl Registry {
    /// `settings` are laid over those of a plain, open one.
    fn start(project: &Project, settings: Json) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let mut config = settings;
        config["version"] = json!(0.1);
        config["http"]["addr"] = json!(address);
        config["storage"] = json!({"inmemory": {}});
        project.write("registry.json", config.to_string());
        let mut command = project.command(tool("docker-registry"));
        command.args(["serve", "registry.json"]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut registry = Self { address, process: command.spawn().unwrap() };
        wait_until("the registry listens", || {
            assert_eq!(registry.process.try_wait().unwrap(), None, "the registry has ended");
            TcpStream::connect(&registry.address).is_ok()
        });
        registry
    }

    fn place(&self) -> String {
        let part = |name| format!("{{{{ .module.image.reference.{name} }}}}");
        format!("oci://{}/{}:{}", self.address, part("repository"), part("reference"))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn digest(content: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

fn layer(architecture: &str) -> String {
    architecture.repeat(100_000)
}

/// Writes `app:v1` for two platforms, and `app:one` for amd64 alone, as KubeKey lays them out.
fn write_images(project: &Project) {
    let store = |folder: &str, media_type: &str, content: String| {
        project.write(&format!("made/{folder}/{}", digest(&content)), &content);
        json!({"mediaType": media_type, "digest": digest(&content), "size": content.len()})
    };
    let images = ["amd64", "arm64"].map(|architecture| {
        let platform = json!({"os": "linux", "architecture": architecture});
        let config =
            store("blobs", "application/vnd.oci.image.config.v1+json", platform.to_string());
        let layer = store("blobs", "application/vnd.oci.image.layer.v1.tar", layer(architecture));
        let image =
            json!({"schemaVersion": 2, "mediaType": IMAGE, "config": config, "layers": [layer]});
        let mut entry = store(MANIFESTS, IMAGE, image.to_string());
        entry["platform"] = platform;
        entry
    });
    let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": images});
    let index = store(MANIFESTS, INDEX, index.to_string());
    let layout = json!({"one": images[0]["digest"], "v1": index["digest"]});
    project.write(&format!("made/{MANIFESTS}/layout"), format!("{layout:#}"));
}

/// The task that copies `app:v1`, unless `more` says otherwise.
fn copy(src: &str, dest: &str, more: Json) -> String {
    let mut args = json!({"manifests": ["app:v1"], "src": src, "dest": dest});
    args.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    format!("image: {args}")
}

#[track_caller]
fn succeeds(project: &Project, task: &str) -> String {
    let outcome = run(project, &format!("\n    - {task}"));
    let warnings = outcome.stderr.clone();
    outcome.success();
    warnings
}

fn files(project: &Project, folder: &str) -> Vec<(String, Vec<u8>)> {
    let top = project.root().join(folder);
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(&top).sort_by_file_name().into_iter().flatten() {
        if let Ok(content) = std::fs::read(entry.path()) {
            files.push((entry.path().strip_prefix(&top).unwrap().display().to_string(), content));
        }
    }
    files
}

fn make_certificate(project: &Project, name: &str) {
    let subject = format!("-subj /CN={name} -addext subjectAltName=IP:127.0.0.1");
    let files = format!("-keyout {name}.key -out {name}.crt");
    openssl(project, &format!("req -x509 -newkey rsa:2048 -nodes -days 2 {subject} {files}"));
}

#[test_with::executable(target/tools/bin/docker-registry)]
#[test]
fn images_come_back_from_a_registry_as_they_went() {
    let project = project();
    write_images(&project);
    let registry = Registry::start(&project, json!({}));
    let more = json!({
        "manifests": ["app:v1", "app:one", "left-out:v1"],
        "pattern": "^app",
        "auths": [{"registry": format!("{}/library", registry.address), "plain_http": true}],
    });
    succeeds(&project, &copy("local://made", &registry.place(), more.clone()));
    succeeds(&project, &copy(&registry.place(), "local://back", more.clone()));
    assert!(files(&project, "back") == files(&project, "made"));

    let absent = json!({"manifests": ["app:v2"], "auths": more["auths"]});
    fails(&project, &copy(&registry.place(), "local://back", absent), "manifest unknown");
    let narrowed = json!({"platform": ["linux/arm64"], "auths": more["auths"]});
    succeeds(&project, &copy("local://made", &registry.place(), narrowed));
    succeeds(&project, &copy(&registry.place(), "local://arm", json!({"auths": more["auths"]})));
    let has_layer = |of| project.root().join("arm/blobs").join(digest(&layer(of))).exists();
    assert!(has_layer("arm64") && !has_layer("amd64"));
}

#[test_with::executable(target/tools/bin/docker-registry, openssl)]
#[test]
fn a_registry_may_want_a_password_and_a_client_certificate() {
    let project = project();
    write_images(&project);
    make_certificate(&project, "server");
    make_certificate(&project, "client");
    project.write("users", format!("pusher:{}\n", bcrypt::hash("made-up-9c1d", 4).unwrap()));
    let tls =
        json!({"certificate": "server.crt", "key": "server.key", "clientcas": ["client.crt"]});
    let auth = json!({"htpasswd": {"realm": "lab", "path": "users"}});
    let registry = Registry::start(&project, json!({"http": {"tls": tls}, "auth": auth}));
    let push = |changes: Json| {
        let mut access = json!({
            "registry": registry.address, "username": "pusher", "password": "made-up-9c1d",
            "ca_file": "server.crt", "cert_file": "client.crt", "key_file": "client.key",
        });
        access.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        copy("local://made", &registry.place(), json!({"auths": [access]}))
    };
    fails(&project, &push(json!({"ca_file": "client.crt"})), "certificate");
    fails(&project, &push(json!({"cert_file": ""})), "can't be fetched");
    assert!(!fails(&project, &push(json!({"password": "made-up-0"})), "401").contains("made-up"));
    succeeds(&project, &push(json!({})));
    succeeds(&project, &push(json!({"ca_file": "", "skip_tls_verify": true})));
}

#[test_with::executable(target/tools/bin/docker-registry, openssl)]
#[test]
fn a_registry_may_want_a_token() {
    let project = project();
    write_images(&project);
    make_certificate(&project, "issuer");
    let pem = project.read("issuer.crt");
    let certificate: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    let access = json!({"type": "repository", "name": "library/app", "actions": ["pull", "push"]});
    let parts = [
        json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]}),
        json!({"iss": "lab", "aud": "images", "exp": 1_i64 << 33, "access": [access]}),
    ];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    project.write("signed", &signed);
    openssl(&project, "dgst -sha256 -sign issuer.key -out signature signed");
    let signature =
        URL_SAFE_NO_PAD.encode(std::fs::read(project.root().join("signature")).unwrap());
    let realm = serve(move |head| {
        if head.contains("service=images&scope=repository") && head.contains("Basic dTpw") {
            response("200 OK", &json!({"token": format!("{signed}.{signature}")}).to_string())
        } else {
            response("403 Forbidden", "")
        }
    });
    let token = json!({"realm": realm, "service": "images", "issuer": "lab", "rootcertbundle": "issuer.crt"});
    let registry = Registry::start(&project, json!({"auth": {"token": token}}));
    let login = |password: &str| {
        json!({"auths": [
            {"registry": registry.address, "plain_http": true, "username": "u", "password": password}
        ]})
    };
    fails(&project, &copy("local://made", &registry.place(), login("wrong")), "403");
    succeeds(&project, &copy("local://made", &registry.place(), login("p")));
    succeeds(&project, &copy(&registry.place(), "local://back", login("p")));
    assert_eq!(project.read(&format!("back/blobs/{}", digest(&layer("arm64")))), layer("arm64"));
}

#[test]
fn a_missing_platform_fails_or_warns() {
    let project = project();
    write_images(&project);
    let task = |more| copy("local://made", "local://out", more);
    let platform = json!(["linux/arm64", "linux/s390x"]);
    fails(&project, &task(json!({"platform": platform})), "nothing for linux/s390x");
    let single = json!({"manifests": "app:one", "platform": platform});
    fails(&project, &task(single), "it is for linux/amd64");
    assert!(files(&project, "out").is_empty());

    let warnings = succeeds(&project, &task(json!({"platform": platform, "policy": "warn"})));
    assert!(warnings.contains("nothing for linux/s390x"), "{warnings}");
    assert_eq!(files(&project, "out/blobs").len(), 2);
    assert_eq!(registered(&project, &task(json!({"manifests": "null"})))["stdout"], "skip");
}

#[test]
fn a_damaged_blob_is_not_kept() {
    let project = project();
    write_images(&project);
    let name = format!("blobs/{}", digest(&layer("amd64")));
    project.write(&format!("made/{name}"), layer("other"));
    fails(&project, &copy("local://made", "local://out", json!({})), "is damaged");
    assert!(!project.root().join("out").join(name).exists());
    assert!(!project.root().join("out").join(MANIFESTS).exists());
}
