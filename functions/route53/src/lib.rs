//! The Route 53 functions: plain `A` records, and the waits that go with them.

mod await_caches;
mod await_sync;
mod check_record_write;
mod inspect_dns;
pub mod read;
mod search;
mod set_record;

pub use await_caches::AwaitCaches;
pub use await_sync::AwaitSync;
pub use check_record_write::CheckRecordWrite;
pub use inspect_dns::InspectDns;
pub use read::RECORD_PERMISSIONS;
pub use search::{SEARCH_PERMISSIONS, records_naming, records_where};
pub use set_record::SetRecord;
use stepback_action::{Context, Function};
use stepback_model::time::Seconds;

pub const FUNCTIONS: &[Function] = &[
    Function::of::<InspectDns>(),
    Function::of::<CheckRecordWrite>(),
    Function::of::<SetRecord>(),
    Function::of::<AwaitSync>(),
    Function::of::<AwaitCaches>(),
];

/// Route 53 is usually in sync within a minute. This is assumed where its change id is not known.
const LONGEST_SYNC: Seconds = Seconds(120);

fn route53(cx: &Context) -> aws_sdk_route53::Client {
    cx.client(aws_sdk_route53::Client::new)
}
