//! The answer of a function that the state machine asks again after a Wait.

use serde::Serialize;

use crate::attempt::Progress;

#[derive(Default, Serialize)]
pub struct Pause {
    /// Seconds until it should be asked again. Zero when the wait is over.
    pub wait: u32,
    /// What is waited for, for a person.
    pub note: String,
}

/// A job that is not to run has nothing to wait for.
impl From<Progress> for Pause {
    fn from(_: Progress) -> Self {
        Self::default()
    }
}
