//! What the checker must know of a workflow: what `done` means for it, and what it may take away.

use std::collections::BTreeSet;

use stepback_core::Workflows;
use stepback_model::ids::WorkflowName;
use stepback_model::report::Report;
use stepback_model::request::Request;
use stepback_sandbox::resources::{Resources, RouteEntry};
use stepback_sandbox::{Account, Call};

use crate::fleet_intent::FleetIntent;
use crate::harm::Harm;
use crate::inventory::writes;

/// What a request asks for, stated in terms of the simulated account. A workflow's request type implements it.
///
/// An implementation must not call the workflow's planner, or one mistake would be made twice and go unseen.
/// Every default is the strictest answer: the request may lose nothing, delete nothing and reroute nothing.
pub trait Done {
    /// P1: each way in which the account is not as the request wants it. An empty list means that it is done.
    fn shortfalls(&self, evidence: &Evidence<'_>) -> Vec<String>;

    /// What every request of this workflow may do.
    fn allowances() -> Allowances
    where
        Self: Sized,
    {
        Allowances::default()
    }

    /// P9: whether the request asks for this loss, so that it need not be listed under `accept`.
    fn implies(&self, _harm: &Harm, _evidence: &Evidence<'_>) -> bool {
        false
    }

    /// P2: whether the request needs a resource that the change created, though nothing in the account uses it.
    fn needs(&self, _id: &str, _all: &Resources) -> bool {
        false
    }

    /// P3: whether this request may delete a resource that was there before, although its workflow's others may not.
    fn may_delete(&self, _id: &str) -> bool {
        false
    }

    /// P5: whether each subnet that has a way out to the internet must have one at every write.
    fn keeps_egress(&self) -> bool {
        false
    }

    /// P1: whether the request gives a subnet another route table, with whatever routes that has.
    fn moves_subnet(&self, _subnet: &str) -> bool {
        false
    }

    /// P1: whether the change may add, alter or remove this route.
    fn may_change_route(&self, _route: &RouteOfSubnet<'_>) -> bool {
        false
    }

    /// P5: each way in which one write has interrupted a service that only this workflow understands.
    fn outages(&self, _write: &Call) -> Vec<String> {
        Vec::new()
    }

    /// P5: the DNS names that must resolve after every write, for each type of address that they had.
    fn served_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// P9: for a workflow that chooses by itself what to delete, each deletion among these calls that was not due.
    fn undue_deletions(&self, _calls: &[Call]) -> Vec<String> {
        Vec::new()
    }

    /// P1: the names of the user's own steps that declare that they change nothing, and so need no undo.
    fn harmless_steps(&self) -> Vec<String> {
        Vec::new()
    }

    /// Gives the steps of a request that is made of other requests, with the outputs from `report` filled in.
    fn steps(&self, _whole: &Request, _report: Option<&Report>, _workflows: &Workflows) -> Option<Vec<InnerStep>> {
        None
    }

    /// Gives the targets of a request that is carried out in other accounts and regions of the organization of `hub`.
    fn fleet(&self, _whole: &Request, _hub: &Account, _workflows: &Workflows) -> Option<FleetIntent> {
        None
    }

    /// Names what [`Self::shortfalls`] looks at. A later step can name the same topic in [`Self::supersedes`].
    fn topics(&self) -> Vec<String> {
        Vec::new()
    }

    /// The topics that it may alter. An earlier step of the same transaction with one of these need not hold at the
    /// end.
    fn supersedes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What a workflow may do, whatever its request says. The default allows nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowances {
    /// P3: it may delete resources that were there before, unless it rolls back.
    pub deletes: bool,
    /// P5: it may move a subnet to a route table that lacks some of the subnet's routes.
    pub drops_routes: bool,
    /// P5: Batch may reject jobs that are submitted while it runs.
    pub rejects_jobs: bool,
    /// P5: the name prefix of the job queues that it creates for its own tests. Those may lose compute and jobs.
    pub scratch_queue_prefix: Option<&'static str>,
    /// P9: it may cost an interface its auto-assigned IP, which no rollback brings back.
    pub discards_auto_ips: bool,
    /// It starts other changes, which run side by side and have results of their own.
    pub starts_changes: bool,
    /// P4: the codes of errors that no read could have foreseen.
    pub unforeseeable_errors: &'static [&'static str],
    /// P8: the reads on which no decision depends, each as a function's name and an IAM action. It goes on if one
    /// of them is denied.
    pub optional_reads: &'static [(&'static str, &'static str)],
}

/// One step of a request that is made of other requests.
pub struct InnerStep {
    pub workflow: WorkflowName,
    /// Absent if it needs an output that the result does not have.
    pub request: Option<Request>,
}

/// What the checker has seen of a change that has ended.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub before: &'a Resources,
    pub after: &'a Resources,
    /// What the change claims about itself.
    pub report: &'a Report,
    /// The entries of `accept`.
    pub accepted: &'a BTreeSet<String>,
    /// The calls that the change made.
    pub calls: &'a [Call],
    /// Whether other changes ran at the same time, and so may have altered what this one does not lock.
    pub is_shared: bool,
}

impl Evidence<'_> {
    /// Whether this change, and no other, deleted a resource that is gone.
    pub fn is_own_deletion(&self, id: &str) -> bool {
        !self.is_shared || writes(self.calls).flat_map(|(_, made)| made).any(|own| own.deletes() && own.id == id)
    }
}

/// One route of a subnet, before or after a change.
pub struct RouteOfSubnet<'a> {
    /// The state of the account that has the route.
    pub all: &'a Resources,
    pub subnet: &'a str,
    pub entry: &'a RouteEntry,
    /// Whether the request accepts losing it.
    pub is_accepted: bool,
}
