//! The EventBridge functions.

mod publish;
mod request_approval;

pub use publish::{DETAIL_TYPE, Publish, SOURCE};
pub use request_approval::{APPROVAL_DETAIL_TYPE, RequestApproval};
use stepback_action::Function;

pub const FUNCTIONS: &[Function] = &[Function::of::<Publish>(), Function::of::<RequestApproval>()];
