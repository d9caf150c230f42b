//! `Custom::StepbackEnvironment`. One function takes CloudFormation's request into the ledger and starts
//! the state machine `env-resource`, in which the other has the change run, and answers.

mod answer;
mod receive;
mod upload;

pub use answer::AnswerResource;
pub use receive::EnvironmentResource;
