//! The functions of this crate, a file for each.

stepback_core::actions! {
    open::{Open},
    lock::{Lock},
    plan::{Plan},
    record_failure::{RecordFailure},
    try_again::{TryAgain},
    close::{Close},
}
