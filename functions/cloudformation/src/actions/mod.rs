//! The functions that call CloudFormation.

stepback_core::actions! {
    preview_stack::{PreviewStack},
    discard_preview::{DiscardPreview},
    update_stack::{UpdateStack},
    await_stack::{AwaitStack},
}
