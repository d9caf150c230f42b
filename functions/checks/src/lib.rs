//! Runs checks: a request's `require` and `verify`, and any others that a workflow plans.
//!
//! A workflow checks at further places with a stage such as `machine.waiting(follow::<RunChecks>("CheckHalfway"))`,
//! whose step has [`Checks::after_writes`](stepback_model::checks::Checks::after_writes).

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

pub mod actions;
mod alarm;
mod connect;
mod finding;
mod function;
mod http;
mod network;
mod target_group;
mod timing;

pub use network::{Network, ScriptedAnswer};
