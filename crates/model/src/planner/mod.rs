//! Turns a request and the facts into a plan, or into every reason to refuse it.

mod alarms;
mod batch;
mod deleting;
mod dns;
mod draft;
mod egress_disable;
mod egress_enable;
mod eip_attach;
mod eip_release;
mod environment;
mod locks;
mod losses;
mod network_create;
mod network_delete;
mod record;
mod routing;
mod subnet_route;
mod table_copy;
pub mod transaction;
mod undo;
mod undo_ground;

pub(crate) use draft::{ADDRESS_CENTS, GATEWAY_CENTS};
pub use environment::obstacles as stack_obstacles;
pub use locks::lock_keys;
pub use losses::{AtRisk, at_risk};
pub use undo::{undo_blockers, undo_view};
pub use undo_ground::at_risk_in_undo;

use crate::error::Error;
use crate::facts::Facts;
use crate::plan::Plan;
use crate::quota::Reservation;
use crate::request::{Goal, Request};
use crate::time::Timestamp;
use draft::Draft;

/// Where and when a plan is made.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub account: &'a str,
    pub region: &'a str,
    pub now: Timestamp,
    pub engine: crate::report::Engine,
    pub reservations: &'a [Reservation],
}

pub fn plan(request: &Request, facts: &Facts, setting: Setting<'_>) -> Result<Plan, Vec<Error>> {
    let (no_batch, no_inventory) = Default::default();
    let (in_batch, inventory) =
        (facts.batch.as_ref().unwrap_or(&no_batch), facts.inventory.as_ref().unwrap_or(&no_inventory));
    let mut draft = Draft::new(&request.common, facts, setting);
    match &request.goal {
        Goal::EipAttach(goal) => eip_attach::plan(&mut draft, goal),
        Goal::EipRelease(goal) => eip_release::plan(&mut draft, goal),
        Goal::EgressEnable(goal) => egress_enable::plan(&mut draft, goal),
        Goal::BatchReplace(goal) => batch::replace::plan(&mut draft, in_batch, goal),
        Goal::BatchDelete(goal) => batch::delete::plan(&mut draft, in_batch, goal),
        Goal::EgressDisable(goal) => egress_disable::plan(&mut draft, goal),
        Goal::NetworkCreate(goal) => network_create::plan(&mut draft, inventory, goal),
        Goal::NetworkDelete(goal) => network_delete::plan(&mut draft, inventory, goal),
        Goal::SubnetRoute(goal) => subnet_route::plan(&mut draft, goal),
        Goal::EnvJoin(_) | Goal::EnvLeave(_) => environment::plan(&mut draft, &request.goal, setting.engine),
        // These start other changes, and have planners apart.
        Goal::Janitor(_) | Goal::Transaction(_) => {}
    }
    alarms::plan(&mut draft, request);
    let is_followed = request.common.options.within.as_ref().is_some_and(|within| !within.is_last);
    if is_followed && draft.plan.steps.iter().any(|step| step.irreversible) {
        draft.refuse_with(transaction::irreversible_too_soon());
    }
    draft.finish(setting.reservations, setting.region)
}
