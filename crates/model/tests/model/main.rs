//! The parts of the model that need no workflow.

mod expires_by;
mod time;
