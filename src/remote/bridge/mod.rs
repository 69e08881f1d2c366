//! Runs Ansible's modules as they are, from the user's install, collections and `library/` folders.

mod arguments;
mod bundle;
mod catalog;
mod imports;
mod launch;
mod markers;
mod redirects;
mod reply;
mod warm;

pub(super) use catalog::{Catalog, Found, Module};
pub(super) use launch::{CODE_FOLDER, Launch};
pub(super) use reply::parse_reply;
