//! kkvars resolves Ansible's and KubeKey's host variables, and explains them.

#![deny(missing_docs, unsafe_code)]
#![cfg_attr(
    not(all(feature = "inspect", feature = "localize", feature = "run")),
    allow(dead_code, unused_imports, reason = "the optional modules use helpers of the core")
)]

pub mod config;
mod error;
pub mod format;
#[cfg(feature = "inspect")]
pub mod inspect;
pub mod inventory;
mod layer;
mod limits;
pub mod loader;
#[cfg(feature = "localize")]
pub mod localize;
pub mod merge;
pub mod playbook;
mod pyregex;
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

pub use error::{Error, ErrorKind, Result};
pub use layer::{Dialect, Layer, Rank};
pub use limits::{Limit, Limits};
pub use value::{Map, Value, VarPath};
