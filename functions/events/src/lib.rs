//! The EventBridge function.

mod publish;

pub use publish::{DETAIL_TYPE, Publish, SOURCE};
use stepback_action::Function;

pub const FUNCTIONS: &[Function] = &[Function::of::<Publish>()];
