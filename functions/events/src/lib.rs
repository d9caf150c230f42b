//! The EventBridge functions, which publish results and requests for approval.

pub mod actions;
mod bus;

pub use bus::SOURCE;
