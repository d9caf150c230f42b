//! Calls a user's own Lambda function, state machine or Systems Manager Automation as a step, and waits for it.

// The SDK's futures nest deeply.
#![recursion_limit = "256"]

pub mod actions;
mod callable;
mod event;
mod record;
mod service;
mod target;
mod targets;

pub use callable::{BAD_PARAMETERS, CALLABLE_TARGETS, is_refusal};
pub use event::Input;
pub use service::{Calls, Facts, Query};
pub use target::{DocumentName, FunctionName, MachineName, Target};
pub use targets::automation::declare_event_parameters;
pub use targets::function::{INVOKE_FUNCTION, READ_FUNCTION, check_function, invoke};
pub use targets::{Description, describe};
