//! The functions that call EventBridge Scheduler.

stepback_core::actions! {
    schedule_revert::{ScheduleRevert},
}
