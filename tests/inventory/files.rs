//! A project that is read through other `Files` than the disk's.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use kkvars::loader::{Disk, Loader, LoaderOptions, Overlay};
use kkvars::store::{Sources, Store};

use crate::common::Project;

fn port_of_web1(root: &Path, unsaved: &[(&str, &str)], untrusted: bool) -> Option<i64> {
    let mut files = Overlay::new(Arc::new(Disk));
    for (name, text) in unsaved {
        files.insert(root.join(name), text).unwrap();
    }
    let mut options = LoaderOptions::default();
    options.root = root.to_owned();
    options.files = Arc::new(files);
    options.permissions.untrusted = untrusted;
    let loader = Arc::new(Loader::open(options).unwrap());
    let snapshot = Store::open(&Sources::default(), loader).unwrap().snapshot();
    snapshot.resolver().host("web1").unwrap().get(&"port".parse().unwrap()).unwrap().as_i64()
}

#[test]
fn unsaved_text_hides_a_file_under_each_of_its_names() {
    let project = Project::new(&[("inventory", "web1"), ("shared/all.yml", "port: 80")]);
    symlink("shared", project.root().join("group_vars")).unwrap();
    assert_eq!(port_of_web1(project.root(), &[], false), Some(80));
    assert_eq!(port_of_web1(project.root(), &[("shared/all.yml", "port: 81")], false), Some(81));
}

#[test]
fn a_whole_project_can_be_in_memory() {
    let files = [
        ("ansible.cfg", "[defaults]\ninventory = live"),
        ("live/hosts", "[web]\nweb1"),
        ("live/group_vars/web/a.yml", "port: 80"),
        ("live/group_vars/web/b.yml", "port: 81"),
    ];
    let empty = Project::new(&[]);
    for untrusted in [false, true] {
        assert_eq!(port_of_web1(&empty.root().join("new"), &files, untrusted), Some(81));
    }
}

#[test]
fn a_link_back_to_a_folder_above_is_not_followed() {
    let project = Project::new(&[("inventory", "web1"), ("group_vars/all/a.yml", "port: 80")]);
    symlink(".", project.root().join("group_vars/all/again")).unwrap();
    assert_eq!(port_of_web1(project.root(), &[], false), Some(80));
}

#[test]
fn links_that_multiply_a_folders_names_are_refused() {
    let project = Project::new(&[("inventory", "web1")]);
    for level in 0..30 {
        project.write(&format!("d{level}/vars.yml"), "");
        for name in ["a", "b"] {
            let link = project.root().join(format!("d{level}/{name}"));
            symlink(format!("../d{}", level + 1), link).unwrap();
        }
    }
    project.write("host_vars/other.yml", "");
    symlink("../d0", project.root().join("host_vars/web1")).unwrap();
    project.kkvars("get web1").fails_with(&["too many links", "nesting"]);
}
