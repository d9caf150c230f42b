//! The AWS Batch functions: compute environments, job queues, and the waits for their jobs.

mod api;
mod await_batch;
mod await_jobs;
mod canary;
mod check_successor;
mod create_environment;
mod delete_environment;
mod errors;
mod expire_environment;
mod iam;
mod inspect;
mod queue_order;
mod queue_state;
pub mod read;
mod subnet_use;
mod survey;
mod switch_environment;
mod update_environment;

pub use api::RawReply;
pub use await_batch::{AdmitEnvironment, AwaitBatch};
pub use await_jobs::AwaitJobs;
pub use canary::{CreateCanaryQueue, SubmitCanary};
pub use check_successor::CheckSuccessor;
pub use create_environment::CreateEnvironment;
pub use delete_environment::DeleteEnvironment;
pub use expire_environment::{RemoveEnvironmentExpiry, SetEnvironmentExpiry};
pub use inspect::{InspectBatch, ResolveBatch, VerifyBatch};
pub use queue_order::SetQueueOrder;
pub use queue_state::{DeleteQueue, SwitchQueue};
use stepback_action::Function;
pub use subnet_use::InspectSubnetUse;
pub use survey::{SURVEY_PERMISSIONS, survey};
pub use switch_environment::SwitchEnvironment;
pub use update_environment::UpdateEnvironment;

pub const FUNCTIONS: &[Function] = &[
    Function::of::<ResolveBatch>(),
    Function::of::<InspectBatch>(),
    Function::of::<InspectSubnetUse>(),
    Function::of::<CreateEnvironment>(),
    Function::of::<UpdateEnvironment>(),
    Function::of::<SwitchEnvironment>(),
    Function::of::<DeleteEnvironment>(),
    Function::of::<AdmitEnvironment>(),
    Function::of::<CheckSuccessor>(),
    Function::of::<SetEnvironmentExpiry>(),
    Function::of::<RemoveEnvironmentExpiry>(),
    Function::of::<SetQueueOrder>(),
    Function::of::<SwitchQueue>(),
    Function::of::<DeleteQueue>(),
    Function::of::<CreateCanaryQueue>(),
    Function::of::<SubmitCanary>(),
    Function::of::<AwaitBatch>(),
    Function::of::<AwaitJobs>(),
    Function::of::<VerifyBatch>(),
];
