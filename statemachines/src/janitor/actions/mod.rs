//! The janitor's functions, in the order in which a run calls them.

stepback_core::actions! {
    survey::{Survey},
    judge::{Judge},
    dispatch::{DispatchDeletions},
    conclude::{Conclude},
}
