//! The Step Functions function.

mod find_interrupted;

pub use find_interrupted::{FindInterrupted, Recovery};
use stepback_action::Function;

pub const FUNCTIONS: &[Function] = &[Function::of::<FindInterrupted>()];
