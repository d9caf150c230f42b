//! CloudFormation's protocol for custom resources: its request, the answer to it, and the ledger's record of both.

mod answer;
mod event;
mod requests;
mod response_url;

pub use answer::{Answer, LONGEST_ANSWER_BYTES};
pub use event::{Event, RequestType};
pub use requests::ResourceRequest;
pub(crate) use requests::check_unanswered;
pub use response_url::ResponseUrl;
