//! The functions of `call` and `wait`.

stepback_core::actions! {
    await_time::{AwaitTime},
    call_target::{CallTarget},
    end_call::{EndCall},
}
