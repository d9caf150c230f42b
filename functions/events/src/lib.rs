//! The EventBridge functions, which publish results, requests for approval and messages for chat.

pub mod actions;
mod bus;
mod chat;

pub use bus::{CHAT_SOURCE, SOURCE};
pub use chat::CHAT_DETAIL_TYPE;
