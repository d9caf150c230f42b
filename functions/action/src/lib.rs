//! What all functions share: how one is declared, what it runs with, and the steps that make a
//! write safe to repeat.

mod context;
mod function;
mod lambda;
mod permission;
mod round;
mod timer;
mod turn;
mod verify;
mod write;

pub use context::{APP_NAME, Context, Settings, behavior_version, sdk_defaults};
pub use function::{Action, Function, LedgerAccess, Spec, error_payload};
pub use lambda::serve;
pub use permission::{ArnList, Condition, Permission, Resources, Scope};
pub use round::{Child, Round, RoundInput, Unstarted};
pub use timer::Pause;
pub use turn::{JobInput, Progress, Turn};
pub use verify::{ChangeInput, verify};
pub use write::{Look, Record, Write};
