//! Turns a request and the facts into a plan, or into every reason to refuse it.

mod batch;
mod dns;
mod draft;
mod egress_disable;
mod egress_enable;
mod eip_attach;
mod eip_release;
mod locks;
mod routing;
mod undo;

pub use locks::lock_keys;
pub use undo::{undo_blockers, undo_view};

use crate::error::Error;
use crate::facts::Facts;
use crate::plan::Plan;
use crate::quota::Reservation;
use crate::request::{Goal, Request};
use draft::Draft;

pub fn plan(request: &Request, facts: &Facts, reservations: &[Reservation], region: &str) -> Result<Plan, Vec<Error>> {
    let unread = crate::batch::BatchFacts::default();
    let in_batch = facts.batch.as_ref().unwrap_or(&unread);
    let mut draft = Draft::new(&request.common, facts);
    match &request.goal {
        Goal::EipAttach(goal) => eip_attach::plan(&mut draft, goal),
        Goal::EipRelease(goal) => eip_release::plan(&mut draft, goal),
        Goal::EgressEnable(goal) => egress_enable::plan(&mut draft, goal),
        Goal::BatchReplace(goal) => batch::replace::plan(&mut draft, in_batch, goal),
        Goal::BatchDelete(goal) => batch::delete::plan(&mut draft, in_batch, goal),
        Goal::EgressDisable(goal) => egress_disable::plan(&mut draft, goal),
    }
    draft.finish(reservations, region)
}
