//! The functions that every workflow shares: they open, lock, plan and close a change.

mod close;
pub mod gate;
mod lock;
mod next;
mod open;
mod plan;
mod plan_undo;
mod record_failure;
mod reopen;
pub mod reports;
mod transaction;
mod try_again;

pub use close::Close;
pub use lock::Lock;
pub use next::{Ended, Next, Stage};
pub use open::Open;
pub use plan::Plan;
pub use record_failure::RecordFailure;
use stepback_action::Function;
pub use transaction::{AdvanceTransaction, PlanTransaction, PrepareTransaction};
pub use try_again::TryAgain;

pub const FUNCTIONS: &[Function] = &[
    Function::of::<Open>(),
    Function::of::<Lock>(),
    Function::of::<Plan>(),
    Function::of::<RecordFailure>(),
    Function::of::<TryAgain>(),
    Function::of::<Close>(),
    Function::of::<PrepareTransaction>(),
    Function::of::<PlanTransaction>(),
    Function::of::<AdvanceTransaction>(),
];
