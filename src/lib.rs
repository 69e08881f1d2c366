//! kkvars resolves Ansible's and KubeKey's host variables, and explains them.
//!
//! [`Project`] answers questions about a project's files. [`store::Store`] holds variables that
//! threads read and write.

#![deny(missing_docs, unsafe_code)]
#![warn(clippy::disallowed_methods)]
#![cfg_attr(
    not(all(feature = "inspect", feature = "localize", feature = "run")),
    allow(dead_code, unused_imports, reason = "the optional modules use helpers of the core")
)]

mod error;
mod facade;
mod flow;
#[doc(hidden)]
pub mod format;
#[cfg(feature = "inspect")]
pub mod inspect;
pub mod inventory;
mod layer;
mod limits;
#[cfg(feature = "localize")]
pub mod localize;
pub mod merge;
mod passwords;
pub mod playbook;
mod project;
mod python;
#[cfg(feature = "run")]
mod remote;
#[cfg(feature = "run")]
pub mod run;
#[cfg(feature = "state")]
pub mod state;
pub mod store;
mod template;
pub mod value;
pub mod vault;

/// What a store may read and run, and with which settings and passwords.
pub mod loader {
    pub use crate::project::{
        Contents, Disk, FileKind, Files, Loader, LoaderOptions, Metadata, Overlay, Permissions,
        follow_links, settings,
    };
}

pub use error::{Cause, Error, ErrorKind, PluginKind, Result};
#[cfg(feature = "state")]
pub use facade::StateOptions;
pub use facade::{Layout, Project, ProjectOptions, Selection, View};
pub use flow::Setter;
pub use layer::Dialect;
#[doc(hidden)]
pub use layer::{Layer, Rank};
pub use limits::{Limit, Limits};
#[doc(hidden)]
pub use passwords::{may_hold_password, with_secret_passwords};
pub use value::{Map, Value, VarPath};
