//! The EventBridge Scheduler function, which has recovery started when a change is due to revert.

pub mod actions;
