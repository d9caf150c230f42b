//! The janitor's functions. They only read the account: other workflows do the deleting.

mod conclude;
mod dispatch;
mod judge;
mod objections;
mod survey;

pub use conclude::ConcludeSweep;
pub use dispatch::DispatchDeletions;
pub use judge::Judge;
use stepback_action::Function;
use stepback_model::change::Change;
use stepback_model::error::{Error, Kind, Result};
use stepback_model::request::{Goal, Janitor};
pub use survey::Survey;

pub const FUNCTIONS: &[Function] = &[
    Function::of::<Survey>(),
    Function::of::<Judge>(),
    Function::of::<DispatchDeletions>(),
    Function::of::<ConcludeSweep>(),
];

/// The names of a run's other lists in the ledger.
const DELETIONS: &str = "deletions";
const WARNINGS: &str = "warnings";
/// Of each verdict, in a result. `stepback show` has them all.
const ROWS_IN_RESULT: usize = 10;

fn request_of(change: &Change) -> Result<&Janitor> {
    match &change.request.goal {
        Goal::Janitor(request) => Ok(request),
        _ => Err(Error::new(Kind::Failed, "InvalidPayload", "The request is for another workflow")),
    }
}
