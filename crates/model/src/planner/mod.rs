//! Turns a request and the facts into a plan, or into every reason to refuse it.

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
    let mut draft = Draft::new(&request.common, facts);
    match &request.goal {
        Goal::EipAttach(goal) => eip_attach::plan(&mut draft, goal),
        Goal::EipRelease(goal) => eip_release::plan(&mut draft, goal),
        Goal::EgressEnable(goal) => egress_enable::plan(&mut draft, goal),
        Goal::EgressDisable(goal) => egress_disable::plan(&mut draft, goal),
    }
    draft.finish(reservations, region)
}
