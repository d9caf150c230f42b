//! Plans, runs, follows and undoes stepback's changes from a Rust program.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

mod client;
mod error;
mod event;
pub mod follow;
pub mod history;
pub mod installation;
mod profile;
pub mod progress;
mod settings;

pub use client::{Client, Executions};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, InstallEvent};
pub use settings::Settings;
