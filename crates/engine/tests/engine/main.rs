//! Runs small definitions on a simulated clock.

mod definitions;
mod expressions;
mod fan_out;
mod host;
mod lifetime;
mod states;
mod tasks;
