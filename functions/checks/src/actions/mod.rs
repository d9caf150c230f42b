//! The functions of this crate, a file for each.

stepback_core::actions! {
    run_checks::{RunChecks},
}
