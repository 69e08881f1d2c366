//! Files on the web and git repositories.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use flate2::write::GzEncoder;

use crate::common::{KKVARS, Outcome, Project, tool};
use crate::kustomize::{assert_like_kustomize, config_map};
use crate::{localize, project, remove, run_in, write};

/// Serves a few files on loopback, and as a proxy too. Gives its URL and its count of requests.
fn serve() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, requests) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            counter.fetch_add(1, Ordering::SeqCst);
            let head = Vec::from_iter(
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty()),
            );
            let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
            let objects = config_map("web", "start").into_bytes();
            let has_login = head.iter().any(|line| line.ends_with("Basic dTpw"));
            let (status, body) = match target {
                "/files/map.yaml" | "/api/files/map/raw?ref=main" => ("200 OK", objects),
                "/files/note.txt" => ("200 OK", b"note".to_vec()),
                "/packed.yaml" => ("200 OK\r\nContent-Encoding: gzip", gzip(&objects)),
                "/moved.yaml" => ("302 Found\r\nLocation: /private.yaml", Vec::new()),
                "/private.yaml" if has_login => ("200 OK", objects),
                "/org/repository/app?version=v1" => ("200 OK", b"<html>Sign in</html>".to_vec()),
                "http://files.invalid/map.yaml" => ("200 OK", objects),
                _ => ("404 Not Found", Vec::new()),
            };
            let length = body.len();
            let head = format!(
                "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
            );
            let _hung_up = stream.write_all(&[head.into_bytes(), body].concat());
        }
    });
    (url, requests)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// Makes a repository whose tag `v1` is behind its branch, and gives its URL.
fn repository(project: &Project) -> String {
    let git = |line: &str| {
        run_in(
            project,
            "repository",
            "git",
            &format!("-c user.name=test -c user.email=test@example.net {line}"),
        )
        .success()
    };
    project.write("repository/app/kustomization.yaml", "resources: [../base]\n");
    project.write("repository/base/kustomization.yaml", "resources: [map.yaml]\n");
    project.write("repository/base/map.yaml", config_map("git", "tagged"));
    project.write("repository/unused.yaml", "");
    for line in ["init -q", "add -A", "commit -qm one", "tag v1"] {
        git(line);
    }
    project.write("repository/base/map.yaml", config_map("git", "later"));
    git("commit -qam two");
    format!("file://{}/repository", project.root().canonicalize().unwrap().display())
}

#[test_with::executable(target/tools/bin/kustomize, git)]
#[test]
fn remote_files_and_roots_are_fetched() {
    let kustomize = tool("kustomize");
    let project = project(&[]);
    let ((web, requests), git) = (serve(), repository(&project));
    let generator =
        format!("configMapGenerator: [{{name: notes, files: [text={web}/files/note.txt]}}]");
    write(
        &project,
        "kustomization.yaml",
        &format!("resources:\n- {web}/files/map.yaml # web\n- {git}//app?ref=v1\n{generator}\n"),
    );
    let wanted = run_in(&project, "source", &kustomize, "build").success();
    assert!(localize(&project, ".", "").success().contains(", verified"));
    assert!(
        project
            .read("copy/kustomization.yaml")
            .contains("- localized-files/127.0.0.1/files/map.yaml # web\n")
    );
    assert_like_kustomize(&project, ".");
    remove(&project, "source");
    remove(&project, "repository");
    let so_far = requests.load(Ordering::SeqCst);
    assert_eq!(run_in(&project, "copy", &kustomize, "build").success(), wanted);
    assert_eq!(requests.load(Ordering::SeqCst), so_far);
}

#[test_with::executable(git)]
#[test]
fn the_target_may_be_a_repository() {
    let project = project(&[("unused", "")]);
    localize(&project, &format!("{}//app?ref=v1", repository(&project)), "").success();
    assert_eq!(project.read("copy/base/map.yaml"), config_map("git", "tagged"));
}

