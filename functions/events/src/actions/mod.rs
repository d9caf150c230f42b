//! The functions of this crate, a file for each.

stepback_core::actions! {
    publish::{Publish},
    request_approval::{RequestApproval},
}
