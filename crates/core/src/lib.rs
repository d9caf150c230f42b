//! The traits with which stepback is extended, and the protocol that makes a write safe to repeat and to undo.
//!
//! - An [`Action`] is one function. Most are a [`Write`], which makes one kind of call to AWS.
//! - A [`Service`] reads one AWS service before a change is planned, and after it has written.
//! - A [`Workflow`] has the fields of a request, the stages of a [`Machine`], and a planner that fills a [`Draft`].
//! - A [`Registry`] lists the workflows and functions of one build.
//!
//! Nothing here names a workflow, or a resource of any service.

mod action;
mod attempt;
mod context;
mod draft;
mod lambda;
mod machine;
mod pause;
mod permission;
mod read_back;
mod reads;
mod registry;
mod requests;
mod round;
mod samples;
mod service;
mod spec;
mod stage;
mod staged;
mod staging;
mod tag_search;
mod undo;
mod workflow;
mod workflows;
mod write;

pub use action::{Action, Function, error_payload};
pub use attempt::{Attempt, JobAnswer, JobInput, Progress};
pub use context::{APP_NAME, Context, Settings, behavior_version, sdk_defaults};
pub use draft::{Draft, PlanContext, in_order};
pub use lambda::serve;
pub use machine::{AnyStage, Confirmation, JobState, Machine, Polling};
pub use pause::{Followed, Pause};
pub use permission::{ArnList, Condition, Permission, Resources, Scope};
pub use read_back::{ReadBack, Readings};
pub use reads::{ChangeInput, Inspect, Resolve, Verify};
pub use registry::{Binary, Registry};
pub use round::{Child, Round, RoundInput, Unstarted};
pub use samples::Samples;
pub use service::Service;
pub use spec::{LedgerAccess, Spec};
pub use stage::{NewStep, Stage};
pub use staged::{FurtherRead, Planner, Reads, Staged};
pub use staging::{Call, ConfirmingAction, JobAction, Undos, each, follow, one, timer};
pub use tag_search::{TagSearch, Tagged};
pub use undo::{Undo, UndoFindings};
pub use workflow::{FactsOf, Stages, Workflow};
pub use workflows::{Companion, Coordinator, InnerRequest, WorkflowEntry, WorkflowKind, Workflows};
pub use write::{Look, Write, Written};
