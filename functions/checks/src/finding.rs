//! What one try of a check has found.

use stepback_model::text::{quoted, shortened};

/// How much of a body or a reply a message shows.
const MOST_CHARACTERS_SHOWN: usize = 200;

/// A try passes, or fails with what it saw. That is a clause such as "it answered 503".
pub type Finding = Result<(), String>;

/// The first part of a body or a reply, in quotes and with nothing in it that a terminal would act on.
pub fn excerpt(bytes: &[u8]) -> String {
    // A character has up to four bytes.
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * (MOST_CHARACTERS_SHOWN + 1))]);
    quoted(&shortened(start.trim(), MOST_CHARACTERS_SHOWN))
}
