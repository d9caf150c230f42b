//! The CloudWatch functions, for `rollback_alarms`.

mod await_alarms;
mod inspect_alarms;

pub use await_alarms::AwaitAlarms;
pub use inspect_alarms::InspectAlarms;
use stepback_action::{Context, Function};

pub const FUNCTIONS: &[Function] = &[Function::of::<InspectAlarms>(), Function::of::<AwaitAlarms>()];

fn cloudwatch(cx: &Context) -> aws_sdk_cloudwatch::Client {
    cx.client(aws_sdk_cloudwatch::Client::new)
}