#[test_with::executable(git)]
#[test]
fn what_cannot_be_fetched_is_an_error() {
    let project = project(&[]);
    let ((web, _), git) = (serve(), repository(&project));
    for (reference, flags, cause) in [
        (format!("{web}/absent.yaml"), "", "404"),
        (format!("{git}//app?ref=v2"), "", "can't fetch 'v2'"),
        (format!("{git}//absent?ref=v1"), "", "no folder 'absent'"),
        (format!("{web}/files/map.yaml"), "--untrusted", "nothing is fetched"),
    ] {
        write(&project, "kustomization.yaml", &format!("resources:\n- {reference}\n"));
        localize(&project, ".", flags).fails_with(&["kustomization.yaml:2", cause]);
    }
}

/// Localizes a kustomization with one resource. kustomize must build the same from the copy.
#[track_caller]
fn assert_verified(project: &Project, resource: &str, env: &[(&str, &str)]) {
    write(project, "kustomization.yaml", &format!("resources:\n- {resource}\n"));
    let mut command = project.command(KKVARS);
    command.args(["localize", "source", "copy"]).envs(env.iter().copied());
    let outcome = Outcome::from(command.output().unwrap());
    assert!(outcome.stdout.contains(", verified"), "{resource}: {outcome:?}");
    assert!(project.read("copy/kustomization.yaml").contains("- localized-files/"));
    remove(project, "copy");
}

#[test_with::executable(target/tools/bin/kustomize, git)]
#[test]
fn a_url_is_a_file_if_it_gives_objects_and_else_a_repository() {
    let project = project(&[]);
    let ((web, _), git) = (serve(), repository(&project));
    project.write(".gitconfig", format!("[url \"{git}\"]\ninsteadOf = {web}/org/repository\n"));
    for path in ["/api/files/map/raw?ref=main", "/packed.yaml", "/org/repository/app?version=v1"] {
        assert_verified(&project, &format!("{web}{path}"), &[]);
    }
    assert_verified(&project, &format!("{}/moved.yaml", web.replace("//", "//u:p@")), &[]);
}

#[test_with::executable(target/tools/bin/kustomize)]
#[test]
fn a_proxy_serves_every_host_but_this_one() {
    let (project, (web, _), (proxy, _)) = (project(&[]), serve(), serve());
    assert_verified(&project, "http://files.invalid/map.yaml", &[("HTTP_PROXY", &proxy)]);
    assert_verified(&project, &format!("{web}/files/map.yaml"), &[("HTTP_PROXY", &proxy)]);
}

/// git is a script here that notes what it is asked for and fetches nothing.
#[test_with::executable(target/tools/bin/kustomize)]
#[test]
fn git_is_asked_for_what_kustomize_asks() {
    let kustomize = tool("kustomize");
    let script = r#"#!/bin/sh
for last; do :; done
case $1 in
remote | fetch) echo "$last" >>"$HOME/asked" ;;
checkout) : >.gitmodules ;;
submodule) echo submodules >>"$HOME/asked" ;;
esac
"#;
    let project = Project::new(&[("bin/git", script)]);
    let asked = |program: &std::ffi::OsStr, words: &[&str]| {
        project.write("asked", "");
        project
            .command(program)
            .args(words)
            .env("PATH", project.root().join("bin"))
            .output()
            .unwrap();
        project.read("asked")
    };
    for form in [
        "github.com/org/repo",
        "GitHub.com/org/repo/base?ref=v1",
        "github.com:org/repo/base?version=v1&ref=",
        "git@github.com/org/repo//base?ref=v1&submodules=0",
        "GIT::HTTP://github.com/org/repo.git/base?submodules=False",
        "ssh://git@github.com:22/org/repo/base?submodules=no",
        "git@git.example:group/sub/repo.git/base?ref=a%2Fb",
        "git@git.example/org/repo/base",
        "ssh://git@git.example:2222/org/repo/base",
        "https://user:token@git.example/group/sub/repo//base",
        "https://git.example/org/project/_git/repo/base//deep",
        "file:///srv/repos/repo//base",
    ] {
        let wanted = asked(kustomize.as_os_str(), &["build", form]);
        assert_ne!(wanted, "", "{form}");
        assert_eq!(asked(KKVARS.as_ref(), &["localize", form, "copy"]), wanted, "{form}");
    }
}
