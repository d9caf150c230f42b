//! The parts of an installation: the ledger, the artifacts in their bucket, and the stack.

pub mod artifacts;
pub mod bucket;
pub mod ledger;
pub mod notice;
pub mod stack;
