//! Exit statuses.

use stepback_client::{Error, ErrorKind};
use stepback_model::report::Outcome;

/// An exit status.
pub type Status = u8;

/// The status of a rehearsal in which a trial broke a promise.
pub const BROKEN_PROMISE: Status = 6;

/// The status of a command that has no result.
pub fn of_error(error: &Error) -> Status {
    match error.kind {
        ErrorKind::Usage => Outcome::Invalid.exit_status(),
        ErrorKind::Refused | ErrorKind::NoSuchChange => Outcome::Refused.exit_status(),
        _ => 1,
    }
}
