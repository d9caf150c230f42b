//! Shows what a rehearsal has found.

mod findings;
pub mod grid;
pub mod text;

pub use findings::{Findings, Violation, outcomes};
