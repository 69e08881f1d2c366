//! Files on the web and git repositories.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::common::{Project, tool};
use crate::kustomize::{assert_like_kustomize, config_map};
use crate::{localize, project, remove, run_in, write};

/// Serves `/files/map.yaml` and `/files/note.txt` on loopback. Gives its URL and its count of requests.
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
            let (status, body) = match head.first().and_then(|line| line.split(' ').nth(1)) {
                Some("/files/map.yaml") => (200, config_map("web", "start")),
                Some("/files/note.txt") => (200, "note".to_owned()),
                _ => (404, String::new()),
            };
            let _ = write!(
                stream,
                "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            );
        }
    });
    (url, requests)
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

#[test]
fn remote_files_and_roots_are_fetched() {
    let (Some(kustomize), Some(_)) = (tool("kustomize"), tool("git")) else { return };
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

#[test]
fn the_target_may_be_a_repository() {
    let Some(_) = tool("git") else { return };
    let project = project(&[("unused", "")]);
    localize(&project, &format!("{}//app?ref=v1", repository(&project)), "").success();
    assert_eq!(project.read("copy/base/map.yaml"), config_map("git", "tagged"));
}

#[test]
fn what_cannot_be_fetched_is_an_error() {
    let Some(_) = tool("git") else { return };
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
