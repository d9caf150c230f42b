//! The parts of the model that need no workflow.

mod audit;
mod expires_by;
mod time;
